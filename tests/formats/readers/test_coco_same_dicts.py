"""The reference, the kernel and pycocotools take the same COCO input, and give the same numbers."""

import copy
import json
import random

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import refmap
from refmap import reference


def scene():
    """Three images of two classes, with ties and crowds. float32 holds every number exactly."""
    rng = random.Random(0)

    def record(**fields):
        box = [rng.randrange(20), rng.randrange(20), rng.randint(20, 120), rng.randint(60, 100)]
        ids = {"image_id": rng.choice([2, 10, 33]), "category_id": rng.choice([1, 7])}
        return ids | {"bbox": box} | fields

    annotations = [
        record(id=n + 1, area=rng.choice([500, 5000, 50000]), iscrowd=int(n % 7 == 0))
        for n in range(15)
    ]
    truth = {
        "info": {},
        "images": [{"id": one} for one in (33, 2, 10)],
        "categories": [{"id": 7, "name": "dog"}, {"id": 1, "name": "cat"}],
        "annotations": annotations,
    }
    return truth, [record(score=rng.randrange(1, 8) / 8) for _ in range(30)]


def converting(**converters):
    """A change that converts these keys of every record, in the ground truth and the results."""

    def change(truth, results):
        for record in [*truth["images"], *truth["categories"], *truth["annotations"], *results]:
            record |= {key: to(record[key]) for key, to in converters.items() if key in record}
        return truth, results

    return change


def as_table(truth, results, dtype=np.float64):
    rows = [[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in results]
    return truth, np.array(rows, dtype)


def with_padding(truth, results):
    table = as_table(truth, results)[1]
    return truth, np.insert(table, [0, 9], [2, 0, 0, 0, 0, 0, -1], axis=0)


CHANGES = {
    "plain": converting(),
    "ids as floats": converting(image_id=float, category_id=float),
    "listed ids as floats": converting(id=float),
    "numpy ids": converting(id=np.int64, image_id=np.int32, category_id=np.uint8),
    "numpy float64": converting(score=np.float64, area=np.float64, category_id=np.float64),
    "numpy float32": converting(score=np.float32, bbox=lambda box: list(np.float32(box))),
    "numpy flags": converting(iscrowd=np.bool_),
    "numpy names": converting(name=np.str_),
    "arrays of no axes": converting(score=np.array),
    "a flag of 2": converting(iscrowd=lambda flag: 2 * flag),
    "an unlisted category": lambda t, r: (t, [r[0] | {"category_id": 99, "score": 1}, *r]),
    "unread keys": lambda t, r: (t, [one | {"logits": np.ones(3), 0: object()} for one in r]),
    "results that state an area": lambda t, r: (t, [one | {"area": 1, "iscrowd": 1} for one in r]),
    "difficult and ignore": lambda t, r: (
        t | {"annotations": [one | {"difficult": 1, "ignore": 1} for one in t["annotations"]]},
        r,
    ),
    "a repeated image": lambda t, r: (t | {"images": t["images"] * 2}, r),
    "N x 7": as_table,
    "N x 7 of float32": lambda t, r: as_table(t, r, np.float32),
    "N x 7 with padding": with_padding,
}


def by_pycocotools(truth, results):
    coco = COCO()
    coco.dataset = copy.deepcopy(truth)
    coco.createIndex()
    run = COCOeval(coco, coco.loadRes(copy.deepcopy(results)), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    return run.stats.tolist()


def by_both_engines(truth, results):
    kernel = refmap.evaluate(refmap.from_coco(truth, results)).metrics
    return [list(kernel.values()), list(reference.evaluate(truth, results).values())]


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_input_that_pycocotools_scores_gets_its_numbers_from_both_engines(change):
    given = change(*scene())
    expected = by_pycocotools(*given)
    assert 0 < min(expected) < max(expected) < 1
    assert by_both_engines(*given) == [pytest.approx(expected, rel=0, abs=1e-12)] * 2


@pytest.mark.parametrize("name", ["ids as floats", "an unlisted category", "difficult and ignore"])
def test_a_json_pair_with_no_protocol_named_gets_pycocotools_numbers(tmp_path, name):
    given, paths = CHANGES[name](*scene()), (tmp_path / "t.json", tmp_path / "d.json")
    for path, document in zip(paths, given, strict=True):
        path.write_text(json.dumps(document))
    ours = list(refmap.evaluate(refmap.load(*paths)).metrics.values())
    assert ours == pytest.approx(by_pycocotools(*given), rel=0, abs=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        converting(bbox=np.array),
        converting(bbox=tuple),
        converting(bbox=lambda box: list(map(str, box)), score=str, iscrowd=str, image_id=str),
        converting(iscrowd=lambda flag: str(bool(flag)).lower()),
        lambda t, r: ({key: t[key] for key in ("images", "annotations")}, tuple(r)),
    ],
)
def test_other_spellings_get_the_numbers_of_the_plain_input_from_both_engines(change):
    expected = pytest.approx(by_pycocotools(*scene()), rel=0, abs=1e-12)
    assert by_both_engines(*change(*scene())) == [expected] * 2


@pytest.mark.parametrize(
    "change",
    [
        converting(category_id=lambda one: one + 0.5),
        converting(image_id=bool),
        converting(score=lambda _: np.float32("nan")),
        converting(score=lambda one: np.array([one, one])),
        converting(bbox=lambda box: np.array(box[:3])),
        lambda t, r: (t, [one | {"category_id": 99} for one in r]),
        lambda t, r: (t, as_table(t, r)[1][:, :6]),
        lambda t, r: (t, as_table(t, r)[1][:, [0, 1, 2, 3, 4, 6, 5]]),
    ],
)
def test_input_without_a_meaning_is_refused_by_both_engines(change):
    given = change(*scene())
    with pytest.raises(refmap.InputError):
        refmap.evaluate(refmap.from_coco(*given))
    with pytest.raises(refmap.InputError):
        reference.evaluate(*given)


def test_padding_is_no_class_and_leaves_the_row_numbers_in_messages_as_they_are():
    truth, table = with_padding(*scene())
    assert refmap.from_coco(truth, table).classes == ("cat", "dog")
    table[12, 5] = np.nan
    with pytest.raises(refmap.InputError, match=r"detections\[12\]: the score nan"):
        refmap.from_coco(truth, table)
