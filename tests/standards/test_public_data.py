"""The two standards give the original tools' numbers on public data."""

import json
import math

import pytest

from refmap import load
from refmap.standards import coco, voc


def close(value):
    return pytest.approx(value, rel=0, abs=1e-12)


def documents(dataset):
    """A loaded dataset as a COCO ground-truth dict and a result list."""

    def records(boxes, **columns):
        xywh = boxes.box.copy()
        if boxes.form == "corners":
            xywh[:, 2:] -= xywh[:, :2]
        columns |= {"image_id": boxes.image, "category_id": boxes.label, "bbox": xywh}
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    objects = dataset.truths
    annotations = records(objects, difficult=objects.difficult, area=objects.area)
    for annotation in annotations:
        if math.isnan(annotation["area"]):
            del annotation["area"]
    truth = {
        "images": [{"id": n} for n in range(len(dataset.images))],
        "categories": [{"id": n, "name": name} for n, name in enumerate(dataset.classes)],
        "annotations": annotations,
    }
    return truth, records(dataset.detections, score=dataset.detections.score)


@pytest.mark.slow
def test_voc_gives_the_devkits_ap_for_each_class_of_the_voc2007_test_set(data):
    folder = data / "voc2007-test"
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    truth, results = documents(load(folder / "VOC2007", folder / "dets-yolov2-260ep"))
    assert voc.evaluate(truth, results, eleven_point=True)["AP"] == close(0.721868097185641)
    assert voc.evaluate(truth, results)["AP"] == close(0.7438760393757067)
    for category in truth["categories"]:
        own, found = (
            [record for record in records if record["category_id"] == category["id"]]
            for records in (truth["annotations"], results)
        )
        alone = truth | {"categories": [category], "annotations": own}
        for year in "voc2007", "voc2012":
            ap = voc.evaluate(alone, found, eleven_point=year == "voc2007")["AP"]
            assert ap == close(expected[year][category["name"]])


def test_voc_gives_the_value_of_cartuchos_tool_on_his_example(data):
    dataset = load(data / "cartucho-85/ground-truth", data / "cartucho-85/detection-results")
    assert voc.evaluate(*documents(dataset))["AP"] == close(0.31047718500906324)


def test_voc_gives_the_values_of_padillas_tool_on_his_seven_images(data):
    paths = data / "padilla-7/groundtruths", data / "padilla-7/detections"
    scene = documents(load(*paths, truth_boxes="xywh", detections_boxes="xywh"))
    assert voc.evaluate(*scene, threshold=0.3)["AP"] == close(0.24568668046928915)
    assert voc.evaluate(*scene, threshold=0.3, eleven_point=True)["AP"] == close(
        0.26839826839826836
    )


@pytest.mark.slow
def test_coco_gives_pycocotools_numbers_on_cocos_sample_results(data):
    def read(name):
        return json.loads((data / "coco-val2014-100" / name).read_text("utf-8"))

    truth = read("instances_val2014_100.json")
    metrics = coco.evaluate(truth, read("instances_val2014_fakebbox100_results.json"))
    assert list(metrics.values()) == close(read("expected.json")["stats"])


def test_coco_gives_pycocotools_ap_on_padillas_example(data):
    dataset = load(data / "padilla-toy/gts_coco_format", data / "padilla-toy/dets_coco_format")
    assert coco.evaluate(*documents(dataset))["AP"] == close(0.5979231494578029)  # ids from 1


@pytest.mark.slow
def test_coco_gives_pycocotools_numbers_on_a_yolo_run(data):
    folder = data / "yolo-teeth"
    dataset = load(folder, folder / "predictions.json", image_sizes=folder / "image_sizes.csv")
    metrics = coco.evaluate(*documents(dataset))
    assert (metrics["AP"], metrics["AP50"]) == close((0.6348354875849376, 0.9449370639152151))
