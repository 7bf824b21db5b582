"""Exact answers under evidence, each from the part of the model that matters to it."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from pgeda._core.arrays import offsets, run_positions
from pgeda.inference.exact.components import AFFORDABLE_ENTRIES, restricted
from pgeda.inference.exact.elimination import Elimination, InfeasibleError, TooWideError
from pgeda.inference.exact.expectations import mean_by_one_elimination, with_zero_terms
from pgeda.inference.exact.pieces import Means, Piece, cheapest_pieces
from pgeda.inference.exact.propagation import forced_states, sliced_terms
from pgeda.inference.exact.relevance import ancestry, children_of, connected, sinks
from pgeda.models.adf import ADF
from pgeda.models.chains import tables_only
from pgeda.models.network import Network
from pgeda.models.terms import Terms, select_terms, terms_with_zeros


class Query:
    """A model with the `fixed` states put in, which has -1 for a free variable. A network's rows must sum to 1.

    The core is what no question can prune as barren: the evidence's ancestors, or all of a function.
    """

    def __init__(self, model: ADF | Network, fixed: np.ndarray, means: Means) -> None:
        self._model = model
        self._fixed = fixed
        self._means = means
        self.is_network = isinstance(model, Network)
        terms = model.to_adf().terms if isinstance(model, Network) else model.terms
        observed = np.flatnonzero(fixed >= 0)
        self._terms = sliced_terms(terms, fixed) if len(observed) else terms
        if isinstance(model, Network):
            self._children = children_of(terms)
            self._is_core = ancestry(model, observed)[self._children]
        else:
            self._is_core = np.ones(len(terms.is_indicator), bool)
        self._is_settled = np.diff(self._terms.scope_start) == 0
        settled_values = self._terms.values[self._terms.table_start[:-1][self._is_settled]]
        self._constant = terms.constant + float(settled_values.sum())

    @classmethod
    def without_evidence(cls, model: ADF | Network, means: Means) -> Query:
        """Only the states that a function's own terms force are put in."""
        fixed = np.full(len(model.variables), -1) if isinstance(model, Network) else forced_states(model)
        return cls(model, fixed, means)

    def _open_terms(self, is_chosen: np.ndarray) -> Terms:
        """Those of the chosen terms that still have a variable."""
        return select_terms(self._terms, np.flatnonzero(is_chosen & ~self._is_settled))

    def _ancestral_terms(self, variables: np.ndarray) -> np.ndarray:
        """For each term, whether it is left when what is barren for these variables is pruned."""
        if not isinstance(self._model, Network):
            return self._is_core
        return self._is_core | ancestry(self._model, variables)[self._children]

    def relevant(self, variables: np.ndarray) -> tuple[np.ndarray, ADF]:
        """The variables that the distribution of some free ones depends on, ascending, and their function."""
        terms = self._open_terms(self._ancestral_terms(variables))
        kept = np.flatnonzero(connected(terms, variables))
        return kept, restricted(terms, kept)

    def separated_zeros(self, wanted: np.ndarray) -> ADF | None:
        """The terms with zeros that the wanted variables do not depend on. They may yet forbid every point."""
        self._require_possible()
        if self._terms.values.min(initial=0.0) > -np.inf:
            return None
        terms = self._open_terms(self._ancestral_terms(wanted))
        zeros = select_terms(terms, terms_with_zeros(terms))
        apart = np.unique(zeros.scope[~connected(terms, wanted)[zeros.scope]])
        return restricted(zeros, apart) if len(apart) else None

    def _require_possible(self) -> None:
        if self._constant == -np.inf:
            raise InfeasibleError

    @cached_property
    def log_partition(self) -> float:
        core = self._open_terms(self._is_core)
        if not len(core.scope) or self._constant == -np.inf:
            return self._constant
        terms = tables_only(restricted(core, np.unique(core.scope))).terms
        plan = Elimination(terms, np.full(len(terms.cardinalities), -1), self._means.memory_limit)
        return self._constant + plan.log_partition(terms.values)

    def _within_means(self, pieces: list[Piece]) -> list[Piece]:
        if self._means.is_optional and sum(piece.plan.tree.entries for piece in pieces) > AFFORDABLE_ENTRIES:
            raise TooWideError("elimination would take too long")
        return pieces

    def _pieces(self, wanted: np.ndarray) -> list[Piece]:
        """Pieces that between them have each of some free variables."""
        network = self._model
        if not len(wanted):
            return []
        if not isinstance(network, Network):
            return [Piece(wanted, *self.relevant(wanted), self._means)]

        def piece_for(questions: np.ndarray) -> Piece:
            answered = wanted[ancestry(network, questions)[wanted]]
            return Piece(questions, *self.relevant(answered), self._means)

        order = network.families.order
        questions = sinks(network, order[np.isin(order, wanted, kind="table")])
        return self._within_means(cheapest_pieces(questions, piece_for))

    def free(self, variables: np.ndarray) -> np.ndarray:
        return variables[self._fixed[variables] < 0]

    def known_probabilities(self) -> np.ndarray:
        """For each state of each variable in turn: 1 if it is fixed, and otherwise 0."""
        starts = offsets(self._terms.cardinalities)
        probabilities = np.zeros(starts[-1])
        probabilities[(starts[:-1] + self._fixed)[self._fixed >= 0]] = 1.0
        return probabilities

    def states_of(self, variables: np.ndarray) -> np.ndarray:
        """Where the states of some variables stand among those of all."""
        sizes = self._terms.cardinalities
        return run_positions(offsets(sizes)[variables], sizes[variables])

    def by_variable(self, of_states: np.ndarray, variables: np.ndarray) -> list[np.ndarray]:
        """From a number for each state of each variable in turn, an array for each of some variables."""
        starts = offsets(self._terms.cardinalities)
        return [
            of_states[start:stop] for start, stop in zip(starts[variables].tolist(), starts[variables + 1].tolist())
        ]

    def marginals(self, wanted: np.ndarray) -> np.ndarray:
        """For each state of each variable in turn. Only those of the wanted ones are sure to be filled in."""
        self._require_possible()
        probabilities = self.known_probabilities()
        for piece in self._pieces(self.free(wanted)):
            states = self.states_of(piece.variables)
            probabilities[states] = piece.plan.marginals(piece.plan.terms.values).of_states[: len(states)]
        return probabilities

    def entropy(self) -> float:
        """Of a network: ln P(evidence) less the mean of each term, which is taken in the first piece that has it."""
        self._require_possible()
        means = []
        is_counted = np.zeros(len(self._fixed), bool)
        for piece in self._pieces(np.flatnonzero(self._fixed < 0)):
            terms = piece.function.terms
            # A term comes with its last variable: that is its child, or else a variable of the same part of the core.
            is_old = is_counted[piece.variables[children_of(terms)]]
            is_counted[piece.variables] = True
            new_terms = terms._replace(values=np.where(is_old.repeat(np.diff(terms.table_start)), 0.0, terms.values))
            values = tables_only(ADF.from_terms(piece.function.variables, new_terms)).terms.values
            probabilities = piece.plan.marginals(piece.plan.terms.values).of_terms
            means.append(float(probabilities @ np.where(values > -np.inf, values, 0.0)))
        return max(self.log_partition - self._constant - math.fsum(means), 0.0)

    def mean(self, observed: ADF) -> float:
        """Of another function of the same variables. The model must allow some point."""
        terms = sliced_terms(observed.terms, self._fixed) if self._fixed.max() >= 0 else observed.terms
        has_variables = np.diff(terms.scope_start) > 0
        means = [terms.constant, *terms.values[terms.table_start[:-1][~has_variables]]]

        def piece_for(questions: np.ndarray) -> Piece:
            asked = select_terms(terms, questions)
            kept, weights = self.relevant(asked.scope)
            return Piece(questions, kept, with_zero_terms(weights, restricted(asked, kept)), self._means)

        if has_variables.any():
            for piece in self._within_means(cheapest_pieces(np.flatnonzero(has_variables), piece_for)):
                asked = restricted(select_terms(terms, piece.questions), piece.variables)
                means.append(mean_by_one_elimination(piece.function, asked, piece.plan))
        return math.fsum(means)
