"""How a problem file means its values."""

from __future__ import annotations

from typing import NamedTuple

from pgeda.models.variables import Variables


class Convention(NamedTuple):
    """The sense of a file's objective, and the objective in words. For "min", the ADF is the objective negated.

    `counted_from` is the file's number for the first variable.
    """

    sense: str = "max"
    description: str = "the sum of the terms"
    counted_from: int = 0

    def file_value(self, value: float) -> float:
        return value if self.sense == "max" else 0.0 - value  # Unlike -value, this is never -0.0.

    def label(self, variables: Variables, variable: int) -> str:
        """A variable as a reader sees it: by its name, or as in "#1" where its file counts otherwise than x0 does."""
        if self.counted_from and variables.given_names is None:
            return f"#{self.counted_from + variable}"
        return str(variables.names[variable])

    def scaled(self, beta: float) -> Convention:
        """The convention of beta * f. A negative beta seeks the other extreme of a file's objective."""
        if self == Convention():
            return self
        opposite = "min" if self.sense == "max" else "max"
        sense = opposite if beta < 0 else self.sense
        description = self.description if abs(beta) == 1 else f"{abs(beta):g} times {self.description}"
        return self._replace(sense=sense, description=description)
