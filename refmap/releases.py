"""The one table of the releases of YOLOv5, YOLOv7 and Ultralytics, and of what changed in each."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from refmap.exceptions import InputError

Version: TypeAlias = tuple[int, ...]
# What can be wrong with a file of YOLO labels (:clause:`ultralytics.faulty-labels`).
Fault: TypeAlias = Literal[
    "malformed",
    "outside",  # a value lies more than 0.01 outside 0 to 1
    "just-outside",
    "negative-class",
    "class-is-count",  # a class id equals the number of classes
    "class-beyond-count",
    "fractional-class",
    "only-triangles",
    "no-picture",
]

LAST_CHECKED = "8.4.190"  # the newest release of Ultralytics that the live tests have run
# What each of Ultralytics' tasks changes in the protocol of its boxes.
TASKS: dict[str, dict[str, Any]] = {
    "": {},
    "segm": {"shape": "mask", "true_masks": "redrawn"},
    "pose": {"shape": "keypoints", "keypoint_area": "part-of-box", "unlabelled_poses": "missed"},
    "obb": {"shape": "polygon", "polygon_overlap": "probiou"},
}


@dataclass(frozen=True, kw_only=True)
class Release:
    """The rules that hold from one version of a tool up to the next one in ``RELEASES``."""

    tool: str = "yolov7"
    since: str = "0.0"
    protocol: str = "yolov7"  # the named protocol that has its matching and its AP

    # Reading labels.
    repeated_labels: Literal["count-once", "drop-image"] = "drop-image"
    mixed_labels: Literal["as-polygons", "drop-image"] = "as-polygons"
    tolerates: tuple[Fault, ...] = ("class-is-count", "class-beyond-count", "fractional-class")
    single_cls_takes_any_class: bool = False
    repeats_by_box: bool = True  # two polygons with one class and one bounding box are a repeat
    reads_sigmas: bool = False  # `kpt_oks_sigmas` of data.yaml

    # The resized frame in which it matches.
    rounds_up: bool = False  # the sides of the resized image
    limits_side: bool = False  # otherwise rounding up can make the long side one more than imgsz
    half_pixel: bool = False  # labels get half of an odd padding, and the image does not
    scales_each_axis: bool = False  # on the way back; otherwise both by the gain of the height
    clips_first: bool = True  # boxes and keypoints are clipped to the image before matching

    # Masks.
    pads_by_half: bool = True  # outlines move by half of the padding, even if that is odd
    keeps_vertices: bool = False  # when it resamples an outline
    truncates_saved_masks: bool = False  # after resizing them; otherwise it rounds
    saves_odd_padding: bool = False  # the spare pixel of an odd padding stays in a saved mask

    # What it prints beside AP.
    smooths_f1: bool = False
    confusion: Literal["by overlap", "by score"] | None = None  # None where it is not modelled
    confidence: float | None = 0.25  # of the confusion matrix; None stands for the run's `conf`
    rotated_at_conf: bool = False  # that of rotated boxes is the run's `conf` in any case
    # The images in which the confusion matrix counts the detections that have no match.
    background: Literal["with a match", "with a match or no objects", "all"] = "with a match"

    @property
    def name(self) -> str:
        """The value of the convention ``yolo_release`` that stands for these rules."""
        return f"{self.tool}-{self.since}"

    @property
    def label_rules(self) -> dict[str, Any]:
        """The conventions by which this release reads label files, and its ``yolo_release``."""
        return {
            "yolo_release": self.name,
            "faulty_labels": "drop-image",
            "mixed_labels": self.mixed_labels,
            "repeated_labels": self.repeated_labels,
        }


# Each entry lists only what differs from the one before it.
_CHANGES: tuple[dict[str, Any], ...] = (
    {"tool": "yolov5", "since": "4.0"},
    {"since": "6.0", "protocol": "yolov5-6.0"},
    {"since": "6.1", "repeated_labels": "count-once"},
    {
        "since": "6.2",
        "protocol": "yolov5",
        "tolerates": ("only-triangles", "class-is-count", "class-beyond-count", "fractional-class"),
        "smooths_f1": True,
        "confusion": "by overlap",
    },
    {"since": "7.0", "rounds_up": True},  # a month after the tag; clones still print v7.0
    {"tool": "ultralytics", "since": "8.0.0"},
    {"since": "8.0.35", "tolerates": ("only-triangles", "class-is-count", "fractional-class")},
    {"since": "8.0.101", "limits_side": True},
    {"since": "8.0.185", "half_pixel": True, "saves_odd_padding": True},
    {"since": "8.3.30", "background": "with a match or no objects"},
    {"since": "8.3.37", "half_pixel": False, "pads_by_half": False},
    {"since": "8.3.44", "keeps_vertices": True},
    {"since": "8.3.55", "background": "all"},
    {"since": "8.3.66", "tolerates": ("only-triangles", "fractional-class")},
    {"since": "8.3.92", "single_cls_takes_any_class": True},
    {"since": "8.3.150", "rotated_at_conf": True},
    {"since": "8.3.163", "tolerates": ("only-triangles", "fractional-class", "just-outside")},
    {"since": "8.3.166", "rotated_at_conf": False},
    {"since": "8.3.168", "clips_first": False},
    {"since": "8.3.229", "truncates_saved_masks": True},
    {"since": "8.4.37", "protocol": "ultralytics-8.4.37"},
    {"since": "8.4.93", "reads_sigmas": True},
    {"since": "8.4.103", "confidence": None},
    {"since": "8.4.117", "mixed_labels": "drop-image", "confidence": 0.25},
    {"since": "8.4.124", "scales_each_axis": True},
    {"since": "8.4.164", "tolerates": ("only-triangles", "just-outside")},
    {"since": "8.4.165", "repeats_by_box": False, "saves_odd_padding": False},
    {"since": "8.4.166", "truncates_saved_masks": False},
    {"since": "8.4.171", "confidence": None},
    {"since": "8.4.176", "protocol": "ultralytics-8.4.176", "truncates_saved_masks": True},
    {"since": "8.4.184", "confusion": "by score"},
)


def _all_releases() -> tuple[Release, ...]:
    """Apply each entry of ``_CHANGES`` in turn, starting from the rules of YOLOv7."""
    rows = [Release()]
    for change in _CHANGES:
        rows.append(replace(rows[-1], **change))
    return tuple(rows)


RELEASES = _all_releases()
NEWEST = RELEASES[-1]


def parse_version(text: str) -> Version:
    """Return the two or three numbers that a version starts with, or none if it is no version.

    >>> parse_version("8.3.48"), parse_version("v7.0-72-g064365d"), parse_version("main")
    ((8, 3, 48), (7, 0), ())
    """
    found = re.match(r"v?(\d{1,9}(?:\.\d{1,9}){1,2})", text)
    return tuple(map(int, found[1].split("."))) if found else ()


def release(tool: str, version: str | None = None) -> Release:
    """Return the rules of one version of a tool, or of its newest if no version is given.

    >>> release("ultralytics", "8.3.253").name
    'ultralytics-8.3.229'
    """
    own = [each for each in RELEASES if each.tool == tool]
    if version is not None and len(own) > 1:
        wanted = (*parse_version(version), 0)  # so that 8.0 is not below 8.0.0
        own = [each for each in own if parse_version(each.since) <= wanted]
    if not own:
        raise InputError(
            f"the rules of {tool} {version or ''} are not known; those of yolov5 from 4.0,"
            " of yolov7, and of ultralytics from 8.0.0 are"
        )
    return own[-1]


def release_named(name: str) -> Release:
    """Look up a YOLO release's rules by its name, such as ``ultralytics-8.3.48``."""
    tool, _, version = name.partition("-")
    return release(tool, version or None)


def releases_of(protocol: str) -> tuple[Release, ...]:
    """Return the releases that match and average as this named protocol does, newest first."""
    return tuple(each for each in reversed(RELEASES) if each.protocol == protocol)


def is_unchecked(name: str) -> bool:
    """Return whether a named YOLO release is newer than any that the tests have run."""
    tool, _, version = name.partition("-")
    return tool == "ultralytics" and parse_version(version) > parse_version(LAST_CHECKED)
