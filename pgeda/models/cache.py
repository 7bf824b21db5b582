"""The values that points are known to have."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

_LONGEST_PLAIN_KEY = 256  # In bytes. A longer point is hashed, so that the cache grows by evaluations alone.
_DIGEST_BYTES = 16  # Two of a billion points collide with a chance of 1e-21.


def key_of(point: np.ndarray) -> bytes:
    raw = point.tobytes()
    return raw if len(raw) <= _LONGEST_PLAIN_KEY else blake2b(raw, digest_size=_DIGEST_BYTES).digest()


def keys_of(points: np.ndarray) -> list[bytes]:
    """The key of each point of a population."""
    rows = np.ascontiguousarray(points.T)
    width = rows.itemsize * len(points)
    if 0 < width <= _LONGEST_PLAIN_KEY:
        return rows.view((np.void, width)).ravel().tolist()
    return [key_of(point) for point in rows]


class ValueCache(dict[bytes, float]):
    """The first value of each point, by its key."""

    def unknown(self, keys: Iterable[bytes], points: Iterable[np.ndarray]) -> dict[bytes, np.ndarray]:
        """The points that have no value yet, each once."""
        return {key: point for key, point in zip(keys, points) if key not in self}
