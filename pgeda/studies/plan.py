"""From the keys of a study to its runs. Whatever is wrong with them is named here, before anything runs."""

import inspect
import re
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import reduce
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pgeda._core.calls import check_settings
from pgeda._core.checks import one_of, real_number, require_distinct, whole_number
from pgeda._core.errors import InputError
from pgeda.analysis.comparison import compare
from pgeda.interop.coerce import as_adf
from pgeda.interop.functions import as_function
from pgeda.models.adf import ADF
from pgeda.search.eda.algorithms import FDA
from pgeda.search.known import Annealing, ExactSearch
from pgeda.search.named import named_algorithm
from pgeda.studies.jobs import Job, time_learn_fg
from pgeda.studies.problem import Problem
from pgeda.studies.sizing import with_population
from pgeda.theory.sample_size import kl_against_sample_size

Several = Annotated[
    list[Any],
    BeforeValidator(lambda value: list(value) if isinstance(value, list | tuple) else [value]),
    Field(min_length=1),
]
_ANALYSES: dict[str, Callable[..., object]] = {
    "compare": compare,
    "kl": kl_against_sample_size,
    "learn_fg": time_learn_fg,
}
_NO_SETTINGS = ("seed", "repeats", "each", "progress")  # The study decides these arguments of an analysis.
_MOST_RUNS = 1_000_000  # Each is planned in memory.
_SEED_LIMIT = 2**62  # SQLite's integers have 64 bits.
_LEAST_POPULATION_FACTOR = 1e-9  # Any that is positive.


class Case(BaseModel):
    """The keys of a study. Each of its `cases` has them too, and takes the study's value for any that it omits."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    kind: Literal["optimize", "compare", "kl", "learn_fg"] = "optimize"
    problems: Several | None = None
    algorithms: Several = ["auto"]
    settings: dict[str, Several] = {}
    runs: int = Field(default=10, ge=1, le=_MOST_RUNS)
    seed: int = Field(default=0, ge=0, lt=_SEED_LIMIT)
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
class Instance:
    """A problem, with what its runs need to know of it.

    `target` has larger being better. It is the case's, or the stated optimum of an ADF, or None.
    """

    problem: Problem
    n: int
    is_adf: bool
    target: float | None


@dataclass(frozen=True)
class Configuration:
    """An algorithm with one value for each setting. The population is apart, since a study may have to find it."""

    algorithm: object
    settings: dict[str, Any]
    population: int | str | None
    population_factor: float
    labels: dict[str, object]


@dataclass(frozen=True)
class Run:
    """A row to be. Its job lacks the target and the population."""

    case: Case
    instance: Instance
    configuration: Configuration
    labels: dict[str, object]
    job: Job


def plan(cases: Sequence[Case], folder: str) -> list[Run]:
    """The runs of some cases, whose relative paths start from the absolute `folder`."""
    call = uuid.uuid4().hex
    runs = []
    for number, case in enumerate(cases, 1):
        if case.problems is None:
            raise InputError("problems: name at least one")
        for name, listed in ({"problems": case.problems, "algorithms": case.algorithms} | case.settings).items():
            require_distinct(name, [value for value in listed if isinstance(value, str | int | float)])
        configurations = list(_configurations(case))
        for position, source in enumerate(case.problems):
            instances = _instances(case, source, folder, call)
            for configuration, (seed, instance) in product(configurations, instances.items()):
                if configuration.population == "minimal" and case.target is None and not instance.is_adf:
                    raise InputError(f"a minimal population for {source} needs a target")
                labels = {"case": number, "problem": _label(source, position)} | configuration.labels
                labels |= {"n": instance.n, "seed": seed}
                job = Job(case.kind, instance.problem, seed, configuration.algorithm, configuration.settings)
                runs.append(Run(case, instance, configuration, labels, job))
    return runs


def _label(thing: object, position: int) -> str:
    """Objects are numbered, since two can have one name."""
    if isinstance(thing, str):
        return thing
    name = getattr(thing, "__name__", None) or repr(thing)
    return f"{position + 1}: " + re.sub(r" at 0x\w+", "", name)


def _instances(case: Case, source: object, folder: str, call: str) -> dict[int, Instance]:
    """The problem of each seed."""
    seeds = range(case.seed, case.seed + case.runs)
    if isinstance(source, str) and "{seed}" in source:
        return {seed: _instance(case, source.replace("{seed}", str(seed)), folder, call) for seed in seeds}
    return dict.fromkeys(seeds, _instance(case, source, folder, call))


def _instance(case: Case, source: object, folder: str, call: str) -> Instance:
    if isinstance(source, str) and source.startswith("__main__:"):  # No other process can import it.
        source = _from_main(source)
    named = source if isinstance(source, str) or callable(source) else as_adf(source)
    problem = Problem(named, case.format, folder, call, case.n, case.cardinalities, case.black_box)
    function = problem.function
    if isinstance(function, ADF):
        target = function.optimum if case.target is None else function.file_value(case.target)
        return Instance(problem, function.n, is_adf=True, target=target)
    n = len(as_function(function, case.n, case.cardinalities).variables)
    if case.kind != "optimize" or case.accuracy:
        raise InputError(f"{source} is a black box, and this study needs the function's structure")
    return Instance(problem, n, is_adf=False, target=case.target)


def _from_main(spec: str) -> object:
    try:
        return reduce(getattr, spec.removeprefix("__main__:").split("."), sys.modules["__main__"])
    except AttributeError as error:
        raise InputError(f"cannot load {spec}: {error}") from None


def _configurations(case: Case) -> Iterator[Configuration]:
    algorithms = case.algorithms if case.kind == "optimize" else [None]
    choices = [list(enumerate(values)) for values in case.settings.values()]
    for (rank, algorithm), *chosen in product(enumerate(algorithms), *choices):
        labels: dict[str, object] = {"algorithm": _label(algorithm, rank)} if algorithm else {}
        settings = {}
        for key, (position, value) in zip(case.settings, chosen):
            settings[key] = value
            labels[key] = value if isinstance(value, str | int | float) else _label(value, position)
        if case.kind != "optimize":
            _check_analysis(case.kind, settings)
        if case.kind in ("compare", "kl") and "size" in settings:
            settings["sizes"] = (settings.pop("size"),)
        population = settings.pop("population", None)
        factor = settings.pop("population_factor", 1)
        configuration = Configuration(algorithm, settings, population, factor, labels)
        if case.kind == "optimize":
            _check_algorithm(configuration, case.black_box)
        yield configuration


def _check_algorithm(configuration: Configuration, black_box: bool) -> None:
    algorithm = configuration.algorithm
    if configuration.settings and not isinstance(algorithm, str | type | None):
        if not is_dataclass(algorithm):
            raise InputError(f"{algorithm!r} has no settings, since it is not a dataclass")
        for key in configuration.settings:
            one_of(f"a setting of {algorithm!r}", key, [field.name for field in fields(algorithm)])
        # A text, such as "none" or "tournament(4)", is translated when the algorithm is built.
        typed = {key: value for key, value in configuration.settings.items() if not isinstance(value, str)}
        check_settings(repr(algorithm), type(algorithm), [], typed)
    built = named_algorithm(algorithm, **configuration.settings)
    needs_terms = isinstance(built, Annealing | ExactSearch) or (isinstance(built, FDA) and built.factorization is None)
    if black_box and needs_terms:
        raise InputError(f"{algorithm} needs the function's structure, which black_box hides")
    real_number("population_factor", configuration.population_factor, _LEAST_POPULATION_FACTOR)
    if configuration.population == "minimal":
        with_population(built, 2)  # Any size shows whether there is a population to set.
    elif configuration.population is not None:
        with_population(built, whole_number('population, unless "minimal",', configuration.population))


def _check_analysis(kind: str, settings: dict[str, Any]) -> None:
    _, *parameters = inspect.signature(_ANALYSES[kind]).parameters
    names = [name.replace("sizes", "size") for name in parameters if name not in _NO_SETTINGS]
    for key, value in settings.items():
        one_of(f"a setting of kind {kind}", key, names)
        if key != "learners":
            real_number(key, value)
