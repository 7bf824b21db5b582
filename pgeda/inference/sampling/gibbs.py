"""Gibbs sampling of any factor graph, with many chains at once."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.checks import one_of, require_distinct, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_POPULATION_ENTRIES, check_limit
from pgeda._core.streams import random_stream
from pgeda.inference.exact.boltzmann import forced_states
from pgeda.inference.exact.elimination import InfeasibleError
from pgeda.inference.sampling import ancestral
from pgeda.inference.sampling.updates import Updates, forbidding_terms, local_ranges, softened, term_blocks
from pgeda.interop.coerce import as_adf
from pgeda.models.adf import ADF
from pgeda.models.frames import decode
from pgeda.models.network import Network
from pgeda.models.terms import evaluate

if TYPE_CHECKING:
    import pandas as pd

_GROUP = 256  # Chains share a random stream in groups of this many, so the thread count changes nothing.
_PENALTY_STAGES = 12
_LOOKUPS_PER_STEP = 2**20


class MixingError(InputError):
    """The chains do not agree, so their points are not draws from the distribution."""


def dispersed(function: ADF, size: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform points, on the states that each variable's own terms allow."""
    return ancestral.draw(Network.uniform(function.variables, function.allowed_states()), size, rng)


class GibbsRun:
    """The chains of `gibbs`. Only `last` is kept: `samples` and the diagnostics replay the run when first asked for."""

    def __init__(
        self,
        function: ADF,
        chains: int,
        sweeps: int,
        seed: Any,
        burn_in: int | None = None,
        thin: int = 1,
        blocks: Any = "auto",
        anneal: bool = False,
        temperatures: int = 1,
        threads: int | None = None,
    ) -> None:
        self.function, self.chains, self.sweeps = (
            function,
            whole_number("chains", chains),
            whole_number("sweeps", sweeps),
        )
        self.burn_in = sweeps // 2 if burn_in is None else whole_number("burn_in", burn_in, 0)
        self.thin, self.anneal = whole_number("thin", thin), anneal
        self.draws = (sweeps - self.burn_in) // thin
        if self.draws < 1:
            raise InputError(f"{sweeps} sweeps leave no draw after a burn-in of {self.burn_in} and thinning by {thin}")
        self.threads = whole_number("threads", os.cpu_count() or 1 if threads is None else threads)
        check_limit(
            "chains x variables",
            chains * whole_number("temperatures", temperatures) * function.n,
            MAX_POPULATION_ENTRIES,
        )
        self.seed = np.random.SeedSequence(seed).entropy
        terms, fixed = function.terms, forced_states(function)
        forbidding = forbidding_terms(terms, fixed)
        self._has_zeros = bool((terms.values == -np.inf).any() or terms.constant == -np.inf)
        if isinstance(blocks, str):
            one_of("blocks", blocks, ["auto", "terms", "none"])
            blocks = term_blocks(
                function,
                {"auto": forbidding, "terms": np.arange(len(function.terms.is_indicator)), "none": forbidding[:0]}[
                    blocks
                ],
            )
        else:
            blocks = [[function.variables.index(variable) for variable in block] for block in blocks]
            for block in blocks:
                require_distinct("the variables of a block", block)
        # No allowed change of a block outweighs the last penalty, so an allowed chain stays allowed.
        reach = local_ranges(terms).max() * max(map(len, blocks), default=1)
        penalties = np.geomspace(1, reach + 1000, _PENALTY_STAGES) if len(forbidding) else [0.0]
        self._stages = [Updates(softened(terms, penalty), fixed, blocks) for penalty in penalties]
        self._ladder = np.geomspace(1, min(1 / self._stages[-1].unit, 0.5), temperatures)

    def _run_group(
        self, chains: int, rng: np.random.Generator, recorded: bool, cancelled: Event
    ) -> Iterator[np.ndarray]:
        """The chains' states at each draw, or only at the end."""
        points, stream = dispersed(self.function, chains * len(self._ladder), rng), random_stream(rng)
        lanes = np.arange(points.shape[1]).reshape(-1, chains)  # The lane that holds each temperature of each chain.
        betas, swaps = np.repeat(self._ladder, chains), 0

        def advance(updates: Updates, sweeps: int, share: float = 1.0) -> None:
            nonlocal swaps
            step = 1 if len(lanes) > 1 else max(_LOOKUPS_PER_STEP // updates.lookups_per_sweep, 1)
            for done in range(0, sweeps, step):
                if cancelled.is_set():
                    return
                updates.run(points, betas * share, min(step, sweeps - done), stream)
                if len(lanes) > 1:
                    values, swaps = evaluate(updates.terms, points) * share, swaps + 1
                    cold, hot = lanes[swaps % 2 : -1 : 2], lanes[swaps % 2 + 1 :: 2]
                    swapped = (betas[cold] - betas[hot]) * (values[hot] - values[cold]) > -rng.exponential(
                        size=cold.shape
                    )
                    cold[swapped], hot[swapped] = hot[swapped], cold[swapped]
                    betas[lanes] = self._ladder[:, None]

        # The first half of the burn-in raises the penalty on forbidden entries and, if asked, beta.
        steps = max(min(self.burn_in // 2, 100), 1) if self.anneal else len(self._stages)
        for step, (start, stop) in enumerate(
            pairwise(np.linspace(0, self.burn_in // 2, steps + 1).astype(int).tolist())
        ):
            advance(
                self._stages[step * len(self._stages) // steps],
                stop - start,
                (step + 1) / steps if self.anneal else 1.0,
            )
        if self._has_zeros:
            advance(self._stages[-1], self.burn_in // 4)
            self._restart_forbidden(points, lanes[0], rng)
        advance(self._stages[-1], self.burn_in - self.burn_in // 2 - self._has_zeros * (self.burn_in // 4))
        advance(self._stages[-1], self.sweeps - self.burn_in - self.draws * self.thin)
        for _ in range(self.draws if recorded else 1):
            advance(self._stages[-1], self.thin * (1 if recorded else self.draws))
            yield points if len(lanes) == 1 else points[:, lanes[0]]

    def _restart_forbidden(self, points: np.ndarray, lanes: np.ndarray, rng: np.random.Generator) -> None:
        allowed = evaluate(self.function.terms, points[:, lanes]) > -np.inf
        if not allowed.any():
            raise InfeasibleError(
                "no chain reached an allowed point in the burn-in: there is none, or it needs more sweeps"
            )
        points[:, lanes[~allowed]] = points[:, rng.choice(lanes[allowed], np.count_nonzero(~allowed))]

    def _map_groups(self, summarize: Callable[[Iterator[np.ndarray]], Any], recorded: bool) -> list[Any]:
        sizes = np.diff([*range(0, self.chains, _GROUP), self.chains]).tolist()
        cancelled = Event()
        runs = [
            self._run_group(size, rng, recorded, cancelled)
            for size, rng in zip(sizes, np.random.default_rng(self.seed).spawn(len(sizes)))
        ]
        with ThreadPoolExecutor(self.threads) as pool:
            try:
                return list(pool.map(summarize, runs))
            finally:
                cancelled.set()

    @cached_property
    def points(self) -> np.ndarray:
        return np.concatenate(self._map_groups(next, recorded=False), axis=1)

    @cached_property
    def last(self) -> pd.DataFrame:
        """Each chain's last state."""
        return decode(self.function.variables, self.points)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Every kept draw, indexed by (chain, draw)."""
        import pandas as pd

        check_limit("chains x draws x variables (raise `thin`)", self.chains * self.draws * self.function.n, 2**28)
        traces = self._map_groups(lambda run: np.stack([points.copy() for points in run], axis=2), recorded=True)
        frame = decode(self.function.variables, np.concatenate(traces, axis=1).reshape(self.function.n, -1))
        return frame.set_axis(
            pd.MultiIndex.from_product([range(self.chains), range(self.draws)], names=["chain", "draw"])
        )

    @cached_property
    def diagnostics(self) -> tuple[np.ndarray, np.ndarray]:
        """Split R-hat, and the effective sample size by batch means: for each variable, its worst state's."""
        if self.draws < 4:
            raise InputError(f"R-hat needs at least 4 draws from each chain, and there are {self.draws}")
        sizes = self.function.cardinalities
        batches = 2 * min(-(-16 // self.chains), self.draws // 2)
        length, state_start = self.draws // batches, offsets(sizes)[:-1]
        owner = np.repeat(np.arange(len(sizes)), sizes)
        state = (np.arange(len(owner)) - state_start[owner]).astype(self.function.variables.dtype)[:, None]

        def moments(run: Iterator[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            counts: list[np.ndarray] = []
            for draw, points in enumerate(run, batches * length - self.draws):
                if draw >= 0 and draw % length == 0:
                    counts.append(np.zeros((len(owner), points.shape[1]), np.uint32))
                if draw >= 0:
                    counts[-1] += points[owner] == state
            means = np.array(counts) / length
            halves = means.reshape(2, -1, *means.shape[1:]).mean(axis=1)
            return np.array([power.mean(axis=0).sum(axis=1) for power in (means, means**2, halves**2)]), points

        sums, last_points = zip(*self._map_groups(moments, recorded=True))
        self.points = np.concatenate(last_points, axis=1)
        mean, batch_square, half_square = np.sum(sums, axis=0) / self.chains
        half_length, variance = batches * length // 2, mean - mean**2
        within = np.maximum(mean - half_square, 0.0)
        between = np.maximum(half_square - mean**2, 0.0) * 2 * self.chains / (2 * self.chains - 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            r_hat = np.sqrt((within + between) / within * (half_length - 1) / half_length)
            effective = (batches * self.chains - 1) * variance / np.maximum(batch_square - mean**2, 0.0)
        varies = variance > 1e-12
        effective = np.minimum(np.where(varies, effective, np.inf), self.chains * self.draws)
        return np.maximum.reduceat(np.where(varies, r_hat, 1.0), state_start), np.minimum.reduceat(
            effective, state_start
        )

    def _by_name(self, values: np.ndarray, name: str) -> pd.Series:
        import pandas as pd

        return pd.Series(values, index=self.function.names, name=name)

    @property
    def r_hat(self) -> pd.Series:
        """Split R-hat of each variable. Above 1.05, the chains disagree."""
        return self._by_name(self.diagnostics[0], "r_hat")

    @property
    def effective_sample_size(self) -> pd.Series:
        """For each variable, how many independent draws the kept ones are worth."""
        return self._by_name(self.diagnostics[1], "effective_sample_size")

    def __repr__(self) -> str:
        return f"<Gibbs run: {self.chains} chains x {self.sweeps} sweeps of {self.function.n} variables>"


def gibbs(
    model: Any,
    chains: int = 256,
    sweeps: int = 1000,
    seed: int | None = None,
    *,
    burn_in: int | None = None,
    thin: int = 1,
    evidence: Mapping[Any, Hashable] | None = None,
    blocks: str | Sequence[Sequence[Hashable]] = "auto",
    anneal: bool = False,
    temperatures: int = 1,
    threads: int | None = None,
) -> GibbsRun:
    """Run Gibbs chains from dispersed starts.

    The first `burn_in` sweeps (half, by default) are dropped and every `thin`-th of the rest is a draw. `blocks`
    lists variables to update jointly; "terms" takes every small scope, "auto" those of terms with zeros, and "none"
    none. `anneal` raises beta from 0 during the burn-in. `temperatures` above 1 gives each chain that many replicas
    for parallel tempering. The result does not depend on `threads`.
    """
    function = as_adf(model).given(evidence) if evidence is not None else as_adf(model)
    run = GibbsRun(function, chains, sweeps, seed, burn_in, thin, blocks, anneal, temperatures, threads)
    run.points  # noqa: B018 - runs the chains
    return run
