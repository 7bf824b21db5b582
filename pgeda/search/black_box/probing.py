"""Steps of a search that need the values of particular points, and evaluate only those that the archive lacks."""

import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from pgeda.models.cache import key_of
from pgeda.search.archive import Archive
from pgeda.search.protocol import Batch, Steps
from pgeda.search.rows import Origin

Lookup: TypeAlias = Callable[[list[np.ndarray]], Steps[list[float]]]


def looked_up(archive: Archive, origin: Origin, points: list[np.ndarray]) -> Steps[list[float]]:
    """The value of each point. One that never came back counts as forbidden."""
    cache = archive.cache
    keys = [key_of(point) for point in points]
    unknown = cache.unknown(keys, points)
    if unknown:
        yield Batch(np.array(list(unknown.values())).T, origin)
    return [cache.get(key, -math.inf) for key in keys]


def side_by_side(archive: Archive, lanes: Iterable[Steps[None]]) -> Steps[None]:
    """Advance several steps together, so that each batch holds the points of all. They read the archive for values."""
    running = list(lanes)
    while running:
        waiting = [(lane, next(lane, None)) for lane in running]
        running = [lane for lane, batch in waiting if batch is not None]
        points = [point for _, batch in waiting if batch is not None for point in batch.points.T]
        yield from looked_up(archive, Origin.PROBE, points)
