"""Ask and tell, for a user who evaluates the points."""

from __future__ import annotations

import math
import pickle
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pgeda._core.checks import whole_number
from pgeda._core.errors import InputError
from pgeda.interop import ioh
from pgeda.interop.functions import UserFunction, UserSpace, as_function, as_space, read_values, space_of
from pgeda.io.text import PathLike
from pgeda.models.adf import ADF
from pgeda.models.feasible_set import Constraints, FeasibleSet
from pgeda.models.space import Assignment, Cardinalities, Points, Space, UserPoints
from pgeda.search.archive import FOR_BLACK_BOX
from pgeda.search.checkpoint import BROUGHT_ALONG, Checkpoint, sense_to_resume
from pgeda.search.history import Callback
from pgeda.search.named import named_algorithm
from pgeda.search.outstanding import Outstanding
from pgeda.search.protocol import Algorithm
from pgeda.search.result import Result
from pgeda.search.resuming import Start, announce, begin, not_among, read_initial, with_checkpoint
from pgeda.search.rows import Origin
from pgeda.search.runner import Runner, Settings, as_scores, fresh_seed
from pgeda.search.strategy import Proposal


@dataclass(frozen=True)
class _Setup:
    """All that a run starts from."""

    space: Space
    known: ADF | None
    algorithm: Algorithm
    settings: Settings
    start: Start
    checkpoint: Path | None
    feasible: FeasibleSet | None


class _Asked(NamedTuple):
    """`count_asked` is None for the points that the search needs next, and 0 for a look at whether it has ended."""

    count_asked: int | None


class _Told(NamedTuple):
    points: Points
    scores: np.ndarray


class Optimizer:
    """A run whose points you evaluate yourself: ask for some, and tell their values in any order.

    It pickles, and goes on where it was. Loading replays the search, so it takes as long as the search's own work did.

    Parameters
    ----------
    function : ADF or pgmpy model, optional
        It gives FDA and the solvers their structure. For a black box leave it out.
    n, cardinalities, algorithm, seed, target, max_evaluations, max_seconds, callback, record
        As for `maximize`.
    space, constraints, initial
        As for `maximize`.
    batch : int, optional
        How many points a bare `ask` gives. By default the algorithm chooses.
    checkpoint : path, optional
        A file that logs each value as it is told, and from which a later `Optimizer` resumes.
    sense : {"max", "min"}, optional
        By default the checkpoint's, and else "max".

    Examples
    --------
    >>> import pgeda
    >>> optimizer = pgeda.Optimizer(space={"dose": range(100), "buffer": ["tris", "hepes"]}, seed=1)
    >>> points = optimizer.ask(4)
    >>> optimizer.tell([0.3, 0.7], points=points[2:])
    >>> optimizer.tell(0.9, points={"dose": 5, "buffer": "tris"})
    >>> optimizer.result.evaluations, optimizer.result.assignment
    (3, {'dose': 5, 'buffer': 'tris'})
    """

    def __init__(
        self,
        function: UserFunction | None = None,
        n: int | None = None,
        cardinalities: Cardinalities = None,
        algorithm: Algorithm | str | None = None,
        seed: int | None = None,
        target: float | None = None,
        max_evaluations: int | None = None,
        max_seconds: float | None = None,
        callback: Callback | None = None,
        record: Mapping[str, Callback] | None = None,
        *,
        space: UserSpace | None = None,
        constraints: Constraints = None,
        batch: int | None = None,
        initial: UserPoints | None = None,
        checkpoint: PathLike | None = None,
        sense: str | None = None,
    ) -> None:
        settings = Settings("max" if sense is None else sense, seed, target, max_evaluations, max_seconds, batch)
        chosen = named_algorithm(algorithm)
        objective = None if function is None else as_function(function, n, cardinalities, space=space)
        own_space = as_space(n, cardinalities, space) if objective is None else space_of(objective)
        feasible = FeasibleSet.of(own_space, constraints, is_known=isinstance(objective, ADF))
        own_seed = fresh_seed() if seed is None else int(seed)
        if checkpoint is not None:
            settings = replace(settings, sense=sense_to_resume(checkpoint, own_space, sense) or settings.sense)
        if ioh.is_problem(function):
            ioh.check_sense(function, settings.sense)
        start = read_initial(initial, own_space, settings.sign, feasible)
        # Last, so that a refused call leaves an earlier optimizer its file.
        self._log = None if checkpoint is None else Checkpoint(checkpoint, own_space, sense, own_seed, yields=True)
        if self._log is not None:
            own_seed = self._log.seed if seed is None else own_seed
            start = with_checkpoint(start, self._log.rows)
            announce(self._log, start)
        known = objective if isinstance(objective, ADF) else None
        path = None if self._log is None else self._log.path
        self._setup = _Setup(own_space, known, chosen, replace(settings, seed=own_seed), start, path, feasible)
        self._begin(callback, record)

    def _begin(self, callback: Callback | None, record: Mapping[str, Callback] | None) -> None:
        setup = self._setup
        self._runner = Runner(
            setup.space, setup.known, setup.algorithm, setup.settings, FOR_BLACK_BOX, callback, record, setup.feasible
        )
        self._outstanding = Outstanding()
        self._events: list[_Asked | _Told] = []
        begin(self._runner, setup.start)

    @property
    def done(self) -> bool:
        """Whether the run has stopped."""
        last = self._events[-1] if self._events else None
        if not isinstance(last, _Asked) or last.count_asked != 0:
            self._ask(0)
        return self._runner.stop_reason is not None

    @property
    def result(self) -> Result:
        """The result so far."""
        return self._runner.result()

    def ask(self, count: int | None = None) -> np.ndarray | list[Assignment]:
        """Get points to evaluate.

        Parameters
        ----------
        count : int, optional
            How many more, whatever is still out. There are fewer only if the space runs out, or at the end of the
            budget. Once all of that is out, more are given, since points may never come back.
            Without it you get the points that are out, or if there are none those that the search needs next.

        Returns
        -------
        list of dict, or ndarray
            Dicts if there is a `space`, and else an (N, n) array of state indices.
        """
        self._hold_checkpoint()
        if count is not None:
            proposals = self._ask(whole_number("count", count))
        elif self._outstanding.size and self._runner.stop_reason is None:
            proposals = self._outstanding.proposals()
        else:
            proposals = self._ask(self._setup.settings.batch)
        if not proposals:
            raise InputError(f"the run has stopped ({self._runner.stop_reason}); see `result`")
        return self._setup.space.arguments(Points.joined([proposal.points for proposal in proposals]))

    def tell(
        self, values: float | Sequence[float | None] | np.ndarray | None, points: UserPoints | None = None
    ) -> None:
        """Give the values of some points. NaN or None is a failed evaluation.

        Parameters
        ----------
        values : float or sequence of float
            One for each point.
        points : DataFrame, dicts or array, optional
            Any points in any order, also ones that were never asked for. By default, all that are out, in order.
        """
        self._hold_checkpoint()
        space = self._setup.space
        if points is not None:
            told = space.encode(points)
        elif self._outstanding.size:
            told = Points.joined([proposal.points for proposal in self._outstanding.proposals()])
        else:
            raise InputError("no points are out: ask first, or say with points= which these values belong to")
        try:
            numbers = read_values(values, told, space)
        except InputError as error:
            advice = "" if points is not None else "; to tell only some of the points that are out, give points="
            raise InputError(f"{error}{advice}") from None
        self._tell(told, as_scores(numbers, self._runner.sign, told, space), are_all_out=points is None)

    def close(self) -> None:
        """Let go of the checkpoint. That also happens when the optimizer is deleted or its process ends."""
        if self._log is not None:
            self._log.close()

    def _ask(self, count: int | None) -> list[Proposal]:
        runner = self._runner
        self._note(_Asked(count))
        if count == 0:
            runner.look_ahead()
            return []
        # Points that are out count against the budget, unless they take all of it: they may never come back.
        unclaimed = runner.budget - runner.archive.evaluations - self._outstanding.size
        proposals = runner.ask(count, unclaimed if unclaimed > 0 else math.inf)
        for proposal in proposals:
            self._outstanding.add(proposal)
        return proposals

    def _tell(self, points: Points, scores: np.ndarray, are_all_out: bool = False, is_new: bool = True) -> None:
        self._note(_Told(points, scores))
        answered: list[tuple[Proposal, Any]]
        if are_all_out:
            answered = list(self._outstanding.take_all())
        else:
            answered, unasked = self._outstanding.take(points)
            if unasked:
                answered.append(
                    (Proposal(points.part(unasked), Origin.GIVEN, self._runner.strategy.generation), unasked)
                )
        if is_new and self._log is not None:
            for proposal, positions in answered:
                self._log.log(proposal.points, scores[positions], proposal.origin, proposal.generation)
        take = self._runner.tell if is_new else self._runner.add
        for proposal, positions in answered:
            take(proposal, scores[positions])

    def _note(self, event: _Asked | _Told) -> None:
        if self._runner.archive.is_whole:
            self._events.append(event)
        else:
            self._events.clear()

    def _hold_checkpoint(self) -> None:
        """After loading a pickle, open the checkpoint again, and give it and the run what only the other has."""
        setup = self._setup
        if self._log is None and setup.checkpoint is not None:
            log = Checkpoint(setup.checkpoint, setup.space, setup.settings.sense, self._runner.seed, yields=True)
            own = self._runner.archive.snapshot().rows()
            own.generations[: setup.start.measured.size] = BROUGHT_ALONG
            log.log_rows(not_among(own, log.rows))
            later = not_among(log.rows, own)
            if later.size:
                self._tell(later.points, later.values, is_new=False)
            self._log = log
        if self._log is not None:
            self._log.check_held()

    def __getstate__(self) -> dict[str, Any]:
        runner = self._runner
        if not runner.archive.is_whole:
            raise pickle.PicklingError("this run is too long to keep in memory, and so to pickle; use a checkpoint")
        return {
            "setup": self._setup,
            "events": self._events,
            "callback": runner.history.callback,
            "record": runner.history.record,
            "rows": runner.history.rows,
            "seconds": time.perf_counter() - runner.history.started,
            "stop_reason": runner.stop_reason,
            "failures": runner.failures,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A generator cannot be pickled, so the search is run again on the same asks and tells."""
        self._setup = state["setup"]
        self._log = None
        self._begin(None, None)
        runner = self._runner
        runner.deadline = math.inf
        for event in state["events"]:
            if isinstance(event, _Asked):
                self._ask(event.count_asked)
            else:
                self._tell(event.points, event.scores, is_new=False)
        history = runner.history
        history.callback = state["callback"]
        history.record = state["record"]
        history.rows[: len(state["rows"])] = state["rows"]
        history.started = time.perf_counter() - state["seconds"]
        max_seconds = self._setup.settings.max_seconds
        runner.deadline = math.inf if max_seconds is None else history.started + max_seconds
        runner.stop_reason = state["stop_reason"]
        runner.failures = state["failures"]
