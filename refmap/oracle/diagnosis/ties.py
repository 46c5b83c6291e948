"""Which values an evaluator can give if it takes equal scores in an order of its own."""

from functools import lru_cache

import numpy as np

from refmap.analysis.uncertainty.counts import decisions_of
from refmap.analysis.uncertainty.ties import tie_range
from refmap.analysis.variants.mistake_effects import Setup
from refmap.analysis.variants.variant import Variant, commit, run
from refmap.conventions import is_mean_over_classes
from refmap.kernel.arithmetic import rounded_input
from refmap.oracle.comparison import MetricComparison, mean_of
from refmap.oracle.scenes.scene import CHEAP, Scene


@lru_cache(maxsize=4)
def has_ties(variant: Variant, scene: Scene) -> bool:
    """Return whether two scores of a scene are equal after any rounding that the variant does.

    If not, no order of equal scores can explain an evaluator's wrong value there.
    """
    dataset = commit(variant.mistakes, Setup(scene.dataset(), variant.protocol)).dataset
    scores = rounded_input(dataset.detections.score, variant.protocol.arithmetic)
    return len(np.unique(scores)) < len(scores)


def some_order_gives(
    comparison: MetricComparison, variant: Variant, scene: Scene, name: str
) -> bool:
    """Return whether some order of equal scores could give the evaluator's value of a metric.

    The value must lie within the bounds over all orders. Where refmap has no such bounds, any value
    passes. A check therefore also asks about the same scene with distinct scores.
    """
    if not has_ties(variant, scene):
        return False
    actual, expected = comparison.actual(scene)[name], comparison.value(variant, scene, name)
    if actual is None or expected is None or np.isnan(expected):
        return False
    if name != mean_of(name) or scene.size() > CHEAP or not _has_bounds(variant):
        return True
    metric = comparison.own_name(variant, name)
    bounds = tie_range(decisions_of(run(scene.dataset(), variant, [metric]), metric), expected)
    return bool(bounds.low - comparison.tolerance <= actual <= bounds.high + comparison.tolerance)


def _has_bounds(variant: Variant) -> bool:
    """Return whether refmap can bound AP over tie orders: it must not fall as hits move up."""
    protocol = variant.protocol
    is_monotone = protocol.envelope and protocol.integration != "linear" and not protocol.ramp
    alters_a_stage = any(mistake.acts_on == "stage" for mistake in variant.mistakes)
    return is_monotone and is_mean_over_classes(protocol) and not alters_a_stage
