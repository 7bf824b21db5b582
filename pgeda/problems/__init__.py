"""The papers' test functions. File formats live in the modules beside them."""

from pgeda.problems.functions import (
    example1,
    example2,
    example3,
    example4,
    ising,
    iso,
    loop,
    nk,
    onemax,
    parity,
    shuffled,
    trap,
)

__all__ = [
    "example1",
    "example2",
    "example3",
    "example4",
    "ising",
    "iso",
    "loop",
    "nk",
    "onemax",
    "parity",
    "shuffled",
    "trap",
]
