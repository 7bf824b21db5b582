"""exp and log without branches or library calls, so that loops over them vectorize.

Each function splits off a power of two, which is read from or written to the exponent bits of a float, and sums a short
series for the rest:

    exp(x) = 2^k exp(r),             with r = x - k ln 2
    ln(x)  = k ln 2 + 2 atanh(z),    with z = (m - 1) / (m + 1) and m = x / 2^k

numba widens all 32-bit integer arithmetic to 64 bits. The many casts undo that, so that a vector holds twice the lanes.
"""

import math

import numpy as np

from pgeda._core.compiled import bits_of_float32, bits_of_float64, float32_from_bits, float64_from_bits, fused

_MANTISSA_BITS_64 = 52
_EXPONENT_BIAS_64 = 1023
_MANTISSA_BITS_32 = np.int32(23)
_ALL_BUT_THE_SIGN_32 = np.int32(0x7FFFFFFF)
_HALF_AN_EXPONENT_STEP_32 = np.int32(1 << 22)
_SQRT_HALF_BITS_64 = int(np.float64(0.5**0.5).view(np.int64))

_LOG2_E = 1.4426950408889634
# ln 2 in two parts. The first ends in zero bits, so its product with k is exact.
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
_LEAST_EXPONENT = -708.0  # A little below this, exp is no longer a normal float.
_LARGEST_LOG2_ODDS = np.float32(100)  # Far past what 31 random bits can tell from certainty, and still a float32.

# Taylor series that are exact to rounding in float64, highest power first.
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))
# Polynomials for float32, lowest power first. The first is 2 atanh(z) / z in z^2: its last coefficient is a little
# over Taylor's 2 / 7, for the terms left out. The second is 2^r for r from 0 to 1.
_ATANH_32 = tuple(np.array([2, 2 / 3, 2 / 5, 0.2955], np.float32))
_EXP2_32 = tuple(np.array([1.0000026, 0.69300383, 0.24144276, 0.05203193, 0.01351160], np.float32))


@fused
def exp_of_negative(x: float) -> float:
    """exp(x) for x <= 0, to rounding. It is 0 below -708 and for NaN, which is what -inf less -inf gives."""
    in_range = x > _LEAST_EXPONENT
    x = x if in_range else 0.0
    power = np.rint(x * _LOG2_E)
    rest = x - power * _LN2_HIGH - power * _LN2_LOW
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    exponent = np.int64(np.int32(power)) + _EXPONENT_BIAS_64
    return series * float64_from_bits(exponent << _MANTISSA_BITS_64) if in_range else 0.0


@fused
def log_of_positive(x: float) -> float:
    """ln x for a normal x > 0, to rounding."""
    # This power leaves a mantissa between sqrt(1 / 2) and sqrt(2).
    power = (bits_of_float64(x) - _SQRT_HALF_BITS_64) >> _MANTISSA_BITS_64
    mantissa = float64_from_bits(bits_of_float64(x) - (power << _MANTISSA_BITS_64))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return np.int32(power) * math.log(2.0) + series * ratio


@fused
def logistic_noise(random_bits: np.int32) -> np.float32:
    """ln(u / (1 - u)) in float32, for the uniform u that 32 random bits stand for. It is exactly symmetric."""
    # The smaller and the larger of u and 1 - u, times 2^32. The sign bit says which is which.
    tail = np.float32(np.int32(random_bits & _ALL_BUT_THE_SIGN_32)) + np.float32(0.5)
    rest = np.float32(2.0**32) - tail
    # Scaling the tail by a power of two brings it near `rest`, where a short series for the ratio's log suffices.
    gap = np.int32(bits_of_float32(rest) - bits_of_float32(tail) + _HALF_AN_EXPONENT_STEP_32)
    power = np.int32(gap >> _MANTISSA_BITS_32)
    scaled = float32_from_bits(np.int32(bits_of_float32(tail) + np.int32(power << _MANTISSA_BITS_32)))
    ratio = (rest - scaled) / (rest + scaled)
    square = ratio * ratio
    series = _ATANH_32[2] + square * _ATANH_32[3]
    series = _ATANH_32[1] + square * series
    series = _ATANH_32[0] + square * series
    size = np.float32(power) * np.float32(math.log(2.0)) + series * ratio
    return -size if random_bits < 0 else size


@fused
def is_drawn(log2_odds: np.float32, random_bits: np.int32) -> bool:
    """True with probability 1 / (1 + 2 ** -log2_odds), in float32. The rarer outcome's is right to 1e-5 of itself."""
    power = min(abs(log2_odds), _LARGEST_LOG2_ODDS)
    shifted = np.floor(power) + np.float32(2.0**23)  # Its low bits are now the whole part of the power.
    rest = power - np.floor(power)
    series = _EXP2_32[3] + rest * _EXP2_32[4]
    series = _EXP2_32[2] + rest * series
    series = _EXP2_32[1] + rest * series
    series = _EXP2_32[0] + rest * series
    exponent_bits = np.int32(bits_of_float32(shifted) << _MANTISSA_BITS_32)
    odds = float32_from_bits(np.int32(bits_of_float32(series) + exponent_bits))
    # A uniform u times 2^31. The rarer outcome happens if u < 1 / (odds + 1).
    share = np.float32(np.int32(random_bits & _ALL_BUT_THE_SIGN_32)) + np.float32(0.5)
    is_rarer_outcome = share * odds + share < np.float32(2.0**31)
    return is_rarer_outcome != (log2_odds > 0)
