"""The auxiliary variables that `tables_only` adds for long indicators, as read off its result."""

import numpy as np

from pgeda.models.adf import ADF
from pgeda.models.chains import tables_only
from pgeda.models.terms import Terms
from pgeda.models.variables import Variables


class Linked:
    """A function of n variables as tables only. Link j is variable n + j.

    Attributes
    ----------
    terms : Terms
        The tables.
    variable, chain : ndarray
        For each link, the variable that it tests and the number of its indicator.
    """

    def __init__(self, terms: Terms) -> None:
        self.n = len(terms.cardinalities)
        self.terms = tables_only(ADF.from_terms(Variables(terms.cardinalities), terms)).terms
        arities = np.diff(self.terms.scope_start)
        joint = np.flatnonzero(arities > 1)
        self._definitions = joint[self.terms.scope[self.terms.scope_start[joint + 1] - 1] >= self.n]
        self.variable = self.terms.scope[self.terms.scope_start[self._definitions + 1] - 2]
        self.chain = np.cumsum(arities[self._definitions] == 2) - 1  # A first link has no link before it.

    def with_links(self, points: np.ndarray) -> np.ndarray:
        """A population with the one allowed state of each link added."""
        terms = self.terms
        extended = np.pad(points, [(0, len(self.chain)), (0, 0)])
        for link, term in enumerate(self._definitions, self.n):
            tested = slice(terms.scope_start[term], terms.scope_start[term + 1] - 1)
            off_entries = terms.table_start[term] + terms.stride[tested] @ extended[terms.scope[tested]]
            extended[link] = terms.values[off_entries] == -np.inf
        return extended
