"""A comparison of two models, as tables for a terminal."""

from collections.abc import Iterable
from itertools import islice

from refmap.analysis.diff.results import DIGITS, Change, Diff, verdict_sentences
from refmap.analysis.explain.decisions import overlap_name
from refmap.analysis.figures import number, signed
from refmap.formats.readers.unjoined import counted
from refmap.kernel.evaluate import metrics_of
from refmap.report.terminal.console import say, table

WIDENED = "Intervals are widened for the number of"
CHANGE_HEADERS = ["A", "B", "B - A", "low", "high", ""]


def print_diff(found: Diff, top: int) -> None:
    """Print the verdict, then the tables. Long lists are cut to their ``top`` rows."""
    for sentence in verdict_sentences(found):
        say(sentence)
    say(f"\nProtocol {found.a.protocol_name}. A is the first model, and B is the second.")
    say("Each difference is B minus A, and has its paired 95% interval.\n")
    table(["metric", *CHANGE_HEADERS], [[n, *_cells(c)] for n, c in found.metrics.items()])
    _print_classes(found, top)
    _print_sizes(found)
    _print_slices(found)
    _print_objects(found, top)
    say(f"\nErrors at {counted_at(found)}, with the AP that fixing each kind alone would gain.\n")
    rows = [
        [
            kind,
            f"{e.count_a:,}",
            f"{e.count_b:,}",
            *(number(c, DIGITS) for c in (e.cost_a, e.cost_b)),
        ]
        for kind, e in found.errors.items()
    ]
    table(["error", "count in A", "count in B", "cost in A", "cost in B"], rows)


def _cells(change: Change) -> list[str]:
    """Fill the columns of ``CHANGE_HEADERS``."""
    values = [number(value, DIGITS) for value in (change.a, change.b)]
    if change.delta is None:
        return [*values, "", "", "", ""]
    ends = (signed(each, DIGITS) for each in (change.delta, change.low, change.high))
    return [*values, *ends, change.verdict]


def _counts(counts: Iterable[int]) -> list[str]:
    """Write whole numbers with separators of thousands."""
    return [f"{count:,}" for count in counts]


def counted_at(found: Diff) -> str:
    """Say where objects and errors are counted: the main metric's threshold and area range."""
    size = metrics_of(found.protocol)[found.metric].size_range
    at = f"{overlap_name(found.protocol)} {found.iou:g}"
    return at if size is None else f"{at} (area range {size.name})"


def _print_classes(found: Diff, top: int) -> None:
    """Print the classes that contribute most, and any other that differs by more than chance."""
    say(f"\n{found.metric} by class, largest contribution first. {WIDENED} classes.\n")
    rows = [
        [
            name,
            *_cells(change),
            signed(part.contribution, DIGITS),
            *_counts([part.objects, part.won, part.lost]),
        ]
        for n, (name, part) in enumerate(found.classes.items())
        if (change := found.per_class[name][found.metric]).verdict or n < top
    ]
    table(["class", *CHANGE_HEADERS, "contribution", "objects", "won", "lost"], rows)
    if hidden := len(found.classes) - len(rows):
        say(f"({hidden:,} more; --top shows more, and --json all)")


def _print_sizes(found: Diff) -> None:
    """Print AP for each area range, if the protocol has any."""
    if found.sizes:
        say("\nAP by size, ordered by the difference times the number of objects.\n")
        rows = [
            [
                f"AP{name}",
                *_cells(found.metrics[f"AP{name}"]),
                *_counts([part.objects, part.won, part.lost]),
            ]
            for name, part in found.sizes.items()
        ]
        table(["size", *CHANGE_HEADERS, "objects", "won", "lost"], rows)


def _print_slices(found: Diff) -> None:
    """Print the main metric for each slice, if the images were sliced."""
    if found.slices:
        say(f"\n{found.metric} by slice, largest difference first. {WIDENED} slices.\n")
        rows = [
            [name, *_cells(each.metrics[found.metric]), *_counts([each.images, each.objects])]
            for name, each in found.slices.items()
        ]
        table(["slice", *CHANGE_HEADERS, "images", "objects"], rows)


def _print_objects(found: Diff, top: int) -> None:
    """Print how many objects were won and lost, and the images that changed most."""
    say(
        f"\nAt {counted_at(found)} and any score, B wins {counted(len(found.won), 'object')} that A"
        f" misses, and loses {len(found.lost):,} that A finds."
    )
    if not found.images:
        return
    a, b = ("any score" if score is None else f"{score:g}" for score in found.scores)
    say(
        "These images changed most. False positives (FP) are counted at the score threshold that"
        f"\ngives each model its best F1: {a} for A, and {b} for B.\n"
    )
    rows = [
        [
            each.image,
            *_counts([each.won, each.lost, each.false_positives_a, each.false_positives_b]),
        ]
        for each in islice(found.images, top)
    ]
    table(["image", "won", "lost", "FP in A", "FP in B"], rows)
    if hidden := len(found.images) - len(rows):
        say(f"({hidden:,} more)")
