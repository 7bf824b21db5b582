"""Steps of a search that need the values of particular points, and evaluate only those that the archive lacks."""

import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from pgeda.models.cache import key_of, keys_of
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


def side_by_side(lanes: Iterable[Steps[None]]) -> Steps[None]:
    """Advance several steps together, so that a batch holds the points of all. They read values from the archive."""
    running = list(lanes)
    waiting: dict[Steps[None], Batch] = {}
    while len(running) > 1 or waiting:
        for lane in running:
            batch = next(lane, None)
            if batch is not None:
                waiting[lane] = batch
        if not waiting:
            return
        # A batch has one origin. Lanes with another keep their place in the queue.
        origin = next(iter(waiting.values())).origin
        running = [lane for lane, batch in waiting.items() if batch.origin == origin]
        points = np.concatenate([waiting.pop(lane).points for lane in running], axis=1)
        if origin != Origin.REPEAT:
            distinct = {key: position for position, key in enumerate(keys_of(points))}
            points = points[:, list(distinct.values())] if len(distinct) < points.shape[1] else points
        yield Batch(points, origin)
    for lane in running:
        yield from lane
