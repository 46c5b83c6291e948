"""`refmap.reference` as a new user calls it. Expected values are the specification's examples."""

import math
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

import refmap
from refmap import reference
from tests.peers.live_pycocotools import aimed, has_twelve_numbers, or_minus_one, run_pycocotools

BOX = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}
TRUTH = {
    "images": [{"id": 1}],
    "categories": [{"id": 1, "name": "cat"}],
    "annotations": [BOX, BOX | {"bbox": [20, 0, 10, 10]}],
}
FOUND = BOX | {"score": 0.9}


@pytest.mark.clause("overlap.iou", "overlap.pixel-inclusive")
def test_iou_with_and_without_the_plus_one():
    a, b = [10, 10, 50, 50], [30, 30, 70, 70]
    assert reference.iou(a, b) == 400 / 2800
    assert reference.iou(a, b, pixel_inclusive=True) == 441 / 2921
    assert reference.iou([0, 0, 9, 9], [20, 20, 29, 29], pixel_inclusive=True) == 0
    assert reference.iou([1, 1, 1, 1], [1, 1, 1, 1]) == 0


@pytest.mark.clause("matching.greedy")
def test_a_protocol_is_given_by_name_or_as_an_object():
    assert reference.evaluate(TRUTH, [FOUND], "voc2007")["AP"] == 6 / 11
    assert reference.evaluate(TRUTH, [FOUND], "pycocotools")["AP"] == pytest.approx(51 / 101)
    exact = refmap.Protocol(arithmetic="exact")
    assert reference.evaluate(TRUTH, [FOUND, FOUND], exact)["AP"] == Fraction(1, 2)


@pytest.mark.parametrize(
    ("results", "words"),
    [
        ([BOX], r"results: \$\[0\]: it lacks the key 'score'"),
        ([FOUND, FOUND | {"image_id": 2}], r"\$\[1\]: the ground truth lists no image_id 2"),
        ([FOUND | {"category_id": 0}], "no category_id"),
        ([FOUND | {"bbox": [0, 0, -1, 1]}], "negative size"),
        ([FOUND | {"bbox": [0, 0, 1]}], "four numbers"),
        ([FOUND | {"score": math.nan}], "nan is not a number"),
        (TRUTH, "lacks the key 'score'"),
        ("results.json", "not a list"),
    ],
)
def test_results_without_a_meaning_are_refused_with_their_place(results, words):
    with pytest.raises(refmap.InputError, match=words):
        reference.evaluate(TRUTH, results, "coco")


@pytest.mark.parametrize("protocol", ["imagenet", "lvis", "coco-segm"])
def test_a_protocol_that_is_unknown_or_cannot_apply_is_refused(protocol):
    with pytest.raises(refmap.InputError):
        reference.evaluate(TRUTH, [FOUND], protocol)


def test_the_reference_runs_on_the_standard_library_alone():
    script = f"from refmap import reference; print(reference.evaluate({TRUTH}, [{FOUND}], 'voc'))"
    root = Path(refmap.__file__).parents[1]
    command = [sys.executable, "-S", "-c", script]  # -S hides every installed package
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.stdout == "{'AP': 0.5, 'AP50': 0.5}\n", done.stderr


def compared_with_pycocotools(numbers):
    """How many of these aimed scenes have COCO's twelve numbers, which must all agree."""
    cases = [case for case in map(aimed, numbers) if has_twelve_numbers(case[1])]
    for scene, protocol in cases:
        ours = reference.evaluate(scene.truth, scene.detections, protocol)
        theirs = run_pycocotools(scene, protocol).stats.tolist()
        names = reference.evaluate(TRUTH, [], "coco")
        twelve = [or_minus_one(ours.get(name)) for name in names]
        assert twelve == pytest.approx(theirs, rel=0, abs=1e-12), scene.origin
    return len(cases)


def test_the_reference_equals_pycocotools():
    assert compared_with_pycocotools(range(90)) > 30
