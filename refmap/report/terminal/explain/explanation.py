"""An explanation, as tables for a terminal and as JSON."""

from dataclasses import fields
from itertools import compress
from typing import Any

from refmap.analysis.explain.decisions import overlap_name
from refmap.analysis.explain.explain import Explainer
from refmap.analysis.explain.explanation import Explanation
from refmap.analysis.explain.operating_points import OperatingPoints
from refmap.analysis.figures import number
from refmap.formats.protocol_file import protocol_document
from refmap.formats.readers.unjoined import counted
from refmap.kernel.evaluate import Result
from refmap.report.documents import about_input, document
from refmap.report.terminal.console import say, table
from refmap.report.terminal.explain.decisions import EXPORTS, print_decisions
from refmap.report.terminal.explain.operating_points import print_operating_points
from refmap.report.terminal.explain.working import print_grid_effects, print_working, with_fraction
from refmap.report.terminal.scores import conventions_in_brief

MOST_ROWS, MOST_CLASSES = 50, 3


def analysis_document(
    kind: str, analysis: Any, result: Result, protocol_name: str, **more: object
) -> dict[str, Any]:
    """Make the JSON document of an analysis, with the protocol and the input that it came from."""
    body = {
        "protocol": protocol_document(result.protocol, protocol_name),
        "protocol_reason": result.protocol_reason,
        **{field.name: getattr(analysis, field.name) for field in fields(analysis)},
        **more,
        **about_input(result.dataset, result.notices),
    }
    return document(kind, body)


def print_scope(result: Result, protocol_name: str, iou: float, size: str) -> None:
    """Print the protocol, and the threshold and the area range that are shown."""
    protocol = result.protocol
    say(f"Protocol {protocol_name}: {conventions_in_brief(protocol)}")
    shown = f"{overlap_name(protocol)} threshold {iou}"
    if len(protocol.thresholds) > 1:
        shown += (
            f", the lowest of the protocol's {len(protocol.thresholds)} (--iou T shows another)"
        )
    for name, low, high in protocol.size_ranges:
        if name == size:
            shown += f"; area range {name}, from {low:g} to {high:g}"
    say(shown)


def print_explanation(
    explainer: Explainer, points: OperatingPoints, protocol_name: str, *, everything: bool
) -> None:
    """Print the decisions, AP term by term, the counts of outcomes, and precision and recall."""
    result, measure = explainer.result, explainer.decided.measure
    present = [explainer.has_boxes(label) for label in explainer.labels]
    in_detail = everything or sum(present) <= MOST_CLASSES
    limit = None if everything else MOST_ROWS
    listed = limit if in_detail or explainer.image is not None else 0
    explanation = explainer.explanation(listed, listed)
    classes = list(compress(explanation.classes, present))
    print_scope(result, protocol_name, explanation.iou, explanation.size)
    if explanation.image is not None:
        say(f"\n== Image {explanation.image} ==\n")
        print_decisions(classes, limit, measure, by_class=True)
        in_detail = everything or len(classes) == 1
    for one in classes if in_detail else ():
        objects = counted(one.counted_truths, "object")
        say(f"\n== Class {one.name}: {objects} to find in all images ==\n")
        if explanation.image is None:
            print_decisions([one], limit, measure, by_class=False)
            say()
        print_working(one, result.protocol, limit)
        curve = result.curve(one.name, iou=explanation.iou, size=explanation.size)
        print_grid_effects(one, curve, result.protocol)
    say("\n== Summary ==\n")
    _print_counts(explanation)
    if not in_detail and classes:
        what = "terms of AP" if explanation.image is not None else "decisions and the terms of AP"
        say(f"\nLeft out: the {what}, for {len(classes):,} classes. --class NAME shows one;")
        say(f"{EXPORTS}.")
    _print_means(explanation, result)
    say()
    print_operating_points(points, [one.name for one in explanation.classes])


def _print_counts(explanation: Explanation) -> None:
    """Print how many of each class's detections and objects had each outcome, with its AP."""
    if explanation.image is not None:
        say("The counts are this image's; AP is over all images.\n")
    rows = []
    for one in explanation.classes:
        cells = [one.name]
        for outcomes in (one.detection_outcomes, one.truth_outcomes):
            right, wrong, *others = outcomes.values()
            cells += [f"{n:,}" for n in (sum(outcomes.values()), right, wrong, sum(others))]
        rows.append([*cells, number(one.ap)])
    headers = ["detections", "TP", "FP", "ignored", "objects", "found", "missed", "ignored"]
    table(["class", *headers, "AP"], rows)


def _print_means(explanation: Explanation, result: Result) -> None:
    """Print the mean AP over the classes, and then over the thresholds if there are several."""
    metric, measure = f"AP{explanation.size}", overlap_name(result.protocol)
    values = result.tables[metric][explanation.iou].values()
    defined = sum(value is not None for value in values)
    say(
        f"\n{metric} at {measure} {explanation.iou} is the mean over the classes where it is"
        " defined"
        f" ({defined:,} of {len(values):,}) [average.mean]:\n{with_fraction(explanation.ap)}"
    )
    if len(result.protocol.thresholds) > 1:
        say()
        means = [number(row[metric], 4) for row in result.per_threshold.values()]
        table([measure, *map(str, result.per_threshold)], [[metric, *means]])
        say(f"\nThe protocol's {metric} is their mean: {with_fraction(result.metrics[metric])}")
