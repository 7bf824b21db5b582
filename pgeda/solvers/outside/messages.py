"""What a library's process is asked, and what it answers. That process imports this, so it needs numpy alone.

Requests are pickled. Answers are lines of text, since toulbar2 can show a point during its search only by printing it.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

FORBIDDEN = -1  # In place of a cost.

# A scope, the states that an indicator looks for or None for a table, and the costs.
Term: TypeAlias = tuple[list[int], list[int] | None, list[int]]


class Row(NamedTuple):
    """The weights of the literals that hold must add up to something from `lower` to `upper`."""

    variables: list[int]
    states: list[int]
    weights: list[int]
    lower: int
    upper: int


class Costs(NamedTuple):
    """A sum of whole costs to minimize, laid out like `Terms`. In each term the least allowed cost is 0."""

    cardinalities: np.ndarray
    scope_start: np.ndarray
    scope: np.ndarray
    stride: np.ndarray
    table_start: np.ndarray
    values: np.ndarray
    is_indicator: np.ndarray
    rows: list[Row]

    def terms(self) -> Iterator[Term]:
        scope = self.scope.tolist()
        stride = self.stride.tolist()
        values = self.values.tolist()
        scope_start = self.scope_start.tolist()
        table_start = self.table_start.tolist()
        for term, is_indicator in enumerate(self.is_indicator.tolist()):
            slots = slice(scope_start[term], scope_start[term + 1])
            states = stride[slots] if is_indicator else None
            yield scope[slots], states, values[table_start[term] : table_start[term + 1]]


class Request(NamedTuple):
    """One turn of a search. `costs` is None if they are those of the turn before. `start` is the point to beat."""

    costs: Costs | None
    strategy: str
    work: float
    work_per_node: float
    seed: int
    start: np.ndarray | None
    start_cost: int | None


class Outcome(NamedTuple):
    """The end of a turn, after the points that it found. No point costs less than `bound`, which may be inf."""

    bound: float
    is_complete: bool
    work: float


def send_point(states: list[int]) -> None:
    print("", *states, flush=True)


def send_outcome(outcome: Outcome) -> None:
    print("\noutcome", json.dumps(outcome), flush=True)


def read_answer(line: bytes) -> np.ndarray | Outcome | None:
    """A point, an outcome, or None for whatever else a library prints."""
    if line.startswith(b"outcome "):
        return Outcome(*json.loads(line.removeprefix(b"outcome ")))
    if re.fullmatch(rb" \d[ \d]*\r?\n", line):
        return np.array(line.split(), np.int64)
    return None
