"""The kinds of move, and the rounds in which they take turns.

A population is cooled by sweeps of single variables, by sweeps of terms' scopes, or by exact moves of narrow sets. A
single point walks under weights. These four compete for the work, as `sharing.py` says. A fifth refines their best.

Work is counted in table look-ups, about a nanosecond each, and not in seconds, so that a seed repeats a run.
"""

import math
from functools import cached_property

import numpy as np

from pgeda._core.deadline import check_deadline
from pgeda.inference.sampling.set_moves import is_sparse
from pgeda.models.adf import ADF
from pgeda.solvers.annealing.landscape import Landscape, exceeds
from pgeda.solvers.annealing.moves import Moves, Sets, Sweeps, block_terms
from pgeda.solvers.annealing.nogoods import literal_count
from pgeda.solvers.annealing.population import Cooling
from pgeda.solvers.annealing.refining import Refining
from pgeda.solvers.annealing.sharing import Account, next_account, share
from pgeda.solvers.annealing.weighting import MOST_LITERALS, Weighting
from pgeda.solvers.progress import Solving

_ROUND_SHARE = 0.6  # A round gets so much of the work of all before it.
_REFINING_SHARE = 1 / 4
_DOUBTFUL_SHARE = 1 / 4  # At first, for sweeps among zeros, which often find no allowed point.
_SETS_SHARE = 1 / 8  # At first. They are dear to choose, and refining uses them too.
# The further kinds have kernels to compile or to load. Without zeros, sweeps are first given so much work alone,
_TRIAL_WORK = 3e8
# and so much if two runs have ended at the best value, which is then most likely the maximum.
_AGREEING_WORK = 4e9
_FEW_STATES = 500  # With no more in all variables together, sweeps whose runs agree do well enough alone.
# The best value is confirmed when every run from scratch has reached it, and so many at a point that an earlier one
# found. One miss shows a rugged function, on which short runs can share a wrong answer. Nor is the same value enough:
# on a plateau, such as that of one broken clause, many runs tie below the maximum.
_CONFIRMING_REPEATS = 4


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
    is_thrifty : bool
        Whether a small function without zeros gets only sweeps, even if their runs disagree.

    Examples
    --------
    >>> import numpy as np, pgeda
    >>> annealer = Annealer(pgeda.problems.onemax(20), np.random.default_rng(0))
    >>> float(max(step.values.max() for step in annealer.round()))
    20.0
    """

    def __init__(
        self, function: ADF, rng: np.random.Generator, size: int = 64, c: float = 1.0, is_thrifty: bool = False
    ) -> None:
        self.function = function
        self._rng = rng
        self._size = size
        self._c = c
        self._is_thrifty = is_thrifty
        self._accounts: list[Account] = []
        self._has_all_kinds = False
        self._runs = 0
        self._runs_agree = False
        self._ends: list[tuple[float, bytes]] = []  # The best value and point of each run from scratch.
        self._offers: list[np.ndarray] = []

    @property
    def work(self) -> float:
        """The table look-ups so far."""
        return self._landscape.work if self._accounts else 0.0

    @property
    def is_confirmed(self) -> bool:
        """Whether so many independent runs have ended at the same best points that a better one is unlikely."""
        best = self._landscape.best.value
        if best == -math.inf or any(exceeds(best, value) for value, _ in self._ends):
            return False
        return len(self._ends) - len({point for _, point in self._ends}) >= _CONFIRMING_REPEATS

    def offer(self, point: np.ndarray) -> None:
        """Take another solver's best point, a vector of state indices, and go on improving it."""
        self._offers.append(self.function.variables.population(np.asarray(point)[None])[:, 0])

    def round(self) -> Solving:
        """Some runs, which together get more work than those of the last round. There is at least one step."""
        if not self._accounts:
            self._open_sweeps()
        landscape = self._landscape
        end = (1 + _ROUND_SHARE) * landscape.work
        while True:
            if self._needs_further_kinds():
                self._open_further_kinds()
            yield from self._take_offers()
            yield from self._run(self._next())
            if landscape.work + self._next().kind.next_work() / 2 > end:
                break

    @cached_property
    def _landscape(self) -> Landscape:
        return Landscape(self.function, self._rng)

    @cached_property
    def _sweeps(self) -> Sweeps:
        return Sweeps(self._landscape)

    def _open_sweeps(self) -> None:
        landscape = self._landscape
        first_share = _DOUBTFUL_SHARE if landscape.has_zeros else 1.0
        self._accounts.append(Account(self._cooling(self._sweeps), first_share))
        if len(blocked := block_terms(landscape.terms)):
            self._accounts.append(Account(self._cooling(Sweeps(landscape, blocked)), first_share))

    def _cooling(self, moves: Moves) -> Cooling:
        return Cooling(self._landscape, moves, self._size, self._c)

    def _needs_further_kinds(self) -> bool:
        landscape = self._landscape
        if self._has_all_kinds or landscape.is_hopeless:
            return False
        if landscape.has_zeros or self._offers:
            return True
        runs_differ = self._runs > 1 and not self._runs_agree
        if landscape.terms.cardinalities.sum() <= _FEW_STATES and (self._is_thrifty or not runs_differ):
            return False
        return landscape.work + self._next().kind.next_work() > (_AGREEING_WORK if self._runs_agree else _TRIAL_WORK)

    def _open_further_kinds(self) -> None:
        landscape = self._landscape
        now = min(account.clock for account in self._accounts)
        if literal_count(landscape.terms) <= MOST_LITERALS:
            self._accounts.append(Account(Weighting(landscape), 1.0, now))
        sets = Sets(landscape) if is_sparse(landscape.terms) else None
        if sets is not None:
            self._accounts.append(Account(self._cooling(sets), _SETS_SHARE, now))
        self._accounts.append(Account(Refining(landscape, self._sweeps, sets), _REFINING_SHARE, now, is_judged=False))
        self._has_all_kinds = True

    def _take_offers(self) -> Solving:
        while self._offers:
            point = self._offers.pop()
            self._landscape.finds.append(point)
            yield self._landscape.step_to(point)

    def _next(self) -> Account:
        return next_account(self._accounts)

    def _run(self, account: Account) -> Solving:
        check_deadline()
        landscape = self._landscape
        before = landscape.work
        best_before = landscape.best.value
        is_own = not (account.kind.starts_from_best() and exceeds(best_before, account.record))
        reached = -math.inf
        end = b""
        for step in account.kind.run():
            if step.values.max() > reached:
                reached = float(step.values.max())
                end = step.points[:, step.values.argmax()].tobytes()
            if is_own and exceeds(reached, account.record):
                account.records.append((reached, account.spent + landscape.work - before))
            yield step
        if not exceeds(best_before, reached):
            self._runs_agree = not exceeds(reached, best_before)
        if isinstance(account.kind, Cooling):
            self._ends.append((reached, end))
        self._runs += 1
        account.spent += landscape.work - before
        account.clock += (landscape.work - before) / share(account, self._accounts)
