"""The checkpoint format: JSON lines, with a header and then a line for each evaluation (docs/formats.md)."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pgeda._core.errors import InputError
from pgeda.models.options import state_text
from pgeda.models.space import NamedSpace, Points, Space

FORMAT = "pgeda-checkpoint"
VERSION = 2
ORIGINS = ("model", "probe", "local", "random", "repeat", "given")
_LINES_PER_PART = 1024  # Lines are turned into arrays so many at a time, since Python's lists take 8 bytes a state.
_COMPACT = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False)
_WORDS = {"failed": math.nan, "forbidden": -math.inf}


class Line(NamedTuple):
    """`value` is as the function gave it, with -inf for forbidden. A measurement brought along has no generation."""

    states: list[Any]
    value: float
    origin: str
    generation: int | None


class Contents(NamedTuple):
    """A file's rows. `generations` has -1 for none. `is_current` is False if rows cannot be added to it as it is.

    `sense` is None if the file does not say, as in version 1.
    """

    seed: int
    sense: str | None
    points: Points
    values: np.ndarray
    origins: np.ndarray
    generations: np.ndarray
    is_current: bool


def _plain(state: object, text: str) -> object:
    is_plain = state is None or isinstance(state, str | int) or (isinstance(state, float) and math.isfinite(state))
    return state if is_plain else text


def _variables(space: Space) -> dict[str, list[Any]]:
    if space.is_named:
        return {"names": [state_text(name) for name in space.variables.names]}
    return {"cardinalities": space.variables.cardinalities.tolist()}


def format_header(space: Space, seed: int, sense: str | None) -> str:
    header = {"format": FORMAT, "version": VERSION, "seed": seed, "sense": sense}
    return _COMPACT.encode(header | _variables(space)) + "\n"


def format_rows(
    space: Space, points: Points, values: np.ndarray, origins: Sequence[int], generations: Sequence[int]
) -> str:
    rows = points.states.T.tolist()
    if isinstance(space, NamedSpace):
        rows = [
            [_plain(point[option.name], option.texts[index]) for option, index in zip(space.options, indices)]
            for point, indices in zip(space.assignments(points), rows)
        ]
    lines = []
    for states, value, origin, generation in zip(rows, values.tolist(), origins, generations):
        outcome = value if math.isfinite(value) else "failed" if math.isnan(value) else "forbidden"
        lines.append(_COMPACT.encode([states, outcome, ORIGINS[origin], None if generation < 0 else generation]) + "\n")
    return "".join(lines)


def _header(line: bytes, space: Space) -> dict[str, Any]:
    try:
        header = json.loads(line)
        is_ours = header["format"] == FORMAT and type(header["seed"]) is int and header["seed"] >= 0
    except (ValueError, KeyError, TypeError, RecursionError):
        is_ours = False
    if not is_ours:
        raise InputError("this is not a pgeda checkpoint; choose another file name")
    if header.get("version") not in (1, VERSION):
        raise InputError(f"the checkpoint has version {header.get('version')}, and this pgeda reads up to {VERSION}")
    if header.get("sense") not in ("max", "min", None):
        raise InputError(f"line 1 is damaged: the sense is {header['sense']!r}")
    stored_names = header.get("names")
    if stored_names is None:
        sizes = space.variables.cardinalities.tolist()
        if header.get("cardinalities") != sizes:
            raise InputError(
                f"the checkpoint has cardinalities {header.get('cardinalities')}, but this run has {sizes}"
            )
        return header
    names = _variables(space).get("names")
    if names is None or not isinstance(stored_names, list) or sorted(map(str, stored_names)) != sorted(names):
        raise InputError(f"the checkpoint has the variables {stored_names}, but this run has {names or 'no names'}")
    return header


def _line(text: bytes, version: int) -> Line:
    if version == 1:  # It kept neither origins nor failures.
        states, value = json.loads(text)
        line = Line(states, "forbidden" if value is None else value, "given", 0)  # type: ignore[arg-type]
    else:
        line = Line(*json.loads(text))
    is_generation = line.generation is None or (type(line.generation) is int and 0 <= line.generation < 2**62)
    if not isinstance(line.states, list) or line.origin not in ORIGINS or not is_generation:
        raise ValueError("expected [states, value, origin, generation]")
    if isinstance(line.value, str) and line.value in _WORDS:
        return line._replace(value=_WORDS[line.value])
    if type(line.value) not in (int, float) or not math.isfinite(line.value):
        raise ValueError(f"the value is {line.value!r}")
    return line


def _encoded(rows: list[list[Any]], numbers: list[int], header: dict[str, Any], space: Space) -> Points:
    places = [f"line {number}" for number in numbers]
    for row, place in zip(rows, places):
        if len(row) != len(space.variables):
            raise InputError(f"{place} is damaged: it has {len(row)} states for {len(space.variables)} variables")
    if isinstance(space, NamedSpace) and "names" in header:
        name_of = {state_text(name): name for name in space.variables.names}
        names = [name_of[str(text)] for text in header["names"]]
        return space.encode_rows([dict(zip(names, row)) for row in rows], places)
    try:
        return Points(space.variables.population(rows))
    except ValueError as error:
        if len(rows) == 1:
            raise InputError(f"{places[0]} is damaged: {error}") from None
        return Points.joined([_encoded([row], [number], header, space) for row, number in zip(rows, numbers)])


def read_checkpoint(path: Path, space: Space) -> Contents:
    """All whole lines. The last may be cut short, if the run was killed while it wrote that."""
    parts = [space.no_points()]
    rows: list[list[Any]] = []
    numbers: list[int] = []
    values: list[float] = []
    origins: list[int] = []
    generations: list[int] = []
    with path.open("rb") as file:
        text = file.readline()
        header = _header(text, space)
        for number, text in enumerate(file, 2):
            if text.isspace():
                continue
            try:
                line = _line(text, header["version"])
            except (ValueError, TypeError, OverflowError, RecursionError) as error:
                if not text.endswith(b"\n"):
                    break
                raise InputError(f"line {number} is damaged: {error}") from None
            rows.append(line.states)
            numbers.append(number)
            values.append(line.value)
            origins.append(ORIGINS.index(line.origin))
            generations.append(-1 if line.generation is None else line.generation)
            if len(rows) == _LINES_PER_PART:
                parts.append(_encoded(rows, numbers, header, space))
                rows = []
                numbers = []
    if rows:
        parts.append(_encoded(rows, numbers, header, space))
    is_current = header["version"] == VERSION and header.items() >= _variables(space).items() and text.endswith(b"\n")
    columns = np.array(values, np.float64), np.array(origins, np.int64), np.array(generations, np.int64)
    return Contents(header["seed"], header.get("sense"), Points.joined(parts), *columns, is_current)
