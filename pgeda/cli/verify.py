"""pgeda verify."""

from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pgeda._core.checks import one_of
from pgeda.cli.shared import (
    Evidence,
    Format,
    Instance,
    Json,
    Sense,
    announce_evidence,
    check_outputs,
    numbers,
    print_json,
)

if TYPE_CHECKING:
    from pgeda.models.adf import ADF

_FIGURE_SUFFIXES = [".pdf", ".png", ".svg"]
_JSON_FIELDS = [
    "is_exact",
    "reasons",
    "kl",
    "optimum_probability",
    "is_consistent",
    "keeps_conditionals",
    "rip_order",
    "by_beta",
]


def verify(
    problem: Annotated[str, Argument(help="A file, or a built-in such as loop.")],
    factorization: Annotated[
        str, Option(help="junction_tree, merger, best, grid, scopes, or sets by name, or from 0: '0,1;1,2;2,3,0'.")
    ] = "junction_tree",
    beta: Annotated[list[str] | None, Option(help="One beta, or several with commas; 1 by default.")] = None,
    max_clique: Annotated[int | None, Option(help="The most variables in a set.")] = None,
    format: Format = None,
    sense: Sense = None,
    instance: Instance = None,
    evidence: Evidence = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the network as .bif, .xmlbif or .json.")] = None,
    figure: Annotated[Path | None, Option(help="Draw the sets to a .pdf, .png or .svg file.")] = None,
    as_json: Json = False,
) -> None:
    """Check a factorization against the factorization theorem."""
    from pgeda.io.files import check_model_destination, save_model
    from pgeda.io.text import content_suffix
    from pgeda.studies.named_problems import named_problem
    from pgeda.theory import verification

    check_outputs([problem, evidence], output, figure)
    if figure:
        one_of("the ending of --figure", content_suffix(figure), _FIGURE_SUFFIXES)
    if output:
        check_model_destination(output, is_network=True)
    function = named_problem(problem, format, sense, instance, evidence)
    announce_evidence(function.convention.description)
    lists_sets = "," in factorization or ";" in factorization
    method = _sets(factorization, function) if lists_sets else factorization.lower()
    found = verification.verify(function, method, numbers("--beta", beta or ["1"]), max_clique)
    if figure:
        from pgeda.report.figures.theory import save_factorization

        save_factorization(found, figure)
    _ = found.kl  # A function that cannot be measured ends the command with an error.
    if as_json:
        fields = {name: getattr(found, name) for name in _JSON_FIELDS}
        sets = found.factorization.table(histories=False).join(found.errors)
        print_json(fields | {"is_proved_best": found.factorization.is_proved_best, "sets": sets})
    else:
        print(found)
    if output:
        save_model(found.network, output)


def _sets(text: str, function: "ADF") -> list[list[Hashable]]:
    """The sets in a text such as '0,1;1,2'. A number is a position, unless the report calls a variable so."""
    name_of = {function.convention.label(function.variables, place): name for place, name in enumerate(function.names)}
    sets = []
    for part in text.split(";"):
        if part.strip():
            words = [word.strip() for word in part.split(",")]
            sets.append([name_of.get(word, int(word) if word.isdecimal() else word) for word in words])
    return sets
