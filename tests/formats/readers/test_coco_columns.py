"""The short way through bare results, against what `json` makes of the same file."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refmap.exceptions import InputError
from refmap.formats.files import File
from refmap.formats.readers import coco_schema
from refmap.formats.readers.coco import as_detections
from refmap.formats.readers.coco_columns import TABLED_IDS, of_bare_results
from refmap.formats.readers.coco_geometry import Geometry

BARE = {"image_id": 3, "category_id": 0, "bbox": [1, 2.5, 3, 4], "score": 1}
NUMBERS = st.integers(-9, 9) | st.floats(-1e6, 1e6)


def results(ids):
    box = st.lists(NUMBERS, min_size=4, max_size=4)
    fields = {"bbox": box, "score": NUMBERS, "category_id": ids, "image_id": ids}
    return st.lists(st.fixed_dictionaries(fields), max_size=20)


def file_of(records):
    return File(Path("d.json"), json.dumps(records).encode())


@given(
    results(st.integers(0, 3) | st.just(TABLED_IDS - 1))
    | results(st.sampled_from([0, -1, TABLED_IDS, 2**53, 2**53 + 1])),
    st.sampled_from([1, 200, coco_schema.PIECE]),
)
def test_each_record_keeps_its_ids_box_and_score(records, piece):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coco_schema, "PIECE", piece)
        found = as_detections(file_of(records), "d.json")
    assert [found.images[i].name for i in found.rows.image] == [str(r["image_id"]) for r in records]
    assert [found.classes[i].id for i in found.rows.label] == [r["category_id"] for r in records]
    assert [c.id for c in found.classes] == list(dict.fromkeys(r["category_id"] for r in records))
    assert found.rows.box.tolist() == [r["bbox"] for r in records]
    assert found.rows.score.tolist() == [r["score"] for r in records]


@pytest.mark.parametrize(
    ("change", "is_bare"),
    [
        ({}, True),
        ({"image_id": "3"}, False),
        ({"image_id": 3.5}, False),
        ({"bbox": []}, False),
        ({"file_name": "3.jpg"}, False),
        ({"segmentation": [[0, 0, 1, 0, 1, 1]]}, False),
    ],
)
def test_one_record_that_is_not_bare_sends_the_whole_file_the_long_way(change, is_bare):
    file = file_of([BARE, BARE | change])
    assert (of_bare_results(file, Geometry(file, "d.json", "detections")) is not None) == is_bare


@pytest.mark.parametrize("box", [[], [1, 2, 3], [1, 2, 3, 4, 5], [1, 2, 3, 1e300]])
def test_a_wrong_box_among_bare_results_is_named_by_its_place(box):
    with pytest.raises(InputError, match=r"d.json: \$\[1\]"):
        as_detections(file_of([BARE, BARE | {"bbox": box}]), "d.json")
