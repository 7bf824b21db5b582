"""pgeda's own JSON forms of an ADF and of a Bayesian network (docs/formats.md)."""

import json
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from pgeda._core.checks import one_of, real_number, whole_number
from pgeda._core.errors import InputError
from pgeda.models.adf import ADF, Convention, Indicator, over
from pgeda.models.network import ROW_SUM_TOLERANCE, Network, build_families
from pgeda.models.variables import Variables

VERSION = 1


def plain(label: Hashable) -> Any:
    """A name as JSON can hold it."""
    if isinstance(label, tuple):
        return [plain(part) for part in label]
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    return label if isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label)) else str(label)


def _hashable(label: Any) -> Hashable:
    return tuple(map(_hashable, label)) if isinstance(label, list) else label


def _number(value: float) -> float | str:
    return value if value > -math.inf else "-inf"


def _document(kind: str, variables: Variables, **fields: Any) -> str:
    described = [
        {"name": plain(name), "states": [plain(label) for label in labels]}
        for name, labels in zip(variables.names, variables.states)
    ]
    document = {"format": kind, "version": VERSION, "variables": described} | fields
    return json.dumps(document, allow_nan=False, ensure_ascii=False) + "\n"


def format_adf(function: ADF) -> str:
    terms = [
        {"scope": scope, "states": table.states, "value": _number(table.value), "otherwise": _number(table.otherwise)}
        if isinstance(table, Indicator)
        else {"scope": scope, "table": [_number(value) for value in table.ravel().tolist()]}
        for scope, table in function
    ]
    extras = {"optimum": function.optimum, "grid": function.grid} | function.convention._asdict()
    return _document("pgeda-adf", function.variables, terms=terms, constant=_number(function.terms.constant), **extras)


def format_network(network: Network) -> str:
    families = [
        {"parents": parents, "rows": network.rows(child).tolist()}
        | ({"moves": moves} if (moves := network.moves(child)) else {})
        for child, parents in enumerate(network.parents)
    ]
    return _document("pgeda-network", network.variables, families=families)


def parse_json(text: str) -> ADF | Network:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: {error.msg}") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    try:
        one_of("format", document["format"], ["pgeda-adf", "pgeda-network"])
        if document["version"] != VERSION:
            raise InputError(f"the format version is {document['version']!r}, and this pgeda reads {VERSION}")
        states = [[_hashable(label) for label in variable["states"]] for variable in document["variables"]]
        names = [_hashable(variable["name"]) for variable in document["variables"]]
        variables = Variables([len(labels) for labels in states], names, states)
        return _adf(document, variables) if document["format"] == "pgeda-adf" else _network(document, variables)
    except KeyError as error:
        raise InputError(f"the key {error} is missing") from None
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, OverflowError, IndexError) as error:
        raise InputError(f"a value has the wrong type ({error})") from None


def _known_keys(what: str, mapping: dict[str, Any], keys: str) -> None:
    if unknown := mapping.keys() - keys.split():
        raise InputError(f"{what} has the unknown key {min(unknown)!r}")


def _shape(what: str, scope: list[int], sizes: list[int]) -> list[int]:
    if not all(type(variable) is int and 0 <= variable < len(sizes) for variable in scope):
        raise InputError(f"{what} names the variables {scope}, but they run from 0 to {len(sizes) - 1}")
    return [sizes[variable] for variable in scope]


def _adf(document: dict[str, Any], variables: Variables) -> ADF:
    _known_keys("the file", document, "format version variables terms constant optimum grid sense description")
    tables: list[Any] = []
    sizes = variables.cardinalities.tolist()
    for number, term in enumerate(document["terms"]):
        _known_keys(f"term {number}", term, "scope table" if "table" in term else "scope states value otherwise")
        shape = _shape(f"term {number}", term["scope"], sizes)
        if "table" not in term:
            tables.append(Indicator(term["states"], float(term["value"]), float(term.get("otherwise", 0))))
        elif (table := np.array(term["table"], np.float64)).size != math.prod(shape):
            raise InputError(f"term {number} has {table.size} entries, but its scope needs {math.prod(shape)}")
        else:
            tables.append(table.reshape(shape))
    function = over(
        variables, [term["scope"] for term in document["terms"]], tables, float(document.get("constant", 0))
    )
    function.convention = Convention(*(str(document.get(key, usual)) for key, usual in Convention()._asdict().items()))
    one_of("sense", function.convention.sense, ["max", "min"])
    if document.get("optimum") is not None:
        function.optimum = real_number("optimum", document["optimum"])
    if document.get("grid") is not None:
        grid = [whole_number("a side of the grid", side) for side in document["grid"]]
        if len(grid) != 2 or grid[0] * grid[1] != function.n:
            raise InputError(f"a grid of {grid} does not hold {function.n} variables")
        function.grid = (grid[0], grid[1])
    return function


def _network(document: dict[str, Any], variables: Variables) -> Network:
    families, sizes = document["families"], variables.cardinalities.tolist()
    if len(families) != len(variables):
        raise InputError(f"there are {len(variables)} variables but {len(families)} families")
    tables = []
    for child, family in enumerate(families):
        what, parents = f"family {child}", family["parents"]
        _known_keys(what, family, "parents rows moves")
        row_count = math.prod(_shape(what, parents, sizes))
        if moves := family.get("moves"):
            row_count = 1 + max(whole_number("a new row", move[3], 0) for move in moves)
            limits = {parent: sizes[parent] for parent in parents} | {-1: 1}
            if not all(row in range(row_count) and state in range(limits.get(v, 0)) for row, v, state, _ in moves):
                raise InputError(f"a move of {what} names a row, parent or state that it does not have")
        rows = np.array(family["rows"], np.float64)
        if len(set(parents)) < len(parents) or rows.shape != (row_count, sizes[child]):
            raise InputError(f"{what} needs distinct parents and {row_count} rows of {sizes[child]} probabilities")
        if not ((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, atol=ROW_SUM_TOLERANCE)):
            raise InputError(f"a row of {what} is not a probability distribution")
        tables.append(rows.ravel())
    structure = build_families(
        variables.cardinalities,
        [family["parents"] for family in families],
        [family.get("moves") or [] for family in families],
    )
    return Network(variables, structure, np.concatenate(tables))
