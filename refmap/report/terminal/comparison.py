"""A comparison of protocols, as text for a terminal and as JSON."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from refmap.analysis.compare.compare import BY_TRUE_IOU, Comparison
from refmap.analysis.compare.gap import ClassChange, Gap, Step
from refmap.analysis.figures import NEGLIGIBLE, number, signed
from refmap.formats.protocol_file import setting_text
from refmap.kernel.dataset import Dataset
from refmap.report.documents import about_input, document
from refmap.report.terminal.console import say, table
from refmap.report.terminal.scores import conventions_in_brief

ROWS_SHOWN = 8
WIDTH = 96
ORDER_MATTERS = (
    "The steps sum to the gap, but their sizes depend on their order. The last column is each\n"
    "convention's effect as the only change; those need not sum to it."
)


def comparison_document(found: Comparison | Gap, dataset: Dataset) -> dict[str, Any]:
    """Return what ``refmap compare --json`` prints."""
    body: dict[str, Any] = {"metric": found.metric, "conventions": found.conventions}
    if isinstance(found, Comparison):
        body |= {"values": found.values, "undefined": found.undefined, "spread": found.spread}
        return document("comparison", body | about_input(dataset, found.notices))
    body |= {
        "from": {"protocol": found.from_protocol, "value": found.from_value},
        "to": {"protocol": found.to_protocol, "value": found.to_value},
        "gap": found.gap,
        "steps": found.steps,
        "largest": found.largest and found.largest.convention,
        "classes": found.classes,
        "detections": [{**vars(d), "detection": d.record + 1} for d in found.detections],
    }
    return document("gap", body | about_input(dataset, found.notices))


def settings_text(conventions: Mapping[str, Any]) -> str:
    """Write conventions as ``--set`` takes them."""
    return " ".join(f"{name}={setting_text(name, value)}" for name, value in conventions.items())


def by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    """Invert a mapping from names to reasons, so that each reason is printed once."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(name)
    return names


def paragraph(text: str, indent: str = "", hanging: str = "") -> None:
    """Print a paragraph, wrapped between words only so that names stay whole."""
    wrapper = textwrap.TextWrapper(WIDTH, indent, indent + hanging)
    wrapper.break_on_hyphens = wrapper.break_long_words = False
    say(wrapper.fill(text))


def print_comparison(found: Comparison | Gap) -> None:
    """Print every protocol's value, or the steps of a gap."""
    if found.conventions:
        say(f"Set in every protocol: {settings_text(found.conventions)}\n")
    if isinstance(found, Comparison):
        _print_values(found)
    else:
        _print_gap(found)


def _print_values(comparison: Comparison) -> None:
    """Print each protocol's value, their spread, and why any is undefined."""
    values, protocols = comparison.values, comparison.protocols
    rows = [[n, number(v), conventions_in_brief(protocols[n])] for n, v in values.items()]
    table(["protocol", comparison.metric, "conventions"], rows, align="lrl")
    if len(defined := comparison.comparable) > 1:
        low, high = (pick(defined, key=defined.__getitem__) for pick in (min, max))
        ends = f", from {low} to {high}" if low != high else ""
        several = any(one.shape != comparison.shape for one in protocols.values())
        among = f" of the {comparison.shape} protocols" if several else ""
        say(f"\nSpread{among}: {number(comparison.spread)}{ends}.")
    for name, value in values.items():
        if value is not None and (true := values.get(name + BY_TRUE_IOU)) is not None:
            say(f"Under {name}, ProbIoU adds {signed(value - true)} over true IoU.")
    if comparison.metric == "AP" and len({p.thresholds for p in protocols.values()}) > 1:
        say("AP is a mean over each protocol's own IoU thresholds, and these differ.")
    for reason, names in by_reason(comparison.undefined).items():
        say()
        paragraph(f"Undefined for {', '.join(names)}: {reason}.")


def _print_gap(gap: Gap) -> None:
    """Print what each convention adds to the gap between two protocols, and detail the largest."""
    say(
        f"{gap.metric} goes from {number(gap.from_value)} under {gap.from_protocol} to"
        f" {number(gap.to_value)} under {gap.to_protocol}: a gap of {signed(gap.gap)}."
    )
    moving = [s for s in gap.steps if max(abs(s.delta), abs(s.alone or 0)) > NEGLIGIBLE]
    if moving:
        rows = [
            [s.convention, _change(s), signed(s.delta), number(s.value), signed(s.alone)]
            for s in moving
        ]
        say()
        table(["convention", "change", "step", gap.metric, "alone"], rows, align="ll")
        say(f"\n{ORDER_MATTERS}")
    if idle := [step.convention for step in gap.steps if step not in moving]:
        paragraph(f"No effect on these files: {', '.join(idle)}.")
    if not gap.steps:
        say("The two protocols have the same conventions.")
    if gap.largest is not None:
        say(f"\nThe largest step is {gap.largest.convention}: {_share(gap.largest, gap)}.")
        _print_classes(gap)
        _print_detections(gap)


def _change(step: Step) -> str:
    """Return a step's old and new value, short enough for a table."""

    def brief(value: Any) -> str:
        if step.convention == "thresholds" and len(value) > 2:
            return f"{value[0]},...,{value[-1]}"
        text = setting_text(step.convention, value)
        return text if len(text) < 40 else f"a list of {len(value)}"

    return f"{brief(step.before)} -> {brief(step.after)}"


def _share(step: Step, gap: Gap) -> str:
    """Say in words how much of the difference between two protocols one convention accounts for.

    The share is of the steps' absolute sizes, since steps can cancel and so leave no gap.
    """
    share = abs(step.delta) / sum(abs(other.delta) for other in gap.steps)
    if share > 1 - 1e-9:
        return "the whole change"
    return (
        f"nearly all of the steps' total size ({share:.1%})"
        if share > 0.9
        else f"{share:.1%} of the steps' total size"
    )


def _print_classes(gap: Gap) -> None:
    """Print the classes most moved by the convention that adds most to a gap between protocols."""
    say(f"\nClasses that it moves: {_count(len(gap.classes))}.\n")
    headers = ["class", "before", "after", "objects", "detections", "last recall", "last precision"]
    rows = [
        [c.name, number(c.before), number(c.after), _objects(c), f"{c.detections:,}"]
        + ["" if end is None else number(end, 3) for end in (c.last_recall, c.last_precision)]
        for c in gap.classes[:ROWS_SHOWN]
    ]
    table(headers, rows)


def _objects(change: ClassChange) -> str:
    """Return a class's number of objects to find, before and after a step if that changes it."""
    counts = dict.fromkeys([change.truths_before, change.truths_after])
    return " -> ".join(f"{count:,}" for count in counts)


def _print_detections(gap: Gap) -> None:
    """Print the first detections whose outcome changes with the convention that matters most."""
    if not gap.detections:
        say("\nNo detection's outcome changes at a threshold that both protocols use.")
        return
    say(f"\nDetections whose outcome it changes: {_count(len(gap.detections))}.\n")
    headers = ["image", "class", "detection", "score", "at IoU", "before", "after"]
    rows = [
        [
            d.image,
            d.class_name,
            f"{d.record + 1}",
            f"{d.score:g}",
            f"{d.threshold}",
            d.before,
            d.after,
        ]
        for d in gap.detections[:ROWS_SHOWN]
    ]
    table(headers, rows, align="llrrrll")


def _count(rows: int) -> str:
    """Return the number of a table's rows, with a remark if only the first ones are shown."""
    if rows > ROWS_SHOWN:
        return f"{rows:,} (the first {ROWS_SHOWN}; --json lists all)"
    return f"{rows:,}"
