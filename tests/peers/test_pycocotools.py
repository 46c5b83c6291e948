"""The `coco` protocol against pycocotools itself, on scenes aimed at its edges."""

from dataclasses import replace
from random import Random

import pytest

from refmap.oracle.scenes.generate import draw
from refmap.protocols import COCO
from tests.peers.live_pycocotools import ITS_AIMS, aimed, differences, disagreements

ROUNDS = 6


def scenes_of(aim):
    return range(ITS_AIMS.index(aim), ROUNDS * len(ITS_AIMS), len(ITS_AIMS))


@pytest.mark.parametrize("aim", ITS_AIMS)
def test_the_kernel_equals_pycocotools(aim):
    assert disagreements(scenes_of(aim)) == {}


@pytest.mark.parametrize(
    ("aim", "change"),
    [
        ("one-pair", {"pixel_inclusive": True}),
        ("decimals-on-threshold", {"box_form": "corners"}),
        ("far-from-origin", {"arithmetic": "float32-input"}),
        ("on-threshold", {"threshold_test": "above"}),
        ("beside-threshold", {"threshold_grid": "decimal"}),
        ("score-ties", {"score_tie": "input"}),
        ("rivals", {"matching": "best"}),
        ("overlap-ties", {"iou_tie": "first"}),
        ("difficult", {"difficult": "competes"}),
        ("crowds", {"crowd": "unread"}),
        ("recall-steps", {"recall_grid": "decimal"}),
        ("empty-classes", {"class_without_truth": "zero"}),
    ],
    ids=str,
)
def test_the_comparison_notices_one_changed_convention(aim, change):
    assert any(
        differences(scene, protocol, kernel_protocol=replace(protocol, **change))
        for scene, protocol in map(aimed, scenes_of(aim))
    )


def test_equal_decimal_boxes_pass_a_threshold_of_one_as_in_pycocotools():
    protocol = replace(COCO, thresholds=[1])
    scene = draw("far-from-origin", Random(0), protocol)
    found = [truth | {"score": 0.5} for truth in scene.truth["annotations"]]
    perfect = scene.changed(detections=found)
    assert not differences(perfect, protocol)
    assert differences(perfect, protocol, kernel_protocol=replace(protocol, threshold_limit=1))
