"""A log or a notebook, as the evaluations that it holds."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import class_name
from refmap.formats.limits import MIB
from refmap.formats.logs import (
    cartucho,
    coco_summary,
    darknet,
    detectron2,
    dota,
    mmdet,
    tensorflow,
    yolo,
)
from refmap.formats.logs.claims import Claim, PrintedEvaluation

MOST_BYTES = 64 * MIB
MOST_EVALUATIONS = 20_000
READERS = coco_summary, detectron2, mmdet, tensorflow, darknet, cartucho, dota, yolo
KNOWN_TOOLS = (
    "pycocotools, faster-coco-eval, torchvision, LVIS, Detectron2, MMDetection, the TensorFlow"
    " Object Detection API, Darknet, Cartucho's mAP, the DOTA devkit, YOLOv5, YOLOv7 or Ultralytics"
)
RESTATE_A_SUMMARY = {"pycocotools", "lvis", "detectron2", "mmdet", "tensorflow"}
TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]|[\x00\x08\ufeff]")


class _Output(msgspec.Struct):
    text: str | list[str] = ""
    data: dict[str, object] = {}


class _Cell(msgspec.Struct):
    outputs: list[_Output] = []


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def decoded(content: bytes) -> str:
    """A log can hold anything around its numbers. PowerShell's ``>`` writes UTF-16."""
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def read_log(text: str) -> list[PrintedEvaluation]:
    """Every evaluation, in order. One that is printed in several forms is read as one."""
    text = re.sub(r"\r{1,3}\n", "\n", TERMINAL_CODE.sub("", _outputs(text)))
    # A progress bar's carriage returns part what is read, but editors do not count them as lines.
    plain = text.replace("\r", "\n").replace("\xa0", " ")
    found = (one for one in chain(*(reader.read(plain) for reader in READERS)) if one.claims)
    evaluations = list(islice(found, MOST_EVALUATIONS + 1))
    if len(evaluations) > MOST_EVALUATIONS:
        raise InputError(
            f"the log holds more than the limit of {MOST_EVALUATIONS:,} evaluations; give the part"
            " that is to be audited"
        )
    return list(_numbered(_merged(sorted(evaluations, key=lambda one: one.start)), text))


def _outputs(text: str) -> str:
    """What a notebook's cells printed. Any other text is itself."""
    if not (text.lstrip("\ufeff \r\n").startswith("{") and '"cells"' in text):
        return text
    try:
        cells = msgspec.json.decode(text.lstrip("\ufeff"), type=_Notebook).cells
    except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
        raise InputError(f"the notebook cannot be read ({error}); save it again") from None
    parts = []
    for output in (output for cell in cells for output in cell.outputs):
        shown = output.data.get("text/plain", "")
        parts += [*output.text, *map(str, [*shown, "\n"] if isinstance(shown, list) else [shown])]
    return "".join(parts)


def _merged(evaluations: list[PrintedEvaluation]) -> list[PrintedEvaluation]:
    merged: list[PrintedEvaluation] = []
    latest: dict[tuple[str | None, str | None], int] = {}
    for one in map(_with_plain_names, evaluations):
        family = "pycocotools" if one.tool in RESTATE_A_SUMMARY else one.tool
        places = (latest.get((family, task)) for task in (one.task, None))
        place = next((at for at in places if at is not None and _restates(one, merged[at])), None)
        if place is None:
            place = len(merged)
            merged.append(one)
        else:
            latest.pop((family, merged[place].task), None)
            merged[place] = _joined(merged[place], one)
        latest[family, merged[place].task] = place
    return merged


def _with_plain_names(evaluation: PrintedEvaluation) -> PrintedEvaluation:
    claims = (
        replace(claim, class_name=class_name(claim.class_name)) if claim.class_name else claim
        for claim in evaluation.claims
    )
    return replace(evaluation, claims=tuple(claims))


def _restates(later: PrintedEvaluation, earlier: PrintedEvaluation) -> bool:
    """Whether both give the same numbers, or the later one only adds rows of classes."""
    said = {claim.name: claim for claim in earlier.claims}
    shared = [(claim, said[claim.name]) for claim in later.claims if claim.name in said]
    linked = bool(shared) or all(claim.class_name for claim in later.claims)
    at_same_iou = later.conventions.get("thresholds") == earlier.conventions.get("thresholds")
    return linked and at_same_iou and all(_agree(a, b) for a, b in shared)


def _agree(a: Claim, b: Claim) -> bool:
    if a.value is None or b.value is None or a.unit == b.unit:
        return a.value == b.value
    return abs(a.value - b.value) <= (a.unit + b.unit) / 2 + 1e-12


def _joined(earlier: PrintedEvaluation, later: PrintedEvaluation) -> PrintedEvaluation:
    """Each number keeps its longest form, and the cap that it was first printed with."""
    claims = {claim.name: claim for claim in earlier.claims}
    for claim in later.claims:
        if (first := claims.setdefault(claim.name, claim)).unit > claim.unit:
            claims[claim.name] = replace(claim, cap=first.cap)
    return replace(
        earlier,
        claims=tuple(claims.values()),
        tool=later.tool if earlier.tool == "pycocotools" else earlier.tool,
        task=earlier.task or later.task,
    )


def _numbered(evaluations: list[PrintedEvaluation], text: str) -> Iterator[PrintedEvaluation]:
    line, offset = 1, 0
    for one in evaluations:
        line, offset = line + text.count("\n", offset, one.start), one.start
        yield replace(one, start=line)
