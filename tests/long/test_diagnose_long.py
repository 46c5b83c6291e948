"""The trials of the quick suite, on many more seeds."""

import pytest

from refmap.analysis.diagnose.diagnose import diagnose
from tests.analysis.diagnose import garblings, trials

SINGLES = [garble for family in garblings.FAMILIES for garble in family]


@pytest.mark.parametrize("garble", SINGLES, ids=lambda garble: garble.__name__)
def test_one_garbling_is_undone(garble):
    seeds = range(SINGLES.index(garble), 500, 100)
    assert [wrong for seed in seeds if (wrong := trials.not_restored(seed, [garble]))] == []


ESTIMATE_IS_OFF = pytest.mark.xfail(
    strict=True, reason="30 images put a border of 42 pixels at 43, which moves AP by 0.004"
)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[ESTIMATE_IS_OFF] * (n == 74)) for n in range(100)]
)
def test_two_garblings_are_undone_as_one_cause(seed):
    assert trials.not_restored(seed, trials.random_pair(seed)) is None


@pytest.mark.parametrize("garble", garblings.ONLY_NAMED, ids=lambda garble: garble.__name__)
def test_what_cannot_be_undone_is_named(garble):
    assert [wrong for seed in range(8) if (wrong := trials.not_named(seed, garble))] == []


def test_no_cause_is_found_for_200_weak_models():
    assert [alarm for weak in trials.weak_runs(200) if (alarm := trials.false_alarm(*weak))] == []


def test_the_published_voc_run_has_no_cause(data):
    folder = data / "voc2007-test"
    assert diagnose((folder / "VOC2007", folder / "dets-yolov2-260ep"), "voc2007").causes == ()
