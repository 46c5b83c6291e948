"""Check every installable peer, and write docs/_generated/conformance.md.

Run it as `python -m tests.heavy_peers.conformance_table`, with all the peers installed.
"""

import platform
import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path

from refmap.formats.output import write_whole
from refmap.lookup import get_protocol
from refmap.oracle.adapters import ADAPTERS
from refmap.oracle.check import check
from refmap.oracle.conformance.vector_tests import judge
from refmap.oracle.conformance.vectors import vectors_for
from refmap.oracle.harness.evaluators import open_evaluator

TARGET = Path(__file__).parents[2] / "docs" / "_generated" / "conformance.md"
TIMEOUT = 120  # a busy machine must not be recorded as a peer's hang
# A peer's name, with its package, its evaluator, and the protocol that it is meant to follow.
PEERS = {
    **{name: (a.packages[0], name, a.protocol) for name, a in ADAPTERS.items()},
    **{
        name: (name, f"tests.heavy_peers.wrappers:{name.replace('-', '_')}", "voc2012")
        for name in ("mean-average-precision", "mapcalc")
    },
}


def table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "".join("| " + " | ".join(map(str, cells)) + " |\n" for cells in lines)


def vectors_cell(function, protocol):
    vectors = vectors_for(get_protocol(protocol))
    with open_evaluator(function, timeout=TIMEOUT) as evaluator:
        counts = Counter(judge(evaluator, vector).status for vector in vectors)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['agrees']} of {len(vectors)}{skipped}"


def scenes_cell(tally):
    others = {"skipped": sum(tally.skipped.values()), "failed": tally.failed}
    return ", ".join([str(tally.compared), *(f"{n} {word}" for word, n in others.items() if n)])


def finding_row(name, finding):
    expected, actual = (
        "undefined" if value is None else f"{value:.4f}"
        for value in (finding.expected, finding.actual)
    )
    shown = f"{finding.metric} is {actual}, not {expected}" if finding.metric else ""
    causes = " or ".join(f"`{cause}`" for cause in finding.causes)
    clause = f"{{clause}}`{finding.clause}`" if finding.clause else ""
    return [name, finding.kind, causes, clause, shown]


def page():
    summary, findings = [], {"main": [], "odd-input": []}
    for name, (package, function, protocol) in PEERS.items():
        print(f"checking {name}", file=sys.stderr)
        report = check(function, protocol, odd_input=True, timeout=TIMEOUT)
        counts = Counter(finding.group for finding in report.findings)
        cells = vectors_cell(function, protocol), scenes_cell(report.groups["main"])
        totals = [counts[group] or "none" for group in findings]
        summary.append([name, version(package), f"`{protocol}`", *cells, *totals])
        for finding in report.findings:
            findings[finding.group].append(finding_row(name, finding))
    columns = ["vectors passed", "scenes compared", "findings", "on odd input"]
    details = ["peer", "kind", "cause", "clause", "on the shrunken scene"]
    software = ", ".join(f"{name} {version(name)}" for name in ("refmap", "numpy", "torch"))
    parts = [
        "<!-- Written by tests/heavy_peers/conformance_table.py; do not edit. -->\n",
        table(["peer", "version", "protocol", *columns], summary),
        f"Run with Python {platform.python_version()}, {software}, on {platform.machine()}.\n",
        "## Findings\n",
        table(details, findings["main"]),
        "## Findings on odd input\n",
        table(details, findings["odd-input"]),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    TARGET.parent.mkdir(exist_ok=True)
    write_whole(TARGET, page().encode())
