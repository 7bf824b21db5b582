"""A study: problems x algorithms x settings x seeds."""

from __future__ import annotations

import inspect
import re
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pgeda.analysis.comparison import compare
from pgeda.analysis.sample_size import kl_against_sample_size
from pgeda.models.adf import ADF
from pgeda.models.coerce import as_adf
from pgeda.models.errors import InputError
from pgeda.models.limits import one_of, real_number, whole_number
from pgeda.models.objective import Objective
from pgeda.models.variables import require_distinct
from pgeda.problems.text import PathLike, naming, read_toml
from pgeda.search.algorithms import FDA
from pgeda.search.known import Annealing, ExactSearch
from pgeda.search.named import named_algorithm
from pgeda.studies.jobs import Job, Problem, time_learn_fg
from pgeda.studies.results import StudyResult
from pgeda.studies.sizing import with_population
from pgeda.studies.store import Store
from pgeda.studies.workers import Workers

Several = Annotated[
    list[Any],
    BeforeValidator(lambda value: list(value) if isinstance(value, list | tuple) else [value]),
    Field(min_length=1),
]
_ANALYSES: dict[str, Any] = {"compare": compare, "kl": kl_against_sample_size, "learn_fg": time_learn_fg}
_QUICK_RUNS, _MOST_RUNS = 3, 1_000_000


class Case(BaseModel):
    """The keys of a study. Each of its `cases` has them too, and takes the study's value for any that it omits."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    kind: Literal["optimize", "compare", "kl", "learn_fg"] = "optimize"
    problems: Several | None = None
    algorithms: Several = ["auto"]
    settings: dict[str, Several] = {}
    runs: int = Field(default=10, ge=1, le=_MOST_RUNS)
    seed: int = Field(default=0, ge=0, lt=2**62)
    target: float | None = None
    max_evaluations: int | None = Field(default=None, ge=1)
    max_seconds: float | None = Field(default=None, gt=0)
    format: str | None = None
    n: int | None = Field(default=None, ge=1)
    cardinalities: int | list[int] | None = None
    black_box: bool = False
    accuracy: bool = False
    failure_rate: float = Field(default=0.1, ge=0, lt=1)
    sizing_runs: int = Field(default=20, ge=1)
    paper: dict[str, float | str] = {}
    quick: bool = False
    quick_problems: Several | None = None


@dataclass(frozen=True)
class _Run:
    """A row to be: what it is called, and its job so far."""

    case: Case
    labels: dict[str, Any]
    job: Job
    population: int | str | None
    factor: float


def _label(thing: Any, position: int) -> str:
    """Objects are numbered, since two can have one name."""
    if isinstance(thing, str):
        return thing
    return f"{position + 1}: " + re.sub(r" at 0x\w+", "", getattr(thing, "__name__", None) or repr(thing))


class Study(Case):
    """Runs of every algorithm with every combination of `settings` on every problem, one for each seed.

    The keys are described in the manual's page on studies. A wrong one is named before anything runs.
    """

    title: str = "Study"
    description: str = ""
    cases: list[Case] = []
    folder: str = "."

    def __init__(self, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
            if first["type"] == "extra_forbidden":
                raise InputError(f"{place}: unknown key; the keys are {', '.join(Study.model_fields)}") from None
            raise InputError(f"{place}: {first['msg'].lower()}, not {first['input']!r}") from None

    @classmethod
    def read(cls, path: PathLike) -> Study:
        """Read a TOML file. The paths in it start from its folder."""
        with naming(path):
            keys = {"title": Path(path).stem} | read_toml(path) | {"folder": str(Path(path).resolve().parent)}
            study = cls(**keys)
            study._planned(quick=False)
        return study

    def _cases(self, quick: bool) -> list[Case]:
        shared = Case(**{key: getattr(self, key) for key in Case.model_fields})
        cases = [
            shared.model_copy(
                update={key: getattr(own, key) for key in own.model_fields_set}
                | {"settings": self.settings | own.settings}
            )
            for own in self.cases or [Case()]
        ]
        if not quick:
            return cases
        chosen = [case for case in cases if case.quick] or cases
        return [
            case.model_copy(
                update={key: min(getattr(case, key), _QUICK_RUNS) for key in ("runs", "sizing_runs")}
                | {"problems": case.quick_problems or case.problems}
            )
            for case in chosen
        ]

    def _problem(self, case: Case, source: Any) -> tuple[Problem, int]:
        source = source if isinstance(source, str) or callable(source) else as_adf(source)
        problem = Problem(source, case.format, self.folder, case.n, case.cardinalities, case.black_box)
        arguments = problem.arguments()
        n = len(Objective(arguments["function"], arguments.get("n"), arguments.get("cardinalities")).variables)
        if not isinstance(problem.function, ADF) and (case.kind != "optimize" or case.accuracy):
            raise InputError(f"{source} is a black box, and this study needs the function's structure")
        return problem, n

    def _planned(self, quick: bool) -> list[_Run]:
        runs: list[_Run] = []
        problems: dict[Any, tuple[Problem, int]] = {}
        for number, case in enumerate(self._cases(quick)):
            if case.problems is None:
                raise InputError("problems: name at least one")
            for name, listed in ({"problems": case.problems, "algorithms": case.algorithms} | case.settings).items():
                require_distinct(name, [value for value in listed if isinstance(value, str | int | float)])
            algorithms = case.algorithms if case.kind == "optimize" else [None]
            for (place, source), (rank, algorithm), values in product(
                enumerate(case.problems), enumerate(algorithms), product(*case.settings.values())
            ):
                settings = dict(zip(case.settings, values))
                labels = {"case": number + 1, "problem": _label(source, place)} | (
                    {"algorithm": _label(algorithm, rank)} if algorithm else {}
                )
                labels |= {
                    key: value
                    if isinstance(value, str | int | float)
                    else _label(value, case.settings[key].index(value))
                    for key, value in settings.items()
                }
                population, factor = settings.pop("population", None), settings.pop("population_factor", 1)
                _check(case, algorithm, settings, population, factor)
                if case.kind in ("compare", "kl") and "size" in settings:
                    settings["sizes"] = (settings.pop("size"),)
                for seed in range(case.seed, case.seed + case.runs):
                    instance = source.replace("{seed}", str(seed)) if isinstance(source, str) else source
                    if (key := (number, place, instance if isinstance(source, str) else None)) not in problems:
                        problems[key] = self._problem(case, instance)
                    problem, n = problems[key]
                    if population == "minimal" and case.target is None and not isinstance(problem.function, ADF):
                        raise InputError(f"a minimal population for {source} needs a target")
                    job = Job(case.kind, problem, seed, algorithm, settings)
                    runs.append(_Run(case, labels | {"n": n, "seed": seed}, job, population, factor))
        return runs

    def run(
        self,
        store: PathLike | None = None,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: bool = False,
        quick: bool = False,
    ) -> StudyResult:
        """Run on `workers` processes (all cores by default), or on the Dask cluster whose `scheduler` is given.

        With a `store`, each run goes into that SQLite file as it finishes, and is not run again. `quick` makes three
        runs of each, of the cases marked quick if there are any.
        """
        runs, count = self._planned(quick), workers and whole_number("workers", workers)
        with closing(Store(store)) as opened:
            pool = Workers(opened, count, scheduler, progress)
            facts = _with_populations(runs, _targets(runs, pool), pool)
            ready = {
                index: _final_job(run, own) for index, (run, own) in enumerate(zip(runs, facts)) if "error" not in own
            }
            outcomes = dict(zip(ready, pool.outcomes(list(ready.values()), "runs")))
        rows = []
        for index, (run, own) in enumerate(zip(runs, facts)):
            outcome = dict(outcomes.get(index, {}))
            known = {key: value for key, value in own.items() if key != "target"} | {
                f"paper_{k}": v for k, v in run.case.paper.items()
            }
            if "population" in known and (run.population == "minimal" or run.factor != 1):
                known["population_used"] = known["population"]
            known.pop("population", None)
            rows += [run.labels | known | part | outcome for part in outcome.pop("rows", [{}])]
        labels = dict.fromkeys(key for run in runs for key in run.labels if key != "seed")
        return StudyResult.of_rows(self.title, self.description, rows, list(labels))


def _check(case: Case, algorithm: Any, settings: dict[str, Any], population: Any, factor: Any) -> None:
    if case.kind == "optimize":
        built = named_algorithm(algorithm, **settings)
        needs_terms = isinstance(built, Annealing | ExactSearch) or (
            isinstance(built, FDA) and built.factorization is None
        )
        if case.black_box and needs_terms:
            raise InputError(f"{algorithm} needs the function's structure, which black_box hides")
        real_number("population_factor", factor, 1e-9)
        if population is not None:
            with_population(
                built, 2 if population == "minimal" else whole_number('population, unless "minimal",', population)
            )
        return
    names = [name.replace("sizes", "size") for name in list(inspect.signature(_ANALYSES[case.kind]).parameters)[1:]]
    for key in case.settings:
        one_of(f"a setting of kind {case.kind}", key, [name for name in names if name not in ("seed", "repeats")])
        real_number(key, settings[key])


def _targets(runs: list[_Run], pool: Workers) -> list[dict[str, Any]]:
    """For each run its target, with larger being better: the study's, or else the problem's optimum."""
    facts: list[dict[str, Any]] = [{"target": None} for _ in runs]
    unknown = {}
    for index, run in enumerate(runs):
        function = run.job.problem.function
        if run.case.target is not None:
            facts[index]["target"] = getattr(function, "file_value", float)(run.case.target)
        elif run.case.kind == "optimize" and isinstance(function, ADF):
            unknown[index] = Job("optimum", run.job.problem)
    for index, outcome in zip(unknown, pool.outcomes(list(unknown.values()), "optima")):
        facts[index] = dict(outcome)
    return facts


def _limits(run: _Run, facts: dict[str, Any]) -> dict[str, Any]:
    return {"target": facts["target"], "max_evaluations": run.case.max_evaluations, "max_seconds": run.case.max_seconds}


def _with_populations(runs: list[_Run], facts: list[dict[str, Any]], pool: Workers) -> list[dict[str, Any]]:
    sizings = {}
    for index, (run, own) in enumerate(zip(runs, facts)):
        if run.population == "minimal" and "error" not in own:
            options = _limits(run, own) | {"failure_rate": run.case.failure_rate, "runs": run.case.sizing_runs}
            sizings[index] = replace(run.job, kind="sizing", seed=run.case.seed, options=options)
        elif run.population is not None:
            own["population"] = run.population
    for index, outcome in zip(sizings, pool.outcomes(list(sizings.values()), "populations")):
        facts[index] |= outcome
    for run, own in zip(runs, facts):
        if isinstance(own.get("population"), int):
            own["population"] = max(round(own["population"] * run.factor), 1)
    return facts


def _final_job(run: _Run, facts: dict[str, Any]) -> Job:
    if run.case.kind != "optimize":
        return run.job
    return replace(
        run.job, options=_limits(run, facts) | {"population": facts.get("population"), "accuracy": run.case.accuracy}
    )
