"""pgeda's own JSON forms of an ADF and of a Bayesian network (docs/formats.md)."""

import json
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from pgeda._core.checks import one_of, real_number, whole_number
from pgeda._core.errors import InputError
from pgeda.models.adf import ADF, adf_over
from pgeda.models.cells import own_markers
from pgeda.models.convention import Convention
from pgeda.models.network import MERGE, ROW_SUM_TOLERANCE, Network, build_families
from pgeda.models.tables import Indicator, Table
from pgeda.models.variables import Variables

VERSION = 2  # It adds the key "missing". A file without that is written as version 1, which more programs read.
_ADF_FORMAT = "pgeda-adf"
_NETWORK_FORMAT = "pgeda-network"


def _plain(label: Hashable) -> object:
    """A name as JSON can hold it."""
    if isinstance(label, tuple):
        return [_plain(part) for part in label]
    if isinstance(label, np.number | np.bool_):
        label = label.item()
    is_finite_float = isinstance(label, float) and math.isfinite(label)
    return label if isinstance(label, str | int) or is_finite_float else str(label)


def _hashable(label: Any) -> Hashable:
    return tuple(map(_hashable, label)) if isinstance(label, list) else label


def _number(value: float) -> float | str:
    return value if value > -math.inf else "-inf"


def _document(kind: str, variables: Variables, **fields: object) -> str:
    described = [
        {"name": _plain(name), "states": [_plain(label) for label in labels]}
        for name, labels in zip(variables.names, variables.states)
    ]
    document = {"format": kind, "version": 1, "variables": described}
    if variables.markers:
        document |= {"version": VERSION, "missing": variables.markers}
    return json.dumps(document | fields, allow_nan=False, ensure_ascii=False) + "\n"


def format_adf(function: ADF) -> str:
    return _document(
        _ADF_FORMAT,
        function.variables,
        terms=[_format_term(scope, table) for scope, table in function],
        constant=_number(function.terms.constant),
        optimum=function.optimum,
        grid=function.grid,
        sense=function.convention.sense,
        description=function.convention.description,
    )


def _format_term(scope: tuple[int, ...], table: Table) -> dict[str, object]:
    if isinstance(table, Indicator):
        return {
            "scope": scope,
            "states": table.states,
            "value": _number(table.value),
            "otherwise": _number(table.otherwise),
        }
    return {"scope": scope, "table": [_number(value) for value in table.ravel().tolist()]}


def format_network(network: Network) -> str:
    families = []
    for child, parents in enumerate(network.parents):
        family: dict[str, object] = {"parents": parents, "rows": network.rows(child).tolist()}
        moves = network.moves(child)
        if moves:
            family["moves"] = moves
        families.append(family)
    return _document(_NETWORK_FORMAT, network.variables, families=families)


def parse_json(text: str) -> ADF | Network:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: {error.msg}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    try:
        return _model(document)
    except KeyError as error:
        raise InputError(f"the key {error} is missing") from None
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, OverflowError, IndexError) as error:
        raise InputError(f"a value has the wrong type ({error})") from None


def _model(document: dict[str, Any]) -> ADF | Network:
    one_of("format", document["format"], [_ADF_FORMAT, _NETWORK_FORMAT])
    if document["version"] not in range(1, VERSION + 1):
        raise InputError(f"the format version is {document['version']!r}, and this pgeda reads 1 to {VERSION}")
    states = [[_hashable(label) for label in variable["states"]] for variable in document["variables"]]
    names = [_hashable(variable["name"]) for variable in document["variables"]]
    markers = own_markers(document.get("missing"))
    variables = Variables([len(labels) for labels in states], names, states, markers)
    if document["format"] == _ADF_FORMAT:
        return _adf(document, variables)
    return _network(document, variables)


def _known_keys(what: str, mapping: dict[str, Any], keys: str) -> None:
    unknown = mapping.keys() - keys.split()
    if unknown:
        raise InputError(f"{what} has the unknown key {min(unknown)!r}")


def _shape(what: str, scope: list[int], sizes: list[int]) -> list[int]:
    if not all(type(variable) is int and 0 <= variable < len(sizes) for variable in scope):
        raise InputError(f"{what} names the variables {scope}, but they run from 0 to {len(sizes) - 1}")
    return [sizes[variable] for variable in scope]


def _adf(document: dict[str, Any], variables: Variables) -> ADF:
    _known_keys("the file", document, "format version variables missing terms constant optimum grid sense description")
    sizes = variables.cardinalities.tolist()
    tables = [_table(f"term {number}", term, sizes) for number, term in enumerate(document["terms"])]
    scopes = [term["scope"] for term in document["terms"]]
    function = adf_over(variables, scopes, tables, float(document.get("constant", 0)))
    usual = Convention()
    sense = str(document.get("sense", usual.sense))
    description = str(document.get("description", usual.description))
    function.convention = Convention(sense, description)
    one_of("sense", function.convention.sense, ["max", "min"])
    if document.get("optimum") is not None:
        function.optimum = real_number("optimum", document["optimum"])
    if document.get("grid") is not None:
        grid = [whole_number("a side of the grid", side) for side in document["grid"]]
        if len(grid) != 2 or grid[0] * grid[1] != function.n:
            raise InputError(f"a grid of {grid} does not hold {function.n} variables")
        function.grid = (grid[0], grid[1])
    return function


def _table(what: str, term: dict[str, Any], sizes: list[int]) -> Table:
    _known_keys(what, term, "scope table" if "table" in term else "scope states value otherwise")
    shape = _shape(what, term["scope"], sizes)
    if "table" not in term:
        return Indicator(term["states"], float(term["value"]), float(term.get("otherwise", 0)))
    table = np.array(term["table"], np.float64)
    if table.size != math.prod(shape):
        raise InputError(f"{what} has {table.size} entries, but its scope needs {math.prod(shape)}")
    return table.reshape(shape)


def _network(document: dict[str, Any], variables: Variables) -> Network:
    families = document["families"]
    if len(families) != len(variables):
        raise InputError(f"there are {len(variables)} variables but {len(families)} families")
    sizes = variables.cardinalities.tolist()
    tables = [_rows(child, family, sizes).ravel() for child, family in enumerate(families)]
    parents = [family["parents"] for family in families]
    moves = [family.get("moves") or [] for family in families]
    return Network(variables, build_families(variables.cardinalities, parents, moves), np.concatenate(tables))


def _rows(child: int, family: dict[str, Any], sizes: list[int]) -> np.ndarray:
    """A family's probabilities, checked against its parents and its moves."""
    what = f"family {child}"
    parents = family["parents"]
    _known_keys(what, family, "parents rows moves")
    shape = _shape(what, parents, sizes)
    if family.get("moves"):
        row_count = _rows_of_graph(what, family["moves"], dict(zip(parents, shape)))
    else:
        row_count = math.prod(shape)
    rows = np.array(family["rows"], np.float64)
    if len(set(parents)) < len(parents) or rows.shape != (row_count, sizes[child]):
        raise InputError(f"{what} needs distinct parents and {row_count} rows of {sizes[child]} probabilities")
    if not (rows >= 0).all() or not np.allclose(rows.sum(axis=1), 1, atol=ROW_SUM_TOLERANCE):
        raise InputError(f"a row of {what} is not a probability distribution")
    return rows


def _rows_of_graph(what: str, moves: list[list[int]], parent_sizes: dict[int, int]) -> int:
    """The number of rows of a decision graph, whose moves are checked."""
    row_count = 1 + max(whole_number("a new row", move[3], 0) for move in moves)
    state_counts = parent_sizes | {MERGE: 1}
    for row, variable, state, _ in moves:
        if row not in range(row_count) or state not in range(state_counts.get(variable, 0)):
            raise InputError(f"a move of {what} names a row, parent or state that it does not have")
    return row_count
