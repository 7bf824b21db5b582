"""BIF, the Bayesian Interchange Format: what its blocks mean, and writing them."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from pgeda.io import escapes
from pgeda.io.bif_grammar import Block, Statement, family_lists, name_lists, read_blocks, unquoted
from pgeda.io.declarations import Declarations
from pgeda.io.text import error_at, shown
from pgeda.models.network import Network
from pgeda.models.tree_chains import tables_of

# What pgmpy or pyAgrum would not read. Neither takes quoted names.
_UNSAFE_IN_STATE = (
    r"[^A-Za-z0-9_]"
    r"|^(?=(?:network|variable|probability|property|type|discrete|default|table)$)."
    r"|(?=(?:table|default)[0-9eE])."  # pgmpy sees a keyword and a number.
    r"|^[0-9](?=[0-9]*[eE])"  # pyAgrum sees a number with an exponent.
)
_UNSAFE_IN_NAME = _UNSAFE_IN_STATE + r"|^[0-9](?=[0-9]*(?![A-Za-z0-9_]))"
_LAYOUT_OF_RELEASE_0_1 = re.compile(r"network unknown \{ *\n\} *\nvariable \w+ \{ *\n    type discrete \[ ")
_TABLE_ORDER = " (a `table` lists the variable's first state for all states of its parents, then its second)"


def parse_bif(text: str) -> Network:
    blocks = list(read_blocks(text))
    declarations = Declarations()
    for block in blocks:
        if block.kind == "variable":
            declarations.add_variable(unquoted(block.heading), _states(block), block.line)
    tables = {_add_family(declarations, block): block for block in blocks if block.kind == "probability"}
    declarations.check_structure()
    rows = {child: _rows(declarations, child, block) for child, block in tables.items()}
    name = next((unquoted(block.heading) for block in blocks if block.kind == "network"), "")
    declared = declarations.variables(escapes.noted_markers(text))
    variables = escapes.restored(declared, name, bool(_LAYOUT_OF_RELEASE_0_1.match(text)))
    return declarations.network(rows, variables)


def _states(block: Block) -> list[str]:
    if not block.heading:
        raise error_at(block.line, "this variable has no name")
    if len(block.statements) != 1:
        raise error_at(block.line, f"{shown(block.heading)} needs one 'type discrete [ count ] {{ states }};'")
    statement = block.statements[0]
    count = int(statement.numbers)
    states = _split(statement.names, count)
    if len(states) != count:
        raise error_at(statement.line, f"{shown(block.heading)} declares {count:,} states, but lists {len(states):,}")
    return states


def _split(text: str, count: int) -> list[str]:
    """A list as `count` names, or else as it most likely is meant."""
    for names in name_lists(text):
        if len(names) == count:
            return names
    return next(name_lists(text.replace(" ", ",") if "," not in text else text))


def _add_family(declarations: Declarations, block: Block) -> int:
    readings = family_lists(block.heading)
    if not readings:
        raise error_at(block.line, f"expected '( variable | parents )', not {shown(block.heading)}")
    names = min(readings, key=lambda names: np.mean([declarations.find(name) is None for name in names]))
    return declarations.add_family(names, block.line)


def _rows(declarations: Declarations, child: int, block: Block) -> np.ndarray:
    """The child's probabilities, with a row for each assignment of the parents, the last varying fastest."""
    *parent_sizes, size = declarations.shape(child)
    row_count = math.prod(parent_sizes)
    whole_table = _only(block, "table")
    default = _only(block, "default")
    listed = _listed_rows(declarations, child, block)
    if whole_table:
        if listed:
            raise error_at(whole_table.line, "a block has either a `table` or rows, and this has both")
        entries = declarations.probabilities(child, whole_table.numbers, size * row_count, whole_table.line)
        rows = np.reshape(entries, (size, row_count)).T
        declarations.check_rows(child, rows, whole_table.line, _TABLE_ORDER if parent_sizes else "")
        return rows
    if not default and len(listed) < row_count:
        missing = next(row for row in range(row_count) if row not in listed)
        raise error_at(block.line, f"the row for {declarations.described(child, missing)} is missing")
    rows = np.empty((row_count, size))
    lines = np.empty(row_count, np.int32)
    if default:
        rows[:] = declarations.probabilities(child, default.numbers, size, default.line)
        lines[:] = default.line
    for row, statement in listed.items():
        rows[row] = declarations.probabilities(child, statement.numbers, size, statement.line)
        lines[row] = statement.line
    declarations.check_rows(child, rows, lines)
    return rows


def _only(block: Block, kind: str) -> Statement | None:
    statements = [statement for statement in block.statements if statement.kind == kind]
    if len(statements) > 1:
        raise error_at(statements[1].line, f"this block has a `{kind}` already, in line {statements[0].line}")
    return statements[0] if statements else None


def _listed_rows(declarations: Declarations, child: int, block: Block) -> dict[int, Statement]:
    """The statements that name states of the parents, by their row."""
    statements = [statement for statement in block.statements if statement.kind == "row"]
    if not statements:
        return {}
    parents = declarations.parents[child]
    positions = [{label: state for state, label in enumerate(declarations.states[parent])} for parent in parents]
    listed: dict[int, Statement] = {}
    for statement in statements:
        row = _row_of(statement.names, positions)
        if row is None:
            raise error_at(statement.line, _fault_in_states(declarations, parents, statement.names))
        if row in listed:
            which = declarations.described(child, row)
            raise error_at(statement.line, f"the row for {which} is given already, in line {listed[row].line}")
        listed[row] = statement
    return listed


def _row_of(text: str, positions: list[dict[str, int]]) -> int | None:
    """The row that a list of states selects. `positions` has the states of each parent."""
    for labels in name_lists(text):
        if len(labels) != len(positions):
            continue
        row = 0
        for label, position in zip(labels, positions):
            if label not in position:
                break
            row = row * len(position) + position[label]
        else:
            return row
    return None


def _fault_in_states(declarations: Declarations, parents: list[int], text: str) -> str:
    if re.search(r"\)\s*[\d.][^()]*\(", text):
        return "a semicolon is missing after this row"
    labels = _split(text, len(parents))
    if len(labels) == len(parents):
        for label, parent in zip(labels, parents):
            states = declarations.states[parent]
            if label not in states:
                return f"{shown(declarations.names[parent])} has no state {shown(label)}; its states are {states[:20]}"
    return f"expected a state for each of {len(parents)} parents, not {shown(text.strip())}"


def format_bif(network: Network) -> str:
    return "\n".join(_lines(network)) + "\n"


def _lines(network: Network) -> Iterator[str]:
    variables, families = tables_of(network)
    network_name, variables = escapes.for_writing(variables, _UNSAFE_IN_NAME, _UNSAFE_IN_STATE)
    yield f"network {network_name} {{"
    yield "}"
    for name, states in zip(variables.names, variables.states):
        yield f"variable {name} {{"
        yield f"    type discrete [ {len(states)} ] {{ {_listed(states)} }};"
        yield "}"
    for name, (parents, table) in zip(variables.names, families):
        if parents:
            yield f"probability ( {name} | {_listed(variables.names[parent] for parent in parents)} ) {{"
            assignments = product(*(variables.states[parent] for parent in parents))
            for assignment, row in zip(assignments, table.reshape(-1, table.shape[-1]).tolist()):
                yield f"    ( {_listed(assignment)} ) {_listed(row)};"
        else:
            yield f"probability ( {name} ) {{"
            yield f"    table {_listed(table.tolist())};"
        yield "}"
    yield from escapes.marker_comments(variables, "//")


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
