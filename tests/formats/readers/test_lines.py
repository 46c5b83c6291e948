"""YOLO and per-image text files. Expected values are read off the inputs."""

import hashlib

import pytest

from refmap.formats.load import load
from tests.formats.samples import detections, notices, refusal, truths, voc, voc_object

LABEL, BOX = "0 0.5 0.25 0.5 0.25", (0.25, 0.125, 0.75, 0.375)
SPELLINGS = {
    "clean": lambda line: line + "\n",
    "bom": lambda line: "\ufeff" + line,
    "bom inside": lambda line: "\n\ufeff" + line,
    "utf-16": lambda line: (line + "\r\n").encode("utf-16"),
    "crlf": lambda line: line + "\r\n",
    "tabs": lambda line: line.replace(" ", "\t"),
    "padding": lambda line: "\n \n  " + line.replace(" ", "   ") + " \n\n",
    "bare point": lambda line: line.replace(" 0.", " ."),
    "exponent": lambda line: line.replace(" 0.5", " 5E-1"),
    "float id": lambda line: "0.0" + line[1:],
    "savetxt": lambda line: " ".join(f"{float(word):.18e}" for word in line.split()),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize(
    ("kind", "truth", "found", "box"),
    [
        ("yolo", LABEL, LABEL + " 0.88", BOX),
        ("text", "0 0.5 20 30 40", "0 0.88 0.5 20 30 40", (0.5, 20, 30, 40)),
    ],
)
def test_rows_as_people_save_them_give_the_clean_rows(files, spell, kind, truth, found, box):
    files({"t/a.TXT": spell(truth), "t/b.txt": "", "d/a.txt": spell(found)})
    files({"t/.DS_Store": b"\0\xff", "t/README.roboflow.txt": "Hello", "d/a.jpg": b"\xff"})
    dataset = load("t", "d")
    assert [source.format for source in dataset.sources] == [kind, kind]
    assert (dataset.images, dataset.in_pixels) == (("a", "b"), kind == "text")
    assert (truths(dataset), detections(dataset)) == ([("a", "0", *box)], [("a", "0", *box, 0.88)])


@pytest.mark.parametrize("name", ["traffic light", "Boeing 747", "苹果", "difficult", "007", "nan"])
def test_a_class_name_may_hold_spaces_numbers_and_any_script(files, name):
    files({"t/a.txt": f"{name} 1 2 3 4", "d/a.txt": f"{name} 0.5 1 2 3 4"})
    dataset = load("t", "d")
    assert dataset.classes == (name,)
    assert detections(dataset) == [(*truths(dataset)[0], 0.5)]


def test_a_truth_may_end_in_a_difficult_flag(files):
    files(
        {"t/a.txt": "\n".join(f"cat 1 2 3 4 {end}" for end in ["", "difficult", 0, 1]), "d": None}
    )
    dataset = load("t", "d")
    assert truths(dataset) == [("a", "cat", 1, 2, 3, 4)] * 4
    assert dataset.truths.difficult.tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("layout", "box", "form"),
    [
        ("xyxy", "25 25 75 75", "corners"),
        ("xywh", "25 25 50 50", "sizes"),
        ("cxcywh", "50 50 50 50", "corners"),
        ("xyxy-rel", "0.25 0.125 0.75 0.375", "corners"),
        ("xywh-rel", "0.25 0.125 0.5 0.25", "sizes"),
        ("cxcywh-rel", "0.5 0.25 0.5 0.25", "corners"),
    ],
)
def test_every_layout_gives_the_same_box(files, layout, box, form):
    files({"t/a.xml": voc(voc_object()), "d/a.txt": f"cat 0.5 {box}"})
    dataset = load("t", "d", detections_boxes=layout)
    assert detections(dataset) == [("a", "cat", 25, 25, 75, 75, 0.5)]
    assert dataset.detections.form == form


def test_a_polygon_is_read_as_the_box_around_it(files):
    polygon = "0 0.25 0.25 0.5 0.125 0.75 0.375"
    files({"t/a.txt": f"{LABEL}\n{polygon}", "d/a.txt": f"{polygon} 0.5"})
    dataset = load("t", "d")
    assert truths(dataset) == [("a", "0", *BOX)] * 2
    assert detections(dataset) == [("a", "0", *BOX, 0.5)]


@pytest.mark.parametrize("last", [(1, 1), (0.5, 1), (87.5, 17)])
def test_only_track_ids_are_refused_in_place_of_scores(files, last):
    files({"t/a.txt": LABEL, "d/a.txt": "\n".join(f"{LABEL} {value}" for value in last)})
    assert [row[-1] for row in detections(load("t", "d"))] == list(last)
    files({"d/a.txt": f"{LABEL} 1\n{LABEL} 17"})
    assert "a.txt:2: the last value is above 1" in refusal("t", "d")


@pytest.mark.parametrize(
    ("truth", "found", "place", "cause"),
    [
        (LABEL, LABEL, "d/a.txt:1", "save_conf=True"),
        (LABEL, f"{LABEL} 0.5 17", "d/a.txt:1", "track ids"),
        (f"{LABEL} 0.5", LABEL, "t/a.txt:1", "swapped"),
        (f"{LABEL}\n{LABEL}\n0 0.5 0.2", "", "t/a.txt:3", "3 values"),
        (f"{LABEL}\n{LABEL}\n0 50 25 50 25", "", "t/a.txt:3", "should be normalised"),
        (f"{LABEL}\n0 0.5 0.5 -0.1 0.1", "", "t/a.txt:2", "negative size"),
        (f"{LABEL}\n0 0.1 0.1 0.2 0.2 nan 0.3", "", "t/a.txt:2", "not finite"),
        (f"{LABEL} 0.4 0.2 2 0.6 0.3 1\n{LABEL}", "", "t/a.txt:2", "2 keypoints"),
        (f"{LABEL}\n{LABEL}\ncat{LABEL[1:]}", "", "t/a.txt:3", "not a whole number"),
        ("cat 1 2 3 4dog 1 2 3 4", "", "t/a.txt:1", "more than one box"),
        ("cat 1 2 3 4", "cat 0.5 5 6 7 8 dog 0.5 5 6 7 8", "d/a.txt:1", "more than one box"),
        (LABEL, f"{LABEL} inf", "d/a.txt:1", "not finite"),
        ("cat 1 2 3 4", "\ncat 1 2 3 4", "d/a.txt:2", "needs a score"),
        ("cat 1 2 3 4", "big cat 1 2 3 4", "d/a.txt:1", "needs a score"),
        ("cat 1 2 3 4", "cat 0.5 10 20 30 40 7", "d/a.txt:1", "too many numbers"),
        ("cat 0.5 10 20 30 40", "cat 1 2 3 4", "t/a.txt:1", "swapped"),
        ("cat 50 50 10 10", "", "t/a.txt:1", "truth_boxes"),
        ("cat 1 2 3,5 4", "", "t/a.txt:1", "'3,5' is not a number"),
        ("cat,1,2,3,4", "", "t/a.txt:1", "spaces between"),
        ("caf\xe9 1 2 3 4".encode("cp1252"), "", "t/a.txt", "UTF-8"),
    ],
)
def test_a_meaningless_row_is_refused_with_its_line_and_cause(files, truth, found, place, cause):
    files({"t/a.txt": truth, "d/a.txt": found})
    message = refusal("t", "d")
    assert message.replace("\\", "/").startswith(place + ": ")
    assert cause in message


def test_a_score_after_the_box_is_named_as_the_cause_of_its_negative_size(files):
    files({"t/a.txt": "cat 1 2 3 4", "d/a.txt": "cat 10 20 30 40 0.5"})
    assert "score comes before" in refusal("t", "d", keep_inverted=False)


def test_normalised_corners_are_not_taken_for_yolo(files):
    files({"t/a.txt": "0 0.125 0.25 0.75 0.875", "d": None})
    assert "truth_format='text' truth_boxes='xyxy-rel'" in refusal("t", "d")
    assert truths(load("t", "d", truth_boxes="xyxy-rel"))[0][2:] == (0.125, 0.25, 0.75, 0.875)
    assert truths(load("t", "d", truth_format="yolo"))[0][2:] == (-0.25, -0.1875, 0.5, 0.6875)


def test_a_score_before_the_box_and_a_score_after_it_are_not_taken_for_each_other(files):
    box = "0.5 0.25 0.25 0.25"
    files({"t/a.txt": LABEL, "text/a.txt": f"0 0.9 {box}", "yolo/a.txt": f"0 {box} 0.9"})
    assert "two ways" in refusal("t", "text")
    stated = load("t", "yolo", detections_boxes="cxcywh-rel")
    assert "2 ways" in notices(stated)["yolo-assumed"]
    as_text = load("t", "text", detections_boxes="cxcywh-rel")
    expected = [("a", "0", 0.375, 0.125, 0.625, 0.375, 0.9)]
    assert detections(as_text) == detections(load("t", "yolo")) == detections(stated) == expected


def test_a_stated_layout_wins_over_a_better_fit_as_yolo(files):
    files({"t/a.txt": LABEL, "d/a.txt": "0 0.5 0.5 0.25 0.25 0.875"})
    dataset = load("t", "d", detections_boxes="xywh-rel")
    assert detections(dataset) == [("a", "0", 0.5, 0.25, 0.75, 1.125, 0.5)]
    assert "2 ways" in notices(dataset)["text-assumed"]


def test_rows_that_text_fits_as_well_are_read_as_yolo_with_a_notice(files):
    row = "0 0.6 0.5 0.5 0.2 0.2"  # within the image whether the score is first or last
    files({"labels/a.txt": LABEL, "d/a.txt": row, "run/labels/a.txt": row})
    assert "detections_format='yolo'" in notices(load("labels", "d"))["yolo-assumed"]
    assert load("labels", "d", detections_format="yolo").notices == ()
    assert load("labels", "run/labels").notices == ()


def test_labels_that_only_yolo_fits_get_no_notice(files):
    files({"t/a.txt": "0 0.75 0.75 0.5 0.5", "small/a.txt": "0 0.2 0.2 0.4 0.4", "d": None})
    assert load("t", "d").notices == ()
    assert "yolo-assumed" in notices(load("small", "d"))


@pytest.mark.parametrize("name", ["labels", "classes", "license", "readme_page"])
def test_an_image_may_be_named_like_a_stray_file(files, name):
    files({"t/a.txt": LABEL, f"t/{name}.txt": LABEL, f"d/{name}.txt": LABEL + " 0.5"})
    dataset = load("t", "d")
    assert truths(dataset) == [("a", "0", *BOX), (name, "0", *BOX)]
    assert detections(dataset) == [(name, "0", *BOX, 0.5)]


@pytest.mark.parametrize("unread", ["t/more/b.xml", "t/b.txt", "d/more/still/b.TXT"])
def test_files_that_may_hold_boxes_are_not_left_out_in_silence(files, unread):
    files({"t/a.xml": voc(voc_object()), "t/a.txt": LABEL, "d/a.txt": "cat 0.5 10 20 30 40"})
    files({"t/classes.txt": "cat", "d/.ipynb_checkpoints/a.txt": "", "d/crops/a.jpg": ""})
    assert load("t", "d").notices == ()
    files({unread: ""})
    message = notices(load("t", "d"))["files-unread"]
    assert "1 other file" in message
    assert unread.rpartition("/")[2] in message


def test_fractions_with_class_names_need_their_layout(files):
    files({"t/a.txt": "cat 0.25 0.25 0.5 0.5", "d/a.txt": "cat 0.9 0.25 0.25 0.5 0.5"})
    assert "look normalised" in refusal("t", "d")
    forced = load("t", "d", truth_format="text", detections_format="text")
    assert "boxes-look-relative" in notices(forced)


def test_a_layout_is_refused_where_it_cannot_apply(files):
    files({"t/a.xml": voc(voc_object()), "d/a.txt": "cat 0.5 10 20 30 40"})
    assert "leave out truth_boxes" in refusal("t", "d", truth_boxes="xywh")
    assert "drop -rel" in refusal("t", "d", detections_boxes="xywh-rel")
    assert "'xyxy'" in refusal("t", "d", detections_boxes="ltrb")
    assert "'coco'" in refusal("t", "d", truth_format="kitti")


@pytest.mark.clause("dataset.records")
def test_files_are_read_in_order_of_name_and_classes_ordered_by_id_or_name(files):
    files({"ids/9.txt": "10 1 2 3 4", "ids/10.txt": "9 1 2 3 4", "d": None})
    files({"named/a.txt": "dog 1 2 3 4\ncat 1 2 3 4"})
    assert [row[:2] for row in truths(load("ids", "d"))] == [("10", "9"), ("9", "10")]
    assert (load("ids", "d").classes, load("named", "d").classes) == (("9", "10"), ("cat", "dog"))


def test_a_folder_has_the_digest_of_its_sha256sum_listing(files):
    files({"t/b.txt": "", "t/a.txt": LABEL, "t/notes.md": "not read", "d": None})
    listing = "".join(
        f"{hashlib.sha256(content.encode()).hexdigest()}  {name}\n"
        for name, content in [("a.txt", LABEL), ("b.txt", "")]
    )
    assert load("t", "d").sources[0].sha256 == hashlib.sha256(listing.encode()).hexdigest()


@pytest.mark.parametrize(
    ("truth", "found", "cause"),
    [
        ("absent", "empty", "cannot be read"),
        ("empty", "empty", "holds nothing"),
        ("t", "pictures", "'a.jpg'"),
        ("t", "pictures/a.jpg", "it is empty"),
        ("labels", "empty", "'train', 'val'"),
    ],
)
def test_a_path_without_boxes_is_refused(files, truth, found, cause):
    files({"t/a.txt": LABEL, "empty": None, "pictures/a.jpg": ""})
    files({"labels/train/a.txt": LABEL, "labels/val/b.txt": LABEL})
    assert cause in refusal(truth, found)


def test_rounding_may_push_a_yolo_box_past_the_edge_of_its_image(files):
    files({"t/a.txt": "0 0.1 0.1 0.201 0.201", "d": None})
    assert load("t", "d").sources[0].format == "yolo"


def test_an_image_named_like_a_result_file_excuses_no_bad_file_beside_it(files):
    names = "det_a_b", "c", "d", "e"
    files({f"t/{name}.txt": "cat 1 2 3 4" for name in names} | {"t/e.txt": "cat 1 2", "d": None})
    assert "e.txt:1" in refusal("t", "d")


def test_dota_labels_are_chosen_over_xml_without_boxes(files):
    files({"t/a.txt": "0 0 4 0 4 4 0 4 plane 0", "t/meta.xml": "<meta/>", "d": None})
    assert load("t", "d").sources[0].format == "dota"
