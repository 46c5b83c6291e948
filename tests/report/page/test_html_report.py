"""``refmap.html_report``. Expected values are derived where the files are written."""

import re
from dataclasses import replace

import pytest

import refmap
from tests.kernel.support import BOX, refusal
from tests.report.page.support import without_slow_parts
from tests.report.samples import markup_of, section, text, write_flawed, write_second_model
from tests.scenes import scene


@pytest.fixture(autouse=True)
def quickly():
    with without_slow_parts():
        yield


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    truth, first = write_flawed(folder := tmp_path_factory.mktemp("models"))
    return refmap.load(truth, first), refmap.load(truth, write_second_model(folder))


def test_a_result_gives_the_page_of_its_dataset_and_the_file_holds_it(models, tmp_path):
    page = refmap.html_report(models[0], "voc2012", resamples=0, path=tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes() == page.encode()
    assert refmap.html_report(refmap.evaluate(models[0], "voc2012"), resamples=0) == page
    assert "AP 0.710000" in section(page, "metrics")
    assert not re.search(r"--[a-z]|refmap (explain|plot|report)", text(page.partition("<body>")[2]))


def test_the_page_says_why_its_protocol_was_chosen(models):
    assert "chosen because nothing in the files" in refmap.html_report(models[0], resamples=0)
    assert "It was asked for" in refmap.html_report(models[0], "coco", resamples=0)


def test_a_result_of_pooled_classes_is_reported(models):
    pooled = replace(refmap.get_protocol("voc2012"), classes=("lost",), class_agnostic=True)
    page = refmap.html_report(refmap.evaluate(models[0], pooled), resamples=0)
    assert "AP 0.250000" in section(page, "metrics")


def test_data_that_a_protocol_has_altered_is_not_scored_under_the_others(models):
    result = refmap.evaluate(models[0], "ultralytics")
    page = refmap.html_report(result, resamples=0)
    assert "make the page from the dataset" in section(page, "protocols")
    assert f"P {result.yolo_table.metrics['P']:.4f}" in section(page, "metrics")


def test_the_slices_of_one_model_are_listed(models):
    page = refmap.html_report(models[0], "voc2012", slice={1: "day"}, resamples=0)
    assert "day 1 5 1.0000" in section(page, "slices")  # at IoU 0.5 the first image has no error


def test_datasets_results_and_a_comparison_give_one_page(models):
    page = refmap.html_report(models[0], "voc2012", against=models[1], resamples=19)
    a, b = (refmap.evaluate(one, "voc2012") for one in models)
    assert refmap.html_report(a, against=b, resamples=19) == page
    assert refmap.html_report(refmap.diff(*models, "voc2012", resamples=19)) == page


def test_a_changed_image_marks_its_won_and_lost_objects_on_both_sides(models):
    page = refmap.html_report(models[0], "voc2012", against=models[1], resamples=19)
    assert "B wins 3 objects that A misses, and loses 2 that A finds" in section(page, "images")
    images = re.findall("<article.*?</article>", markup_of(page, "images"), re.DOTALL)
    assert len(images) == 4
    assert text(images[0]).startswith("Image 2: 1 won, 1 lost")
    assert text(images[0]).endswith(
        "+ won lost (score 0.75) \N{MINUS SIGN} lost good (score 0.612)"
    )
    a, b = (
        dict(re.findall(r'<path class="(\w+)" d="(.*?)"', side))
        for side in re.findall("<svg.*?</svg>", images[0], re.DOTALL)
    )
    # Each model's detection lies exactly on the object that only it finds.
    assert a["true"] == a["lost"] == b["lost"] != a["won"] == b["won"] == b["true"]


def test_equal_models_have_no_changed_image(models):
    page = refmap.html_report(models[0], "voc2012", against=models[0], resamples=19)
    assert "No image differs" in section(page, "images")
    assert "do not tell A and B apart" in section(page, "verdict")


def test_an_image_and_a_class_that_only_one_model_knows_are_shown():
    a = scene(([BOX], [[*BOX, 0, 0.9]]))
    b = scene(([BOX], [[*BOX, 0, 0.9]]), ([], [[*BOX, 1, 0.95]]))
    for first, second, counts in (a, b, "A: 0 .* B: 1 "), (b, a, "A: 1 .* B: 0 "):
        page = refmap.html_report(first, "voc2012", against=second, resamples=19)
        assert re.search(f"Image 2: 0 won, 0 lost {counts}", section(page, "images"))


def test_an_argument_that_would_have_no_effect_is_refused(models):
    result = refmap.evaluate(models[0])
    assert "a result has its own" in refusal(refmap.html_report, result, "voc2007")
    assert "add against=..." in refusal(refmap.html_report, models[0], metric="AP50")
    found = refmap.diff(*models, "voc2012", resamples=19)
    assert "give it to refmap.diff" in refusal(refmap.html_report, found, slice="folder")
    assert "pass what refmap.load" in refusal(refmap.html_report, "truth.json")


@pytest.mark.parametrize(
    "change", [{"pooled_curve": True}, {"mean_over_images": True}, {"mistakes": ("pools-images",)}]
)
def test_a_protocol_that_cannot_be_split_by_class_is_refused(models, change):
    protocol, (convention,) = replace(refmap.get_protocol("voc2012"), **change), change
    result = refmap.evaluate(models[0], protocol)
    for message in (
        refusal(refmap.html_report, result),
        refusal(refmap.html_report, models[0], protocol, against=models[1]),
        refusal(refmap.explain, result),
    ):
        assert f"set the convention {convention} to" in message
