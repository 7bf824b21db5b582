"""Independent draws from any distribution: exact for its narrow parts, and the ends of Gibbs chains for the others.

A pilot finds which moves, and how many sweeps, make chains agree. Chains from dispersed starts also agree if they all
miss the same narrow mode, so half of the pilot's chains start at the best point that the scouts have found.
"""

import contextlib
from typing import NamedTuple

import numpy as np

from pgeda.inference.exact.components import QUICK_ENTRIES, Part, split
from pgeda.inference.exact.elimination import Elimination, InfeasibleError, TooWideError
from pgeda.inference.exact.propagation import forced_states
from pgeda.inference.exact.relevance import ancestors_given
from pgeda.inference.sampling import ancestral
from pgeda.inference.sampling.chains import ChainGroup, Sampler
from pgeda.inference.sampling.diagnostics import BatchMeans
from pgeda.inference.sampling.estimation.moves import Moves
from pgeda.inference.sampling.estimation.scouts import cold_points
from pgeda.inference.sampling.gibbs import MixingError, in_groups, sampler_for
from pgeda.inference.sampling.penalties import penalized
from pgeda.inference.sampling.set_moves import is_sparse
from pgeda.models.adf import ADF
from pgeda.models.chains import tables_only
from pgeda.models.network import Network
from pgeda.models.variables import Variables

LARGEST_R_HAT = 1.05  # The usual bar for chains that agree.
_PILOT_CHAINS = 128  # From each kind of start.
_MOST_DISCREPANCY = 6.0  # In standard errors. Chance stays below it among millions of states.
# Sweeps and blocks, the cheapest first. Fivefold steps, so that the failed pilots cost little beside the last. Sweeps
# of sets or terms are dear, so there are few; with fewer than 40, R-hat's own noise would pass the bar.
_ATTEMPTS = [(200, "auto"), (1000, "auto"), (40, "sets"), (5000, "auto"), (200, "sets"), (300, "terms")]
_MOST_TERMS_PER_VARIABLE = 3  # Blocks of terms are tried only on models as sparse as this.
# If the chains of the first pilot disagree on no more than this share of the variables, sets of just those are tried
# next. They cost little beside a plain sweep.
_LOCAL_SHARE = 0.25
_SCOUTS = 64
_SCOUT_SWEEPS = 50


class _Attempt(NamedTuple):
    sweeps: int
    blocks: str
    in_sets: np.ndarray | None = None


def _attempts(function: ADF) -> list[_Attempt]:
    suits = {
        "auto": True,
        "sets": is_sparse(function.terms),
        "terms": len(function.terms.is_indicator) <= _MOST_TERMS_PER_VARIABLE * function.n,
    }
    return [_Attempt(sweeps, blocks) for sweeps, blocks in _ATTEMPTS if suits[blocks]]


def _best_point(function: ADF, rng: np.random.Generator) -> np.ndarray | None:
    scouts = cold_points(function, Moves(penalized(function.terms), [], rng), _SCOUTS, _SCOUT_SWEEPS, rng)
    values = function.evaluate(scouts)
    return scouts[:, values.argmax()] if values.max() > -np.inf else None


class _Pilot(NamedTuple):
    """For each variable, R-hat over all chains, and by how many standard errors the two kinds of start differ."""

    r_hat: np.ndarray
    discrepancy: np.ndarray

    @property
    def is_unmixed(self) -> np.ndarray:
        return ~((self.r_hat <= LARGEST_R_HAT) & (self.discrepancy <= _MOST_DISCREPANCY))


def _pilot(sampler: Sampler, sweeps: int, best: np.ndarray | None, rng: np.random.Generator) -> _Pilot:
    half = sweeps // 2
    dispersed = ChainGroup(sampler, _PILOT_CHAINS, rng)
    dispersed.burn_in(half)
    others = ChainGroup(sampler, _PILOT_CHAINS, rng, best)
    if best is None:
        others.burn_in(half)
    else:
        others.advance(half)
    batch_means = BatchMeans(sampler.function.variables, 2 * _PILOT_CHAINS, half)
    sums = [batch_means.sums(group.draws(half, 1)) for group in (dispersed, others)]
    return _Pilot(batch_means.diagnostics(sums).r_hat, batch_means.discrepancy(*sums))


def _ends_of_chains(sampler: Sampler, sweeps: int, size: int, rng: np.random.Generator) -> np.ndarray:
    def run(group: ChainGroup) -> np.ndarray:
        group.burn_in(sweeps // 2)
        group.advance(sweeps - sweeps // 2)
        return group.points

    ends = in_groups(sampler, max(size, _PILOT_CHAINS), int(rng.integers(2**63)), run)
    return np.concatenate(ends, axis=1)[:, :size]


def _draw_by_gibbs(part: Part, whole: Variables, size: int, rng: np.random.Generator) -> np.ndarray:
    """Each point ends a chain of its own, so all are independent."""
    function = part.function
    best = _best_point(function, rng)
    pilot = None
    attempts = _attempts(function)
    while attempts:
        sweeps, blocks, in_sets = attempts.pop(0)
        sampler = sampler_for(function, blocks, anneal=True, in_sets=in_sets)
        with contextlib.suppress(InfeasibleError):  # Longer chains, or other moves, may still reach an allowed point.
            is_first = pilot is None
            pilot = _pilot(sampler, sweeps, best, rng)
            if not pilot.is_unmixed.any():
                return _ends_of_chains(sampler, sweeps, size, rng)
            if is_first and pilot.is_unmixed.mean() <= _LOCAL_SHARE and is_sparse(function.terms):
                attempts.insert(0, _Attempt(sweeps, "sets", pilot.is_unmixed))
    if pilot is None:
        raise InfeasibleError("the model is too wide to sample exactly, and no Gibbs chain reached an allowed point")
    worst = whole.names[part.variables[pilot.r_hat.argmax()]]
    raise MixingError(
        f"the model is too wide to sample exactly, and Gibbs chains do not mix: R-hat of {worst} stays at "
        f"{pilot.r_hat.max():.3g} (at most {LARGEST_R_HAT} is accepted), and chains from random starts differ from "
        f"those from the best point found by {pilot.discrepancy.max():.3g} standard errors "
        f"(at most {_MOST_DISCREPANCY:g}). Try pgeda.gibbs with more sweeps or `temperatures`"
    )


def draw(model: ADF | Network, size: int, rng: np.random.Generator) -> np.ndarray:
    """A population of independent draws, exact where that is within reach."""
    if isinstance(model, Network):
        return ancestral.draw(model, size, rng)
    if model.terms.constant == -np.inf:
        raise InfeasibleError
    expanded = tables_only(model)
    with contextlib.suppress(TooWideError):
        plan = Elimination(expanded.terms, forced_states(expanded), keeps_messages=True)
        return Part(np.arange(model.n), model, plan).draw(size, rng)
    parted = split(model, keeps_messages=True)
    if parted.constant == -np.inf:
        raise InfeasibleError
    points = parted.population(model.variables, size)
    for part in parted.parts:
        is_wide = part.plan is None
        points[part.variables] = _draw_by_gibbs(part, model.variables, size, rng) if is_wide else part.draw(size, rng)
    return points


def draw_given(network: Network, fixed: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Independent draws that agree with `fixed`. Evidence bears on its ancestors, and the rest follow from those."""
    if fixed.max() < 0:
        return ancestral.draw(network, size, rng)
    points = network.variables.empty_population(size)
    function, kept = ancestors_given(network, fixed)
    points[kept] = draw(function, size, rng)
    order = network.families.order
    if len(kept) < len(order):
        ancestral.fill(network, order[~np.isin(order, kept)], points, rng)
    return points


def require_allowed_point(function: ADF) -> None:
    """Raise InfeasibleError if every point is forbidden. Where elimination is dear, one allowed point settles it."""
    parted = split(function)
    if parted.constant == -np.inf:
        raise InfeasibleError
    for part in parted.parts:
        is_dear = part.plan is None or part.plan.tree.entries > QUICK_ENTRIES
        if is_dear and _best_point(part.function, np.random.default_rng(0)) is not None:
            continue
        if part.plan is None:
            raise TooWideError(
                "cannot tell whether any point is allowed: the zeros in another part of the model are too wide for "
                "elimination, and a search found no point that avoids them"
            )
        if part.plan.log_partition(part.plan.terms.values) == -np.inf:
            raise InfeasibleError
