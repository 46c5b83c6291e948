"""Check every installable peer, and write docs/_generated/conformance.md.

Run it as `python -m tests.heavy_peers.conformance_table`, with all the peers installed.
"""

import argparse
import json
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
GROUPS = ("main", "odd-input")
WRAPPED = ("mean-average-precision", "mapcalc")
DROP_INS = ("pycocotools", "faster-coco-eval", "hotcoco")
# Each peer with the protocol that it is meant to follow.
RUNS = [
    *((name, task) for task in ("coco", "coco-segm", "coco-keypoints") for name in DROP_INS),
    *((name, adapter.protocol) for name, adapter in ADAPTERS.items() if name not in DROP_INS),
    *((name, "voc2012") for name in WRAPPED),
]


def table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "".join("| " + " | ".join(map(str, cells)) + " |\n" for cells in lines)


def vectors_cell(function, protocol):
    vectors = vectors_for(chosen := get_protocol(protocol))
    with open_evaluator(function, protocol=chosen, timeout=TIMEOUT) as evaluator:
        counts = Counter(judge(evaluator, vector).status for vector in vectors)
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    return f"{counts['agrees']} of {len(vectors)}{skipped}"


def scenes_cell(tally):
    others = {"skipped": sum(tally.skipped.values()), "failed": tally.failed}
    return ", ".join([str(tally.compared), *(f"{n} {word}" for word, n in others.items() if n)])


def finding_row(name, finding):
    causes = " or ".join(f"`{cause}`" for cause in finding.causes)
    clause = f"{{clause}}`{finding.clause}`" if finding.clause else ""
    return [name, finding.kind, causes, clause]


def checked(name, protocol):
    """A peer's row of the summary, and its findings by group."""
    function, package = name, ADAPTERS[name].packages[0] if name in ADAPTERS else name
    if name in WRAPPED:
        function = f"tests.heavy_peers.wrappers:{name.replace('-', '_')}"
    report = check(function, protocol, odd_input=True, timeout=TIMEOUT)
    label = name if protocol in ("coco", name) or name not in DROP_INS else f"{name}, `{protocol}`"
    findings = {
        group: [finding_row(label, each) for each in report.findings if each.group == group]
        for group in GROUPS
    }
    cells = vectors_cell(function, protocol), scenes_cell(report.groups["main"])
    totals = [len(findings[group]) or "none" for group in GROUPS]
    return {"summary": [name, version(package), f"`{protocol}`", *cells, *totals], **findings}


def merged(rows):
    """One row for each cause, with the peers that show it."""
    peers = {}
    for peer, *finding in rows:
        peers.setdefault(tuple(finding), {})[peer] = None
    return [["; ".join(names), *finding] for finding, names in peers.items()]


def page(results):
    columns = ["vectors passed", "scenes compared", "findings", "on odd input"]
    details = ["peer", "kind", "cause", "clause"]
    main, odd = (merged(row for each in results for row in each[group]) for group in GROUPS)
    software = ", ".join(f"{name} {version(name)}" for name in ("refmap", "numpy", "torch"))
    parts = [
        "<!-- Written by tests/heavy_peers/conformance_table.py; do not edit. -->\n",
        table(["peer", "version", "protocol", *columns], [each["summary"] for each in results]),
        f"Run with Python {platform.python_version()}, {software}.\n",
        "## Findings\n",
        table(details, main),
        "## Findings on odd input\n",
        table(details, odd),
    ]
    return "\n".join(parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder of finished peers, to resume from")
    options, results = parser.parse_args(), []
    for name, protocol in RUNS:
        kept = options.keep and options.keep / f"{name}.{protocol}.json"
        if kept and kept.exists():
            results.append(json.loads(kept.read_text()))
            continue
        print(f"checking {name} against {protocol}", file=sys.stderr)
        results.append(checked(name, protocol))
        if kept:
            write_whole(kept, json.dumps(results[-1]).encode())
    write_whole(TARGET, page(results).encode())


if __name__ == "__main__":
    main()
