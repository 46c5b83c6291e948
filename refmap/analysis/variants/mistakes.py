"""The catalogue of mistakes seen in released evaluators and published numbers."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeAlias

from refmap.analysis.variants import average_effects, overlap_effects
from refmap.analysis.variants import mistake_effects as effects
from refmap.analysis.variants.mistake_effects import Setup
from refmap.conventions import Protocol, is_mean_over_classes
from refmap.exceptions import InputError
from refmap.kernel.dataset import Flags, Float64s

Effect: TypeAlias = Callable[[Setup], Setup]

USUAL_CUT_OFFS = (0.001, 0.01, 0.05, 0.25, 0.5)
DARKNET_CUT = 0.005
CUT_OFF_LABEL = re.compile(
    r"score-cut-off \((?P<equal>at or )?below (?P<score>-?\d+(\.\d*)?(e[-+]?\d{1,2})?)\)"
)
UNSORTED_IN = {
    "matching": "map-boxes 1.0.6",
    "ranking": "code that sorts each image's detections, but not all together",
    "both": "mapcalc 0.2.2",
}
FLAG_LOST_IN = {
    "counts-difficult": "review_object_detection_metrics, which never reads the flag",
    "deletes-difficult": "Ultralytics' conversion of VOC to YOLO labels",
    "counts-crowds": "tools whose input has no crowd field",
    "deletes-crowds": "Ultralytics' convert_coco",
}


@dataclass(frozen=True, kw_only=True)
class Mistake:
    """One way to get a protocol wrong. Mistakes of one ``name`` differ in their ``setting``."""

    name: str
    setting: str | None = None
    explanation: str = field(compare=False, repr=False)
    seen_in: str = field(compare=False, repr=False)
    clause: str = field(compare=False, repr=False)  # the clause that it breaks
    effect: Effect = field(compare=False, repr=False)
    acts_on: Literal["input", "stage"] = field(default="input", compare=False, repr=False)
    of_boxes: bool = field(default=False, compare=False, repr=False)  # other shapes escape it
    # It needs minute boxes, or moves only a last digit.
    is_rare: bool = field(default=False, compare=False, repr=False)
    # If it needs some convention, the test of the protocols that have it.
    can_show: Callable[[Protocol], bool] | None = field(default=None, compare=False, repr=False)
    # If all that it does is to drop low scores, the test of those that stay.
    keeps_scores: Callable[[Float64s], Flags] | None = field(
        default=None, compare=False, repr=False
    )

    @property
    def label(self) -> str:
        """The name, with any setting: ``score-cut-off (below 0.25)``."""
        return self.name if self.setting is None else f"{self.name} ({self.setting})"


def cut_off(cut: float, keeps_equal: bool = True) -> Mistake:
    """Make the mistake that drops the detections scored below ``cut``, or equal to it too.

    >>> cut_off(0.25).label, cut_off(0.25, keeps_equal=False).label
    ('score-cut-off (below 0.25)', 'score-cut-off (at or below 0.25)')
    """
    words = "below" if keeps_equal else "at or below"
    keeps = partial(operator.le if keeps_equal else operator.lt, cut)
    return Mistake(
        name="score-cut-off",
        setting=f"{words} {cut}",
        explanation=f"Detections with scores {words} {cut} are dropped before evaluation.",
        seen_in="Darknet's detector map" if cut == DARKNET_CUT else "most inference pipelines",
        clause="ranking.order",
        effect=partial(effects.cut_off_scores, keeps),
        keeps_scores=keeps,
    )


def _misread_boxes() -> Iterator[Mistake]:
    """Yield the mistakes of reading xyxy boxes as xywh, in either file or in both."""
    for tables, whose in [
        (("detections",), "the detections"),
        (("truths",), "the ground truth"),
        (("truths", "detections"), "the ground truth and the detections"),
    ]:
        yield Mistake(
            name="corners-as-sizes",
            setting=tables[0] if len(tables) == 1 else "both",
            explanation=f"The xyxy boxes of {whose} are read as xywh.",
            seen_in="COCO files that a script wrote",
            clause="overlap.boxes",
            effect=partial(effects.read_xyxy_as_xywh, tables),
            of_boxes=True,
        )


def _shifted_classes() -> Iterator[Mistake]:
    """Yield the mistakes of numbering the detections' classes one too high, or one too low."""
    for step, neighbour in [(1, "next"), (-1, "previous")]:
        yield Mistake(
            name="class-off-by-one",
            setting=f"{step:+}",
            explanation=f"Each detection is read as the {neighbour} class.",
            seen_in="Ultralytics' JSON, whose ids count from 0 before 8.3.49 and then from 1",
            clause="dataset.groups",
            effect=partial(effects.shift_classes, step),
        )


def _unsorted() -> Iterator[Mistake]:
    """Yield the mistakes of taking detections in file order when matching, ranking or both."""
    ranking, both = (partial(effects.rank_in_file_order, also) for also in (False, True))
    cases: list[tuple[str, str, Effect]] = [
        ("matching", "matched", effects.match_in_file_order),
        ("ranking", "ranked", ranking),
        ("both", "matched and ranked", both),
    ]
    for setting, verbs, effect in cases:
        yield Mistake(
            name="unsorted-detections",
            setting=setting,
            explanation=f"Detections are {verbs} in file order, not by score.",
            seen_in=UNSORTED_IN[setting],
            clause="ranking.order",
            effect=effect,
            acts_on="stage",
        )


def _lost_flag(flag: str, subject: str) -> Iterator[Mistake]:
    """Yield the two mistakes of a tool without the difficult or the crowd flag."""
    counts = f"The {flag} flag is lost, so each such object must be found like any other."
    deletes = f"Objects with the {flag} flag are deleted, so detecting one is a false positive."
    ways = [("counts", counts, effects.clear_flag), ("deletes", deletes, effects.delete_flagged)]
    for verb, explanation, effect in ways:
        yield Mistake(
            name=f"{verb}-{subject}",
            explanation=explanation,
            seen_in=FLAG_LOST_IN[f"{verb}-{subject}"],
            clause=f"matching.{flag}",
            effect=partial(effect, flag),
        )


def _clipped() -> Iterator[Mistake]:
    """Yield the mistakes of clipping the detections, and not the ground truth."""
    for setting, how in [("to the image", "to the image"), ("at 0", "at the top and left edges")]:
        yield Mistake(
            name="clips-detections",
            setting=setting,
            explanation=f"Detected boxes are clipped {how}, but ground-truth boxes are not.",
            seen_in="super-gradients",
            clause="overlap.boxes",
            effect=partial(effects.clip_detections, setting == "to the image"),
            of_boxes=True,
        )


def _is_float32(protocol: Protocol) -> bool:
    """Return whether a protocol computes overlaps in float32.

    Only then can the mistake of keeping the IoU thresholds in float64 move a match.
    """
    return protocol.arithmetic == "float32"


def _apart_without_pixel() -> Iterator[Mistake]:
    """Yield the mistakes of testing whether boxes are disjoint before the +1 is added to them."""
    for setting, boxes, seen_in in [
        ("gap", "with any gap between them", "Padilla's Object-Detection-Metrics"),
        ("gap or touch", "that only touch, or have any gap between them,", "paddledet 2.6.0"),
    ]:
        yield Mistake(
            name="disjoint-without-pixel",
            setting=setting,
            explanation=f"Boxes {boxes} get IoU 0, even where the +1 makes them overlap.",
            seen_in=seen_in,
            clause="overlap.pixel-inclusive",
            effect=partial(overlap_effects.separate_without_pixel, setting != "gap"),
            of_boxes=True,
            acts_on="stage",
            is_rare=True,
            can_show=operator.attrgetter("pixel_inclusive"),
        )


MISTAKES: tuple[Mistake, ...] = (
    Mistake(
        name="annotation-id-zero",
        explanation="A detection that matches the annotation with id 0 is a false positive.",
        seen_in="pycocotools, on files that number their annotations from 0",
        clause="dataset.records",
        effect=effects.lose_matches_to_id_zero,
        acts_on="stage",
    ),
    Mistake(
        name="duplicate-annotation-ids",
        explanation="If several annotations have the same id, the last one replaces the others.",
        seen_in="pycocotools",
        clause="dataset.records",
        effect=effects.look_up_truths_by_id,
    ),
    Mistake(
        name="skips-images-without-detections",
        explanation="An image with no detections is left out, and so are the objects missed in it.",
        seen_in="torchmetrics 0.7.0",
        clause="dataset.records",
        effect=effects.skip_images_without_detections,
    ),
    Mistake(
        name="skips-images-without-truth",
        explanation="An image with no objects is left out, and so are its false positives.",
        seen_in="supervision 0.25.1 and torchmetrics 0.7.0",
        clause="dataset.records",
        effect=effects.skip_images_without_truth,
    ),
    Mistake(
        name="skips-undetected-classes",
        explanation="A class with no detections is left out of the mean. It should score 0.",
        seen_in="code that takes its list of classes from the detections",
        clause="average.ap",
        effect=effects.skip_undetected_classes,
    ),
    *_lost_flag("difficult", "difficult"),
    *_lost_flag("crowd", "crowds"),
    Mistake(
        name="area-from-box",
        explanation="The area that an annotation states is ignored, and its box's area is used.",
        seen_in="tools whose input has no area field",
        clause="overlap.size",
        effect=effects.forget_areas,
    ),
    Mistake(
        name="cap-per-image",
        explanation="maxDets counts all of an image's detections, not those of each class.",
        seen_in="tidecv 1.0.1 and keras-cv 0.3.4",
        clause="ranking.caps",
        effect=effects.max_detections_across_classes,
        acts_on="stage",
    ),
    *(cut_off(cut, keeps_equal) for cut in USUAL_CUT_OFFS for keeps_equal in (True, False)),
    Mistake(
        name="rounded-output",
        explanation="Scores are rounded to three decimals, and detected boxes to one decimal.",
        seen_in="detectron2 and py-faster-rcnn",
        clause="ranking.order",
        effect=effects.round_output,
    ),
    *_misread_boxes(),
    *_shifted_classes(),
    *_unsorted(),
    Mistake(
        name="unclamped-intersection",
        explanation=(
            "If two boxes lie apart on both axes, their intersection has a negative width and a"
            " negative height. These multiply to a positive area, so the boxes seem to overlap."
        ),
        seen_in="a widely copied IoU snippet",
        clause="overlap.intersection",
        effect=effects.leave_sides_unclamped,
        of_boxes=True,
        acts_on="stage",
    ),
    Mistake(
        name="pools-images",
        explanation=(
            "All boxes are treated as if they lay in one image, so a detection can match an object"
            " of another image."
        ),
        seen_in="tutorials",
        clause="dataset.groups",
        effect=effects.pool_images,
    ),
    Mistake(
        name="drops-zero-scores",
        explanation="A detection whose score is exactly 0 is dropped. Negative scores are kept.",
        seen_in="super-gradients",
        clause="ranking.order",
        effect=effects.drop_zero_scores,
    ),
    Mistake(
        name="zero-area-from-box",
        explanation="If an annotation states an area of 0, the area of its box is used instead.",
        seen_in="torchmetrics 1.9.0",
        clause="overlap.size",
        effect=effects.forget_zero_areas,
    ),
    *_clipped(),
    *_apart_without_pixel(),
    Mistake(
        name="union-floor",
        explanation="A union below 1e-6 is replaced by 1e-6, which lowers the IoU of tiny boxes.",
        seen_in="mmeval 0.2.1",
        clause="overlap.iou",
        effect=overlap_effects.raise_small_unions,
        is_rare=True,
        of_boxes=True,
        acts_on="stage",
    ),
    Mistake(
        name="float64-thresholds",
        explanation=(
            "The IoU is in float32 and the threshold in float64. An IoU of 0.7 is then 0.69999999,"
            " and misses the threshold 0.7."
        ),
        seen_in="MONAI",
        clause="matching.threshold",
        effect=overlap_effects.keep_thresholds_in_float64,
        acts_on="stage",
        is_rare=True,
        can_show=_is_float32,
    ),
    Mistake(
        name="difficult-in-recall",
        explanation="Detections on difficult objects are ignored, yet recall counts those objects.",
        seen_in="mean-average-precision 2024.1.5.0",
        clause="curve.counts",
        effect=average_effects.count_difficult_in_recall,
        acts_on="stage",
    ),
    Mistake(
        name="last-point-of-level",
        explanation=(
            "Several points of the curve can lie exactly on one recall level. The evaluator should"
            " use the point with the highest precision, but uses the point with the lowest."
        ),
        seen_in="brambox 5.0.0",
        clause="average.101-point",
        effect=average_effects.read_last_point_of_a_level,
        acts_on="stage",
        can_show=average_effects.has_recall_levels,
    ),
    Mistake(
        name="averages-minus-one",
        explanation="The -1 that marks a class without ground truth is averaged in with the APs.",
        seen_in="MONAI",
        clause="evaluate.undefined",
        effect=average_effects.average_in_minus_one,
        can_show=is_mean_over_classes,
        acts_on="stage",
    ),
)


def mistake(name: str, setting: str | None = None) -> Mistake:
    """Return the catalogue's entry with this name and setting."""
    return {(entry.name, entry.setting): entry for entry in MISTAKES}[name, setting]


def mistake_labelled(label: str) -> Mistake:
    """Return the mistake that has this label. That of a score cut-off may state any score.

    >>> mistake_labelled("score-cut-off (at or below 0.3)").explanation
    'Detections with scores at or below 0.3 are dropped before evaluation.'
    """
    if found := CUT_OFF_LABEL.fullmatch(label):
        return cut_off(float(found["score"]), keeps_equal=not found["equal"])
    by_label = {entry.label: entry for entry in MISTAKES}
    if label not in by_label:
        known = ", ".join(one.label for one in MISTAKES if not one.keeps_scores)
        raise InputError(
            f"the protocol lists the mistake {label!r}, which is not in the catalogue; use {known},"
            " or a cut-off such as score-cut-off (below 0.25)"
        )
    return by_label[label]
