"""Algorithms as the command line and study files name them, such as lfda:population=3500,selection=tournament(4)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pgeda._core.calls import call, parse_call
from pgeda._core.checks import one_of
from pgeda.search.auto import Auto
from pgeda.search.eda.algorithms import BOA, FDA, HBOA, LFDA, UMDA
from pgeda.search.eda.fgeda import FGEDA
from pgeda.search.eda.local_search import HillClimber, SubstructuralSearch
from pgeda.search.eda.replacement import Elitist, ReplaceWorst, RestrictedTournament
from pgeda.search.eda.selection import Tournament, Truncation
from pgeda.search.eda.surrogate import Surrogate
from pgeda.search.known import Annealing, ExactSearch
from pgeda.search.protocol import Algorithm
from pgeda.theory.schedules import SDS, Boltzmann

ALGORITHMS: dict[str, Callable[..., Algorithm]] = {
    "auto": Auto,
    "exact": ExactSearch,
    "annealing": Annealing,
    "umda": UMDA,
    "fda": FDA,
    "lfda": LFDA,
    "boa": BOA,
    "hboa": HBOA,
    "fgeda": FGEDA,
}
_PARTS: dict[str, dict[str, Callable[..., Any]]] = {
    "selection": {"truncation": Truncation, "tournament": Tournament, "boltzmann": Boltzmann, "sds": SDS},
    "replacement": {"elitist": Elitist, "full": lambda: Elitist(0), "worst": ReplaceWorst, "rtr": RestrictedTournament},
    "local_search": {"hill": HillClimber, "substructural": SubstructuralSearch},
    "surrogate": {"surrogate": Surrogate},
}


def _built(kind: str, choices: dict[str, Callable[..., Any]], spec: str, **more: Any) -> Any:
    name, arguments, settings = parse_call(spec)
    one_of(kind, name, choices)
    return call(name, choices[name], arguments, _with_parts(settings | more))


def _with_parts(settings: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null, so "none" stands for it, except where that is a choice of its own."""
    built = {
        key: _built(key, _PARTS[key], str(value))
        for key, value in settings.items()
        if key in _PARTS and isinstance(value, str | int | float | list | dict) and value != "none"
    }
    return (
        settings
        | built
        | {key: "none" if key == "correction" else None for key, value in settings.items() if value in ("none", None)}
    )


def named_algorithm(algorithm: Any, **settings: Any) -> Algorithm:
    if algorithm is None or isinstance(algorithm, str):
        return _built("algorithm", ALGORITHMS, algorithm or "auto", **settings)
    if isinstance(algorithm, type) or not hasattr(algorithm, "start"):
        raise TypeError(f"algorithm must be a name or an object such as pgeda.LFDA(), not {algorithm!r}")
    return call(repr(algorithm), lambda: replace(algorithm, **_with_parts(settings)), [], {}) if settings else algorithm
