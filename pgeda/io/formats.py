"""The formats of problem and model files: the parser of each, and which one a file has."""

import re
from pathlib import Path
from pkgutil import resolve_name

from pgeda._core.errors import InputError
from pgeda.io import quadratic
from pgeda.io.numbers import without_comments
from pgeda.io.other_formats import other_format
from pgeda.io.text import PathLike, content_suffix
from pgeda.models.adf import ADF
from pgeda.models.network import Network

# Each is imported when a file has its format.
PARSERS = {
    "uai": "uai:parse_uai",
    "lg": "uai:parse_lg",
    "bif": "bif:parse_bif",
    "xmlbif": "xmlbif:parse_xmlbif",
    "cnf": "dimacs:parse_cnf",
    "wcnf": "dimacs:parse_wcnf",
    "maxcut": "quadratic:parse_maxcut",
    "biqmac": "quadratic:parse_biqmac",
    "orlib": "quadratic:parse_orlib",
    "qubo": "quadratic:parse_qubo",
    "json": "json_form:parse_json",
}
_OPENINGS = {
    "uai": r"(markov|bayes)\s",
    "bif": r"(network|variable)[\s{\"]",
    "cnf": r"p\s+cnf",
    "wcnf": r"p\s+wcnf|h\s",
    "qubo": r"p\s+qubo",
}
_SHARED_OPENINGS = {"{": "json", "<": "xmlbif"}  # Other formats begin so as well.
_LEADING_COMMENTS = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
# The names of the public collections, for the two formats that look alike.
_MAXCUT_NAME = r"max[-_]?cut|\.(mc|rudy?)\b|/(g\d+(\.|$)|g05_|t[23]g\d|ising\d|pm1[sd]_|p?w\d\d_|torus)[^/]*$"
_BIQMAC_NAME = r"biqmac[^/]*$|/(bqp|gka|be)\d[^/]*$"
_WEIGHTED_CLAUSE = r"\d+([ \t]+-?\d+)+[ \t]+0\s"
_OPENING_CHARACTERS = 1_000_000  # Room for long comments in front, without a pass over all of a large file.


class GraphOrQuboError(InputError):
    """The file is a problem, but nothing says in which of two formats."""


class OtherFormatError(InputError):
    """The file is a problem, in a format that pgeda does not read."""


def parse(text: str, format: str) -> ADF | Network:
    if format in ("bif", "xmlbif"):  # `.bif` is also the ending of many XMLBIF files.
        format = "xmlbif" if re.match(r"\s*<", text) else "bif"
    return resolve_name(f"pgeda.io.{PARSERS[format]}")(text)


def detect_format(path: PathLike, text: str) -> str:
    """The format by the file's first words, else by its extension, else by the numbers on its first line."""
    start = _LEADING_COMMENTS.sub("", text[:_OPENING_CHARACTERS], count=1).lower()
    opening = without_comments(start).lstrip()
    suffix = content_suffix(path).removeprefix(".")
    for format, pattern in _OPENINGS.items():
        if re.match(pattern, opening):
            return "lg" if format == "uai" and suffix == "lg" else format  # Only the name tells these two apart.
    _refuse_other_format(start, suffix)
    if opening[:1] in _SHARED_OPENINGS:
        return _SHARED_OPENINGS[opening[0]]
    first_line = opening.partition("\n")[0].split()
    is_numeric = bool(first_line) and all(word.isdigit() for word in first_line)
    is_other_qubo = suffix == "qubo" and is_numeric  # qbsolv's format would begin with 'p qubo'.
    if suffix in PARSERS and not is_other_qubo:
        return suffix
    if is_numeric and len(first_line) == 1:
        return "orlib"
    if is_numeric and len(first_line) == 2:
        return _maxcut_or_biqmac(path, text)
    if re.match(_WEIGHTED_CLAUSE, opening):
        return "wcnf"
    first_line = first_line or text.lstrip().partition("\n")[0].split()  # Every line may have passed for a comment.
    raise InputError(
        f"no known format begins with {' '.join(first_line)[:40]!r}: remove that line if it is a title, "
        f"or give --format ({', '.join(PARSERS)})"
    )


def _refuse_other_format(start: str, suffix: str) -> None:
    other = other_format(start, suffix)
    if other is not None:
        advice = "save the network as BIF or XMLBIF" if other.is_network else "convert it, for example to UAI or WCNF"
        raise OtherFormatError(
            f"pgeda does not read the format {other.name}: {advice}. The formats that it reads are {', '.join(PARSERS)}"
        )


def _maxcut_or_biqmac(path: PathLike, text: str) -> str:
    has_diagonal = bool(quadratic.single_instance(text).on_diagonal().any())
    name = f"{Path(path).resolve().parent.name}/{Path(path).name}".lower()
    seems_qubo = has_diagonal or bool(re.search(_BIQMAC_NAME, name))
    seems_graph = bool(re.search(_MAXCUT_NAME, name))
    if seems_qubo == seems_graph:
        raise GraphOrQuboError("this can be a graph or a QUBO matrix: give --format maxcut or --format biqmac")
    return "biqmac" if seems_qubo else "maxcut"
