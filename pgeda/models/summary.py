"""An ADF as a notebook shows it."""

import numpy as np

from pgeda._core.notebook import html_form
from pgeda.models.convention import Convention
from pgeda.models.terms import Terms, terms_with_zeros
from pgeda.models.variables import Variables

_MOST_TERMS = 10
_MOST_ITEMS = 8  # Variables or values of one term.


def _listed(items: list[str], count: int) -> str:
    return ", ".join(items) + (f", ... ({count:,} in all)" if count > len(items) else "")


def _span(numbers: np.ndarray) -> str:
    return f"{numbers.min()}" if numbers.min() == numbers.max() else f"{numbers.min()} to {numbers.max()}"


def _term_row(variables: Variables, terms: Terms, convention: Convention, term: int) -> dict[str, str]:
    slots = slice(*terms.scope_start[term : term + 2])
    scope = terms.scope[slots]
    shown = scope[:_MOST_ITEMS].tolist()
    values = terms.values[slice(*terms.table_start[term : term + 2])]
    described = _listed([f"{value:.6g}" for value in values[:_MOST_ITEMS]], len(values))
    if terms.is_indicator[term]:
        states = [str(variables.states[variable][state]) for variable, state in zip(shown, terms.stride[slots])]
        described = f"{values[1]:.6g} at ({_listed(states, len(scope))}), else {values[0]:.6g}"
    return {
        "scope": _listed([convention.label(variables, variable) for variable in shown], len(scope)),
        "values": described,
    }


def adf_html(variables: Variables, terms: Terms, convention: Convention, optimum: float | None) -> str:
    import pandas as pd

    count = len(terms.is_indicator)
    sign = "" if convention.sense == "max" else "minus "
    facts = {
        "variables": f"{len(variables):,}, with {_span(variables.cardinalities)} states",
        "terms": f"{count:,}, of {_span(np.diff(terms.scope_start))} variables" if count else 0,
        "terms that forbid": len(terms_with_zeros(terms)) or None,
        "constant": f"{terms.constant:.12g}" if terms.constant else None,
        "optimum": None if optimum is None else f"{optimum:.12g}",
        "stands for": None if convention == Convention() else f"{sign}{convention.description}",
    }
    rows = [_term_row(variables, terms, convention, term) for term in range(min(count, _MOST_TERMS))]
    caption = "The terms" if count <= _MOST_TERMS else f"The first {_MOST_TERMS} terms"
    return html_form("Additively decomposed function", facts, {caption: pd.DataFrame(rows)} if rows else {})
