"""The one table of probes. A test fails if a convention or a mistake has no entry here."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from refmap.conventions import conventions_of
from refmap.oracle.probes import of_averaging, of_input, of_matching, of_overlap, of_ranking
from refmap.oracle.probes.bench import Bench, Question


class Probe(NamedTuple):
    """The question that reveals some ``subjects``: conventions and mistakes, by name."""

    subjects: tuple[str, ...]
    question: Callable[[Bench], Question]
    topic: str = ""  # completes "no known convention describes how it", unless it is a fine point
    is_odd_input: bool = False


# They are asked in this order. Each may rely on what the earlier ones have shown, and all are
# asked again until nothing changes, in case one relied on a later one.
PROBES = (
    Probe(("class_agnostic", "class-off-by-one"), of_input.classes, "tells classes apart"),
    Probe(("corners-as-sizes",), of_input.box_numbers, "reads a box"),
    Probe(("clips-detections",), of_input.boxes_outside_the_image),
    Probe(
        ("drops-zero-scores", "score-cut-off", "score_floor"),
        of_input.low_scores,
        "treats low scores",
    ),
    Probe(("unsorted-detections",), of_ranking.sorting, "sorts detections"),
    Probe(("pools-images",), of_input.images_kept_apart),
    Probe(("pooled_curve", "mean_over_images"), of_averaging.means, "takes the mean"),
    Probe(
        ("class_without_truth", "skips-undetected-classes", "averages-minus-one"),
        of_averaging.empty_classes,
        "treats empty classes",
    ),
    Probe(
        ("envelope", "integration", "curve_start", "ramp", "ramp_end"),
        of_averaging.curve,
        "turns the precision-recall curve into AP",
    ),
    Probe(("recall_grid", "recall_arithmetic", "last-point-of-level"), of_averaging.recall_levels),
    Probe(("skips-images-without-truth",), of_input.images_without_truth),
    Probe(("skips-images-without-detections",), of_input.images_without_detections),
    Probe(("polygon_overlap",), of_overlap.polygon_overlap, "compares polygons"),
    Probe(("keypoint_area", "area-from-box"), of_overlap.area_of_a_pose),
    Probe(("unlabelled_poses",), of_matching.unlabelled_poses),
    Probe(("thresholds",), of_overlap.thresholds, "holds an overlap to thresholds"),
    Probe(("pixel_inclusive",), of_overlap.pixels, "counts the pixels of a box"),
    Probe(("unclamped-intersection",), of_overlap.disjoint_boxes, "treats disjoint boxes"),
    Probe(("disjoint-without-pixel",), of_overlap.neighbouring_slivers),
    Probe(("rounded-output",), of_overlap.rounded_detections),
    Probe(("arithmetic",), of_overlap.precision_of_numbers),
    Probe(("union_epsilon", "union-floor"), of_overlap.union_constant),
    Probe(("float64-thresholds", "threshold_test", "arithmetic"), of_overlap.threshold_test),
    Probe(("float64-thresholds", "threshold_test"), of_overlap.type_of_thresholds),
    Probe(("threshold_limit",), of_overlap.threshold_limit),
    Probe(("matching",), of_matching.second_choice, "matches"),
    Probe(("match_once",), of_matching.rematching),
    Probe(("iou_tie",), of_matching.equal_overlaps),
    Probe(
        ("difficult", "counts-difficult", "deletes-difficult", "difficult-in-recall"),
        partial(of_matching.flagged, "difficult"),
        "treats difficult objects",
    ),
    Probe(("difficult-in-recall", "difficult"), of_matching.difficult_in_recall),
    Probe(
        ("crowd", "counts-crowds", "deletes-crowds"),
        partial(of_matching.flagged, "iscrowd"),
        "treats crowds",
    ),
    Probe(("ignore",), partial(of_matching.flagged, "ignore")),
    Probe(
        ("caps", "cap-per-image", "image_cap", "class_cap"),
        of_ranking.max_detections,
        "limits the number of detections",
    ),
    Probe(("score_tie",), of_ranking.equal_scores),
    Probe(("size_ranges",), of_matching.size_ranges, "divides objects by size"),
    Probe(("area-from-box",), of_matching.stated_area),
    Probe(("zero-area-from-box",), of_matching.stated_area_of_zero),
    Probe(("detection_size",), of_matching.size_of_a_detection),
    Probe(("empty_boxes",), of_input.empty_boxes),
    Probe(("verified_only", "not_exhaustive"), of_input.verified_classes),
    Probe(("threshold_grid", "box_form", "arithmetic", "threshold_test"), of_overlap.last_digits),
    Probe(
        ("annotation-id-zero", "duplicate-annotation-ids"),
        of_input.annotation_ids,
        is_odd_input=True,
    ),
)

ODD_SUBJECTS = {subject for probe in PROBES if probe.is_odd_input for subject in probe.subjects}

# The conventions that no answer can reveal, each with the reason.
NOT_PROBED = {
    "shape": "it decides which scenes are made",
    "sigmas": "they decide how many keypoints a scene has; a wrong one shows as unexplained",
    "class_sets": "it only adds metrics",
    "recall_at_thresholds": "it only adds metrics",
    "classes": "generated scenes do not have the user's classes",
    "images": "generated scenes do not have the user's images",
    **dict.fromkeys(conventions_of("input"), "it acts on files before the evaluator sees them"),
}
