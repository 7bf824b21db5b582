"""Is a factorization exact, and if not, how wrong is it and where? (Section 2 of Mühlenbein's paper.)

The network q has the Boltzmann distribution's conditionals p(x_B | x_C) (equation 8). The marginals that they come
from sum to 1 (9) and agree on the separators (10). q then keeps the conditionals (11), but in general not the
marginals (12). KL(p || q) is the sum of H(variable | parents) under p, less H(p).
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pgeda._core.checks import real_number
from pgeda._core.errors import InputError, TooLargeError
from pgeda._core.notebook import html_form
from pgeda.inference.exact.boltzmann import Exact
from pgeda.inference.exact.elimination import InfeasibleError
from pgeda.interop.coerce import Model, as_adf, to_pgmpy
from pgeda.learning.networks.parameters import conditionals
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.theory.factorization import Method, factorize
from pgeda.theory.marginals import conditional_entropy, joint_tables, own_family_tables, row_sums
from pgeda.theory.sets import Factorization, conditions, heading, in_braces, named, shown_sets

if TYPE_CHECKING:
    import pandas as pd
    from pgmpy.models import DiscreteBayesianNetwork

TOLERANCE = 1e-9  # A smaller gap between two probabilities counts as rounding.
_LEAST_CONDITION = 1e-200  # Given a rarer assignment of a separator, conditionals may have underflowed.

# So that a report fits on a screen.
_SHOWN_SETS = 16
_SHOWN_REASONS = 8


def project(distribution: Exact, factorization: Factorization) -> tuple[Network, float]:
    """The network of a factorization with the distribution's exact conditionals (8), and its KL from that."""
    families = factorization.families
    scopes = [(*parents, child) for child, parents in enumerate(factorization.parents)]
    joints = np.empty(families.table_start[-1])
    entropies = []
    for start, table in zip(families.table_start, joint_tables(distribution, scopes)):
        joints[start : start + table.size] = table.ravel()
        entropies.append(conditional_entropy(table))
    network = Network(distribution.function.variables, families, conditionals(families, joints))
    return network, max(math.fsum(entropies) - distribution.entropy, 0.0)


def optimum_probability(distribution: Exact, maximum: float) -> float:
    """The probability of one point at which f takes its `maximum`."""
    log_probability = distribution.beta * maximum - distribution.log_partition
    return math.exp(min(log_probability, 0.0))


def _largest_gap(first: np.ndarray | float, second: np.ndarray | float) -> float:
    return float(np.abs(first - second).max(initial=0))


def _errors_of_set(of_separator: np.ndarray, true: np.ndarray, reproduced: np.ndarray) -> dict[str, float]:
    """From the separator's marginal, and the set's under the Boltzmann distribution and under the network."""
    true = true.reshape(of_separator.size, -1)
    reproduced = reproduced.reshape(of_separator.size, -1)
    true_sums = row_sums(true)
    reproduced_sums = row_sums(reproduced)
    occurs = np.minimum(true_sums, reproduced_sums) > _LEAST_CONDITION
    true_conditionals = true / np.where(occurs, true_sums, np.inf)[:, None]
    reproduced_conditionals = reproduced / np.where(occurs, reproduced_sums, np.inf)[:, None]
    return {
        "equation 9": _largest_gap(true_sums.sum(), 1.0),
        "equation 10": _largest_gap(true_sums, of_separator.ravel()),
        "equation 11": _largest_gap(true_conditionals, reproduced_conditionals),
        "equation 12": _largest_gap(true, reproduced),
    }


def _verdict(holds: bool) -> str:
    return "holds" if holds else "fails"


@dataclass(frozen=True, eq=False, repr=False)
class Verification:
    """What `verify` found. Each figure is exact, and is computed when first asked for. Printing it gives a report.

    Parameters
    ----------
    factorization : Factorization
        The sets, with their function.
    betas : tuple of float
        The inverse temperatures. Every figure but `by_beta` is at the first.

    Examples
    --------
    >>> import pgeda
    >>> found = pgeda.verify(pgeda.problems.loop(), [[0, 1], [1, 2], [2, 3, 0]])
    >>> found.reasons
    ['condition 14: the separator {x2, x0} of set 2 lies in no earlier set']
    >>> list(found.missed_marginals)
    [('x2', 'x3', 'x0')]
    """

    factorization: Factorization
    betas: tuple[float, ...]

    @property
    def is_exact(self) -> bool:
        """Whether conditions 13 and 14 hold and every term lies in a set, so that theorem 2 applies."""
        return self.factorization.is_exact

    @property
    def _function(self) -> ADF:
        return self.factorization.function

    @property
    def reasons(self) -> list[str]:
        """Why the factorization is not exact. Sets and terms count from 0."""
        factorization = self.factorization
        reasons = []
        for position in factorization.empty_residuals:
            members = in_braces(self._function, factorization.sets[position])
            reasons.append(f"condition 13: set {position} {members} has no new variable")
        for position in factorization.rip_violations:
            separator = in_braces(self._function, factorization.separators[position])
            reasons.append(f"condition 14: the separator {separator} of set {position} lies in no earlier set")
        for term in factorization.uncovered_terms:
            scope = in_braces(self._function, factorization.function.scopes[term])
            reasons.append(f"scope: term {term} {scope} lies in no set")
        return reasons

    @cached_property
    def rip_order(self) -> list[tuple[Hashable, ...]] | None:
        """The maximal sets in an order with the running intersection property, or None if there is none."""
        reordered = self.factorization.with_running_intersection()
        if reordered is None:
            return None
        return [named(self._function, members) for members in reordered.sets]

    @cached_property
    def _boltzmann(self) -> Exact:
        return Exact(self.factorization.function, self.betas[0])

    @cached_property
    def _projection(self) -> tuple[Network, float]:
        return project(self._boltzmann, self.factorization)

    @cached_property
    def network(self) -> DiscreteBayesianNetwork:
        """The factorization with the exact Boltzmann marginals, as a pgmpy network."""
        flat, _ = self._projection
        return to_pgmpy(replace(flat, is_factorization=True))

    @property
    def kl(self) -> float:
        """KL(Boltzmann distribution || network) in nats."""
        _, divergence = self._projection
        return divergence

    @property
    def optimum(self) -> np.ndarray | None:
        """A point at which f is largest."""
        return self._boltzmann.maximum.x

    def _optimum_probability_under(self, network: Network) -> float:
        x = self.optimum
        assert x is not None  # A network was made, so some point is allowed.
        sizes = self._function.cardinalities
        probability = 1.0
        for child, parents in enumerate(network.parents):
            row = np.ravel_multi_index(x[parents], sizes[parents]) if parents else 0
            probability *= float(network.rows(child)[row, x[child]])
        return probability

    @cached_property
    def optimum_probability(self) -> float:
        """The probability that the network gives one optimal point, `optimum`."""
        network, _ = self._projection
        return self._optimum_probability_under(network)

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each set: S, B, C, D, conditions 13 and 14, and the largest error in each of equations 9 to 12."""
        return self.factorization.table().join(self.errors)

    @cached_property
    def errors(self) -> pd.DataFrame:
        """For each set: consistency (9, 10), proposition 1 (11), and how far the network misses the marginal (12)."""
        import pandas as pd

        network, _ = self._projection
        separators = self.factorization.separators
        residuals = self.factorization.residuals
        sets = [separator + residual for separator, residual in zip(separators, residuals)]
        # A set is the family of its last new variable, if it has one.
        of_families = own_family_tables(network)
        repeated = [sets[position] for position in self.factorization.empty_residuals]
        of_repeated = joint_tables(Exact(network), repeated) if repeated else iter(())
        reproduced = (of_families[residual[-1]] if residual else next(of_repeated) for residual in residuals)
        true = joint_tables(self._boltzmann, sets)
        of_separators = joint_tables(self._boltzmann, separators)
        return pd.DataFrame(list(map(_errors_of_set, of_separators, true, reproduced)))

    @property
    def is_consistent(self) -> bool:
        """Whether the marginals obey equations 9 and 10."""
        return bool(self.errors[["equation 9", "equation 10"]].max(axis=None) < TOLERANCE)

    @property
    def keeps_conditionals(self) -> bool:
        """Whether the network has the conditionals that it was made from, as proposition 1 says (11)."""
        return bool(self.errors["equation 11"].max() < TOLERANCE)

    @property
    def missed_marginals(self) -> dict[tuple[Hashable, ...], float]:
        """The sets whose marginal the network does not reproduce (inequality 12), with the largest gap."""
        gaps = zip(self.factorization.sets, self.errors["equation 12"].tolist())
        return {named(self._function, members): gap for members, gap in gaps if gap > TOLERANCE}

    def _row_at(self, beta: float) -> dict[str, float]:
        exact = self._boltzmann.at(beta)
        network, divergence = self._projection if beta == self.betas[0] else project(exact, self.factorization)
        return {
            "beta": beta,
            "kl": divergence,
            "optimum_probability": self._optimum_probability_under(network),
            "boltzmann_optimum_probability": optimum_probability(exact, self._boltzmann.maximum.value),
        }

    @cached_property
    def by_beta(self) -> pd.DataFrame:
        """For each beta: the KL, and the probability of `optimum` under the network and the Boltzmann distribution."""
        import pandas as pd

        return pd.DataFrame([self._row_at(beta) for beta in self.betas])

    def _set_lines(self) -> list[str]:
        factorization = self.factorization
        lines = []
        for position, residual in enumerate(factorization.residuals[:_SHOWN_SETS]):
            separator = in_braces(self._function, factorization.separators[position])
            lines.append(f"  set {position}: B = {in_braces(self._function, residual)}, C = {separator}")
        if len(factorization.sets) > _SHOWN_SETS:
            lines.append(f"  ... and {len(factorization.sets) - _SHOWN_SETS} more sets")
        return lines

    def _reason_lines(self) -> list[str]:
        reasons = self.reasons
        lines = reasons[:_SHOWN_REASONS]
        if len(reasons) > _SHOWN_REASONS:
            lines.append(f"... and {len(reasons) - _SHOWN_REASONS} more reasons")
        return lines

    def _reordering_line(self) -> str:
        reordered = self.factorization.with_running_intersection()
        if reordered is None:
            return "No order of these sets has the running intersection property."
        order = " ".join(in_braces(self._function, members) for members in reordered.sets[:_SHOWN_SETS])
        return f"This order meets 13 and 14: {order}"

    def _missed_in_words(self) -> str:
        missed = self.missed_marginals
        line = f"{len(missed)} of {len(self.factorization.sets)}"
        if missed:
            gaps = self.errors["equation 12"]
            worst = in_braces(self._function, self.factorization.sets[gaps.argmax()])
            line += f"; the worst, of {worst}, is off by {gaps.max():.3g}"
        return line

    def structure_report(self) -> str:
        """The part of the report that needs no inference, and so works at any width.

        Returns
        -------
        str
            The sets, why they are not exact, and whether another order would help.

        Examples
        --------
        >>> import pgeda
        >>> print(pgeda.verify(pgeda.problems.iso(5), "scopes").structure_report())
        Factorization (scopes) into 2 sets of up to 3: exact
          set 0: B = {x0, x1, x2}, C = {}
          set 1: B = {x3, x4}, C = {x2}
        """
        lines = [heading(self.factorization), *self._set_lines(), *self._reason_lines()]
        if self.factorization.rip_violations or self.factorization.empty_residuals:
            lines.append(self._reordering_line())
        return "\n".join(lines)

    def _measured_lines(self) -> Iterator[str]:
        try:
            figures = self.by_beta.to_string(index=False, float_format="{:.6g}".format)
        except (TooLargeError, InfeasibleError) as error:
            yield f"Not measured: {error}."
            return
        try:
            yield f"Consistency (9, 10) {_verdict(self.is_consistent)}."
            yield f"Proposition 1 (11) {_verdict(self.keeps_conditionals)}."
            yield f"Marginals not reproduced (12): {self._missed_in_words()}."
        except TooLargeError as error:  # The network can be much wider than the function.
            yield f"Equations 9 to 12 are not measured: {error}."
        yield figures

    def __repr__(self) -> str:
        return "\n".join([self.structure_report(), *self._measured_lines()])

    def _repr_html_(self) -> str:
        facts = conditions(self.factorization)
        sets = shown_sets(self.factorization)
        tables = {}
        try:
            tables["The network against the Boltzmann distribution"] = self.by_beta
            facts["consistency (9, 10)"] = _verdict(self.is_consistent)
            facts["proposition 1 (11)"] = _verdict(self.keeps_conditionals)
            facts["marginals not reproduced (12)"] = self._missed_in_words()
            gaps = self.errors["equation 12"]
            sets["marginal off by"] = [f"{gap:.3g}" if gap > TOLERANCE else "" for gap in gaps]
        except (TooLargeError, InfeasibleError) as error:
            facts["not measured"] = str(error)
        return html_form(heading(self.factorization), facts, tables | {"The sets": sets})


def verify(
    f: Model,
    factorization: Method = "junction_tree",
    beta: float | Sequence[float] = 1.0,
    max_clique: int | None = None,
) -> Verification:
    """Check a factorization against the Boltzmann distribution exp(beta * f) / Z.

    Parameters
    ----------
    f : ADF or pgmpy model
        The function.
    factorization : str, list of lists or Factorization
        A result of `factorize`, or a method or list of sets as that takes them.
    beta : float or list of float
        The inverse temperature, or several. The method "best" takes the first.
    max_clique : int, optional
        The most variables in a set, as for `factorize`.

    Returns
    -------
    Verification
        Whether it `is_exact`, the `reasons` if not, and its `kl`. Printing it gives a report.

    Examples
    --------
    On a ring of four bits, a chain of pairs loses something and two triples do not.

    >>> import pgeda
    >>> f = pgeda.problems.loop()
    >>> chain = pgeda.verify(f, [[0, 1], [1, 2], [2, 3]])
    >>> chain.is_exact, chain.kl < 1e-9
    (False, False)
    >>> triples = pgeda.verify(f, [[0, 1, 2], [0, 2, 3]])
    >>> triples.is_exact, triples.kl < 1e-9
    (True, True)
    """
    listed = [beta] if np.ndim(beta) == 0 else beta
    betas = tuple(real_number("beta", value) for value in listed)  # type: ignore[union-attr]
    if not betas:
        raise InputError("give at least one beta")
    function = as_adf(f)
    if isinstance(factorization, Factorization) and factorization.function is function and max_clique is None:
        return Verification(factorization, betas)
    return Verification(factorize(function, factorization, max_clique, betas[0]), betas)
