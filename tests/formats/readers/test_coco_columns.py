"""COCO results read in pieces, against what `json` makes of the same file."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.joining.pair import Pair, join
from refmap.formats.readers import coco_pieces
from refmap.formats.readers.coco import as_detections, as_truth
from refmap.formats.readers.coco_columns import decoding_list

RESULT = {"image_id": 3, "category_id": 0, "bbox": [1, 2.5, 3, 4], "score": 1}
NUMBERS = st.integers(-9, 9) | st.floats(-1e6, 1e6)
IDS = st.sampled_from([0, 1, 2, -1, 2**53, 2**53 + 1, "a"])
BOXES = st.lists(NUMBERS, min_size=4, max_size=4)
FIELDS = {"bbox": BOXES, "score": NUMBERS, "category_id": IDS, "image_id": IDS}


def file_of(records):
    return File(Path("d.json"), json.dumps(records).encode())


@given(st.lists(st.fixed_dictionaries(FIELDS), max_size=6), st.sampled_from([1, 200, 10**6]))
def test_each_record_keeps_its_ids_box_and_score(records, piece):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coco_pieces, "PIECE", piece)
        found = as_detections(file_of(records), "d.json")
    assert [found.images[i].name for i in found.rows.image] == [str(r["image_id"]) for r in records]
    assert [found.classes[i].id for i in found.rows.label] == [r["category_id"] for r in records]
    assert [c.id for c in found.classes] == list(dict.fromkeys(r["category_id"] for r in records))
    assert found.rows.box.tolist() == [r["bbox"] for r in records]
    assert found.rows.score.tolist() == [r["score"] for r in records]


def test_a_shape_that_only_some_pieces_have_stays_with_its_record(monkeypatch):
    monkeypatch.setattr(coco_pieces, "PIECE", 1)
    ring = {"segmentation": [[5, 6, 7, 6, 7, 9]], "bbox": []}
    found = as_detections(file_of([RESULT, RESULT | ring, RESULT, RESULT]), "d.json")
    assert found.rows.box.tolist() == [RESULT["bbox"], [5, 6, 2, 3], *[RESULT["bbox"]] * 2]


@pytest.mark.parametrize("box", [None, [], [1, 2, 3], [1, 2, 3, 4, 5], [1, 2, 3, 1e300]])
def test_a_wrong_box_is_named_by_its_place(box):
    with pytest.raises(InputError, match=r"d.json: \$\[1\]"):
        as_detections(file_of([RESULT, RESULT | {"bbox": box}]), "d.json")


@pytest.fixture
def in_small_parts(monkeypatch):
    monkeypatch.setattr(coco_pieces, "PART", 200)
    monkeypatch.setattr(coco_pieces, "PIECE", 100)


def strip_of(width):
    """A mask of 4 by 20 pixels whose first columns are set, as pycocotools encodes it."""
    bitmap = np.zeros((4, 20), dtype=np.uint8, order="F")
    bitmap[:, :width] = 1
    mask = coco_mask.encode(bitmap)
    return {"size": mask["size"], "counts": mask["counts"].decode()}


def numbered(extra):
    """Twelve results whose ids first appear in no order, each with the keys that `extra` gives."""
    return [
        {"image_id": [7, 5, "a", 2][n * n % 11 % 4], "category_id": 9 - n // 3, "score": n}
        | {"bbox": [0, 0, n + 1, 4]}
        | extra(n)
        for n in range(12)
    ]


STRIPS = {
    "compressed": lambda n: {"segmentation": strip_of(n + 1)},
    "without boxes": lambda n: {"segmentation": strip_of(n + 1), "bbox": [] if n % 2 else None},
    "polygons": lambda n: {"segmentation": [[0, 0, n + 1, 0, n + 1, 4, 0, 4]]},
    "the last a list": lambda n: {
        "segmentation": strip_of(n + 1) if n < 11 else {"size": [4, 20], "counts": [0, 48, 32]}
    },
    "only the last": lambda n: {"segmentation": strip_of(12), "bbox": None} if n == 11 else {},
}
OTHERS = {
    "boxes": lambda n: {},
    "the last has more": lambda n: {"id": 1} if n == 11 else {},
    "the last has a NaN": lambda n: {"depth": math.nan} if n == 11 else {},
    "braces in text": lambda n: {"note": "}, {" * 50},
}


@pytest.mark.parametrize("kind", [*STRIPS, *OTHERS])
def test_a_list_read_by_several_processes_keeps_every_record(in_small_parts, forks, kind):
    records = numbered((STRIPS | OTHERS)[kind])
    file = file_of(records)
    assert len(coco_pieces.list_parts(file.data)) >= 3
    with decoding_list(file.data) as finish:
        forks.wait()  # so that they take every part that they can decode
        found = as_detections(file, "d.json", finish)
    assert [found.images[i].name for i in found.rows.image] == [str(r["image_id"]) for r in records]
    assert [found.classes[i].id for i in found.rows.label] == [r["category_id"] for r in records]
    assert [each.id for each in found.classes] == [9, 8, 7, 6]
    assert found.rows.score.tolist() == list(range(12))
    assert found.rows.box.tolist() == [[0, 0, n + 1, 4] for n in range(12)]
    if kind in STRIPS:
        truth = {"images": [{"id": n, "width": 20, "height": 4} for n in (7, 5, "a", 2)]}
        truth |= {"annotations": [], "categories": [{"id": n} for n in (6, 7, 8, 9)]}
        masks = join(Pair(as_truth(truth, "t"), found)).detections.shapes["mask"]
        assert masks.sizes(np.arange(12)).tolist() == [4 * (n + 1) for n in range(12)]


@pytest.mark.parametrize(
    "fault",
    [
        {"score": "high"},
        {"bbox": [1, 2, 3]},
        {"segmentation": {"size": [4, 20], "counts": "0é"}},
        {"segmentation": {"size": [4, 21], "counts": strip_of(1)["counts"]}},
        {"segmentation": {"size": ["4", 20], "counts": strip_of(1)["counts"]}},
    ],
)
def test_a_fault_in_a_forks_part_is_named_by_its_place_in_the_file(in_small_parts, forks, fault):
    records = numbered(STRIPS["compressed"])
    records[10] |= fault
    with pytest.raises(InputError, match=r"d.json: \$\[10\]"):
        as_detections(file_of(records), "d.json").rows.shapes["mask"]
