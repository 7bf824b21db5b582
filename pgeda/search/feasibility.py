"""What makes any search respect constraints: it begins only once a feasible point is known."""

import math
from dataclasses import replace

import numpy as np

from pgeda.models.feasible_set import FeasibleSet
from pgeda.search.protocol import Batch, Context, Search, Steps


def constrained(context: Context, feasible: FeasibleSet) -> Context:
    """A known function takes in the terms that forbid, so that every solver sees them."""
    from pgeda.inference.sampling.feasible import FeasibleDraws

    known = None if context.known is None else feasible.restricted(context.known)
    return replace(context, known=known, feasible=FeasibleDraws(feasible))


class AfterFeasibility:
    """A search that ends before any evaluation if no point meets the constraints."""

    def __init__(self, search: Search, context: Context) -> None:
        self.report = search.report
        self.draws_samples = search.draws_samples
        self._search = search
        self._context = context

    def steps(self) -> Steps[str]:
        from pgeda.solvers.feasibility import first_feasible

        draws = self._context.feasible
        assert draws is not None
        first = first_feasible(draws, self._context.rng)
        if first.x is None:
            self.report.bound = first.bound
            return "infeasible" if first.bound == -math.inf else "no feasible point found"
        draws.point = first.x
        return (yield from self._search.steps())

    def spare(self, count: int, pending: np.ndarray, rng: np.random.Generator) -> Batch:
        return self._search.spare(count, pending, rng)
