"""The archive on disk. Each evaluation is written as it finishes, and one process holds the file at a time."""

from __future__ import annotations

import weakref
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from pgeda._core.errors import InputError
from pgeda.io.checkpoint import format_header, format_rows, read_checkpoint
from pgeda.io.text import PathLike, is_compressed, naming
from pgeda.io.writing import check_destination, is_stream, write_text
from pgeda.models.space import Points, Space
from pgeda.search.rows import Origin, Rows

BROUGHT_ALONG = -1  # In a file, the generation of a measurement that was made before the run and costs no evaluation.

_HOLDERS: weakref.WeakValueDictionary[Path, Checkpoint] = weakref.WeakValueDictionary()


class Checkpoint:
    """An open checkpoint. `rows` are those that it held when it was opened, and `seed` is that of its first run.

    With `yields`, a later checkpoint of the same process may take the file over, as when a notebook's cell is rerun.
    """

    def __init__(self, path: PathLike, space: Space, sign: int, seed: int, yields: bool = False) -> None:
        if is_compressed(path) or is_stream(path):
            raise InputError(
                f"a checkpoint grows line by line, so it must be a plain file such as run.jsonl, not {path}"
            )
        check_destination(path)
        self.path = Path(path).resolve()
        self.seed = seed
        self.rows = Rows.none(space)
        self._space = space
        self._sign = sign
        self._yields = yields
        with ExitStack() as stack, naming(path):
            self._hold(stack)
            self._read()
            self._file = stack.enter_context(self.path.open("a", encoding="utf-8"))
            self._files = stack.pop_all()
        self.close = weakref.finalize(self, self._files.close)
        _HOLDERS[self.path] = self

    def _hold(self, stack: ExitStack) -> None:
        from filelock import FileLock, Timeout

        earlier = _HOLDERS.get(self.path)
        if earlier is not None and earlier._yields:
            earlier.close()
        lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=0, thread_local=False)
        try:
            stack.enter_context(lock)
        except Timeout:
            raise InputError("another run is using this checkpoint; wait for it, or choose another file") from None

    def _read(self) -> None:
        if self.path.exists() and self.path.stat().st_size:
            stored = read_checkpoint(self.path, self._space)
            scores = np.where(stored.values == -np.inf, -np.inf, self._sign * stored.values)
            self.seed = stored.seed
            self.rows = Rows(stored.points, scores, stored.origins, stored.generations, np.arange(len(scores)))
            if stored.is_current:
                return
        write_text(self.path, format_header(self._space, self.seed) + self._formatted(self.rows))

    def _formatted(self, rows: Rows) -> str:
        values = self._sign * rows.values + 0.0
        return format_rows(self._space, rows.points, values, rows.origins.tolist(), rows.generations.tolist())

    def check_held(self) -> None:
        if self._file.closed:
            raise InputError(f"{self.path}: this checkpoint was closed, or a later run has taken it over")

    def log(self, points: Points, scores: np.ndarray, origin: Origin, generation: int) -> None:
        count = len(scores)
        self._write(format_rows(self._space, points, self._sign * scores + 0.0, [origin] * count, [generation] * count))

    def log_rows(self, rows: Rows) -> None:
        self._write(self._formatted(rows))

    def replace_rows(self, rows: Rows) -> None:
        self.check_held()
        write_text(self.path, format_header(self._space, self.seed) + self._formatted(rows))
        self._file.close()
        self._file = self._files.enter_context(self.path.open("a", encoding="utf-8"))

    def _write(self, lines: str) -> None:
        self.check_held()
        self._file.write(lines)
        self._file.flush()
