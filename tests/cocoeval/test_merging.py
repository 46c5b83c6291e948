"""`evalImgs` as programs rearrange it. Expected values are from a live run of pycocotools."""

import copy

import numpy as np
import pytest
from pycocotools.cocoeval import COCOeval as Original

import refmap
from refmap.cocoeval import COCOeval
from tests.cocoeval.frameworks import quietly
from tests.cocoeval.test_cocoeval import BOXES, accumulated, assert_same_arrays, scene_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from pycocotools
TASKS = ["bbox", "segm", "keypoints"]


def grid(evaluator):
    params = evaluator.params
    return np.asarray(evaluator.evalImgs).reshape(-1, len(params.areaRng), len(params.imgIds))


def assigned(evaluator, entries, **params):
    evaluator.evalImgs = entries.ravel().tolist()
    for each in evaluator.params, evaluator._paramsEval:
        vars(each).update(params)
    quietly(evaluator.accumulate)
    return evaluator


def with_tied_scores(task):
    truth, results = scene_of(task, 0)
    return truth, [each | {"score": round(each["score"], 1)} for each in results]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("relabel", [False, True])
@pytest.mark.parametrize("repeat", [False, True])
def test_images_may_be_shuffled_repeated_and_relabelled(task, relabel, repeat):
    both = [accumulated(kind, *with_tied_scores(task), task) for kind in (COCOeval, Original)]
    ids = np.array(both[0].params.imgIds)
    drawn = np.random.default_rng(1).choice(len(ids), len(ids) * (1 + repeat), replace=repeat)
    labels = list(range(len(drawn))) if relabel else list(ids[drawn])
    assert_same_arrays(*(assigned(each, grid(each)[..., drawn], imgIds=labels) for each in both))


@pytest.mark.parametrize("task", TASKS)
def test_batches_may_each_have_their_own_ground_truth_and_use_the_same_ids(task):
    def of_two_sets(kind):
        parts = [accumulated(kind, *scene_of(task, seed), task, catIds=[1]) for seed in (1, 2)]
        entries = np.concatenate([grid(each) for each in parts], axis=2)
        return assigned(parts[-1], entries, imgIds=list(range(100, 100 + entries.shape[2])))

    assert_same_arrays(of_two_sets(COCOeval), of_two_sets(Original))


def test_some_categories_and_one_area_range_may_be_cut_out():
    def cut(evaluator):
        params = evaluator.params
        kept = {"catIds": params.catIds[1:], "areaRng": params.areaRng[2:3], "areaRngLbl": ["m"]}
        return assigned(evaluator, grid(evaluator)[1:, 2:3], **kept)

    assert_same_arrays(*(cut(accumulated(kind, *BOXES)) for kind in (COCOeval, Original)))


@pytest.mark.parametrize("is_read", [False, True])
@pytest.mark.parametrize("params", [{"imgIds": [2, 3]}, {"catIds": [2]}])
def test_narrowing_params_after_evaluate_gives_what_narrowing_them_before_does(params, is_read):
    ours = accumulated(COCOeval, *BOXES)
    assert not is_read or ours.evalImgs
    vars(ours.params).update(params)
    ours.accumulate()
    assert_same_arrays(ours, accumulated(Original, *BOXES, **params))


def test_settings_that_do_not_describe_the_entries_are_refused():
    evaluator = accumulated(COCOeval, *BOXES)
    evaluator._paramsEval.imgIds = [1]
    with pytest.raises(refmap.InputError, match=r"_paramsEval describes .* and 1 images"):
        evaluator.accumulate()


@pytest.mark.parametrize(
    ("part", "message"),
    [(np.s_[:, 1], "in one area range than in another"), (np.s_[1], "in the place of one image")],
)
def test_entries_that_were_shuffled_in_part_are_refused(part, message):
    evaluator = accumulated(COCOeval, *BOXES)
    entries = copy.copy(grid(evaluator))
    entries[part] = np.roll(entries[part], 1, axis=-1)
    with pytest.raises(refmap.InputError, match=message):
        assigned(evaluator, entries)


def test_a_bootstrap_may_leave_the_evaluated_ids_as_they_were():
    def resampled(evaluator):
        ids = evaluator.params.imgIds
        drawn = np.random.default_rng(1).integers(len(ids), size=len(ids))
        entries, evaluator.params.imgIds = grid(evaluator)[..., drawn], [ids[n] for n in drawn]
        return assigned(evaluator, entries)

    assert_same_arrays(*(resampled(accumulated(kind, *BOXES)) for kind in (COCOeval, Original)))


def test_the_arrays_list_the_categories_as_params_does():
    def backwards(evaluator):
        return assigned(evaluator, grid(evaluator)[::-1], catIds=evaluator.params.catIds[::-1])

    assert_same_arrays(*(backwards(accumulated(kind, *BOXES)) for kind in (COCOeval, Original)))


def test_the_merged_ids_may_be_a_set():
    def as_a_set(evaluator):
        return assigned(evaluator, grid(evaluator), imgIds=set(evaluator.params.imgIds))

    assert_same_arrays(*(as_a_set(accumulated(kind, *BOXES)) for kind in (COCOeval, Original)))


@pytest.mark.parametrize(
    "params",
    [
        {"areaRng": [[0, 1e10], [0, 100], [100, 900], [900, 1e10]]},
        {"maxDets": [1, 2, 3]},
        {"iouThrs": np.linspace(0.05, 0.5, 10)},
    ],
    ids=lambda params: "-".join(params),
)
def test_entries_that_were_made_with_other_settings_are_refused(params):
    entries = grid(accumulated(COCOeval, *BOXES, **params))
    with pytest.raises(refmap.InputError, match=f"made with other {next(iter(params))}"):
        assigned(accumulated(COCOeval, *BOXES), entries)


def test_images_that_are_repeated_in_params_alone_are_refused():
    evaluator = accumulated(COCOeval, *BOXES)
    evaluator.params.imgIds = [1, 1]
    with pytest.raises(refmap.InputError, match="repeats an image"):
        evaluator.accumulate()
