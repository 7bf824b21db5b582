"""The sample-size bounds of section 7 of Mühlenbein's paper.

Where the paper gives only an order of growth, the hidden factor is taken to be `constant`. Such a figure compares
sizes with each other and guarantees nothing. `delta` is the probability of failure.
"""

import math

from pgeda._core.checks import real_number, whole_number


def _probability(name: str, value: float) -> float:
    return real_number(name, value, 1e-300, 1)


def _n_ln_n(n: int) -> float:
    return whole_number("n", n, 2) * math.log(n)


def coin(epsilon: float, delta: float) -> tuple[float, float]:
    """The tosses that are necessary and that suffice to estimate a probability within epsilon. No hidden factor."""
    tosses = math.log(2 / _probability("delta", delta)) / _probability("epsilon", epsilon) ** 2
    return tosses / 5, tosses / 2


def separable(m: int, k: int, epsilon: float, delta: float, constant: float = 1.0) -> float:
    """Theorem 6: points for a KL below epsilon with m separate terms of k bits. The factor is `constant`."""
    size = 2 ** whole_number("k", k) + math.log2(whole_number("m", m) / _probability("delta", delta))
    return constant * math.log(2) * m / _probability("epsilon", epsilon) * size


def clipped(n: int, constant: float = 1.0) -> float:
    """Theorem 7: points for a known structure, clipped. `constant` hides k, delta and epsilon per variable."""
    return constant * whole_number("n", n)


def detect_linkage(n: int, k: int, constant: float = 1.0) -> float:
    """Theorem 8: evaluations of DETECT-LINKAGE. `constant` hides delta."""
    return constant * 2 ** whole_number("k", k) * n * _n_ln_n(n)


def separable_linkage(n: int, k: int, constant: float = 1.0) -> float:
    """Theorem 9: evaluations of Streeter's method. `constant` hides delta."""
    return constant * 2 ** whole_number("k", k) * _n_ln_n(n)


def best_network(n: int, k: int, epsilon: float, delta: float, constant: float = 1.0) -> float:
    """Theorem 10: points to come within epsilon of the best network with k parents. The factor is `constant`."""
    accuracy = (math.log(_probability("epsilon", epsilon)) / epsilon) ** 2
    return constant * _n_ln_n(n) * 2 ** whole_number("k", k, 0) * accuracy * math.log(1 / _probability("delta", delta))


def learn_fg_steps(size: int, n: int, k: int, b: int, constant: float = 1.0) -> float:
    """Theorem 11: the running time of LEARN-FG on `size` points. `constant` is the time of one step."""
    return (
        constant
        * whole_number("size", size)
        * whole_number("k", k)
        * whole_number("b", b)
        * whole_number("n", n) ** (k + b)
    )


def learn_fg_points(n: int, constant: float = 1.0) -> float:
    """Theorem 12: points for LEARN-FG. `constant` hides k, b, delta, epsilon per variable and the least probability."""
    return constant * _n_ln_n(n)
