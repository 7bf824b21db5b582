"""Max-cut and QUBO files: a header, then one line 'i j weight' for each entry."""

import re

import numpy as np

from pgeda._core.errors import InputError
from pgeda._core.limits import MAX_VARIABLES
from pgeda.io.numbers import Numbers, without_comments, without_words
from pgeda.models.adf import ADF, Convention
from pgeda.models.terms import build_terms, join_terms
from pgeda.models.variables import Variables

_MOST_ENTRIES = 10**9
_COUNTED_TWICE = "sum q_ii x_i + 2 sum q_ij x_i x_j"

Entries = tuple[int, np.ndarray, np.ndarray]


def _entries(numbers: Numbers, first: int, n: int, count: int, base: int) -> Entries:
    records = numbers.records(first, count, 3, "i j weight")
    pairs = numbers.integers(records[:, :2], base, n - 1 + base, "a variable") - base
    weights = numbers.finite(records[:, 2], "weight")
    numbers.require_exact_sum(records[:, 2], "weights", times=2)  # Some formats count an entry twice.
    return n, pairs, weights


def _instance(numbers: Numbers, first: int) -> tuple[Entries, int]:
    """One 'n m' header with its entries, and the position after them."""
    numbers.records(first, 1, 2, "VARIABLES ENTRIES")
    n = numbers.integer(first, 1, MAX_VARIABLES, "a number of variables")
    count = numbers.integer(first + 1, 0, _MOST_ENTRIES, "a number of entries")
    return _entries(numbers, first + 2, n, count, 1), first + 2 + 3 * count


def single_instance(text: str) -> Entries:
    numbers = Numbers(without_comments(text))
    entries, end = _instance(numbers, 0)
    numbers.end(end)
    return entries


def _function(entries: Entries, pair_table: list[int], diagonal_table: list[int], convention: Convention) -> ADF:
    n, pairs, weights = entries
    variables, on_diagonal = Variables.of_size(n), pairs[:, 0] == pairs[:, 1]
    weights = weights[:, None] * (1 if convention.sense == "max" else -1)
    unary, binary = (
        build_terms(variables.cardinalities, np.full(len(scopes), scopes.shape[1]), scopes.ravel(), tables.ravel())
        for scopes, tables in [
            (pairs[on_diagonal, :1], weights[on_diagonal] * diagonal_table),
            (pairs[~on_diagonal], weights[~on_diagonal] * pair_table),
        ]
    )
    function = ADF.from_terms(variables, join_terms(unary, binary))
    function.convention = convention
    return function


def parse_maxcut(text: str) -> ADF:
    return _function(single_instance(text), [0, 1, 1, 0], [0, 0], Convention("max", "the weight of the cut edges"))


def parse_biqmac(text: str) -> ADF:
    return _function(single_instance(text), [0, 0, 0, 2], [0, 1], Convention("min", _COUNTED_TWICE))


def parse_orlib(text: str, instance: int | None = None) -> ADF:
    numbers = Numbers(without_comments(text))
    numbers.records(0, 1, 1, "INSTANCES")
    count = numbers.integer(0, 1, _MOST_ENTRIES, "a number of instances")
    instance = 1 if instance is None and count == 1 else instance
    if instance is None or not 1 <= instance <= count:
        raise InputError(f"the file holds {count} instances: choose one from 1 to {count} with --instance")
    instances, position = [], 1
    for _ in range(count):
        entries, position = _instance(numbers, position)
        instances.append(entries)
    numbers.end(position)
    convention = Convention("max", f"{_COUNTED_TWICE}, instance {instance} of {count}")
    return _function(instances[instance - 1], [0, 0, 0, 2], [0, 1], convention)


def parse_qubo(text: str) -> ADF:
    text, layout = without_comments(text), "p qubo 0 VARIABLES DIAGONALS COUPLERS"
    if not (header := re.match(r"\s*(p[ \t]+qubo[ \t]+\S+)", text)):
        raise InputError(f"the first line that is not a comment must be '{layout}'")
    numbers = Numbers(without_words(text, header, 1))
    numbers.records(0, 1, 3, layout)
    n = numbers.integer(0, 1, MAX_VARIABLES, "a number of variables")
    count = int(numbers.integers(np.array([1, 2]), 0, _MOST_ENTRIES, "a number of entries").sum())
    entries = _entries(numbers, 3, n, count, 0)
    numbers.end(3 + 3 * count)
    return _function(entries, [0, 0, 0, 1], [0, 1], Convention("min", "sum q_ii x_i + sum q_ij x_i x_j"))
