"""Is a factorization exact, and if not, how wrong is it and where? (Section 2 of Mühlenbein's paper.)"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pgeda._core.checks import real_number
from pgeda._core.errors import InputError
from pgeda.inference.exact.boltzmann import Exact
from pgeda.interop.coerce import as_adf, to_pgmpy
from pgeda.learning.networks.parameters import conditionals
from pgeda.models.network import Network
from pgeda.theory.factorization import Factorization, factorize

if TYPE_CHECKING:
    import pandas as pd
    from pgmpy.models import DiscreteBayesianNetwork

TOLERANCE = 1e-9
_SHOWN = 8


def project(distribution: Exact, factorization: Factorization) -> tuple[Network, float]:
    """The network of a factorization with the distribution's exact conditionals (8), and its KL from that."""
    variables, families = distribution.function.variables, factorization.families
    scopes = [[variables.names[v] for v in (*parents, child)] for child, parents in enumerate(factorization.parents)]
    joints = np.concatenate([table.ravel() for table in distribution.joint_marginals(scopes)])
    network = Network(variables, families, conditionals(families, joints.copy()))
    # The sum of H(child | parents) less H(p). A cell that underflows at a large beta adds nothing to it.
    cross_entropy = -math.fsum(joints[joints > 0] * np.log(network.probabilities[joints > 0]))
    return network, max(cross_entropy - distribution.entropy, 0.0)


@dataclass(frozen=True, eq=False, repr=False)
class Verification:
    """What `verify` found. Each figure is exact, and is computed when first asked for, at the first of `betas`."""

    factorization: Factorization
    betas: tuple[float, ...]

    @property
    def is_exact(self) -> bool:
        """Whether conditions 13 and 14 hold and every term lies in a set, so that theorem 2 applies."""
        return self.factorization.is_exact

    def _named(self, members: Sequence[int]) -> tuple[Hashable, ...]:
        return tuple(self.factorization.function.variables.names[variable] for variable in members)

    def _shown(self, members: Sequence[int]) -> str:
        return "{" + ", ".join(map(str, self._named(members[:12]))) + (", ...}" if len(members) > 12 else "}")

    @property
    def reasons(self) -> list[str]:
        """Why the factorization is not exact. Sets and terms count from 0."""
        own, shown = self.factorization, self._shown
        return [
            *(f"condition 13: set {i} {shown(own.sets[i])} has no new variable" for i in own.empty_residuals),
            *(
                f"condition 14: the separator {shown(own.separators[i])} of set {i} lies in no earlier set"
                for i in own.rip_violations
            ),
            *(f"scope: term {t} {shown(own.function.scopes[t])} lies in no set" for t in own.uncovered_terms),
        ]

    @cached_property
    def rip_order(self) -> list[tuple[Hashable, ...]] | None:
        """The maximal sets in an order with the running intersection property, or None if there is none."""
        reordered = self.factorization.with_running_intersection()
        return None if reordered is None else [self._named(members) for members in reordered.sets]

    @cached_property
    def _boltzmann(self) -> Exact:
        return Exact(self.factorization.function, self.betas[0])

    @cached_property
    def _projection(self) -> tuple[Network, float]:
        return project(self._boltzmann, self.factorization)

    @cached_property
    def network(self) -> DiscreteBayesianNetwork:
        """The factorization with the exact Boltzmann marginals, as a pgmpy network."""
        return to_pgmpy(self._projection[0])

    @property
    def kl(self) -> float:
        """KL(Boltzmann distribution || network) in nats."""
        return self._projection[1]

    @cached_property
    def optimum_probability(self) -> float:
        """The probability that the network gives one optimal point, `optimum`."""
        return math.exp(self._projection[0].to_adf()(self.optimum))

    @property
    def optimum(self) -> np.ndarray | None:
        """A point at which f is largest."""
        return self._boltzmann.maximum.x

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each set: S, B, C, D, conditions 13 and 14, and the largest error in each of equations 9 to 12."""
        return self.factorization.table().join(self.errors)

    @cached_property
    def errors(self) -> pd.DataFrame:
        """For each set: consistency (9, 10), proposition 1 (11), and how far the network misses the marginal (12)."""
        import pandas as pd

        own, rows = self.factorization, []
        ordered = [self._named(separator + residual) for separator, residual in zip(own.separators, own.residuals)]
        given = self._boltzmann.joint_marginals(ordered)
        separators = self._boltzmann.joint_marginals([self._named(separator) for separator in own.separators])
        for true, separator, reproduced in zip(given, separators, Exact(self._projection[0]).joint_marginals(ordered)):
            true, reproduced = true.reshape(separator.size, -1), reproduced.reshape(separator.size, -1)
            seen = np.minimum(true.sum(axis=1), reproduced.sum(axis=1)) > 1e-200
            first, second = (joint[seen] / joint[seen].sum(axis=1, keepdims=True) for joint in (true, reproduced))
            gaps = [true.sum() - 1, true.sum(axis=1) - separator.ravel(), first - second, true - reproduced]
            rows.append([float(np.abs(gap).max(initial=0)) for gap in gaps])
        return pd.DataFrame(rows, columns=["equation 9", "equation 10", "equation 11", "equation 12"])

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
        return {self._named(members): gap for members, gap in gaps if gap > TOLERANCE}

    @cached_property
    def by_beta(self) -> pd.DataFrame:
        """For each beta: the KL, and the probability of `optimum` under the network and the Boltzmann distribution."""
        import pandas as pd

        rows = []
        for beta in self.betas:
            exact = self._boltzmann.at(beta)
            network, divergence = self._projection if beta == self.betas[0] else project(exact, self.factorization)
            true = math.exp(min(beta * self._boltzmann.maximum.value - exact.log_partition, 0.0))
            rows.append((beta, divergence, math.exp(network.to_adf()(self.optimum)), true))
        return pd.DataFrame(rows, columns=["beta", "kl", "optimum_probability", "boltzmann_optimum_probability"])

    def structure_report(self) -> str:
        """The part of the report that needs no inference."""
        own = self.factorization
        rows = zip(own.sets[: _SHOWN * 2], own.residuals, own.separators)
        lines = [
            repr(own)[1:-1],
            *(f"  set {i}: B = {self._shown(b)}, C = {self._shown(c)}" for i, (_, b, c) in enumerate(rows)),
        ]
        lines += [f"  ... and {len(own.sets) - 2 * _SHOWN} more sets"] * (len(own.sets) > 2 * _SHOWN)
        lines += self.reasons[:_SHOWN] + [f"... and {len(self.reasons) - _SHOWN} more reasons"] * (
            len(self.reasons) > _SHOWN
        )
        if own.rip_violations or own.empty_residuals:
            reordered = own.with_running_intersection()
            order = None if reordered is None else " ".join(map(self._shown, reordered.sets[: 2 * _SHOWN]))
            lines.append(
                f"This order meets 13 and 14: {order}"
                if order
                else "No order of these sets has the running intersection property."
            )
        return "\n".join(lines)

    def __repr__(self) -> str:
        missed, holds = self.missed_marginals, {True: "holds", False: "fails"}
        worst = (
            f"; the worst, of {max(missed, key=missed.__getitem__)}, is off by {max(missed.values()):.3g}"
            if missed
            else ""
        )
        return "\n".join(
            [
                self.structure_report(),
                f"Consistency (9, 10) {holds[self.is_consistent]}.",
                f"Proposition 1 (11) {holds[self.keeps_conditionals]}.",
                f"Marginals not reproduced (12): {len(missed)} of {len(self.factorization.sets)}{worst}.",
                self.by_beta.to_string(index=False, float_format="{:.6g}".format),
            ]
        )


def verify(f: Any, factorization: Any = "junction_tree", beta: float | Sequence[float] = 1.0) -> Verification:
    """Check a factorization against the Boltzmann distribution exp(beta * f) / Z, at one beta or several.

    `factorization` is a result of `factorize`, or a method or list of sets as that takes them.
    """
    betas = tuple(real_number("beta", value) for value in ([beta] if np.ndim(beta) == 0 else beta))  # type: ignore[union-attr]
    if not betas:
        raise InputError("give at least one beta")
    function = as_adf(f)
    is_ready = isinstance(factorization, Factorization) and factorization.function is function
    return Verification(factorization if is_ready else factorize(function, factorization), betas)
