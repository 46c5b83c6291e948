"""What each finding does to the main metric on realistic data, and so the order of the findings."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from refmap.analysis.variants.variant import Variant
from refmap.conventions import Protocol
from refmap.oracle.comparison import MetricComparison
from refmap.oracle.findings import Finding
from refmap.oracle.scenes.scene import Scene

TOO_SMALL = 5e-5  # an effect that does not show in an AP of four decimals
LARGEST_COORDINATE, SHORTEST_SIDE = 1e5, 1.5e-3  # of real boxes, in pixels or as fractions
CLOSEST_SCORES = 1e-7  # a network's scores are float32, so they are equal or further apart


def effect_of_cause(
    comparison: MetricComparison, variant: Variant, without: Variant, run: Scene
) -> float | None:
    """Return how much one convention or mistake moves the main metric on a realistic scene.

    ``variant`` has the cause and ``without`` lacks it. It is ``None`` if either is undefined.
    """
    main = comparison.metrics[0]
    return _difference(comparison.value(variant, run, main), comparison.value(without, run, main))


def unexplained_gap(comparison: MetricComparison, variant: Variant, run: Scene) -> float | None:
    """Return the part of the evaluator's main metric on a scene that the known causes do not give.

    It is 0 within the tolerance, and ``None`` if there is no answer or a value is undefined.
    """
    if not comparison.answers(run):
        return None
    main = comparison.metrics[0]
    gap = _difference(comparison.actual(run)[main], comparison.value(variant, run, main))
    return 0.0 if gap is not None and abs(gap) <= comparison.tolerance else gap


def _difference(one: float | None, other: float | None) -> float | None:
    """Subtract one metric from another, or return ``None`` if either is undefined."""
    return None if one is None or other is None or math.isnan(one - other) else one - other


def with_effect(finding: Finding, effect: float | None, *, is_rare: bool = False) -> Finding:
    """Record in a finding how much it moves the main metric, and whether it is negligible.

    It is negligible if the effect is tiny and the cause ``is_rare``, as rounding is, or a fault
    that needs input that no real detector gives.
    """
    is_tiny = effect is not None and abs(effect) < TOO_SMALL
    return replace(finding, effect=effect, negligible=is_tiny and is_rare)


def is_unreal(finding: Finding, protocol: Protocol) -> bool:
    """Return whether a finding's scene needs input that no real detector gives.

    That is a vast, distant or minute box, or scores closer than float32 can tell apart.

    A finding that needs such input, and hardly moves the main metric, is called negligible.
    """
    scores = sorted({found["score"] for found in finding.detections})
    if any(high - low < CLOSEST_SCORES * abs(high) for low, high in itertools.pairwise(scores)):
        return True
    shortest = 1 if protocol.pixel_inclusive else SHORTEST_SIDE  # the +1 presumes pixels
    records = [*finding.truth["annotations"], *finding.detections]
    return any(
        max(map(abs, box)) > LARGEST_COORDINATE or any(0 < s < shortest for s in box[2:])
        for box in (record["bbox"] for record in records if "bbox" in record)
    )


def largest_first(findings: Sequence[Finding]) -> list[Finding]:
    """Sort findings for the report: by falling effect on the main metric, then by scene count.

    Negligible findings come after the others, and those about odd input last of all.
    """
    return sorted(
        findings, key=lambda f: (f.group != "main", f.negligible, -abs(f.effect or 0), -f.scenes)
    )
