"""The summary that pycocotools prints, and with it faster-coco-eval, torchvision and LVIS."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from refmap.formats.logs.claims import NUMBER, TASKS, PrintedEvaluation, printed
from refmap.spelling import option

COCO_CAPS = (1, 10, 100)
KEYPOINT_CAPS = (20,)
GAP = r"[ \t]{0,20}"
LINE = (
    rf"\((?P<kind>A[PR])\){GAP}@\[(?:{GAP}IoU=(?P<iou>[0-9.:]{{1,20}}){GAP}\|{GAP}area={GAP}"
    rf"(?P<area>\w{{1,20}}){GAP}\|{GAP}maxDets={GAP}(?P<cap>-1|[1-9][0-9]{{0,8}})"
    rf"(?:{GAP}catIds={GAP}(?P<classes>\w{{1,3}}))?{GAP}\]{GAP}={GAP}(?P<value>{NUMBER}))?"
)
HEADING = (
    r"(?:type|Type|IoU metric|Evaluating)[=:\s*'\"]{1,5}(?P<task>bbox|segm|keypoints|[a-z]+\*)"
)
HEADING_OR_LINE = re.compile(f"{HEADING}|{LINE}")
AT_IOU = {"0.50:0.95": "", "0.50": "50", "0.75": "75"}
AREAS = {"all": "", "small": "s", "medium": "m", "large": "l", "s": "s", "m": "m", "l": "l"}


@dataclass
class _Block:
    heading: str | None
    lines: dict[tuple[str, ...], re.Match[str]] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


def read(text: str) -> Iterator[PrintedEvaluation]:
    """Yield each COCO summary. A heading starts a new one, and so does a line that repeats."""
    blocks = [_Block(None)]
    for found in HEADING_OR_LINE.finditer(text):
        key = found.group("kind", "iou", "area", "cap", "classes")
        if found["task"] or key in blocks[-1].lines:
            blocks.append(_Block(found["task"]))
        if found["task"]:
            continue
        if found["value"] is None or "n" in found["value"].lower():
            blocks[-1].left_out.append("a summary line is cut short or has no number")
        elif _metric(found) is None:
            blocks[-1].left_out.append(
                f"the line for IoU={found['iou']} and area={found['area']} is none of COCO's; give"
                f" its number by itself, with {option('iou')} for its threshold and the convention"
                " size_ranges for its area range"
            )
        else:
            blocks[-1].lines[key] = found
    # Other headings, such as *boundary*, are of overlaps that refmap does not have.
    known = [block for block in blocks if block.lines and (block.heading or "bbox") in TASKS]
    others = {block.heading for block in blocks if block.lines} - {None, *TASKS}
    for block in known:
        block.left_out += sorted(f"the summary of the type *{heading}" for heading in others)
    return map(_evaluation, known)


def _evaluation(block: _Block) -> PrintedEvaluation:
    """Return the claims of one summary, with the max detections that its lines state."""
    lines = list(block.lines.values())
    # pycocotools' first line always asks for a cap of 100, and is -1 if that is not one of them.
    stating = [line for line in lines if _metric(line) != "AP" or float(line["value"]) != -1]
    caps = tuple(sorted({int(line["cap"]) for line in stating or lines}))
    claims = {}
    for line in lines:
        claim = printed(_metric(line), line["value"])
        if int(line["cap"]) != caps[-1] and claim.metric != f"AR{line['cap']}":
            claim = replace(claim, cap=int(line["cap"]))
        claims[claim.name] = claim
    task = TASKS[block.heading] if block.heading else None
    conventions: dict[str, Any] = {}
    if of_lvis := any(line["classes"] for line in lines):
        pass  # its maxDets is a cap for each image, which the names of its metrics carry
    elif caps == KEYPOINT_CAPS and task in (None, "keypoints"):
        task = "keypoints"
    elif caps[0] > 0 and not (set(caps) <= set(COCO_CAPS) and caps[-1] == COCO_CAPS[-1]):
        conventions["caps"] = caps[-256:]
    return PrintedEvaluation(
        claims=tuple(claims.values()),
        tool="lvis" if of_lvis else "pycocotools",
        task=task,
        start=lines[0].start(),
        conventions=conventions,
        left_out=tuple(dict.fromkeys(block.left_out)),
    )


def _metric(line: re.Match[str]) -> str | None:
    """Name the metric of one line of a summary, or return ``None`` if COCO has no such line."""
    kind, at, size = line["kind"], AT_IOU.get(line["iou"]), AREAS.get(line["area"])
    classes = "" if line["classes"] in (None, "all") else line["classes"]
    if at is None or size is None or sum(map(bool, (at, size, classes))) > 1:
        return None
    if kind == "AP" or size:
        return f"{kind}{at}{size}{classes}"
    cap = "10000" if line["cap"] == "-1" else line["cap"]  # AP-fixed has no cap for each image
    return None if classes else f"AR{cap}@{at}" if at else f"AR{cap}"
