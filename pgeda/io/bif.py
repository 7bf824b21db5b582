"""BIF and XMLBIF. pgmpy reads them, and it damages names, so other characters than letters go as _xHEX_."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from pgmpy.readwrite import BIFReader, XMLBIFReader

from pgeda._core.errors import InputError
from pgeda.interop.pgmpy_networks import import_network
from pgeda.io.text import line_at
from pgeda.models.network import ROW_SUM_TOLERANCE, Network
from pgeda.models.tree_chains import Family, tables_of
from pgeda.models.variables import Variables

_UNSAFE = (
    r"[^A-Za-z0-9_]"
    r"|_(?=x[0-9A-F]+(?![0-9A-Za-z]))"  # An underscore that would be read as the start of an escape.
    r"|(?=variable|probability|network|table|default|property)."  # The first letter of a keyword.
)
_EMPTY_NAME = "\0"


def _renamed(network: Network, rename: Callable[[Hashable], str]) -> Network:
    old = network.variables
    names = [rename(name) for name in old.names]
    states = [[rename(label) for label in labels] for labels in old.states]
    return replace(network, variables=Variables(old.cardinalities, names, states))


def _unescaped(name: Hashable) -> str:
    return re.sub(r"_x([0-9A-F]{1,5})_", lambda code: chr(int(code[1], 16)), str(name)).replace(_EMPTY_NAME, "")


def format_bif(network: Network, xml: bool) -> str:
    # pgmpy's reader matches variable names without regard to case.
    spellings = Counter(str(name).lower() for name in network.variables.names)

    def escaped(name: Hashable) -> str:
        unsafe = _UNSAFE
        if spellings[str(name).lower()] > 1:
            unsafe += "|[A-Z]"
        return re.sub(unsafe, lambda character: f"_x{ord(character[0]):X}_", str(name) or _EMPTY_NAME)

    # pgmpy's writers would sort the variables as x0, x1, x10.
    variables, families = tables_of(_renamed(network, escaped))
    lines = _xmlbif_lines(variables, families) if xml else _bif_lines(variables, families)
    return "\n".join(lines) + "\n"


def _bif_lines(variables: Variables, families: list[Family]) -> Iterator[str]:
    yield "network unknown {"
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


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _xmlbif_lines(variables: Variables, families: list[Family]) -> Iterator[str]:
    """The names are escaped already, so none holds a character that XML reserves."""
    yield '<?xml version="1.0" encoding="utf-8"?>'
    yield '<BIF VERSION="0.3">'
    yield "  <NETWORK>"
    yield "    <NAME>unknown</NAME>"
    for name, states in zip(variables.names, variables.states):
        yield '    <VARIABLE TYPE="nature">'
        yield f"      <NAME>{name}</NAME>"
        yield from (f"      <OUTCOME>{state}</OUTCOME>" for state in states)
        yield "    </VARIABLE>"
    for name, (parents, table) in zip(variables.names, families):
        yield "    <DEFINITION>"
        yield f"      <FOR>{name}</FOR>"
        yield from (f"      <GIVEN>{variables.names[parent]}</GIVEN>" for parent in parents)
        yield f"      <TABLE>{' '.join(map(str, table.ravel().tolist()))}</TABLE>"
        yield "    </DEFINITION>"
    yield "  </NETWORK>"
    yield "</BIF>"


def parse_bif(text: str) -> Network:
    xml = text.lstrip().startswith("<")
    if not xml:
        text = re.sub(r"\}[ \t]+(?=\n|$)", "}", text) + "\n"  # pgmpy ends a block at a brace and a newline.
        _check_rows(text)
    reader = XMLBIFReader if xml else BIFReader
    try:
        model = reader(string=text.strip() + "\n").get_model()
    except Exception as error:  # pgmpy's readers raise whatever a broken file happens to cause.
        raise InputError(f"not a valid {'XMLBIF' if xml else 'BIF'} network: {type(error).__name__}: {error}") from None
    return _renamed(import_network(model), _unescaped)


def _check_rows(text: str) -> None:
    """Name the line of the usual faults, which pgmpy reports without one or reads as zeros."""
    text = re.sub(r"//.*|/\*[\s\S]*?\*/", lambda comment: "\n" * comment[0].count("\n"), text)
    if text.count("{") != text.count("}"):
        raise InputError(f"line {line_at(text, len(text.rstrip()))}: a brace is not closed; is the file cut short?")
    for row in re.finditer(r"^[ \t]*(table\b|\(.*\))([^;{}]*);", text, re.MULTILINE):
        try:
            total = np.array(row[2].replace(",", " ").split(), np.float64).sum()
        except ValueError:
            total = np.nan
        is_whole_table = row[1] == "table"  # It can hold several rows.
        expected = max(np.rint(total), 1) if is_whole_table else 1
        if not abs(total - expected) <= ROW_SUM_TOLERANCE:
            line = line_at(text, row.start())
            raise InputError(f"line {line}: expected probabilities that sum to 1: {row[0].strip()[:60]}")
