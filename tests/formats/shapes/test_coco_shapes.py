"""Shapes in COCO files: read lazily, refused by their place, and noted where they look wrong."""

import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from refmap import InputError, evaluate, from_coco, get_protocol, load, reference
from refmap.formats.readers import coco_pieces
from refmap.formats.shapes import limits
from tests.peers.shape_scenes import compressed, lvis_scene, mask_scene, pose_scene, stretch
from tests.shapes import documents

BOX = {"bbox": [1, 1, 4, 3]}
RING = {"segmentation": [[1, 1, 5, 1, 1, 4]], **BOX}
POSE = {"keypoints": [1, 1, 2, 5, 4, 2], "area": 12, **BOX}
TWO = replace(get_protocol("coco-keypoints"), sigmas=(0.05, 0.05))


def runs(counts, size=(5, 6)):
    return {"size": list(size), "counts": counts}


def from_files(files, truth, results):
    files({"t.json": truth, "d.json": results})
    return load("t.json", "d.json")


def said(dataset, protocol="coco-segm"):
    return {notice.code: notice.message for notice in evaluate(dataset, protocol).notices}


TINY = {"bbox": [1.3, 1.3, 0.5, 0.5], "area": 0.25}
BROKEN_MASKS = [
    (runs([10, 10]), "runs sum to 20 pixels, but a mask of 5x6 has 30"),
    (runs(""), "runs sum to 0 pixels"),
    (runs([12], (3, 4)), "the mask is 3x4 and its image 5x6"),
    (runs([30], (6, 5)), "swap the two"),
    (runs([31, -1]), "negative"),
    (runs("o0O"), "negative"),
    (runs([29.5, 0.5]), "not whole"),
    (runs(["30"]), "flat list of numbers"),
    (runs(None), "flat list of numbers"),
    (runs("b'n0'"), r"\.decode\(\), not str\(\)"),
    (runs("né"), "a character outside"),
    (runs("n"), "middle of a number"),
    (runs("n" * 40 + "0"), "too large"),
    ({"counts": [30]}, "`size` of two whole numbers"),
    (runs([0], (0, 6)), "above 0"),
    (runs([10**10], (10**5, 10**5)), "past the limit"),
    ([1, 1, 5, 1, 1, 4], "give a list of polygons"),
    ("mask.png", "give a list of polygons"),
    ([[1, 1, 5, 1, 1]], "has 5 numbers"),
    ([[[1, 1], [5, 1], [1, 4]]], "flat list of numbers"),
    ([[1, 1, 5, 1, 1, math.nan]], "not finite"),
    ([[1, 1, 5, 1, 1, 1e7]], "past the limit"),
]


@pytest.mark.parametrize(("mask", "cause"), BROKEN_MASKS, ids=[cause for _, cause in BROKEN_MASKS])
def test_a_broken_mask_is_refused_by_its_place_but_only_if_masks_are_scored(files, mask, cause):
    for role, place in enumerate([r"t.json: \$.annotations\[1\] \(id 2\)", r"d.json: \$\[1\]"]):
        lists = [[RING, RING], [RING, RING]]
        lists[role][1] = RING | {"segmentation": mask}
        scene = documents(*lists, 5, 6)
        dataset = from_files(files, *scene)
        assert evaluate(dataset, "coco").metrics["AP"] == 1
        with pytest.raises(InputError, match=f"^{place}: .*{cause}"):
            evaluate(dataset, "coco-segm")
        with pytest.raises(InputError, match=r"\[1\]"):
            reference.evaluate(*scene, "coco-segm")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (POSE | {"keypoints": [1, 1, 5, 4]}, "has 4 numbers; give three for each"),
        (POSE | {"keypoints": [1, 1, 2]}, r"has 1 keypoints, and detections: \$\[1\] has 2"),
        (POSE | {"keypoints": [[1, 1, 2], [5, 4, 2]]}, "flat list"),
        (POSE | {"keypoints": [1, 1, 2, math.inf, 4, 2]}, "not finite"),
        (POSE | {"keypoints": [1] * 3 * (limits.KEYPOINTS + 1)}, "past the limit"),
        (BOX, "has no `keypoints`"),
    ],
)
def test_a_broken_pose_is_refused_by_its_place(record, cause):
    with pytest.raises(InputError, match=rf"^detections: \$\[0\]: .*{cause}"):
        evaluate(from_coco(*documents([POSE], [record, POSE, POSE])), TWO)


def test_a_polygon_is_four_corners():
    square = {"polygon": [0, 0, 2, 0, 2, 2, 0, 2]}
    dataset = from_coco(*documents([square], [{"poly": square["polygon"]}]))
    assert evaluate(dataset, "dota").metrics["AP"] == pytest.approx(1)
    with pytest.raises(InputError, match=r"\$\[0\]: `polygon` has 6 numbers"):
        from_coco(*documents([square], [{"polygon": square["polygon"][:6]}]))


@pytest.mark.parametrize(
    ("size", "ring", "cause"),
    [
        ((None, None), [1, 1, 5, 1, 1, 4], "give the image a whole `width` and `height`"),
        ((10**5, 10**5), [1, 1, 5, 1, 1, 4], "100000x100000 pixels is past the limit"),
        ((2, 10**6), [0, 0, 10**6, 1] * 1000, "1,000,000,000 runs, past the limit"),
    ],
)
def test_a_polygon_that_cannot_be_drawn_is_refused_before_drawing(size, ring, cause):
    dataset = from_coco(*documents([RING | {"segmentation": [ring]}], [], *size))
    with pytest.raises(InputError, match=cause):
        evaluate(dataset, "coco-segm")


def test_too_many_runs_in_all_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "ALL_RUNS", 9)  # each triangle may have 4
    with pytest.raises(InputError, match=r"annotations\[2\].*more runs than the limit of 9"):
        evaluate(from_coco(*documents([RING] * 4, [])), "coco-segm")


def test_an_image_that_states_no_size_has_that_of_its_truths_masks():
    truth = {"segmentation": runs([6, 3, 2, 2, 3, 1, 13])}
    dataset = from_coco(*documents([truth], [RING], None, None))
    assert evaluate(dataset, "coco-segm").metrics["AP"] == 1
    dataset = from_coco(*documents([truth], [{"segmentation": runs([12], (3, 4))}], None, None))
    with pytest.raises(InputError, match="the mask is 3x4 and its image 5x6"):
        evaluate(dataset, "coco-segm")


@pytest.mark.parametrize("nothing", [None, [], [[]], {}])
def test_a_key_that_holds_nothing_is_no_shape(files, nothing):
    scene = documents(*[[BOX | {"segmentation": nothing, "keypoints": nothing}]] * 2)
    for dataset in from_coco(*scene), from_files(files, *scene):
        assert not dataset.truths.shapes
        assert not dataset.detections.shapes


def test_a_truth_without_a_mask_is_refused_and_a_detection_gets_its_box():
    with pytest.raises(InputError, match=r"annotations\[1\].*has no `segmentation`"):
        evaluate(from_coco(*documents([RING, BOX], [RING])), "coco-segm")
    filled = {"segmentation": [[1, 1, 5, 1, 5, 4, 1, 4]]}
    dataset = from_coco(*documents([filled], [BOX, RING]))
    assert evaluate(dataset, "coco-segm").metrics["AP"] == 1
    assert said(dataset)["box-as-mask"].startswith("detections: $[0]")


@pytest.mark.parametrize("no_box", [{}, {"bbox": []}, {"bbox": None}])
@pytest.mark.parametrize(
    ("shape", "true_box", "found_box"),
    [
        ({"segmentation": runs([6, 3, 2, 2, 3, 1, 13])}, [1, 1, 3, 3], [1, 1, 3, 3]),
        ({"segmentation": [[1, 1, 5, 1, 1, 4.5]]}, [1, 1, 4, 3.5], [1, 1, 4, 3.5]),
        ({"keypoints": [0, 0, 0, 2, 3, 1, 4, 4, 2]}, [2, 3, 2, 1], [0, 0, 4, 4]),
        ({"polygon": [2, 0, 4, 2, 2, 5, 1, 2]}, [1, 0, 3, 5], [1, 0, 3, 5]),
    ],
)
def test_a_record_without_a_box_gets_the_box_round_its_shape(
    files, no_box, shape, true_box, found_box
):
    scene = documents(*[[shape | BOX, shape | no_box]] * 2, 5, 6)
    dataset = from_files(files, *scene)
    assert dataset.truths.box.tolist() == [BOX["bbox"], true_box]
    assert dataset.detections.box.tolist() == [BOX["bbox"], found_box]
    assert not dataset.detections.box_stated
    plain = reference.coco.read_dataset(*scene, get_protocol("coco"))
    assert [list(item[1].box.numbers) for item in (plain.truths, plain.detections)] == [
        true_box,
        found_box,
    ]


def test_pycocotools_own_masks_and_arrays_are_taken_in_memory():
    mask = runs(compressed(stretch(6, 3, 5, 6))["counts"].encode())
    truth = {"segmentation": [np.array([1, 1, 2, 1, 2, 4, 1, 4])], "keypoints": np.ones(6), **BOX}
    dataset = from_coco(*documents([truth], [{"segmentation": mask, "keypoints": (1,) * 6}], 5, 6))
    assert [evaluate(dataset, p).metrics["AP"] for p in ("coco-segm", TWO)] == [1, 1]


@pytest.mark.parametrize(
    ("scene", "name"),
    [(mask_scene(0), "coco-segm"), (pose_scene(0), "coco-keypoints"), (lvis_scene(3), "lvis-segm")],
)
def test_a_file_read_in_pieces_and_pickled_gives_what_the_reference_does(
    files, monkeypatch, scene, name
):
    monkeypatch.setattr(coco_pieces, "PIECE", 200)
    dataset = pickle.loads(pickle.dumps(from_files(files, *scene)))
    assert evaluate(dataset, name).metrics == pytest.approx(
        reference.evaluate(*scene, name), abs=1e-12
    )


@pytest.mark.parametrize("odd", [{"note": "}, {"}, {"parts": [{}, {}]}, {"depth": math.nan}])
def test_a_cut_inside_a_record_loses_and_repeats_nothing(files, monkeypatch, odd):
    monkeypatch.setattr(coco_pieces, "PIECE", 1)
    found = [RING | {"score": n} | (odd if n == 3 else {}) for n in range(6)]
    truth, results = documents([RING], found, 5, 6)
    dataset = from_files(files, truth, json.dumps(results, indent=1).encode())
    assert dataset.detections.score.tolist() == list(range(6))
    assert dataset.detections.shapes["mask"].sizes(np.arange(6)).tolist() == [6] * 6


def test_a_fault_in_a_later_piece_is_named_by_its_place_in_the_file(files, monkeypatch):
    monkeypatch.setattr(coco_pieces, "PIECE", 1)
    with pytest.raises(InputError, match=r"d.json: \$\[2\].score"):
        from_files(files, *documents([BOX], [BOX, BOX, BOX | {"score": "high"}]))


@pytest.mark.parametrize(
    ("truth", "code"),
    [
        ({"area": 0}, "zero-area"),
        ({"segmentation": [[0.1, 0.1, 0.5, 0.1, 0.1, 0.4]]}, "polygon-smaller-than-area"),
        ({"bbox": [50, 50, 30, 30]}, "mask-outside-box"),
        ({"segmentation": [[10, 10, 40, 39, 40, 40, 10, 11]]}, None),  # thin, with its box's area
        # In a tiny object, rounding to pixels alone puts the mask outside its box, or empties it.
        ({"segmentation": [[1.3, 1.3, 1.8, 1.3, 1.8, 1.8, 1.3, 1.8]], **TINY}, None),
        ({"segmentation": [[1.6, 1.6, 2.1, 1.6, 2.1, 2.1, 1.6, 2.1]], **TINY}, None),
    ],
)
def test_a_truth_that_contradicts_itself_gets_a_notice(truth, code):
    square = {
        "segmentation": [[10, 10, 40, 10, 40, 40, 10, 40]],
        "bbox": [10, 10, 30, 30],
        "area": 900,
    }
    notices = said(from_coco(*documents([square, square | truth], [square])))
    assert [c for c, text in notices.items() if "$.annotations[1]" in text] == [code] * bool(code)


@pytest.mark.parametrize(
    ("truth", "code"),
    [(BOX | {"area": 12}, "missing-keypoints"), (POSE | {"area": None}, "keypoints-without-area")],
)
def test_what_is_assumed_of_a_pose_gets_a_notice(truth, code):
    assert "$.annotations[1]" in said(from_coco(*documents([POSE, truth], [POSE])), TWO)[code]


def test_lvis_lists_frequencies_and_flags_are_read():
    truth, results = documents([BOX | {"ignore": 1}, BOX], [])
    truth["images"][0] |= {"neg_category_ids": [5], "not_exhaustive_category_ids": [1]}
    truth["categories"] = [{"id": 5, "frequency": "r"}, {"id": 1, "frequency": "f"}]
    dataset = from_coco(truth, results)
    assert (dataset.benchmark, dataset.frequency) == ("lvis", ("f", "r"))
    assert (dataset.verified.tolist(), dataset.not_exhaustive.tolist()) == ([[0, 1]], [[0, 0]])
    assert dataset.truths.ignore.tolist() == [True, False]
    assert dataset.notices == ()


def test_ultralytics_images_1_and_01_stay_apart(files):
    named = [BOX | {"file_name": name} for name in ("01.jpg", "1.jpg", "01.jpg")]
    files({"t/1.txt": "1 1 1 5 4", "t/01.txt": "1 1 1 5 4", "d.json": documents([], named)[1]})
    dataset = load("t", "d.json", truth_format="text")
    assert [dataset.images[i] for i in dataset.detections.image] == ["01", "1", "01"]
