"""Faults that show in the answers themselves, to which no convention should be fitted."""

import math
from collections.abc import Sequence

from refmap.analysis.variants.variant import Variant
from refmap.oracle.comparison import MetricComparison
from refmap.oracle.scenes.scene import Scene
from refmap.spelling import option

CONSTANT = "It gives the same value on every scene, whatever the boxes."
PERCENT = "It gives percentages. Divide a percentage by 100, and leave -1 as it is."
FLOAT32_ERROR = 1e-7


def fault_in_every_answer(
    comparison: MetricComparison, base: Variant, scenes: Sequence[Scene]
) -> str:
    """Say if an evaluator's answers are all constant, percentages, slightly short of 1, or rounded.

    Such a fault spoils every answer, so no convention may be fitted to them. It returns ``""`` if
    there is none, or if all answers agree with the protocol ``base``.
    """
    answers = [comparison.actual(scene) for scene in scenes]
    given = {value for answer in answers for value in answer.values() if value is not None}
    if not any(comparison.wrong(base, scene) for scene in scenes):
        return ""
    if len(given) <= 1:
        return CONSTANT
    if 50 < max(given) <= 100 + 100 * comparison.tolerance:
        return PERCENT
    if comparison.tolerance < (short := 1 - max(given)) < 1e-3:
        remedy = option("tolerance", float(f"1e{math.ceil(math.log10(short))}"))
        return (
            f"Its best value is {max(given)!r} and not 1, as a constant in a division would make"
            f" it; use {remedy}."
        )
    for digits in range(2, 6):
        if all(abs(value - round(value, digits)) < FLOAT32_ERROR for value in given):
            if comparison.tolerance >= 10**-digits / 2 or len(given) < 10:
                break  # the tolerance admits them, or so few values may be round by chance
            remedy = f"give every digit, or use {option('tolerance', float(f'1e-{digits}'))}"
            return f"Its values have only {digits} decimals; {remedy}."
    return ""
