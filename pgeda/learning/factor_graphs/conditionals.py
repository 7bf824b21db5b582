"""Each variable's logistic regression on the terms that it is part of.

Under p(x) = exp(sum of weight * term) / Z, a variable's distribution given all others depends on its own terms alone,
and needs no Z. Each of these terms is one of the variable's own contrasts times a context, which is a term of its
Markov blanket.
"""

import math
from collections import defaultdict
from functools import cache

import numpy as np
from scipy.special import chdtrc, chdtri

from pgeda._core.deadline import check_deadline
from pgeda._core.pacing import interruptible
from pgeda.learning.factor_graphs.cliques import LARGEST_CLIQUE_TABLE
from pgeda.learning.factor_graphs.rows import Rows
from pgeda.learning.regression.contrasts import Contrasts, Term, helmert, term_values
from pgeda.learning.regression.extensions import Residuals
from pgeda.learning.regression.stepwise import Estimates

_NEWTON_STEPS = 30
_CONVERGED_GAIN = 0.1  # In log-likelihood. It is far below what a test could notice.
_SHORTEST_STEP = 1e-9
_SINGLE_RIDGE_SHARE = 0.25  # A variable's own term may have to offset many others, so its prior is twice as wide.
_SKEW_MARGIN = 20  # In z^2, beyond what BIC asks. Chance makes no uniform variable look so skewed.
_LEAST_VARIANCE = 0.1  # In rows.

_SINGLE_CHANCE = 0.01  # That a uniform variable gets a term of its own.
_SUPPORTED_SHARE = 0.1  # Of `false_alarms`: the chance of each spurious term that enlarges no blanket.
_LARGEST_CHANCE = 0.15  # A term that gains less than this allows does not even meet Akaike's criterion.
_STEMS_PER_CONTRAST = 4  # About as many terms of each order are extended.
_FALSE_DISCOVERY_RATE = 0.1  # Of weak pairs. Up to about here the true ones gain more than the false ones cost.
_FEWEST_DISCOVERIES = 6  # Chance alone hardly ever gives so many.

# A term joins a round only if its variables have room. Correlated candidates would crowd in together otherwise.
_NEW_TERMS_PER_CONTRAST = 3  # Times the term's order.
_LARGEST_BLANKET = 24  # Dense ties are weak, and better fitted by shrinkage than by tests.
_FULL_BLANKET = 16  # The regression stops once so large a blanket
_DENSE_SHARE = 0.5  # is that of this share of the variables.
# Multiplications in a Newton step: some milliseconds, or a tenth of a second where the rows can decide many terms.
_CHEAP_REGRESSION = 2e8
_DEAR_REGRESSION = 4e9
_MANY_ROWS_PER_TERM = 60


def centred_contrasts(rows: Rows) -> Contrasts:
    """Centring keeps a skewed variable's interactions apart from its own terms. On a uniform one it would add noise."""
    total = rows.total
    tables = []
    for variable, states in enumerate(rows.variables.cardinalities.tolist()):
        check_deadline()
        table = helmert(states)
        means = table @ rows.shares(variable)
        is_skewed = total * (means @ means) > (states - 1) * math.log(total + 1) + _SKEW_MARGIN
        tables.append(table - means[:, None] if is_skewed else table)
    return Contrasts(tables)


def precisions(contrasts: Contrasts, terms: list[Term], ridge: float) -> np.ndarray:
    """Of the Gaussian prior on each weight, which keeps it finite where a cell has no count.

    Each of a variable's own terms adds to the log weight of every state, so with many states each gets a tighter prior.
    """
    own_terms = np.diff(contrasts.start)[contrasts.variable].tolist()
    return ridge * np.array([_SINGLE_RIDGE_SHARE * own_terms[term[0]] if len(term) == 1 else 1.0 for term in terms])


class Conditional:
    """P(variable | blanket), over the assignments of the blanket that occur. These are called groups."""

    def __init__(self, rows: Rows, contrasts: Contrasts, variable: int, terms: list[Term]) -> None:
        self.terms = terms
        self.own = contrasts.tables[variable]
        own_count, states = self.own.shape
        self.blanket = {other for term in terms for other in contrasts.scope(term)} - {variable}
        examples, self.group_of = rows.groups(sorted(self.blanket))
        cells = self.group_of + len(examples) * rows.points[variable].astype(np.int64)
        self._counts = np.bincount(cells, rows.counts, states * len(examples)).reshape(states, -1)
        self._sizes = self._counts.sum(axis=0)

        # The weights form a matrix with a row for each context and a column for each own contrast.
        first_own = int(contrasts.start[variable])
        contexts: dict[Term, int] = {}
        places = []
        for term in terms:
            slot = contrasts.scope(term).index(variable)
            row = contexts.setdefault(term[:slot] + term[slot + 1 :], len(contexts))
            places.append(row * own_count + term[slot] - first_own)
        self._places = np.array(places, np.int64)
        self._contexts = _context_values(rows, contrasts, list(contexts), examples)

    @property
    def newton_work(self) -> int:
        """The multiplications in one step, for each squared term."""
        return self._counts.size // 2

    def evaluate(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood, and the probability of each state in each group."""
        check_deadline()
        matrix = np.zeros((len(self._contexts), len(self.own)))
        matrix.flat[self._places] = weights
        logits = (matrix @ self.own).T @ self._contexts
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        totals = odds.sum(axis=0)
        likelihood = np.vdot(self._counts, logits) - self._sizes @ np.log(totals)
        return float(likelihood), odds / totals

    def gradient(self, probabilities: np.ndarray) -> np.ndarray:
        errors = self.own @ (self._counts - self._sizes * probabilities)
        return (self._contexts @ errors.T).ravel()[self._places]

    def information(self, probabilities: np.ndarray) -> np.ndarray:
        """Minus the Hessian of the log-likelihood: the terms' covariance within each group, summed."""
        check_deadline()
        contexts = self._contexts
        if len(self.own) == 1:  # A bit has one term in each context, and one variance in each group.
            spread = self._sizes * probabilities[0] * probabilities[1] * np.ptp(self.own) ** 2
            return (contexts * spread) @ contexts.T
        context_of, own_of = np.divmod(self._places, len(self.own))
        means = contexts[context_of] * (self.own @ probabilities)[own_of]
        information = -(means * self._sizes) @ means.T
        for own_values, chances in zip(self.own.T[:, own_of], probabilities):
            products = (contexts * (self._sizes * chances)) @ contexts.T
            information += products[np.ix_(context_of, context_of)] * np.outer(own_values, own_values)
        return information

    def fitted(self, weights: np.ndarray, prior: np.ndarray) -> tuple[Estimates, np.ndarray]:
        """Newton's method from some weights, under a prior's precisions. Also returns the probabilities."""

        def posterior(weights: np.ndarray) -> tuple[float, np.ndarray]:
            likelihood, probabilities = self.evaluate(weights)
            return likelihood - prior @ weights**2 / 2, probabilities

        score, probabilities = posterior(weights)
        for _ in range(_NEWTON_STEPS):
            gradient = self.gradient(probabilities) - prior * weights
            covariance = np.linalg.inv(self.information(probabilities) + np.diag(prior))
            step = covariance @ gradient
            promised_gain = gradient @ step / 2
            new_score, probabilities = posterior(weights + step)
            while new_score < score and np.abs(step).max() > _SHORTEST_STEP:
                step /= 2
                new_score, probabilities = posterior(weights + step)
            weights = weights + step
            score = new_score
            if promised_gain < _CONVERGED_GAIN:
                break
        return Estimates(self.terms, weights, covariance), probabilities


def _context_values(rows: Rows, contrasts: Contrasts, contexts: list[Term], examples: np.ndarray) -> np.ndarray:
    """A row for each context, with its value in each group."""
    used = sorted({contrast for context in contexts for contrast in context})
    values = np.empty((len(used), len(examples)))
    for row, contrast in zip(values, used):
        variable = contrasts.variable[contrast]
        row[:] = contrasts.tables[variable][contrast - contrasts.start[variable]][rows.points[variable, examples]]
    renumbered = {contrast: row for row, contrast in enumerate(used)}
    return term_values(values, [tuple([renumbered[contrast] for contrast in context]) for context in contexts])


def terms_by_variable(contrasts: Contrasts, terms: list[Term]) -> dict[int, list[Term]]:
    grouped = defaultdict(list)
    for term in interruptible(terms):
        for variable in contrasts.scope(term):
            grouped[variable].append(term)
    return grouped


@cache
def z2_of_chance(chance: float, terms: int = 1) -> float:
    """The z^2 that so many spurious terms exceed together with this chance."""
    return float(chdtri(terms, min(chance, _LARGEST_CHANCE)))


class Conditionals:
    """The regressions of all variables, as one that `Stepwise` can grow. A term is fitted once in each of its own.

    `false_alarms` is the expected number of spurious terms of each order.
    """

    def __init__(self, rows: Rows, contrasts: Contrasts, ridge: float, false_alarms: float) -> None:
        self.contrasts = contrasts
        self._rows = rows
        self._rows_total = rows.total
        self._ridge = ridge
        self._false_alarms = false_alarms
        self._pair_chance = 0.0
        self._active = np.unique(contrasts.variable).tolist()
        self._conditionals: dict[int, Conditional] = {}
        self._estimates: dict[int, Estimates] = {}
        self._probabilities: dict[int, np.ndarray] = {}  # Of the variables whose residuals are out of date.
        values = contrasts.at(rows.points, np.float32)
        self._residuals = Residuals(values, np.zeros_like(values), np.zeros_like(values), _LEAST_VARIANCE)

    def weights(self, terms: list[Term]) -> np.ndarray:
        """For each term, the mean of its estimates."""
        sums = [sum(fit.weight(term) for fit in self.estimates_with(term)) for term in interruptible(terms)]
        return np.array(sums) / [len(term) for term in terms]

    def fit(self, terms: list[Term]) -> None:
        grouped = terms_by_variable(self.contrasts, terms)
        for variable in self._active:
            own = grouped[variable]
            before = self._estimates.get(variable)
            if before is not None and self._conditionals[variable].terms == own == list(before.position):
                continue
            start = np.array([0.0 if before is None else before.weight(term) for term in own])
            conditional = Conditional(self._rows, self.contrasts, variable, own)
            self._conditionals[variable] = conditional
            self._estimates[variable], self._probabilities[variable] = conditional.fitted(
                start, precisions(self.contrasts, own, self._ridge)
            )

    def residuals(self) -> Residuals:
        counts = self._rows.counts.astype(np.float32)
        while self._probabilities:
            check_deadline()
            variable, probabilities = self._probabilities.popitem()
            conditional = self._conditionals[variable]
            means = conditional.own @ probabilities
            variances = conditional.own**2 @ probabilities - means**2
            own = self.contrasts.rows_of(variable)
            errors = self._residuals.values[own] - means.astype(np.float32).take(conditional.group_of, axis=1)
            expected = variances.astype(np.float32).take(conditional.group_of, axis=1)
            self._residuals.errors[own] = errors * counts
            # The observed variance beside the expected keeps one rare coincidence from looking significant.
            self._residuals.variances[own] = (expected + errors**2) * (counts / 2)
        return self._residuals

    def estimates_with(self, term: Term) -> list[Estimates]:
        return [self._estimates[variable] for variable in self.contrasts.scope(term)]

    def joint_z2(self, terms: list[Term]) -> float:
        """Wald's test of several terms, from the mean z^2 of a term over the regressions that they are in."""
        grouped = terms_by_variable(self.contrasts, terms)
        total = sum(self._estimates[variable].joint_z2(own) for variable, own in grouped.items())
        return total * len(terms) / sum(map(len, terms))

    @property
    def is_dense(self) -> bool:
        """Whether so many blankets are full that the model is not a sparse one, and tests are no use."""
        full = sum(len(conditional.blanket) >= _FULL_BLANKET for conditional in self._conditionals.values())
        return full > _DENSE_SHARE * len(self._conditionals)

    def can_fit(self, variable: int, new_terms: int) -> bool:
        conditional = self._conditionals[variable]
        width = len(conditional.terms) + new_terms
        has_many_rows = self._rows_total >= _MANY_ROWS_PER_TERM * width
        return width**2 * conditional.newton_work <= (_DEAR_REGRESSION if has_many_rows else _CHEAP_REGRESSION)

    def room_for(self, candidates: list[Term]) -> list[Term]:
        if self.is_dense:
            return []
        blankets = {variable: set(conditional.blanket) for variable, conditional in self._conditionals.items()}
        new_terms = dict.fromkeys(blankets, 0)
        sizes = self.contrasts.cardinalities.tolist()

        def has_room(variable: int, scope: tuple[int, ...]) -> bool:
            own_contrasts = len(self.contrasts.tables[variable])
            return (
                new_terms[variable] < _NEW_TERMS_PER_CONTRAST * own_contrasts * len(scope)
                and len(blankets[variable].union(scope) - {variable}) <= _LARGEST_BLANKET
                and self.can_fit(variable, new_terms[variable])
            )

        added = []
        for term in interruptible(candidates):
            scope = self.contrasts.scope(term)
            is_small = math.prod([sizes[variable] for variable in scope]) <= LARGEST_CLIQUE_TABLE
            if is_small and all(has_room(variable, scope) for variable in scope):
                added.append(term)
                for variable in scope:
                    new_terms[variable] += 1
                    blankets[variable].update(scope)
        return added

    def relax(self, pair_z2s: list[float]) -> bool:
        """Lower the bar for pairs if far more come near it than chance explains (Benjamini and Hochberg 1995)."""
        chances = np.sort(chdtrc(1, pair_z2s))
        discoveries = np.arange(1, len(chances) + 1)
        is_explained = chances * math.comb(len(self.contrasts), 2) > _FALSE_DISCOVERY_RATE * discoveries
        bars = chances[~is_explained & (discoveries >= _FEWEST_DISCOVERIES)]
        self._pair_chance = float(bars.max(initial=0.0))
        return len(bars) > 0

    def needed_z2(self, order: int, is_supported: bool) -> float:
        """What chance would reach among so many rivals."""
        if order == 1:
            return z2_of_chance(_SINGLE_CHANCE)
        count = len(self.contrasts)
        rivals = math.comb(count, 2) if order == 2 else _STEMS_PER_CONTRAST * count**2
        chance = self._false_alarms / max(rivals, 1)
        if order == 2:
            chance = max(chance, self._pair_chance)
        if is_supported:
            chance = max(chance, _SUPPORTED_SHARE * self._false_alarms)
        return z2_of_chance(chance)
