"""Which new terms follow a model's errors? Every stem times every contrast is tested in two matrix products.

Let e[c] be a model's error in contrast c at each point, and v[c] the variance of that error. The score test of the
term stem * c has z^2 = (sum of stem * e[c])^2 / (sum of stem^2 * v[c]). Chance gives it a mean of at most 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgeda._core.pacing import interruptible, slices
from pgeda._core.values import best_indices
from pgeda.learning.regression.contrasts import ONE, Contrasts, Term, padded, term_values

_FLOATS_PER_BLOCK = 2**22  # Of stems at points. It keeps a block to some megabytes,
_PRODUCTS_PER_BLOCK = 2**32  # and its matrix products to a tenth of a second.
_FEWEST_STEMS_PER_BLOCK = 32  # With fewer, the products wait for memory.


class Residuals(NamedTuple):
    """Each array has a row for each contrast and a column for each point.

    `least_variance` is added to each sum of variances, so that one rare coincidence does not look significant.
    """

    values: np.ndarray
    errors: np.ndarray
    variances: np.ndarray
    least_variance: float


def extensions(
    contrasts: Contrasts, stems: Sequence[Term], residuals: Residuals, least_z2: np.ndarray, most: int
) -> dict[Term, float]:
    """The z^2 of the extensions that exceed their stem's `least_z2`: of the `most` that do so by the largest factor."""
    count, points = residuals.values.shape
    block_length = min(_FLOATS_PER_BLOCK // max(count, points), _PRODUCTS_PER_BLOCK // (count * points))
    places = np.zeros(0, np.int64)  # The stem's position times `count`, plus the contrast.
    margins = np.zeros(0)
    for block in slices(len(stems), max(block_length, _FEWEST_STEMS_PER_BLOCK)):
        block_margins = (_z2(contrasts, stems[block], residuals) / least_z2[block, None]).ravel()
        passing = np.flatnonzero(block_margins > 1)
        places = np.concatenate([places, block.start * count + passing])
        margins = np.concatenate([margins, block_margins[passing]])
        best = best_indices(margins, most)
        places = places[best]
        margins = margins[best]

    found: dict[Term, float] = {}
    positions, added = np.divmod(places, count)
    z2s = margins * least_z2[positions]
    for position, contrast, z2 in interruptible(zip(positions.tolist(), added.tolist(), z2s.tolist())):
        term = tuple(sorted((*stems[position], contrast)))
        found[term] = max(z2, found.get(term, 0.0))
    return found


def _z2(contrasts: Contrasts, stems: Sequence[Term], residuals: Residuals) -> np.ndarray:
    """For each stem and contrast. It is 0 where the stem has that contrast's variable already."""
    values = term_values(residuals.values, stems)
    sums = values @ residuals.errors.T
    variances = np.square(values, out=values) @ residuals.variances.T
    z2 = sums**2 / (variances + residuals.least_variance)
    for members in padded(stems).T:
        is_taken = contrasts.variable[members, None] == contrasts.variable
        z2[is_taken & (members != ONE)[:, None]] = 0.0
    return z2
