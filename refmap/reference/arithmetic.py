"""Doubles, singles and fractions. The other modules write each formula once, for all three."""

import struct
from fractions import Fraction
from itertools import pairwise
from typing import TypeAlias

from refmap.conventions import Protocol, RecallGrid, ThresholdGrid

Number: TypeAlias = float | Fraction


def f32(value: Number) -> float:
    """The nearest single, held in a double (:clause:`arithmetic.float32`)."""
    return float(struct.unpack("f", struct.pack("f", value))[0])


class Single(float):
    """A single, whose every operation is rounded to a single (:clause:`arithmetic.float32`)."""

    def __add__(self, other: float) -> "Single":
        return Single(f32(float(self) + other))

    def __sub__(self, other: float) -> "Single":
        return Single(f32(float(self) - other))

    def __mul__(self, other: float) -> "Single":
        return Single(f32(float(self) * other))

    def __truediv__(self, other: float) -> "Single":
        return Single(f32(float(self) / other))


def decimal(value: Number) -> Fraction:
    """The shortest decimal that reads back as this double (:clause:`arithmetic.exact`)."""
    return Fraction(str(value))


def given(value: Number, protocol: Protocol) -> Number:
    """A coordinate, area or score as the evaluator holds it (:clause:`arithmetic.float32`).

    Only ``float32-input`` treats these otherwise than constants: it rounds them, and no more.
    """
    return f32(value) if protocol.arithmetic == "float32-input" else constant(value, protocol)


def constant(value: Number, protocol: Protocol) -> Number:
    """A number of the protocol, in the type of the overlaps (:clause:`arithmetic.float32`)."""
    if protocol.arithmetic == "exact":
        return decimal(value)
    return Single(f32(value)) if protocol.arithmetic == "float32" else float(value)


def ratio(above: int, below: int, protocol: Protocol) -> Number:
    """One count over another: a fraction if exact, else a double (:clause:`arithmetic.exact`)."""
    return Fraction(above, below) if protocol.arithmetic == "exact" else above / below


def zero(protocol: Protocol) -> Number:
    """0, in the type of precision and recall (:clause:`arithmetic.exact`)."""
    return Fraction() if protocol.arithmetic == "exact" else 0.0


def grid(
    decimals: list[Fraction], spacing: ThresholdGrid | RecallGrid, protocol: Protocol
) -> list[Number]:
    """The points that a tool computes for these decimals (:clause:`arithmetic.grids`)."""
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
