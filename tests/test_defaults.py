"""The protocol that files get when none is named. Expected values are read off the scenes."""

import json

import pytest

import refmap
from refmap.lookup import resolve
from tests.formats.samples import annotation, coco, detection, notices, voc, voc_object, write

FAR = (60, 120, 90, 180)
DIFFICULT = voc(voc_object(), voc_object(box=FAR, more="<difficult>1</difficult>"))
RESULTS = {"res/comp4_det_test_cat.txt": "a 0.9 10 20 40 60"}
LOWER, UPPER = [[0, 0, 80, 0, 0, 80]], [[80, 80, 80, 0, 0, 80]]  # they share a box, and no area


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda contents: write(tmp_path, contents)


def evaluated(*paths):
    return refmap.evaluate(refmap.load(*paths))


@pytest.mark.parametrize(
    ("folder", "tags", "protocol"),
    [
        ("t", "", "voc2012"),
        ("t", "<folder>VOC2007</folder>", "voc2007"),
        ("t", "<folder>VOC2010</folder>", "voc2012"),
        ("t", "<source><database>The VOC2007 Database</database></source>", "voc2007"),
        ("t", "<folder>VOC2012</folder><database>The VOC2007 Database</database>", "voc2012"),
        ("VOC2007/Annotations", "", "voc2007"),
        ("VOC2007/Annotations", "<folder>VOC2012</folder>", "voc2012"),
    ],
)
def test_devkit_results_get_the_protocol_of_the_year_that_is_named(files, folder, tags, protocol):
    files({f"{folder}/a.xml": voc(voc_object(), more=tags), **RESULTS})
    assert evaluated(folder, "res").protocol_name == protocol


def test_other_detections_get_cocos_numbers_with_difficult_objects_ignored(files):
    files({"t/a.xml": DIFFICULT, "d/a.txt": "cat 0.9 10 20 40 60"})
    result = evaluated("t", "d")
    assert result.protocol_name == "coco with difficult=last-resort"
    assert (len(result.metrics), result.metrics["AP"]) == (12, 1)
    assert refmap.evaluate(refmap.load("t", "d"), "coco").metrics["AR100"] == 0.5


def test_a_coco_pair_counts_difficult_objects_as_pycocotools_does():
    truth = coco(annotation(), annotation(id=2, image_id=2, difficult=1))
    result = refmap.evaluate(refmap.from_coco(truth, [detection()]))
    assert (result.protocol_name, result.metrics["AR100"]) == ("coco", 0.5)


def masks_only(truth_shape):
    truth = coco({"id": 1, "image_id": 1, "category_id": 1, **truth_shape})
    found = {"image_id": 1, "category_id": 1, "segmentation": UPPER, "score": 1}
    return refmap.from_coco(truth, [found])


def test_every_call_scores_the_shape_that_the_detections_hold_unless_coco_is_named():
    dataset = masks_only({"segmentation": LOWER})
    assert (
        refmap.evaluate(dataset).metrics["AP"] == refmap.firmness(dataset, resamples=0).value == 0
    )
    assert refmap.evaluate(dataset, "coco").metrics["AP50"] == 1
    assert refmap.firmness(dataset, "coco", metric="AP50", resamples=0).value == 1
    assert resolve("coco", dataset) == ("coco", refmap.get_protocol("coco"), None)


def test_masks_against_ground_truth_that_has_only_boxes_are_scored_by_their_boxes():
    result = refmap.evaluate(masks_only({"bbox": [0, 0, 80, 80]}))
    assert (result.protocol_name, result.metrics["AP50"]) == ("coco", 1)
    assert "only boxes" in result.protocol_reason


def test_rotated_boxes_are_not_scored_as_upright_ones(files):
    rising, falling = "0 .1 0 1 .9 .9 1 0 .1", "0 .9 0 1 .1 .1 1 0 .9"  # one upright box
    files({"t/labels/a.txt": rising, "d/labels/a.txt": f"{falling} 0.9"})
    result = evaluated("t", "d")
    assert (result.protocol_name, result.metrics["AP"]) == ("coco with shape=polygon", 0)


@pytest.mark.parametrize(("name", "protocol"), [("ship", "dota"), ("container-crane", "dota-1.5")])
def test_dotas_version_is_told_by_its_classes(files, name, protocol):
    corners = "20 0 40 20 20 40 0 20"
    files({"t/a.txt": f"{corners} {name} 0", f"d/Task1_{name}.txt": f"a 0.5 {corners}"})
    assert evaluated("t", "d").protocol_name == protocol


def test_open_images_without_its_labels_is_refused_only_where_they_could_matter(files):
    header = "ImageID,LabelName,XMin,XMax,YMin,YMax,"
    files({"t/boxes.csv": f"{header}IsGroupOf\na,cat,0,.5,0,1,0\nb,dog,0,.5,0,1,0"})
    files({"d.csv": f"{header}Score\na,cat,0,.5,0,1,.5"})
    assert evaluated("t/boxes.csv", "d.csv").protocol_name == "open-images"
    files({"d.csv": f"{header}Score\na,cat,0,.5,0,1,.5\nb,cat,0,.5,0,1,.9"})
    with pytest.raises(refmap.InputError, match="image labels"):
        evaluated("t/boxes.csv", "d.csv")
    files({"t/labels.csv": "ImageID,LabelName,Confidence\nb,cat,0"})
    assert evaluated("t/boxes.csv", "d.csv").per_class["cat"]["AP"] == 0.5


@pytest.mark.parametrize(("detected", "scored"), [("b", "bc"), ("ab", "abc"), ("ad", "abcd")])
def test_the_smallest_voc_image_set_that_holds_the_detections_is_scored(files, detected, scored):
    sets = {"train": "a", "val": "bc", "trainval": "abc", "test": "d"}
    files({f"v/ImageSets/Main/{name}.txt": "\n".join(listed) for name, listed in sets.items()})
    files({f"v/Annotations/{name}.xml": voc(voc_object()) for name in "abcd"})
    files({f"d/{name}.txt": "cat 0.9 10 20 40 60" for name in detected})
    assert refmap.load("v/Annotations", "d").images == tuple(scored)


def test_two_image_sets_that_both_fit_are_refused(files):
    files({"v/ImageSets/Main/val.txt": "a\nb", "v/ImageSets/Main/test.txt": "a\nc"})
    files({f"v/Annotations/{name}.xml": voc(voc_object()) for name in "abc"})
    files({"d/a.txt": "cat 0.9 10 20 40 60"})
    with pytest.raises(refmap.InputError, match=r"test\.txt.*val\.txt.*image_set"):
        refmap.load("v/Annotations", "d")


def test_fractions_in_both_sources_are_not_scored_as_tiny_boxes_in_pixels(files):
    header = "image,class,xmin,ymin,xmax,ymax"
    files(
        {"t.csv": f"{header}\na,cat,.1,.1,.9,.9", "d.csv": f"{header},score\na,cat,.1,.1,.9,.9,1"}
    )
    result = evaluated("t.csv", "d.csv")
    assert (result.metrics["AP"], result.metrics["APs"]) == (1, None)
    assert "boxes-look-relative" in notices(result)


def test_passing_each_default_of_load_changes_nothing(files):
    files({"t.json": coco(annotation()), "d/a.txt": "0 .25 .2 .3 .2 .9"})
    passed = refmap.load("t.json", "d", **refmap.load.__kwdefaults__)
    assert refmap.evaluate(passed).metrics["AP50"] == evaluated("t.json", "d").metrics["AP50"] == 1


def test_a_printed_result_has_the_protocol_its_reason_and_the_notices():
    dataset = refmap.from_coco(coco(annotation()), [detection(), detection(category_id=2)])
    lines = str(refmap.evaluate(dataset)).splitlines()
    assert lines[1].startswith("Protocol coco, chosen because")
    assert lines[2].startswith("notice [classes-without-truth]")
    assert str(refmap.evaluate(dataset, "coco")).splitlines()[1] == "Protocol coco."


@pytest.mark.parametrize("command", ["evaluate", "explain", "errors", "firmness", "diagnose"])
def test_a_command_says_why_it_chose_its_protocol(cli, files, command):
    files({"t/a.xml": DIFFICULT, **RESULTS})
    chosen = cli(command, "t", "res", "--json")
    reason = json.loads(chosen.stdout)["protocol_reason"]
    assert "VOC devkit results" in reason
    assert f"chose protocol voc2012, because {reason}" in chosen.stderr
    named = cli(command, "t", "res", "--json", "--protocol", "voc2012")
    assert json.loads(named.stdout)["protocol_reason"] is None
    assert "chose protocol" not in named.stderr


@pytest.mark.slow
def test_the_page_says_why_it_chose_its_protocol(cli, files, tmp_path):
    files({"t/a.xml": DIFFICULT, **RESULTS})
    cli("report", "t", "res", "-o", "page.html", "--resamples", 0)
    assert "chosen because the detections are VOC devkit" in (tmp_path / "page.html").read_text()


@pytest.mark.slow
def test_the_voc2007_test_run_gets_the_devkits_number(data):
    folder = data / "voc2007-test"
    result = evaluated(folder / "VOC2007/Annotations", folder / "dets-yolov2-260ep")
    assert result.protocol_name == "voc2007"
    assert result.metrics["AP50"] == pytest.approx(0.721868097185641, abs=1e-12)  # from VOCdevkit


def test_crowd_regions_are_not_objects_to_find_under_a_default_that_has_no_rule_for_them(files):
    crowd = annotation(id=2, image_id=2, iscrowd=1)
    files({"t.json": coco(annotation(), crowd), **RESULTS})
    result = evaluated("t.json", "res")
    assert (result.protocol_name, result.metrics["AP"]) == ("voc2012 with crowd=last-resort", 1)


@pytest.mark.parametrize("spelling", ["Red fox", "red_fox", "RedFox", "red fox."])
def test_a_class_that_is_spelt_two_ways_is_refused_and_not_scored_as_0(files, spelling):
    files({"t/a.xml": voc(voc_object(), voc_object("red fox", FAR))})
    files({"d/a.txt": f"cat 0.9 10 20 40 60\n{spelling} 0.9 60 120 90 180"})
    with pytest.raises(refmap.InputError, match=f"a.txt:2: the class '{spelling}'.*'red fox'"):
        refmap.load("t", "d")
    files({"both.txt": f"cat\nred fox\n{spelling}"})
    assert refmap.evaluate(refmap.load("t", "d", names="both.txt")).metrics["AP"] == 0.5


def test_a_synonym_whose_detections_lie_on_an_undetected_class_is_refused(files):
    files({f"t/{name}.xml": voc(voc_object(), voc_object("motorcycle", FAR)) for name in "abc"})
    files({f"d/{name}.txt": "cat 0.9 10 20 40 60\nmotorbike 0.9 60 120 90 180" for name in "abc"})
    with pytest.raises(refmap.InputError, match=r"'motorbike'.* 3 of its .*'motorcycle'"):
        refmap.load("t", "d")
    files({"d/a.txt": "motorcycle 0.8 60 120 90 180\nmotorbike 0.9 60 120 90 180"})
    assert "motorbike" in refmap.load("t", "d").undeclared_classes  # the detector has both classes
