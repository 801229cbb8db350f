"""exp and log1p on vectors, to within a few roundings. The compiler does not vectorize NumPy's."""

import math
from typing import Any

from llvmlite import ir

from foldwise.compiled.jit import step
from foldwise.compiled.vector import from_bits, if_less, lanewise_intrinsic, multiply_add, to_bits

_LN2_HIGH, _LN2_LOW = 0.693359375, -2.121944400546905827679e-4
"""ln 2 in two parts, of which the first has so few bits that its multiples are exact."""


@lanewise_intrinsic
def exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2^n exp(x - n ln 2), by Taylor's series. It is zero where its square would underflow."""
    vector, double = x.type, isinstance(x.type.element, ir.DoubleType)
    mantissa, bias, terms, lowest = (52, 1023, 14, -354.0) if double else (23, 127, 8, -43.0)

    def constant(value: float) -> Any:
        return vector([float(value)] * vector.count)

    def scaled_plus(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

    # Adding this rounds to a whole number, and leaves that number plus the bias in the lowest bits.
    rounder = constant(1.5 * 2**mantissa + bias)
    shifted = scaled_plus(x, constant(math.log2(math.e)), rounder)
    n, series = builder.fsub(shifted, rounder), constant(1 / math.factorial(terms - 1))
    rest = scaled_plus(n, constant(-_LN2_LOW), scaled_plus(n, constant(-_LN2_HIGH), x))
    for power in reversed(range(terms - 1)):
        series = scaled_plus(series, rest, constant(1 / math.factorial(power)))
    bits = to_bits(builder, shifted)
    scale = from_bits(builder, builder.shl(bits, bits.type([mantissa] * vector.count)))
    return builder.select(
        builder.fcmp_ordered("<", x, constant(lowest)), constant(0), builder.fmul(series, scale)
    )


@lanewise_intrinsic
def _power_of_two_under(builder: Any, x: Any) -> Any:
    bits = to_bits(builder, x)
    return from_bits(builder, builder.and_(bits, bits.type([0x7FF << 52] * x.type.count)))


@lanewise_intrinsic
def _exponent(builder: Any, x: Any) -> Any:
    bits = to_bits(builder, x)
    biased = builder.lshr(bits, bits.type([52] * x.type.count))
    lifted = from_bits(builder, builder.or_(biased, bits.type([0x433 << 52] * x.type.count)))
    return builder.fsub(lifted, x.type([2.0**52 + 1023] * x.type.count))


@step
def log1p(x: Any) -> Any:
    """For float64 x >= 0: with 1 + x = 2^n m and s = (m - 1) / (m + 1), it is n ln 2 + 2 artanh s."""
    widened = (x + 1.0) * math.sqrt(2.0)
    power = _power_of_two_under(widened)
    s = (x + (1.0 - power)) / (x + (1.0 + power))
    square = s * s
    series = square * (1 / 21) + 1 / 19
    for odd in (17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0):
        series = multiply_add(series, square, 1 / odd)
    return multiply_add(_exponent(widened), math.log(2.0), 2.0 * s * series)


@step
def larger(a: Any, b: Any) -> Any:
    return if_less(b, a, a, b)
