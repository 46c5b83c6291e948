"""A check as JSON, and as a folder with its protocol, its scenes, and a test for each finding."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from refmap.api import evaluate
from refmap.formats.output import write_whole
from refmap.formats.protocol_file import protocol_document
from refmap.lookup import renamed, save_protocol
from refmap.oracle.findings import CheckReport, Finding
from refmap.oracle.replay import REPORT_FILE
from refmap.oracle.scenes.scene import Scene
from refmap.report.documents import document, to_json
from refmap.report.saved_tests import saved_test

PROTOCOL_FILE = "protocol.json"
IMAGES_DRAWN = 12


def check_document(report: CheckReport) -> dict[str, Any]:
    """Return a check's report as the versioned document that is printed and stored as JSON."""
    body = {"verdict": report.verdict, **vars(report)}
    body["protocol"] = protocol_document(report.protocol, body.pop("protocol_name"))
    if report.identified:
        body["identified"] = protocol_document(report.identified, _identified_name(report))
    return document("check", body)


def _identified_name(report: CheckReport) -> str:
    """Name the protocol that the evaluator really follows, as changes to the expected one."""
    return renamed(report.protocol_name, report.protocol, report.identified or report.protocol)


def save_check(report: CheckReport, folder: Path, *, draw: bool, **evaluator: Any) -> None:
    """Write the report, the assembled protocol, and each finding's COCO files and test."""
    with suppress(OSError):  # writing into it then gives the reason
        folder.mkdir(parents=True, exist_ok=True)
    for place, finding in enumerate(report.findings, 1):
        stem = f"{place}-{re.sub(r'[^A-Za-z0-9]+', '-', finding.causes[0])[:60].strip('-')}"
        for role, content in [("truth", finding.truth), ("detections", finding.detections)]:
            write_whole(folder / f"{stem}.{role}.json", f"{to_json(content)}\n".encode())
        test = saved_test(report, finding, **evaluator)
        write_whole(folder / f"test_{stem.replace('-', '_')}.py", test.encode())
        if draw:
            _draw(report, finding, folder / stem)
    if report.identified:
        save_protocol(report.identified, folder / PROTOCOL_FILE, name=_identified_name(report))
    write_whole(folder / REPORT_FILE, f"{to_json(check_document(report))}\n".encode())


def _draw(report: CheckReport, finding: Finding, stem: Path) -> None:
    """Draw the first images of a finding's scene as SVG, with the protocol's decisions."""
    from refmap.report import plots

    result = evaluate(Scene(finding.truth, finding.detections).dataset(), report.protocol)
    for place, image in enumerate(result.dataset.images[:IMAGES_DRAWN], 1):
        plots.save(plots.image_boxes(result, image), f"{stem}.image-{place}.svg")
