"""Problem and model files: which format a file has, and reading and saving it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pgeda._core.checks import one_of, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_FILE_CHARACTERS, check_limit
from pgeda.interop.coerce import as_adf, as_model, to_pgmpy
from pgeda.io import dimacs, json_form, quadratic, uai
from pgeda.io.numbers import without_comments
from pgeda.io.text import PathLike, content_suffix, naming, read_text
from pgeda.io.writing import check_destination, destination_suffix, write_text
from pgeda.models.adf import ADF
from pgeda.models.network import Network


def _parse_bif(text: str) -> Network:
    from pgeda.io.bif import parse_bif

    return parse_bif(text)


_PARSERS: dict[str, Callable[[str], ADF | Network]] = {
    "uai": uai.parse_uai,
    "bif": _parse_bif,
    "xmlbif": _parse_bif,
    "cnf": dimacs.parse_cnf,
    "wcnf": dimacs.parse_wcnf,
    "maxcut": quadratic.parse_maxcut,
    "biqmac": quadratic.parse_biqmac,
    "orlib": quadratic.parse_orlib,
    "qubo": quadratic.parse_qubo,
    "json": json_form.parse_json,
}
_OPENINGS = {
    "uai": r"(markov|bayes)\s",
    "json": r"\{",
    "xmlbif": r"<",
    "bif": r"//|/\*|network\s|variable\s",
    "cnf": r"p\s+cnf",
    "wcnf": r"p\s+wcnf|h\s",
    "qubo": r"p\s+qubo",
}
# The names of the public collections, for the two formats that look alike.
_MAXCUT_NAME = r"max[-_]?cut|\.(mc|rudy?)\b|/(g\d+(\.|$)|g05_|t[23]g\d|ising\d|pm1[sd]_|p?w\d\d_|torus)[^/]*$"
_BIQMAC_NAME = r"biqmac[^/]*$|/(bqp|gka|be)\d[^/]*$"


def _detect(path: PathLike, text: str) -> str:
    opening = without_comments(text[:1_000_000]).lstrip()
    for format, pattern in _OPENINGS.items():
        if re.match(pattern, opening):
            return format
    first_line = opening.partition("\n")[0].split()
    numeric = bool(first_line) and all(word.isdigit() for word in first_line)
    suffix = content_suffix(path)[1:]
    if suffix in _PARSERS and not (suffix == "qubo" and numeric):
        return suffix
    if numeric and len(first_line) == 1:
        return "orlib"
    if numeric and len(first_line) == 2:
        _, pairs, _ = quadratic.single_instance(text)
        name = f"{Path(path).resolve().parent.name}/{Path(path).name}".lower()
        is_qubo = (pairs[:, 0] == pairs[:, 1]).any() or bool(re.search(_BIQMAC_NAME, name))
        if is_qubo == bool(re.search(_MAXCUT_NAME, name)):
            raise InputError("this can be a graph or a QUBO matrix: give --format maxcut or --format biqmac")
        return "biqmac" if is_qubo else "maxcut"
    if re.match(r"\d+([ \t]+-?\d+)+[ \t]+0\s", opening):
        return "wcnf"
    raise InputError(
        f"no known format begins with {' '.join(first_line)[:40]!r}: remove that line if it is a title, "
        f"or give --format ({', '.join(_PARSERS)})"
    )


def looks_like_problem(path: PathLike) -> bool:
    """Whether a file is a problem, and not a table of data."""
    if content_suffix(path) in (".csv", ".tsv", ".data"):
        return False
    with naming(path):
        text = read_text(path)
    try:
        return bool(_detect(path, text))
    except InputError as error:
        return "maxcut or" in str(error)


def _text_and_format(path: PathLike, format: str | None) -> tuple[str, str]:
    text = read_text(path)
    format = format.lower() if format else _detect(path, text)
    one_of("format", format, _PARSERS)
    return text, format


def _parse(text: str, format: str, instance: int | None) -> ADF | Network:
    if instance is None:
        return _PARSERS[format](text)
    if format != "orlib":
        raise InputError(f"only orlib files hold several instances, and this is {format}")
    return quadratic.parse_orlib(text, whole_number("instance", instance, 0))


def _evidence_beside(path: PathLike) -> Path | None:
    stem = re.sub(r"\.(gz|xz|bz2|zst)$", "", str(path))
    candidates = [Path(stem + ".evid"), Path(stem).with_suffix(".evid")]
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def with_sense(function: ADF, sense: str | None) -> ADF:
    """The problem of seeking the other extreme, if `sense` differs from the function's own."""
    if sense is None or sense.lower() == function.convention.sense:
        return function
    one_of("sense", sense.lower(), ["max", "min"])
    opposite = function.scaled(-1)
    opposite.convention = function.convention._replace(sense=sense.lower())
    return opposite


def with_evidence(function: ADF, evidence: Any) -> ADF:
    """The function under an evidence file or {variable: state}, saying so in its convention."""
    source = ""
    if isinstance(evidence, str) or hasattr(evidence, "__fspath__"):
        source, variables = f" by {Path(evidence).name}", function.variables
        with naming(evidence):
            observed = uai.parse_evidence(read_text(evidence), variables)
        evidence = {
            variables.names[variable]: variables.states[variable][state] for variable, state in observed.items()
        }
    if not evidence:
        return function
    function = function.given(evidence)
    description = f"{function.convention.description}, with {len(evidence)} evidence variables fixed{source}"
    function.convention = function.convention._replace(description=description)
    return function


def read_problem(
    path: PathLike,
    format: str | None = None,
    sense: str | None = None,
    instance: int | None = None,
    evidence: Any = None,
) -> ADF:
    """Read a problem file as an ADF in which larger is better; `file_value` gives the file's own reading.

    `format` is found from the content and the name where they settle it. `sense` ("max" or "min") overrides the
    format's. `instance` picks from an OR-Library file, counting from 1. `evidence` is a file or {variable: state};
    by default a UAI file takes the `.evid` file beside it, and `evidence={}` prevents that.
    """
    with naming(path):
        text, format = _text_and_format(path, format)
        model = _parse(text, format, instance)
    function = as_adf(model)
    if isinstance(model, Network):
        function.convention = function.convention._replace(description="ln P(x)")
    if evidence is None and format == "uai":
        evidence = _evidence_beside(path)
    return with_evidence(with_sense(function, sense), evidence)


def read_model(path: PathLike, format: str | None = None) -> ADF | Network:
    """The distribution that a file holds, in flat form. An evidence file beside it plays no part."""
    with naming(path):
        text, format = _text_and_format(path, format)
        return uai.parse_uai_model(text) if format == "uai" else _parse(text, format, None)


def load_model(path: PathLike, format: str | None = None) -> Any:
    """Read a model file as a pgmpy network or, if it does not hold one, a pgmpy factor graph."""
    model = read_model(path, format)
    return to_pgmpy(model)


def check_model_destination(path: PathLike, is_network: bool) -> None:
    check_destination(path)
    suffixes = [".json", ".uai", *([".bif", ".xmlbif", ".xml"] if is_network else [])]
    one_of(f"the extension of {path}", destination_suffix(path, ".json"), suffixes)


def save_model(model: Any, path: PathLike) -> None:
    """Save an ADF or a pgmpy model as .json, which keeps everything, or .uai, .bif or .xmlbif."""
    flat, suffix = as_model(model), destination_suffix(path, ".json")
    check_model_destination(path, isinstance(flat, Network))
    if suffix == ".uai":
        text = uai.format_uai(flat)
    elif isinstance(flat, ADF):
        text = json_form.format_adf(flat)
    elif suffix == ".json":
        text = json_form.format_network(flat)
    else:
        from pgeda.io.bif import format_bif

        text = format_bif(flat, xml=suffix != ".bif")
    check_limit("characters in the file", len(text), MAX_FILE_CHARACTERS)  # It could not be read back.
    write_text(path, text)
