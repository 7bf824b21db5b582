"""A start model and its corrections, each checked against its own draws."""

import math
from typing import NamedTuple

import numpy as np

from pgeda.learning.factor_graphs.corrections import Correction, Indicators
from pgeda.learning.factor_graphs.draws import Sampler
from pgeda.learning.factor_graphs.pool import Pool
from pgeda.learning.factor_graphs.rows import Rows
from pgeda.models.adf import ADF
from pgeda.models.network import Network
from pgeda.models.terms import evaluate

# A check draws as many points as there are rows, within these limits. A fit uses those of about three checks.
_FEWEST_DRAWS = 8192
_MOST_DRAWS = 32_768


class Checked(NamedTuple):
    """A correction with the model's ln Z, and the mean log-likelihood of the rows. They are infinite if it is poor."""

    correction: Correction
    log_partition: float
    error: float  # The standard error of ln Z.
    likelihood: float


class Checker:
    """Making one checks the start, `unmended`. Its check is cut short if its likelihood is far below `bar`."""

    def __init__(
        self, start: ADF | Network, guide: Network, rows: Rows, rng: np.random.Generator, bar: float = -math.inf
    ) -> None:
        self.start = start
        self.guide = guide
        self.rows = rows
        self.indicators = Indicators(rows)
        size = int(np.clip(rows.total, _FEWEST_DRAWS, _MOST_DRAWS))
        self.sampler = Sampler(start, guide, rows, size, rng)
        self.pool = Pool(self.sampler, rng)
        self._start_likelihood = rows.mean(evaluate(self.sampler.start, rows.points))
        self.unmended = self.check(Correction.none(self.indicators), bar)

    def check(self, correction: Correction, bar: float) -> Checked:
        """The draws join the pool."""
        draws = self.sampler.draw(correction, bar)
        self.pool.add(correction, draws)
        likelihood = self._start_likelihood + self.rows.mean(correction(self.rows.points)) - draws.log_partition
        return Checked(correction, draws.log_partition, draws.error, likelihood)

    def gains(self, model: Checked, points: np.ndarray) -> np.ndarray:
        """What a correction adds to the log-likelihood of each point."""
        return model.correction(points) - model.log_partition + self.unmended.log_partition
