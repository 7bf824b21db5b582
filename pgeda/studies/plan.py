"""From the keys of a study to its runs. Whatever is wrong with them is named here, before anything runs."""

import inspect
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from itertools import product
from typing import Any, TypeAlias

from pgeda._core.calls import check_settings
from pgeda._core.checks import one_of, real_number, require_distinct, whole_number
from pgeda._core.errors import InputError
from pgeda.analysis.comparison import compare
from pgeda.search.eda.algorithms import FDA
from pgeda.search.known import Annealing, ExactSearch
from pgeda.search.named import named_algorithm
from pgeda.studies.cases import Case
from pgeda.studies.instances import Entrant, Instance, entrants, pool_families
from pgeda.studies.jobs import Job, as_algorithm, time_learn_fg
from pgeda.studies.labels import labelled
from pgeda.studies.named_code import resolved, with_code
from pgeda.studies.recording import recorders
from pgeda.studies.sizing import with_population
from pgeda.theory.sample_size import kl_against_sample_size

Choice: TypeAlias = tuple[Any, object]  # A label, and what it stands for.

_ANALYSES: dict[str, Callable[..., object]] = {
    "compare": compare,
    "kl": kl_against_sample_size,
    "learn_fg": time_learn_fg,
}
_NO_SETTINGS = ("seed", "repeats", "each", "progress")  # The study decides these arguments of an analysis.
_LEAST_POPULATION_FACTOR = 1e-9  # Any that is positive.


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
    family: str
    job: Job


def plan(cases: Sequence[Case], folder: str) -> list[Run]:
    """The runs of some cases, whose relative paths start from the absolute `folder`."""
    call = uuid.uuid4().hex
    if not any(case.families for case in cases) and any(case.sizes or case.targets for case in cases):
        raise InputError("`sizes` and `targets` belong to `families`, which are functions of the size")
    problems = [entrants(case, folder, call) for case in cases]
    pool_families([entrant for own in problems for entrant in own])
    runs: list[Run] = []
    for number, (case, own) in enumerate(zip(cases, problems), 1):
        _check_keys(case)
        runs += _runs(case, number, own, folder, call)
    return runs


def _check_keys(case: Case) -> None:
    for name, listed in ({"algorithms": case.algorithms, "budgets": case.budgets or []} | case.settings).items():
        require_distinct(name, [label for label, _ in labelled(listed)])
    if case.budgets and case.kind != "optimize":
        raise InputError(f"a study of kind {case.kind} has no evaluations to budget")
    if case.budgets and case.max_evaluations and max(case.budgets) > case.max_evaluations:
        raise InputError(f"budgets: {max(case.budgets):,} is beyond max_evaluations, {case.max_evaluations:,}")


def _runs(case: Case, number: int, problems: list[Entrant], folder: str, call: str) -> Iterator[Run]:
    configurations = list(_configurations(case, folder, call))
    record = recorders(case, folder, call)
    needs_structure = any(recorder.needs_structure for recorder in record.values())
    for entrant, configuration in product(problems, configurations):
        for seed, instance in entrant.instances.items():
            if needs_structure and not instance.is_adf:
                raise InputError(f"{entrant.label} is a black box, and this study needs the function's structure")
            if configuration.population == "minimal" and instance.target is None and not instance.is_adf:
                raise InputError(f"a minimal population for {entrant.label} needs a target")
            labels = {"case": number, "problem": entrant.label} | configuration.labels
            labels |= {"n": instance.n, "seed": seed}
            job = Job(case.kind, instance.problem, seed, configuration.algorithm, configuration.settings, record=record)
            yield Run(case, instance, configuration, labels, entrant.family, job)


def _has_setting(algorithm: object, key: str) -> bool:
    built = named_algorithm(as_algorithm(algorithm))
    needed = "population" if key == "population_factor" else key
    return is_dataclass(built) and any(field.name == needed for field in fields(built))


def _combinations(
    algorithms: list[Choice], settings: dict[str, list[Choice]]
) -> Iterator[tuple[Any, object, dict[str, Choice]]]:
    """Each algorithm with each combination of its own settings. One that none has goes to all, to be refused."""
    takers = {
        key: [name for name, algorithm in algorithms if name and _has_setting(algorithm, key)] for key in settings
    }
    for name, algorithm in algorithms:
        own = [key for key in settings if name in takers[key] or not takers[key]]
        for chosen in product(*(settings[key] for key in own)):
            yield name, algorithm, dict(zip(own, chosen))


def _configurations(case: Case, folder: str, call: str) -> Iterator[Configuration]:
    def choices(things: Any) -> list[Choice]:
        return [(label, with_code(thing, folder, call)) for label, thing in labelled(things)]

    algorithms: list[Choice] = choices(case.algorithms) if case.kind == "optimize" else [(None, None)]
    offered = {key: choices(values) for key, values in case.settings.items()}
    for name, algorithm, chosen in _combinations(algorithms, offered):
        labels: dict[str, object] = {"algorithm": name} if name else {}
        labels |= {key: label for key, (label, _) in chosen.items()}
        settings: dict[str, Any] = {key: value for key, (_, value) in chosen.items()}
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
    algorithm = as_algorithm(configuration.algorithm)
    label = configuration.labels.get("algorithm")
    settings = {key: resolved(value) for key, value in configuration.settings.items()}
    if settings and not isinstance(algorithm, str | type | None):
        if not is_dataclass(algorithm):
            raise InputError(f"{label} has no settings, since it is not a dataclass")
        for key in settings:
            one_of(f"a setting of {label}", key, [field.name for field in fields(algorithm)])
        # A text, such as "none" or "tournament(4)", is translated when the algorithm is built.
        typed = {key: value for key, value in settings.items() if not isinstance(value, str)}
        check_settings(str(label), type(algorithm), [], typed)
    built = named_algorithm(algorithm, **settings)
    needs_terms = isinstance(built, Annealing | ExactSearch) or (isinstance(built, FDA) and built.factorization is None)
    if black_box and needs_terms:
        raise InputError(f"{label} needs the function's structure, which black_box hides")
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
