"""Faults that show in the answers themselves, to which no convention should be fitted."""

from collections.abc import Sequence
from random import Random

from refmap.analysis.variants.variant import Variant
from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.diagnosis.search import NEAR_THRESHOLD, CauseSearch, Mismatch
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.oracle.scenes.scene import Scene

CONSTANT = "It gives the same value on every scene, whatever the boxes."
PERCENT = "Values lie from 0 to 1; divide a percentage by 100, and leave -1 as it is."


def constant_answers(oracle: Oracle, scenes: Sequence[Scene]) -> str:
    """In words, that no answer is evidence of a cause, since all are the same; or nothing."""
    given = {value for scene in scenes for value in oracle.actual(scene).values()} - {None}
    if len(given) != 1 or not given >= set(oracle.actual(_next_class(oracle)).values()) - {None}:
        return ""
    base = Variant("", oracle.protocol)
    due = {oracle.value(base, scene, name) for scene in scenes for name in oracle.actual(scene)}
    return CONSTANT if len(due - {None}) > 1 else ""


def _next_class(oracle: Oracle) -> Scene:
    """The one sort of scene that scores above 0 if each detection is read as the next class."""
    builder = SceneBuilder(Random(0), oracle.protocol)
    box = builder.free_box()
    builder.truth(box, label=2)
    builder.detect(box, label=1)
    return builder.scene("next-class")


def symptom_of(search: CauseSearch, difference: Mismatch) -> str:
    """Whether a value is a percentage, or the right one cut short, in words; or nothing."""
    oracle, (scene, metric, family) = search.oracle, difference
    actual, expected = (oracle.actual(scene)[metric], oracle.value(search.variant, scene, metric))
    if actual is None or family == NEAR_THRESHOLD:
        return ""
    if actual > 1 + oracle.tolerance or actual == -100:
        return PERCENT
    for digits in range(2, 6):
        given = (v for each in search.evidence for v in oracle.actual(each).values() if v)
        if all(abs(value - round(value, digits)) < 1e-7 for value in given):  # true of singles too
            close = expected is not None and abs(actual - expected) < 10**-digits
            remedy = f"give every digit, or use --tolerance 1e-{digits}"
            return f"Its values have only {digits} decimals; {remedy}." if close else ""
    return ""
