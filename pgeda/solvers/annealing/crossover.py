"""Partition crossover (Whitley, Hains and Howe 2009).

Where two points differ, the variables fall into groups that share no term. Each group changes the value by an amount
of its own, so a point can take the groups that gain and leave the others. A point that is far worse as a whole still
has some.
"""

from typing import NamedTuple

import numpy as np

from pgeda._core.compiled import kernel
from pgeda._core.deadline import check_deadline
from pgeda.models.terms import Incidence, Terms, term_value

_SLOTS_PER_CALL = 2**19  # A twentieth of a second if all miss the cache.
_FIRST, _SIZE, _DONE = range(3)


class _Search(NamedTuple):
    """A breadth-first search for the groups, which can be left and taken up again."""

    places: np.ndarray  # The next variable that could start a group, the group's size, and its members done.
    gain: np.ndarray
    group: np.ndarray
    is_variable_met: np.ndarray
    is_term_met: np.ndarray


@kernel
def _cross(terms: Terms, near: Incidence, point: np.ndarray, other: np.ndarray, search: _Search, most: int) -> int:
    places = search.places
    slots = 0
    while slots < most:
        if places[_DONE] == places[_SIZE]:
            if search.gain[0] >= 0:  # Ties let the point drift along a plateau.
                for variable in search.group[: places[_SIZE]]:
                    point[variable] = other[variable]
            first = places[_FIRST]
            while first < len(point) and (point[first] == other[first] or search.is_variable_met[first]):
                first += 1
            places[_FIRST] = first
            if first == len(point):
                break
            search.is_variable_met[first] = True
            search.group[0] = first
            search.gain[0] = 0.0
            places[_SIZE] = 1
            places[_DONE] = 0

        variable = search.group[places[_DONE]]
        places[_DONE] += 1
        for term in near.term[near.start[variable] : near.start[variable + 1]]:
            if search.is_term_met[term]:
                continue
            search.is_term_met[term] = True
            search.gain[0] += term_value(terms, term, other) - term_value(terms, term, point)
            for member in terms.scope[terms.scope_start[term] : terms.scope_start[term + 1]]:
                slots += 1
                if point[member] != other[member] and not search.is_variable_met[member]:
                    search.is_variable_met[member] = True
                    search.group[places[_SIZE]] = member
                    places[_SIZE] += 1
    return slots


def cross(terms: Terms, near: Incidence, point: np.ndarray, other: np.ndarray) -> int:
    """Give a point, in place, each group of another's states that does not lose. The terms must be finite.

    Returns the number of slots read.
    """
    n = len(point)
    other = np.ascontiguousarray(other)
    is_term_met = np.zeros(len(terms.is_indicator), bool)
    search = _Search(np.zeros(3, np.int64), np.zeros(1), np.empty(n, np.int64), np.zeros(n, bool), is_term_met)
    slots = 0
    while search.places[_FIRST] < n:
        check_deadline()
        slots += _cross(terms, near, point, other, search, _SLOTS_PER_CALL)
    return slots
