from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from refmap.kernel.dataset import group, pool_classes, subset, take
from tests.kernel.support import BOX, ELSEWHERE, exact, refusal, taken
from tests.scenes import CROWD, DIFFICULT, scene

CAT, DOG = 0, 1


def three_by_three():
    """Three images, each with a truth and a detection of every class, last class first."""
    image = [[*BOX, k] for k in (2, 1, 0)], [[*BOX, k, 0.5] for k in (2, 1, 0)]
    return scene(image, image, image)


@pytest.mark.clause("dataset.records")
@pytest.mark.parametrize("ids", [[1, 2], [0, 1], [7, 7]])
def test_annotation_ids_have_no_effect(ids):
    found = scene(([BOX, ELSEWHERE], [[*BOX, 0, 0.9], [*ELSEWHERE, 0, 0.8]]))
    truths = replace(found.truths, annotation_id=np.array(ids, dtype=object))
    assert exact(replace(found, truths=truths))["AP"] == 1


@pytest.mark.clause("dataset.records")
def test_images_without_truths_or_without_detections_take_part():
    # A miss, then one hit among two truths: half the recall, at half the precision.
    images = ([BOX], [[*BOX, 0, 0.5]]), ([], [[*BOX, 0, 0.9]]), ([BOX], [])
    assert exact(scene(*images))["AP"] == Fraction(1, 4)


@pytest.mark.clause("dataset.records")
def test_taking_rows_keeps_each_whole():
    dataset = scene(([[*BOX, 0, CROWD, 7]], []), ([[*ELSEWHERE, 1, DIFFICULT, 9]], []))
    row = take(dataset.truths, np.array([1]))
    assert len(row) == 1
    assert (row.form, row.box.tolist()) == ("corners", [ELSEWHERE])
    columns = row.image, row.label, row.record, row.difficult, row.crowd, row.area
    assert [column.item() for column in columns] == [1, 1, 1, True, False, 9]


def test_a_dataset_shows_its_counts():
    dataset = scene(([BOX], [[*BOX, 2, 0.5]] * 4), ([], []))
    assert repr(dataset) == "Dataset(2 images, 3 classes, 1 objects, 4 detections)"


@pytest.mark.clause("dataset.groups")
def test_a_detection_meets_only_its_own_image_and_class():
    apart = scene(([[*BOX, CAT]], [[*BOX, DOG, 0.9]]), ([], [[*BOX, CAT, 0.9]]))
    assert taken(apart) == [-1, -1]


@pytest.mark.clause("dataset.groups")
def test_each_image_and_class_is_its_own_group():
    dataset = three_by_three()
    assert group(dataset.truths, dataset).tolist() == [2, 1, 0, 5, 4, 3, 8, 7, 6]


@pytest.mark.clause("dataset.groups")
def test_groups_do_not_overflow_narrow_indices():
    dataset = scene(([[*BOX, 2]], []))
    late = replace(dataset.truths, image=np.array([2**30], dtype=np.int32))
    assert group(late, dataset).tolist() == [3 * 2**30 + 2]
    assert group(late, dataset).dtype == np.int64


@pytest.mark.clause("dataset.subset")
def test_a_subset_of_classes_has_its_own_mean():
    cat_found = scene(([[*BOX, CAT], [*BOX, DOG]], [[*BOX, CAT, 0.9]]))
    assert exact(cat_found)["AP"] == Fraction(1, 2)
    assert exact(cat_found, classes=["0"])["AP"] == 1


@pytest.mark.clause("dataset.subset")
def test_a_subset_of_images_has_its_own_curve():
    first_found = scene(([BOX], [[*BOX, 0, 0.9]]), ([BOX], []))
    assert [exact(first_found, images=[name])["AP"] for name in "12"] == [1, 0]


@pytest.mark.clause("dataset.subset")
def test_a_subset_keeps_the_datasets_order():
    part = subset(three_by_three(), ["3", "2"], ["2", "0"])
    assert (part.images, part.classes) == (("2", "3"), ("0", "2"))
    for boxes in (part.truths, part.detections):
        assert boxes.record.tolist() == [3, 5, 6, 8]
        assert (boxes.image.tolist(), boxes.label.tolist()) == ([0, 0, 1, 1], [1, 0, 1, 0])


def test_a_subset_of_a_dataset_without_images_is_empty():
    assert exact(scene(), classes=["0"])["AP"] is None


@pytest.mark.clause("dataset.subset")
def test_a_name_that_the_dataset_lacks_is_refused():
    dataset = scene(([], []), classes=6)
    assert refusal(subset, dataset, ["9", "1", "8"], None) == (
        "the data has no image '8'; use names such as '1'"
    )
    assert refusal(subset, dataset, None, ["cat"]) == (
        "the data has no class 'cat'; use names such as '0', '1', '2', '3', '4'"
    )


@pytest.mark.clause("dataset.class-agnostic")
def test_a_dog_finds_a_cat_when_classes_are_pooled():
    confused = scene(([[*BOX, CAT]], [[*BOX, DOG, 0.9]]))
    assert exact(confused)["AP"] == 0
    assert exact(confused, class_agnostic=True)["AP"] == 1


@pytest.mark.clause("dataset.class-agnostic", "evaluate.order")
def test_pooling_follows_the_subset():
    confused = scene(([[*BOX, CAT]], [[*BOX, DOG, 0.9]]))
    assert exact(confused, class_agnostic=True, classes=["0"])["AP"] == 0


@pytest.mark.clause("dataset.class-agnostic")
def test_pooling_orders_by_class_and_then_by_input():
    labels = [i % 3 for i in range(60)]  # long enough for an unstable sort to show
    pooled = pool_classes(scene(([[*BOX, k] for k in labels], [[*BOX, k, 1] for k in labels])))
    assert pooled.classes == ("all",)
    for boxes in (pooled.truths, pooled.detections):
        assert boxes.record.tolist() == [*range(0, 60, 3), *range(1, 60, 3), *range(2, 60, 3)]
        assert boxes.label.tolist() == [0] * 60


@pytest.mark.clause("dataset.subset")
def test_a_subset_keeps_what_is_known_of_its_own_images_and_classes():
    known = {
        "image_sizes": np.array([[1, 2], [3, 4]]),
        "pictures": ("a", None),
        "class_ids": (7, 9),
    }
    kept = subset(replace(scene(([], []), ([], []), classes=2), **known), ["2"], ["1"])
    assert (kept.image_sizes.tolist(), kept.pictures, kept.class_ids) == ([[3, 4]], (None,), (9,))
    assert kept.frequency is None
