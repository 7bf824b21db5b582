"""The sample-size bounds of section 7 of Mühlenbein's paper.

Where the paper gives only an order of growth, the hidden factor is taken to be `constant`. Such a figure compares
sizes with each other and guarantees nothing. `delta` is the probability of failure.
"""

import math

from pgeda._core.checks import real_number, whole_number

_LEAST_PROBABILITY = 1e-300  # Its inverse is still a float.


def _probability(name: str, value: float) -> float:
    return real_number(name, value, _LEAST_PROBABILITY, 1)


def _n_ln_n(n: int) -> float:
    return whole_number("n", n, 2) * math.log(n)


def coin(epsilon: float, delta: float) -> tuple[float, float]:
    """The tosses that it takes to estimate a coin's probability. There is no hidden factor.

    Parameters
    ----------
    epsilon : float
        The largest error.
    delta : float
        The probability of a larger one.

    Returns
    -------
    necessary, sufficient : float
        A fifth and a half of ln(2 / delta) / epsilon^2.

    Examples
    --------
    >>> import pgeda
    >>> [round(tosses) for tosses in pgeda.bounds.coin(0.1, 0.05)]
    [74, 184]
    """
    delta = _probability("delta", delta)
    epsilon = _probability("epsilon", epsilon)
    tosses = math.log(2 / delta) / epsilon**2
    return tosses / 5, tosses / 2


def separable(m: int, k: int, epsilon: float, delta: float, constant: float = 1.0) -> float:
    """Theorem 6: the points that it takes to fit the Boltzmann distribution of a separable function.

    Parameters
    ----------
    m : int
        The number of terms.
    k : int
        The bits in each term.
    epsilon : float
        The largest KL divergence.
    delta : float
        The probability of a larger one.
    constant : float
        The hidden factor.

    Returns
    -------
    float
        constant * ln 2 * m / epsilon * (2^k + log2(m / delta)), equation 54.

    Examples
    --------
    >>> import pgeda
    >>> round(pgeda.bounds.separable(m=10, k=5, epsilon=0.1, delta=0.1))
    2679
    """
    k = whole_number("k", k)
    m = whole_number("m", m)
    delta = _probability("delta", delta)
    epsilon = _probability("epsilon", epsilon)
    return constant * math.log(2) * m / epsilon * (2**k + math.log2(m / delta))


def clipped(n: int, constant: float = 1.0) -> float:
    """Theorem 7: the points that it takes to fit a known structure, with clipped tables.

    Parameters
    ----------
    n : int
        The number of variables.
    constant : float
        The hidden factor, which depends on k, delta and epsilon per variable.

    Returns
    -------
    float
        constant * n.

    Examples
    --------
    >>> import pgeda
    >>> pgeda.bounds.clipped(200) / pgeda.bounds.clipped(100)
    2.0
    """
    return constant * whole_number("n", n)


def detect_linkage(n: int, k: int, constant: float = 1.0) -> float:
    """Theorem 8: the evaluations that DETECT-LINKAGE takes.

    Parameters
    ----------
    n : int
        The number of bits.
    k : int
        The most bits in a term.
    constant : float
        The hidden factor, which depends on delta.

    Returns
    -------
    float
        constant * 2^k * n^2 * ln n, equation 58.

    Examples
    --------
    >>> import pgeda
    >>> round(pgeda.bounds.detect_linkage(n=100, k=3))
    368414
    """
    return constant * 2 ** whole_number("k", k) * n * _n_ln_n(n)


def separable_linkage(n: int, k: int, constant: float = 1.0) -> float:
    """Theorem 9: the evaluations that Streeter's method takes on a separable function.

    Parameters
    ----------
    n : int
        The number of bits.
    k : int
        The most bits in a block.
    constant : float
        The hidden factor, which depends on delta.

    Returns
    -------
    float
        constant * 2^k * n * ln n, equation 59.

    Examples
    --------
    >>> import pgeda
    >>> round(pgeda.bounds.separable_linkage(n=100, k=3))
    3684
    """
    return constant * 2 ** whole_number("k", k) * _n_ln_n(n)


def best_network(n: int, k: int, epsilon: float, delta: float, constant: float = 1.0) -> float:
    """Theorem 10: the points that it takes to come near the best Bayesian network with few parents.

    Parameters
    ----------
    n : int
        The number of bits.
    k : int
        The most parents of one bit.
    epsilon : float
        The largest KL divergence from the best network.
    delta : float
        The probability of a larger one.
    constant : float
        The hidden factor.

    Returns
    -------
    float
        constant * n * ln n * 2^k * (ln epsilon / epsilon)^2 * ln(1 / delta), equation 60.

    Examples
    --------
    Each further parent doubles the need.

    >>> import pgeda
    >>> pgeda.bounds.best_network(100, 3, 0.1, 0.1) / pgeda.bounds.best_network(100, 2, 0.1, 0.1)
    2.0
    """
    epsilon = _probability("epsilon", epsilon)
    for_accuracy = (math.log(epsilon) / epsilon) ** 2
    for_confidence = math.log(1 / _probability("delta", delta))
    return constant * _n_ln_n(n) * 2 ** whole_number("k", k, 0) * for_accuracy * for_confidence


def learn_fg_steps(size: int, n: int, k: int, b: int, constant: float = 1.0) -> float:
    """Theorem 11: the running time of LEARN-FG.

    Parameters
    ----------
    size : int
        The number of points.
    n : int
        The number of variables.
    k : int
        The most variables in a factor.
    b : int
        The most variables in a Markov blanket.
    constant : float
        The time of one step.

    Returns
    -------
    float
        constant * size * k * b * n^(k + b).

    Examples
    --------
    >>> import pgeda
    >>> pgeda.bounds.learn_fg_steps(size=1000, n=10, k=2, b=4)
    8000000000.0
    """
    size = whole_number("size", size)
    k = whole_number("k", k)
    b = whole_number("b", b)
    n = whole_number("n", n)
    return constant * size * k * b * n ** (k + b)


def learn_fg_points(n: int, constant: float = 1.0) -> float:
    """Theorem 12: the points that LEARN-FG takes.

    Parameters
    ----------
    n : int
        The number of variables.
    constant : float
        The hidden factor, which depends on k, b, delta, epsilon per variable and the least probability.

    Returns
    -------
    float
        constant * n * ln n, equation 61.

    Examples
    --------
    >>> import pgeda
    >>> round(pgeda.bounds.learn_fg_points(100))
    461
    """
    return constant * _n_ln_n(n)
