"""UAI files whose tables are not in the order of the UAI specification.

The specification has the last variable of a scope, the child, vary fastest, and the first slowest.
In BAYES files, pgmpy has the first vary fastest and the child slowest. Its rows then do not sum to 1.
pyAgrum has the child vary fastest, but then the first parent. Only the layout of its text gives it away.
In MARKOV files pgmpy follows the specification, and pyAgrum uses an order that the file does not record.
"""

import re
from collections.abc import Callable

import numpy as np

from pgeda._core.errors import InputError

ROW_SUM_ROUNDING = 1e-5  # Rows further from 1 are weights, and a network would quietly normalize them.
_COARSE_ROUNDING = 0.05  # How far from 1 a row can be that pgmpy has rounded to two digits.
_CLEARLY_CLOSER = 4  # Rounding alone does not bring the rows of one order so many times closer to 1.

_PGMPY_LAYOUT = re.compile(r"BAYES\n(?:\d[\d ]*\n)++\n(?:\d+\n\d[^\n#]*\n)*+\d+\n\d[^\n#]*\Z")
_PYAGRUM_LAYOUT = re.compile(r"\s*BAYES\s+\d+\s+\d[\d ]*\n\d+ *\n(?:\d+(?: \d+)+   # .*\n)++\s+\d+ *\n  \d")
# What is left of that without the comments: each row is indented by two spaces, and a blank line parts the tables.
_PYAGRUM_TABLES = re.compile(r"\s*BAYES(?:(?!\n  \d)[\d\s])*+(?:\n  \d[^\n#]*+(?:\n\n\d+)?)++\s*\Z")
_PYAGRUM_MARKOV = re.compile(r"\s*MARKOV\s+\d+ # nbr Nodes\s")
_NAME_AFTER_NUMBERS = re.compile(r"\d[ \t]*#[ \t]*[\w.-]+[ \t]*$", re.MULTILINE)
_ADVICE = "If that tool wrote it, save the network as BIF there. If it follows the UAI specification,"

Tables = list[np.ndarray]


def in_standard_order(text: str, tables: Tables) -> tuple[Tables, str | None]:
    """The weights of a network, shaped as the specification has it, as they are meant; and the tool, if one is off."""
    if _PYAGRUM_LAYOUT.match(text):
        return [_from_pyagrum(table) for table in tables], "pyAgrum"
    error = row_sum_error(tables)
    as_pgmpy = [_from_pgmpy(table) for table in tables]
    pgmpy_error = row_sum_error(as_pgmpy)
    if pgmpy_error <= _COARSE_ROUNDING and error > max(ROW_SUM_ROUNDING, _CLEARLY_CLOSER * pgmpy_error):
        return as_pgmpy, "pgmpy"
    if pgmpy_error <= _COARSE_ROUNDING and _PGMPY_LAYOUT.match(text) and _matters(_from_pgmpy, tables):
        raise InputError(
            "the file is laid out as pgmpy writes it, with the tables in an order of its own, and here they are "
            f"distributions in either order. {_ADVICE} add a comment line such as '# UAI'"
        )
    if len(_NAME_AFTER_NUMBERS.findall(text)) == len(tables) and _matters(_from_pyagrum, tables):
        raise InputError(
            "each scope has a name as its comment, as in the files of pyAgrum, which puts the parents in an order of "
            f"its own. {_ADVICE} remove those comments"
        )
    if _PYAGRUM_TABLES.match(text) and _matters(_from_pyagrum, tables):
        raise InputError(
            "the tables are laid out as pyAgrum writes them, with the parents in an order of its own, but its "
            f"comments are not there. {_ADVICE} begin the file with a comment line such as '# UAI'"
        )
    return tables, None


def refuse_pyagrum_markov(text: str) -> None:
    if _PYAGRUM_MARKOV.match(text):
        raise InputError(
            "pyAgrum wrote this MARKOV file, and its tables need not be in the order of their scopes. Build a "
            "pgeda.ADF from the factors, or remove the comment '# nbr Nodes' if you know the order to be right"
        )


def row_sum_error(tables: Tables) -> float:
    return max(float(np.abs(table.sum(axis=-1) - 1).max()) for table in tables)


def _from_pgmpy(table: np.ndarray) -> np.ndarray:
    return table.reshape(table.shape[::-1]).T


def _from_pyagrum(table: np.ndarray) -> np.ndarray:
    *parent_sizes, size = table.shape
    as_written = table.reshape([*reversed(parent_sizes), size])
    return np.moveaxis(as_written.T, 0, -1)


def _matters(reorder: Callable[[np.ndarray], np.ndarray], tables: Tables) -> bool:
    return any(not np.array_equal(reorder(table), table) for table in tables)
