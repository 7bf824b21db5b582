"""Helpers for flat arrays and populations."""

import numpy as np
from numpy.typing import ArrayLike

from pgeda._core.compiled import kernel
from pgeda._core.pacing import stretches


def offsets(sizes: ArrayLike) -> np.ndarray:
    """Where each of some consecutive runs starts, and where the last one ends."""
    sizes = np.asarray(sizes)
    starts = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts


def run_positions(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The positions in runs of given starts and lengths, one run after the other.

    >>> run_positions(np.array([7, 2]), np.array([3, 2]))
    array([7, 8, 9, 2, 3])
    """
    new_starts = offsets(lengths)
    shifts = starts - new_starts[:-1]
    return shifts.repeat(lengths) + np.arange(new_starts[-1])


@kernel
def _take(points: np.ndarray, chosen: np.ndarray, taken: np.ndarray) -> None:
    for variable in range(len(points)):
        for lane in range(len(chosen)):
            taken[variable, lane] = points[variable, chosen[lane]]


def take(points: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Some points of a population: several times as fast as numpy's indexing."""
    chosen = chosen.astype(np.uint32)
    taken = np.empty((len(points), len(chosen)), points.dtype)
    for rows in stretches(len(points), len(chosen)):
        _take(np.ascontiguousarray(points[rows]), chosen, taken[rows])
    return taken


def packed(flags: np.ndarray) -> np.ndarray:
    """Each row of flags as 64-bit words, padded with zeros."""
    row_count, width = flags.shape
    word_count = (width + 63) // 64
    byte_count = (width + 7) // 8
    as_bytes = np.zeros((row_count, 8 * word_count), np.uint8)
    for rows in stretches(row_count, width):
        as_bytes[rows, :byte_count] = np.packbits(flags[rows], axis=1, bitorder="little")
    return as_bytes.view("<u8")
