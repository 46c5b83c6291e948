"""The TensorFlow Object Detection API: its COCO, Pascal and Open Images metrics."""

import re
from collections.abc import Iterator
from itertools import groupby

from refmap.formats.logs.claims import (
    NUMBER,
    Item,
    PrintedEvaluation,
    printed,
    until_a_name_repeats,
)

UNIT = 1e-6  # it prints six decimals, or a float32 without its trailing zeros
TOOLS = {
    "DetectionBoxes": "tensorflow",
    "DetectionMasks": "tensorflow",
    "PascalBoxes": "tf-pascal",
    "OpenImagesDetectionChallenge": "open-images",
}
COCO_NAMES = {
    "mAP": "AP",
    "mAP@.50IOU": "AP50",
    "mAP@.75IOU": "AP75",
    **{f"AR@{cap}": f"AR{cap}" for cap in (1, 10, 100)},
    **{f"mAP ({size})": f"AP{size[0]}" for size in ("small", "medium", "large")},
    **{f"AR@100 ({size})": f"AR{size[0]}" for size in ("small", "medium", "large")},
}
METRIC = re.compile(
    rf"(?<![A-Za-z])(?P<kind>{'|'.join(TOOLS)})_(?:Precision|Recall|PerformanceByCategory)/"
    rf"(?:(?P<coco>{'|'.join(map(re.escape, COCO_NAMES))})"
    r"|m?AP@(?P<iou>0\.[1-9][0-9]?)IOU)(?:/(?:b')?(?P<class_name>[^\n]{1,200}?)'?)?"
    rf"['\"]?(?: = |: |,)(?:np\.float(?:32|64)\()?(?P<value>{NUMBER})"
)


def read(text: str) -> Iterator[PrintedEvaluation]:
    """Yield each run of the API's named metrics, apart by evaluator and by IoU threshold."""
    # Two loggers print each line, one after the other.
    once = (next(same) for _, same in groupby(METRIC.finditer(text), key=re.Match.group))
    for run in until_a_name_repeats(map(_item, once)):
        prefix, iou = run[0].kind.split()
        yield PrintedEvaluation(
            claims=tuple(item.claim for item in run),
            tool=TOOLS[prefix],
            task="mask" if prefix == "DetectionMasks" else "box",
            start=run[0].start,
            conventions={} if iou == "0.5" else {"thresholds": (float(iou),)},
        )


def _item(found: re.Match[str]) -> Item:
    """Return the claim of one logged metric, filed under its evaluator and its IoU threshold."""
    iou = found["iou"] or "0.5"
    metric = COCO_NAMES.get(found["coco"], "AP50" if iou == "0.5" else "AP")
    claim = printed(metric, found["value"], found["class_name"], unit=UNIT)
    return Item(found.start(), f"{found['kind']} {iou}", claim)
