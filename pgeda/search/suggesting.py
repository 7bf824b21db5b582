"""The next points to measure, from a file of measurements alone."""

import numpy as np

from pgeda.io.measurements import Measurements
from pgeda.models.cache import keys_of
from pgeda.models.feasible_set import Constraints, FeasibleSet
from pgeda.models.space import Points, Space
from pgeda.search.archive import FOR_BLACK_BOX
from pgeda.search.named import named_algorithm
from pgeda.search.result import Result
from pgeda.search.rows import Origin
from pgeda.search.runner import Runner, Settings, as_scores
from pgeda.search.strategy import Proposal


def suggestions(
    space: Space,
    measured: Measurements | None,
    count: int,
    algorithm: str,
    sense: str,
    seed: int | None,
    constraints: Constraints,
) -> tuple[Points, Result]:
    """Up to `count` points, of which none is pending, and the result of what was measured."""
    settings = Settings(sense, seed, batch=count)
    feasible = FeasibleSet.of(space, constraints)
    runner = Runner(space, None, named_algorithm(algorithm), settings, FOR_BLACK_BOX, feasible=feasible)
    pending = space.no_points()
    if measured is not None:
        pending = measured.pending
        if measured.points.size:
            scores = as_scores(measured.values, settings.sign, measured.points, space)
            runner.add(Proposal(measured.points, Origin.GIVEN, 0), scores, counted=False)
    proposals = runner.ask(count + pending.size)
    points = Points.joined([space.no_points(), *(proposal.points for proposal in proposals)])
    is_pending = set(keys_of(pending.states))
    new = np.flatnonzero([key not in is_pending for key in keys_of(points.states)])
    return points.part(new[:count]), runner.result()
