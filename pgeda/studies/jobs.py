"""The units of a study's work. Each runs in any process, and gives plain data."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgeda._core.errors import InputError
from pgeda.analysis.accuracy import accuracy_recorder
from pgeda.inference.exact.boltzmann import Exact
from pgeda.inference.exact.elimination import TooWideError
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs.learn_fg import LearnFG
from pgeda.models.adf import ADF
from pgeda.search.named import named_algorithm
from pgeda.search.optimize import maximize
from pgeda.search.result import Result
from pgeda.studies.interrupts import finished
from pgeda.studies.problem import Problem
from pgeda.studies.sizing import minimal_population, with_population
from pgeda.studies.workers import Outcome

CURVES = ("correct_groups", "spurious_groups", "all_groups", "spurious_size")
_EDGE_COUNTS = ("correct_edges", "total_edges", "missed_edges", "rip_violations")
_LEARN_FG_EPSILON = 0.1  # It only prunes factors, after the search for blankets that is timed.


@dataclass(frozen=True)
class Job:
    """One run, or the search for an optimum or a population that runs need.

    `settings` belong to the algorithm or the analysis, and `options` to the run, such as its target and budget.
    """

    kind: str
    problem: Problem
    seed: int = 0
    algorithm: object = None
    settings: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    def description(self) -> dict[str, Any]:
        names = {"kind": self.kind, "problem": self.problem.source, "algorithm": self.algorithm}
        return names | self.settings | self.options

    def perform(self) -> Outcome:
        with self.problem.active():
            return _KINDS[self.kind](self)


def _optimum(job: Job) -> Outcome:
    try:
        result = finished(maximize(job.problem.adf, algorithm="exact"))
    except TooWideError:
        result = finished(maximize(job.problem.adf, seed=0))
    if not result.feasible:
        raise InputError("the problem is infeasible" if result.proved else "no feasible point was found; give a target")
    return {"target": result.value, "optimum": "proved" if result.proved else "best known"}


def _sizing(job: Job) -> Outcome:
    algorithm = named_algorithm(job.algorithm, **job.settings)
    population = minimal_population(algorithm=algorithm, seed=job.seed, **job.problem.arguments(), **job.options)
    return {"population": population}


def _optimize(job: Job) -> Outcome:
    limits = dict(job.options)
    population = limits.pop("population")
    record = {"accuracy": accuracy_recorder(job.problem.adf)} if limits.pop("accuracy") else None
    algorithm = named_algorithm(job.algorithm, **job.settings)
    if population is not None:
        algorithm = with_population(algorithm, population)
    result = finished(maximize(**job.problem.arguments(), algorithm=algorithm, seed=job.seed, record=record, **limits))
    function = job.problem.function
    outcome = {
        "success": None if limits["target"] is None else result.stop_reason == "target",
        "value": function.file_value(result.value) if isinstance(function, ADF) else float(result.value),
        "evaluations": result.evaluations,
        "generations": result.generations,
        "stop_reason": result.stop_reason,
        "seconds": result.seconds,
        "seconds_per_generation": _seconds_per_generation(result),
    }
    return outcome | _accuracy(result.rows) if record else outcome


def _seconds_per_generation(result: Result) -> float | None:
    if not result.generations:
        return None
    ends = [row.get("seconds", 0) for row in result.rows]
    return float(np.median(np.diff(ends)))


def _accuracy(history: list[dict[str, Any]]) -> Outcome:
    """The structure accuracy of the best generations, and its curves over all."""
    most_correct = max(history, key=lambda row: row.get("correct_edges", 0))
    most_groups = max(history, key=lambda row: row.get("all_groups", 0))
    return {name: most_correct.get(name) for name in _EDGE_COUNTS} | {
        "peak_correct_groups": max(row.get("correct_groups", 0) for row in history),
        "peak_all_groups": most_groups.get("all_groups"),
        "spurious_size": most_groups.get("spurious_size"),
        "curves": {name: [row.get(name, math.nan) for row in history] for name in CURVES},
    }


def _compare(job: Job) -> Outcome:
    from pgeda.analysis.comparison import compare

    table = compare(job.problem.adf, seed=job.seed, repeats=1, progress=False, **job.settings)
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
