"""Product distributions that stand for the modes in which some scouts have settled.

Each scout's marginals are counted over a run at beta = 1. For most variables the scouts differ by noise alone, and
share their pooled marginal. The other variables tell the modes apart.
"""

import numpy as np

from pgeda._core.pacing import interruptible
from pgeda.inference.sampling.estimation.moves import Chains, Moves

_PSEUDO_COUNT = 0.05  # Of sweeps, for each variable. So little keeps a mode of hundreds of frozen variables whole.
_UNIFORM_SHARE = 0.02  # Of the pooled marginals, so that they rule out nothing that the scouts have not seen.
_VARIANCE_RATIO = 2.0  # Between the scouts' means, over their noise. Chance gives it about once in a thousand,
_OUTLIER_DEVIATIONS = 4.5  # and puts one scout so far out about as often.
_TRIAL_POINTS = 16  # Of each scout, to learn how well its product explains the points of its own mode.
_LAG_DEVIATIONS = 3.0
_LEAST_LAG = 2.0  # In nats. Products that differ by less at a point are as good as the same.


def state_flags(points: np.ndarray, state_start: np.ndarray) -> np.ndarray:
    """For each state of each variable in turn and each point, 1 if the point has it."""
    flags = np.zeros((state_start[-1], points.shape[1]), np.float32)
    flags[state_start[:-1, None] + points, np.arange(points.shape[1])] = 1
    return flags


def _marginals(chains: Chains, state_start: np.ndarray, sweeps: int) -> np.ndarray:
    counts = np.zeros((state_start[-1], chains.points.shape[1]))
    for step in range(sweeps):
        chains.step(step, 1.0)
        counts += state_flags(chains.points, state_start)
    return counts / sweeps


class Anchors:
    """The scouts are moved on, in place.

    Attributes
    ----------
    log_q : ndarray
        The log probability of each state of each variable in turn, with a column for each scout.
    broad_log_q : ndarray
        One such column for all the scouts together.
    """

    def __init__(self, moves: Moves, scouts: np.ndarray, sweeps: int, rng: np.random.Generator) -> None:
        self._state_start = moves.state_start
        sizes = moves.terms.cardinalities
        chains = Chains(moves, scouts, rng)
        chains.follow(np.ones(sweeps))
        early = _marginals(chains, moves.state_start, sweeps)
        late = _marginals(chains, moves.state_start, sweeps)
        own = (early + late) / 2
        pooled = own.mean(axis=1, keepdims=True)

        noise = np.mean((early - late) ** 2, axis=1) / 4 + 1 / sweeps**2  # At least a visit or two.
        squares = (own - pooled) ** 2
        differs = (squares.mean(axis=1) > _VARIANCE_RATIO * noise) | (
            squares.max(axis=1) > _OUTLIER_DEVIATIONS**2 * noise
        )
        is_telling = np.logical_or.reduceat(differs, moves.state_start[:-1])
        self._telling = np.flatnonzero(is_telling)

        uniform = np.repeat(1 / sizes, sizes)[:, None]
        self.broad_log_q = np.log((1 - _UNIFORM_SHARE) * pooled + _UNIFORM_SHARE * uniform)
        own_log_q = np.log((2 * sweeps * own + _PSEUDO_COUNT * uniform) / (2 * sweeps + _PSEUDO_COUNT))
        self.log_q = np.where(is_telling.repeat(sizes)[:, None], own_log_q, self.broad_log_q)

        lags = []
        for _ in range(_TRIAL_POINTS):
            chains.follow(np.ones(max(sweeps // _TRIAL_POINTS, 1)))
            lags.append(self._lags(chains.points).diagonal())
        self._most_lag = np.mean(lags, axis=0) + _LAG_DEVIATIONS * np.std(lags, axis=0) + _LEAST_LAG

    def _lags(self, points: np.ndarray) -> np.ndarray:
        """For each anchor and point, by how many nats the anchor explains it worse than the best one does."""
        states = self._state_start[self._telling] + points[self._telling].T
        logs = np.array([self.log_q[own].sum(axis=0) for own in interruptible(states)]).T
        return logs.max(axis=0) - logs

    def shares(self, points: np.ndarray) -> np.ndarray:
        """For each anchor and point, its share of the point. Those that lag no more than at home share equally."""
        is_near = self._lags(points) <= self._most_lag[:, None]
        return is_near / is_near.sum(axis=0)
