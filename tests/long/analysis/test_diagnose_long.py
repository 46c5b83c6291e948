"""The trials of the quick suite, on many more seeds."""

from dataclasses import replace

import numpy as np
import pytest

import refmap
from tests.analysis.diagnose import garblings, trials
from tests.analysis.diagnose.runs import run

SINGLES = [garble for family in garblings.FAMILIES for garble in family]


@pytest.mark.parametrize("garble", SINGLES, ids=lambda garble: garble.__name__)
def test_one_garbling_is_undone(garble):
    seeds = range(SINGLES.index(garble), 500, 100)
    assert [wrong for seed in seeds if (wrong := trials.not_restored(seed, [garble]))] == []


ESTIMATE_IS_OFF = pytest.mark.xfail(
    strict=True, reason="a shift is an estimate, and its error here moves AP by 0.006"
)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=ESTIMATE_IS_OFF if n == 69 else ()) for n in range(100)]
)
def test_two_garblings_are_undone_as_one_cause(seed):
    assert trials.not_restored(seed, trials.random_pair(seed)) is None


@pytest.mark.parametrize("garble", garblings.ONLY_NAMED, ids=lambda garble: garble.__name__)
def test_what_cannot_be_undone_is_named(garble):
    assert [wrong for seed in range(8) if (wrong := trials.not_named(seed, garble))] == []


@pytest.mark.parametrize("garble", garblings.PARTIAL, ids=lambda garble: garble.__name__)
def test_a_garbling_of_only_some_images_is_undone_there(garble):
    outcomes = (trials.not_restored_on_some_images(seed, garble) for seed in range(6))
    assert list(filter(None, outcomes)) == []


@pytest.mark.parametrize(
    ("move", "garbled", "cause"),
    [
        (lambda x, y, w, h: (x, y, x + w, y + h), 21, "corners-as-sizes"),
        (lambda x, y, w, h: (x, y, x + w, y + h), 63, "corners-as-sizes"),
        (lambda x, y, w, h: (x + w / 2, y + h / 2, w, h), 63, "centre-as-corner"),
    ],
)
def test_a_weak_real_detector_does_not_hide_a_garbling_of_some_images(data, move, garbled, cause):
    """Eight of the 85 images have no hit under any layout, and some garbled ones keep a hit."""
    folder = data / "cartucho-85"
    clean = refmap.load(folder / "ground-truth", folder / "detection-results")
    found = clean.detections
    xywh = np.column_stack([found.box[:, :2], found.box[:, 2:] - found.box[:, :2]])
    chosen = found.image >= len(clean.images) - garbled
    xywh[chosen] = np.column_stack(move(*xywh[chosen].T))
    mixed = replace(clean, detections=replace(found, box=xywh, form="sizes"))
    assert refmap.diagnose(mixed).causes[0].cause == f"{cause}+on-some-images"


def test_at_most_one_bad_model_in_a_hundred_gets_a_false_cause():
    """The manual quotes the count that this prints."""
    wrong = list(filter(None, map(trials.false_causes, range(300))))
    print(f"{len(wrong)} of 300 sound runs got a cause: {wrong}")
    assert len(wrong) <= 3


@pytest.mark.parametrize("published", trials.PUBLISHED, ids=lambda one: one[0])
def test_a_published_run_has_no_cause(data, published):
    assert trials.alarms_on(data, *published) == []


def test_a_split_that_shares_a_few_ids_is_one_cause_without_a_repair():
    (truth, _), (other, results) = run(0, images=12), run(1, images=12)
    ids = [image["id"] for image in truth["images"][:2]] + list(range(9000, 9010))
    table = dict(zip((image["id"] for image in other["images"]), ids, strict=True))
    results = [{**record, "image_id": table[record["image_id"]]} for record in results]
    (cause,) = trials.diagnosed(truth, results).causes
    assert cause.cause == "results-for-unknown-images"
    assert (cause.repaired, cause.changes_detections) == (None, False)
