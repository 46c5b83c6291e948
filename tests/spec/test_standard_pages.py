"""The worked examples on the pages of VOC and COCO are what the two standards compute.

Each example is read from its page's first two tables, so a page cannot drift from its figures.
"""

import json
import re
from fractions import Fraction

import pytest

from docs._ext.trace import ROOT
from refmap.standards import coco, voc

PAGES = {name: (ROOT / f"spec/{name}.md").read_text("utf-8") for name in ("voc", "coco")}
OUTCOMES = {(True,): "true positive", (False,): "false positive", (): "ignored"}


def table(page, header):
    """The rows, as lists of cells, of the table whose header begins with this text."""
    text = PAGES[page].partition(f"| {header}")[2].partition("\n\n")[0]
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in text.split("\n")[2:]]
    assert rows
    return rows


def box(text):
    return tuple(json.loads(f"[{text[1:-1]}]"))


def is_written_as(text, value):
    """Whether a figure is this value: exactly if it is a fraction, or else to three decimals."""
    if value is None:
        return text == "undefined"
    return float(Fraction(text)) == (value if "/" in text else round(value, 3))


def outcomes(hits_of, detections):
    """Each detection's outcome, from what it adds to the hits of those ranked before it."""
    hits = [hits_of(detections[:k]) for k in range(len(detections) + 1)]
    return [OUTCOMES[tuple(hits[k + 1][len(hits[k]) :])] for k in range(len(detections))]


def assert_curve(page, precision, recall):
    rows = table(page, "detection | precision")
    for (_, *written), *values in zip(rows, precision, recall, strict=True):
        assert all(map(is_written_as, written, values))


def test_the_example_of_voc():
    rows = table("voc", "object | box")
    objects = {name: voc.GroundTruth(1, box(b), flag == "yes") for name, b, flag in rows}
    found = [voc.Detection(1, box(b), float(s)) for _, b, s in table("voc", "detection | box")]

    def hits_of(detections):
        return voc.match(list(objects.values()), detections, 0.5)

    rows = table("voc", "detection | best object")
    assert [row[3] for row in rows] == outcomes(hits_of, found)
    for (_, best, written, *_), detection in zip(rows, found, strict=True):
        ious = {name: voc.iou(detection.box, obj.box) for name, obj in objects.items()}
        assert best == max(ious, key=ious.get)
        assert is_written_as(written, ious[best])
    assert f"IoU of {voc.iou(found[1].box, objects['B'].box):.3f} with B" in PAGES["voc"]

    curve = voc.precision_recall(hits_of(found), positives=4)
    assert_curve("voc", *curve)
    aps = [voc.average_precision(*curve, eleven_point=eleven) for eleven in (False, True)]
    assert re.findall(r"= \*\*([\d.]+)\*\*", PAGES["voc"]) == [str(round(ap, 3)) for ap in aps]


def test_the_example_of_coco():
    rows = table("coco", "object | box")
    named = {n: coco.GroundTruth(1, box(b), float(area), flag == "1") for n, b, area, flag in rows}
    objects = list(named.values())
    found = [coco.Detection(1, box(b), float(s)) for _, b, s in table("coco", "detection | box")]

    pairs = coco.pair_up(found, objects)
    ious = {(str(k), n): pairs[d][obj] for k, d in enumerate(found, 1) for n, obj in named.items()}
    written = {(k, name): float(iou) for k, name, iou in table("coco", "detection | object")}
    assert written == {pair: round(iou, 3) for pair, iou in ious.items() if iou > 0}

    settings = [(at, areas) for areas in (coco.ALL, coco.SMALL) for at in (0.5, 0.75)]
    for column, setting in enumerate(settings, start=1):
        written = [row[column].partition(" (")[0] for row in table("coco", "detection | all")]
        assert written == outcomes(
            lambda ranked, setting=setting: coco.match(coco.pair_up(ranked, objects), *setting),
            found,
        )

    curve = coco.precision_recall(coco.match(pairs, 0.5), positives=4)
    assert_curve("coco", *curve)
    assert f"= **{coco.average_precision(*curve):.3f}**" in PAGES["coco"]

    rows = table("coco", "metric")
    assert [row[0] for row in rows] == list(coco.METRICS)
    for name, kind, thresholds, area_range, max_detections, example in rows:
        metric = coco.Metric(
            "AP" if kind == "AP" else "AR",
            coco.IOU_THRESHOLDS if thresholds == "all ten" else (float(thresholds),),
            getattr(coco, area_range.upper()),
            int(max_detections),
        )
        assert metric == coco.METRICS[name]
        assert is_written_as(example, coco.evaluate_category(objects, found, metric)), name


def test_the_pages_give_the_last_bits_of_the_thresholds_and_levels():
    voc_page, coco_page = (" ".join(page.replace("*", "").split()) for page in PAGES.values())
    assert ", ".join(map(repr, coco.IOU_THRESHOLDS)) in coco_page
    *most, last = [i for i, level in enumerate(coco.RECALL_LEVELS) if level != i / 100]
    assert f"{', '.join(map(str, most))} and {last}" in coco_page
    *most, last = [level for i, level in enumerate(voc.RECALL_LEVELS) if level != i / 10]
    assert f"{', '.join(map(str, most))} and {last}" in voc_page


@pytest.mark.parametrize(("page", "standard"), [("voc", voc), ("coco", coco)])
def test_the_request_on_a_page_has_the_answer_below_it(page, standard):
    request, answer = map(json.loads, re.findall(r"```json\n(.*?)```", PAGES[page], re.DOTALL))
    assert standard.evaluate(request["truth"], request["detections"]) == pytest.approx(answer)


@pytest.mark.parametrize(("page", "other"), [("voc", "COCO|crowd"), ("coco", "VOC|difficult")])
def test_a_page_has_no_word_of_another_benchmark(page, other):
    assert not re.search(f"{other}|LVIS|YOLO|Open Images|DOTA", PAGES[page], re.IGNORECASE)
