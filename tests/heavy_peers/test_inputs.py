"""The real objects of Ultralytics, supervision, transformers and torchvision as input."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
import supervision as sv
import torch
import transformers
from torchvision import tv_tensors
from torchvision.ops import box_iou

import refmap

os.environ["YOLO_OFFLINE"] = "True"  # or Ultralytics tries the network as it is imported

from ultralytics import YOLO
from ultralytics.data.augment import LetterBox
from ultralytics.engine.results import Results

NAMES = {0: "dog", 1: "cat"}
IMAGE = np.zeros((150, 250, 3), np.uint8)
BOXES = torch.tensor([[10.0, 20, 110, 140], [150, 30, 170, 60]])
TRUTH = {"boxes": BOXES, "labels": [0, 1]}
# The dog is found exactly, and the cat with IoU 2/3, which passes four of the ten thresholds.
FOUND = torch.tensor([[10, 20, 110, 140, 0.9, 0], [150, 30, 170, 50, 0.8, 1]])
EXPECTED = {"dog": 1, "cat": pytest.approx(0.4)}


def filled(boxes):
    masks = np.zeros((len(boxes), *IMAGE.shape[:2]), np.uint8)
    for mask, (x1, y1, x2, y2) in zip(masks, boxes[:, :4].int().tolist(), strict=True):
        mask[y1:y2, x1:x2] = 1
    return masks


def by_class(found, truths, protocol=None, **options):
    accumulator = refmap.Accumulator(protocol, **options)
    accumulator.update(found, truths)
    return {name: row["AP"] for name, row in accumulator.compute().per_class.items()}


def test_ultralytics_boxes_tracks_and_empty_results():
    tracked = torch.cat([FOUND[:, :4], torch.tensor([[7], [8]]), FOUND[:, 4:]], dim=1)
    empty, nothing = Results(IMAGE, "", NAMES, torch.zeros(0, 6)), {"boxes": [], "labels": []}
    for boxes in FOUND, tracked, FOUND.numpy():
        assert by_class([Results(IMAGE, "", NAMES, boxes), empty], [TRUTH, nothing]) == EXPECTED


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("side", [320, 640])
def test_ultralytics_masks_come_back_from_its_own_letterbox(auto, side):
    letterbox, masks = LetterBox((side, side), auto=auto, padding_value=0), filled(FOUND)
    resized = np.array([letterbox(image=255 * mask[..., None])[..., 0] > 127 for mask in masks])
    found = Results(IMAGE, "", NAMES, FOUND, masks=torch.tensor(resized, dtype=torch.uint8))
    read = refmap.from_arrays([TRUTH], [found]).detections.shapes["mask"]
    assert np.count_nonzero([read.bitmap(n) != masks[n] for n in range(2)]) <= 8  # the corners
    assert by_class([found], [TRUTH | {"masks": filled(BOXES)}], "coco-segm") == EXPECTED


def test_ultralytics_poses_and_rotated_boxes():
    points = torch.rand(2, 17, 3, generator=torch.Generator().manual_seed(0)) * 100
    poses = Results(IMAGE, "", NAMES, FOUND, keypoints=points)
    assert by_class([poses], [TRUTH | {"keypoints": points}], "coco-keypoints")["cat"] == 1
    # A square turned by 45 degrees has IoU 0.707 with itself upright, and its bounds have 0.5.
    turned = Results(IMAGE, "", NAMES, obb=torch.tensor([[50, 50, 20, 20, np.pi / 4, 0.9, 0]]))
    upright = {"polygons": [[40, 40, 60, 40, 60, 60, 40, 60]], "labels": [0]}
    for found in turned, sv.Detections.from_ultralytics(turned):
        assert by_class([found], [upright]) == {"dog": 0.5}


@pytest.mark.parametrize("task", ["", "-seg", "-pose", "-obb"])
def test_what_an_ultralytics_model_predicts_is_read(task):
    image = np.random.default_rng(0).integers(0, 255, IMAGE.shape, np.uint8)
    model = YOLO(f"yolo11n{task}.yaml")
    [found] = model.predict(image, conf=1e-9, imgsz=96, max_det=5, verbose=False)
    dataset = refmap.from_arrays([{"boxes": [], "labels": []}], [found])
    assert dataset.detections.score.tolist() == (found.obb or found.boxes).conf.tolist()


def test_supervision_detections_on_both_sides():
    masks = torch.tensor(filled(FOUND))
    found = sv.Detections.from_ultralytics(Results(IMAGE, "", NAMES, FOUND, masks=masks))
    names = {"class_name": np.array(["dog", "cat"])}
    truth = sv.Detections(BOXES.numpy(), filled(BOXES) > 0, class_id=np.array([5, 3]), data=names)
    empty = sv.Detections.empty()
    for protocol in "coco", "coco-segm":
        assert by_class([found, empty], [truth, empty], protocol) == EXPECTED
    found.mask = sv.CompactMask.from_dense(found.mask, found.xyxy, IMAGE.shape[:2])
    assert by_class([found], [truth], "coco-segm") == EXPECTED


@pytest.mark.parametrize(
    ("name", "options", "notices"),
    [
        ("DetrImageProcessor", {"size": {"shortest_edge": 100, "longest_edge": 200}}, []),
        ("RTDetrImageProcessor", {"size": {"height": 64, "width": 64}}, ["targets-may-be-padded"]),
    ],
)
def test_hugging_face_targets_score_as_the_annotations_they_were_made_from(name, options, notices):
    processor = getattr(transformers, name)(**options)
    annotations = [
        {"bbox": [10, 20, 100, 120], "category_id": 0, "area": 12_000, "iscrowd": 0},
        {"bbox": [150, 30, 20, 30], "category_id": 1, "area": 600, "iscrowd": 0},
    ]
    batch = processor([IMAGE], [{"image_id": 7, "annotations": annotations}], return_tensors="pt")
    centres = torch.cat([(FOUND[:, :2] + FOUND[:, 2:4]) / 2, FOUND[:, 2:4] - FOUND[:, :2]], dim=1)
    outputs = SimpleNamespace(
        logits=torch.tensor([[[9.0, -9, -9], [-9, 8, -9]]]),
        pred_boxes=(centres / torch.tensor([250, 150, 250, 150]))[None],
    )
    sizes = torch.stack([target["orig_size"] for target in batch["labels"]])
    found = processor.post_process_object_detection(outputs, threshold=0.1, target_sizes=sizes)
    dataset = refmap.from_arrays(batch["labels"], found, classes=NAMES)
    assert dataset.images == ("7",)
    assert dataset.truths.area == pytest.approx([12_000, 600])
    assert [notice.code for notice in dataset.notices] == notices
    metrics = refmap.evaluate(dataset).metrics
    assert (metrics["APl"], metrics["APs"]) == (1, pytest.approx(0.4))


def test_torchvision_boxes_are_read_in_the_format_that_they_state():
    xywh = torch.cat([BOXES[:, :2], BOXES[:, 2:] - BOXES[:, :2]], dim=1)
    boxes = tv_tensors.BoundingBoxes(xywh, format="XYWH", canvas_size=IMAGE.shape[:2])
    assert by_class([Results(IMAGE, "", NAMES, FOUND)], [TRUTH | {"boxes": boxes}]) == EXPECTED


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_iou_matrix_takes_tensors(dtype):
    found = FOUND[:, :4].to(dtype).requires_grad_()
    expected = box_iou(FOUND[:, :4], BOXES).numpy()
    assert refmap.iou_matrix(found, BOXES) == pytest.approx(expected)
    assert refmap.iou_matrix(list(found), BOXES[:0]).shape == (2, 0)
