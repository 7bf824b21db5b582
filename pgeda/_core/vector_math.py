"""exp and log without branches or library calls, so that loops over them vectorize."""

import math
from typing import Any

import numpy as np

from pgeda._core.compiled import bits_of_float32, bits_of_float64, float32_from_bits, float64_from_bits, fused

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))
_SQRT_HALF_BITS_64 = int(np.float64(0.5**0.5).view(np.int64))


@fused
def exp_of_negative(x: float) -> float:
    """exp(x) for x <= 0, to rounding. It is 0 below -708 and for NaN, which is what -inf less -inf gives."""
    in_range = x > -708.0
    x = x if in_range else 0.0
    power = np.rint(x * 1.4426950408889634)
    rest = x - power * _LN2_HIGH - power * _LN2_LOW
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return series * float64_from_bits((np.int64(np.int32(power)) + 1023) << 52) if in_range else 0.0


@fused
def log_of_positive(x: float) -> float:
    """ln x for a normal x > 0, to rounding."""
    power = (bits_of_float64(x) - _SQRT_HALF_BITS_64) >> 52
    mantissa = float64_from_bits(bits_of_float64(x) - (power << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return np.int32(power) * math.log(2.0) + series * ratio


@fused
def logistic_noise(random_bits: Any) -> Any:
    """ln(u / (1 - u)) in float32, for the uniform u that 32 random bits stand for. It is exactly symmetric."""
    tail = np.float32(np.int32(random_bits & np.int32(0x7FFFFFFF))) + np.float32(0.5)
    rest = np.float32(2.0**32) - tail
    # Scaling the tail by a power of two brings it near `rest`, where a short series for the ratio's log suffices.
    gap = np.int32(bits_of_float32(rest) - bits_of_float32(tail) + np.int32(1 << 22))
    power = np.int32(gap >> np.int32(23))
    scaled = float32_from_bits(np.int32(bits_of_float32(tail) + np.int32(power << np.int32(23))))
    ratio = (rest - scaled) / (rest + scaled)
    square = ratio * ratio
    series = np.float32(2 / 5) + square * np.float32(0.2955)
    series = np.float32(2.0) + square * (np.float32(2 / 3) + square * series)
    size = np.float32(power) * np.float32(math.log(2.0)) + series * ratio
    return -size if random_bits < 0 else size


@fused
def is_drawn(log2_odds: Any, random_bits: Any) -> bool:
    """True with probability 1 / (1 + 2 ** -log2_odds), in float32. The rarer outcome's is right to 1e-5 of itself."""
    power = min(abs(log2_odds), np.float32(100))
    shifted = np.floor(power) + np.float32(2.0**23)  # Its low bits are now the whole part of the power.
    rest = power - np.floor(power)
    series = np.float32(0.05203193) + rest * np.float32(0.01351160)
    series = np.float32(1.0000026) + rest * (np.float32(0.69300383) + rest * (np.float32(0.24144276) + rest * series))
    odds = float32_from_bits(np.int32(bits_of_float32(series) + np.int32(bits_of_float32(shifted) << np.int32(23))))
    share = np.float32(np.int32(random_bits & np.int32(0x7FFFFFFF))) + np.float32(0.5)
    return (share * odds + share < np.float32(2.0**31)) != (log2_odds > 0)
