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

HEADERS = ["protocol", "+1", "numbers", "IoU", "match, tie", "ignored", "AP", "empty class"]
LEGEND = (
    'The column "+1" says whether 1 is added to each width and height. "numbers" gives the number'
    " type of the arithmetic; float32-input rounds the input to float32, and then computes in"
    ' float64. "IoU" gives the thresholds, and whether an IoU on the threshold passes. Under'
    ' "match", a detection can match only the object that it overlaps most (best), or any object'
    ' that is still unmatched (free). "tie" says which of two objects with equal IoU it matches.'
    ' "ignored" lists the flags that mark an object which need not be found. A difficult object is'
    " matched like any other (competes), after an ordinary one of equal IoU (loses-ties), or only"
    ' if no ordinary one matches (last-resort). "AP" says how the curve is averaged: raw means'
    " without its envelope, a ramp extends it in a straight line to precision 0 at recall 1, and a"
    ' short ramp ends 0.01 after the last recall. "empty class" says whether a class without'
    " ground truth is left out of the mean, or scores zero."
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
        "crowd": protocol.crowd,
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
    say(f"\n{textwrap.fill(LEGEND, 100)}")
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
