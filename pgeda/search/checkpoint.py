"""A log of finished evaluations. A search is deterministic, so the seed and this log replay a killed run.

The file is JSON lines: a header, then [states, value] for each evaluation, with null for a forbidden point.
"""

import json
import math
import secrets
from collections import defaultdict, deque
from pathlib import Path

import numpy as np

from pgeda._core.checks import whole_number
from pgeda._core.errors import InputError
from pgeda.interop.objective import Objective
from pgeda.io.text import PathLike, naming
from pgeda.io.writing import write_text

FORMAT, VERSION = "pgeda-checkpoint", 1


class Checkpoint:
    def __init__(self, path: PathLike, objective: Objective, seed: int | None) -> None:
        self.path, self.sign, self.dtype = Path(path), objective.sign, objective.variables.dtype
        self.logged: dict[bytes, deque[float]] = defaultdict(deque)
        header = {
            "format": FORMAT,
            "version": VERSION,
            "seed": secrets.randbits(32) if seed is None else whole_number("seed", seed, 0),
        }
        header["cardinalities"] = objective.variables.cardinalities.tolist()
        if not self.path.exists() or not self.path.stat().st_size:
            write_text(path, json.dumps(header) + "\n")
        with naming(path):
            self.seed = self._load(header, seed, objective)
        self.file = self.path.open("a", encoding="utf-8")

    def _load(self, expected: dict, seed: int | None, objective: Objective) -> int:
        with self.path.open("r+b") as file:
            try:
                header = json.loads(file.readline())
                stored_seed, is_ours = int(header["seed"]), header["format"] == FORMAT
            except (ValueError, KeyError, TypeError):
                is_ours = False
            if not is_ours:
                raise InputError("this is not a pgeda checkpoint; choose another file name")
            for key in ["version", "cardinalities", *([] if seed is None else ["seed"])]:
                if header.get(key) != expected[key]:
                    raise InputError(f"the checkpoint has {key} {header.get(key)}, but this run has {expected[key]}")
            for number, line in enumerate(iter(file.readline, b""), 2):
                if not line.endswith(b"\n"):  # The run was killed while it wrote this line.
                    file.truncate(file.tell() - len(line))
                    break
                try:
                    states, value = json.loads(line)
                    point = objective.variables.population([states])[:, 0]
                    self.logged[point.tobytes()].append(
                        objective.checked_value(-math.inf if value is None else value, point)
                    )
                except (ValueError, TypeError) as error:
                    raise InputError(f"line {number} is damaged: {error}") from None
        return stored_seed

    def recall(self, point: np.ndarray) -> float | None:
        """The next logged value of a point that has not been replayed yet."""
        values = self.logged.get(point.tobytes())
        return values.popleft() if values else None

    def log(self, point: np.ndarray, value: float) -> None:
        self.file.write(
            json.dumps([point.tolist(), value * self.sign if value > -math.inf else None], separators=(",", ":")) + "\n"
        )
        self.file.flush()
