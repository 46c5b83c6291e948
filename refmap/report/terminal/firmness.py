"""How firm a number is, for a terminal and as JSON."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from refmap.analysis.figures import number
from refmap.analysis.uncertainty.bootstrap import Interval
from refmap.analysis.uncertainty.firmness import Difference, Firmness
from refmap.analysis.uncertainty.ranges import Range
from refmap.analysis.uncertainty.rounding import margin_of
from refmap.formats.protocol_file import protocol_document
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Dataset, Notice
from refmap.lookup import Resolved
from refmap.report.documents import about_input, document
from refmap.report.terminal.console import say, table


def firmness_document(
    found: Firmness, resolved: Resolved, dataset: Dataset, notices: Iterable[Notice]
) -> dict[str, Any]:
    """Return what ``refmap firmness --json`` prints."""
    protocol = protocol_document(found.protocol, resolved.name)
    body = {**asdict(found), "protocol": protocol, "protocol_reason": resolved.reason}
    return document("firmness", {**body, **about_input(dataset, notices)})


def print_firmness(found: Firmness, protocol_name: str) -> None:
    """Print each class's interval, the metric's ranges, and any difference between two models."""
    say(f"Protocol {protocol_name}, {counted(found.images, 'image')}")
    if found.ties is None or found.rounding is None:
        say(f"{found.metric} is undefined: {found.undefined}")
        return
    if found.interval is not None:
        say()
        rows = [[name, number(e.value), *_ends(e.interval)] for name, e in found.per_class.items()]
        table(["class", found.metric, *_headers(found)], rows)
    say(f"\n{found.metric} is {number(found.value)}\n")
    near = f"within {margin_of(found.protocol):g} of a threshold"
    rows = [
        *_range_rows("order of equal scores", found.ties, "detection", "in ties"),
        *_range_rows("rounding of overlaps", found.rounding, "overlap", near),
    ]
    if found.interval is not None:
        basis = f"{counted(found.interval.resamples, 'resample')}, seed {found.seed}"
        kind = f"{found.confidence:.0%} interval"
        rows.append(["choice of images", *_ends(found.interval), kind, basis])
    table(["what varies", "low", "high", "kind of range", "based on"], rows, align="lrrll")
    if found.difference is not None:
        _print_difference(found, found.difference)


def _range_rows(over: str, found: Range, noun: str, which: str) -> list[list[str]]:
    """Make the table's rows for one range: its extremes, or else reached values and bounds."""
    reached = [number(found.reached_low), number(found.reached_high)]
    basis = f"{counted(found.count, noun)} {which}"
    if found.tight:
        return [[over, *reached, "the extremes", basis]]
    return [
        [over, *reached, "reached", basis],
        ["", number(found.low), number(found.high), "outer bounds", ""],
    ]


def _headers(found: Firmness) -> list[str]:
    """Name the two columns of an interval, such as ``95% low``."""
    return [f"{found.confidence:.0%} {end}" for end in ("low", "high")]


def _ends(interval: Interval | None) -> list[str]:
    """Write an interval's two ends, or two blanks if there is no interval."""
    return ["", ""] if interval is None else [number(interval.low), number(interval.high)]


def _print_difference(found: Firmness, difference: Difference) -> None:
    """Print both models' values, their paired difference, and whether its interval leaves out 0."""
    say()
    table(
        ["model", found.metric, *_headers(found)],
        [
            ["this one", number(found.value), *_ends(found.interval)],
            ["--against", number(difference.other.value), *_ends(difference.other.interval)],
            ["paired difference", number(difference.value), *_ends(difference.interval)],
        ],
    )
    say("\nThe difference is this model minus the --against model.")
    if (interval := difference.interval) is None:
        return
    verdict = "The interval holds 0: these images do not show which model is better."
    if interval.low > 0 or interval.high < 0:
        winner = "this model" if interval.low > 0 else "the --against model"
        verdict = f"The interval excludes 0: on images like these, {winner} scores higher."
    say(
        f"This model is higher in {difference.wins:,} and lower in {difference.losses:,} of"
        f" {interval.resamples:,} resamples.\n{verdict}"
    )
