"""Faults planted in the reference, which shares no code with the kernel.

Only the *names* of the faults come from refmap, so that a new entry in its catalogue fails here
until it is planted. What each fault does is written afresh, on plain COCO records.
"""

from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module

import numpy as np
import pytest

from refmap import from_coco, reference
from refmap.analysis.variants.mistakes import MISTAKES
from refmap.analysis.variants.variant import Variant, run, single_changes
from refmap.conventions import CONVENTIONS
from refmap.lookup import get_protocol
from refmap.oracle.causes import label
from refmap.oracle.check import check
from refmap.oracle.scenes.generate import GENERATORS
from refmap.reference import overlap
from refmap.reference.matching import Decision, unmatched_outcome

BASES = ("coco", "voc2012")
ID_MISTAKES = {"annotation-id-zero", "duplicate-annotation-ids"}

# The reference is slow, and a busy machine must not turn that into a finding.
# Below the default number of scenes, a check leaves out the largest ones.
patient_check = partial(check, timeout=600, scenes=5 * len(GENERATORS))

# Faults that can change no metric of the protocol, each with the reason.
NO_EFFECT = {
    "coco": {
        "threshold_limit=1": "no threshold is near 1",
        "counts-difficult": "the flag is not read",
        "difficult-in-recall": "the flag is not read",
        "disjoint-without-pixel": "no pixel is added",
        "float64-thresholds": "the overlaps are in float64 too",
        "ramp_end=": "there is no ramp",
        "curve_start=": "the curve is not integrated linearly",
    },
    "voc2012": {
        "threshold_limit=": "no threshold is near 1",
        "threshold_grid=": "0.5 is the same on every grid",
        "recall_grid=": "all-point AP has no levels",
        "recall_arithmetic=": "all-point AP has no levels",
        "size_ranges=": "it only adds metrics",
        "ramp_end=": "there is no ramp",
        "curve_start=": "the curve is not integrated linearly",
        "integration=linear": "the envelope is flat wherever recall rises",
        "match_once=": "there is one threshold",
        "area-from-box": "there are no size ranges",
        "zero-area-from-box": "there are no size ranges",
        "union-floor": "with the +1 no union is below 1",
        "float64-thresholds": "the overlaps are in float64 too",
        "last-point-of-level": "all-point AP has no levels",
        "cap-per-image": "there are no caps",
        "counts-crowds": "the flag is not read",
    },
}


def with_truths(truth, annotations):
    return truth | {"annotations": annotations}


def fetched_by_id(_, truth, found):
    by_id = {t["id"]: t for t in truth["annotations"]}
    by_image = sorted(truth["annotations"], key=lambda t: t["image_id"])
    repeated = len(by_id) < len(by_image)
    return with_truths(truth, [by_id[t["id"]] for t in by_image]) if repeated else truth, found


def only_detected_images(_, truth, found):
    seen = {d["image_id"] for d in found}
    return with_truths(truth, [t for t in truth["annotations"] if t["image_id"] in seen]), found


def only_annotated_images(_, truth, found):
    seen = {t["image_id"] for t in truth["annotations"]}
    return truth, [d for d in found if d["image_id"] in seen]


def only_detected_classes(_, truth, found):
    seen = {d["category_id"] for d in found}
    return with_truths(truth, [t for t in truth["annotations"] if t["category_id"] in seen]), found


def without_key(key, _, truth, found):
    stripped = [{k: v for k, v in t.items() if k != key} for t in truth["annotations"]]
    return with_truths(truth, stripped), found


def without_flagged(key, _, truth, found):
    return with_truths(truth, [t for t in truth["annotations"] if not t.get(key)]), found


def cut_off(setting, truth, found):
    cut = float(setting.split()[-1])
    keeps_equal = setting.startswith("below")
    return truth, [d for d in found if d["score"] > cut or (keeps_equal and d["score"] == cut)]


def printed(_, truth, found):
    return truth, [
        d | {"score": float(f"{d['score']:.3f}"), "bbox": [float(f"{v:.1f}") for v in d["bbox"]]}
        for d in found
    ]


def corners_as_sizes(setting, truth, found):
    def misread(record):
        x, y, w, h = record["bbox"]
        return record | {"bbox": [x, y, x + w, y + h]}

    if setting != "detections":
        truth = with_truths(truth, list(map(misread, truth["annotations"])))
    return truth, found if setting == "truths" else list(map(misread, found))


def neighbouring_class(setting, truth, found):
    ids = dict(enumerate(sorted(c["id"] for c in truth["categories"])))
    read_as = {own: ids.get(place + int(setting)) for place, own in ids.items()}
    shifted = [d | {"category_id": read_as.get(d["category_id"])} for d in found]
    return truth, [d for d in shifted if d["category_id"] is not None]


def one_image(_, truth, found):
    first = {"image_id": truth["images"][0]["id"]}
    return with_truths(truth, [t | first for t in truth["annotations"]]), [d | first for d in found]


def without_zero_areas(_, truth, found):
    kept = [{k: v for k, v in t.items() if (k, v) != ("area", 0)} for t in truth["annotations"]]
    return with_truths(truth, kept), found


def clipped(setting, truth, found):
    images = {image["id"]: image for image in truth["images"]}

    def cut(start, length, end):
        if start >= 0 and start + length <= end:
            return start, length
        low, high = (min(max(edge, 0), end) for edge in (start, start + length))
        return low, high - low

    def inside(record):
        image = images[record["image_id"]] if setting == "to the image" else {}
        x, w = cut(*record["bbox"][::2], image.get("width") or np.inf)
        y, h = cut(*record["bbox"][1::2], image.get("height") or np.inf)
        return record | {"bbox": [x, y, w, h]}

    return truth, list(map(inside, found))


ON_INPUT = {
    "clips-detections": clipped,
    "drops-zero-scores": lambda _, truth, found: (truth, [d for d in found if d["score"]]),
    "zero-area-from-box": without_zero_areas,
    "duplicate-annotation-ids": fetched_by_id,
    "skips-images-without-detections": only_detected_images,
    "skips-images-without-truth": only_annotated_images,
    "skips-undetected-classes": only_detected_classes,
    "counts-difficult": partial(without_key, "difficult"),
    "deletes-difficult": partial(without_flagged, "difficult"),
    "counts-crowds": partial(without_key, "iscrowd"),
    "deletes-crowds": partial(without_flagged, "iscrowd"),
    "area-from-box": partial(without_key, "area"),
    "score-cut-off": cut_off,
    "rounded-output": printed,
    "corners-as-sizes": corners_as_sizes,
    "class-off-by-one": neighbouring_class,
    "pools-images": one_image,
}


def unclamped(_, a, b, protocol):
    width = overlap.side(min(a.x2, b.x2) - max(a.x1, b.x1), protocol)
    return width * overlap.side(min(a.y2, b.y2) - max(a.y1, b.y1), protocol)


def disjoint_first(setting, right, a, b, protocol):
    gap = max(a.x1 - b.x2, b.x1 - a.x2, a.y1 - b.y2, b.y1 - a.y2)
    is_disjoint = gap > 0 or (gap == 0 and setting == "gap or touch")
    return 0 if is_disjoint and protocol.pixel_inclusive else right(a, b, protocol)


def with_negative_sizes(right, numbers, form, place, may_invert=False):
    return right(numbers, form, place, may_invert=True)


def floored_union(right, a, b, protocol):
    shared = overlap.intersection(a, b, protocol)
    union = overlap.area(a, protocol) + overlap.area(b, protocol) - shared
    return shared / 1e-6 if union < 1e-6 else right(a, b, protocol)


def wide_thresholds(right, protocol):
    if protocol.arithmetic != "float32":
        return right(protocol)
    # Against a plain float, NumPy would compare in float32.
    return {t: np.float64(g) for t, g in right(replace(protocol, arithmetic="float64")).items()}


def counted_though_difficult(right, truth, sizes, protocol):
    return right(truth, sizes, replace(protocol, difficult="unread"))


def last_on_the_level(right, curve, level, protocol):
    on_it = [point for point in curve if point.recall == level]
    return on_it[-1].precision if on_it else right(curve, level, protocol)


def minus_one_without_truth(right, metric, outcomes, positives, *rest):
    return right(metric, outcomes, positives, *rest) if positives else -1


def places_in_the_image(right, ranked):
    pooled = [replace(detection, label="") for detection in ranked]
    return dict(zip(ranked, right(pooled).values(), strict=True))


def as_listed(by_detection):
    return dict(sorted(by_detection.items(), key=lambda item: item[0].record))


def matched_as_listed(right, ranked, *rest):
    decisions = right(as_listed(ranked), *rest)
    return {detection: decisions[detection] for detection in ranked}


UNSORTED = {
    "both": {"evaluation.rank": lambda _, dataset, protocol: dataset.detections},
    "matching": {"evaluation.match": matched_as_listed},
    "ranking": {
        "evaluation.decide": lambda right, *given: {
            k: as_listed(v) for k, v in right(*given).items()
        }
    },
}


def id_zero_is_no_match(truth):
    zero = {row for row, record in enumerate(truth["annotations"]) if record["id"] == 0}

    def match(right, ranked, threshold, *rest):
        decisions = right(ranked, threshold, *rest)
        for detection, made in decisions.items():
            if made.outcome == "true positive" and made.truth.record in zero:
                decisions[detection] = Decision(None, unmatched_outcome(detection, *rest))
        return decisions

    return match


IN_A_STAGE = {
    "annotation-id-zero": lambda _, truth: {"evaluation.match": id_zero_is_no_match(truth)},
    "cap-per-image": lambda *_: {"evaluation.ranks_in_image": places_in_the_image},
    # A corner left of the origin gives a negative size, which such an evaluator does not refuse.
    "corners-as-sizes": lambda *_: {"coco.read_box": with_negative_sizes},
    "unsorted-detections": lambda setting, _: UNSORTED[setting],
    "unclamped-intersection": lambda *_: {"overlap.intersection": unclamped},
    "disjoint-without-pixel": lambda how, _: {"overlap.intersection": partial(disjoint_first, how)},
    "union-floor": lambda *_: {"overlap.iou": floored_union},
    "float64-thresholds": lambda *_: {"evaluation.thresholds": wide_thresholds},
    "difficult-in-recall": lambda *_: {"evaluation.is_counted": counted_though_difficult},
    "last-point-of-level": lambda *_: {"average.interpolated_precision": last_on_the_level},
    "averages-minus-one": lambda *_: {"evaluation.value": minus_one_without_truth},
}


def faulty(protocol, mistakes=None, patches=None):
    """The reference with `mistakes`, a dict from name to setting, and with `patches`.

    A patch replaces "module.function" of the reference, and gets the right function first.
    """
    mistakes = mistakes or {}
    assert set(mistakes) <= {*ON_INPUT, *IN_A_STAGE}, f"plant {mistakes}"

    def evaluate(truth, detections):
        replaced = dict(patches or {})
        for name in filter(mistakes.__contains__, ON_INPUT):
            truth, detections = ON_INPUT[name](mistakes[name], truth, detections)
        for name in filter(mistakes.__contains__, IN_A_STAGE):
            replaced |= IN_A_STAGE[name](mistakes[name], truth)
        with pytest.MonkeyPatch.context() as patch:
            for target, wrong in replaced.items():
                chapter, name = target.split(".")
                module = import_module(f"refmap.reference.{chapter}")
                patch.setattr(module, name, partial(wrong, getattr(module, name)))
            listed = {category["id"] for category in truth["categories"]}
            scored = [found for found in detections if found["category_id"] in listed]
            return reference.evaluate(truth, scored, protocol)

    return evaluate


@dataclass(frozen=True)
class Fault:
    """A changed convention with its value, or a mistake with its setting."""

    label: str
    name: str
    value: object

    @property
    def is_mistake(self):
        return self.name not in CONVENTIONS

    @property
    def needs_many_boxes(self):
        # With ten objects or fewer, 9/10 is the only recall that float32 moves across a level.
        of_recall = self.name in ("recall_grid", "recall_arithmetic")
        return of_recall or self.name == "caps" or self.label == "arithmetic=exact"


@cache
def every_fault(protocol):
    """Each mistake and each change of one convention, by label."""
    faults = [Fault(label(change), *change) for change in single_changes(get_protocol(protocol))]
    faults += [Fault(mistake.label, mistake.name, mistake.setting) for mistake in MISTAKES]
    return {fault.label: fault for fault in faults}


def can_show(protocol, fault_label):
    return not fault_label.startswith(tuple(NO_EFFECT[protocol]))


def planted(protocol, *labels):
    """An evaluator for a protocol, with the faults of these labels."""
    faults = [every_fault(protocol)[each] for each in labels]
    conventions = {f.name: f.value for f in faults if not f.is_mistake}
    mistakes = {f.name: f.value for f in faults if f.is_mistake}
    return faulty(replace(get_protocol(protocol), **conventions), mistakes)


def quick(evaluator, protocol="voc2012", **options):
    return patient_check(evaluator, protocol, scenes=len(GENERATORS), **options)


def changed_voc(**conventions):
    """A quick evaluator with one number for an answer: the kernel, under VOC 2012 with changes."""
    protocol = replace(get_protocol("voc2012"), **conventions)

    def evaluate(truth, detections):
        listed = {category["id"] for category in truth["categories"]}
        dataset = from_coco(
            truth, [found for found in detections if found["category_id"] in listed]
        )
        return run(dataset, Variant("", protocol), ["AP"]).metrics["AP"]

    return evaluate


def shortest(evaluator, protocol="voc2012", **options):
    """A check with the probes and the vectors, and little else."""
    return patient_check(evaluator, protocol, scenes=1, **options)


def causes(report):
    return sorted(finding.cause for finding in report.findings)


def assert_named_alone(protocol, fault_label, report):
    """The one finding names the fault, on a small scene whose two values the reference gives."""
    fault = every_fault(protocol)[fault_label]
    assert [fault_label in finding.causes for finding in report.findings] == [True], report.findings
    (finding,) = report.findings
    scene = finding.truth, finding.detections
    assert fault.needs_many_boxes or len(finding.truth["annotations"] + finding.detections) <= 6
    for value, evaluator in [
        (finding.expected, planted(protocol)),
        (finding.actual, planted(protocol, fault_label)),
    ]:
        given = evaluator(*scene)[finding.metric]
        assert value is given is None or abs(value - given) < 1e-12
    assert finding.expected != finding.actual
