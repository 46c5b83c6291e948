"""The named protocols, side by side."""

import textwrap
from itertools import takewhile
from typing import Any

from refmap.conventions import Protocol
from refmap.formats.protocol_file import protocol_document
from refmap.lookup import describe, differences
from refmap.protocols import ALIASES, PROTOCOLS
from refmap.report.documents import document
from refmap.report.terminal.console import say, table

HEADERS = ["protocol", "+1", "numbers", "IoU", "match, tie", "flags", "AP", "empty class"]
LEGEND = (
    '"+1" says whether 1 is added to each width and height.',
    '"numbers" is the number type of the arithmetic. float32-input means that the input is rounded'
    " to float32, and that the rest is computed in float64.",
    '"IoU" gives the thresholds. With >=, an IoU that equals a threshold passes. With >, it fails.',
    '"match" says which objects a detection can match. With best, it can match only the object'
    " that it overlaps most. With free, it can match any object that is still unmatched.",
    '"tie" says which object a detection matches if two have equal IoU: the first or the last.',
    '"flags" lists the ground-truth flags that the protocol reads. An object that is flagged as'
    " difficult, crowd or ignore need not be found. The word group stands for Open Images' boxes"
    " around a group of objects, each of which must be found once.",
    'The word after "difficult" says what happens if a detection overlaps both a difficult and an'
    " ordinary object. With competes, the higher IoU wins. With loses-ties, the higher IoU wins"
    " too, but a tie goes to the ordinary object. With last-resort, the ordinary object wins"
    " whenever it can match.",
    '"AP" says how the precision-recall curve becomes one number. All-point is the area under the'
    " curve. 11-point and 101-point average the precision at that many recall levels. Trapezoid"
    " joins the 101 precisions with straight lines, and takes the area under the lines.",
    'Further words under "AP" describe the curve. Raw means that its dips are not filled in. A ramp'
    " extends the curve in a straight line to precision 0 at recall 1. A short ramp reaches"
    " precision 0 when recall has risen by 0.01.",
    '"empty class" says what becomes of a class without ground truth. With skip, the class is left'
    " out of the mean. With zero, it scores 0.",
)


def _averaging(protocol: Protocol) -> str:
    """Say how a protocol turns a curve into AP, in the words of ``LEGEND``."""
    words: list[str] = [protocol.integration]
    if not protocol.envelope:
        words.append("raw")
    if protocol.ramp:
        words.append("ramp" if protocol.ramp_end == "one" else "short ramp")
    return ", ".join(words)


def main_conventions(protocol: Protocol) -> list[str]:
    """Describe a protocol in the columns of ``HEADERS`` that follow its name."""
    test = ">" if protocol.threshold_test == "above" else ">="
    ends = dict.fromkeys([protocol.thresholds[0], protocol.thresholds[-1]])
    special = {
        f"difficult {protocol.difficult}": protocol.difficult,
        "group" if protocol.crowd == "group" else "crowd": protocol.crowd,
        "ignore": protocol.ignore,
    }
    return [
        "yes" if protocol.pixel_inclusive else "no",
        protocol.arithmetic,
        f"{test} {'-'.join(map(str, ends))}",
        f"{protocol.matching}, {protocol.iou_tie}",
        ", ".join(text for text, rule in special.items() if rule != "unread") or "none",
        _averaging(protocol),
        protocol.class_without_truth,
    ]


def as_change(name: str) -> str:
    """Describe a named protocol by the fewest changes to one that is listed before it."""
    protocol = PROTOCOLS[name].protocol
    earlier = {other: PROTOCOLS[other].protocol for other in takewhile(name.__ne__, PROTOCOLS)}
    if not earlier:
        return ""
    base = min(earlier, key=lambda other: len(differences(earlier[other], protocol)))
    return describe(base, earlier[base], protocol)


def print_protocols() -> None:
    """Print the table of the named protocols, and then the tool that each stands for."""
    rows = [[name, *main_conventions(entry.protocol)] for name, entry in PROTOCOLS.items()]
    table(HEADERS, rows, align="l" * len(HEADERS))
    say()
    for column in LEGEND:
        say(textwrap.fill(column, 100, subsequent_indent="  ", break_on_hyphens=False))
    indented = textwrap.TextWrapper(100, "  ", "    ", break_on_hyphens=False)
    for name, entry in PROTOCOLS.items():
        aliases = "".join(f" (also {alias})" for alias in ALIASES if ALIASES[alias] == name)
        say(f"\n{name}{aliases}: {entry.stands_for}")
        if change := as_change(name):
            say(indented.fill(f"Same as {change}"))
        say(indented.fill(f"Not modelled: {entry.not_modelled}"))
    say("\n`refmap protocols NAME` prints every convention of one, as a file to edit.")


def protocols_document() -> dict[str, Any]:
    """Return what ``refmap protocols --json`` prints."""
    entries = {
        name: {
            "stands_for": entry.stands_for,
            "not_modelled": entry.not_modelled,
            "protocol": protocol_document(entry.protocol, name),
        }
        for name, entry in PROTOCOLS.items()
    }
    return document("protocols", {"protocols": entries, "aliases": ALIASES})
