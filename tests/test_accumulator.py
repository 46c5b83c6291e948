"""The accumulator, against `evaluate` on the same data as COCO files."""

import json
import pickle
import pickletools
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from refmap.accumulator import Accumulator
from refmap.api import evaluate
from refmap.exceptions import InputError
from refmap.formats.load import load
from refmap.protocols import PROTOCOLS

CLASSES = {1: "cat", 2: "dog", 5: "never seen"}
TRUTH = {"boxes": [[0, 0, 10, 10]], "labels": [1]}
HIT, MISS = {**TRUTH, "scores": [0.5]}, {"boxes": [[50, 50, 60, 60]], "labels": [1], "scores": [1]}

WORKER = """
import pickle, sys
from refmap.accumulator import Accumulator
classes, shard = pickle.load(sys.stdin.buffer)
accumulator = Accumulator(classes=classes, box_format="xywh")
for detections, truths in shard:
    accumulator.update([detections], [truths])
assert "torch" not in sys.modules
pickle.dump(accumulator, sys.stdout.buffer)
"""


def images(ids):
    """For each id, its detections and truths as `xywh`. There are only three scores."""
    rng = random.Random(0)

    def boxes(count):
        rows = [[rng.randrange(4), 0, rng.randint(3, 6), 20] for _ in range(count)]
        return {"boxes": [[v * 7.1 for v in row] for row in rows]} | {
            "labels": rng.choices([1, 2], k=count)
        }

    pairs = []
    for one in ids:
        found, there = rng.randrange(7), rng.randrange(4)
        detections = {**boxes(found), "scores": rng.choices([0.25, 0.5, 0.75], k=found)}
        crowds = rng.choices([0, 1], [9, 1], k=there)
        areas = rng.choices([900, 2000, 10_000], k=there)
        pairs.append(
            (detections, {**boxes(there), "iscrowd": crowds, "area": areas, "image_id": one})
        )
    return pairs


def from_files(pairs, folder):
    names = {"boxes": "bbox", "labels": "category_id", "scores": "score"}

    def records(side):
        return [
            {names.get(key, key): pair[side][key][n] for key in pair[side] if key != "image_id"}
            | {"image_id": pair[1]["image_id"]}
            for pair in pairs
            for n in range(len(pair[side]["labels"]))
        ]

    truth = {
        "images": [{"id": truths["image_id"]} for _, truths in pairs],
        "categories": [{"id": label, "name": name} for label, name in CLASSES.items()],
        "annotations": [{**record, "id": n} for n, record in enumerate(records(1), start=1)],
    }
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "detections.json").write_text(json.dumps(records(0)))
    return evaluate(load(folder / "truth.json", folder / "detections.json"))


def filled(pairs, **options):
    accumulator = Accumulator(**options)
    accumulator.update([pair[0] for pair in pairs], [pair[1] for pair in pairs])
    return accumulator


def notices(result):
    return {notice.code: notice.message for notice in result.notices}


@pytest.mark.slow
def test_shards_from_separate_processes_equal_the_files_ties_included(tmp_path):
    pairs = images(random.Random(1).sample(range(1000), 40))
    padded = pairs + pairs[:2]  # as a distributed sampler fills three shards
    shards = [
        subprocess.run(
            [sys.executable, "-c", WORKER],
            input=pickle.dumps((CLASSES, padded[rank::3])),
            capture_output=True,
            check=True,
        ).stdout
        for rank in (2, 0, 1)
    ]
    first, *rest = map(pickle.loads, shards)
    first.merge(*rest)
    result, expected = first.compute(), from_files(pairs, tmp_path)
    assert result.tables == expected.tables
    assert result.metrics == expected.metrics
    assert notices(result)["repeated-images"].startswith("2 images came more than once")
    # The test has teeth only if the order of the images matters on this data.
    unordered = [(found, {**truths, "image_id": None}) for found, truths in pairs]
    in_arrival_order = filled(unordered, classes=CLASSES, box_format="xywh").compute()
    assert in_arrival_order.metrics["AP"] != result.metrics["AP"]


@pytest.mark.parametrize("kind", [int, str])
def test_batching_sharding_and_merge_order_leave_the_result_as_it_is(kind, tmp_path):
    pairs = images(map(kind, range(25)))
    expected, options = from_files(pairs, tmp_path), {"classes": CLASSES, "box_format": "xywh"}
    for seed in range(5):
        rng = random.Random(seed)
        arrivals = rng.sample(pairs + rng.choices(pairs, k=seed), 25 + seed)
        shards = [Accumulator(**options) for _ in range(4)]
        while batch := [arrivals.pop() for _ in range(min(len(arrivals), rng.randint(1, 6)))]:
            rng.choice(shards).update(*zip(*batch, strict=True))
        while len(shards) > 1:
            other = shards.pop(rng.randrange(len(shards)))
            rng.choice(shards).merge(other)
        assert shards[0].compute().tables == expected.tables


def test_without_ids_every_image_counts_in_order_of_arrival():
    first, second = filled([(HIT, TRUTH)], protocol="voc2012"), Accumulator("voc2012")
    second.update([MISS, HIT], [TRUTH, TRUTH])
    first.merge(second)
    # Miss, hit, hit among three truths: the envelope is 2/3 up to recall 2/3.
    assert first.compute().metrics["AP"] == pytest.approx(4 / 9)
    assert (repr(first), repr(second)) == ("Accumulator(3 images)", "Accumulator(2 images)")


def test_a_repeat_with_other_detections_is_reported_and_settled_whatever_the_order():
    results = []
    for found in [HIT, MISS, HIT], [MISS, HIT, HIT], [HIT, HIT, MISS]:
        accumulator = Accumulator()
        accumulator.update(found, [TRUTH] * 3, image_ids=[7] * 3)
        results.append(accumulator.compute())
        assert "detections differed for 1 of them (7)" in notices(results[-1])["repeated-images"]
    assert results[0].metrics == results[1].metrics == results[2].metrics


@pytest.mark.parametrize(
    ("batch", "ids", "message"),
    [
        (([TRUTH, TRUTH], [HIT, HIT]), [2, 3], "swapped"),
        (([HIT, {**HIT, "scores": []}], [TRUTH, TRUTH]), [2, 3], r"detections\[1\]\['scores'\]"),
        (([HIT, HIT], [TRUTH, {**TRUTH, "labels": [2]}]), [2, 1], "1 came twice.*'labels'"),
        (([HIT, HIT], [TRUTH, {**TRUTH, "iscrowd": [1]}]), [2, 2], "2 came twice.*'iscrowd'"),
        (([HIT], [{**TRUTH, "labels": ["cat"]}]), [2], "by class name and others by number"),
        (([HIT], [TRUTH]), None, "another no id"),
        (([HIT], [TRUTH]), ["1"], "another the id '1'"),
    ],
)
def test_a_refused_batch_changes_nothing(batch, ids, message):
    accumulator = filled([(HIT, {**TRUTH, "image_id": 1})])
    before = pickle.dumps(accumulator)
    with pytest.raises(InputError, match=message):
        accumulator.update(*batch, image_ids=ids)
    assert pickle.dumps(accumulator) == before


def test_a_refused_merge_changes_nothing():
    accumulator, fine = (filled([(HIT, {**TRUTH, "image_id": one})]) for one in (1, 2))
    before = pickle.dumps(accumulator)
    for other, message in [
        (accumulator, "into itself"),
        ([fine], "of type list"),
        (Accumulator(iou=0.5), "differ in protocol"),
        (Accumulator(classes=CLASSES), "differ in classes"),
        (Accumulator(box_format="xywh"), "differ in box_format"),
        (filled([(HIT, {**TRUTH, "image_id": 1, "area": [3]})]), "came twice"),
    ]:
        with pytest.raises(InputError, match=message):
            accumulator.merge(fine, other)
        assert pickle.dumps(accumulator) == before


def test_the_accumulator_keeps_its_own_copy():
    found = {key: np.array(value, dtype=float) for key, value in HIT.items()}
    accumulator = filled([(found, TRUTH)])
    found["boxes"] += 100
    accumulator.compute().dataset.detections.box[:] = 0
    assert accumulator.compute().metrics["AP"] == 1


def test_reset_forgets_the_images_and_their_repeats():
    accumulator = filled([(MISS, {**TRUTH, "image_id": 1})] * 2)
    accumulator.reset()
    assert set(accumulator.compute().metrics.values()) == {None}
    accumulator.update([HIT], [TRUTH])
    result = accumulator.compute()
    assert (result.metrics["AP"], result.notices) == (1, ())


def test_the_metrics_are_plain_floats_or_none():
    metrics = filled([(HIT, TRUTH)]).compute().metrics
    assert type(metrics) is dict
    assert {type(value) for value in metrics.values()} == {float, type(None)}


def test_a_pickle_names_no_class_but_the_accumulator():
    accumulator = filled([({**HIT, "labels": ["cat"]}, {**TRUTH, "labels": np.array(["cat"])})])
    stored = pickle.dumps(accumulator, protocol=3)
    named = {value for code, value, _ in pickletools.genops(stored) if code.name == "GLOBAL"}
    assert named == {"refmap.accumulator Accumulator"}
    assert pickle.loads(stored).compute().per_class["cat"]["AP"] == 1


def test_an_attribute_that_the_caller_set_survives_pickling():
    accumulator = Accumulator()
    accumulator.epoch = 3
    assert pickle.loads(pickle.dumps(accumulator)).epoch == 3


def test_every_named_protocol_survives_pickling():
    for name in PROTOCOLS:
        restored = pickle.loads(pickle.dumps(Accumulator(name)))
        assert restored._protocols == [PROTOCOLS[name].protocol]


def test_a_pickle_of_a_later_version_is_refused():
    with pytest.raises(InputError, match=r"version 3.*upgrade refmap"):
        Accumulator().__setstate__({"version": 3})


def test_accumulators_of_version_1_compute_go_on_and_are_stored_anew():
    """The sample was pickled by the second release; `test_promises.py` has one of the first."""
    sample = Path(__file__).parent / "compatibility" / "samples" / "accumulators-1.pickle"
    old = pickle.loads(pickle.dumps(pickle.loads(sample.read_bytes())))
    # Of two masks, the better scored is exact, and the other has IoU 1/2.
    masks = old["masks"].compute()
    assert masks.per_class["cat"]["AP"] == pytest.approx((1 + 9 * 51 / 101) / 10)
    assert "repeated-images" in notices(masks)
    assert old["poses"].compute().metrics["AP"] == 1
    # One of two boxes was found. With a third that is found, recall reaches 67 of the 101 levels.
    new, box = Accumulator(iou=0.5, box_format="cxcywh"), {"boxes": [[5, 5, 9, 9]], "labels": [0]}
    new.update([box | {"scores": [1]}], [box], image_ids=["c"])
    new.merge(old["boxes"])
    assert new.compute().metrics["AP"] == pytest.approx(67 / 101)
