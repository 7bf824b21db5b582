"""The sharing of work among the kinds of move.

The kinds are ranked by the best value that each has reached, and at a tie by the work that it took them. The kind of
rank r gets a share of 1 / r^2, and refining the best point a fixed one. A kind's clock shows its work over its share,
and the next run is the one that would end first by these clocks. So a kind that is dear to set up waits until the
others have spent as much, and none is ever dropped.

Work is counted in table look-ups, about a nanosecond each, and not in seconds, so that a seed repeats a run.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda.inference.sampling.set_moves import is_sparse
from pgeda.models.adf import ADF
from pgeda.solvers.annealing.landscape import Kind, Landscape, exceeds
from pgeda.solvers.annealing.moves import Sets, Sweeps, block_terms
from pgeda.solvers.annealing.nogoods import literal_count
from pgeda.solvers.annealing.population import Cooling
from pgeda.solvers.annealing.refining import Refining
from pgeda.solvers.annealing.weighting import MOST_LITERALS, Weighting
from pgeda.solvers.progress import Solving

_ROUND_SHARE = 0.6  # A round gets so much of the work of all before it.
_REFINING_SHARE = 0.25
_UNTRIED_RANK = 2
# The further kinds have kernels to compile or to load. Without zeros, sweeps are first given so much work alone,
_TRIAL_WORK = 3e8
# and so much as long as their runs end at the same value, which is then most likely the maximum.
_AGREEING_WORK = 4e9


@dataclass
class _Account:
    """What a kind has cost and brought."""

    kind: Kind
    clock: float = 0.0
    spent: float = 0.0
    record: float = -math.inf
    spent_at_record: float = math.inf
    has_agreed: bool = False  # Whether its latest run ended at a record that it held already.

    def is_ahead_of(self, other: "_Account") -> bool:
        if exceeds(self.record, other.record) or exceeds(other.record, self.record):
            return self.record > other.record
        return self.spent_at_record < other.spent_at_record


class Annealer:
    """Rounds of local search on a known function. Nothing is set up before the first: it often proves needless.

    Parameters
    ----------
    function : ADF
        The function to maximize.
    rng : numpy.random.Generator
        The source of all chance.
    size : int
        The number of points in a population.
    c : float
        The constant of the standard deviation schedule.

    Examples
    --------
    >>> import numpy as np, pgeda
    >>> annealer = Annealer(pgeda.problems.onemax(20), np.random.default_rng(0))
    >>> float(max(step.values.max() for step in annealer.round()))
    20.0
    """

    def __init__(self, function: ADF, rng: np.random.Generator, size: int = 64, c: float = 1.0) -> None:
        self.function = function
        self._rng = rng
        self._size = size
        self._c = c
        self._accounts: list[_Account] = []
        self._refining: _Account | None = None
        self._offers: list[np.ndarray] = []

    @property
    def work(self) -> float:
        """The table look-ups so far."""
        return self._landscape.work if self._accounts else 0.0

    def offer(self, point: np.ndarray) -> None:
        """Take another solver's best point, a vector of state indices, and go on improving it."""
        self._offers.append(self.function.variables.population(np.asarray(point)[None])[:, 0])

    def round(self) -> Solving:
        """Some runs, which together get more work than those of the last round. There is at least one step."""
        if not self._accounts:
            self._open_sweeps()
        landscape = self._landscape
        end = (1 + _ROUND_SHARE) * landscape.work
        is_silent = True
        while True:
            self._take_offers()
            for step in self._run(self._next()):
                is_silent = False
                yield step
            if landscape.work + self._next().kind.next_work() / 2 > end:
                break
        if is_silent:
            assert landscape.best.x is not None
            yield landscape.step_to(landscape.best.x)

    @cached_property
    def _landscape(self) -> Landscape:
        return Landscape(self.function, self._rng)

    @cached_property
    def _sweeps(self) -> Sweeps:
        return Sweeps(self._landscape)

    def _open_sweeps(self) -> None:
        landscape = self._landscape
        self._accounts.append(_Account(Cooling(landscape, self._sweeps, self._size, self._c)))
        if len(blocked := block_terms(landscape.terms)):
            self._accounts.append(_Account(Cooling(landscape, Sweeps(landscape, blocked), self._size, self._c)))

    def _needs_further_kinds(self) -> bool:
        landscape = self._landscape
        if self._refining is not None or landscape.is_hopeless:
            return False
        leader = min(self._accounts, key=self._rank)
        patience = _AGREEING_WORK if leader.has_agreed else _TRIAL_WORK
        return landscape.has_zeros or bool(self._offers) or landscape.work + leader.kind.next_work() > patience

    def _open_further_kinds(self) -> None:
        landscape = self._landscape
        kinds: list[Kind] = []
        if literal_count(landscape.terms) <= MOST_LITERALS:
            kinds.append(Weighting(landscape))
        sets = Sets(landscape) if is_sparse(landscape.terms) else None
        if sets is not None:
            kinds.append(Cooling(landscape, sets, self._size, self._c))
        now = min(account.clock for account in self._accounts)
        self._accounts += [_Account(kind, now) for kind in kinds]
        self._refining = _Account(Refining(landscape, self._sweeps, sets), now)

    def _take_offers(self) -> None:
        if self._needs_further_kinds():
            self._open_further_kinds()
        for point in self._offers:
            self._landscape.step_to(point)
            self._landscape.finds.append(point)
        self._offers.clear()

    def _rank(self, account: _Account) -> int:
        return 1 + sum(other.is_ahead_of(account) for other in self._accounts)

    def _share(self, account: _Account) -> float:
        if account is self._refining:
            return _REFINING_SHARE
        rank = self._rank(account) if account.spent else min(self._rank(account), _UNTRIED_RANK)
        return 1 / rank**2

    def _next(self) -> _Account:
        accounts = list(self._accounts)
        if self._refining is not None and self._landscape.best.x is not None:
            accounts.append(self._refining)
        return min(accounts, key=lambda account: account.clock + account.kind.next_work() / self._share(account))

    def _run(self, account: _Account) -> Solving:
        check_deadline()
        landscape = self._landscape
        before = landscape.work
        record_before = account.record
        reached = -math.inf
        for step in account.kind.run():
            reached = max(reached, float(step.values.max()))
            if exceeds(reached, account.record):
                account.record = reached
                account.spent_at_record = account.spent + landscape.work - before
            yield step
        account.has_agreed = not exceeds(reached, record_before) and not exceeds(record_before, reached)
        account.spent += landscape.work - before
        account.clock += (landscape.work - before) / self._share(account)
