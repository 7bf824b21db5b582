"""The units of a study's work. Each runs in any process, and gives plain data."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgeda._core.errors import InputError
from pgeda.inference.exact.boltzmann import Exact
from pgeda.inference.exact.elimination import TooWideError
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.learn_fg import LearnFG
from pgeda.models.adf import ADF
from pgeda.search.eda.algorithms import EDA
from pgeda.search.named import named_algorithm
from pgeda.search.optimize import maximize
from pgeda.search.protocol import Algorithm
from pgeda.search.result import Result
from pgeda.studies.interrupts import finished
from pgeda.studies.named_code import NamedCode, resolved
from pgeda.studies.problem import Problem
from pgeda.studies.recording import Recorder, Recording
from pgeda.studies.sizing import minimal_population, with_population
from pgeda.studies.workers import Outcome

HISTORY_COLUMNS = ("evaluations", "best", "mean", "beta")  # These are kept beside what is recorded.
_EDGE_COUNTS = ("correct_edges", "total_edges", "missed_edges", "rip_violations")
_LEARN_FG_EPSILON = 0.1  # It only prunes factors, after the search for blankets that is timed.


@dataclass(frozen=True)
class Job:
    """One run, or the search for an optimum or a population that runs need.

    `settings` belong to the algorithm or the analysis, and `options` to the run, such as its target and budget.
    A job that `needs_history` does not take a stored row that has none.
    """

    kind: str
    problem: Problem
    seed: int = 0
    algorithm: object = None
    settings: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Recorder] = field(default_factory=dict)
    needs_history: bool = False

    def parts(self) -> list[object]:
        """All but the problem that may be the user's code."""
        return [self.algorithm, *self.settings.values(), *(recorder.source for recorder in self.record.values())]

    def arguments(self) -> dict[str, Any]:
        """The settings, with the code that they name."""
        return {key: resolved(value) for key, value in self.settings.items()}

    def built_algorithm(self) -> Algorithm:
        return named_algorithm(as_algorithm(self.algorithm), **self.arguments())

    def description(self) -> dict[str, Any]:
        names = {"kind": self.kind, "problem": self.problem.source, "algorithm": self.algorithm}
        return names | self.settings | self.options | ({"record": list(self.record)} if self.record else {})

    def perform(self) -> Outcome:
        with ExitStack() as stack:
            stack.enter_context(self.problem.active())
            named = {repr(part.value): part for part in self.parts() if isinstance(part, NamedCode)}
            for part in named.values():
                stack.enter_context(part.active())
            return _KINDS[self.kind](self)


def as_algorithm(given: object) -> Any:
    """For `named_algorithm`. A function is the learner of an EDA, and a class in a file is made with its defaults."""
    thing = resolved(given)
    if isinstance(thing, type):
        return thing() if isinstance(given, NamedCode) and hasattr(thing, "start") else thing
    return EDA(learner=thing) if callable(thing) and not hasattr(thing, "start") else thing


def _optimum(job: Job) -> Outcome:
    try:
        result = finished(maximize(job.problem.adf, algorithm="exact", progress=False))
    except TooWideError:
        result = finished(maximize(job.problem.adf, seed=0, progress=False))
    if not result.feasible:
        raise InputError("the problem is infeasible" if result.proved else "no feasible point was found; give a target")
    return {"target": result.value, "optimum": "proved" if result.proved else "best known"}


def _sizing(job: Job) -> Outcome:
    algorithm = job.built_algorithm()
    population = minimal_population(algorithm=algorithm, seed=job.seed, **job.problem.arguments(), **job.options)
    return {"population": population}


def _optimize(job: Job) -> Outcome:
    limits = dict(job.options)
    population = limits.pop("population")
    function = job.problem.function
    recording = Recording(job.record, function)
    record = {"study": recording} if job.record else None
    algorithm = job.built_algorithm()
    if population is not None:
        algorithm = with_population(algorithm, population)
    result = finished(
        maximize(**job.problem.arguments(), algorithm=algorithm, seed=job.seed, record=record, progress=False, **limits)
    )
    in_own_sense = function.file_value if isinstance(function, ADF) else float
    outcome = {
        "success": None if limits["target"] is None else result.stop_reason == "target",
        "value": in_own_sense(result.value),
        "evaluations": result.evaluations,
        "generations": result.generations,
        "stop_reason": result.stop_reason,
        "seconds": result.seconds,
        "seconds_per_generation": _seconds_per_generation(result),
        "improvements": _improvements(result, in_own_sense),
    }
    if outcome["success"] and result.course.improvements:
        outcome["first_hit"] = result.course.improvements[-1].evaluation
    if recording.rows:
        outcome["curves"] = _curves(result, recording, in_own_sense)
    if any("correct_edges" in row for row in recording.rows):
        outcome |= _accuracy(recording.rows)
    return outcome


def _improvements(result: Result, in_own_sense: Callable[[float], float]) -> dict[str, list]:
    """Each new best value, with the evaluations since the one before, which take fewer digits than their total."""
    steps = {step.evaluation: step.value for step in result.course.improvements}
    # Under noise the final estimate is new, and a run that found nothing allowed has no step yet.
    if not steps or steps[max(steps)] != result.value:
        steps[result.evaluations] = result.value
    gaps = np.diff(list(steps), prepend=0).tolist()
    return {"gaps": gaps, "values": [float(in_own_sense(value)) for value in steps.values()]}


def _curves(result: Result, recording: Recording, in_own_sense: Callable[[float], float]) -> dict[str, list]:
    history = list(result.course.generations)
    if history and history[-1]["evaluations"] < result.evaluations:  # Steps such as a climb follow the last draws.
        history[-1] = history[-1] | {"evaluations": result.evaluations, "best": result.value}
    curves = {name: [row.get(name, math.nan) for row in history] for name in HISTORY_COLUMNS}
    if not any("beta" in row for row in history):
        del curves["beta"]
    for name in ("best", "mean"):
        curves[name] = [float(in_own_sense(value)) for value in curves[name]]
    for name in dict.fromkeys(name for row in recording.rows for name in row):
        column = f"recorded_{name}" if name in HISTORY_COLUMNS else name
        curves[column] = [row.get(name, math.nan) for row in recording.rows]
    return curves


def _seconds_per_generation(result: Result) -> float | None:
    if not result.generations:
        return None
    ends = [row.get("seconds", 0) for row in result.rows]
    return float(np.median(np.diff(ends)))


def _accuracy(history: list[dict[str, Any]]) -> Outcome:
    """The structure accuracy of the best generations."""
    most_correct = max(history, key=lambda row: row.get("correct_edges", 0))
    most_groups = max(history, key=lambda row: row.get("all_groups", 0))
    return {name: most_correct.get(name) for name in _EDGE_COUNTS} | {
        "peak_correct_groups": max(row.get("correct_groups", 0) for row in history),
        "peak_all_groups": most_groups.get("all_groups"),
        "spurious_size": most_groups.get("spurious_size"),
    }


def _compare(job: Job) -> Outcome:
    from pgeda.analysis.comparison import compare

    table = compare(job.problem.adf, seed=job.seed, repeats=1, progress=False, **job.arguments())
    return {"rows": table.to_dict("records")}


def _kl(job: Job) -> Outcome:
    from pgeda.theory.sample_size import kl_against_sample_size

    table = kl_against_sample_size(job.problem.adf, seed=job.seed, repeats=1, **job.settings)
    return {"rows": table.drop(columns=["n", "kl_quantile"]).to_dict("records")}


def time_learn_fg(function: ADF, seed: int, size: int = 1000, k: int = 2, b: int = 2) -> Outcome:
    """The cost of LEARN-FG's search for blankets, on `size` exact samples."""
    points = Exact(function).draw(size, np.random.default_rng(seed))
    sample = Sample(function.variables, points)
    LearnFG(sample, 1, 0, _LEARN_FG_EPSILON).blankets  # noqa: B018 - loads the kernel before the clock starts
    started = time.perf_counter()
    learner = LearnFG(sample, k, b, _LEARN_FG_EPSILON)
    scopes = len(learner.blankets)
    return {"scopes": scopes, "entropies": learner.cost.entropies, "seconds": time.perf_counter() - started}


_KINDS: dict[str, Callable[[Job], Outcome]] = {
    "optimum": _optimum,
    "sizing": _sizing,
    "optimize": _optimize,
    "compare": _compare,
    "kl": _kl,
    "learn_fg": lambda job: time_learn_fg(job.problem.adf, job.seed, **job.settings),
}
