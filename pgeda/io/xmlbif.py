"""XMLBIF, the XML form of the Bayesian Interchange Format."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from xml.parsers import expat

import numpy as np

from pgeda.io import escapes
from pgeda.io.declarations import Declarations
from pgeda.io.text import error_at, line_at, shown
from pgeda.models.network import Network
from pgeda.models.tree_chains import tables_of

# What XML forbids, and the white space that its readers drop or change.
_UNSAFE = r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]|^\s|\s$|(?<=\s)\s"
_TAGS_OF_OLDER_VERSIONS = {"PROBABILITY": "DEFINITION", "VALUE": "OUTCOME"}
_LAYOUT_OF_RELEASE_0_1 = re.compile(r"<\?xml .*\n<BIF VERSION=\"0.3\"> *\n  <NETWORK> *\n    <NAME>UNTITLED</NAME>")


@dataclass
class _Element:
    """ElementTree's elements do not know their lines."""

    tag: str
    attributes: dict[str, str]
    line: int
    pieces: list[str] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def all(self, tag: str) -> list["_Element"]:
        return [child for child in self.children if child.tag == tag]

    def one(self, tag: str) -> "_Element":
        found = self.all(tag)
        if len(found) != 1:
            raise error_at(self.line, f"expected one <{tag}> in <{self.tag}>, but there are {len(found)}")
        return found[0]


def _root(text: str) -> _Element:
    content = text.lstrip()  # XML allows nothing in front of its declaration.
    lines_skipped = line_at(text, len(text) - len(content)) - 1
    parser = expat.ParserCreate()
    document = _Element("", {}, 1)
    open_elements = [document]

    def start(tag: str, attributes: dict[str, str]) -> None:
        tag = _TAGS_OF_OLDER_VERSIONS.get(tag.upper(), tag.upper())
        attributes = {key.upper(): value for key, value in attributes.items()}
        element = _Element(tag, attributes, lines_skipped + parser.CurrentLineNumber)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entity(*_: object) -> None:
        # Entities can name other files, or expand to any size.
        raise error_at(lines_skipped + parser.CurrentLineNumber, "XMLBIF has no <!ENTITY>; write its text in place")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda piece: open_elements[-1].pieces.append(piece)
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise error_at(lines_skipped + error.lineno, f"this is not XML: {expat.ErrorString(error.code)}") from None
    return document.children[0]


def parse_xmlbif(text: str) -> Network:
    root = _root(text)
    if not root.all("NETWORK"):
        raise error_at(root.line, f"this XML is not XMLBIF: there is no <NETWORK> in {shown(root.tag)}")
    network = root.one("NETWORK")
    declarations = Declarations()
    for variable in network.all("VARIABLE"):
        name = variable.one("NAME").text.strip()
        kind = variable.attributes.get("TYPE", "").lower()
        if kind in ("decision", "utility"):
            raise error_at(variable.line, f"{shown(name)} is a {kind} variable; pgeda reads no influence diagrams")
        declarations.add_variable(name, [state.text.strip() for state in variable.all("OUTCOME")], variable.line)
    tables = {}
    for definition in network.all("DEFINITION"):
        names = [member.text.strip() for member in [definition.one("FOR"), *definition.all("GIVEN")]]
        tables[declarations.add_family(names, definition.line)] = definition.one("TABLE")
    declarations.check_structure()
    rows = {child: _rows(declarations, child, table) for child, table in tables.items()}
    name = "".join(element.text.strip() for element in network.all("NAME"))
    declared = declarations.variables(escapes.noted_markers(text))
    variables = escapes.restored(declared, name, bool(_LAYOUT_OF_RELEASE_0_1.match(text)))
    return declarations.network(rows, variables)


def _rows(declarations: Declarations, child: int, table: _Element) -> np.ndarray:
    """Unlike in BIF's `table`, the child varies fastest."""
    shape = declarations.shape(child)
    entries = declarations.probabilities(child, table.text, math.prod(shape), table.line)
    rows = np.reshape(entries, (-1, shape[-1]))
    declarations.check_rows(child, rows, table.line)
    return rows


def format_xmlbif(network: Network) -> str:
    return "\n".join(_lines(network)) + "\n"


def _lines(network: Network) -> Iterator[str]:
    variables, families = tables_of(network)
    network_name, variables = escapes.for_writing(variables, _UNSAFE, _UNSAFE)
    yield '<?xml version="1.0" encoding="utf-8"?>'
    yield '<BIF VERSION="0.3">'
    yield "  <NETWORK>"
    yield f"    <NAME>{network_name}</NAME>"
    for name, states in zip(variables.names, variables.states):
        yield '    <VARIABLE TYPE="nature">'
        yield _leaf("NAME", name)
        yield from (_leaf("OUTCOME", state) for state in states)
        yield "    </VARIABLE>"
    for name, (parents, table) in zip(variables.names, families):
        yield "    <DEFINITION>"
        yield _leaf("FOR", name)
        yield from (_leaf("GIVEN", variables.names[parent]) for parent in parents)
        yield _leaf("TABLE", " ".join(map(str, table.ravel().tolist())))
        yield "    </DEFINITION>"
    yield "  </NETWORK>"
    yield "</BIF>"
    yield from escapes.marker_comments(variables, "<!--", " -->")


def _leaf(tag: str, content: object) -> str:
    return f"      <{tag}>{escape(str(content), quote=False)}</{tag}>"
