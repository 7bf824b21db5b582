"""ln Z of one connected function, by multiple importance sampling over several paths.

A path draws a point x with a weight w whose mean is Z. Run backwards from any allowed x, it gives a w such that
exp(f(x)) / w estimates, without bias, its chance of ending at x. Each point that any path draws is run backwards along
all the others. With a_j the share of the points that path j draws, the point then gets the weight

    1 / sum_j (a_j / w_j),

the balance heuristic of Veach and Guibas (1995). Its mean is Z too, and it is at most w_j / a_j for every j. So each
region is counted once, by the paths that reach it, and a path that fails costs only its time.

The reverse figure is 1 / mean(1 / weight) over fresh backward runs from typical points, with a_j now the share of the
weight that path j has brought. It errs high where the forward figure errs low. Bennett's acceptance ratio (1976) joins
both runs in a figure that no single weight can sway, and what the forward figure lacks of that goes into the error.
Mass that no path, scout or row reaches is in none of them.
"""

import math
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from pgeda._core.arrays import take
from pgeda.inference.estimation.anchors import Anchors
from pgeda.inference.estimation.annealing import AnchoredPath, AnnealedPath, Weighted
from pgeda.inference.estimation.moves import Chains, Moves, penalized
from pgeda.inference.estimation.scouts import cold_points, needles, warm_points
from pgeda.inference.estimation.sequential import Guide, SequentialPath
from pgeda.inference.sampling.gibbs import MixingError
from pgeda.inference.sampling.set_choice import Narrow
from pgeda.inference.sampling.set_moves import is_sparse, set_moves
from pgeda.models.adf import ADF
from pgeda.models.terms import evaluate

FEWEST_CHAINS = 64  # With fewer, the spread of the weights says too little about their tail.
LARGEST_ERROR = 1.0
_FEWEST_EFFECTIVE = 8.0  # Points. Where fewer carry the weight, a heavier one is likely still to come.
_SEQUENTIAL_SHARE = 0.25  # Of the chains. The two annealed paths halve the rest.
_REVERSE_SHARE = 0.25  # So many more chains make each reverse run.
_STEPS_PER_SCOUT_SWEEP = 8  # Scouting has five stages, and should cost little beside the paths.
_FEWEST_SCOUT_SWEEPS = 32
_BRACKET = 30.0  # In nats beyond the weights: more than the log of any number of chains.
_BISECTIONS = 60

# Without a given number of steps, rounds grow until the error is small or the work is spent.
_FIRST_STEPS = 200
_GROWTH = 4  # The rounds before then cost a third of the last.
_GOOD_ERROR = 0.1
_USUAL_WORK = 1e10  # In table look-ups: a few seconds, for a figure that can already be trusted.
_MOST_WORK = 3e10  # Half a minute, before giving up.


class Estimate(NamedTuple):
    """An estimate with its standard error, and the same from a run in reverse.

    For ln Z `value` tends to be too low and `reverse` too high. The error allows for their gap, and is 0 if exact.
    """

    value: float
    standard_error: float
    reverse: float

    def __float__(self) -> float:
        return self.value


class Effort(NamedTuple):
    """With `steps` None, they are raised as far as the model needs. `max_width` holds for every elimination."""

    chains: int = 256
    steps: int | None = None
    max_width: int | None = None


class Path(Protocol):
    def forward(self, count: int) -> Weighted: ...

    def backward(self, points: np.ndarray) -> np.ndarray:
        """The log weight of a run that ends at each of some allowed points."""


Runs: TypeAlias = dict[str, tuple[Path, Weighted]]  # By name, each path with the ends of its forward run.


class Pooled(NamedTuple):
    """A round's figure, its points with weights that sum to 1, and what each path made of ln Z by itself."""

    log_partition: Estimate
    points: np.ndarray
    weights: np.ndarray
    by_path: dict[str, float]
    steps: int

    @property
    def effective_points(self) -> float:
        return 1 / float(self.weights @ self.weights) if self.weights.any() else 0.0

    @property
    def is_trusted(self) -> bool:
        return self.effective_points >= _FEWEST_EFFECTIVE and self.log_partition.standard_error <= LARGEST_ERROR

    def resampled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return _resampled(self.points, self.weights, count, rng)


def _resampled(points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return take(points, rng.choice(len(weights), count, p=weights))


def _log_mean(logs: np.ndarray) -> float:
    return float(np.logaddexp.reduce(logs)) - math.log(len(logs))


def _some(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """So many of the points, each as seldom as can be."""
    return take(points, np.resize(rng.permutation(points.shape[1]), count))


def _pooled(log_weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The balance heuristic, from a row of log weights for each path."""
    used = shares > 0
    return -np.logaddexp.reduce(np.log(shares[used, None]) - log_weights[used], axis=0)


def _along_all(runs: Runs, ends: Weighted, origin: np.ndarray) -> np.ndarray:
    """Each path's log weights of allowed points. A point has one already from path number `origin`, or from none."""
    log_weights = np.tile(ends.log_weights, (len(runs), 1))
    for number, (path, _) in enumerate(runs.values()):
        others = np.flatnonzero(origin != number)
        if len(others):
            log_weights[number, others] = path.backward(take(ends.points, others))
    return log_weights


def _bennett(forward: np.ndarray, reverse: np.ndarray) -> float:
    """The Z at which w / (w + Z) has the same mean forwards as Z / (w + Z) has in reverse. All are logs."""
    low = min(forward.max(), reverse.min())
    high = max(forward.max(), reverse.max())
    low -= _BRACKET
    high += _BRACKET
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if _log_mean(-np.logaddexp(0, middle - forward)) > _log_mean(-np.logaddexp(0, reverse - middle)):
            low = middle
        else:
            high = middle
    return middle


class Estimator:
    """For a function without a constant. `rows` is a population of points that are believed typical."""

    def __init__(self, function: ADF, effort: Effort, rows: np.ndarray | None, rng: np.random.Generator) -> None:
        self._function = function
        self._effort = effort
        self._chains = max(effort.chains, FEWEST_CHAINS)
        self._rng = rng
        self._rows = None
        if rows is not None and (is_allowed := function.evaluate(rows) > -np.inf).any():
            self._rows = take(rows, np.flatnonzero(is_allowed))

        terms = function.terms
        finite = penalized(terms)
        self._guide = Guide(terms, effort.max_width) if is_sparse(terms) else None
        sets = []
        if is_sparse(terms) and (finite is not terms or needles(finite)):
            sets = set_moves(finite, np.full(function.n, -1), rng, Narrow().within(effort.max_width))
        self._moves = Moves(finite, sets, rng)

    @property
    def is_infeasible(self) -> bool:
        """Whether the mini-buckets prove that every point is forbidden."""
        return self._guide is not None and self._guide.plan.upper_bound == -math.inf

    def advance(self, points: np.ndarray, sweeps: int) -> np.ndarray:
        """Allowed points after some sweeps at beta = 1. The rare chain that ends at a forbidden one stays put."""
        chains = Chains(self._moves, points.copy(), self._rng)
        chains.follow(np.ones(sweeps))
        return np.where(self._function.evaluate(chains.points) > -np.inf, chains.points, points)

    def _anchors(self, count: int, sweeps: int, drawn: np.ndarray | None) -> Anchors:
        """Scouts from the rows, from the sequential path, from plain annealing, and from the cold."""
        rng = self._rng
        scouts = []
        if self._rows is not None:
            scouts.append(_some(self._rows, count // 2, rng))
            count -= count // 2
        if drawn is not None:
            scouts.append(_some(drawn, count // 4, rng))
        warm_count = count // 4
        cold_count = count - warm_count - (0 if drawn is None else count // 4)
        scouts.append(warm_points(self._function, self._moves, warm_count, sweeps, rng))
        scouts.append(cold_points(self._function, self._moves, cold_count, sweeps, rng))
        return Anchors(self._moves, np.concatenate(scouts, axis=1), sweeps, rng)

    def _run_forward(self, steps: int, sweeps: int) -> Runs:
        dtype = self._function.variables.dtype
        runs: Runs = {}
        remaining = self._chains
        drawn = None
        if self._guide is not None:
            sequential = SequentialPath(self._guide, steps * self._moves.work_per_lane, dtype, self._rng)
            ends = sequential.forward(int(_SEQUENTIAL_SHARE * self._chains))
            runs["sequential"] = (sequential, ends)
            drawn = ends.points
            remaining -= drawn.shape[1]
        anchors = self._anchors(remaining // 2, sweeps, drawn)
        anchored = AnchoredPath(self._moves, anchors, steps, dtype, self._rng)
        runs["anchored"] = (anchored, anchored.forward(remaining // 2))
        broad = AnnealedPath(self._moves, anchors.broad_log_q, steps, dtype, self._rng)
        runs["broad"] = (broad, broad.forward(remaining - remaining // 2))
        return runs

    def _reverse(self, runs: Runs, starts: np.ndarray, sweeps: int) -> np.ndarray:
        count = int(_REVERSE_SHARE * self._chains)
        points = self.advance(_some(starts, count, self._rng), sweeps)
        return _along_all(runs, Weighted(points, np.zeros(count)), np.full(count, -1))

    def _round(self, steps: int) -> Pooled:
        sweeps = max(steps // _STEPS_PER_SCOUT_SWEEP, _FEWEST_SCOUT_SWEEPS)
        runs = self._run_forward(steps, sweeps)
        points = np.concatenate([ends.points for _, ends in runs.values()], axis=1)
        own = np.concatenate([ends.log_weights for _, ends in runs.values()])
        origin = np.arange(len(runs)).repeat([len(ends.log_weights) for _, ends in runs.values()])
        own[evaluate(self._function.terms, points) == -np.inf] = -np.inf
        by_path = {name: _log_mean(own[origin == number]) for number, name in enumerate(runs)}
        allowed = np.flatnonzero(own > -np.inf)
        if not len(allowed):
            return Pooled(Estimate(-math.inf, math.inf, math.inf), points, np.zeros(len(own)), by_path, steps)

        log_weights = np.full(len(own), -np.inf)
        shares = np.bincount(origin) / len(origin)
        log_weights[allowed] = _pooled(_along_all(runs, Weighted(take(points, allowed), own[allowed]), origin[allowed]), shares)
        value = _log_mean(log_weights)
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        # Each path draws a set number of points, so only the spread within a path is noise.
        variance = sum(np.var(weights[origin == path], ddof=1) * np.sum(origin == path) for path in range(len(runs)))

        starts = [_resampled(points, weights, self._chains, self._rng)]
        if self._rows is not None:
            starts.append(self._rows)
        reverses = [self._reverse(runs, own, sweeps) for own in starts]
        reverse = -_log_mean(-_pooled(reverses[-1], np.bincount(origin, weights)))
        shortfall = max(_bennett(log_weights, _pooled(own, shares)) for own in reverses) - value
        error = math.sqrt(variance + max(shortfall, 0.0) ** 2)
        return Pooled(Estimate(value, error, reverse), points, weights, by_path, steps)

    def _work(self, steps: int) -> float:
        paths = 2 if self._guide is None else 3
        return (paths + 1) * (1 + _REVERSE_SHARE) * self._chains * steps * self._moves.work_per_lane

    def _grown(self) -> Pooled:
        pooled = self._round(_FIRST_STEPS)
        while not (pooled.is_trusted and pooled.log_partition.standard_error <= _GOOD_ERROR):
            allowed_work = _USUAL_WORK if pooled.is_trusted else _MOST_WORK
            steps = min(_GROWTH * pooled.steps, int(allowed_work / self._work(1)))
            if steps < 2 * pooled.steps:
                break
            pooled = self._round(steps)
        return pooled

    def run(self) -> Pooled:
        """A figure that can be trusted, or a MixingError."""
        pooled = self._grown() if self._effort.steps is None else self._round(self._effort.steps)
        if pooled.is_trusted:
            return pooled
        advice = f"Call estimate_log_partition with `steps` above {pooled.steps} or `chains` above {self._chains}"
        if self._effort.max_width is not None:
            advice += ", or raise `max_width`"
        if not pooled.weights.any():
            raise MixingError(f"no chain ended at an allowed point, and there may be none. {advice}")
        value, error, reverse = pooled.log_partition
        paths = ", ".join(f"{figure:.6g} by the {name} path" for name, figure in pooled.by_path.items())
        raise MixingError(
            f"there is no trustworthy estimate of ln Z for a component of {self._function.n} variables. "
            f"It comes to {value:.6g} forwards ({paths}) and {reverse:.6g} in reverse, with an error of {error:.2g} "
            f"(at most {LARGEST_ERROR:g} is trusted), and {pooled.effective_points:.1f} points carry the weight "
            f"(at least {_FEWEST_EFFECTIVE:g} are needed). {advice}"
        )
