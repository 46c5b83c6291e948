"""What changed from release to release of YOLOv5, YOLOv7 and Ultralytics, beside the protocol."""

import re
from typing import Literal, NamedTuple

from refmap.exceptions import InputError


class Release(NamedTuple):
    """The rules that hold from one version to the next in ``RELEASES``."""

    tool: str
    since: str
    protocol: str  # a key of PROTOCOLS
    smooths_f1: bool = False
    rounds_up: bool = False  # the sides of the resized image
    half_pixel: bool = False  # labels get half of an odd padding, and the image does not
    scales_each_axis: bool = False  # on the way back; otherwise both by the height's gain
    clips_first: bool = True  # boxes are clipped to the image before they are matched
    confusion: Literal["by overlap", "by score"] | None = None  # None: not modelled
    confidence: float = 0.25  # of the confusion matrix
    # The images whose unpaired detections the confusion matrix counts.
    background: Literal["images with a pair", "and those without truth", "all"] = (
        "images with a pair"
    )


_ROWS = [Release("yolov7", "0", "yolov7"), Release("yolov5", "4.0", "yolov7")]
_CHANGES: tuple[dict[str, object], ...] = (
    {"since": "6.0", "protocol": "yolov5-6.0"},
    {"since": "6.2", "protocol": "yolov5", "smooths_f1": True, "confusion": "by overlap"},
    {"since": "7.0", "rounds_up": True},  # a month after the tag; clones still print v7.0
    {"tool": "ultralytics", "since": "8.0.0"},
    {"since": "8.0.185", "half_pixel": True},
    {"since": "8.3.30", "background": "and those without truth"},
    {"since": "8.3.37", "half_pixel": False},
    {"since": "8.3.55", "background": "all"},
    {"since": "8.3.168", "clips_first": False},
    {"since": "8.4.37", "protocol": "ultralytics-8.4.37"},
    {"since": "8.4.103", "confidence": 0.001},
    {"since": "8.4.124", "scales_each_axis": True},
    {"since": "8.4.176", "protocol": "ultralytics-8.4.176"},
    {"since": "8.4.184", "confusion": "by score"},
)
for _change in _CHANGES:
    _ROWS.append(_ROWS[-1]._replace(**_change))  # type: ignore[arg-type]
RELEASES = tuple(_ROWS)


def release(tool: str, version: str | None = None) -> Release:
    """The rules of one version, such as ``8.3.48`` or ``v7.0-72-g064365d``, or of the latest."""
    own = [each for each in RELEASES if each.tool == tool]
    if version is not None and len(own) > 1:
        own = [each for each in own if _numbers(each.since) <= _numbers(version)]
    if not own:
        raise InputError(
            f"the rules of {tool} {version or ''} are not known; those of yolov5 from 4.0,"
            " of yolov7, and of ultralytics from 8.0.0 are"
        )
    return own[-1]


def releases_of(protocol: str) -> tuple[Release, ...]:
    """The releases behind a named protocol, newest first."""
    return tuple(each for each in reversed(RELEASES) if each.protocol == protocol)


def _numbers(version: str) -> tuple[int, ...]:
    found = re.match(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", version)
    return tuple(map(int, found.groups("0"))) if found else ()
