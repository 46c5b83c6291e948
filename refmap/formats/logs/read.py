"""A log or a notebook, as the evaluations that it holds."""

import codecs
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, chain, islice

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
    paddle_yolox,
    padilla,
    tensorflow,
    yolo,
)
from refmap.formats.logs.claims import Claim, PrintedEvaluation
from refmap.formats.logs.general import read as general

MOST_BYTES = 64 * MIB
MOST_EVALUATIONS = 20_000
READERS = (
    *(coco_summary, detectron2, mmdet, tensorflow, paddle_yolox),
    *(darknet, cartucho, padilla, dota, yolo),
)
KNOWN_TOOLS = (
    "a tool that refmap knows, and no JSON, YAML, table or `name: value` text that names an AP"
)
RESTATE_A_SUMMARY = {
    *("pycocotools", "lvis", "detectron2", "mmdet", "tensorflow", "paddledetection", "yolox")
}
TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]|[\x00\x08\ufeff]")


class _Output(msgspec.Struct):
    text: str | list[str] = ""
    data: dict[str, object] = {}


class _Cell(msgspec.Struct):
    outputs: list[_Output] = []


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def decoded(content: bytes) -> str:
    """Decode a log, which may hold any bytes around its numbers, and is UTF-16 from PowerShell."""
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def read_log(text: str, classes: Collection[str] | None = None) -> list[PrintedEvaluation]:
    """Return every evaluation in a log, a notebook, a table or a file of results, in order.

    The tools' own readers come first, and an evaluation that a tool prints in several forms is read
    as one. Only if they find nothing does the general reader look for the names of metrics.
    ``classes``, those of the ground truth, let it tell a class's number from a model's.
    """
    cells = [_without_codes(cell) for cell in _cells(text)]
    text = "".join(cells) if cells else _without_codes(text)
    # A progress bar's carriage returns part what is read, but editors do not count them as lines.
    plain = text.replace("\r", "\n").replace("\xa0", " ")
    evaluations = _merged(_in_order(chain(*(reader.read(plain) for reader in READERS))))
    if not evaluations:
        evaluations = list(map(_with_plain_names, _in_order(general.read(plain, classes or ()))))
    if cells:
        ends = list(accumulate(map(len, cells)))
        evaluations = [
            replace(one, within=f"cell {bisect_right(ends, one.start) + 1}") for one in evaluations
        ]
    return list(_numbered(evaluations, text))


def _without_codes(text: str) -> str:
    """Return the text without a terminal's colour codes, and with plain line ends."""
    return re.sub(r"\r{1,3}\n", "\n", TERMINAL_CODE.sub("", text))


def _in_order(found: Iterable[PrintedEvaluation]) -> list[PrintedEvaluation]:
    """Sort evaluations by their place in the text, without those that have no claims.

    More than ``MOST_EVALUATIONS`` are refused.
    """
    evaluations = list(islice((one for one in found if one.claims), MOST_EVALUATIONS + 1))
    if len(evaluations) > MOST_EVALUATIONS:
        raise InputError(
            f"the log holds more than the limit of {MOST_EVALUATIONS:,} evaluations; give the part"
            " that is to be audited"
        )
    return sorted(evaluations, key=lambda one: one.start)


def _cells(text: str) -> list[str]:
    """Return what each cell of a notebook printed, or nothing if the text is no notebook."""
    if not (text.lstrip("\ufeff \r\n").startswith("{") and '"cell_type"' in text):
        return []
    try:
        cells = msgspec.json.decode(text.lstrip("\ufeff"), type=_Notebook).cells
    except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
        raise InputError(f"the notebook cannot be read ({error}); save it again") from None
    # The line with a hash sign parts one cell's numbers from the next one's, as a heading does.
    return ["".join(map(_shown, cell.outputs)) + "\n#\n" for cell in cells] or [""]


def _shown(output: _Output) -> str:
    """Return the text of one output of a cell. A table is taken from its HTML, which is uncut."""
    parts = (output.data.get(kind, "") for kind in ("text/html", "text/plain"))
    html, plain = ("".join(map(str, one)) if isinstance(one, list) else str(one) for one in parts)
    shown = html if "<table" in html else plain
    return "".join(output.text) + (f"{shown}\n" if shown else "")


def _merged(evaluations: list[PrintedEvaluation]) -> list[PrintedEvaluation]:
    """Join each evaluation that restates an earlier one, or adds its class rows, to that one."""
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
    """Spell the claims' classes as the readers of ground truth do."""
    claims = (
        replace(claim, class_name=class_name(claim.class_name)) if claim.class_name else claim
        for claim in evaluation.claims
    )
    return replace(evaluation, claims=tuple(claims))


def _restates(later: PrintedEvaluation, earlier: PrintedEvaluation) -> bool:
    """Return whether a later evaluation repeats an earlier one, or only adds class rows to it."""
    said = {claim.name: claim for claim in earlier.claims}
    shared = [(claim, said[claim.name]) for claim in later.claims if claim.name in said]
    linked = bool(shared) or all(claim.class_name for claim in later.claims)
    at_same_iou = later.conventions.get("thresholds") == earlier.conventions.get("thresholds")
    return linked and at_same_iou and all(_agree(a, b) for a, b in shared)


def _agree(a: Claim, b: Claim) -> bool:
    """Return whether two claims can be one number, printed with different digits.

    A tool that prints one evaluation in several forms is recognised by this.
    """
    if a.value is None or b.value is None or a.unit == b.unit:
        return a.value == b.value
    return abs(a.value - b.value) <= (a.unit + b.unit) / 2 + 1e-12


def _joined(earlier: PrintedEvaluation, later: PrintedEvaluation) -> PrintedEvaluation:
    """Join two forms of an evaluation. A number keeps its most digits and its first maxDets."""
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
    """Replace each evaluation's offset in the text by its line, counted from 1."""
    line, offset = 1, 0
    for one in evaluations:
        line, offset = line + text.count("\n", offset, one.start), one.start
        yield replace(one, start=line)
