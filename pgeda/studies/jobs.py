"""The units of a study's work. Each runs in any process, and gives plain data."""

import inspect
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from pgeda.analysis.accuracy import accuracy_recorder
from pgeda.inference.elimination import TooWideError
from pgeda.inference.exact import Exact
from pgeda.learning.learn_fg import LearnFG
from pgeda.learning.sample import Sample
from pgeda.models.adf import ADF
from pgeda.models.errors import InputError
from pgeda.problems.named import imported_function, is_function_name, named_problem
from pgeda.search.named import named_algorithm
from pgeda.search.optimize import maximize
from pgeda.studies.sizing import minimal_population, with_population

CURVES = ("correct_groups", "spurious_groups", "all_groups", "spurious_size")


@lru_cache(maxsize=16)
def _loaded(spec: str, format: str | None, folder: str, stamp: object) -> Any:
    if is_function_name(spec, folder):
        return imported_function(spec, folder)
    return named_problem(spec, format, folder=folder)


def content_hash(thing: Any) -> str:
    """Of an object with the code of any function in it that has no file of its own, or of the file of one that has."""
    if isinstance(thing, ADF):
        return joblib.hash([*thing.terms, thing.convention.sense, thing.optimum, thing.grid])
    source = ""
    with suppress(OSError, TypeError):
        source = inspect.getsource(inspect.getmodule(thing))  # type: ignore[arg-type]
    return joblib.hash([joblib.wrap_non_picklable_objects(thing, keep_wrapper=False), source])


@dataclass(frozen=True)
class Problem:
    """A problem by name, or an ADF or a callable. A name is read where the job runs."""

    source: Any
    format: str | None = None
    folder: str = "."
    n: int | None = None
    cardinalities: Any = None
    black_box: bool = False

    @cached_property
    def fingerprint(self) -> str:
        return content_hash(self.function) + repr((self.n, self.cardinalities, self.black_box))

    @property
    def function(self) -> Any:
        if not isinstance(self.source, str):
            return self.source
        file = Path(self.folder, self.source)
        return _loaded(
            self.source, self.format, self.folder, file.is_file() and (file.stat().st_mtime_ns, file.stat().st_size)
        )

    def arguments(self) -> dict[str, Any]:
        """For `maximize`."""
        if not isinstance(function := self.function, ADF):
            return {"function": function, "n": self.n, "cardinalities": self.cardinalities}
        if self.black_box:
            return {"function": lambda x: function(x), "cardinalities": function.cardinalities, "vectorized": True}
        return {"function": function}


@dataclass(frozen=True)
class Job:
    kind: str
    problem: Problem
    seed: int = 0
    algorithm: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    def key(self, package_version: str) -> str:
        algorithm = self.algorithm if isinstance(self.algorithm, str | None) else content_hash(self.algorithm)
        settings = {
            name: value if isinstance(value, str | int | float | tuple) else content_hash(value)
            for name, value in self.settings.items()
        }
        parts = (package_version, self.kind, self.problem.fingerprint, self.seed, algorithm, sorted(settings.items()))
        return joblib.hash(repr((*parts, sorted(self.options.items()))))

    def description(self) -> dict[str, Any]:
        return (
            {"kind": self.kind, "problem": self.problem.source, "algorithm": self.algorithm}
            | self.settings
            | self.options
        )


def _optimum(job: Job) -> dict[str, Any]:
    function = job.problem.function
    if function.optimum is not None:
        return {"target": function.optimum, "optimum": "proved"}
    try:
        result = maximize(function, algorithm="exact")
    except TooWideError:
        result = maximize(function, seed=0)
    if not result.feasible:
        raise InputError("the problem is infeasible" if result.proved else "no feasible point was found; give a target")
    return {"target": result.value, "optimum": "proved" if result.proved else "best known"}


def _sizing(job: Job) -> dict[str, Any]:
    algorithm = named_algorithm(job.algorithm, **job.settings)
    return {
        "population": minimal_population(algorithm=algorithm, seed=job.seed, **job.problem.arguments(), **job.options)
    }


def _run(job: Job) -> dict[str, Any]:
    options, function = dict(job.options), job.problem.function
    algorithm = named_algorithm(job.algorithm, **job.settings)
    algorithm = with_population(algorithm, size) if (size := options.pop("population")) else algorithm
    record = {"accuracy": accuracy_recorder(function)} if options.pop("accuracy") else None
    result = maximize(**job.problem.arguments(), algorithm=algorithm, seed=job.seed, record=record, **options)
    outcome = {
        "success": None if options["target"] is None else result.stop_reason == "target",
        "value": getattr(function, "file_value", float)(result.value),
        "evaluations": result.evaluations,
        "generations": result.generations,
        "stop_reason": result.stop_reason,
        "seconds": result.seconds,
        "seconds_per_generation": float(np.median(np.diff([row.get("seconds", 0) for row in result.rows])))
        if result.generations
        else None,
    }
    if record:
        richest, fullest = (
            max(result.rows, key=lambda row: row.get(name, 0)) for name in ("correct_edges", "all_groups")
        )
        outcome |= {
            name: richest.get(name) for name in ("correct_edges", "total_edges", "missed_edges", "rip_violations")
        }
        outcome |= {"peak_correct_groups": max(row.get("correct_groups", 0) for row in result.rows)}
        outcome |= {"peak_all_groups": fullest.get("all_groups"), "spurious_size": fullest.get("spurious_size")}
        outcome["curves"] = {name: [row.get(name, math.nan) for row in result.rows] for name in CURVES}
    return outcome


def _compare(job: Job) -> dict[str, Any]:
    from pgeda.analysis.comparison import compare

    return {"rows": compare(job.problem.function, seed=job.seed, repeats=1, **job.settings).to_dict("records")}


def _kl(job: Job) -> dict[str, Any]:
    from pgeda.analysis.sample_size import kl_against_sample_size

    table = kl_against_sample_size(job.problem.function, seed=job.seed, repeats=1, **job.settings)
    return {"rows": table.drop(columns=["n", "kl_quantile"]).to_dict("records")}


def time_learn_fg(function: ADF, seed: int, size: int = 1000, k: int = 2, b: int = 2) -> dict[str, Any]:
    sample = Sample(function.variables, Exact(function).draw(size, np.random.default_rng(seed)))
    LearnFG(sample, 1, 0, 0.1).blankets  # noqa: B018 - loads the kernel before the clock starts
    started, learner = time.perf_counter(), LearnFG(sample, k, b, 0.1)
    return {
        "scopes": len(learner.blankets),
        "entropies": learner.cost.entropies,
        "seconds": time.perf_counter() - started,
    }


_KINDS: dict[str, Callable[[Job], dict[str, Any]]] = {
    "optimum": _optimum,
    "sizing": _sizing,
    "optimize": _run,
    "compare": _compare,
    "kl": _kl,
    "learn_fg": lambda job: time_learn_fg(job.problem.function, job.seed, **job.settings),
}


def perform(key: str, job: Job) -> tuple[str, dict[str, Any]]:
    """A job's outcome. One that raises has an "error" instead."""
    try:
        return key, _KINDS[job.kind](job)
    except Exception as error:
        return key, {"error": f"{type(error).__name__}: {error}"}
