"""The stand-in gives what pycocotools gives. Every expected value is from a live run of that."""

import copy
import gc
import json
import pickle
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pycocotools.cocoeval import COCOeval as Original

import refmap
from refmap.cocoeval import COCOeval
from tests.cocoeval.frameworks import as_detr, as_torchvision, loaded, merged, one_process, quietly
from tests.peers.shape_scenes import mask_scene, pose_scene

EXAMPLE = Path(refmap.__file__).parent / "example"
BOXES = [json.loads((EXAMPLE / name).read_text()) for name in ("truth.json", "detections.json")]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from pycocotools


def scene_of(task, seed=0):
    return {"bbox": lambda _: BOXES, "segm": mask_scene, "keypoints": pose_scene}[task](seed)


def accumulated(kind, truth, results, task="bbox", **params):
    coco = loaded(truth)
    evaluator = kind(coco, quietly(coco.loadRes, copy.deepcopy(results)), task)
    vars(evaluator.params).update(copy.deepcopy(params))
    quietly(evaluator.evaluate)
    quietly(evaluator.accumulate)
    return evaluator


def assert_same_arrays(ours, theirs):
    assert ours.eval["counts"] == theirs.eval["counts"]
    for name in "precision", "recall", "scores":
        np.testing.assert_allclose(ours.eval[name], theirs.eval[name], rtol=0, atol=1e-12)


def assert_same_entries(ours, theirs):
    for entry, expected in zip(ours.evalImgs, theirs.evalImgs, strict=True):
        np.testing.assert_equal(entry and dict(entry), expected)
    assert ours.ious.keys() == theirs.ious.keys()
    for key, expected in theirs.ious.items():
        np.testing.assert_allclose(np.asarray(ours.ious[key]), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("task", "seed"), [("bbox", 0), *((t, s) for t in ("segm", "keypoints") for s in range(4))]
)
def test_arrays_entries_and_summary_are_pycocotools(task, seed, capsys):
    both = [accumulated(kind, *scene_of(task, seed), task) for kind in (COCOeval, Original)]
    assert_same_arrays(*both)
    assert_same_entries(*both)
    printed = [(each.summarize(), capsys.readouterr().out) for each in both]
    assert printed[0] == printed[1]
    np.testing.assert_allclose(both[0].stats, both[1].stats, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "params",
    [
        {"iouThrs": np.array([0.75, 0.1, 0.5, 0.5, 1.0])},
        {"recThrs": np.linspace(0, 1, 11)},
        {"recThrs": np.array([-0.5, 0.3, 0.3, 1.5])},
        {"maxDets": [300, 2, 1, 2]},
        {"areaRng": [[500, 3000], [0, 1e10]], "areaRngLbl": ["all", "0 to inf"]},
        {"imgIds": [3, 1, 3, 999]},
        {"catIds": [2, 999, 2]},
        {"useCats": 0},
        {"useCats": 0, "catIds": [3, 1]},
    ],
    ids=lambda params: "-".join(params),
)
def test_each_of_params_is_honoured(params):
    both = [accumulated(kind, *BOXES, **params) for kind in (COCOeval, Original)]
    assert_same_arrays(*both)
    assert_same_entries(*both)


def test_poses_are_scored_without_categories():
    # pycocotools computes no OKS then. With one category, pooling them changes nothing.
    truth, results = copy.deepcopy(scene_of("keypoints", 0))
    truth["categories"] = truth["categories"][:1]
    for record in [*truth["annotations"], *results]:
        record["category_id"] = truth["categories"][0]["id"]
    pooled = accumulated(COCOeval, truth, results, "keypoints", useCats=0)
    assert_same_arrays(pooled, accumulated(Original, truth, results, "keypoints"))


def test_the_boxes_of_masks_have_the_areas_of_the_masks():
    truth, results = mask_scene(0)
    assert not any("bbox" in each for each in results)
    assert_same_arrays(*(accumulated(kind, truth, results) for kind in (COCOeval, Original)))


def test_batches_without_any_annotation_give_pycocotools_empty_summary(capsys):
    coco, printed = loaded(BOXES[0] | {"annotations": []}), []
    for kind in COCOeval, Original:
        merged(kind, coco, "bbox", [one_process(kind, as_torchvision, coco, [], "bbox", [1, 2], 1)])
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]


@pytest.mark.parametrize("rename", [lambda n: f"frame {n}", lambda n: 2**60 + n])
def test_image_ids_may_be_text_or_too_large_for_a_float(rename):
    truth, results = copy.deepcopy(BOXES)
    for image in truth["images"]:
        image["id"] = rename(image["id"])
    for record in [*truth["annotations"], *results]:
        record["image_id"] = rename(record["image_id"])
    assert_same_arrays(*(accumulated(kind, truth, results) for kind in (COCOeval, Original)))


def test_the_result_is_that_of_evaluate():
    expected = refmap.evaluate(refmap.from_coco(*BOXES), "coco")
    result = accumulated(COCOeval, *BOXES).result
    assert (result.protocol, result.per_class) == (expected.protocol, expected.per_class)


@pytest.mark.parametrize("drive", [as_torchvision, as_detr])
@pytest.mark.parametrize("task", ["bbox", "segm", "keypoints"])
@pytest.mark.slow
def test_two_processes_of_a_framework_get_pycocotools_summary(drive, task, capsys):
    truth, results = scene_of(task, 0)
    images = [image["id"] for image in truth["images"]]
    shards = images[::2], [*images[1::2], images[0]]  # a distributed sampler pads with a repeat
    with ProcessPoolExecutor(2) as pool:
        running = [
            pool.submit(one_process, COCOeval, drive, loaded(truth), results, task, shard, 2)
            for shard in shards
        ]
    ours = merged(COCOeval, loaded(truth), task, [each.result() for each in running])
    printed, theirs = capsys.readouterr().out, accumulated(Original, truth, results, task)
    theirs.summarize()
    assert printed == capsys.readouterr().out
    assert_same_arrays(ours, theirs)
    pairs = zip(ours.evalImgs, theirs.evalImgs, strict=True)
    assert all((a and a["dtScores"]) == (b and b["dtScores"]) for a, b in pairs)


@pytest.mark.parametrize("renumber", [lambda n: n, lambda n: 1 + n // 2], ids=["from 0", "twice"])
def test_annotation_ids_change_no_number_and_one_warning_gives_both(renumber):
    truth, results = copy.deepcopy(BOXES)
    for n, annotation in enumerate(truth["annotations"]):
        annotation["id"] = renumber(n)
    sound, faulty = accumulated(Original, *BOXES), accumulated(Original, truth, results)
    for each in sound, faulty:
        quietly(each.summarize)
    expected = f"AP is {sound.stats[0]:.6f} here, and {faulty.stats[0]:.6f} there"
    with pytest.warns(UserWarning, match=expected):
        ours = accumulated(COCOeval, truth, results)
    assert_same_arrays(ours, sound)
    with warnings.catch_warnings(action="error"):
        ours.accumulate()


def test_what_would_have_no_effect_on_the_numbers_is_refused():
    class Rotated(COCOeval):
        def computeIoU(self, imgId, catId):
            return []

    with pytest.raises(TypeError, match="overrides computeIoU"):
        Rotated()
    evaluator = accumulated(COCOeval, *BOXES)
    entry = next(filter(None, evaluator.evalImgs))
    with pytest.raises(TypeError, match="cannot be changed"):
        entry["dtScores"] = []
    with pytest.raises(ValueError, match="read-only"):
        entry["gtIgnore"][:] = 1
    with pytest.raises(TypeError, match="cannot be changed"):
        entry["dtScores"][:] = []
    with pytest.raises(ValueError, match="read-only"):
        next(filter(len, evaluator.ious.values())).fill(0)
    key = entry["image_id"], entry["category_id"]
    evaluator.ious = dict(evaluator.ious)
    assert evaluator.evaluateImg(*key, np.array(entry["aRng"]), 100) == entry
    evaluator.ious[key] = np.ones((1, 1))
    with pytest.raises(TypeError, match="its own overlaps"):
        evaluator.evaluateImg(*key, entry["aRng"], 100)
    evaluator.evalImgs = [each and dict(each) for each in evaluator.evalImgs]
    with pytest.raises(TypeError, match="did not make"):
        evaluator.accumulate()


@pytest.mark.parametrize(
    ("task", "params", "message"),
    [
        ("keypoints", {}, "has no 'keypoints'"),
        ("bbox", {"iouThrs": [0.0]}, "iouThrs gives"),
        ("bbox", {"recThrs": [0.9, 0.1]}, "recThrs must be in rising order"),
    ],
)
def test_bad_input_names_its_cause(task, params, message):
    with pytest.raises(refmap.InputError, match=message):
        accumulated(COCOeval, *BOXES, task, **params)


@pytest.mark.parametrize(
    "use",
    [
        list,
        dict,
        bool,
        lambda entry: isinstance(entry, dict),
        lambda entry: (
            "dtIds" in entry,
            "other" in entry,
            entry.get("other", 1),
            entry.get("aRng"),
        ),
        lambda entry: [{**entry}, entry.copy(), list(entry.items()), list(entry.values())],
        lambda entry: dict(copy.deepcopy(entry)),
        lambda entry: dict(pickle.loads(pickle.dumps(entry))),
        lambda entry: pd.DataFrame([entry, entry]).to_dict(),
        lambda entry: np.array([entry, entry]).shape,
        lambda entry: (entry == entry.copy(), entry.copy() == entry, entry != entry | {"new": 1}),
        lambda entry: copy.deepcopy(entry["dtScores"]).pop(),
    ],
)
def test_an_entry_that_was_never_read_behaves_as_pycocotools_dict(use):
    both = [accumulated(kind, *BOXES).evalImgs for kind in (COCOeval, Original)]
    np.testing.assert_equal(*(use(next(filter(None, entries))) for entries in both))


def test_an_entry_is_never_taken_for_an_empty_dict():
    first, second, *_ = filter(None, accumulated(COCOeval, *BOXES).evalImgs)
    assert first not in ({}, second)
    with pytest.raises(TypeError, match="not JSON serializable"):
        json.dumps(first)


@pytest.mark.parametrize("fault", [{"score": None}, {"score": "high"}, {"bbox": [1, 2, 3, 4, 5]}])
def test_a_result_whose_score_or_box_is_malformed_is_refused(fault):
    truth, results = BOXES
    with pytest.raises(refmap.InputError, match="one number as its score, and four as its bbox"):
        accumulated(COCOeval, truth, [*results, results[0] | fault])


def test_results_may_hold_numpy_values_and_come_in_any_order():
    truth, results = BOXES
    shuffled = [
        each | {"score": np.float32(each["score"]).round(1), "bbox": list(np.array(each["bbox"]))}
        for each in np.random.default_rng(0).permutation(results)
    ]
    both = [accumulated(kind, truth, shuffled) for kind in (COCOeval, Original)]
    assert_same_arrays(*both)
    assert_same_entries(*both)


@pytest.mark.parametrize(
    "use",
    [
        lambda table: [table == 0, table != 0, 1 - table, table[table > 0.5], table @ table.T],
        lambda table: [table.max(axis=0), np.mean(table), list(table), len(table), repr(table)],
    ],
)
def test_overlaps_behave_as_pycocotools_array(use):
    ours, theirs = (accumulated(kind, *BOXES) for kind in (COCOeval, Original))
    key = max(theirs.ious, key=lambda key: np.size(theirs.ious[key]))
    np.testing.assert_equal(use(ours.computeIoU(*key)), use(theirs.ious[key]))
    assert list(map(type, ours.ious.values())) == list(map(type, theirs.ious.values()))


@pytest.mark.parametrize("name", ["_prepare", "computeIoU", "computeOks", "evaluateImg"])
@pytest.mark.parametrize("on_the_class", [False, True])
def test_a_matching_method_that_is_assigned_is_refused(name, on_the_class, monkeypatch):
    evaluator = accumulated(COCOeval, *BOXES)
    monkeypatch.setattr(COCOeval if on_the_class else evaluator, name, lambda *_: [])
    for step in evaluator.evaluate, evaluator.accumulate:
        with pytest.raises(TypeError, match=f"overrides {name}"):
            step()


def test_ious_can_be_filled_item_by_item():
    evaluator = accumulated(COCOeval, *BOXES)
    evaluator.ious = {}
    evaluator.ious[1, 1] = evaluator.computeIoU(1, 1)
    assert list(evaluator.ious) == [(1, 1)]


def test_the_garbage_collector_is_left_on_even_after_an_error():
    truth, results = BOXES
    with pytest.raises(refmap.InputError, match="finite"):
        accumulated(COCOeval, truth, [results[0] | {"score": float("nan")}])
    assert gc.isenabled()
