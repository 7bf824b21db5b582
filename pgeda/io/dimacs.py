"""The DIMACS formats of (weighted) satisfiability. A clause is an indicator of the assignment that breaks it."""

import re
from decimal import Decimal

import numpy as np

from pgeda._core.limits import MAX_VARIABLES
from pgeda.io.numbers import Numbers, without_comments, without_words
from pgeda.models.adf import ADF, Convention
from pgeda.models.terms import build_terms
from pgeda.models.variables import Variables

_MOST_CLAUSES = 10**9


def _numbers(text: str, kind: str) -> tuple[Numbers, bool]:
    """The numbers up to SATLIB's closing %, and whether they begin with those of a 'p' line."""
    text = re.split(r"\n[ \t]*%", without_comments(text), maxsplit=1)[0]
    header = re.match(rf"\s*(p[ \t]+{kind})\s", text)
    text = without_words(text, header, 1) if header else text
    if kind == "wcnf":
        text = re.sub(r"(?<!\S)h(?!\S)", "inf", text)
    return Numbers(text), header is not None


def parse_cnf(text: str) -> ADF:
    numbers, has_header = _numbers(text, "cnf")
    if not has_header:
        raise numbers.error(0, "expected 'p cnf VARIABLES CLAUSES'")
    numbers.records(0, 1, 2, "p cnf VARIABLES CLAUSES")
    n = numbers.integer(0, 1, MAX_VARIABLES, "a number of variables")
    tokens = numbers.integers(np.arange(2, len(numbers)), -n, n, "a literal")
    if len(tokens) and tokens[-1]:
        raise numbers.error(len(numbers), "the last clause does not end with 0")
    count = _check_count(numbers, int(np.count_nonzero(tokens == 0)))
    clause = np.cumsum(tokens == 0)[tokens != 0]
    function = _clauses(n, clause, tokens[tokens != 0], np.zeros(count), 1.0)
    function.convention = Convention("max", f"the number of satisfied clauses, of {count}")
    return function


def parse_wcnf(text: str) -> ADF:
    numbers, has_header = _numbers(text, "wcnf")
    first, top, n = 0, np.inf, MAX_VARIABLES
    if has_header:
        n = numbers.integer(0, 1, MAX_VARIABLES, "a number of variables")
        first = 3 if np.count_nonzero(numbers.lines == numbers.lines[0]) == 3 else 2
        numbers.records(0, 1, first, "p wcnf VARIABLES CLAUSES [TOP]")
        top = numbers.finite(np.array([2]), "top weight")[0] if first == 3 else top
    heads, head = [], first
    for zero in np.flatnonzero(numbers.values == 0).tolist():
        if zero > head:  # A zero at the head of a clause is its weight.
            heads.append(head)
            head = zero + 1
    if head < len(numbers):
        raise numbers.error(head, "the last clause does not end with 0")
    if has_header:
        _check_count(numbers, len(heads))
    weight_at = np.array(heads, np.int64)
    weights = numbers.values[weight_at]
    numbers.require(weight_at, weights >= 0, "a weight of at least 0, or h")
    is_hard = weights >= top
    for index in np.flatnonzero((weights == top) & (2**53 <= top < np.inf)):  # Floats cannot tell these apart.
        is_hard[index] = Decimal(numbers.word(heads[index])) >= Decimal(numbers.word(2))
    numbers.require_exact_sum(weight_at[~is_hard], "soft weights")
    is_literal = numbers.values != 0
    is_literal[:first] = is_literal[weight_at] = False
    positions = np.flatnonzero(is_literal)
    literals = numbers.integers(positions, -n, n, "a literal")
    n = n if has_header else int(np.abs(literals).max(initial=1))
    clause = np.searchsorted(weight_at, positions) - 1
    function = _clauses(n, clause, literals, np.where(is_hard, -np.inf, 0.0 - weights), 0.0)
    function.convention = Convention("min", "the weight of falsified soft clauses, with all hard clauses satisfied")
    return function


def _check_count(numbers: Numbers, found: int) -> int:
    declared = numbers.integer(1, 0, _MOST_CLAUSES, "a number of clauses")
    if declared != found:
        raise numbers.error(1, f"the header declares {declared:,} clauses, but there are {found:,}")
    return declared


def _clauses(n: int, clause: np.ndarray, literals: np.ndarray, if_broken: np.ndarray, if_satisfied: float) -> ADF:
    keys = np.sort((clause * n + np.abs(literals) - 1) * 2 + (literals < 0))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    clause, variable = np.divmod(keys // 2, n)
    is_tautology = np.zeros(len(if_broken), bool)
    is_tautology[clause[1:][keys[1:] // 2 == keys[:-1] // 2]] = True
    arities = np.bincount(clause, minlength=len(if_broken))
    is_term, in_term = (arities > 0) & ~is_tautology, ~is_tautology[clause]
    values = np.stack([np.full(is_term.sum(), if_satisfied), if_broken[is_term]], axis=1).ravel()
    constant = if_satisfied * is_tautology.sum() + if_broken[arities == 0].sum()
    variables = Variables.of_size(n)
    terms = build_terms(
        variables.cardinalities, arities[is_term], variable[in_term], values, keys[in_term] % 2, constant
    )
    return ADF.from_terms(variables, terms)
