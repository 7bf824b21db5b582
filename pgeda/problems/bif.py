"""BIF and XMLBIF through pgmpy, whose writers damage names: other characters than letters go as _xHEX_."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace

import numpy as np
from pgmpy.readwrite import BIFReader, BIFWriter, XMLBIFReader, XMLBIFWriter

from pgeda.models.errors import InputError
from pgeda.models.network import Network
from pgeda.models.pgmpy_forms import import_network
from pgeda.models.variables import Variables
from pgeda.problems.text import line_at

_UNSAFE = r"[^A-Za-z0-9_]|_(?=x[0-9A-F]+(?![0-9A-Za-z]))|(?=variable|probability|network|table|default|property)."


def _renamed(network: Network, rename: Callable[[Hashable], str]) -> Network:
    old = network.variables
    names, states = ([rename(name) for name in old.names], [[rename(s) for s in labels] for labels in old.states])
    return replace(network, variables=Variables(old.cardinalities, names, states))


def _unescaped(name: Hashable) -> str:
    return re.sub(r"_x([0-9A-F]{1,5})_", lambda code: chr(int(code[1], 16)), str(name)).replace("\0", "")


def format_bif(network: Network, xml: bool) -> str:
    # pgmpy's reader matches variable names without regard to case.
    spellings = Counter(str(name).lower() for name in network.variables.names)

    def escaped(name: Hashable) -> str:
        unsafe = _UNSAFE + ("|[A-Z]" if spellings[str(name).lower()] > 1 else "")
        return re.sub(unsafe, lambda character: f"_x{ord(character[0]):X}_", str(name) or "\0")

    model = _renamed(network, escaped).to_pgmpy()
    return str(XMLBIFWriter(model) if xml else BIFWriter(model))


def parse_bif(text: str) -> Network:
    xml = text.lstrip().startswith("<")
    if not xml:
        text = re.sub(r"\}[ \t]+(?=\n|$)", "}", text) + "\n"  # pgmpy ends a block at a brace and a newline.
        _check_rows(text)
    try:
        model = (XMLBIFReader if xml else BIFReader)(string=text.strip() + "\n").get_model()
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
        if not abs(total - (max(np.rint(total), 1) if row[1] == "table" else 1)) <= 0.01:
            raise InputError(
                f"line {line_at(text, row.start())}: expected probabilities that sum to 1: {row[0].strip()[:60]}"
            )
