"""Helpers for flat arrays and populations."""

from typing import Any

import numpy as np

from pgeda._core.compiled import kernel


def offsets(sizes: Any) -> np.ndarray:
    """Where each of some consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


@kernel
def _take(points: np.ndarray, chosen: np.ndarray, taken: np.ndarray) -> None:
    for variable in range(len(points)):
        for lane in range(len(chosen)):
            taken[variable, lane] = points[variable, chosen[lane]]


def take(points: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Some points of a population: several times as fast as numpy's indexing."""
    taken = np.empty((len(points), len(chosen)), points.dtype)
    _take(np.ascontiguousarray(points), chosen.astype(np.uint32), taken)
    return taken


def packed(flags: np.ndarray) -> np.ndarray:
    """Each row of flags as 64-bit words."""
    words = np.zeros((len(flags), -(-flags.shape[1] // 64) * 8), np.uint8)
    words[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1, bitorder="little")
    return words.view("<u8")
