"""One step of mending: the terms in which a model's draws differ from the data, and their weights.

The weights maximize the likelihood as the draws estimate it (Geyer and Thompson 1992), less a lasso penalty. A term's
penalty is a number of standard errors of its mean, so it has a weight only while it misfits by so many.
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize
from scipy.special import logsumexp, softmax

from pgeda._core.arrays import take
from pgeda._core.deadline import check_deadline
from pgeda._core.values import resampled
from pgeda.learning.factor_graphs.corrections import LEAST_MASS, Correction, Features, Indicators
from pgeda.learning.factor_graphs.draws import Weighted, effective_size
from pgeda.learning.factor_graphs.rows import Rows
from pgeda.learning.regression.contrasts import Scope, Term
from pgeda.learning.regression.extensions import Residuals, extensions

_TRIPLE_SURCHARGE = 8.0  # In z^2. Triples have some fifty times as many rivals as pairs.
_LEAST_VARIANCE = 1.0  # In rows. It keeps a coincidence of rare states from getting a large weight for nothing.
_RIDGE = 0.25  # It keeps the weights of single variables, which have no penalty, finite.
_ROUNDING = 1e-9

_MOST_STEMS = 1000  # The strongest pairs, which triples extend.
_MOST_SCANNED = 2**23  # Contrasts x points, of the rows and of the draws each. More are thinned out.
_NEW_TERMS_PER_CONTRAST = 4  # A round may add so many, or double the terms.
_MOST_TERMS_PER_CONTRAST = 60  # All pairs of 120 bits. More would be slow to sample.

# The draws tell about models near their own only.
_LARGEST_CHANGE = 2.0  # Of a weight, in one step.
_LEAST_EFFECTIVE_SHARE = 0.25
_SOLVER_OPTIONS = {"maxiter": 30, "ftol": 1e-6}

_WORK_PER_PRODUCT = 0.05  # Of a stem, a contrast and a point, in the two matrix products.
_WORK_PER_SOLVER_TERM = 400


class Lasso:
    """`work` counts in table look-ups."""

    def __init__(
        self, rows: Rows, indicators: Indicators, is_allowed: Callable[[Scope], bool], rng: np.random.Generator
    ) -> None:
        self.work = 0.0
        self._rows = rows
        self._indicators = indicators
        self._is_allowed = is_allowed
        self._rng = rng
        self._singles: list[Term] = [(contrast,) for contrast in range(len(indicators))]

    def misfits(self, correction: Correction, draws: Weighted, z2: float) -> dict[Term, float]:
        """The new terms whose mean differs between the rows and the draws by this z^2, with their own, worst first."""
        terms = correction.features.terms
        stems = [(), *self._singles, *self._strongest_pairs(correction)]
        least = np.array([z2 + _TRIPLE_SURCHARGE if len(stem) == 2 else z2 for stem in stems])
        count = len(self._indicators)
        room = min(max(len(terms), _NEW_TERMS_PER_CONTRAST * count), _MOST_TERMS_PER_CONTRAST * count - len(terms))
        residuals = self._residuals(draws.points, draws.log_weights + correction(draws.points))
        self.work += _WORK_PER_PRODUCT * len(stems) * residuals.values.size

        # A pair is found from both of its contrasts, and the terms that are in already pass too.
        found = extensions(self._indicators, stems, residuals, least, 2 * (room + len(terms)))
        known = set(terms)
        new = [term for term in found if term not in known and self._is_allowed(self._indicators.scope(term))]
        new.sort(key=lambda term: found[term] - _surcharge(term), reverse=True)
        return {term: found[term] for term in new[:room]}

    def _strongest_pairs(self, correction: Correction) -> list[Term]:
        shares = self._indicators.share
        spreads = np.sqrt(shares * (1 - shares)).tolist()
        strengths: dict[Term, float] = {
            term: abs(weight) * spreads[term[0]] * spreads[term[1]]
            for term, weight in zip(correction.features.terms, correction.weights.tolist())
            if len(term) == 2
        }
        return sorted(strengths, key=strengths.__getitem__, reverse=True)[:_MOST_STEMS]

    def _thinned(self, points: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = min(_MOST_SCANNED // len(self._indicators), len(masses))
        if size == len(masses):
            return points, masses
        chosen, copies = np.unique(resampled(masses, size, self._rng), return_counts=True)
        return take(points, chosen), copies / size

    def _residuals(self, points: np.ndarray, log_weights: np.ndarray) -> Residuals:
        """Rows count for a term and draws against it. Its variance is the mean of the two sides'."""
        total = self._rows.total
        row_points, row_masses = self._thinned(self._rows.points, self._rows.counts / total)
        draw_points, draw_masses = self._thinned(points, softmax(log_weights))
        values = self._indicators.at(np.concatenate([row_points, draw_points], axis=1), np.float32)
        masses = np.concatenate([row_masses, -draw_masses])
        masses = np.where(np.abs(masses) > LEAST_MASS, masses, 0.0).astype(np.float32)
        noise = 1 / total + draw_masses @ draw_masses
        variances = values**2 * (np.abs(masses) * np.float32(noise / 2))
        return Residuals(values, values * masses, variances, noise * _LEAST_VARIANCE / total)

    def fitted(self, correction: Correction, new_terms: list[Term], draws: Weighted, z2: float) -> Correction:
        """A better correction, with those of its terms and the new ones that keep a weight."""
        terms = list(dict.fromkeys([*correction.features.terms, *self._singles, *new_terms]))
        features = Features(self._indicators, terms)
        start = np.zeros(len(terms))
        start[: len(correction.weights)] = correction.weights
        log_weights = draws.log_weights + correction(draws.points)
        effective = effective_size(log_weights)

        total = self._rows.total
        row_masses = self._rows.counts / total
        draw_masses = softmax(log_weights)
        observed = features.moments(self._rows.points, row_masses)
        # The start has seen all rows, and the indicators are centred on them. Fewer rows would only add noise.
        is_single = np.array([len(term) == 1 for term in terms])
        observed[is_single] = 0.0
        expected = features.moments(draws.points, draw_masses)
        squares = features.moments(self._rows.points, row_masses, squared=True)
        squares += features.moments(draws.points, draw_masses, squared=True)
        variances = np.maximum(squares / 2 - ((observed + expected) / 2) ** 2, 0.0) + _LEAST_VARIANCE / total
        bars = np.array([0.0 if len(term) == 1 else z2 + _surcharge(term) for term in terms])
        penalties = np.sqrt(bars * variances * (1 / total + 1 / effective))

        # While no weight changes its sign, the penalty is linear. The solver works in standard deviations.
        signs = np.where(start != 0, np.sign(start), np.sign(observed - expected)) * (bars > 0)
        slopes = penalties * signs - observed
        ridge = _RIDGE / total
        scales = 1 / np.sqrt(variances)
        lowest = np.where(signs > 0, np.maximum(-start, -_LARGEST_CHANGE), -_LARGEST_CHANGE)
        highest = np.where(signs < 0, np.minimum(-start, _LARGEST_CHANGE), _LARGEST_CHANGE)
        latest = log_weights

        def loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal latest
            check_deadline()
            self.work += 2 * features.work_per_point * len(log_weights) + _WORK_PER_SOLVER_TERM * len(terms)
            change = shift * scales
            weights = start + change
            latest = log_weights + features.sums(change, draws.points)
            gradient = features.moments(draws.points, softmax(latest)) + slopes + ridge * weights
            value = logsumexp(latest) - logsumexp(log_weights) + slopes @ change + ridge * weights @ weights / 2
            return value, gradient * scales

        def stop_when_far(shift: np.ndarray) -> None:
            if effective_size(latest) < _LEAST_EFFECTIVE_SHARE * effective:
                raise StopIteration

        best = optimize.minimize(
            loss,
            np.zeros(len(terms)),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(lowest / scales, highest / scales),
            callback=stop_when_far,
            options=_SOLVER_OPTIONS,
        )
        weights = start + best.x * scales
        kept = np.flatnonzero(np.abs(weights) > _ROUNDING)
        return Correction(Features(self._indicators, [terms[position] for position in kept]), weights[kept])


def _surcharge(term: Term) -> float:
    return _TRIPLE_SURCHARGE if len(term) > 2 else 0.0
