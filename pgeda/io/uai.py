"""The UAI format of graphical models, and its evidence files."""

import math
import re
from decimal import Decimal, InvalidOperation, localcontext
from graphlib import CycleError, TopologicalSorter

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_STATES, MAX_TABLE_ENTRIES, MAX_VARIABLES
from pgeda.io.numbers import Numbers, without_words
from pgeda.io.text import line_at
from pgeda.models.adf import ADF, Convention
from pgeda.models.chains import tables_only, with_auxiliaries, without_chains
from pgeda.models.network import Network
from pgeda.models.terms import build_terms, term_of_slot
from pgeda.models.tree_chains import Family, tables_of, with_trees
from pgeda.models.variables import Variables

# Long clauses and large trees are written as chains of extra variables. This last line lets pgeda fold them again.
_AUXILIARY_NOTE = "# pgeda: auxiliary variables from {}"
_LARGEST_PLAIN_LOG = 700  # exp of this is still a float.
_GUARD_DIGITS = 25  # Beyond those of an exponent, so that its log is right to the last bit of a float.
_ROW_SUM_ROUNDING = 1e-5  # Rows further from 1 are weights, and a network would quietly normalize them.


def parse_uai(text: str) -> ADF:
    """The sum of the logs of a file's tables."""
    model = parse_uai_model(text) if _first_auxiliary(text) is not None else _parse_tables(text)[0]
    function = model.to_adf() if isinstance(model, Network) else model
    function.convention = Convention("max", "the sum of ln(table entry)")
    return function


def parse_uai_model(text: str) -> ADF | Network:
    """A network if the file says BAYES and its tables are one, and else the sum of their logs."""
    function, kind = _parse_tables(text)
    first_auxiliary = _first_auxiliary(text)
    if first_auxiliary is not None and 0 < first_auxiliary < function.n:
        own_sizes, link_sizes = np.split(function.cardinalities, [first_auxiliary])
        function = function.renamed(with_auxiliaries(Variables(own_sizes), link_sizes.tolist()))
    families = _families(function) if kind == "bayes" else None
    return without_chains(function) if families is None else with_trees(function.variables, families)


def _first_auxiliary(text: str) -> int | None:
    note = re.search(_AUXILIARY_NOTE.format(r"(\d{1,9})\s*$"), text[-200:])
    return int(note[1]) if note else None


def _families(function: ADF) -> list[Family] | None:
    """The tables as conditional distributions of their last variables. Public BAYES files are often not that."""
    children = [scope[-1] for scope in function.scopes if scope]
    if sorted(children) != list(range(function.n)) or len(children) != len(function.scopes):
        return None
    logs = function.terms.values
    if (np.abs(logs[logs > -np.inf]) > _LARGEST_PLAIN_LOG).any():
        return None
    families = {scope[-1]: Family(list(scope[:-1]), np.exp(table)) for scope, table in function}
    if any(np.abs(family.table.sum(axis=-1) - 1).max() > _ROW_SUM_ROUNDING for family in families.values()):
        return None
    try:
        TopologicalSorter({child: family.parents for child, family in families.items()}).prepare()
    except CycleError:
        return None
    return [families[child] for child in range(function.n)]


def _parse_tables(text: str) -> tuple[ADF, str]:
    """The sum of the logs of the tables, and "markov" or "bayes"."""
    text = re.sub(r"#.*", "", text.lower())
    if not (kind := re.match(r"\s*(markov|bayes)\s", text)):
        raise InputError(f"line {line_at(text, len(text) - len(text.lstrip()))}: expected MARKOV or BAYES")
    numbers = Numbers(without_words(text, kind, 1))
    n = numbers.integer(0, 1, MAX_VARIABLES, "a number of variables")
    numbers.need(n + 1, f"its {n:,} domain sizes")
    variables = Variables(numbers.integers(np.arange(1, n + 1), 1, MAX_STATES, "a domain size"))
    count = numbers.integer(n + 1, 0, MAX_TABLE_ENTRIES, "a number of factors")
    numbers.need(n + 2 + count, f"its {count:,} scopes")

    heads, position, value_at = np.empty(count, np.int64), n + 2, numbers.values.item
    for factor in range(count):
        heads[factor] = position
        if position >= len(numbers) or not 0 <= value_at(position) <= n:
            numbers.integer(position, 0, n, "the size of a scope")
        position += int(value_at(position)) + 1
    numbers.need(position, f"its {count:,} scopes")
    arities = numbers.integers(heads, 0, n, "the size of a scope")
    slots = _runs_after(heads, arities)
    scope = numbers.integers(slots, 0, n - 1, "a variable")
    terms = build_terms(variables.cardinalities, arities, scope, np.zeros(0))
    first_use = np.zeros(len(scope), bool)
    first_use[np.unique(term_of_slot(terms) * n + scope, return_index=True)[1]] = True
    numbers.require(slots, first_use, "a variable that is not yet in this scope")

    sizes = np.diff(terms.table_start)
    heads = position + terms.table_start[:-1] + np.arange(count)
    present = heads[heads < len(numbers)]
    if (wrong := np.flatnonzero(numbers.values[present] != sizes[: len(present)])).size:
        factor = wrong[0]
        found = numbers.word(heads[factor])
        raise numbers.error(heads[factor], f"table {factor} must have {sizes[factor]} entries, but declares {found}")
    end = position + count + int(sizes.sum())
    numbers.need(end, "the last table is complete")
    numbers.end(end)
    function = ADF.from_terms(variables, terms._replace(values=_logs(numbers, _runs_after(heads, sizes))))
    return function, kind[1]


def _runs_after(heads: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.repeat(heads + 1 - offsets(lengths)[:-1], lengths) + np.arange(lengths.sum())


def _logs(numbers: Numbers, positions: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(numbers.values)
    # A weight such as 3.2e-2044 is beyond a float, but its log is not.
    for extreme in re.finditer(r"e[-+]?\d{3}|\d{300}", numbers.text):
        position = int(np.searchsorted(numbers.starts, extreme.start(), side="right")) - 1
        try:
            logs[position] = _log_of_word(numbers.word(position))
        except InvalidOperation:
            logs[position] = np.nan
    numbers.require(positions, logs[positions] < np.inf, "a finite weight of at least 0")
    return logs[positions]


def _log_of_word(word: str) -> float:
    mantissa, _, exponent = word.partition("e")
    with localcontext(prec=len(exponent) + _GUARD_DIGITS):
        return float(Decimal(mantissa).ln() + Decimal(exponent or 0) * Decimal(10).ln())


def _sample_starts(numbers: Numbers) -> list[int]:
    """Where each sample starts if the numbers are a count of samples and then just so many, and else nothing."""
    starts = []
    position = 1
    while position < len(numbers) and 0 <= numbers.values[position] <= len(numbers):
        starts.append(position)
        position += 1 + 2 * int(numbers.values[position])
    return starts if position == len(numbers) and len(starts) == numbers.values[0] else []


def parse_evidence(text: str, variables: Variables) -> dict[int, int]:
    """A count and that many pairs 'variable state', after an optional sample count of 1."""
    numbers = Numbers(text)
    starts = _sample_starts(numbers)
    # The same numbers can be one sample or several. A sample's odd length then shows in where the lines break.
    could_be_one = len(numbers) == 1 + 2 * numbers.values[0]
    begin_lines = all(numbers.lines[start] > numbers.lines[start - 1] for start in starts)
    if len(starts) > 1 and (begin_lines or not could_be_one):
        raise numbers.error(0, f"the file holds {len(starts)} samples of evidence; keep the one to solve for")
    first = int(len(numbers) % 2 == 0 and numbers.values[0] == 1)
    count = numbers.integer(first, 0, len(variables), "a number of observed variables")
    numbers.need(first + 1 + 2 * count, f"its {count} pairs 'variable state'")
    numbers.end(first + 1 + 2 * count)
    evidence: dict[int, int] = {}
    for position in range(first + 1, len(numbers), 2):
        variable = numbers.integer(position, 0, len(variables) - 1, "a variable")
        state = numbers.integer(position + 1, 0, variables.cardinalities[variable] - 1, f"a state of {variable}")
        if evidence.setdefault(variable, state) != state:
            raise numbers.error(position, f"variable {variable} is observed in two states")
    return evidence


def format_uai(model: ADF | Network) -> str:
    """A network as BAYES, and a function as MARKOV."""
    if isinstance(model, Network):
        kind = "BAYES"
        variables, families = tables_of(model)
        scopes = [(*family.parents, child) for child, family in enumerate(families)]
        tables = [[_positional(weight) for weight in family.table.flat] for family in families]
    else:
        kind = "MARKOV"
        function = tables_only(model)
        variables = function.variables
        scopes = list(function.scopes)
        tables = [[_weight(log) for log in table.flat] for table in function.tables]
        if function.terms.constant:
            scopes.append((0,))
            tables.append([_weight(function.terms.constant)] * function.cardinalities[0])
    lines = [kind, str(len(variables)), " ".join(map(str, variables.cardinalities)), str(len(scopes))]
    lines += [" ".join(map(str, [len(scope), *scope])) for scope in scopes]
    for table in tables:
        lines += ["", str(len(table)), " ".join(table)]
    if len(variables) > len(model.variables):
        lines += ["", _AUXILIARY_NOTE.format(len(model.variables))]
    return "\n".join(lines) + "\n"


def _positional(weight: float) -> str:
    return np.format_float_positional(weight, trim="0")  # pgmpy misreads a final exponent.


def _weight(log: float) -> str:
    """exp(log), also where that is beyond a float."""
    if abs(log) < _LARGEST_PLAIN_LOG or log == -np.inf:
        return _positional(np.exp(log))
    exact = Decimal(float(log))
    with localcontext(prec=exact.adjusted() + _GUARD_DIGITS):
        log10 = exact / Decimal(10).ln()
        exponent = math.floor(log10)
        return f"{10 ** float(log10 - exponent)}e{exponent}"
