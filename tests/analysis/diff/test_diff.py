"""Expected values are derived beside each test, or come from scoring the swapped data in full."""

from dataclasses import replace

import numpy as np
import pytest

import refmap
from refmap.analysis.diff.margins import margins
from refmap.analysis.diff.swaps import Swapper
from refmap.engines import evaluate_by_reference
from refmap.protocols import COCO, VOC2007
from tests.analysis.diff.models import detections, ground_truth, pair

BOX, OTHER, STRAY = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]


def image(*boxes, label="cat", score=None):
    scores = {} if score is None else {"scores": [score] * len(boxes)}
    return {"boxes": list(boxes), "labels": [label] * len(boxes), **scores}


def with_ranks_as_scores(model):
    """Replace each score by minus the number of the model's scores that are higher."""
    scores = np.concatenate([each["scores"] for each in model])
    ranks = [np.sum(scores > score) for score in scores]
    parts = np.split(-np.array(ranks, dtype=float), np.cumsum([len(m["scores"]) for m in model]))
    return [each | {"scores": part} for each, part in zip(model, parts, strict=False)]


@pytest.mark.clause("diff.swaps")
@pytest.mark.parametrize(
    "protocol",
    [
        replace(COCO, size_ranges=(), thresholds=(0.5, 0.75)),
        replace(VOC2007, score_tie="image", class_without_truth="zero-if-detected"),
        replace(VOC2007, score_tie="image", integration="linear", envelope=False),
    ],
)
def test_a_swap_gives_what_the_reference_gives_for_the_swapped_detections(protocol):
    rng = np.random.default_rng(1)
    truth = ground_truth(rng, 6, 3)
    a, b = (with_ranks_as_scores(detections(rng, truth, 9)) for _ in range(2))
    names = list(map(str, range(9)))
    results = [
        refmap.evaluate(refmap.from_arrays(truth, m, classes=names), protocol) for m in (a, b)
    ]
    swapper = Swapper(*results, list(results[0].metrics))
    for swapped in [np.zeros(6, dtype=bool), *(rng.random((2, 6)) < 0.5)]:
        sides = [[(a, b)[side ^ int(s)][n] for n, s in enumerate(swapped)] for side in (0, 1)]
        first, second = (
            evaluate_by_reference(refmap.from_arrays(truth, side, classes=names), protocol)
            for side in sides
        )
        for name, found in swapper.differences(swapped).items():
            assert found[-1] == pytest.approx(second.metrics[name] - first.metrics[name])
            one, other = first.per_class["0"][name], second.per_class["0"][name]
            assert found[0] == pytest.approx(other - one)


def test_with_no_swap_every_difference_is_that_of_the_two_results():
    a, b = (refmap.evaluate(dataset) for dataset in pair(2, 15, 4))
    for name, found in Swapper(a, b, list(a.metrics)).differences(np.zeros(15, bool)).items():
        assert found[-1] == pytest.approx(b.metrics[name] - a.metrics[name], abs=1e-12)


@pytest.mark.clause("diff.margin")
def test_one_swap_in_twenty_reaches_the_margins_in_some_column():
    table = np.random.default_rng(0).normal(size=(200, 7)) * np.arange(1, 8)
    reached = (np.abs(table[1:]) >= margins(table) * (1 - 1e-12)).any(axis=1)
    assert np.count_nonzero(reached) == 10


@pytest.mark.clause("diff.margin")
@pytest.mark.parametrize(("images", "verdict"), [(3, ""), (12, "better")])
def test_a_win_on_every_image_counts_only_if_a_coin_would_seldom_give_it(images, verdict):
    """A coin falls alike 3 times with probability 1/4, and 12 times with 1/2048."""
    truth = [image(BOX)] * images
    a, b = (refmap.from_arrays(truth, [image(box, score=0.9)] * images) for box in (STRAY, BOX))
    found = refmap.diff(a, b, "voc2012")
    assert (found.metrics["AP"].delta, found.metrics["AP"].verdict) == (1, verdict)
    assert refmap.diff(b, a, "voc2012").is_worse == bool(verdict)


def test_rescaling_a_models_scores_changes_nothing():
    plain, rescaled = pair(3, 20, 3), pair(3, 20, 3, rescale=lambda score: score**3 / 10)
    first, second = (refmap.diff(*each, "voc2012", resamples=19) for each in (plain, rescaled))
    assert (first.metrics, first.per_class) == (second.metrics, second.per_class)


def test_results_are_compared_under_their_own_protocol():
    datasets = pair(3, 10, 2)
    results = [refmap.evaluate(dataset, "voc2007") for dataset in datasets]
    assert refmap.diff(*results).metrics == refmap.diff(*datasets, "voc2007").metrics


def test_a_model_does_not_differ_from_itself():
    dataset, _ = pair(4, 10, 3)
    found = refmap.diff(dataset, dataset, resamples=19)
    assert {(c.delta, c.low, c.high) for c in found.metrics.values()} == {(0, 0, 0)}
    assert found.won == found.lost == found.images == ()


def test_a_class_on_which_the_models_agree_has_no_margin():
    rng = np.random.default_rng(6)
    truth = ground_truth(rng, 20, 3)
    whole = detections(rng, truth, 3)
    without_class_0 = [{key: each[key][each["labels"] != 0] for key in each} for each in whole]
    found = refmap.diff(
        *(refmap.from_arrays(truth, m) for m in (whole, without_class_0)), "voc2012"
    )
    assert [(row["AP"].low, row["AP"].high) for row in found.per_class.values()][1:] == [(0, 0)] * 2


def test_a_loss_is_found_in_its_class_and_in_its_slice():
    tags = {n: "night" if n % 2 else "day" for n in range(1, 121)}
    a, b = pair(5, 120, 6, recall=lambda image, label: 0.3 if label == 1 else 0.8)
    found = refmap.diff(a, b, "voc2012")
    assert next(iter(found.classes)) == "1"
    assert [name for name, row in found.per_class.items() if row["AP"].verdict] == ["1"]
    total = sum(part.contribution for part in found.classes.values())
    assert total == pytest.approx(found.metrics["AP"].delta, abs=1e-12)
    a, b = pair(5, 120, 6, recall=lambda image, label: 0.4 if image % 2 else 0.8)
    slices = refmap.diff(a, b, "voc2012", slice=tags).slices
    assert {n: s.metrics["AP"].verdict for n, s in slices.items()} == {"night": "worse", "day": ""}


def test_objects_images_and_errors_that_changed():
    """B loses the second object of image 1, wins that of image 2, and names a class of its own."""
    truth = [image(BOX, OTHER) | {"image_id": 1}, image(BOX) | {"image_id": 2}]
    a = refmap.from_arrays(truth, [image(BOX, OTHER, score=0.9), image(STRAY, score=0.95)])
    second = {"boxes": [BOX, STRAY], "labels": ["cat", "ant"], "scores": [0.7, 0.1]}
    found = refmap.diff(a, refmap.from_arrays(truth, [image(BOX, score=0.8), second]), "voc2012")
    assert [(each.image, each.truth, each.score) for each in found.lost] == [("1", 2, 0.9)]
    assert [(each.image, each.truth, each.score) for each in found.won] == [("2", 3, 0.7)]
    assert [(i.image, i.false_positives_a, i.changes) for i in found.images] == [
        ("2", 1, 2),
        ("1", 0, 1),
    ]
    assert (found.classes["cat"].won, found.classes["cat"].lost) == (1, 1)
    assert found.per_class["ant"]["AP"].delta is None
    assert (found.errors["background"].count_a, found.errors["missed"].count_b) == (1, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resamples": 5}, "resamples=5 must be a whole number, 19 or more"),
        ({"metric": "APl"}, "APl is undefined"),
        ({"metric": "F1"}, "no metric 'F1'"),
    ],
)
def test_a_question_without_an_answer_is_refused(options, message):
    dataset = refmap.from_arrays([image(BOX)], [image(BOX, score=1)])
    with pytest.raises(refmap.InputError, match=message):
        refmap.diff(dataset, dataset, **options)


@pytest.mark.parametrize(
    "compare", [refmap.diff, lambda a, b, protocol: refmap.firmness(a, protocol, against=b)]
)
def test_ground_truth_with_the_same_boxes_and_other_masks_is_refused(compare):
    def dataset(triangle):
        record = {"image_id": 1, "category_id": 1, "bbox": BOX, "segmentation": [triangle]}
        images = [{"id": 1, "width": 20, "height": 20}]
        truth = {"images": images, "annotations": [record | {"area": 50}]}
        return refmap.from_coco(truth, [record | {"score": 1}])

    with pytest.raises(refmap.InputError, match="different ground truth"):
        compare(dataset([0, 0, 10, 0, 0, 10]), dataset([10, 10, 10, 0, 0, 10]), "coco-segm")


def test_other_ground_truth_is_refused():
    a, b = (refmap.from_arrays([image(box)], [image(BOX, score=1)]) for box in (BOX, OTHER))
    with pytest.raises(refmap.InputError, match="different ground truth"):
        refmap.diff(a, b)


def test_means_over_different_classes_are_not_compared():
    # One stray detection would halve B's AP under every swap, and B would be called worse.
    truth, found = [image(BOX)] * 3, [image(BOX, score=1)] * 2
    a, b = (
        refmap.from_arrays(truth, [*found, image(STRAY, label=label, score=1)])
        for label in ("cat", "dog")
    )
    with pytest.raises(refmap.InputError, match="only one of the two models has 'dog'"):
        refmap.diff(a, b, "darknet")
    with pytest.raises(refmap.InputError, match="only one of the two models has 'dog'"):
        refmap.firmness(a, "darknet", against=b)
    assert refmap.diff(a, b, "voc2012").metrics["AP"].delta == 0


def test_a_slice_counts_objects_as_a_class_does_and_its_table_says_that_it_is_widened():
    truth = [image(BOX, OTHER) | {"iscrowd": [0, 1]}] * 2
    dataset = refmap.from_arrays(truth, [image(BOX, score=1)] * 2)
    found = refmap.diff(dataset, dataset, slice=dict.fromkeys(dataset.images, "day"))
    assert found.slices["day"].objects == found.classes["cat"].objects == 2
    assert "to hold for all slices together" in refmap.as_table(found)
    assert "to hold for all slices together" in found._repr_html_()
