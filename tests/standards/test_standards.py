"""The two standards stand alone, and give the numbers of the devkit and of pycocotools."""

import doctest
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from refmap.oracle.conformance.vectors import load_vectors
from refmap.protocols import COCO, VOC2007, VOC2012
from refmap.standards import coco, voc
from tests.standards.levels import by_standard

RECORDED = Path(__file__).parents[1] / "golden" / "recorded"
each_standard = pytest.mark.parametrize("standard", [voc, coco], ids=["voc", "coco"])


def one_pair(annotation=None, result=None):
    """A ground-truth dict with one object and a result that finds it, each with these changes."""
    record = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}
    annotations = [record | (annotation or {})]
    truth = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": annotations}
    return truth, [record | {"score": 0.9} | (result or {})]


@each_standard
def test_a_standard_runs_its_doctests_when_copied_alone(standard, tmp_path):
    copy = shutil.copy(standard.__file__, tmp_path)
    # -I and -S leave only the standard library on the path.
    command = [sys.executable, "-I", "-S", "-m", "doctest", copy]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@each_standard
def test_each_step_has_a_source_and_a_doctest(standard):
    for name in "iou", "match", "precision_recall", "average_precision", "evaluate":
        docstring = getattr(standard, name).__doc__
        assert "Source:" in docstring
        assert doctest.DocTestParser().get_examples(docstring)


def test_the_thresholds_and_recall_levels_are_numpys_to_the_last_bit():
    assert list(coco.IOU_THRESHOLDS) == np.linspace(0.5, 0.95, 10).tolist()
    assert np.linspace(0, 1, 101).tolist() == coco.RECALL_LEVELS
    assert np.arange(0, 1.1, 0.1).tolist() == voc.RECALL_LEVELS


def recorded_documents(scene):
    """A recorded scene as a COCO ground-truth dict and a result list."""

    def record(image, x1, y1, x2, y2, category):
        return {"image_id": image, "category_id": category, "bbox": [x1, y1, x2 - x1, y2 - y1]}

    annotations, results = [], []
    for n, image in enumerate(scene["images"]):
        annotations += [record(n, *row[:5]) | {"difficult": row[5] == 1} for row in image["truths"]]
        results += [record(n, *row[:5]) | {"score": row[5]} for row in image["detections"]]
    images = [{"id": n} for n in range(len(scene["images"]))]
    categories = [{"id": n} for n in range(scene["classes"])]
    return {"images": images, "categories": categories, "annotations": annotations}, results


@pytest.mark.parametrize("name", ["voc2007", "voc2012", "cartucho"])
def test_voc_gives_the_recorded_answers_of_the_devkit_and_of_its_port(name):
    recorded = json.loads((RECORDED / f"{name}.json").read_text())
    assert len(recorded["scenes"]) > 50
    for scene in recorded["scenes"]:
        for metric, expected in scene["expected"].items():
            options = {"threshold": int(metric[2:]) / 100, "eleven_point": name == "voc2007"}
            actual = voc.evaluate(*recorded_documents(scene), **options)["AP"]
            assert actual == pytest.approx(expected, abs=recorded["tolerance"]), scene


@pytest.mark.parametrize("protocol", [VOC2007, VOC2012, COCO], ids=["voc2007", "voc2012", "coco"])
def test_a_standard_gives_every_vector_of_its_protocol(protocol):
    vectors = [vector for vector in load_vectors() if vector.protocol == protocol]
    assert len(vectors) > 30
    for vector in vectors:
        actual = by_standard(vector.scene.truth, vector.scene.detections, protocol)
        expected = {name: vector.expected[name] for name in actual}
        assert actual == pytest.approx(expected, abs=1e-12), vector.name


def test_voc_without_the_plus_one():
    documents = one_pair(result={"bbox": [0, 0, 10, 4.5]})  # 5.5 / 11 with the 1, 0.45 without
    assert by_standard(*documents, VOC2012) == {"AP": 1}
    assert by_standard(*documents, replace(VOC2012, pixel_inclusive=False)) == {"AP": 0}


@each_standard
def test_numpy_numbers_are_read_as_float64(standard):
    # In float32, 2**24 + 1 is 2**24, so the detection would lose its width and miss.
    narrow, wide = np.float32([2**24, 0, 1, 9]), np.float32([2**24, 0, 2, 9])
    truth, results = one_pair({"bbox": wide}, {"bbox": narrow, "score": np.float32(0.9)})
    plain = one_pair({"bbox": wide.tolist()}, {"bbox": narrow.tolist()})
    results[0]["image_id"] = np.int64(1)
    assert standard.evaluate(truth, results) == standard.evaluate(*plain)
    assert standard.evaluate(truth, results)["AP"] > 0
