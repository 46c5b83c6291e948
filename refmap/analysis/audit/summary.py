"""The lines that pycocotools prints, read as claims."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from refmap.exceptions import InputError
from refmap.kernel.dataset import Notice

LINE_START = re.compile(r"\(A[PR]\)\s*@\[")
LINE = re.compile(
    r"\((?P<kind>A[PR])\)\s*@\[\s*IoU=(?P<iou>[\d.:]+)\s*\|\s*area=\s*(?P<area>\w+)\s*\|"
    r"\s*maxDets=\s*(?P<cap>\d{1,9})\s*\]\s*=\s*(?P<value>-?\d+\.?\d*)"
)
HEADING_OR_LINE = re.compile(
    rf"(?:type[=:\s*]+|Evaluating\s+)(?P<type>bbox|segm|keypoints)|{LINE.pattern}"
)
AT_IOU = {"0.50:0.95": "", "0.50": "50", "0.75": "75"}
AREAS = {"small": "s", "medium": "m", "large": "l"}


class Summary(NamedTuple):
    """Claims such as ``AP50=0.697``, and the caps that its lines state."""

    claims: list[str]
    caps: tuple[int, ...]
    notices: tuple[Notice, ...]


@dataclass
class _Block:
    type: str | None  # what the heading above it says, if it has one
    lines: dict[tuple[str, ...], re.Match[str]] = field(default_factory=dict)


def is_summary(text: str) -> bool:
    return LINE.search(text) is not None


def read_summary(text: str) -> Summary:
    """The summary of boxes in a log, which may hold those of masks and keypoints too."""
    lines, notices = _lines_for_boxes(text)
    left_out = []
    if unread := len(LINE_START.findall(text)) - len(LINE.findall(text)):
        left_out.append(
            f"summary lines that are cut short or have no number are left out: {unread}"
        )
    cap_of = {line: int(line["cap"]) for line in lines}
    recall = {line for line in lines if _metric(line) == f"AR{line['cap']}"}
    # pycocotools' first line always asks for a cap of 100, whatever the caps are.
    at_largest = [line for line in lines if line not in recall and _metric(line) != "AP"]
    largest = max(cap_of[line] for line in at_largest or lines)
    kept = [line for line in lines if line in recall or cap_of[line] == largest]
    left_out += [
        f"{_metric(line)} at maxDets={line['cap']} is not at the largest cap, and is left out"
        for line in lines
        if line not in kept
    ]
    return Summary(
        [f"{_metric(line)}={line['value']}" for line in kept],
        tuple(sorted({cap_of[line] for line in kept})),
        (*notices, *(Notice("summary-line-left-out", message) for message in left_out)),
    )


def _lines_for_boxes(text: str) -> tuple[list[re.Match[str]], list[Notice]]:
    blocks = _blocks(text)
    of_boxes = [block for block in blocks if block.type == "bbox"]
    if not of_boxes and (len(blocks) > 1 or blocks[0].type):
        raise InputError(
            "the text has no pycocotools summary that is known to be of boxes (bbox), and masks"
            " and keypoints are not scored; paste the 12 lines for boxes alone"
        )
    lines = list((of_boxes or blocks)[-1].lines.values())
    notices = []
    if len(blocks) > 1:
        which = "the one" if len(of_boxes) == 1 else f"the last of the {len(of_boxes)}"
        message = f"the text has {len(blocks)} summaries; {which} for boxes (bbox) is audited"
        notices.append(Notice("several-summaries", message))
    return lines, notices


def _blocks(text: str) -> list[_Block]:
    """A heading starts a new summary, and so does a line that the last one has already."""
    blocks = [_Block(None)]
    for found in HEADING_OR_LINE.finditer(text):
        key = found.group("kind", "iou", "area", "cap")
        if found["type"] or key in blocks[-1].lines:
            blocks.append(_Block(found["type"]))
        if not found["type"]:
            blocks[-1].lines[key] = found
    return [block for block in blocks if block.lines]


def _metric(line: re.Match[str]) -> str:
    kind, iou, area = line.group("kind", "iou", "area")
    if (kind, area) == ("AP", "all") and iou in AT_IOU:
        return f"AP{AT_IOU[iou]}"
    if iou == "0.50:0.95" and (area == "all" or area in AREAS):
        return f"{kind}{AREAS.get(area, line['cap'])}"
    raise InputError(
        f"the summary's line {line.group()!r} is not one of the 12 for boxes; give the numbers"
        " one by one, with --iou or --set for the settings that they were made with"
    )
