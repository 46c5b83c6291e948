"""A check on a terminal: the one-sentence answer, each finding with its scene, and the verdict."""

import itertools
import re
from collections.abc import Iterator, Sequence

from refmap.analysis.figures import number
from refmap.formats.readers.unjoined import counted
from refmap.oracle.findings import CheckReport, Finding, Group
from refmap.oracle.scenes.overlaps import best_truths
from refmap.oracle.scenes.scene import CLASS_LISTS, NOUNS, Record, Scene, box_area
from refmap.report.terminal.console import say, table

ROWS_SHOWN = 12
ROLES = {"annotations": "ground truth", "detections": "detection"}


def print_check(report: CheckReport) -> None:
    """Print what the evaluator computes, then the findings of each group, and the verdict."""
    if report.summary:
        say(report.summary)
        say()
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
    # Where nothing else is wrong, the negligible findings are what the reader came for.
    has_others = any(not f.negligible and f.accepted is None for f in report.findings)
    brief = [finding for finding in report.findings if finding.negligible and has_others]
    for group in report.groups:
        _print_group(report, group, brief)
    say()
    if brief:
        names = ", ".join(dict.fromkeys(finding.cause for finding in brief))
        say(f"too small or too rare to matter on real data (--json has their scenes): {names}")
    _print_list("covered", report.covered)
    _print_list("not covered", report.not_covered)
    for cause in report.stale:
        say(f"stale: {cause} is accepted but was not found; remove its entry")
    for cause in report.too_broad:
        say(f"too broad: {cause} names no cause, so it excuses nothing; accept a named cause")
    if report.implements:
        say(f"has the conventions of: {', '.join(report.implements)}")
    say(f"verdict: {report.verdict}, with {_count(report)}")


def _print_list(title: str, items: tuple[str, ...]) -> None:
    """Print a title and its items, or nothing if there are no items."""
    if items:
        say(f"{title}:")
    for item in items:
        say(f"  - {item}")


def _count(report: CheckReport) -> str:
    """In words, how many findings, stale entries, small scenes and skipped scenes a check has."""
    accepted = sum(finding.accepted is not None for finding in report.findings)
    found = counted(len(report.findings), "finding") if report.findings else "no finding"
    parts = [f"{found} ({accepted} accepted)" if accepted else found]
    if report.small_scenes:
        parts.append(f"all {report.small_scenes:,} small scenes within the bounds above were asked")
    if report.stale:
        parts.append(f"{counted(len(report.stale), 'accepted cause')} stale")
    if skipped := sum(sum(counts.skipped.values()) for counts in report.groups.values()):
        parts.append(f"{counted(skipped, 'scene')} skipped")
    return "; ".join(parts)


def _print_group(report: CheckReport, group: Group, brief: Sequence[Finding]) -> None:
    """Print a group's counts of scenes, and its findings other than the ``brief`` ones.

    The groups are the ordinary scenes and the odd input. The ``brief`` findings are negligible, and
    are only named further down.
    """
    counts = report.groups[group]
    if group != "main":
        say()
    title = "scenes" if group == "main" else "odd input"
    skipped = sum(counts.skipped.values())
    say(f"{title}: {counts.compared} compared, {counts.failed} failed, {skipped} skipped")
    for reason, count in counts.skipped.items():
        say(f"  skipped {count}, {reason}")
    for place, finding in enumerate(report.findings, 1):
        if finding.group == group and finding not in brief:
            say()
            _print_finding(report, place, finding)


def _print_finding(report: CheckReport, place: int, finding: Finding) -> None:
    """Print one finding in full: its cause, effect and trigger, its values, and its scene."""
    say(f"{place}. {finding.kind}: {finding.cause} (in {counted(finding.scenes, 'scene')})")
    if finding.accepted is not None:
        say(f"accepted: {finding.accepted}")
        return
    say(finding.explanation)
    if finding.effect is not None:
        change = f"{finding.effect:+.6f}" if finding.effect else "unchanged"
        say(f"effect: {report.metrics[0]} {change} on {report.effects_on}")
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
    if finding.baseline:
        value = _told_apart(finding.baseline_value, finding.actual)[0]
        say(f"with the other named causes, {finding.metric} would be {value}")
    say()
    _print_scene(finding)


def _told_apart(one: float | None, other: float | None) -> tuple[str, str]:
    """Return two numbers as text, with every digit if they would otherwise look the same."""
    texts = number(one), number(other)
    return texts if texts[0] != texts[1] else (repr(one), repr(other))


def _print_scene(finding: Finding) -> None:
    """Print a finding's boxes as a table, then its poses, and its images and classes."""
    scene = Scene(finding.truth, finding.detections)
    shown = {name: _rows_to_show(scene, name, finding.trigger) for name in ROLES}
    rows = [row for name in ROLES for row in _rows(ROLES[name], scene.rows(name), shown[name])]
    table(["box", "image", "class", "x, y, w, h", "score", "notes"], rows, align="llllll")
    for name, role in ROLES.items():
        for row in sorted(shown[name]):
            if points := scene.rows(name)[row].get("keypoints"):
                triples = (",".join(map(repr, points[n : n + 3])) for n in range(0, len(points), 3))
                say(f"keypoints of {role} {row + 1} (x,y,v): {' '.join(triples)}")
    boxes = [*scene.truths, *scene.detections]
    for name, key in [("images", "image_id"), ("categories", "category_id")]:
        used = {box[key] for box in boxes}
        if unused := [str(each["id"]) for each in finding.truth[name] if each["id"] not in used]:
            more = f" and {len(unused) - ROWS_SHOWN} more" if len(unused) > ROWS_SHOWN else ""
            say(f"{name} without a box: {', '.join(unused[:ROWS_SHOWN])}{more}")
    for image in finding.truth["images"][:ROWS_SHOWN]:
        if lists := [f"{key}={image[key][:ROWS_SHOWN]}" for key in CLASS_LISTS if key in image]:
            say(f"image {image['id']}: {' '.join(lists)}")


def _rows_to_show(scene: Scene, name: str, trigger: Sequence[str]) -> set[int]:
    """Return all rows of a short table. Of a long one: its ends, and the rows that stand out.

    A row stands out if the trigger names it, or if it is one of few that meet another box, or one
    of few that have notes.

    ``name`` is ``"annotations"`` or ``"detections"``, and ``trigger`` has the sentences that say
    what brings the finding about.
    """
    records = scene.rows(name)
    if len(records) <= ROWS_SHOWN:
        return set(range(len(records)))
    best = best_truths(scene) or {}
    met = set(best) if name == "detections" else set(best.values())
    noted = {row for row, record in enumerate(records) if _notes(record, row)}
    every = set(range(len(records)))
    few = [rows for rows in (met, every - met, noted, every - noted) if len(rows) <= ROWS_SHOWN / 2]
    mentioned = {int(n) - 1 for n in re.findall(rf"{NOUNS[name]} (\d+)\b", " ".join(trigger))}
    return {0, 1, 2, len(records) - 2, len(records) - 1}.union(mentioned & every, *few)


def _rows(role: str, records: list[Record], shown: set[int]) -> Iterator[list[str]]:
    """Make a table's lines for some records, with one line for each run that is not ``shown``."""
    for is_shown, run in itertools.groupby(range(len(records)), shown.__contains__):
        if not is_shown:
            yield [f"({len(list(run))} more)", "", "", "", "", ""]
            continue
        for row in run:
            record = records[row]
            box, score = ", ".join(map(repr, record.get("bbox", ()))), str(record.get("score", ""))
            image, label = str(record["image_id"]), str(record["category_id"])
            yield [f"{role} {row + 1}", image, label, box, score, _notes(record, row)]


def _notes(record: Record, place: int) -> str:
    """In words, what sets a record apart from a plain box: its id, area, flags or shape."""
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
