"""The findings of a check: on a terminal, as JSON, and as a folder that replays them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from refmap.analysis.figures import number
from refmap.api import evaluate
from refmap.formats.output import write_whole
from refmap.formats.protocol_file import protocol_document
from refmap.formats.readers.unjoined import counted
from refmap.oracle.findings import CheckReport, Finding, Group
from refmap.oracle.replay import REPORT_FILE
from refmap.oracle.scenes.scene import CLASS_LISTS, Record, Scene, box_area
from refmap.report.documents import document, to_json
from refmap.report.saved_tests import saved_test
from refmap.report.terminal.console import say, table

ROWS_SHOWN = 12
IMAGES_DRAWN = 12


def check_document(report: CheckReport) -> dict[str, Any]:
    """What ``refmap check --json`` prints."""
    body = {"verdict": report.verdict, **vars(report)}
    body["protocol"] = protocol_document(report.protocol, body.pop("protocol_name"))
    return document("check", body)


def print_check(report: CheckReport) -> None:
    """Each group with its findings, and then the verdict."""
    given = "own files" if report.covered else "replay"
    how = given if report.seed is None else f"seed {report.seed}"
    say(
        f"{report.evaluator} against {report.protocol_name} ({how}, tolerance {report.tolerance:g})"
    )
    say(f"metrics: {' '.join(report.metrics) or 'none'}")
    if report.unknown_metrics:
        say(f"not in the protocol, so not compared: {' '.join(report.unknown_metrics)}")
    if report.invariants:
        broken = [name for name, held in report.invariants.items() if not held]
        held = f"{len(report.invariants) - len(broken)} held"
        say(
            f"invariants on ordinary scenes: {held}"
            + (f"; broken: {', '.join(broken)}" if broken else "")
        )
    for group in report.groups:
        _print_group(report, group)
    say()
    for title, items in [("covered", report.covered), ("not covered", report.not_covered)]:
        _print_list(title, items)
    for cause in report.stale:
        say(f"stale: {cause} is accepted but was not found; remove its entry")
    if report.implements:
        say(f"has the conventions of: {', '.join(report.implements)}")
    say(f"verdict: {report.verdict}, with {_count(report)}")


def _print_list(title: str, items: tuple[str, ...]) -> None:
    if items:
        say(f"{title}:")
    for item in items:
        say(f"  - {item}")


def _count(report: CheckReport) -> str:
    accepted = sum(finding.accepted is not None for finding in report.findings)
    found = counted(len(report.findings), "finding") if report.findings else "no finding"
    found += f" ({accepted} accepted)" if accepted else ""
    found += f"; {counted(len(report.stale), 'accepted cause')} stale" if report.stale else ""
    skipped = sum(sum(counts.skipped.values()) for counts in report.groups.values())
    return f"{found}; {counted(skipped, 'scene')} skipped" if skipped else found


def _print_group(report: CheckReport, group: Group) -> None:
    counts = report.groups[group]
    if group != "main":
        say()
    title = "scenes" if group == "main" else "odd input"
    skipped = sum(counts.skipped.values())
    say(f"{title}: {counts.compared} compared, {counts.failed} failed, {skipped} skipped")
    for reason, count in counts.skipped.items():
        say(f"  skipped {count}, {reason}")
    for place, finding in enumerate(report.findings, 1):
        if finding.group == group:
            say()
            _print_finding(place, finding)


def _print_finding(place: int, finding: Finding) -> None:
    say(f"{place}. {finding.kind}: {finding.cause} (in {counted(finding.scenes, 'scene')})")
    if finding.accepted is not None:
        say(f"accepted: {finding.accepted}")
        return
    say(finding.explanation)
    _print_list("trigger", finding.trigger)
    if finding.stage:
        say(f"stage: {finding.stage}")
    if finding.vectors:
        more = f" and {len(finding.vectors) - 3} more" if len(finding.vectors) > 3 else ""
        say(f"fails the vectors: {', '.join(finding.vectors[:3])}{more}")
    if finding.clause:
        say(f"clause: {finding.clause}")
    if finding.invariants:
        say(f"on this scene it breaks the invariants: {', '.join(finding.invariants)}")
    if finding.metric:
        expected, actual = _told_apart(finding.expected, finding.actual)
        say(f"{finding.metric}: expected {expected}, actual {actual}")
    say()
    _print_scene(finding)


def _told_apart(one: float | None, other: float | None) -> tuple[str, str]:
    texts = number(one), number(other)
    return texts if texts[0] != texts[1] else (repr(one), repr(other))


def _print_scene(finding: Finding) -> None:
    tables = {"truth": finding.truth["annotations"], "detection": finding.detections}
    rows = [row for role, records in tables.items() for row in _rows(role, records)]
    table(["box", "image", "class", "x, y, w, h", "score", "notes"], rows, align="llllll")
    boxes = [*tables["truth"], *tables["detection"]]
    for name, key in [("images", "image_id"), ("categories", "category_id")]:
        used = {box[key] for box in boxes}
        if unused := [str(each["id"]) for each in finding.truth[name] if each["id"] not in used]:
            more = f" and {len(unused) - ROWS_SHOWN} more" if len(unused) > ROWS_SHOWN else ""
            say(f"{name} without a box: {', '.join(unused[:ROWS_SHOWN])}{more}")
    for image in finding.truth["images"][:ROWS_SHOWN]:
        if lists := [f"{key}={image[key][:ROWS_SHOWN]}" for key in CLASS_LISTS if key in image]:
            say(f"image {image['id']}: {' '.join(lists)}")


def _rows(role: str, records: list[Record]) -> Iterator[list[str]]:
    long = len(records) > ROWS_SHOWN
    for place, record in enumerate(records):
        if long and place == ROWS_SHOWN // 2:
            yield [f"({len(records) - ROWS_SHOWN // 2 - 2} more)", *[""] * 5]
        if long and ROWS_SHOWN // 2 <= place < len(records) - 2:
            continue
        box = ", ".join(map(repr, record.get("bbox", ())))
        place_of = str(record["image_id"]), str(record["category_id"])
        yield [
            f"{role} {place + 1}",
            *place_of,
            box,
            str(record.get("score", "")),
            _notes(record, place),
        ]


def _notes(record: Record, place: int) -> str:
    """What a plain truth would not have."""
    usual: Record = {
        "id": place + 1,
        "area": box_area(record),
        "iscrowd": 0,
        "difficult": 0,
        "ignore": 0,
    }
    if "bbox" not in record:
        usual["area"] = None
    notes = [f"{k}={record[k]}" for k, value in usual.items() if record.get(k, value) != value]
    if "polygon" in record:
        notes.append(f"polygon={','.join(f'{number:.6g}' for number in record['polygon'])}")
    if "num_keypoints" in record:
        notes.append(f"num_keypoints={record['num_keypoints']}")
    if mask := record.get("segmentation"):
        notes.append("run lengths" if isinstance(mask, dict) else counted(len(mask), "polygon"))
    return " ".join(notes)


def save_check(report: CheckReport, folder: Path, *, draw: bool, **evaluator: Any) -> None:
    """Write the report, and for each finding its scene as plain COCO files, and a test."""
    with suppress(OSError):  # writing into it then gives the reason
        folder.mkdir(parents=True, exist_ok=True)
    for place, finding in enumerate(report.findings, 1):
        stem = f"{place}-{re.sub(r'[^A-Za-z0-9]+', '-', finding.causes[0])[:60].strip('-')}"
        for role, content in [("truth", finding.truth), ("detections", finding.detections)]:
            write_whole(folder / f"{stem}.{role}.json", f"{to_json(content)}\n".encode())
        test = saved_test(report, finding, **evaluator)
        write_whole(folder / f"test_{stem.replace('-', '_')}.py", test.encode())
        if draw:
            _draw(report, finding, folder / stem)
    write_whole(folder / REPORT_FILE, f"{to_json(check_document(report))}\n".encode())


def _draw(report: CheckReport, finding: Finding, stem: Path) -> None:
    """The first images, with the protocol's decisions."""
    from refmap.report import plots

    result = evaluate(Scene(finding.truth, finding.detections).dataset(), report.protocol)
    for place, image in enumerate(result.dataset.images[:IMAGES_DRAWN], 1):
        plots.save(plots.image_boxes(result, image), f"{stem}.image-{place}.svg")
