"""pgeda verify, compare, learn and sample."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pgeda._core.errors import InputError
from pgeda.cli.shared import (
    Case,
    Evidence,
    Format,
    Header,
    Instance,
    Json,
    Seed,
    Sense,
    check_outputs,
    numbers,
    print_fields,
    print_json,
)

_MOST_LISTED = 60


def _announce_evidence(function: Any) -> None:
    """A UAI problem takes the evidence beside it, and that must not go unsaid."""
    if "evidence" in function.convention.description:
        print(f"pgeda: the function is {function.convention.description}", file=sys.stderr)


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
    from pgeda.theory.factorization import factorize
    from pgeda.theory.verification import verify

    check_outputs([problem, evidence], output)
    if output:
        check_model_destination(output, is_network=True)
    function, method = named_problem(problem, format, sense, instance, evidence), factorization.lower()
    _announce_evidence(function)
    sets: Any = [[word.strip() for word in part.split(",")] for part in factorization.split(";") if part.strip()]
    sets = [
        [int(word) if word.isdecimal() and word not in function.variables.names else word for word in part]
        for part in sets
    ]
    chosen = factorize(function, sets if {",", ";"} & set(method) else method, max_clique)
    found = verify(function, chosen, numbers("--beta", beta or ["1"]))
    if as_json:
        names = [
            "is_exact",
            "reasons",
            "kl",
            "optimum_probability",
            "is_consistent",
            "keeps_conditionals",
            "rip_order",
            "by_beta",
        ]
        print_json({name: getattr(found, name) for name in names} | {"sets": found.table})
    else:
        print(found)
    if output:
        save_model(found.network, output)


def compare(
    source: Annotated[
        str, Argument(metavar="PROBLEM_OR_TABLE", help="A problem file, a built-in such as ising:4, or a table.")
    ],
    sizes: Annotated[str, Option(help="A problem's sample sizes, with commas.")] = "300,3000,30000",
    beta: Annotated[float, Option(help="A problem's beta.")] = 1.0,
    repeats: Annotated[int, Option(help="Samples of each size, or folds of a table.")] = 3,
    seed: Seed = 0,
    format: Annotated[str | None, Option("--format", help="table, or a problem's format.")] = None,
    instance: Instance = None,
    header: Header = None,
    case: Case = None,
    figure: Annotated[Path | None, Option(help="Draw a problem's KL against N, as .png, .svg or .pdf.")] = None,
    as_json: Json = False,
) -> None:
    """Compare Bayesian-network with factor-graph learning."""
    from pgeda.analysis.comparison import compare
    from pgeda.io.files import looks_like_problem
    from pgeda.io.tables import read_table
    from pgeda.report.tables import format_table
    from pgeda.studies.named_problems import named_problem

    check_outputs([source], figure)
    is_table = format == "table" or (format is None and Path(source).is_file() and not looks_like_problem(source))
    if figure and (is_table or figure.suffix.lower() not in (".png", ".svg", ".pdf")):
        raise InputError("--figure draws a problem's KL, not a table's, and takes a .png, .svg or .pdf file")
    subject = read_table(source, header, case) if is_table else named_problem(source, format, instance=instance)
    if not is_table:
        _announce_evidence(subject)
    table = compare(subject, numbers("--sizes", [sizes], int), beta=beta, repeats=repeats, seed=seed)
    print_json({"rows": table}) if as_json else print(format_table(table), end="")
    if figure:
        from pgeda.report.figures import kl_against_size
        from pgeda.report.pages import save_figure

        save_figure(lambda axes: kl_against_size(table, axes), figure)


def _arcs(texts: list[str] | None) -> list[tuple[str, str]]:
    for text in texts or []:
        if "->" not in text:
            raise InputError(f"an arc is written 'parent->child', not {text!r}")
    return [(parent.strip(), child.strip()) for parent, _, child in (text.partition("->") for text in texts or [])]


def learn(
    table: Annotated[Path, Argument(help="A CSV file of categorical columns.")],
    model: Annotated[str, Option(help="bn for a Bayesian network, fg for a factor graph.")] = "bn",
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save as .json or .uai; a network also as .bif or .xmlbif.")
    ] = None,
    score: Annotated[str, Option(help="A network's score: bic, k2 or bdeu.")] = "bic",
    max_parents: Annotated[int, Option(help="A network's cap on parents.")] = 4,
    require: Annotated[list[str] | None, Option(help="An arc that a network must have, as 'a->b'.")] = None,
    forbid: Annotated[list[str] | None, Option(help="An arc that a network must not have.")] = None,
    seed: Seed = 0,
    header: Header = None,
    case: Case = None,
    as_json: Json = False,
) -> None:
    """Learn a Bayesian network or a factor graph from a table."""
    from pgeda._core.checks import one_of
    from pgeda.io.files import check_model_destination, save_model
    from pgeda.io.tables import read_table
    from pgeda.io.text import naming
    from pgeda.learning.counts.sample import Sample
    from pgeda.learning.networks.bayesian import arc_rules, learn_network, score_of

    one_of("--model", model := model.lower(), ["bn", "fg"])
    if model == "fg" and (require or forbid):
        raise InputError("a factor graph has no arcs to require or forbid")
    check_outputs([table], output)
    if output:
        check_model_destination(output, model == "bn")
    frame = read_table(table, header, case)
    with naming(table):
        sample = Sample.of_frame(frame)
    names = sample.variables.names
    learned: Any
    fields: dict[str, Any] = {"model": model, "rows": len(sample), "variables": len(names)}
    if model == "bn":
        rules = arc_rules(sample.variables, None, _arcs(require), _arcs(forbid))
        learned = network = learn_network(sample, max_parents, score, rules=rules, seed=seed)
        arcs = [(names[parent], names[child]) for child, parents in enumerate(network.parents) for parent in parents]
        fields |= {"score_name": score.lower(), "score": score_of(sample, network, score), "arcs": arcs}
        lines = [f"{parent} -> {child}" for parent, child in arcs]
    else:
        from pgeda.learning.factor_graphs.default import learn_factors

        learned = graph = learn_factors(sample)
        fields |= {
            "parameters": graph.parameters,
            "scopes": [[names[variable] for variable in scope] for scope in graph.scopes],
        }
        lines = [", ".join(map(str, scope)) for scope in fields["scopes"]]
    if output:
        save_model(learned, output)
    if as_json:
        return print_json(fields | {"output": output})
    print_fields(
        {name.replace("_", " "): len(value) if isinstance(value, list) else value for name, value in fields.items()}
        | {"saved as": output}
    )
    print(
        *(f"  {line}" for line in lines[:_MOST_LISTED]),
        *["  ... (--json has all)"] * (len(lines) > _MOST_LISTED),
        sep="\n",
    )


def sample(
    model: Annotated[str, Argument(help="A model or problem file, or a built-in such as ising:5.")],
    size: Annotated[int, Option("--size", "-n", min=0, help="The number of rows.")] = 1000,
    seed: Seed = None,
    beta: Annotated[float, Option(help="Draw from the distribution to this power.")] = 1.0,
    format: Format = None,
    instance: Instance = None,
    evidence: Evidence = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A CSV file; by default the rows are printed.")
    ] = None,
) -> None:
    """Draw rows from a model, as CSV."""
    from pgeda.inference.distributions import sample
    from pgeda.io.files import read_model
    from pgeda.io.tables import format_csv
    from pgeda.io.writing import write_text
    from pgeda.studies.named_problems import named_problem

    check_outputs([model, evidence], output)
    is_plain = Path(model).is_file() and beta == 1 and evidence is None and instance is None
    distribution: Any
    if is_plain:
        distribution = read_model(model, format)
    else:  # Empty evidence keeps a neighbouring .evid file out.
        distribution = named_problem(model, format, None, instance, evidence or {}).scaled(beta)
    text = format_csv(sample(distribution, size, seed))
    write_text(output, text) if output else sys.stdout.write(text)
