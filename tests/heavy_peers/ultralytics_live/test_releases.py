"""refmap against the real validator of each set of Ultralytics' rules, for all four tasks.

``nox -s peers -- ultralytics`` runs it. Add ``-k newest`` for the newest release alone.
"""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import refmap
from refmap.analysis.ultralytics.saved_files import ranges
from refmap.releases import LAST_CHECKED, RELEASES, release
from tests.heavy_peers.ultralytics_live.scenes import SCENES

# The last release before each change of rules.
EARLIER = [
    *("8.0.34", "8.0.100", "8.0.184", "8.3.29", "8.3.36", "8.3.43", "8.3.54", "8.3.65", "8.3.91"),
    *("8.3.149", "8.3.162", "8.3.165", "8.3.167", "8.3.228", "8.4.36", "8.4.92", "8.4.102"),
    *("8.4.116", "8.4.123", "8.4.163", "8.4.164", "8.4.165", "8.4.170", "8.4.175", "8.4.183"),
]
COLUMNS = {"box": "", "seg": "-segm", "pose": "-pose"}


class Validations:
    """The folder in which one release has validated every scene."""

    def __init__(self, wanted, folder):
        requirement = "ultralytics" if wanted == "newest" else f"ultralytics=={wanted}"
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps"]
        target = ["--python", sys.executable, "--target", folder / "package"]
        subprocess.run([*install, *target, requirement], check=True)
        (metadata,) = folder.glob("package/ultralytics-*.dist-info")
        self.version, self.folder = metadata.stem.partition("-")[2], folder
        script = Path(__file__).with_name("validate.py")
        paths = os.pathsep.join([str(folder / "package"), os.environ.get("PYTHONPATH", "")])
        variables = {**os.environ, "PYTHONPATH": paths, "YOLO_OFFLINE": "True"}
        subprocess.run([sys.executable, script, folder], check=True, env=variables, cwd=folder)

    @cache  # noqa: B019 - there are only a few, and they live as long as the tests
    def read(self, scene):
        """The dataset that refmap reads from a scene's files, and what the validator returned."""
        folder = self.folder / scene
        if not folder.exists():
            pytest.skip(f"{self.version} is older than this task")
        dataset = refmap.load(folder / "dataset/data.yaml", folder / "run")
        return dataset, json.loads((folder / "returned.json").read_text())

    def protocol(self, scene, columns="box"):
        task = "-obb" if scene == "obb" else COLUMNS[columns]
        return refmap.get_protocol(f"ultralytics{task}-{self.version}")


@pytest.fixture(scope="module", params=["newest", *EARLIER])
def validations(request, tmp_path_factory):
    return Validations(request.param, tmp_path_factory.mktemp(request.param))


def test_each_set_of_rules_is_run():
    run = {release("ultralytics", version) for version in [*EARLIER, LAST_CHECKED]}
    assert run == {rules for rules in RELEASES if rules.tool == "ultralytics"}


@pytest.mark.parametrize("scene", SCENES)
def test_every_column_is_exact_unless_masks_were_resampled_and_then_in_its_range(
    validations, scene
):
    dataset, returned = validations.read(scene)
    for columns in COLUMNS.keys() & returned.keys():
        protocol = validations.protocol(scene, columns)
        result, bounds = refmap.evaluate(dataset, protocol), ranges(dataset, protocol)
        is_resampled = any(notice.code == "masks-resampled" for notice in result.notices)
        for metric, expected in returned[columns].items():
            rows = result.per_class if "AP" in metric else result.yolo_table.per_class
            assert len(expected) == len(rows) > 0
            low, high = np.transpose([bounds.per_class[name][metric] for name in rows])
            assert np.all((low - 1e-9 <= expected) & (expected <= high + 1e-9)), (columns, metric)
            if not is_resampled:
                # P and R are interpolated between scores, which are saved to five decimals.
                close = pytest.approx(expected, abs=1e-9 if "AP" in metric else 1e-4)
                assert [row[metric] for row in rows.values()] == close, (columns, metric)


@pytest.mark.parametrize("scene", SCENES)
def test_the_confusion_matrix_is_the_live_validators(validations, scene):
    dataset, returned = validations.read(scene)
    expected = np.array(returned["confusion"])
    if scene == "detect-single-cls":  # it keeps an empty row and column for each other class
        expected = expected[[0, -1]][:, [0, -1]]
    table = refmap.evaluate(dataset, validations.protocol(scene)).yolo_table
    assert table.confusion_matrix.counts == expected.tolist()
