"""Boltzmann selection, and the two schedules by which it raises beta.

Weighting each point by exp(step * f) turns the Boltzmann distribution at beta into that at beta + step (theorem 1).
"""

from dataclasses import dataclass

import numpy as np

from pgeda._core.checks import real_number
from pgeda._core.values import boltzmann_weights, mean_and_spread

# A step and c are divisors, so they must stay clear of 0.
_LEAST_STEP = 1e-300
_LEAST_C = 1e-9


@dataclass(frozen=True)
class Boltzmann:
    """Selection with weights exp(step * f). Called with values and a random generator, it returns them, the best as 1.

    Parameters
    ----------
    step : float
        The rise of beta, the same in every generation.

    Examples
    --------
    >>> import numpy as np, pgeda
    >>> pgeda.Boltzmann(np.log(2))(np.array([1.0, 2.0, 3.0]), np.random.default_rng(0)).round(6).tolist()
    [0.25, 0.5, 1.0]
    """

    step: float = 1.0

    def __post_init__(self) -> None:
        real_number("step", self.step, _LEAST_STEP)

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return boltzmann_weights(values, 1 / self.step)

    def beta_step(self, values: np.ndarray) -> float:
        """How far selection among these values raises beta.

        Parameters
        ----------
        values : ndarray
            Those of a population.

        Returns
        -------
        float
            The step, whatever the values.
        """
        return self.step


@dataclass(frozen=True)
class SDS:
    """Boltzmann selection on the standard deviation schedule: beta rises by c / sigma (equation 50).

    Called with values and a random generator, it returns their weights, the best as 1.

    Parameters
    ----------
    c : float
        About how many standard deviations the mean rises by in a generation. The paper gives no value; the default
        is a fit to its table 3.

    Examples
    --------
    The scale of the function makes no difference.

    >>> import numpy as np, pgeda
    >>> values = np.array([1.0, 2.0, 3.0])
    >>> rng = np.random.default_rng(0)
    >>> np.allclose(pgeda.SDS()(values, rng), pgeda.SDS()(1000 * values, rng))
    True
    """

    c: float = 0.7

    def __post_init__(self) -> None:
        real_number("c", self.c, _LEAST_C)

    def __call__(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        _, spread = mean_and_spread(values)
        temperature = spread / self.c if spread > 0 else 1.0
        return boltzmann_weights(values, temperature)

    def beta_step(self, values: np.ndarray) -> float:
        """How far selection among these values raises beta. If all that are allowed are equal, it is 0.

        Parameters
        ----------
        values : ndarray
            Those of a population.

        Returns
        -------
        float
            `c` over the values' standard deviation.
        """
        _, spread = mean_and_spread(values)
        return self.c / spread if spread > 0 else 0.0
