"""VOC annotations, result files and image sets. Expected values are read off the inputs."""

import pytest

from refmap.formats.load import load
from tests.formats.samples import detections, notices, refusal, truths, voc, voc_object

CAT = ("a", "cat", 10, 20, 40, 60)
PART = voc_object("head", (1, 2, 3, 4)).replace("object", "part")
ATTRIBUTE = "<attributes><attribute><name>rotation</name></attribute></attributes>"


@pytest.mark.parametrize(
    "xml",
    [
        voc(voc_object()),
        voc(voc_object(more="<difficult/>")),
        voc(voc_object(more="<difficult> false </difficult>")),
        voc(voc_object(more=PART + ATTRIBUTE)),
        voc(voc_object("\n cat ", (" 10.0 ", "2e1", "40", "60\n"))),
        voc(voc_object(), size=(0, 0)),
        voc(voc_object(), size=("", "")),
        voc(voc_object(), more="<filename>other.jpg</filename><owner><name>x</name></owner>"),
        "\ufeff" + voc(voc_object()).replace("\n", "\r\n"),
        '\n<?xml version="1.0"?>' + voc(voc_object()),
        voc(voc_object()).encode("utf-16"),
    ],
)
def test_xml_as_tools_write_it_gives_the_clean_rows(files, xml):
    files({"t/a.XML": xml, "t/b.xml": voc(), "t/._a.xml": b"\0", "t/classes.txt": "cat", "d": None})
    dataset = load("t", "d")
    assert (dataset.images, truths(dataset)) == (("a", "b"), [CAT])
    assert dataset.truths.difficult.tolist() == [False]


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (voc(voc_object())[:-30], "truncated"),
        ("", "truncated or empty"),
        ("<annotations/>", "not <annotation>"),
        (voc(voc_object("R&D")), "not readable XML"),
        (voc(voc_object(), voc_object("")), "object 2: it has no <name>"),
        (voc(f"<object><name>cat</name>{PART}</object>"), "object 1: it has no <bndbox>"),
        (voc(voc_object(box=(1, 2, "", 4))), "no <xmax>"),
        (voc(voc_object(box=(1, 2, "3,5", 4))), "'3,5' is not a number"),
        (voc(voc_object(box=(1, 2, "nan", 4))), "not finite"),
        (voc(voc_object(), voc_object(box=(5, 2, 3, 4))), "object 2: the box [5.0, 2.0, 3.0, 4.0]"),
        (voc(voc_object(more="<difficult>maybe</difficult>")), "write 0 or 1"),
    ],
)
def test_meaningless_xml_is_refused_with_its_file_and_cause(files, xml, cause):
    files({"t/a.xml": xml, "d": None})
    message = refusal("t", "d")
    assert "a.xml: " in message
    assert cause in message


@pytest.mark.parametrize("prefix", ["comp4_det_test_", "comp4_1f-2e_det_test_", "det_val_"])
def test_a_result_file_names_its_class(files, prefix):
    files({"t/a b.xml": voc(voc_object("stop_sign"))})
    files({f"d/{prefix}stop_sign.txt": "a b .88 1 2 3 4\r\n\r\n", f"d/{prefix}dog.txt": ""})
    assert detections(load("t", "d")) == [("a b", "stop_sign", 1, 2, 3, 4, 0.88)]


@pytest.mark.parametrize(
    "end",
    [
        "<angle>{}</angle></bndbox>",
        "</bndbox><attributes><attribute><name>rotation</name><value>{}</value></attribute>"
        "</attributes>",
    ],
)
def test_a_turned_box_is_refused_and_an_angle_of_zero_is_not(files, end):
    for folder, angle in ("upright", 0.0), ("turned", 30.0):
        files({f"{folder}/a.xml": voc(voc_object().replace("</bndbox>", end.format(angle)))})
    files({"d": None})
    assert truths(load("upright", "d")) == [CAT]
    assert "turned by an angle" in refusal("turned", "d")


def test_two_runs_in_one_folder_are_refused(files):
    files({"t/a.xml": voc(), "d/comp3_det_test_cat.txt": "", "d/comp4_det_test_cat.txt": ""})
    assert "same class" in refusal("t", "d")


def test_swapped_voc_arguments_and_results_without_scores_are_named(files):
    files({"t/a.xml": voc(voc_object()), "d/comp4_det_test_cat.txt": "a 10 20 40 60"})
    assert "swapped" in refusal("d", "t")
    assert "swapped" in refusal("t", "t")
    assert "cat.txt:1: a detection needs a score" in refusal("t", "d")


@pytest.fixture
def devkit(files):
    files({f"VOC/Annotations/{name}.xml": voc(voc_object()) for name in "abc"})
    files({"VOC/ImageSets/Main/test.txt": "c\na\n", "VOC/ImageSets/Main/train.txt": "b\n"})
    files({"d/comp4_det_test_cat.txt": "a 0.5 10 20 40 60", "text/a.txt": "cat 0.5 10 20 40 60"})


@pytest.mark.usefixtures("devkit")
@pytest.mark.parametrize("truth", ["VOC", "VOC/Annotations"])
def test_result_files_are_scored_on_the_image_set_that_they_name(truth):
    dataset = load(truth, "d")
    assert (dataset.images, dataset.sources[-1].role) == (("a", "c"), "image-set")


@pytest.mark.usefixtures("devkit")
def test_the_image_set_that_holds_the_detected_images_is_scored():
    dataset = load("VOC", "text")
    assert dataset.images == ("a", "c")
    assert "image_set" in notices(dataset)["split-assumed"]


@pytest.mark.usefixtures("devkit")
@pytest.mark.parametrize("line", ["b", "b -1", "JPEGImages\\b.JPG", "img/b.jpg Annotations/b.xml"])
def test_an_image_set_keeps_its_images_and_counts_the_detections_left_out(files, line):
    files({"set.txt": f"\ufeff{line}\r\n\r\n"})
    dataset = load("VOC", "d", image_set="set.txt")
    assert (dataset.images, len(dataset.truths), detections(dataset)) == (("b",), 1, [])
    assert "1 detection" in notices(dataset)["detections-outside-image-set"]


@pytest.mark.usefixtures("devkit")
@pytest.mark.parametrize(("lines", "cause"), [("a\nz", "set.txt:2: "), ("", "lists no image")])
def test_an_image_set_of_other_images_is_refused(files, lines, cause):
    files({"set.txt": lines})
    assert cause in refusal("VOC", "d", image_set="set.txt")


def test_objects_inside_another_element_are_refused_and_not_dropped(files):
    files({"t/a.xml": voc(f"<objects>{voc_object()}</objects>"), "d": None})
    assert "directly under <annotation>" in refusal("t", "d")
