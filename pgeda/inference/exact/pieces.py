"""Many questions to one network, in groups that share an elimination.

Each question needs only its own ancestors. One elimination for all of them can be far too wide, and one for each
repeats their common work. So a group is halved for as long as that pays.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgeda._core.limits import MEMORY_LIMIT
from pgeda.inference.exact.components import QUICK_ENTRIES, within_means
from pgeda.inference.exact.elimination import Elimination, TooWideError, free_sets
from pgeda.inference.exact.orders import best_tree
from pgeda.models.adf import ADF
from pgeda.models.chains import tables_only

# Costs are in table entries. Setting up an elimination takes as long as so many, and so many more for each slot.
_SETUP = 100_000
_SETUP_PER_SLOT = 300
_WORTH_HALVING = 4  # Trying both halves takes two setups, so a group must cost several.
# Halves that together cost about as much as the whole may yet gain from being halved. At twice its cost they share
# the hard part, and so will their own halves.
_MOST_GROWTH = 1.5
_GLANCE = 2.0**16  # To compare groups, the search for an order is as short as so many entries deserve.
_SURELY_FITS = 32  # Bytes for each entry of the buckets' tables, which are at least twice the size of the messages.


class Means(NamedTuple):
    """What an answer may take. One that could be estimated instead `is_optional`, and gets seconds at most."""

    memory_limit: float = MEMORY_LIMIT
    is_optional: bool = False


class Piece:
    """A `function` of some `variables` of the whole, whose elimination answers the `questions`."""

    def __init__(self, questions: np.ndarray, variables: np.ndarray, function: ADF, means: Means) -> None:
        self.questions = questions
        self.variables = variables
        self.function = function
        self._means = means
        self._terms = tables_only(function).terms
        self._free = np.full(len(self._terms.cardinalities), -1)
        self._tree = best_tree(free_sets(self._terms, self._free), _GLANCE)
        self.entries = math.inf if self._tree is None else self._tree.entries
        self.setup = _SETUP + _SETUP_PER_SLOT * len(self._terms.scope)
        self.cost = self.setup + self.entries

    @property
    def surely_fits(self) -> bool:
        return _SURELY_FITS * self.entries <= self._means.memory_limit

    @cached_property
    def plan(self) -> Elimination:
        """It raises TooWideError if it is past the means."""
        tree = self._tree
        if self._means.is_optional and self.entries > QUICK_ENTRIES:
            tree = within_means(free_sets(self._terms, self._free))
            if tree is None:
                raise TooWideError("elimination would take too long")
        elif self.entries > _WORTH_HALVING * self.setup:
            tree = None  # It deserves a full search.
        return Elimination(self._terms, self._free, self._means.memory_limit, tree, keeps_messages=True)


def _cost(pieces: list[Piece]) -> float:
    return sum(piece.cost for piece in pieces)


def cheapest_pieces(questions: np.ndarray, piece_for: Callable[[np.ndarray], Piece]) -> list[Piece]:
    """Pieces that answer each question once. The last questions are planned first, so put the hardest there."""

    def refined(whole: Piece) -> list[Piece]:
        if len(whole.questions) == 1:
            if not whole.surely_fits:
                whole.plan.require_room_for_marginals()  # Fail before the other questions are planned.
            return [whole]
        if whole.surely_fits and whole.entries <= _WORTH_HALVING * whole.setup:
            return [whole]
        halves = [piece_for(half) for half in reversed(np.array_split(whole.questions, 2))]
        if whole.surely_fits and _cost(halves) > _MOST_GROWTH * whole.cost:
            return [whole]
        if _share_the_hard_part(whole, halves):
            return [whole]
        pieces = [piece for half in halves for piece in refined(half)]
        return [whole] if whole.surely_fits and whole.cost <= _cost(pieces) else pieces

    return refined(piece_for(questions))


def _share_the_hard_part(whole: Piece, halves: list[Piece]) -> bool:
    """Whether halving a large piece would only repeat its work, and a full search makes it fit as it is."""
    if whole.surely_fits or _cost(halves) <= _MOST_GROWTH * whole.cost:
        return False
    try:
        whole.plan.require_room_for_marginals()
    except TooWideError:
        return False
    return True
