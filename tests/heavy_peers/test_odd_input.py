"""What the manual says that released evaluators do with odd input. Each value is derived."""

import pkgutil

import pytest

from refmap.oracle.adapters import ADAPTERS
from tests.heavy_peers.census.numpy_packages import lvis

HERE, ELSEWHERE = [10, 10, 20, 20], [90, 10, 20, 20]
PACKAGES = "pycocotools", "faster-coco-eval", "hotcoco", "lvis", "mmeval"


def adapter(name):
    if name == "lvis":
        return lvis
    return pkgutil.resolve_name(f"refmap.oracle.adapters.{ADAPTERS[name].function}")


def scene(objects, found, image=1):
    """One image of cats. `objects` has each one's id and box, and `found` the detected boxes."""
    cat = {"image_id": image, "category_id": 1}
    truth = {
        "info": {},
        "images": [{"id": image, "file_name": "1.jpg", "width": 640, "height": 480}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [
            cat | {"id": key, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            for key, box in objects
        ],
    }
    return truth, [cat | {"bbox": box, "score": 0.9} for box in found]


def ap(name, truth, detections):
    answer = adapter(name)(truth, detections)
    return answer["AP"] if isinstance(answer, dict) else answer[0]


@pytest.mark.parametrize("name", PACKAGES)
def test_the_match_to_annotation_id_zero_is_lost_except_in_hotcoco(name):
    assert ap(name, *scene([(0, HERE)], [HERE])) == pytest.approx(1 if name == "hotcoco" else 0)


@pytest.mark.parametrize("name", PACKAGES)
def test_the_last_annotation_with_an_id_stands_for_all_except_in_faster_coco_eval(name):
    # Finding one of two objects reaches the 51 recall levels from 0 to 0.5.
    expected = 51 / 101 if name == "faster-coco-eval" else 0
    assert ap(name, *scene([(1, HERE), (1, ELSEWHERE)], [HERE])) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["pycocotools", "lvis"])
def test_an_empty_result_list_is_an_exception(name):
    with pytest.raises(IndexError):
        ap(name, *scene([(1, HERE)], []))


@pytest.mark.parametrize("name", ["faster-coco-eval", "hotcoco"])
def test_a_text_image_id_is_an_exception(name):
    with pytest.raises((ValueError, AssertionError)):
        ap(name, *scene([(1, HERE)], [HERE], image="a"))


def test_a_repeated_category_id_gives_hotcoco_a_column_of_minus_one_and_the_same_ap():
    params = {"catIds": [1, 1]}
    arrays = adapter("hotcoco")(*scene([(1, HERE)], [HERE]), params, cells=True)
    columns = arrays["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
    assert sorted(columns) == pytest.approx([-1, 1])
    assert adapter("hotcoco")(*scene([(1, HERE)], [HERE]), params)["AP"] == pytest.approx(1)


def test_globox_matches_two_boxes_without_area():
    point = [10, 10, 0, 0]
    assert ap("globox", *scene([(1, point)], [point])) == pytest.approx(1)
