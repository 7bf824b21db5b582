"""Gibbs sampling of any factor graph, with many chains at once."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np

from pgeda._core import pacing
from pgeda._core.checks import one_of, random_generator, require_distinct, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_POPULATION_ENTRIES, check_limit
from pgeda.inference.exact.boltzmann import Evidence, conditioned
from pgeda.inference.exact.propagation import forced_states
from pgeda.inference.sampling.chains import ChainGroup, Sampler, beta_ladder, penalty_stages
from pgeda.inference.sampling.diagnostics import FEWEST_DRAWS, BatchMeans, Diagnostics
from pgeda.inference.sampling.traces import Trace
from pgeda.inference.sampling.updates import forbidding_terms, term_blocks
from pgeda.interop.coerce import Model
from pgeda.models.adf import ADF
from pgeda.models.frames import decode

if TYPE_CHECKING:
    import pandas as pd

_GROUP = 256  # Chains share a random stream in groups of this many, so the thread count changes nothing.
_MOST_SAMPLE_ENTRIES = 2**28  # As a table of int64 they take 2 GiB.

BlockChoice: TypeAlias = str | Sequence[Sequence[Hashable]]
Summary = TypeVar("Summary")


class MixingError(InputError):
    """The chains do not agree, so their points are not draws from the distribution."""


def _chosen_blocks(function: ADF, fixed: np.ndarray, blocks: BlockChoice) -> Sequence[Sequence[int]]:
    if not isinstance(blocks, str):
        positions = [[function.variables.index(variable) for variable in block] for block in blocks]
        for block in positions:
            require_distinct("the variables of a block", block)
        return positions
    one_of("blocks", blocks, ["auto", "terms", "sets", "none"])
    if blocks in ("auto", "sets"):
        return term_blocks(function, forbidding_terms(function.terms, fixed))
    if blocks == "terms":
        return term_blocks(function, range(len(function.terms.is_indicator)))
    return []


def sampler_for(
    function: ADF, blocks: BlockChoice, anneal: bool, temperatures: int = 1, in_sets: np.ndarray | None = None
) -> Sampler:
    """With the blocks "sets", `in_sets` says of each variable whether the sets may have it. By default all may."""
    fixed = forced_states(function)
    if not (isinstance(blocks, str) and blocks == "sets"):
        in_sets = None
    elif in_sets is None:
        in_sets = np.ones(function.n, bool)
    stages = penalty_stages(function.terms, fixed, _chosen_blocks(function, fixed, blocks), in_sets)
    return Sampler(function, stages, beta_ladder(stages[-1], temperatures), anneal)


def in_groups(
    sampler: Sampler,
    chains: int,
    seed: int | Sequence[int] | None,
    run: Callable[[ChainGroup], Summary],
    threads: int | None = None,
) -> list[Summary]:
    """Start so many chains, and `run` each group of them. There is a thread for each core, by default."""
    sizes = [min(_GROUP, chains - first) for first in range(0, chains, _GROUP)]
    generators = np.random.default_rng(seed).spawn(len(sizes))

    def run_group(index: int) -> Summary:
        return run(ChainGroup(sampler, sizes[index], generators[index]))

    return pacing.map_in_threads(run_group, range(len(sizes)), threads or os.cpu_count() or 1)


class GibbsRun:
    """The chains that `gibbs` has run.

    The draws are kept, at a bit for each binary variable, while `samples` could hold them: up to 2^28 states in all.
    Past that only the last states are, and the diagnostics repeat the run when first asked for.

    Parameters
    ----------
    function : ADF
        The log weights, with any evidence.
    chains, sweeps, seed, burn_in, thin, blocks, anneal, temperatures, threads
        As for `gibbs`.

    Attributes
    ----------
    chains, sweeps, burn_in, thin : int
        The settings of the run.
    draws : int
        The draws that each chain gives.
    seed : int
        Repeats the run, also if none was given.

    Examples
    --------
    >>> import pgeda
    >>> run = pgeda.gibbs(pgeda.problems.onemax(3), chains=8, sweeps=100, seed=1, thin=5)
    >>> run.draws, run.last.shape, run.samples.shape
    (10, (8, 3), (80, 3))
    """

    def __init__(
        self,
        function: ADF,
        chains: int,
        sweeps: int,
        seed: int | None,
        burn_in: int | None = None,
        thin: int = 1,
        blocks: BlockChoice = "auto",
        anneal: bool = False,
        temperatures: int = 1,
        threads: int | None = None,
    ) -> None:
        self.function = function
        self.chains = whole_number("chains", chains)
        self.sweeps = whole_number("sweeps", sweeps)
        self.burn_in = self.sweeps // 2 if burn_in is None else whole_number("burn_in", burn_in, 0)
        self.thin = whole_number("thin", thin)
        self.anneal = anneal
        self.draws = (self.sweeps - self.burn_in) // self.thin
        if self.draws < 1:
            raise InputError(f"{sweeps} sweeps leave no draw after a burn-in of {self.burn_in} and thinning by {thin}")
        if threads is None:
            threads = os.cpu_count() or 1
        self.threads = whole_number("threads", threads)
        replicas = self.chains * whole_number("temperatures", temperatures)
        check_limit("chains x variables", replicas * function.n, MAX_POPULATION_ENTRIES)
        random_generator(seed)  # Refuses a bad seed.
        self.seed = np.random.SeedSequence(seed).entropy

        self._sampler = sampler_for(function, blocks, anneal, temperatures)

    def _run(
        self, summarize: Callable[[Iterable[np.ndarray]], Summary] | None
    ) -> list[tuple[np.ndarray, Summary | None]]:
        """For each group of chains, its last points and a summary of its draws."""
        spare_sweeps = self.sweeps - self.burn_in - self.draws * self.thin

        def run_group(group: ChainGroup) -> tuple[np.ndarray, Summary | None]:
            group.burn_in(self.burn_in)
            group.advance(spare_sweeps)
            if summarize is None:
                group.advance(self.draws * self.thin)
                return group.points, None
            summary = summarize(group.draws(self.draws, self.thin))
            return group.points, summary

        return in_groups(self._sampler, self.chains, self.seed, run_group, self.threads)

    @property
    def _entries(self) -> int:
        return self.chains * self.draws * self.function.n

    @cached_property
    def _ends_and_traces(self) -> list[tuple[np.ndarray, Trace | None]]:
        keeps_draws = self._entries <= _MOST_SAMPLE_ENTRIES
        return self._run(partial(Trace, self.function.variables, self.draws) if keeps_draws else None)

    @property
    def _traces(self) -> list[Trace]:
        return [trace for _, trace in self._ends_and_traces if trace is not None]

    @cached_property
    def points(self) -> np.ndarray:
        """Each chain's last state, as a column of state indices."""
        return np.concatenate([points for points, _ in self._ends_and_traces], axis=1)

    @cached_property
    def last(self) -> pd.DataFrame:
        """Each chain's last state."""
        return decode(self.function.variables, self.points)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Every kept draw, indexed by (chain, draw)."""
        import pandas as pd

        check_limit("chains x draws x variables (raise `thin`)", self._entries, _MOST_SAMPLE_ENTRIES)
        traces = np.concatenate([trace.by_chain() for trace in self._traces], axis=1)
        frame = decode(self.function.variables, traces.reshape(self.function.n, -1))
        index = pd.MultiIndex.from_product([range(self.chains), range(self.draws)], names=["chain", "draw"])
        return frame.set_axis(index)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Split R-hat, and the effective sample size by batch means: for each variable, its worst state's."""
        if self.draws < FEWEST_DRAWS:
            raise InputError(f"R-hat needs at least {FEWEST_DRAWS} draws from each chain, and there are {self.draws}")
        batch_means = BatchMeans(self.function.variables, self.chains, self.draws)
        if self._entries <= _MOST_SAMPLE_ENTRIES:
            return batch_means.diagnostics([batch_means.sums(trace.draws()) for trace in self._traces])
        return batch_means.diagnostics([sums for _, sums in self._run(batch_means.sums) if sums is not None])

    def _by_name(self, values: np.ndarray, name: str) -> pd.Series:
        import pandas as pd

        return pd.Series(values, index=self.function.names, name=name)

    @property
    def r_hat(self) -> pd.Series:
        """Split R-hat of each variable. Above 1.05, the chains disagree."""
        return self._by_name(self.diagnostics.r_hat, "r_hat")

    @property
    def effective_sample_size(self) -> pd.Series:
        """For each variable, how many independent draws the kept ones are worth."""
        return self._by_name(self.diagnostics.effective_sample_size, "effective_sample_size")

    def __repr__(self) -> str:
        return f"<Gibbs run: {self.chains} chains x {self.sweeps} sweeps of {self.function.n} variables>"


def gibbs(
    model: Model,
    chains: int = 256,
    sweeps: int = 1000,
    seed: int | None = None,
    *,
    burn_in: int | None = None,
    thin: int = 1,
    evidence: Evidence = None,
    blocks: BlockChoice = "auto",
    anneal: bool = False,
    temperatures: int = 1,
    threads: int | None = None,
) -> GibbsRun:
    """Run Gibbs chains from dispersed starts.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    chains : int
        The number of independent chains.
    sweeps : int
        The length of each chain. A sweep updates every variable.
    seed : int, optional
        The same seed gives the same chains.
    burn_in : int, optional
        The sweeps that are dropped at the start: half of them, by default.
    thin : int
        Every `thin`-th of the other sweeps is a draw.
    evidence : dict, optional
        {variable: state} to condition on.
    blocks : {"auto", "terms", "sets", "none"} or list of lists
        The variables to update jointly. "terms" takes every small scope, and "auto" those of the terms with zeros.
        "sets" also redraws large sets of low width by elimination. Such a sweep costs hundreds of plain ones, and
        crosses barriers that they cannot.
    anneal : bool
        Whether beta rises from 0 during the burn-in.
    temperatures : int
        Above 1, each chain has so many replicas for parallel tempering.
    threads : int, optional
        One for each core, by default. The result does not depend on it.

    Returns
    -------
    GibbsRun
        The draws of each chain, and whether the chains agree.

    Raises
    ------
    InfeasibleError
        If no chain of a group reaches an allowed point during the burn-in.

    Examples
    --------
    Chains mix on a hot spin glass, and stick on a cold one.

    >>> import pgeda
    >>> f = pgeda.problems.ising(4)
    >>> bool(pgeda.gibbs(f.scaled(0.2), chains=64, sweeps=400, seed=1).r_hat.max() < 1.05)
    True
    >>> bool(pgeda.gibbs(f.scaled(20), chains=64, sweeps=400, seed=1).r_hat.max() < 1.05)
    False
    """
    function = conditioned(model, evidence)
    run = GibbsRun(function, chains, sweeps, seed, burn_in, thin, blocks, anneal, temperatures, threads)
    run.points  # noqa: B018 - runs the chains
    return run
