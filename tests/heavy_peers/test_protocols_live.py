"""Protocols against mmeval and supervision, run here. Both keep precision in float32."""

from dataclasses import replace

import numpy as np
import pytest
import supervision
from mmeval import VOCMeanAP
from supervision.metrics import MeanAveragePrecision

from refmap.kernel.evaluate import evaluate
from refmap.protocols import PROTOCOLS
from tests.cluttered import cluttered
from tests.scenes import CROWD, DIFFICULT, PLAIN

SEEDS = range(100)
FLOAT32 = 5e-7


def per_image(dataset, boxes):
    return [boxes.image == image for image in range(len(dataset.images))]


def mmeval_ap(dataset, threshold, **options):
    t, d = dataset.truths, dataset.detections
    found = [
        {"bboxes": d.box[rows].astype("f4"), "scores": d.score[rows], "labels": d.label[rows]}
        for rows in per_image(dataset, d)
    ]
    truths = [
        {
            "bboxes": t.box[rows & ~t.difficult].astype("f4"),
            "labels": t.label[rows & ~t.difficult],
            "bboxes_ignore": t.box[rows & t.difficult].astype("f4"),
            "labels_ignore": t.label[rows & t.difficult],
        }
        for rows in per_image(dataset, t)
    ]
    metric = VOCMeanAP(threshold, num_classes=len(dataset.classes), nproc=1, **options)
    return metric(found, truths)["mAP"]


@pytest.mark.parametrize("threshold", [0.5, 0.6, 0.75])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mmdet", {}),
        ("mmdet-voc2012", {"use_legacy_coordinate": True}),
        ("mmdet-voc2007", {"eval_mode": "11points", "use_legacy_coordinate": True}),
    ],
)
def test_the_mmdet_protocols_give_what_mmeval_gives(name, options, threshold):
    protocol = replace(PROTOCOLS[name].protocol, thresholds=[threshold])
    # No equal scores: mmeval's sort is unstable.
    datasets = [cluttered(seed, flags=(PLAIN, PLAIN, DIFFICULT), ties=False) for seed in SEEDS]
    expected = [mmeval_ap(dataset, threshold, **options) for dataset in datasets]
    actual = [evaluate(dataset, protocol).metrics["AP"] for dataset in datasets]
    assert len(set(expected)) > len(SEEDS) // 2
    assert actual == pytest.approx(expected, abs=FLOAT32)


def supervision_ap(dataset):
    t, d = dataset.truths, dataset.detections
    found = [
        supervision.Detections(d.box[rows], confidence=d.score[rows], class_id=d.label[rows])
        for rows in per_image(dataset, d)
    ]
    truths = [
        supervision.Detections(
            t.box[rows],
            class_id=t.label[rows],
            data={"area": t.area[rows], "iscrowd": t.crowd[rows].astype(np.int64)},
        )
        for rows in per_image(dataset, t)
    ]
    result = MeanAveragePrecision().update(found, truths).compute()
    sizes = [result.small_objects, result.medium_objects, result.large_objects]
    values = [result.map50_95, result.map50, result.map75, *(size.map50_95 for size in sizes)]
    return [None if value == -1 else value for value in values]


@pytest.mark.parametrize("jitter", [0, 1])
def test_its_protocol_gives_what_supervision_gives(jitter):
    protocol = PROTOCOLS["supervision"].protocol
    names = ["AP", "AP50", "AP75", "APs", "APm", "APl"]
    for seed in SEEDS:
        dataset = cluttered(seed, flags=(PLAIN,) * 4 + (CROWD,), jitter=jitter)
        actual = list(evaluate(dataset, protocol, only=names).metrics.values())
        assert actual == pytest.approx(supervision_ap(dataset), abs=FLOAT32), seed
