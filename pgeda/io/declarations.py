"""What BIF and XMLBIF share: variables and tables that a file declares by name, checked and made a network."""

import math
from collections import Counter
from graphlib import CycleError, TopologicalSorter

import numpy as np

from pgeda._core.limits import MAX_STATES, MAX_TABLE_ENTRIES, check_limit
from pgeda.io.text import error_at, shown
from pgeda.models.network import ROW_SUM_TOLERANCE, Network
from pgeda.models.tree_chains import Family, with_trees
from pgeda.models.variables import Variables

_MAX_PARENTS = 63  # With the child, the 64 axes that an array can have.


class Declarations:
    """A network as it is read: all variables, then all families, then the tables. So sizes are checked in time."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.states: list[list[str]] = []
        self.parents: dict[int, list[int]] = {}
        self._variable_lines: list[int] = []
        self._family_lines: dict[int, int] = {}
        self._positions: dict[str, int] = {}
        self._spellings: dict[str, list[int]] = {}
        self._entries = 0

    def add_variable(self, name: str, states: list[str], line: int) -> None:
        if name in self._positions:
            first_line = self._variable_lines[self._positions[name]]
            raise error_at(line, f"the variable {shown(name)} is declared already, in line {first_line}")
        if not states:
            raise error_at(line, f"the variable {shown(name)} has no states")
        check_limit(f"line {line}: states of {shown(name)}", len(states), MAX_STATES)
        repeated = _repeated(states)
        if repeated is not None:
            raise error_at(line, f"the variable {shown(name)} has the state {shown(repeated)} twice")
        self._positions[name] = len(self.names)
        self._spellings.setdefault(name.lower(), []).append(len(self.names))
        self.names.append(name)
        self.states.append(states)
        self._variable_lines.append(line)

    def find(self, name: str) -> int | None:
        """A variable's position. Some public files spell a name in another case than they declare it."""
        if name in self._positions:
            return self._positions[name]
        spellings = self._spellings.get(name.lower(), [])
        return spellings[0] if len(spellings) == 1 else None

    def add_family(self, names: list[str], line: int) -> int:
        """Declare the child `names[0]` with the others as its parents, and return its position."""
        members = []
        for name in names:
            member = self.find(name)
            if member is None:
                raise error_at(line, f"no variable {shown(name)} is declared")
            members.append(member)
        child, *parents = members
        repeated = _repeated([self.names[member] for member in members])
        if repeated is not None:
            raise error_at(line, f"{shown(repeated)} stands twice among a variable and its parents")
        if child in self.parents:
            raise error_at(line, f"{shown(names[0])} has probabilities already, in line {self._family_lines[child]}")
        check_limit(f"line {line}: parents of {shown(names[0])}", len(parents), _MAX_PARENTS)
        self.parents[child] = parents
        self._family_lines[child] = line
        self._entries += math.prod(self.shape(child))
        check_limit(f"line {line}: entries in the network's tables", self._entries, MAX_TABLE_ENTRIES)
        return child

    def shape(self, child: int) -> list[int]:
        """The number of states of each parent, and then of the child."""
        return [len(self.states[member]) for member in [*self.parents[child], child]]

    def check_structure(self) -> None:
        if not self.names:
            raise error_at(1, "the file declares no variable")
        for variable, name in enumerate(self.names):
            if variable not in self.parents:
                raise error_at(self._variable_lines[variable], f"no probabilities are given for {shown(name)}")
        try:
            TopologicalSorter(self.parents).prepare()
        except CycleError as error:
            cycle = error.args[1]
            last_line = max(self._family_lines[variable] for variable in cycle)
            path = " -> ".join(self.names[variable] for variable in cycle)
            raise error_at(last_line, f"the arcs form a cycle: {path}") from None

    def probabilities(self, child: int, text: str, count: int, line: int) -> list[float]:
        """Just `count` numbers, with commas or spaces between."""
        words = text.replace(",", " ").split()
        try:
            numbers = list(map(float, words))
        except ValueError:
            word = next(word for word in words if not _is_number(word))
            own_line = line + text.count("\n", 0, text.find(word))
            raise error_at(own_line, f"expected a probability, not {shown(word)}") from None
        if len(numbers) != count:
            name = shown(self.names[child])
            raise error_at(line, f"expected {count:,} probabilities for {name}, but there are {len(numbers):,}")
        return numbers

    def check_rows(self, child: int, rows: np.ndarray, lines: np.ndarray | int, hint: str = "") -> None:
        """Refuse a row that is no distribution. `lines` has the line of each row, or one for all."""
        with np.errstate(invalid="ignore", over="ignore"):
            totals = rows.sum(axis=1)
        is_valid = (np.abs(totals - 1) <= ROW_SUM_TOLERANCE) & (rows >= 0).all(axis=1)
        if is_valid.all():
            return
        row = int(is_valid.argmin())
        line = int(np.broadcast_to(lines, len(rows))[row])
        fault = "include a negative one" if (rows[row] < 0).any() else f"sum to {totals[row]:g}, and not to 1{hint}"
        raise error_at(line, f"the probabilities of {self.described(child, row)} {fault}")

    def described(self, child: int, row: int) -> str:
        """A row as in "'wet' given rain = yes"."""
        parents = self.parents[child]
        if not parents:
            return shown(self.names[child])
        states = np.unravel_index(row, self.shape(child)[:-1])
        given = [f"{self.names[parent]} = {self.states[parent][state]}" for parent, state in zip(parents, states)]
        return f"{shown(self.names[child])} given {', '.join(given)}"

    def network(self, rows: dict[int, np.ndarray], variables: Variables) -> Network:
        """The network with each child's rows, the last parent varying fastest."""
        children = range(len(self.names))
        families = [Family(self.parents[child], rows[child].reshape(self.shape(child))) for child in children]
        return with_trees(variables, families)

    def variables(self, markers: list[str]) -> Variables:
        return Variables([len(states) for states in self.states], self.names, self.states, markers)


def _repeated(names: list[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
