"""An audit without detections, as text for a terminal and as JSON.

It tests only whether a log's numbers obey the laws that relate them to each other.
"""

from typing import Any

from refmap.analysis.audit.laws.check import Checked, verdict_on
from refmap.analysis.audit.other_files import counts_of
from refmap.formats.logs.claims import PrintedEvaluation
from refmap.formats.readers.unjoined import counted
from refmap.report.documents import document
from refmap.report.terminal.audit import counts_text
from refmap.report.terminal.comparison import paragraph
from refmap.report.terminal.console import say, tell, tell_input

EVALUATIONS_SHOWN = 4
LAWS_SHOWN = 10
TASKS = {"box": "boxes", "mask": "masks", "keypoints": "keypoints"}
MEANINGS = {
    "impossible": "no detections can give these numbers together.",
    "unusual": "some detections can give these numbers, but those of a real detector seldom do.",
    "consistent": "no law is broken. That does not show that any detector gave these numbers.",
    "untested": "nothing could be tested, since no law relates these numbers to each other.",
}


def laws_document(checked: Checked) -> dict[str, Any]:
    """Return what ``refmap audit --json`` prints without detections."""
    evaluations = [
        {
            **{"tool": one.tool, "version": one.version, "task": one.task},
            "line": one.start or None,
            "place": one.place,
            "verdict": verdict_on(laws),
            "claims": one.claims,
            "laws": [law._asdict() for law in laws],
        }
        for one, laws in checked.evaluations
    ]
    body = {
        **{key: evaluations[0][key] for key in ("verdict", "claims", "laws")},
        "evaluations": evaluations,
        "matches": [],
        "counts": checked.truth and counts_of(checked.truth),
        "notices": checked.notices,
        "inputs": checked.truth.sources if checked.truth else [],
    }
    return document("audit", body)


def print_laws(checked: Checked) -> None:
    """Print the verdict, where each evaluation was read, and each law that it breaks."""
    if checked.truth:
        tell_input(checked.truth, checked.notices)
        say(counts_text(counts_of(checked.truth), detections=False))
    else:
        for notice in checked.notices:
            tell(f"notice [{notice.code}]: {notice.message}")
    paragraph(f"Verdict: {checked.verdict}: {MEANINGS[checked.verdict]}")
    for one, laws in checked.evaluations[:EVALUATIONS_SHOWN]:
        broken = [law for law in laws if law.verdict != "consistent"]
        passed = f"{len(laws) - len(broken)} of {counted(len(laws), 'test')} passed"
        say()
        paragraph(f"{_numbers(one)}: {passed if laws else 'no test applies'}.")
        if one.taken:
            paragraph(f"Read by name: {one.taken}.")
        for law in broken[:LAWS_SHOWN]:
            paragraph(f"- {law.verdict} ({law.clause}): {law.statement}", "", "  ")
        if len(broken) > LAWS_SHOWN:
            say(f"- and {len(broken) - LAWS_SHOWN} more, which --json lists")
    if len(checked.evaluations) > EVALUATIONS_SHOWN:
        say(f"\nNo other of the log's {len(checked.evaluations):,} evaluations is worse.")
    if not checked.truth:
        say("\nTRUTH would allow more tests, and with DETECTIONS the numbers can be reproduced.")


def _numbers(evaluation: PrintedEvaluation) -> str:
    """Say how many numbers an evaluation has, of which task, where, and from which tool."""
    words = [counted(len(evaluation.claims), "number")]
    if evaluation.task:
        words.append(f"for {TASKS[evaluation.task]}")
    if evaluation.place:
        words.append(f"at {evaluation.place}")
    if evaluation.tool:
        words.append(f"({' '.join(filter(None, [evaluation.tool, evaluation.version]))})")
    return " ".join(words)
