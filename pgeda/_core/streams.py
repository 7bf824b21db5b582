"""Random numbers inside kernels."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from pgeda._core.compiled import inlined, inner


def random_stream(rng: np.random.Generator) -> np.ndarray:
    """The state of a SplitMix64 generator. It is a counter, so filling a buffer vectorizes."""
    return rng.bit_generator.random_raw(1)


_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)


@inlined
def scramble(word: Any) -> Any:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inner
def fill_random(stream: np.ndarray, words: np.ndarray) -> None:
    counter = stream[0]
    for position in range(len(words)):
        counter += _GOLDEN_STEP
        words[position] = scramble(counter)
    stream[0] = counter


@inlined
def random_word(stream: np.ndarray) -> Any:
    stream[0] += _GOLDEN_STEP
    return scramble(stream[0])


@intrinsic
def lane_bits(context: Any, key: Any, lane: Any) -> Any:
    """32 random bits for each lane, from one random word: Wellons' hash lowbias32, with half the key in each round.

    numba's own arithmetic would widen to 64 bits, whose products most CPUs cannot vectorize.
    """

    def generate(codegen: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (key, word), int32 = arguments, arguments[1].type
        low, high = builder.trunc(key, int32), builder.trunc(builder.lshr(key, key.type(32)), int32)
        for factor, addend, shift in [(0x9E3779B9, low, 16), (0x7FEB352D, high, 15), (0x846CA68B, int32(0), 16)]:
            word = builder.add(builder.mul(word, int32(factor)), addend)
            word = builder.xor(word, builder.lshr(word, int32(shift)))
        return word

    return numba.int32(numba.uint64, numba.int32), generate


@inlined
def uniform(stream: np.ndarray) -> float:
    """A draw from [0, 1)."""
    return np.int64(random_word(stream) >> np.uint64(11)) * 2.0**-53  # type: ignore[return-value]


@inlined
def random_below(stream: np.ndarray, bound: int) -> int:
    return int(uniform(stream) * bound)
