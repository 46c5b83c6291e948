"""Scenes in each benchmark's own files, with the answers that its official tool gave."""

import json
from pathlib import Path

import pytest

RECORDINGS = sorted((Path(__file__).parents[1] / "golden" / "recorded-files").glob("*.json"))
SCENES = [
    pytest.param(path.stem, recording["tolerance"], scene, id=f"{path.stem}-{scene.get('name', n)}")
    for path in RECORDINGS
    for recording in [json.loads(path.read_text("utf-8"))]
    for n, scene in enumerate(recording["scenes"])
]


def test_every_scene_is_there():
    assert len(SCENES) == 153


@pytest.mark.parametrize("engine", ["kernel", pytest.param("reference", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("protocol", "tolerance", "scene"), SCENES)
def test_the_command_gives_the_official_answer(files, cli, engine, protocol, tolerance, scene):
    def metrics(*options):
        paths = scene["truth"], scene["detections"]
        done = cli(
            "evaluate", *paths, "--protocol", protocol, "--engine", engine, "--json", *options
        )
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)["metrics"]

    files(scene["files"])
    found = metrics()
    if "AP75" not in found:  # a tool with one threshold was run twice
        found["AP75"] = metrics("--iou", "0.75")["AP75"]
    assert {name: found[name] for name in scene["expected"]} == pytest.approx(
        scene["expected"], abs=tolerance
    )
