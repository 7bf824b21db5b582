"""Probing a black box.

A probing is a generator that yields lists of points and receives their values. It may ask for a point twice:
`Memory` answers the repeats.
"""

import math
from collections.abc import Callable, Generator, Iterable
from hashlib import blake2b
from typing import TypeVar

import numpy as np

from pgeda.interop.objective import Objective

Outcome = TypeVar("Outcome")
Request = TypeVar("Request")
Probing = Generator[list[np.ndarray], list[float], Outcome]


def key_of(point: np.ndarray) -> bytes:
    raw = point.tobytes()
    return raw if len(raw) <= 256 else blake2b(raw, digest_size=16).digest()


class Memory:
    """The value of every point evaluated so far."""

    def __init__(self) -> None:
        self.values: dict[bytes, float] = {}

    def run(
        self, probing: Probing[Outcome], evaluate: Callable[[np.ndarray], Generator[Request, np.ndarray, np.ndarray]]
    ) -> Generator[Request, np.ndarray, Outcome]:
        """Run a probing. Its new points go, as a population, through the generator `evaluate`."""
        known, answers = self.values, None
        while True:
            try:
                points = probing.send(answers)  # type: ignore[arg-type]
            except StopIteration as end:
                return end.value
            keys = [key_of(point) for point in points]
            if new := {key: point for key, point in zip(keys, points) if key not in known}:
                known.update(zip(new, (yield from evaluate(np.array(list(new.values())).T)).tolist()))
            answers = [known[key] for key in keys]


class BudgetSpentError(Exception):
    """The next points of a probing would pass its budget."""

    def __init__(self, evaluations: int) -> None:
        self.evaluations = evaluations


def probe(objective: Objective, probing: Probing[Outcome], budget: float = math.inf) -> tuple[Outcome, int]:
    """The outcome of a probing on a function, and the number of evaluations that it took."""

    def passed_on(points: np.ndarray) -> Generator[np.ndarray, np.ndarray, np.ndarray]:
        return (yield points)

    steps, values, evaluations = Memory().run(probing, passed_on), None, 0
    while True:
        try:
            points = steps.send(values)  # type: ignore[arg-type]
        except StopIteration as end:
            return end.value, evaluations
        if evaluations + points.shape[1] > budget:
            raise BudgetSpentError(evaluations)
        values, evaluations = objective.evaluate(points), evaluations + points.shape[1]


def side_by_side(probings: Iterable[Probing[None]]) -> Probing[None]:
    """Advance several probings together, so that each batch holds the points of all."""
    waiting: list[tuple[Probing[None], list[float] | None]] = [(probing, None) for probing in probings]
    while waiting:
        asked, running = list[np.ndarray](), []
        for probing, answers in waiting:
            try:
                points = probing.send(answers)  # type: ignore[arg-type]
            except StopIteration:
                continue
            running.append((probing, slice(len(asked), len(asked) + len(points))))
            asked += points
        values = (yield asked) if asked else []
        waiting = [(probing, values[part]) for probing, part in running]


def changed(point: np.ndarray, changes: Iterable[tuple[int, int]]) -> np.ndarray:
    """A copy of a point with some (variable, state) put in."""
    result = point.copy()
    for variable, state in changes:
        result[variable] = state
    return result
