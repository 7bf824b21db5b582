"""Random numbers inside kernels, from the generator SplitMix64.

Its state is a counter, and each word is a hash of the counter, so filling a buffer vectorizes. A stream is an array
that holds the counter as its only entry.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from pgeda._core.compiled import inlined, inner

# SplitMix64's own constants. The step is 2^64 over the golden ratio.
_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


def random_stream(rng: np.random.Generator) -> np.ndarray:
    """A new stream, seeded by one word of `rng`."""
    return rng.bit_generator.random_raw(1)


@inlined
def scramble(word: np.uint64) -> np.uint64:
    """SplitMix64's hash of a word."""
    word = (word ^ (word >> np.uint64(30))) * _FIRST_MULTIPLIER
    word = (word ^ (word >> np.uint64(27))) * _SECOND_MULTIPLIER
    return word ^ (word >> np.uint64(31))


@inner
def fill_random(stream: np.ndarray, words: np.ndarray) -> None:
    counter = stream[0]
    for position in range(len(words)):
        counter += _GOLDEN_STEP
        words[position] = scramble(counter)
    stream[0] = counter


@inlined
def random_word(stream: np.ndarray) -> np.uint64:
    stream[0] += _GOLDEN_STEP
    return scramble(stream[0])


@intrinsic
def lane_bits(context: Any, key: Any, lane: Any) -> Any:
    """32 random bits for each lane, from one random word: Wellons' hash lowbias32, with half the key in each round.

    numba's own arithmetic would widen to 64 bits, whose products most CPUs cannot vectorize.
    """

    def generate(codegen: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        key, word = arguments
        int32 = word.type
        low_half = builder.trunc(key, int32)
        high_half = builder.trunc(builder.lshr(key, key.type(32)), int32)
        rounds = [(0x9E3779B9, low_half, 16), (0x7FEB352D, high_half, 15), (0x846CA68B, int32(0), 16)]
        for multiplier, addend, shift in rounds:
            word = builder.add(builder.mul(word, int32(multiplier)), addend)
            word = builder.xor(word, builder.lshr(word, int32(shift)))
        return word

    return numba.int32(numba.uint64, numba.int32), generate


@inlined
def uniform(stream: np.ndarray) -> float:
    """A draw from [0, 1)."""
    top_53_bits = np.int64(random_word(stream) >> np.uint64(11))  # As many as a float holds.
    return top_53_bits * 2.0**-53  # type: ignore[return-value]


@inlined
def random_below(stream: np.ndarray, bound: int) -> int:
    return int(uniform(stream) * bound)
