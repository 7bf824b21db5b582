"""The draws of a group of Gibbs chains, stored compactly."""

from collections.abc import Iterable, Iterator

import numpy as np

from pgeda._core import pacing
from pgeda.models.variables import Variables


class Trace:
    """So many populations of equal size. If all variables are binary, a state takes one bit."""

    def __init__(self, variables: Variables, count: int, draws: Iterable[np.ndarray]) -> None:
        self._is_packed = variables.cardinalities.max() <= 2
        for draw, points in enumerate(draws):
            row = np.packbits(points) if self._is_packed else points.ravel()
            if draw == 0:
                self._shape = points.shape
                self._rows = np.empty((count, len(row)), row.dtype)
            self._rows[draw] = row

    def _unpacked(self, part: slice) -> np.ndarray:
        """Its axes are the draw, the variable and the chain."""
        rows = self._rows[part]
        variables, chains = self._shape
        states = np.unpackbits(rows, axis=1, count=variables * chains) if self._is_packed else rows
        return states.reshape(len(rows), variables, chains)

    def draws(self) -> Iterator[np.ndarray]:
        for part in pacing.slices(len(self._rows), 1):
            yield from self._unpacked(part)

    def by_chain(self) -> np.ndarray:
        """All states. The axes are the variable, the chain and the draw."""
        return np.ascontiguousarray(self._unpacked(slice(None)).transpose(1, 2, 0))
