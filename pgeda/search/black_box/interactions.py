"""A cheap test of whether a function is an exact sum of small terms: do pairs of changes add up?

In a sparse sum most pairs share no term, so the effect of both is exactly the sum of their own. In a measured or
otherwise smooth function, no pair adds up exactly.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pgeda.models.variables import changed
from pgeda.search.black_box.probing import looked_up
from pgeda.search.protocol import Context, Steps
from pgeda.search.rows import Origin

ULPS_OF_ROUNDING = 8  # A sum of many terms is off by a few units in the last place.
_CHANGES_PER_TEST = 4  # With their six pairs, ten evaluations.
_MOST_DECIMALS = 9
_FINE_GRID = 0.005  # Of a typical effect. Rounding to a coarser grid is part of the function, and no error.
_ROUNDINGS_PER_GAP = 4  # A gap is the alternating sum of four values.


def _grid_of(values: np.ndarray) -> float:
    """The step of the decimal or float32 grid on which the values lie, or 0."""
    largest = np.abs(values).max()
    for decimals in range(_MOST_DECIMALS + 1):
        has_digits_to_spare = largest < 10.0 ** (12 - decimals)
        if has_digits_to_spare and np.allclose(values.round(decimals), values, rtol=1e-15, atol=0):
            return 10.0**-decimals
    is_float32 = largest < np.finfo(np.float32).max and (values.astype(np.float32) == values).all()
    return float(np.spacing(np.float32(largest))) if is_float32 else 0.0


@dataclass
class InteractionTest:
    """The pairs tested so far round `base`. A pair in which a change does nothing says little, and is `silent`.

    `error` is the rounding error of one value that the tests have shown.
    """

    context: Context
    base: np.ndarray
    additive: int = 0
    interacting: int = 0
    silent: int = 0
    error: float = 0.0

    @property
    def share(self) -> float:
        """Of all the pairs tested, those that interact."""
        return self.interacting / max(self.additive + self.interacting + self.silent, 1)

    def run(self) -> Steps[None]:
        """Test all pairs among a few random changes."""
        rng = self.context.rng
        sizes = self.context.variables.cardinalities
        variables = rng.permutation(np.flatnonzero(sizes > 1))[:_CHANGES_PER_TEST].tolist()
        changes = [(v, (int(self.base[v]) + rng.integers(1, sizes[v])) % sizes[v]) for v in variables]
        pairs = list(combinations(range(len(changes)), 2))
        points = [self.base, *(changed(self.base, [change]) for change in changes)]
        points += [changed(self.base, [changes[first], changes[second]]) for first, second in pairs]
        values = yield from looked_up(self.context.archive, Origin.PROBE, points)
        self._count(np.array(values), pairs)

    def _count(self, values: np.ndarray, pairs: Sequence[tuple[int, int]]) -> None:
        finite = values[np.isfinite(values)]
        if not pairs or not math.isfinite(values[0]):
            return
        with np.errstate(invalid="ignore", over="ignore"):
            effects, joint_effects = np.split(values[1:] - values[0], [len(values) - 1 - len(pairs)])
            first, second = effects[np.array(pairs).T]
            gaps = np.abs(joint_effects - first - second)
        is_known = np.isfinite(gaps)
        if not is_known.any():
            return
        gaps = gaps[is_known]
        typical_effect = float(np.abs(effects[np.isfinite(effects)]).mean())
        # A sum near zero still carries the rounding of its terms.
        size = max(float(np.abs(finite).max()), typical_effect * len(self.base) / 2)
        self.error = max(self.error, ULPS_OF_ROUNDING * math.ulp(size))
        grid = _grid_of(finite)
        could_be_rounding = (gaps > _ROUNDINGS_PER_GAP * self.error) & (gaps < 2 * _ROUNDINGS_PER_GAP * grid)
        if grid < _FINE_GRID * typical_effect and (could_be_rounding.any() or grid < 0.1):
            self.error = max(self.error, grid, gaps[could_be_rounding].max(initial=0) / 2)

        interacts = gaps > _ROUNDINGS_PER_GAP * self.error
        is_silent = ~interacts & ((first == 0) | (second == 0))[is_known]
        self.interacting += int(interacts.sum())
        self.silent += int(is_silent.sum())
        self.additive += int((~interacts & ~is_silent).sum())
