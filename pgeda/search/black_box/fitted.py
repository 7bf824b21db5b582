"""The fitted search: fit a function to the values so far, draw from its Boltzmann factor graph, and pick the best."""

import math
from typing import NamedTuple

import numpy as np

from pgeda._core.threads import one_thread
from pgeda.learning.functions.covariance import as_coordinates, change_ratios, correlations
from pgeda.learning.functions.feasibility import Feasibility
from pgeda.learning.functions.gaussian_process import GaussianProcess, Posterior, PriorFit
from pgeda.learning.functions.warping import warp
from pgeda.models.cache import keys_of
from pgeda.search.black_box.acquisition import Forecast, most_promising
from pgeda.search.black_box.changes import NO_CHANGE, ChangeModel, Menu, correlations_of, likeliest
from pgeda.search.black_box.feasible_moves import FeasibleChanges
from pgeda.search.black_box.training import TrainingSet
from pgeda.search.protocol import Batch, Context
from pgeda.search.rows import Origin

# The figures were tuned on measured and computed landscapes (docs/benchmarks.md). None is critical.
_REFIT_GROWTH = 1.2  # The prior is fitted again when the archive has grown by this factor.
_FITTING_STEPS = 8  # Each fit goes on from the last.
_FIRST_FITTING_STEPS = 20  # For a warm start.
_BETA = 1.0  # Over the spread of the single changes' gains.
_DRAWS = 192
_DRAWS_PER_PICK = 64
_MOST_DRAWS = 4096  # Picking takes draws x picks^2.
_CHANGES = 4.0  # In a draw, at least; and at most half of the variables.
_ADAPTATION = 0.2  # How fast the number of changes follows that of the draws that were picked.
_EARLY_DOUBT = 3.0  # The first fits are too sure of themselves, so their deviations start at 1 + this times as wide...
_EARLY_POINTS = 15  # ...and that fades by a factor of e in so many points, or in two generations if they are large.
# A large generation has to go further than one point does. Beta and the changes grow with this power of its size.
_BOLDNESS = 0.12
_WIDENINGS = 4  # If too few draws are new, the model is made flatter and wider so many times before giving up.
_MOST_PENDING = 200  # Older points that are still out will probably never come back.
_FEASIBILITY_STEPS = 2
_TILTS = np.geomspace(0.1, 10, 9)  # Tried in turn, in the units of beta, until draws are mostly feasible.


class Fit(NamedTuple):
    """The fitted function, and the point at which it is highest with its value there."""

    process: GaussianProcess
    posterior: Posterior
    base: np.ndarray
    best: float


class FittedSearch:
    """It reads the archive afresh for each generation, so it makes no difference who evaluated what."""

    def __init__(self, context: Context) -> None:
        self._space = context.space
        self._archive = context.archive
        self._training = TrainingSet(context.archive)
        self._prior_fit = PriorFit(context.space)
        self._feasibility = Feasibility(context.space)
        self._knows_feasibility = False
        self._feasible_changes = None if context.feasible is None else FeasibleChanges(context.feasible)
        self._fit: Fit | None = None
        self._seen_at_fit = 0
        self._seen_at_prior = 0
        self._members = np.zeros(0, np.int64)
        self._version = 0
        self._changes = _CHANGES

    @one_thread()
    def believed_best(self) -> np.ndarray:
        return self._fitted().base

    @one_thread()
    def propose(self, count: int, pending: np.ndarray, rng: np.random.Generator) -> Batch | None:
        """A generation of up to `count` new points, or None if the model has none left to give."""
        fit = self._fitted()
        menu = Menu.around(fit.base, self._space, rng)
        if not len(menu.variables):
            return None
        base = as_coordinates(fit.base)
        (of_base,) = correlations(base[:, None], fit.process.points, fit.process.metric)
        ratios = change_ratios(fit.process.points, base, menu.variables, menu.states, fit.process.metric)
        taken = set(keys_of(pending))
        draw_count = max(min(_DRAWS_PER_PICK * count, _MOST_DRAWS), _DRAWS, 2 * count)
        for widening in range(_WIDENINGS + 1):
            model = self._model(menu, ratios - 1, fit.posterior.weights * of_base, count**_BOLDNESS, widening)
            if self._feasible_changes is None:
                draws = model.draw(draw_count, rng)
            else:
                model, draws = self._feasible_changes.draw(model, draw_count, rng)
            draws = self._new_draws(menu, draws, taken)
            if len(draws) >= 2 * count:
                break
        if not len(draws):
            return None

        pending = pending[:, -_MOST_PENDING:]
        points = np.concatenate([pending, menu.points(draws)], axis=1)
        rows = correlations_of(draws, ratios, of_base)
        if pending.shape[1]:
            rows = np.concatenate([correlations(as_coordinates(pending), fit.process.points, fit.process.metric), rows])
        log_chances = self._feasibility.log_chances(points) if self._knows_feasibility else np.zeros(len(rows))
        forecast = Forecast(
            as_coordinates(points), rows @ fit.posterior.weights, fit.process.explained(rows), log_chances
        )
        doubt = 1 + _EARLY_DOUBT * math.exp(-self._training.seen / max(_EARLY_POINTS, 2 * count))
        picks = most_promising(fit.process, forecast, fit.posterior.scale * doubt**2, fit.best, pending.shape[1], count)

        picked_changes = np.count_nonzero(draws[np.array(picks) - pending.shape[1]] != NO_CHANGE) / len(picks)
        self._changes = max(self._changes + _ADAPTATION * (picked_changes - self._changes), _CHANGES)
        return Batch(points[:, picks], Origin.MODEL, model)

    def _fitted(self) -> Fit:
        training = self._training
        training.update()
        if self._fit is not None and training.seen == self._seen_at_fit:
            return self._fit
        members = np.flatnonzero(training.is_good | self._unexplained_bad_rows())
        values = training.values[members]
        is_good = training.is_good[members]
        values = warp(np.where(is_good, values, values[is_good].min())).values
        process = self._process(members, values)
        posterior = process.posterior(values)
        best = int(np.where(is_good, posterior.fitted, -np.inf).argmax())
        self._fit = Fit(process, posterior, training.points[:, members[best]], float(posterior.fitted[best]))
        self._seen_at_fit = training.seen
        return self._fit

    def _unexplained_bad_rows(self) -> np.ndarray:
        """Those that the model of feasibility would not avoid. The fitted function takes them as the worst values."""
        training = self._training
        is_bad = ~training.is_good
        self._knows_feasibility = self._feasibility.is_modelled and bool(is_bad.any())
        if self._knows_feasibility:
            steps = _FEASIBILITY_STEPS if self._fit is not None else _FIRST_FITTING_STEPS
            is_bad &= self._feasibility.improve(training.points, training.is_good, steps) > 0
        return is_bad & (np.cumsum(is_bad[::-1])[::-1] <= _MOST_PENDING)

    def _process(self, members: np.ndarray, values: np.ndarray) -> GaussianProcess:
        """The process on these training rows: the last one extended, if its prior and its rows still hold."""
        training = self._training
        points = as_coordinates(training.points[:, members])
        known = len(self._members)
        can_extend = training.version == self._version and np.array_equal(members[:known], self._members)
        self._members = members
        self._version = training.version
        if training.seen >= _REFIT_GROWTH * self._seen_at_prior:
            steps = _FITTING_STEPS if self._fit is not None else _FIRST_FITTING_STEPS
            self._prior_fit.improve(points, values, steps)
            self._seen_at_prior = training.seen
        elif can_extend and self._fit is not None:
            if known < len(members):
                self._fit.process.extend(points[:, known:].copy())
            return self._fit.process
        return GaussianProcess(self._prior_fit.prior, points)

    def _model(
        self, menu: Menu, excess: np.ndarray, weights: np.ndarray, boldness: float, widening: int
    ) -> ChangeModel:
        """The canonical factors of the posterior mean, from each change's ratios less 1 and the points' weights."""
        gains = excess @ weights
        beta = _BETA * boldness / 2**widening / max(float(gains.std()), np.finfo(float).eps)
        # Half of the variables, or when widened nearly as many as a uniform draw changes.
        most_changes = (len(menu.start) - 1) * (1 - 1 / (2 + widening))
        changes = min(max(self._changes, _CHANGES * boldness) * 1.5**widening, most_changes)
        singles = self._towards_feasible(menu, beta * gains, changes)
        paired = likeliest(menu, singles, self._space.variables)
        pairs = beta * (excess[paired] * weights) @ excess[paired].T
        return ChangeModel.calibrated(self._space.variables, menu, singles, paired, (pairs + pairs.T) / 2)

    def _towards_feasible(self, menu: Menu, gains: np.ndarray, changes: float) -> np.ndarray:
        """The single factors, with the least multiple of the log-odds at which a typical draw is feasible."""
        singles = menu.with_cost(gains, changes)
        if not self._knows_feasibility:
            return singles
        (at_base,) = self._feasibility.log_odds(menu.base[:, None])
        shifts = self._feasibility.log_odds(menu.singles()) - at_base
        unit = max(float(np.sqrt(np.square(shifts).mean())), np.finfo(float).eps)
        for tilt in _TILTS:
            if max(at_base, 0.0) + menu.chances(singles) @ shifts >= 0:
                break
            singles = menu.with_cost(gains + tilt / unit * shifts, changes)
        return singles

    def _new_draws(self, menu: Menu, draws: np.ndarray, taken: set[bytes]) -> np.ndarray:
        """Distinct draws that are neither in the archive nor out."""
        cache = self._archive.cache
        keys = keys_of(menu.points(draws))
        new = {key: position for position, key in enumerate(keys) if key not in cache and key not in taken}
        return draws[list(new.values())]
