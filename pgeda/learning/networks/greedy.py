"""What the greedy searches for a network share."""

import numpy as np

from pgeda._core.compiled import inlined

# The rules that an arc can have. A matrix of them is indexed [child, parent].
FORBIDDEN = 0
FREE = 1
REQUIRED = 2

LEAST_GAIN = 1e-7  # Anything less is rounding.
NONE = -1  # In place of a variable, a slot or a leaf.


@inlined
def best_above(gains: np.ndarray, to_beat: float) -> int:
    """The first position of the largest gain, or NONE if that does not exceed `to_beat`."""
    best = NONE
    for position in range(len(gains)):
        if gains[position] > to_beat:
            best = position
            to_beat = gains[position]
    return best
