"""The adapters of supervision, mmeval and torchmetrics, with the real packages."""

import pytest

from refmap import reference
from refmap.oracle.conformance.vectors import load_vectors
from refmap.oracle.harness.evaluators import open_evaluator
from refmap.protocols import VOC2012
from tests.oracle.adapters.test_adapters import not_agreeing, on_coco_val


@pytest.mark.parametrize("adapter", ["mmeval", "mmeval-voc", "torchmetrics"])
def test_a_heavy_peer_agrees_on_the_vectors_of_its_protocol(adapter):
    assert not_agreeing(adapter) == {}


def test_supervision_differs_only_in_holding_xyxy():
    assert not_agreeing("supervision") == {"coco-box-form": "differs"}


def test_torchmetrics_differs_from_coco_only_where_float32_decide():
    decided = "box-form", "close-scores", "iou-just-under-0-9", "iou-of-0-6", "recall-on-a-level"
    differing = not_agreeing("torchmetrics", "coco")
    assert {"coco-close-scores", "coco-iou-of-0-6"} <= set(differing)
    assert differing.items() <= {f"coco-{name}": "differs" for name in decided}.items()


@pytest.mark.parametrize("adapter", ["supervision", "mmeval"])
def test_a_heavy_adapter_gives_pycocotools_numbers_on_real_data(adapter, data):
    values, expected = on_coco_val(adapter, data)
    assert values == pytest.approx(expected, abs=1e-6)


def test_mmevals_voc_metric_agrees_with_the_reference_on_the_voc_scenes():
    # Its sort is unstable, so it has no fixed answer on equal scores.
    vectors = [v for v in load_vectors() if v.protocol == VOC2012 and "tie-" not in v.name]
    scenes = [v.scene for v in vectors if not v.odd_input]
    assert scenes
    with open_evaluator("mmeval-voc") as evaluator:
        for scene in scenes:
            expected = reference.evaluate(scene.truth, scene.detections, "mmdet")
            answer = evaluator.ask(scene.truth, scene.detections)
            assert answer == pytest.approx(expected, abs=1e-6), scene.origin
