"""The chances of one column's states, for each row of a table."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from pgeda.inference.exact.boltzmann import normalized
from pgeda.inference.incomplete import row_log_weights
from pgeda.interop.coerce import Model
from pgeda.models.cells import Markers
from pgeda.models.frames import observed_as

if TYPE_CHECKING:
    import pandas as pd


def predict(model: Model, frame: pd.DataFrame, column: Hashable, *, missing: Markers = None) -> pd.DataFrame:
    """The exact chance of each state of a column, given the other cells of each row.

    It needs no ln Z, so a factor graph may have any width.

    Parameters
    ----------
    model : ADF or pgmpy model
        The distribution.
    frame : pandas.DataFrame
        A column for each other variable, as for `log_likelihood`. Missing cells are summed over.
    column : name
        The variable to predict. If the table has this column, it is ignored.
    missing : list or dict, optional
        As for `log_likelihood`.

    Returns
    -------
    pandas.DataFrame
        The table's index, and a column for each state. A row that the model forbids has NaN.

    Raises
    ------
    TooWideError
        If the missing cells of one row are too wide for elimination.

    Examples
    --------
    >>> import pandas as pd, pgeda
    >>> agreeing = pgeda.ADF([[0, 1]], [[[2, 0], [0, 2]]])
    >>> pgeda.predict(agreeing, pd.DataFrame({"x0": [0, 1, None]}), "x1")[1].round(2).tolist()
    [0.12, 0.88, 0.5]
    """
    import pandas as pd

    flat = normalized(model)
    target = flat.variables.index(column)
    states = flat.variables.states[target]
    rows = observed_as(frame, flat.variables, missing=missing, unread=target)

    logs = np.empty((rows.size, len(states)))
    for state in range(len(states)):
        rows.points[target] = state
        logs[:, state] = row_log_weights(flat, rows).value
    with np.errstate(invalid="ignore"):
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return pd.DataFrame(weights / weights.sum(axis=1, keepdims=True), frame.index, states)
