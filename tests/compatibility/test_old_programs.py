"""Habits of programs that were written against the first release, which no signature shows."""

import copy
import pickle
from dataclasses import asdict, replace
from pathlib import Path

import pytest

import refmap

BOX = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}
TRUTH = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": [BOX | {"id": 1}]}
# A miss and then a hit, with one score: AP is 1/2 in this order, and 1 in the other.
TIED = [BOX | {"bbox": [50, 50, 10, 10], "score": 0.5}, BOX | {"score": 0.5}]


@pytest.fixture
def result():
    return refmap.evaluate(refmap.from_coco(TRUTH, TIED))


def prefixed(metrics):
    for name in list(metrics):
        metrics[f"val/{name}"] = metrics.pop(name)


def as_percent(metrics):
    metrics["AP"] *= 100


@pytest.mark.parametrize("edit", [prefixed, as_percent, dict.clear])
def test_notices_tell_of_the_evaluation_after_a_logger_has_edited_the_metrics(result, edit):
    edit(result.metrics)
    (notice,) = result.notices
    assert notice.code == "tied-scores"
    assert "is 0.500000" in notice.message


@pytest.mark.parametrize(
    "copied", [replace, copy.copy, copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))]
)
def test_a_copy_has_the_notices_that_were_never_read(result, copied):
    assert [notice.code for notice in copied(result).notices] == ["tied-scores"]


def test_a_result_as_a_dict_has_its_notices(result):
    assert [notice["code"] for notice in asdict(result)["notices"]] == ["tied-scores"]


def test_a_result_pickled_by_the_first_release_opens_and_its_dataset_can_be_scored_again():
    """The sample is `result` above, as that release pickled it."""
    old = pickle.loads((Path(__file__).parent / "samples" / "result-1.pickle").read_bytes())
    assert [notice.code for notice in old.notices] == ["tied-scores"]
    assert refmap.evaluate(old.dataset, "voc2012").metrics["AP"] == 0.5
    assert refmap.compare(old.dataset, jobs=1).values["coco"] == 0.5


@pytest.mark.parametrize("key", ["segmentation", "keypoints", "polygon"])
def test_boxes_are_scored_whatever_stands_under_the_key_of_a_shape(key):
    truth = TRUTH | {"annotations": [BOX | {"id": 1, key: "none"}]}
    dataset = refmap.from_coco(truth, [one | {key: 7} for one in TIED])
    assert refmap.evaluate(pickle.loads(pickle.dumps(dataset))).metrics["AP"] == 0.5
