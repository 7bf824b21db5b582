"""ln Z by multiple importance sampling over several paths, and its error.

A path draws a point x with a weight w whose mean is Z. Run backwards from any allowed x, it gives a w such that
exp(f(x)) / w estimates, without bias, its chance of ending at x. Each point that any path draws is run backwards along
all the others. With a_j the share of the points that path j draws, the point then gets the weight

    1 / sum_j (a_j / w_j),

the balance heuristic of Veach and Guibas (1995). Its mean is Z too, and it is at most w_j / a_j for every j. So each
region is counted once, by the paths that reach it, and a path that fails costs only its time.

The error has three parts, which add as squares.

1. The spread of the weights, and the weight of two more points, since a kind of point that is expected so seldom
   may well not have been drawn.
2. What the figure lacks of Bennett's acceptance ratio (1976), which joins these weights with those of fresh backward
   runs from typical points. It shows a tail of weights that has not been drawn.
3. -ln(1 - s), where s is the share of Z in modes that just one scout has found. By Good and Turing's rule, about that
   share lies in modes that none has found.

Mass that lies where no path, scout or row has a fair chance of going is in none of them.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from pgeda._core.arrays import take
from pgeda.inference.sampling.estimation.annealing import Weighted

LARGEST_ERROR = 1.0  # Beyond a factor of e, the error's own estimate means little.
FEWEST_EFFECTIVE = 8.0  # Points. Where fewer carry the weight, a heavier one is likely still to come.
_UNDRAWN_POINTS = 2  # Three errors then cover six, and six expected points are all missed once in 400 runs.
_BRACKET = 30.0  # In nats beyond the weights: more than the log of any number of chains.
_BISECTIONS = 60  # As many as a float has bits.


class Estimate(NamedTuple):
    """An estimate with its standard error, and the same from a run in reverse.

    Attributes
    ----------
    value : float
        The estimate. For ln Z it tends to be too low.
    standard_error : float
        It draws on both runs, and is 0 if the value is exact.
    reverse : float
        From the run in reverse. For ln Z it tends to be too high.
    """

    value: float
    standard_error: float
    reverse: float

    def __float__(self) -> float:
        return self.value


class Path(Protocol):
    def backward(self, points: np.ndarray) -> np.ndarray:
        """The log weight of a run that ends at each of some allowed points."""


class Run(NamedTuple):
    """A path's forward run. `is_lone` marks the points whose mode it would have missed but for one scout."""

    name: str
    path: Path
    ends: Weighted
    is_lone: np.ndarray | bool = False


def _log_mean(logs: np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs)) - math.log(len(logs))


def _balanced(log_weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The balance heuristic, from a row of log weights for each path."""
    used = shares > 0
    return -np.logaddexp.reduce(np.log(shares[used, None]) - log_weights[used], axis=0)


def _bennett(forward: np.ndarray, reverse: np.ndarray) -> float:
    """The Z at which w / (w + Z) has the same mean forwards as Z / (w + Z) has in reverse. All are logs."""
    low = min(forward.max(), reverse.min()) - _BRACKET
    high = max(forward.max(), reverse.max()) + _BRACKET
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if _log_mean(-np.logaddexp(0, middle - forward)) > _log_mean(-np.logaddexp(0, reverse - middle)):
            low = middle
        else:
            high = middle
    return float(middle)


class Pool:
    """The points of some runs, of which at least one has a weight.

    Attributes
    ----------
    points, weights : ndarray
        A population, and its weights, which sum to 1.
    effective_points : float
        How many points of equal weight they are worth.
    undrawn_share : float
        The weight that chance may have left out without a trace.
    """

    def __init__(self, runs: list[Run]) -> None:
        self._runs = runs
        counts = np.array([len(run.ends.log_weights) for run in runs])
        self._shares = counts / counts.sum()
        self._origin = np.arange(len(runs)).repeat(counts)
        self.points = np.concatenate([run.ends.points for run in runs], axis=1)
        self._own = np.concatenate([run.ends.log_weights for run in runs])

        by_path = np.tile(self._own, (len(runs), 1))
        for number, run in enumerate(runs):
            others = np.flatnonzero((self._origin != number) & (self._own > -np.inf))
            if len(others):
                by_path[number, others] = run.path.backward(take(self.points, others))
        self._log_weights = _balanced(by_path, self._shares)
        self.weights = np.exp(self._log_weights - self._log_weights.max())
        self.weights /= self.weights.sum()
        self.effective_points = 1 / float(self.weights @ self.weights)
        self.undrawn_share = _UNDRAWN_POINTS / self.effective_points

    def resampled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return take(self.points, rng.choice(len(self.weights), count, p=self.weights))

    @property
    def by_path(self) -> dict[str, float]:
        """What each path makes of ln Z by itself."""
        return {run.name: _log_mean(run.ends.log_weights) for run in self._runs}

    @property
    def lone_share(self) -> float:
        """Of the weight, in lone points. Each counts as far as the other paths do not reach it."""
        is_lone = np.concatenate([np.broadcast_to(run.is_lone, len(run.ends.log_weights)) for run in self._runs])
        lone = np.flatnonzero(is_lone & (self.weights > 0))
        own_parts = self._shares[self._origin[lone]] * np.exp(self._log_weights[lone] - self._own[lone])
        return float(self.weights[lone] @ own_parts)

    def log_partition(self, typical: list[np.ndarray]) -> Estimate:
        """With a reverse run from each of some populations. The figure `reverse` is that of the last."""
        value = _log_mean(self._log_weights)
        # Each path draws a set number of points, so only the spread within a path is noise.
        groups = [self.weights[self._origin == number] for number in range(len(self._runs))]
        variance = sum(len(group) * group.var(ddof=1) for group in groups)
        spread = math.sqrt(variance + self.undrawn_share**2)

        reverses = [np.array([run.path.backward(points) for run in self._runs]) for points in typical]
        joined = max(_bennett(self._log_weights, _balanced(logs, self._shares)) for logs in reverses)
        shortfall = max(joined - value, 0.0)
        unseen = -math.log1p(-self.lone_share) if self.lone_share < 1 else math.inf

        # The mean of 1 / w is 1 / Z with any shares, and has the least noise if the paths that did well have most.
        reverse = -_log_mean(-_balanced(reverses[-1], np.bincount(self._origin, self.weights)))
        return Estimate(value, math.hypot(spread, shortfall, unseen), reverse)
