"""pgeda learn."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, Context, Option

from pgeda._core.errors import InputError
from pgeda.cli.reports import check_report_name, repeating_command
from pgeda.cli.shared import Json, Seed, check_outputs, print_fields, print_json
from pgeda.cli.tables import BinChoices, TableOptions, Weights, bins_option, column_facts, column_lines, reads_a_table

if TYPE_CHECKING:
    from pgeda.models.adf import ADF
    from pgeda.models.network import Network
    from pgeda.models.observations import Observations

_MOST_LISTED = 60  # Arcs or scopes in the plain output. A longer list would push the summary off the screen.
_REPORTED = ("rows", "counted_as", "score_name", "score", "origin")  # The page counts the rest for itself.
_ON_ARROWS = "Arrows show dependence, and not cause. --require 'a->b' fixes a direction that you know."


class _Learned(NamedTuple):
    """A model, what to say about it, and a line for each of its arcs or scopes."""

    model: "ADF | Network"
    fields: dict[str, object]
    lines: list[str]


@reads_a_table
def learn(
    context: Context,
    table: Annotated[Path, Argument(help="A CSV file or a workbook, with a column for each variable.")],
    model: Annotated[str, Option(help="bn for a Bayesian network, fg for a factor graph.")] = "bn",
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save as .json or .uai; a network also as .bif or .xmlbif.")
    ] = None,
    score: Annotated[str, Option(help="A network's score: bic, k2 or bdeu.")] = "bic",
    max_parents: Annotated[
        int | None, Option(help="A network's cap on parents. By default the score bounds them.")
    ] = None,
    require: Annotated[list[str] | None, Option(help="An arc that a network must have, as 'a->b'.")] = None,
    forbid: Annotated[list[str] | None, Option(help="An arc that a network must not have.")] = None,
    seed: Seed = 0,
    weights: Weights = None,
    bins: BinChoices = None,
    report: Annotated[Path | None, Option(help="Write the explorer, an HTML page of the model.")] = None,
    as_json: Json = False,
    *,
    options: TableOptions,
) -> None:
    """Learn a Bayesian network or a factor graph from a table."""
    from pgeda._core.checks import one_of
    from pgeda.io.files import check_model_destination, looks_like_problem, save_model
    from pgeda.io.tables import NOTES
    from pgeda.io.text import naming
    from pgeda.models.reading import read_frame

    model = model.lower()
    one_of("--model", model, ["bn", "fg"])
    if model == "fg" and (require or forbid):
        raise InputError("a factor graph has no arcs to require or forbid")
    check_outputs([table], output, report)
    check_report_name(report)
    if output:
        check_model_destination(output, is_network=model == "bn")
    if options.header is None and looks_like_problem(table):
        raise InputError(f"{table} is a model or a problem, and no table. If it is one, give --header or --no-header")
    frame = options.read(table)
    with naming(table):
        reading = read_frame(frame, weights=weights, bins=bins_option(bins))
    rows = reading.observations
    if model == "bn":
        learned = _network(rows, score, max_parents, require or [], forbid or [], seed)
    else:
        learned = _factor_graph(rows, seed)
    if output:
        save_model(learned.model, output)
    fields = {"model": model, "rows": rows.size}
    if weights is not None:
        fields["counted_as"] = round(rows.total)
    fields |= {"variables": len(rows.variables), **learned.fields}
    notes = [*frame.attrs.get(NOTES, ()), *reading.remarks]
    if as_json:
        print_json(
            fields
            | {
                "columns": [column_facts(column, rows.weights) for column in reading.columns],
                "notes": notes,
                "output": output,
            }
        )
    else:
        _print_summary(fields | {"saved_as": output}, learned.lines)
        if fields.get("arcs"):
            print(_ON_ARROWS)
        _print_section("columns, with the rows in each state", column_lines(reading))
        _print_section("notes", notes)
    if report:
        listings = {"How each column was read, with the rows in each state": column_lines(reading), "Notes": notes}
        _write_report(report, str(table), learned.model, fields, listings, repeating_command(context, seed))


def _write_report(
    path: Path,
    title: str,
    model: "ADF | Network",
    fields: dict[str, object],
    listings: dict[str, list[str]],
    command: str,
) -> None:
    from pgeda.report.explorer.model_page import model_page
    from pgeda.report.explorer.page import write_explorer

    page = model_page(model, title)
    page.facts = {name.replace("_", " "): fields[name] for name in _REPORTED if fields.get(name) is not None}
    page.listings = listings
    page.command = command
    write_explorer(page, path)


def _arc(text: str) -> tuple[str, str]:
    parent, arrow, child = text.partition("->")
    if not arrow:
        raise InputError(f"an arc is written 'parent->child', not {text!r}")
    return parent.strip(), child.strip()


def _network(
    rows: "Observations", score: str, max_parents: int | None, require: list[str], forbid: list[str], seed: int | None
) -> _Learned:
    from pgeda._core.checks import random_generator
    from pgeda.learning.counts.sample import Sample
    from pgeda.learning.incomplete.networks import network_from
    from pgeda.learning.networks.search import arc_rules, learn_network, score_of

    required = [_arc(text) for text in require]
    forbidden = [_arc(text) for text in forbid]
    rules = arc_rules(rows.variables, None, required, forbidden)
    search = partial(learn_network, max_parents=max_parents, score=score, rules=rules, seed=seed)
    network = network_from(rows, search, random_generator(seed))
    names = rows.variables.names
    arcs = [(names[parent], names[child]) for child, parents in enumerate(network.parents) for parent in parents]
    value = score_of(Sample.of_observations(rows), network.parents, score) if rows.is_missing is None else None
    fields: dict[str, object] = {"score_name": score.lower(), "score": value, "arcs": arcs}
    return _Learned(network, fields, [f"{parent} -> {child}" for parent, child in arcs])


def _factor_graph(rows: "Observations", seed: int | None) -> _Learned:
    from pgeda._core.checks import random_generator
    from pgeda.learning.factor_graphs.default import learn_factors
    from pgeda.learning.incomplete.any_learner import learned_from

    graph, origin = learned_from(rows, partial(learn_factors, seed=seed), random_generator(seed))
    names = rows.variables.names
    scopes = [[names[variable] for variable in scope] for scope in graph.scopes]
    lines = [", ".join(map(str, scope)) for scope in scopes]
    return _Learned(graph, {"origin": origin, "parameters": graph.parameters, "scopes": scopes}, lines)


def _print_section(title: str, lines: list[str]) -> None:
    if lines:
        print("\n".join(["", title, *(f"  {line}" for line in lines)]))


def _print_summary(fields: dict[str, object], lines: list[str]) -> None:
    summary = {}
    for name, value in fields.items():
        summary[name.replace("_", " ")] = len(value) if isinstance(value, list) else value
    print_fields(summary)
    shown = lines[:_MOST_LISTED]
    if len(lines) > _MOST_LISTED:
        shown.append("... (--json has all)")
    print("\n".join(f"  {line}" for line in shown))
