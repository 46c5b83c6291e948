"""Arithmetic in float64, float32 and fractions, so that each formula is written only once."""

import struct
from fractions import Fraction
from itertools import pairwise
from typing import TypeAlias

from refmap.conventions import Protocol, RecallGrid, ThresholdGrid

Number: TypeAlias = float | Fraction


def f32(value: Number) -> float:
    """Round a number to the nearest float32 (:clause:`arithmetic.float32`)."""
    return float(struct.unpack("f", struct.pack("f", value))[0])


class Float32(float):
    """A float that is rounded to float32 after each operation (:clause:`arithmetic.float32`)."""

    def __add__(self, other: float) -> "Float32":
        return Float32(f32(float(self) + other))

    def __sub__(self, other: float) -> "Float32":
        return Float32(f32(float(self) - other))

    def __mul__(self, other: float) -> "Float32":
        return Float32(f32(float(self) * other))

    def __truediv__(self, other: float) -> "Float32":
        return Float32(f32(float(self) / other))


def decimal(value: Number) -> Fraction:
    """Read a float as the decimal that it prints as: 0.55 is 11/20 (:clause:`arithmetic.exact`)."""
    return Fraction(str(value))


def given(value: Number, protocol: Protocol) -> Number:
    """Convert an input's coordinate, area or score to the protocol's kind of number.

    Under ``float32-input`` the input is rounded to float32, and all arithmetic on it is then in
    float64 (:clause:`arithmetic.float32`).
    """
    return f32(value) if protocol.arithmetic == "float32-input" else constant(value, protocol)


def constant(value: Number, protocol: Protocol) -> Number:
    """Convert a threshold or other constant to the kind of number that overlaps are.

    It can then be compared with them as the tool would (:clause:`arithmetic.float32`).
    """
    if protocol.arithmetic == "exact":
        return decimal(value)
    return Float32(f32(value)) if protocol.arithmetic == "float32" else float(value)


def ratio(numerator: int, denominator: int, protocol: Protocol) -> Number:
    """Divide two counts, in fractions or else in float64 (:clause:`arithmetic.exact`)."""
    if protocol.arithmetic == "exact":
        return Fraction(numerator, denominator)
    return numerator / denominator


def zero(protocol: Protocol) -> Number:
    """Return 0 as the kind of number that precision is (:clause:`arithmetic.exact`)."""
    return Fraction() if protocol.arithmetic == "exact" else 0.0


def grid(
    decimals: list[Fraction], spacing: ThresholdGrid | RecallGrid, protocol: Protocol
) -> list[Number]:
    """Compute thresholds or recall levels as a tool does, to the last bit.

    ``decimals`` are the values that are meant. Each way of spacing them evenly, such as NumPy's
    ``linspace``, rounds a little differently, and that decides values which lie exactly on one of
    them (:clause:`arithmetic.grids`).
    """
    if protocol.arithmetic == "exact":
        return list(decimals)
    if spacing == "float32":
        return [f32(d) for d in decimals]
    steps = {high - low for low, high in pairwise(decimals)}
    if spacing == "decimal" or len(steps) != 1:
        return [float(d) for d in decimals]
    a, b, s, m = float(decimals[0]), float(decimals[-1]), float(steps.pop()), len(decimals) - 1
    if spacing == "linspace":
        return [i * ((b - a) / m) + a if i < m else b for i in range(m + 1)]
    if spacing == "arange":
        return [a + i * ((a + s) - a) for i in range(m + 1)]
    s = f32(s) if spacing == "torch" else s
    points = [a + s * i if 2 * i < m else b - s * (m - i) for i in range(m + 1)]
    return [f32(point) if spacing == "torch" else point for point in points]
