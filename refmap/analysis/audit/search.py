"""The explanations that an audit tries, simplest first, and those that it leaves out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from refmap.analysis.variants.mistakes import MISTAKES, Mistake, mistake
from refmap.analysis.variants.variant import Variant, single_changes
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import in_scope

# Past these sizes one evaluation would take as long as the rest of the search.
MOST_BOXES_IN_FRACTIONS = 3_000
MOST_POOLED_PAIRS = 5_000_000

# pycocotools makes both at once on a file that numbers each image's annotations from 0.
BOTH_ID_FAULTS = (mistake("annotation-id-zero"), mistake("duplicate-annotation-ids"))


class Search(NamedTuple):
    variants: list[Variant]
    left_out: dict[str, str]  # a protocol, change or mistake, and the reason


def plan(dataset: Dataset, protocols: Mapping[str, Protocol], fixed: Mapping[str, Any]) -> Search:
    """Each protocol, then each with one change, then each with one mistake."""
    bases = {name: replace(protocol, **fixed) for name, protocol in protocols.items()}
    refused = {name: why for name, base in bases.items() if (why := _refusal(dataset, base))}
    if len(refused) == len(bases):
        raise InputError(refused["coco"])
    plain = [Variant(name, base) for name, base in bases.items() if name not in refused]
    costly = _too_costly(dataset)
    changed = {variant.protocol: variant for variant in plain}
    for variant in _with_one_change(plain, fixed):
        wanted = variant.changes != (("arithmetic", "exact"),) or "arithmetic=exact" not in costly
        # A change that leads to a protocol that is listed already is no new explanation.
        if wanted and (dataset.in_pixels or not _refusal(dataset, variant.protocol)):
            changed.setdefault(variant.protocol, variant)
    slips: list[tuple[Mistake, ...]] = [(one,) for one in MISTAKES if one.name not in costly]
    mistaken = [replace(variant, mistakes=made) for variant in plain for made in slips]
    mistaken += [replace(variant, mistakes=BOTH_ID_FAULTS) for variant in plain]
    variants = [*plain, *(variant for variant in changed.values() if variant.changes), *mistaken]
    return Search(variants, {**refused, **costly})


def _with_one_change(plain: list[Variant], fixed: Mapping[str, Any]) -> Iterator[Variant]:
    for variant in plain:
        for change in single_changes(variant.base):
            if change[0] not in fixed:
                yield replace(variant, changes=(change,))


def _refusal(dataset: Dataset, protocol: Protocol) -> str | None:
    try:
        in_scope(dataset, protocol)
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
    return costly
