"""The variants that an audit tries first, and those that it leaves out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from refmap.analysis.variants.mistakes import DARKNET_CUT, MISTAKES, cut_off, mistake
from refmap.analysis.variants.variant import Variant, single_changes
from refmap.conventions import CONVENTIONS, Protocol
from refmap.exceptions import InputError
from refmap.kernel.dataset import Dataset, group
from refmap.kernel.evaluate import in_scope, refusal
from refmap.kernel.pairs import overlap_function

# Past these sizes one evaluation would take as long as the rest of the search.
MOST_BOXES_IN_FRACTIONS = 3_000
MOST_POOLED_PAIRS = 5_000_000
MOST_PAIRS_APART = 5_000_000  # of one image and class; unclamped, each of them can overlap

# pycocotools makes both at once on a file that numbers each image's annotations from 0.
BOTH_ID_FAULTS = (mistake("annotation-id-zero"), mistake("duplicate-annotation-ids"))
SHAPE_CONVENTIONS = ("polygon_overlap", "detection_size")
BOX_CONVENTIONS = ("pixel_inclusive", "box_form", "union_epsilon")


class SearchPlan(NamedTuple):
    protocols: list[Variant]
    departures: list[Variant]  # each protocol with one change, then each with one mistake
    left_out: dict[str, str]  # a protocol, change or mistake, and the reason


def plan(
    dataset: Dataset, protocols: Mapping[str, Protocol], fixed: Mapping[str, Any]
) -> SearchPlan:
    """The protocols with the ``fixed`` conventions set, and each single departure from them."""
    bases = {name: replace(protocol, **fixed) for name, protocol in protocols.items()}
    refused = {name: why for name, base in bases.items() if (why := _refusal(dataset, base))}
    if len(refused) == len(bases):
        raise InputError(next(iter(refused.values())))
    plain = [Variant(name, base) for name, base in bases.items() if name not in refused]
    costly = _too_costly(dataset)
    changed = {variant.protocol: variant for variant in plain}
    for variant in plain:
        for name, value in single_changes(variant.base, dataset.holds):
            if name not in fixed and f"{name}={value}" not in costly:
                one = replace(variant, changes=((name, value),))
                # A change that leads to a protocol that is listed already is no new explanation.
                if _is_plausible(variant.base, name, value) and not refusal(dataset, one.protocol):
                    changed.setdefault(one.protocol, one)
    slips = [one for one in (*MISTAKES, cut_off(DARKNET_CUT, False)) if one.name not in costly]
    mistaken = [
        replace(variant, mistakes=(one,))
        for variant in plain
        for one in slips
        if variant.base.shape == "box" or not one.of_boxes
    ]
    mistaken += [replace(variant, mistakes=BOTH_ID_FAULTS) for variant in plain]
    changes = [variant for variant in changed.values() if variant.changes]
    return SearchPlan(plain, [*changes, *mistaken], {**refused, **costly})


def is_slight(variant: Variant) -> bool:
    """Whether it changes only rounding, or what happens at an exact tie of overlaps."""
    return any(
        CONVENTIONS[name].last_digits or name in ("threshold_test", "iou_tie")
        for name, _ in variant.changes
    )


def _is_plausible(base: Protocol, convention: str, value: object) -> bool:
    if convention == "match_once":  # only the YOLO tools ever did
        return base.integration == "trapezoid"
    if value == "exact":  # nobody ports a tool of singles to fractions, and they are slow
        return base.arithmetic == "float64"
    return convention not in (SHAPE_CONVENTIONS if base.shape == "box" else BOX_CONVENTIONS)


def _refusal(dataset: Dataset, protocol: Protocol) -> str | None:
    try:
        scope = in_scope(dataset, protocol)
        if protocol.shape != "box":  # shapes are decoded on first use, and may be broken
            first = np.arange(min(len(scope.detections), len(scope.truths), 1))
            overlap_function(scope, protocol)(first, first, np.zeros(len(first), dtype=bool))
    except InputError as error:
        return str(error)
    return None


def _too_costly(dataset: Dataset) -> dict[str, str]:
    tables, costly = (dataset.truths, dataset.detections), {}
    truths, detections = (np.bincount(t.label, minlength=len(dataset.classes)) for t in tables)
    if (boxes := sum(map(len, tables))) > MOST_BOXES_IN_FRACTIONS:
        costly["arithmetic=exact"] = f"too slow on {boxes:,} boxes"
    if (pairs := int(truths @ detections)) > MOST_POOLED_PAIRS:
        costly["pools-images"] = f"too slow on {pairs:,} pairs of boxes"
    by_group = np.sort(group(dataset.truths, dataset)), group(dataset.detections, dataset)
    pairs = int(np.sum(np.searchsorted(*by_group, side="right") - np.searchsorted(*by_group)))
    if pairs > MOST_PAIRS_APART:
        costly["unclamped-intersection"] = f"too slow on {pairs:,} pairs of boxes"
    return costly
