"""The search distribution: a factor graph over changes to a base point.

A change sets one variable to another state than the base's. With the base as the base assignment (equation 38), the
canonical factors of a fitted function are its gain for each change and its further gain for each pair. They are taken
times beta, with a cost for each change that keeps a draw near the base, where so short an expansion holds.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgeda._core.arrays import offsets
from pgeda._core.compiled import reordering
from pgeda.models.adf import ADF
from pgeda.models.space import Space
from pgeda.models.terms import build_terms, join_terms
from pgeda.models.variables import Variables

NO_CHANGE = -1

_MOST_STATES = 64  # Of one variable in one generation. Those of a larger variable take turns, at random.
_MOST_CHANGES = 1024  # Likewise for all variables together. A generation's work is changes x points.
_MOST_PAIRED = 32  # Only the likeliest changes get pair factors: two others are seldom drawn together.
_LARGEST_PAIRED_VARIABLE = 256  # pgmpy needs a pair factor as a full table.
# Below 1, changes cannot set off an avalanche, and one Gibbs chain mixes within a sweep or two.
_STRONGEST_COUPLING = 0.5
_LARGEST_PAIR_LOG = 2.0  # The coupling is an average, which does not bound the factor of two rare changes.
_LOWEST_LOG = -30.0  # No change is ever impossible.
_CALIBRATION_STEPS = 8
_BURN_IN = 8


class Menu(NamedTuple):
    """The changes that a generation may make, in groups by variable. Group g is `start[g]:start[g + 1]`."""

    base: np.ndarray
    variables: np.ndarray
    states: np.ndarray
    start: np.ndarray

    @classmethod
    def around(cls, base: np.ndarray, space: Space, rng: np.random.Generator) -> Menu:
        sizes = space.variables.cardinalities
        counts = np.minimum(sizes - 1, _MOST_STATES)
        if counts.sum() > _MOST_CHANGES:
            order = rng.permutation(len(sizes))
            counts[order[np.cumsum(counts[order]) > _MOST_CHANGES]] = 0
        first = offsets(counts)
        variables = np.repeat(np.arange(len(sizes)), counts)
        shifts = np.arange(len(variables)) - first[variables] + 1
        for variable in np.flatnonzero((counts > 0) & (counts < sizes - 1)).tolist():
            others = np.arange(1, sizes[variable])
            gaps = np.abs((base[variable] + others) % sizes[variable] - int(base[variable]))
            chances = 1 / gaps if space.is_ordered[variable] else np.ones(len(gaps))  # Every scale of step alike.
            chosen = rng.choice(others, counts[variable], replace=False, p=chances / chances.sum())
            shifts[first[variable] : first[variable + 1]] = chosen
        return cls(base, variables, (base[variables] + shifts) % sizes[variables], np.unique(first))

    @property
    def group_sizes(self) -> np.ndarray:
        return np.diff(self.start)

    def singles(self) -> np.ndarray:
        """The base with each change on its own, as a population."""
        points = np.repeat(self.base[:, None], len(self.variables), axis=1)
        points[self.variables, np.arange(len(self.variables))] = self.states
        return points

    def points(self, draws: np.ndarray) -> np.ndarray:
        """The population for draws, which have a change or NO_CHANGE for each group."""
        rows = np.repeat(self.base[None], len(draws), axis=0)
        changeable = self.variables[self.start[:-1]]
        rows[:, changeable] = np.where(draws == NO_CHANGE, self.base[changeable], self.states[draws])
        return rows.T

    def draws(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `points`."""
        draws = np.full((points.shape[1], len(self.start) - 1), NO_CHANGE)
        changes, positions = np.nonzero(points[self.variables] == self.states[:, None])
        draws[positions, np.searchsorted(self.start, changes, "right") - 1] = changes
        return draws

    def chances(self, logs: np.ndarray) -> np.ndarray:
        """The chance of each change, if the variables were independent with these log-weights against the base."""
        weights = np.exp(logs)
        return weights / np.repeat(1 + np.add.reduceat(weights, self.start[:-1]), self.group_sizes)

    def with_cost(self, gains: np.ndarray, changes: float) -> np.ndarray:
        """The gains less the cost at which an independent draw has so many changes. A variable's states share one."""
        logs = np.maximum(gains - gains.max(), _LOWEST_LOG) - np.log(np.repeat(self.group_sizes, self.group_sizes))
        totals = np.add.reduceat(np.exp(logs), self.start[:-1])
        # Newton's method in the odds, in which the number of changes is concave: from below it cannot overshoot.
        odds = changes / totals.sum()
        for _ in range(_CALIBRATION_STEPS):
            shares = totals / (1 + odds * totals)
            odds += (changes - odds * shares.sum()) / (shares @ (1 - odds * shares))
        return logs + np.log(odds)


def likeliest(menu: Menu, logs: np.ndarray, variables: Variables) -> np.ndarray:
    """The changes that get pair factors, ascending."""
    eligible = np.flatnonzero(variables.cardinalities[menu.variables] <= _LARGEST_PAIRED_VARIABLE)
    return np.sort(eligible[np.argsort(-logs[eligible], kind="stable")[:_MOST_PAIRED]])


@dataclass(frozen=True)
class ChangeModel:
    """The log-weight of a point is the sum of `singles` over its changes and of `pairs` over its pairs of `paired`."""

    variables: Variables
    menu: Menu
    singles: np.ndarray
    paired: np.ndarray
    pairs: np.ndarray

    @classmethod
    def calibrated(
        cls, variables: Variables, menu: Menu, singles: np.ndarray, paired: np.ndarray, pairs: np.ndarray
    ) -> ChangeModel:
        """Weaken the pairs until they cannot run away, and keep each change about as likely as it is without them."""
        owners = menu.variables[paired]
        pairs = np.where(owners[:, None] == owners, 0.0, np.clip(pairs, -_LARGEST_PAIR_LOG, _LARGEST_PAIR_LOG))
        chances = menu.chances(singles)[paired]
        variances = chances * (1 - chances)
        coupling = float(np.sqrt(variances @ np.square(pairs) @ variances))
        if coupling > _STRONGEST_COUPLING:
            pairs *= _STRONGEST_COUPLING / coupling
        singles = singles.copy()
        singles[paired] -= pairs @ chances
        return cls(variables, menu, singles, paired, pairs)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The states of one Gibbs chain after each of so many sweeps: a change or NO_CHANGE for each group."""
        # A change without pair factors has the last slot, whose factors are all 1.
        slots = np.full(len(self.singles), len(self.paired))
        slots[self.paired] = np.arange(len(self.paired))
        factors = np.ones((len(self.paired) + 1,) * 2)
        factors[:-1, :-1] = np.exp(self.pairs)
        uniforms = rng.random((_BURN_IN + count, len(self.menu.start) - 1))
        draws = np.full((len(uniforms) + 1, uniforms.shape[1]), NO_CHANGE)
        _sweep(self.menu.start, np.exp(self.singles), slots, factors, uniforms, np.ones(len(factors)), draws)
        return draws[1 + _BURN_IN :]

    def single_logs(self) -> np.ndarray:
        """For each state of each variable in turn. One that is off the menu is forbidden."""
        menu = self.menu
        state_start = offsets(self.variables.cardinalities)
        logs = np.full(state_start[-1], -np.inf)
        logs[state_start[:-1] + menu.base] = 0.0
        logs[state_start[menu.variables] + menu.states] = self.singles
        return logs

    def to_adf(self) -> ADF:
        """A table for each variable, and an indicator for each pair."""
        menu = self.menu
        sizes = self.variables.cardinalities
        tables = build_terms(sizes, np.ones(len(sizes), np.int64), np.arange(len(sizes)), self.single_logs())

        slots = np.argwhere(np.triu(self.pairs))
        changes = self.paired[slots].ravel()
        values = np.column_stack([np.zeros(len(slots)), self.pairs[tuple(slots.T)]]).ravel()
        indicators = build_terms(sizes, np.full(len(slots), 2), menu.variables[changes], values, menu.states[changes])
        return ADF.from_terms(self.variables, join_terms(tables, indicators))


@reordering
def _sweep(
    start: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    factors: np.ndarray,
    uniforms: np.ndarray,
    fields: np.ndarray,
    draws: np.ndarray,
) -> None:
    """Row s + 1 of `draws` is one sweep on from row s. `fields` is the product of the present changes' factors.

    The general Gibbs kernels visit every term of a variable. Here only the few changes that are made cost anything.
    """
    for sweep in range(len(uniforms)):
        for group in range(len(start) - 1):
            total = 1.0
            for change in range(start[group], start[group + 1]):
                total += weights[change] * fields[slots[change]]
            remaining = uniforms[sweep, group] * total - 1.0
            new = NO_CHANGE
            for change in range(start[group], start[group + 1]):
                if remaining <= 0.0:
                    break
                new = change
                remaining -= weights[change] * fields[slots[change]]
            old = draws[sweep, group]
            draws[sweep + 1, group] = new
            if new != old:
                leaving = factors[-1 if old == NO_CHANGE else slots[old]]
                entering = factors[-1 if new == NO_CHANGE else slots[new]]
                for slot in range(len(fields)):
                    fields[slot] *= entering[slot] / leaving[slot]


@reordering
def _multiply_ratios(draws: np.ndarray, ratios: np.ndarray, rows: np.ndarray) -> None:
    for draw in range(len(draws)):
        row = rows[draw]
        for change in draws[draw]:
            if change != NO_CHANGE:
                own = ratios[change]
                for column in range(len(row)):
                    row[column] *= own[column]


def correlations_of(draws: np.ndarray, ratios: np.ndarray, of_base: np.ndarray) -> np.ndarray:
    """A row for each draw: its correlations with the known points, from the base's and the ratios of its changes."""
    rows = np.tile(of_base, (len(draws), 1))
    _multiply_ratios(draws, ratios, rows)
    return rows
