"""Reading and saving problems and models, in any format."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pgeda._core.checks import one_of, whole_number
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_FILE_CHARACTERS, check_limit
from pgeda.interop.coerce import Model, as_adf, as_model, to_pgmpy
from pgeda.io import quadratic, uai
from pgeda.io.formats import PARSERS, GraphOrQuboError, OtherFormatError, detect_format, parse
from pgeda.io.text import PathLike, content_suffix, naming, read_text, read_text_or_blank
from pgeda.io.writing import check_destination, destination_suffix, write_text
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.variables import Variables

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, FactorGraph

Evidence: TypeAlias = PathLike | Mapping[Any, Hashable] | None  # An evidence file, or {variable: state}.
_TABLE_SUFFIXES = (".csv", ".tsv", ".data", ".xlsx", ".xlsm", ".xls", ".ods")


def has_table_suffix(path: PathLike) -> bool:
    return content_suffix(path) in _TABLE_SUFFIXES


def looks_like_problem(path: PathLike) -> bool:
    """Whether a file is a problem, and not a table of data."""
    if has_table_suffix(path):
        return False
    with naming(path):
        text = read_text(path)
    try:
        detect_format(path, text)
    except InputError as error:
        return isinstance(error, GraphOrQuboError | OtherFormatError)
    return True


def _text_and_format(path: PathLike, format: str | None) -> tuple[str, str]:
    text = read_text(path)
    format = format.lower() if format else detect_format(path, text)
    one_of("format", format, PARSERS)
    return text, format


def _parse(text: str, format: str, instance: int | None) -> ADF | Network:
    if instance is None:
        return parse(text, format)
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


def read_evidence(path: PathLike, variables: Variables) -> dict[Hashable, Hashable]:
    with naming(path):
        observed = uai.parse_evidence(read_text_or_blank(path), variables)
    return {variables.names[variable]: variables.states[variable][state] for variable, state in observed.items()}


def with_evidence(function: ADF, evidence: Evidence) -> ADF:
    """The function under an evidence file or {variable: state}, saying so in its convention."""
    source = ""
    if isinstance(evidence, str | os.PathLike):
        source = f" by {Path(evidence).name}"
        evidence = read_evidence(evidence, function.variables)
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
    evidence: Evidence = None,
) -> ADF:
    """Read a problem file as an ADF, in which larger is better.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed.
    format : {"uai", "lg", "bif", "xmlbif", "cnf", "wcnf", "maxcut", "biqmac", "orlib", "qubo", "json"}, optional
        By default it is found from the content and the name, where they settle it.
    sense : {"max", "min"}, optional
        Which extreme of the file's objective is sought, in place of the format's own.
    instance : int, optional
        Which instance of an OR-Library file, counting from 1.
    evidence : str, path or dict, optional
        A UAI evidence file, or {variable: state}. By default a UAI or LG file takes the `.evid` file beside it,
        and `evidence={}` prevents that.

    Returns
    -------
    ADF
        Its `file_value` gives a value as the file means it.

    Raises
    ------
    InputError
        If the format is unclear or the content does not follow it. The message names the file and the line.

    Examples
    --------
    >>> import pathlib, pgeda
    >>> _ = pathlib.Path("two.cnf").write_text("p cnf 2 2\\n1 2 0\\n-1 0\\n")
    >>> satisfied = pgeda.read_problem("two.cnf")
    >>> satisfied([0, 1]), satisfied([1, 1])
    (2.0, 1.0)
    """
    with naming(path):
        text, format = _text_and_format(path, format)
        model = _parse(text, format, instance)
    function = as_adf(model)
    if isinstance(model, Network):
        function.convention = function.convention._replace(description="ln P(x)")
    if evidence is None and format in ("uai", "lg"):
        evidence = _evidence_beside(path)
    return with_evidence(with_sense(function, sense), evidence)


def read_model(path: PathLike, format: str | None = None) -> ADF | Network:
    """The distribution that a file holds, in flat form. An evidence file beside it plays no part."""
    with naming(path):
        text, format = _text_and_format(path, format)
        return uai.parse_uai_model(text) if format == "uai" else _parse(text, format, None)


def load_model(path: PathLike, format: str | None = None) -> DiscreteBayesianNetwork | FactorGraph:
    """Read a model file as a pgmpy model. An evidence file beside it plays no part.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed.
    format : str, optional
        One of the formats of `read_problem`. By default it is found from the content and the name.

    Returns
    -------
    pgmpy.models.DiscreteBayesianNetwork or pgmpy.models.FactorGraph
        A network if the file holds one, and otherwise the factor graph of exp(f).

    Raises
    ------
    InputError
        If the format is unclear or the content does not follow it.

    Examples
    --------
    >>> import pathlib, pgeda
    >>> _ = pathlib.Path("coin.uai").write_text("BAYES 1 2 1 1 0 2 0.25 0.75")
    >>> pgeda.load_model("coin.uai").get_cpds("x0").values.round(2).tolist()
    [0.25, 0.75]
    """
    return to_pgmpy(read_model(path, format))


def check_model_destination(path: PathLike, is_network: bool) -> None:
    check_destination(path)
    suffixes = [".json", ".uai"]
    if is_network:
        suffixes += [".bif", ".xmlbif", ".bifxml", ".xml"]
    one_of(f"the extension of {path}", destination_suffix(path, ".json"), suffixes)


def save_model(model: Model, path: PathLike) -> None:
    """Save a function or a distribution. The file is written whole or not at all.

    Parameters
    ----------
    model : ADF or pgmpy model
        What to save.
    path : str or path
        Its extension chooses the format: .json, which keeps everything, or .uai, and for a Bayesian network also .bif
        or .xmlbif (which pyAgrum wants as .bifxml). A further .gz, .xz or .bz2 compresses the file.

    Raises
    ------
    InputError
        If the format cannot hold the model, or the path cannot be written.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.save_model(pgeda.problems.trap(10), "trap.json")
    >>> pgeda.read_problem("trap.json").optimum
    10.0
    """
    from pgeda.io import bif, json_form, xmlbif

    flat = as_model(model)
    check_model_destination(path, isinstance(flat, Network))
    suffix = destination_suffix(path, ".json")
    if suffix == ".uai":
        text = uai.format_uai(flat)
    elif isinstance(flat, ADF):
        text = json_form.format_adf(flat)
    elif suffix == ".json":
        text = json_form.format_network(flat)
    elif suffix == ".bif":
        text = bif.format_bif(flat)
    else:
        text = xmlbif.format_xmlbif(flat)
    check_limit("characters in the file", len(text), MAX_FILE_CHARACTERS)  # It could not be read back.
    write_text(path, text)
