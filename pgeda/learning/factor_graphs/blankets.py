"""Growing and pruning each variable's Markov blanket, one interaction at a time.

Each round regresses every variable on its blanket, scores all ways to extend an interaction by one variable against
the residuals, adds the promising ones, and prunes those whose gain in likelihood does not pay their penalty. The
penalty is the gain that chance alone would reach among that many candidates.
"""

import heapq
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import chdtri

from pgeda._core.arrays import offsets
from pgeda._core.deadline import check_deadline
from pgeda._core.sets import maximal_sets, parts_of
from pgeda.inference.exact.graphs import Hypergraph
from pgeda.inference.exact.orders import CliqueTree, best_tree
from pgeda.learning.counts.information import information_matrix
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.interactions import Basis, Regression, Scope, products
from pgeda.learning.factor_graphs.parity import biased_parities, searchable_orders
from pgeda.learning.networks.linkage_tree import chow_liu

_ROUNDS = 40
_DOUBT = 0.1
AFFORDABLE_ENTRIES = 4e6
_ADDED_PER_VARIABLE = 6
_LARGEST_INTERACTION, _LARGEST_REGRESSION = 1024, 1500
_ENTRIES_PER_BLOCK = 2**22
_FEWEST_DISCOVERIES, _FALSE_DISCOVERY_RATE = 8, 0.3


@cache
def _penalty(parameters: int, chance: float) -> float:
    """Twice the gain that chance reaches with this probability; never below what Akaike's criterion asks."""
    return max(float(chdtri(parameters, chance)), 2.0 * parameters)


def affordable_tree(cardinalities: np.ndarray, scopes: list[Scope]) -> CliqueTree | None:
    """An elimination order that is cheap enough to run in every step of a fit."""
    members = np.array([variable for scope in scopes for variable in scope], np.int64)
    tree = best_tree(Hypergraph(cardinalities, offsets([len(scope) for scope in scopes]), members), AFFORDABLE_ENTRIES)
    return tree if tree is not None and tree.entries <= AFFORDABLE_ENTRIES else None


class BlanketSearch:
    """`false_alarms` is the expected number of spurious interactions of each order."""

    def __init__(self, sample: Sample, basis: Basis, max_order: int, false_alarms: float) -> None:
        self.sample, self.basis, self.max_order, self.false_alarms = sample, basis, max_order, false_alarms
        self.n = len(basis.sizes)
        self.active = [variable for variable, states in enumerate(basis.sizes) if states > 1]
        self.penalties: dict[Scope, float] = {(variable,): 0.0 for variable in self.active}
        self.regressions: dict[int, Regression] = {}
        self.rejected: set[Scope] = set()
        self.pair_chance = 0.0
        # A bit's two residuals are the same but for the sign.
        self._first_state = [int(states == 2) for states in basis.sizes]
        self._row_start = offsets([states - first for states, first in zip(basis.sizes, self._first_state)])
        self._residuals, self._variances = np.zeros((2, self._row_start[-1], len(basis.counts)), np.float32)
        self._columns = [own.T.astype(np.float32).take(row, axis=1) for own, row in zip(basis.contrasts, basis.points)]
        self._refit(self.active)

    def _refit(self, changed: Iterable[int], residuals: bool = True) -> None:
        scopes: dict[int, list[Scope]] = {variable: [] for variable in sorted(changed)}
        for scope in self.penalties:
            for variable in scopes.keys() & scope:
                scopes[variable].append(scope)
        counts = self.basis.counts.astype(np.float32)
        for variable, own in scopes.items():
            check_deadline()
            self.regressions[variable] = fitted = Regression(self.basis, variable, own, self.regressions.get(variable))
            fitted.fit()
            if residuals:
                first, rows = self._first_state[variable], slice(*self._row_start[variable : variable + 2])
                expected = fitted.probabilities[first:].astype(np.float32).take(fitted.group_of, axis=1)
                errors = (self.basis.points[variable] == np.arange(first, len(fitted.own))[:, None]) - expected
                self._residuals[rows] = errors * counts
                # The observed variance beside the expected keeps one rare coincidence from looking significant.
                self._variances[rows] = (expected * (1 - expected) + errors**2) * (counts / 2)

    def _scores(self, contexts: list[Scope]) -> Iterator[tuple[list[Scope], np.ndarray]]:
        """In blocks: for each context and variable, the score statistic of the interaction of the two."""
        if not contexts:
            return
        sizes, rows = np.array(self.basis.sizes), len(self.basis.counts)
        widths = offsets([self.basis.parameters(context) for context in contexts])
        cuts = np.flatnonzero(np.diff(widths[:-1] // max(_ENTRIES_PER_BLOCK // max(rows, self.n), 1))) + 1
        for start, stop in zip([0, *cuts], [*cuts, len(contexts)]):
            check_deadline()
            block = contexts[start:stop]
            features = np.concatenate(
                [products([self._columns[v] for v in context], rows) for context in block], dtype=np.float32
            )
            statistics = (features @ self._residuals.T) ** 2 / (
                np.square(features, out=features) @ self._variances.T + 0.1
            )
            statistics = np.add.reduceat(statistics, widths[start:stop] - widths[start])
            yield (
                block,
                np.add.reduceat(statistics, self._row_start[:-1], axis=1) * np.where(sizes == 2, 1, 1 - 1 / sizes),
            )

    def _candidates(self, contexts: list[Scope]) -> dict[Scope, float]:
        """The score of each new interaction that chance would reach with a probability below about 0.01."""
        found: dict[Scope, float] = {}
        own = np.array(self.basis.sizes) - 1
        largest = min(_LARGEST_INTERACTION, max(self.basis.total / 4, 1))
        for block, scores in self._scores(contexts):
            parameters = np.array([self.basis.parameters(context) for context in block])[:, None] * own
            least = np.maximum(parameters + 4 * np.sqrt(2 * parameters), 1.5 * parameters)
            promising = (scores > least) & (parameters > 0) & (parameters <= largest)
            for (row, variable), score in zip(np.argwhere(promising).tolist(), scores[promising].tolist()):
                check_deadline()
                if (
                    variable not in block[row]
                    and (scope := tuple(sorted((*block[row], variable)))) not in self.penalties
                ):
                    found[scope] = max(score, found.get(scope, 0.0))
        return found

    def _neighbours(self) -> np.ndarray:
        neighbours = np.zeros((self.n, self.n), bool)
        for scope in self.penalties:
            for pair in combinations(scope, 2):
                neighbours[pair] = True
        return neighbours

    def _grow(self, hints: list[Scope], may_relax: bool) -> list[Scope]:
        closure = {part for scope in self.penalties for part in parts_of(scope)}
        contexts = closure | {(), *((variable,) for variable in self.active)}
        contexts = {hint[:-1] for hint in hints} or {context for context in contexts if len(context) < self.max_order}
        scores = self._candidates(sorted(c for c in contexts if 0 < self.basis.parameters(c) <= _LARGEST_INTERACTION))
        tried = Counter(len(context) + 1 for context in contexts)
        rivals = {
            order: math.comb(self.n, order) if hints or order < 3 else count * self.n for order, count in tried.items()
        }
        if may_relax:
            self._relax(scores)
        neighbours, ranked = self._neighbours(), []
        for scope, score in scores.items():
            check_deadline()
            order, parameters = len(scope), self.basis.parameters(scope)
            chance = max(self.false_alarms / rivals[order], self.pair_chance * (order == 2))
            if all(neighbours[pair] for pair in combinations(scope, 2)):  # It enlarges no blanket.
                chance = max(chance, min(self.false_alarms / 10, 0.05))
            penalty = _penalty(parameters, chance)
            # Wald's test undervalues a nearly deterministic interaction: one whose loss shows this clearly stays.
            if scope in self.rejected and score > 3 * _penalty(parameters, self.false_alarms / rivals[order]):
                ranked.append((score / penalty, scope, 0.0))
            elif scope not in self.rejected and score > 0.6 * penalty:
                ranked.append((score / penalty, scope, penalty))
        added, load, width = ([], Counter[int](), {v: fitted.theta.size for v, fitted in self.regressions.items()})
        for _, scope, penalty in sorted(ranked, reverse=True):
            check_deadline()
            parameters = self.basis.parameters(scope)
            if all(
                load[v] < _ADDED_PER_VARIABLE * len(scope) // 2 and width[v] + parameters <= _LARGEST_REGRESSION
                for v in scope
            ):
                self.penalties[scope] = penalty
                added.append(scope)
                load.update(scope)
                width |= {variable: width[variable] + parameters for variable in scope}
        return added

    def _relax(self, scores: dict[Scope, float]) -> None:
        """If far more pairs come near the penalty than chance explains, lower it (Benjamini and Hochberg 1995)."""
        pairs = [(self.basis.parameters(scope), score) for scope, score in scores.items() if len(scope) == 2]
        for chance in (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5):
            passing = sum(score > _penalty(parameters, chance) for parameters, score in pairs)
            if passing >= max(_FEWEST_DISCOVERIES, chance * math.comb(self.n, 2) / _FALSE_DISCOVERY_RATE):
                self.pair_chance, self.rejected = (chance, {scope for scope in self.rejected if len(scope) != 2})
                return

    def _evidence(self, scope: Scope) -> float:
        check_deadline()
        return sum(self.regressions[variable].wald(scope) for variable in scope) / len(scope)

    def _prune(self, changed: set[int]) -> set[int]:
        """Drop interactions that do not pay, the weakest first. Returns the variables that lose one."""

        def strength(scope: Scope) -> float:
            return self._evidence(scope) / self.penalties[scope]

        suspects = {
            scope for variable in changed for scope in self.regressions[variable].spans if self.penalties[scope]
        }
        queue, touched = sorted((value, scope) for scope in suspects if (value := strength(scope)) < 1), set[int]()
        while queue:
            check_deadline()
            _, scope = heapq.heappop(queue)
            if (value := strength(scope)) >= 1:
                continue
            if queue and value > queue[0][0] + 0.05:
                heapq.heappush(queue, (value, scope))
                continue
            del self.penalties[scope]
            self.rejected.add(scope)
            touched.update(scope)
            for variable in scope:
                self.regressions[variable].drop(scope)
        return touched

    def _round(self, hints: list[Scope], may_relax: bool = False) -> bool:
        """Returns whether a new interaction survived."""
        added = self._grow(hints, may_relax)
        self._refit(changed := {variable for scope in added for variable in scope}, residuals=False)
        self._refit(changed | self._prune(changed))
        return any(scope in self.penalties for scope in added)

    def _converge(self) -> None:
        for _ in range(_ROUNDS):
            if not self._round([]):
                return

    def _connect(self) -> None:
        """Join parts of the graph that depend on each other. A variable with an exact copy shows no other tie."""
        parts = DisjointSet(range(self.n))
        for scope in self.penalties:
            for variable in scope[1:]:
                parts.merge(scope[0], variable)
        if parts.n_subsets == 1:
            return
        information, joined = information_matrix(self.sample), set[int]()
        tree = chow_liu(information, self.basis.variables.cardinalities)
        for pair in zip(np.flatnonzero(np.diff(tree.parent_start)).tolist(), tree.parents.tolist()):
            parameters, gain = self.basis.parameters(pair), 2 * self.basis.total * information[pair]
            is_clear = 0 < parameters <= _LARGEST_INTERACTION and gain > 3 * _penalty(parameters, self.n**-2.0)
            if is_clear and parts.merge(*pair):
                self.penalties[tuple(sorted(pair))] = 0.0
                joined.update(pair)
        self._refit(joined)

    def _keep_narrow(self, doubtful: list[Scope]) -> None:
        """Keep, shrunk, as many of the doubtful interactions as leave exact inference affordable, if it is."""
        doubtful.sort(key=self._evidence, reverse=True)
        firm = sorted(self.penalties.keys() - doubtful)

        def is_too_wide(count: int) -> bool:
            check_deadline()
            return affordable_tree(self.basis.variables.cardinalities, firm + doubtful[:count]) is None

        kept = len(doubtful) if is_too_wide(0) else bisect_left(range(1, len(doubtful) + 1), True, key=is_too_wide)
        for scope in doubtful[kept:]:
            del self.penalties[scope]
        # They were picked for looking large, so their prior is as tight as a share of their data.
        self.basis.tightened = dict.fromkeys(doubtful[:kept], _DOUBT * self.basis.total)
        self._refit({variable for scope in doubtful for variable in scope}, residuals=False)

    def _complete(self) -> set[int]:
        """Give a scope its whole table if it has most of it already. Returns the variables that gain a term."""
        touched: set[int] = set()
        for scope in maximal_sets(scope for scope in self.penalties if len(scope) > 2):
            parts = parts_of(scope, 2)
            missing = [part for part in parts if part not in self.penalties]
            if 0 < 2 * sum(map(self.basis.parameters, missing)) < sum(map(self.basis.parameters, parts)):
                self.penalties |= dict.fromkeys(missing, 0.0)
                touched.update(scope)
        return touched

    def run(self) -> list[Scope]:
        """The interactions found. `regressions` are left fitted to them."""
        self._converge()
        for order in searchable_orders(self.sample):
            hints = biased_parities(self.sample, order, self._neighbours()) if order <= self.max_order else []
            if hints and self._round(hints):
                self._converge()
        self._connect()
        firm = set(self.penalties)
        if self._round([], may_relax=True):
            self._round([])
            self._keep_narrow([scope for scope in self.penalties if scope not in firm])
        for variable in self.active:  # A uniform variable needs no term of its own. One that lacks a state does.
            states, rarest = self.basis.sizes[variable], self.regressions[variable].counts.sum(axis=1).min()
            if rarest > 0.25 * self.basis.total / states and not self.basis.is_skewed[variable]:
                self.penalties[variable,] = _penalty(states - 1, 0.01)
        self.penalties |= {scope: 0.0 for scope in self.penalties if len(scope) > 1}
        self._refit(self._prune(set(self.active)) | self._complete(), residuals=False)
        return list(self.penalties)
