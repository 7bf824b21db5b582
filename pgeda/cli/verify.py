"""pgeda verify."""

from collections.abc import Hashable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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
        str, Option(help="junction_tree, merger, grid, scopes, or sets such as '0,1;1,2;2,3,0'.")
    ] = "junction_tree",
    beta: Annotated[list[str] | None, Option(help="One beta, or several with commas; 1 by default.")] = None,
    max_clique: Annotated[int | None, Option(help="The most variables in a set.")] = None,
    format: Format = None,
    sense: Sense = None,
    instance: Instance = None,
    evidence: Evidence = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the network as .bif, .xmlbif or .json.")] = None,
    as_json: Json = False,
) -> None:
    """Check a factorization against the factorization theorem."""
    from pgeda.io.files import check_model_destination, save_model
    from pgeda.studies.named_problems import named_problem
    from pgeda.theory import verification
    from pgeda.theory.factorization import factorize

    check_outputs([problem, evidence], output)
    if output:
        check_model_destination(output, is_network=True)
    function = named_problem(problem, format, sense, instance, evidence)
    announce_evidence(function.convention.description)
    lists_sets = "," in factorization or ";" in factorization
    method = _sets(factorization, function.names) if lists_sets else factorization.lower()
    chosen = factorize(function, method, max_clique)
    found = verification.verify(function, chosen, numbers("--beta", beta or ["1"]))
    if as_json:
        fields = {name: getattr(found, name) for name in _JSON_FIELDS}
        print_json(fields | {"sets": found.table})
    else:
        print(found)
    if output:
        save_model(found.network, output)


def _sets(text: str, names: list[Hashable]) -> list[list[int | str]]:
    """The sets in a text such as '0,1;1,2'. A number is a position, unless it is a variable's name."""
    sets = []
    for part in text.split(";"):
        if part.strip():
            words = [word.strip() for word in part.split(",")]
            sets.append([int(word) if word.isdecimal() and word not in names else word for word in words])
    return sets
