"""Mistakes against pycocotools: its own two, and others made in the files that it is given."""

import contextlib
import io
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from refmap import protocols
from refmap.analysis.audit.causes import BOTH_ID_FAULTS
from refmap.analysis.variants.mistakes import mistake
from refmap.analysis.variants.variant import Variant, run
from refmap.kernel.dataset import take
from tests.cluttered import cluttered, with_ids


def records(boxes, **columns):
    sizes = np.hstack([boxes.box[:, :2], boxes.box[:, 2:] - boxes.box[:, :2]])
    columns |= {"image_id": boxes.image + 1, "category_id": boxes.label, "bbox": sizes}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def pycocotools(dataset, edit=lambda truths, found: (truths, found), **params):
    t, d = dataset.truths, dataset.detections
    truths, found = edit(
        records(t, id=t.annotation_id, area=t.area, iscrowd=t.crowd.astype(int)),
        records(d, score=d.score),
    )
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {
            "images": [{"id": int(name)} for name in dataset.images],
            "categories": [{"id": int(name)} for name in dataset.classes],
            "annotations": truths,
        }
        coco.createIndex()
        evaluation = COCOeval(coco, coco.loadRes(found), "bbox")
        vars(evaluation.params).update(params)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return pytest.approx([None if v == -1 else v for v in evaluation.stats], abs=1e-12)


def ours(dataset, mistakes, **conventions):
    variant = Variant("coco", replace(protocols.COCO, **conventions), mistakes=mistakes)
    return list(run(dataset, variant).metrics.values())


def with_bad_ids(seed, repeats):
    """Truths out of image order, with ids from 0 that may repeat."""
    rng, dataset = np.random.default_rng(seed), cluttered(seed, images=4)
    count = len(dataset.truths)
    dataset = replace(dataset, truths=take(dataset.truths, rng.permutation(count)))
    ids = rng.integers(0, count // 2, count) if repeats else rng.permutation(count)
    return with_ids(dataset, ids.tolist())


@pytest.mark.parametrize(
    ("mistakes", "repeats"), [(BOTH_ID_FAULTS[:1], False), (BOTH_ID_FAULTS, True)]
)
def test_the_faults_with_ids_are_those_of_pycocotools(mistakes, repeats):
    datasets = [with_bad_ids(seed, repeats) for seed in range(20)]
    for dataset in datasets:
        assert ours(dataset, mistakes) == pycocotools(dataset)
    for needed in mistakes:
        without = tuple(other for other in mistakes if other != needed)
        assert any(ours(dataset, without) != pycocotools(dataset) for dataset in datasets)


@pytest.mark.parametrize(
    ("conventions", "params"),
    [
        ({"images": ["2", "4"]}, {"imgIds": [2, 4]}),
        ({"classes": ["0", "2"]}, {"catIds": [0, 2]}),
        ({"class_agnostic": True}, {"useCats": 0}),
    ],
)
def test_the_faults_with_ids_hold_in_a_subset(conventions, params):
    for dataset in (with_bad_ids(seed, repeats=True) for seed in range(6)):
        assert ours(dataset, BOTH_ID_FAULTS, **conventions) == pycocotools(dataset, **params)


def among(rows, others, key):
    return [row for row in rows if row[key] in {other[key] for other in others}]


def far_corner(row):
    x, y, w, h = row["bbox"]
    return row | {"bbox": [x, y, x + w, y + h]}


def printed(row):
    return row | {"score": float(f"{row['score']:.3f}")}


EDITS = {
    ("skips-images-without-detections",): lambda t, d: (among(t, d, "image_id"), d),
    ("skips-images-without-truth",): lambda t, d: (t, among(d, t, "image_id")),
    ("skips-undetected-classes",): lambda t, d: (among(t, d, "category_id"), d),
    ("counts-crowds",): lambda t, d: ([row | {"iscrowd": 0} for row in t], d),
    ("deletes-crowds",): lambda t, d: ([row for row in t if not row["iscrowd"]], d),
    ("area-from-box",): lambda t, d: ([r | {"area": r["bbox"][2] * r["bbox"][3]} for r in t], d),
    ("score-cut-off", "below 0.25"): lambda t, d: (t, [r for r in d if r["score"] >= 0.25]),
    ("score-cut-off", "at or below 0.25"): lambda t, d: (t, [r for r in d if r["score"] > 0.25]),
    ("rounded-output",): lambda t, d: (t, list(map(printed, d))),
    ("corners-as-sizes", "detections"): lambda t, d: (t, list(map(far_corner, d))),
    ("corners-as-sizes", "truths"): lambda t, d: (list(map(far_corner, t)), d),
    ("class-off-by-one", "+1"): lambda t, d: (
        t,
        [row | {"category_id": row["category_id"] + 1} for row in d],
    ),
    ("pools-images",): lambda *both: [[r | {"image_id": 1} for r in rows] for rows in both],
}


@pytest.mark.parametrize("key", EDITS, ids=" ".join)
def test_a_mistake_in_the_input_is_the_same_edit_to_the_files(key):
    dataset = cluttered(0)
    expected = pycocotools(dataset, EDITS[key])
    assert ours(dataset, (mistake(*key),)) == expected
    assert ours(dataset, ()) != expected
