"""Each analysis on each benchmark's own files, against the official tool's recorded answer."""

import json
import re
from pathlib import Path

import pytest

RECORDED = Path(__file__).parents[2] / "golden/recorded-files"


@pytest.mark.parametrize(
    "protocol", ["lvis", "tf-pascal", "open-images", "dota", "ultralytics-obb"]
)
def test_every_analysis_starts_from_the_official_number(cli, tmp_path, protocol):
    recorded = json.loads((RECORDED / f"{protocol}.json").read_text())
    scene = max(recorded["scenes"], key=lambda one: len(json.dumps(one["files"])))
    for name, content in scene["files"].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    given = tmp_path / scene["truth"], tmp_path / scene["detections"], "--protocol", protocol
    official = pytest.approx(scene["expected"]["AP50"], abs=recorded["tolerance"])

    def printed(command, *options):
        return json.loads(cli(command, *given, *options, "--json").stdout)

    explanation = printed("explain")
    sums = [
        sum(t["value"] for t in c["terms"]) for c in explanation["classes"] if c["ap"] is not None
    ]
    assert sum(sums) / len(sums) == official
    assert printed("errors")["ap"] == official
    assert printed("firmness", "--metric", "AP50", "--resamples", 5)["value"] == official
    assert cli("report", *given, "--resamples", 5, "-o", tmp_path / "page.html").exit_code == 0
    shown = re.search(r"<p>AP(?:50)? is (\d\.\d{4})\.", (tmp_path / "page.html").read_text("utf-8"))
    assert shown[1] == f"{scene['expected']['AP50']:.4f}"
