"""Growing and pruning a regression's terms.

Each round adds the terms that follow the residuals, fits all weights, and drops the terms whose weight is not
significant, the weakest first. Significance is z^2, the square of an estimate over its standard error.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Protocol

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda._core.pacing import interruptible
from pgeda.learning.regression.contrasts import Contrasts, Scope, Term
from pgeda.learning.regression.extensions import Residuals, extensions

_ENTRY_SHARE = 0.6  # The score test leaves the other weights as they are, so it understates a term's z^2.
# Wald's z^2 understates a term that is nearly deterministic. One whose loss shows so clearly in the residuals returns.
_RETURN_MARGIN = 3.0
_CANDIDATES_PER_CONTRAST = 50  # Far more than a round has room for.
_QUEUE_SLACK = 0.05  # A term that has become a little stronger than the next is dropped in its turn all the same.


class Estimates:
    """The weights of some terms with their covariance, from which terms can be dropped without a new fit."""

    def __init__(self, terms: Sequence[Term], weights: np.ndarray, covariance: np.ndarray) -> None:
        self.position = {term: position for position, term in enumerate(terms)}
        self.weights = weights
        self.covariance = covariance

    def weight(self, term: Term) -> float:
        position = self.position.get(term)
        return 0.0 if position is None else self.weights[position]

    def z2(self, term: Term) -> float:
        """Wald's test: about twice the log-likelihood that dropping the term would cost."""
        position = self.position[term]
        return self.weights[position] ** 2 / self.covariance[position, position]

    def joint_z2(self, terms: list[Term]) -> float:
        """The same for dropping several together."""
        positions = [self.position[term] for term in terms]
        weights = self.weights[positions]
        return weights @ np.linalg.solve(self.covariance[np.ix_(positions, positions)], weights)

    def drop(self, term: Term) -> None:
        """Set a weight to zero, and move the others to make up for it."""
        position = self.position.pop(term)
        cross = self.covariance[position].copy()
        leverage = cross / cross[position]
        self.weights -= self.weights[position] * leverage
        self.covariance -= cross[:, None] * leverage


class Regression(Protocol):
    """What `Stepwise` grows and prunes."""

    contrasts: Contrasts

    def fit(self, terms: list[Term]) -> None:
        """Fit these terms' weights."""

    def residuals(self) -> Residuals:
        """Of the last fit."""

    def estimates_with(self, term: Term) -> list[Estimates]:
        """The fits that the term is part of."""

    def room_for(self, candidates: list[Term]) -> list[Term]:
        """Those that may be added in one round. They come best first."""

    def needed_z2(self, order: int, is_supported: bool) -> float:
        """What a term of so many contrasts needs. It is supported if other terms join each pair of its variables."""


class Stepwise:
    """The search for a regression's terms. Those in `protected` stay, and those in `dropped` seldom return."""

    def __init__(
        self, regression: Regression, terms: Iterable[Term], protected: Iterable[Term], max_order: int
    ) -> None:
        self.protected = dict.fromkeys(protected)  # Dicts serve as sets that keep their order.
        self.terms = self.protected | dict.fromkeys(terms)
        self._regression = regression
        self._contrasts = regression.contrasts
        self._max_order = max_order
        self.dropped: set[Term] = set()
        self.refit()

    def refit(self) -> None:
        """Fit the terms, drop those that are not significant, and fit the rest."""
        self._regression.fit(list(self.terms))
        if self._prune():
            self._regression.fit(list(self.terms))

    def grow(self, stems: list[Term] | None = None) -> bool:
        """One round, which extends the given stems or else the terms. Returns whether a new term has stayed."""
        candidates = self._candidates(self._stems() if stems is None else stems)
        added = self._regression.room_for(candidates)
        if not added:
            return False
        self.terms |= dict.fromkeys(added)
        self.protected |= dict.fromkeys(term for term in added if term in self.dropped)
        self.refit()
        return any(term in self.terms for term in added)

    def scores(self, stems: list[Term]) -> dict[Term, float]:
        """The z^2 of the score test, for the new extensions of these stems that have a chance."""
        least = np.array([self._regression.needed_z2(len(stem) + 1, is_supported=True) for stem in stems])
        most = _CANDIDATES_PER_CONTRAST * len(self._contrasts)
        z2 = extensions(self._contrasts, stems, self._regression.residuals(), _ENTRY_SHARE * least, most)
        return {term: value for term, value in z2.items() if term not in self.terms}

    def z2(self, term: Term) -> float:
        """The mean over the fits that the term is part of."""
        fits = self._regression.estimates_with(term)
        return sum(fit.z2(term) for fit in fits) / len(fits)

    def _stems(self) -> list[Term]:
        """What a new term may extend by one contrast: a contrast, a term, or a term less one contrast."""
        stems = {(contrast,) for contrast in range(len(self._contrasts))} | self.terms.keys()
        for term in interruptible(self.terms):
            stems.update(combinations(term, max(len(term) - 1, 0)))
        return sorted(stem for stem in stems if len(stem) < self._max_order)

    def needed_z2(self, terms: Iterable[Term]) -> dict[Term, float]:
        pairs: Counter[Scope] = Counter()
        for term in interruptible(self.terms):
            pairs.update(combinations(self._contrasts.scope(term), 2))
        needed = {}
        for term in interruptible(terms):
            itself = 1 if term in self.terms else 0
            own_pairs = combinations(self._contrasts.scope(term), 2)
            is_supported = len(term) > 1 and all(pairs[pair] > itself for pair in own_pairs)
            needed[term] = self._regression.needed_z2(len(term), is_supported)
        return needed

    def _candidates(self, stems: list[Term]) -> list[Term]:
        """The new terms that follow the residuals closely enough, the best first."""
        z2 = self.scores(stems)
        margins = {}
        for term, needed in self.needed_z2(z2).items():
            if term in self.dropped:
                bar = _RETURN_MARGIN * self._regression.needed_z2(len(term), is_supported=False)
            else:
                bar = _ENTRY_SHARE * needed
            if z2[term] > bar:
                margins[term] = z2[term] / needed
        return sorted(margins, key=margins.__getitem__, reverse=True)

    def _prune(self) -> bool:
        """Returns whether a term was dropped."""
        needed = self.needed_z2(term for term in self.terms if term not in self.protected)

        def margin(term: Term) -> float:
            return self.z2(term) / needed[term]

        margins = [(margin(term), term) for term in interruptible(needed)]
        queue = sorted(entry for entry in margins if entry[0] < 1)
        count = len(self.terms)
        while queue:
            check_deadline()
            _, term = heapq.heappop(queue)
            now = margin(term)  # Dropping another term may have strengthened this one.
            if now >= 1:
                continue
            if queue and now > queue[0][0] + _QUEUE_SLACK:
                heapq.heappush(queue, (now, term))
                continue
            del self.terms[term]
            self.dropped.add(term)
            for fit in self._regression.estimates_with(term):
                fit.drop(term)
        return len(self.terms) < count
