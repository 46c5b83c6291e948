"""Each sentence of the page, held to the data that it speaks of.

Expected values are derived beside each scene, or recounted from the public analyses.
"""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import refmap
from refmap.analysis.explain.operating_points import short_threshold
from refmap.conventions import Protocol
from refmap.protocols import COCO, VOC2012
from tests.analysis.any_evaluation import evaluations
from tests.kernel.support import BOX, ELSEWHERE, result_of
from tests.report.page.support import without_slow_parts
from tests.report.samples import markup_of, section, text
from tests.scenes import scene

DASH = "\N{EN DASH}"
SUBJECTS = {
    "Poorly placed detections": "localisation",
    "Wrong classes": "class",
    "Detections that are both poorly placed and of the wrong class": "both",
    "Duplicates": "duplicate",
    "Detections on the background": "background",
    "Missed objects": "missed",
    "Every object is missed": "missed",
    "A loose fit": "loose fit",
}


def page_of(dataset, protocol=VOC2012, **conventions):
    with without_slow_parts():
        return refmap.html_report(dataset, replace(protocol, **conventions), resamples=0)


def costs(page):
    return re.findall("<li>(.*?)<span", markup_of(page, "costs"), re.DOTALL)


def cards(page):
    found = re.findall("<details.*?</details>", page, re.DOTALL)
    return {re.search("<bdi>(.*?)<", card)[1]: card for card in found}


def why(page, name):
    return text(re.search(r"AP \S+ (.*?)</summary>", cards(page)[name])[1])


def table_rows(page):
    rows = re.findall("<tr>(.*?)</tr>", markup_of(page, "classes"), re.DOTALL)[1:]
    return [[text(cell) for cell in re.split("</t[hd]>", row)] for row in rows]


def box(n, label):
    return [20 * n, 0, 20 * n + 10, 10, label]


def losses(result):
    """Each class's loss to each kind, from `explain` and `analyse_errors`."""
    errors, table = refmap.analyse_errors(result), {}
    for one in refmap.explain(result, top=0).classes:
        own = errors.per_class[one.name]
        table[one.name] = {kind: float(own[kind].gain or 0) for kind in errors.kinds}
        if own["missed"].count == one.counted_truths > 0:
            table[one.name]["missed"] = 1
        table[one.name]["loose fit"] = float(
            (one.ap or 0) - (result.per_class[one.name]["AP"] or 0)
        )
    return table


def greatest(values):
    return [key for key, value in values.items() if value > max(max(values.values()) - 1e-9, 1e-9)]


def assert_sentences_hold(page, result):
    errors, lost = refmap.analyse_errors(result), losses(result)
    assert not re.search(r"\b(None|nan)\b|\w\.\.|[.:] \.", text(markup_of(page, "why")))
    for item in costs(page):
        subject = re.match(r"<b>(.*?)( costs? |\.)", item)[1]
        if (kind := SUBJECTS.get(subject)) is None:
            continue
        if kind in errors.kinds:
            assert f"</b> {errors.kinds[kind].count:,} " in item
        if stated := re.search(r"costs? (\d\.\d+) of", item):
            loose = (errors.ap or 0) - result.metrics["AP"]
            gain = errors.kinds[kind].gain if kind in errors.kinds else loose
            assert stated[1] == f"{float(gain):.4f}"
        if len(lost) > 1:
            leaders = greatest({name: own[kind] for name, own in lost.items()})
            assert re.findall("<bdi>(.*?)<", item) == leaders[:3]
            assert (f"{len(leaders)} classes tie" in item) == (len(leaders) > 1)
    rows = table_rows(page)
    assert sorted(row[0] for row in rows) == sorted(result.dataset.classes)
    aps = [result.per_class[row[0]]["AP"] for row in rows]
    assert (order := [2 if ap is None else ap for ap in aps]) == sorted(order)
    points = refmap.operating_points(result)
    for name, ap, _, costliest, objects, *_, threshold, _, _ in rows:
        named = costliest.replace("max detections", "missed")
        assert named == (", ".join(greatest(lost[name])) or DASH)
        if objects == "0":
            assert ("left out of the mean" in why(page, name)) == (ap == DASH)
        for subject, amount in re.findall(r"([A-Z][a-z ]+) costs? (\d\.\d+) of", why(page, name)):
            assert amount == f"{lost[name][SUBJECTS[subject]]:.4f}"
        if best := points.best_per_class[name]:
            again = refmap.operating_points(result, score=float(threshold)).per_class[name]
            assert replace(again, score=best.score) == best
    if "kind of error, fixed alone, raises it" in section(page, "costs"):
        shown = {kind for s, kind in SUBJECTS.items() if f"<b>{s}" in markup_of(page, "costs")}
        assert {kind for kind, cost in errors.kinds.items() if (cost.gain or 0) > 1e-9} <= shown


@pytest.mark.slow
@given(evaluations)
def test_every_sentence_holds_under_any_conventions(evaluation):
    dataset, protocol = evaluation[0].dataset, replace(evaluation[0].protocol, classes=None)
    assert_sentences_hold(page_of(dataset, protocol), refmap.evaluate(dataset, protocol))


@pytest.mark.slow
def test_every_sentence_holds_on_cocos_sample_results(data):
    files = "instances_val2014_100.json", "instances_val2014_fakebbox100_results.json"
    dataset = refmap.load(*(data / "coco-val2014-100" / name for name in files))
    page = page_of(dataset, COCO)
    assert_sentences_hold(page, refmap.evaluate(dataset))
    # Each has one object, and no detection lies on it.
    assert "2 classes tie for losing most: umbrella, pizza." in section(page, "costs")


@pytest.mark.parametrize("rule", ["skip", "zero", "zero-if-detected"])
def test_a_class_with_every_object_missed_loses_more_than_one_with_half_missed(rule):
    images = ([box(0, 0), box(1, 0), box(2, 1)], [[*box(0, 0), 0.9]])
    page = page_of(scene(images), class_without_truth=rule)
    assert text(costs(page)[0]).endswith("The class that loses most is 1.")
    assert "Every object is missed: 1 object has no detection" in why(page, "1")


def test_a_tie_between_confusions_is_called_a_tie():
    truths = [box(n, 0) for n in range(5)]
    found = [[*box(n, label), 0.5] for n, label in enumerate([1, 1, 2, 2, 3])]
    page = page_of(scene((truths, found)))
    assert "2 cases tie as the most common (2 times each)" in section(page, "costs")
    assert "5 of its objects are detected as “1” (2), “2” (2) and “3” (1)." in why(page, "0")
    alone = page_of(scene((truths, found[1:])))
    assert "The most common case is “0” detected as “2” (2 times)" in section(alone, "costs")


def test_two_errors_that_cost_a_class_the_same_are_both_named():
    # A false positive, then one of two objects: either fix doubles an AP of 1/4.
    page = page_of(scene(([box(0, 0), box(1, 0)], [[*ELSEWHERE, 0, 0.9], [*box(0, 0), 0.8]])))
    assert table_rows(page)[0][3] == "background, missed"
    assert why(page, "0").count("cost 0.2500 of AP") == 2


@pytest.mark.parametrize(
    ("rule", "wording", "fates", "cost"),
    [
        ("skip", f"has no AP ({DASH}), and is left out", ["left out", "left out"], None),
        ("zero", "counts as 0 in the mean.", ["counts as 0", "counts as 0"], "0.6667"),
        ("zero-if-detected", "if it has a detection", ["counts as 0", "left out"], "0.5000"),
    ],
)
def test_a_class_without_objects_is_described_as_the_protocol_treats_it(rule, wording, fates, cost):
    dataset = scene(([BOX], [[*BOX, 0, 0.9], [*ELSEWHERE, 1, 0.5]]), classes=3)
    page = page_of(dataset, class_without_truth=rule)
    assert wording in section(page, "classes")
    assert all(fate in why(page, name) for name, fate in zip("12", fates, strict=True))
    stated = re.search(r"no object to find cost (\S+) of AP", section(page, "costs"))
    assert (stated and stated[1]) == cost


@pytest.mark.parametrize(("height", "strict", "cost"), [(5.6, 0.6, 0.8), (8.7, 0.9, 0.2)])
def test_the_card_of_a_loose_fit_shows_where_the_fit_fails(height, strict, cost):
    loose = [0, 0, 10, height, 0, 0.9]
    page = page_of(scene(([BOX], [loose]), ([BOX], [loose])), COCO)
    card = cards(page)["0"]
    fall = f"from 1.0000 at IoU 0.5 to 0.0000 at {strict}"
    assert why(page, "0") == f"A loose fit costs {cost:.4f} of AP, which falls {fall}."
    assert (
        text(re.search("<tbody>(.*?)</table>", card, re.DOTALL)[1])
        == f"loose fit {DASH} {cost:.4f}"
    )
    bars = [float(one) > 50 for one in re.findall(r'<rect[^>]* height="(\S+)"', card)]
    assert bars == [at < strict for at in COCO.thresholds]
    assert f"At {strict} (orange), the class loses 2 true positives" in text(card)
    assert text(card).count(f"1 true positive lost at IoU {strict}") == 2
    assert card.count('<path class="object"') == card.count('<path class="false"') == 2


def test_a_loose_fit_under_match_once_shows_the_matches_that_were_scored():
    # The box of IoU 0.6 comes first and keeps the object, although the exact one follows.
    dataset = scene(([BOX], [[0, 0, 10, 6, 0, 0.9], [*BOX, 0, 0.1]]))
    page = page_of(dataset, Protocol(), thresholds=(0.5, 0.75), match_once=True)
    assert "Image 1: 1 true positive lost at IoU 0.75" in text(cards(page)["0"])


def test_objects_beyond_max_detections_are_not_blamed_on_the_model():
    truths = [box(n, 0) for n in range(4)]
    page = page_of(scene((truths, [[*one, 0.9] for one in truths])), caps=(1,))
    assert [text(one).split(".")[0] for one in costs(page)] == ["Max detections cost 0"]
    assert table_rows(page)[0][3] == "max detections"
    assert "No other kind of error" not in section(page, "costs")


def test_both_confusion_matrices_hold_every_count():
    truths = [box(n, n % 9) for n in range(30)]
    dataset = scene((truths, [[*box(n, n * n % 9), 0.9] for n in range(25)]))
    confusion = markup_of(page_of(dataset), "confusion")
    wide, narrow = re.findall('<table class="matrix.*?</table>', confusion, re.DOTALL)
    expected = Counter((n * n % 9, n % 9) for n in range(25)) + Counter(
        (9, n % 9) for n in range(25, 30)
    )
    rows = [re.findall(r"<td[^>]*>(\d*)<", row) for row in wide.split("<tr>")[2:]]
    assert {
        (i, k): int(n) for i, row in enumerate(rows) for k, n in enumerate(row) if n
    } == expected
    assert sum(map(int, re.findall(r">(\d+)</td>", narrow))) == 30
    assert "3 others" in narrow


@pytest.mark.parametrize(
    ("best", "next_lower", "shown"),
    [(0.87654, 0.5, 0.876), (0.87654, 0.8762, 0.8765), (-1.2345, -2, -1.24), (0.3, 0.1, 0.3)],
)
def test_a_threshold_is_rounded_down_but_never_onto_the_next_score(best, next_lower, shown):
    result = result_of(scene(([BOX], [[*BOX, 0, best], [*ELSEWHERE, 0, next_lower]])))
    point = refmap.operating_points(result).best
    assert short_threshold(point, np.array([best, next_lower]), result.protocol) == shown
