"""Each protocol against the answers that its tool gave; `recorded_from` names the tool."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from refmap.protocols import PROTOCOLS
from tests.scenes import scene

RECORDED = Path(__file__).parent / "recorded"


def measured(engine, dataset, protocol, metric):
    if len(protocol.thresholds) == 1:
        protocol = replace(protocol, thresholds=[{"AP50": 0.5, "AP75": 0.75}[metric]])
    return engine(dataset, protocol).metrics[metric]


# pycocotools is run live instead, in tests/peers.
@pytest.mark.parametrize("name", sorted(path.stem for path in RECORDED.glob("*.json")))
@pytest.mark.parametrize(
    "engine", ["kernel", pytest.param("reference", marks=pytest.mark.slow)], indirect=True
)
def test_a_protocol_gives_its_tools_recorded_answers(engine, name):
    record = json.loads((RECORDED / f"{name}.json").read_text())
    expected, actual = {}, {}
    for number, entry in enumerate(record["scenes"]):
        images = [(image["truths"], image["detections"]) for image in entry["images"]]
        dataset = scene(*images, classes=entry["classes"])
        for metric, value in entry["expected"].items():
            key = f"{entry.get('name', number)} {metric}"
            expected[key] = value
            actual[key] = measured(engine, dataset, PROTOCOLS[name].protocol, metric)
    assert len(expected) > 100
    assert actual == pytest.approx(expected, rel=0, abs=record["tolerance"])
