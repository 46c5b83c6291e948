"""How sharply the claims tell an explanation from a simpler one, in bits.

A claim that the explanation gives to within ``resolution``, and that the simpler one misses by
``gap``, is worth ``log2(1 + gap / resolution)`` bits: about as many halvings as it takes to get
from the one value to the other. More digits and more claims can only add to the sum.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from refmap.analysis.audit.questions import SIZES_OF_THE_FILES
from refmap.analysis.audit.results import Strength
from refmap.analysis.audit.trials import Trial
from refmap.formats.logs.claims import COUNTS, Claim

USUAL_GAP = 0.04  # how far another model or evaluator moves a number; for a count, as a share
RANGE_PENALTY = 10  # within a range, a claim counts as if it lay this many times as far off
MODERATE_BITS, STRONG_BITS = 10, 20


def bits_against(claims: Sequence[Claim], trial: Trial, simpler: Trial) -> float:
    """Measure in bits how clearly the claims favour an explanation over a simpler one.

    ``trial`` fits every claim. Each claim that ``simpler`` misses adds more, the more it misses by.
    """
    gaps = {}
    for index, theirs in simpler.readings.items():
        value = trial.readings[index].value
        if not theirs.fit and value is not None:
            gaps[index] = value if theirs.value is None else abs(value - theirs.value)
    return _sum_of_bits(claims, trial, gaps)


def bits_of_a_protocol(claims: Sequence[Claim], trial: Trial) -> float:
    """Measure in bits how unlikely it is that an unchanged protocol fits the claims by luck.

    The rival is an unknown evaluator whose numbers lie a usual distance away. Counts that need no
    matching, such as that of the images, are no evidence.
    """
    gaps = {
        index: USUAL_GAP * (reading.value if reading.metric in COUNTS else 1)
        for index, reading in trial.readings.items()
        if reading.value is not None and reading.metric not in SIZES_OF_THE_FILES
    }
    return _sum_of_bits(claims, trial, gaps)


def strength(bits: float) -> Strength:
    """Put an amount of evidence into a word.

    >>> strength(8.6), strength(64)
    ('weak', 'strong')
    """
    if bits >= STRONG_BITS:
        return "strong"
    return "moderate" if bits >= MODERATE_BITS else "weak"


def _sum_of_bits(claims: Sequence[Claim], trial: Trial, gaps: dict[int, float]) -> float:
    """Add up the evidence of some claims, each worth ``log2(1 + gap / resolution)`` bits.

    ``trial`` has an explanation's value for each claim, and ``gaps`` says, by a claim's index, how
    far a rival's value lies from it. No fact counts twice: claims of equal value count once, and of
    a metric's overall value and its class rows, which imply it, only the better counts.
    """
    by_value: dict[tuple[str, bool], dict[float, float]] = defaultdict(dict)
    for index, gap in gaps.items():
        metric, value, _ = trial.readings[index]
        assert value is not None
        # Whatever garbles the input gives about 0, so a value is no better than its distance to 0.
        bits = math.log2(1 + min(gap, value) / resolution(claims[index], trial, index))
        same = by_value[metric, claims[index].class_name is None]
        same[value] = max(bits, same.get(value, 0))
    by_metric: dict[str, float] = defaultdict(float)
    for (metric, _), same in by_value.items():
        by_metric[metric] = max(by_metric[metric], sum(same.values()))
    return sum(by_metric.values())


def resolution(claim: Claim, trial: Trial, index: int) -> float:
    """Return how precisely an explanation predicts a claim, which limits the claim's evidence.

    That is the claim's last digit. It is coarser if the claim fits only within a range.
    """
    digit = max(claim.unit, 2 * trial.noise)
    if index not in trial.spans:
        return digit
    low, high = trial.spans[index]
    distance = abs((trial.readings[index].value or 0) - (claim.value or 0))
    return digit + min(high - low, RANGE_PENALTY * distance)
