"""COCO results read in pieces, against what `json` makes of the same file."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.readers import coco_schema
from refmap.formats.readers.coco import as_detections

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
        patch.setattr(coco_schema, "PIECE", piece)
        found = as_detections(file_of(records), "d.json")
    assert [found.images[i].name for i in found.rows.image] == [str(r["image_id"]) for r in records]
    assert [found.classes[i].id for i in found.rows.label] == [r["category_id"] for r in records]
    assert [c.id for c in found.classes] == list(dict.fromkeys(r["category_id"] for r in records))
    assert found.rows.box.tolist() == [r["bbox"] for r in records]
    assert found.rows.score.tolist() == [r["score"] for r in records]


def test_a_shape_that_only_some_pieces_have_stays_with_its_record(monkeypatch):
    monkeypatch.setattr(coco_schema, "PIECE", 1)
    ring = {"segmentation": [[5, 6, 7, 6, 7, 9]], "bbox": []}
    found = as_detections(file_of([RESULT, RESULT | ring, RESULT, RESULT]), "d.json")
    assert found.rows.box.tolist() == [RESULT["bbox"], [5, 6, 2, 3], *[RESULT["bbox"]] * 2]


@pytest.mark.parametrize("box", [None, [], [1, 2, 3], [1, 2, 3, 4, 5], [1, 2, 3, 1e300]])
def test_a_wrong_box_is_named_by_its_place(box):
    with pytest.raises(InputError, match=r"d.json: \$\[1\]"):
        as_detections(file_of([RESULT, RESULT | {"bbox": box}]), "d.json")
