"""The UAI format of graphical models, and its evidence files."""

import re
from decimal import Decimal, InvalidOperation

import numpy as np

from pgeda.models.adf import ADF, Convention
from pgeda.models.chains import tables_only
from pgeda.models.errors import InputError
from pgeda.models.limits import MAX_STATES, MAX_TABLE_ENTRIES, MAX_VARIABLES
from pgeda.models.terms import build_terms, term_of_slot
from pgeda.models.variables import Variables, offsets
from pgeda.problems.text import Numbers, line_at, without_words


def parse_uai(text: str) -> ADF:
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
    function.convention = Convention("max", "the sum of ln(table entry)")
    return function


def _runs_after(heads: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.repeat(heads + 1 - offsets(lengths)[:-1], lengths) + np.arange(lengths.sum())


def _logs(numbers: Numbers, positions: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(numbers.values)
    # A weight such as 3.2e-2044 is beyond a float, but its log is not.
    for extreme in re.finditer(r"e[-+]?\d{3}|\d{300}", numbers.text):
        position = int(np.searchsorted(numbers.starts, extreme.start(), side="right")) - 1
        try:
            logs[position] = Decimal(numbers.word(position)).ln()
        except InvalidOperation:
            logs[position] = np.nan
    numbers.require(positions, logs[positions] < np.inf, "a finite weight of at least 0")
    return logs[positions]


def parse_evidence(text: str, variables: Variables) -> dict[int, int]:
    """A count and that many pairs 'variable state', after an optional sample count of 1."""
    numbers = Numbers(text)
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


def format_uai(function: ADF) -> str:
    function = tables_only(function)
    factors = list(function)
    if function.terms.constant:
        factors.append(((0,), np.full(function.cardinalities[0], function.terms.constant)))
    lines = ["MARKOV", str(function.n), " ".join(map(str, function.cardinalities)), str(len(factors))]
    lines += [" ".join(map(str, [len(scope), *scope])) for scope, _ in factors]
    for _, logs in factors:
        lines += ["", str(logs.size), " ".join(map(_weight, logs.ravel().tolist()))]
    return "\n".join(lines) + "\n"


def _weight(log: float) -> str:
    if abs(log) < 700 or log == -np.inf:
        return np.format_float_positional(np.exp(log), trim="0")  # pgmpy misreads a final exponent.
    exponent, fraction = divmod(log / np.log(10), 1)
    return f"{10**fraction}e{int(exponent)}"
