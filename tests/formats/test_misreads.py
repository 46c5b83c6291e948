"""Input that could pass for something else. Expected values are read off the inputs."""

import io
import struct
import zlib

import pytest
from PIL import Image

from refmap.formats.load import load
from tests.formats.samples import (
    annotation,
    coco,
    detection,
    detections,
    notices,
    picture,
    refusal,
    truths,
    voc,
    voc_object,
)

LABEL = "0 0.75 0.75 0.5 0.5"
BNDBOX = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>3</xmax><ymax>4</ymax></bndbox>"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (voc_object(more=BNDBOX), "2 <bndbox>"),
        (voc_object(more="<name>dog</name>"), "2 <name>"),
        (voc_object(more="<difficult>0</difficult><Difficult>1</Difficult>"), "2 <difficult>"),
        (voc_object().replace("<xmin>", "<xmin>5</xmin><xmin>"), "2 <xmin>"),
        (f"<item><name>cat</name>{BNDBOX}</item>", "outside any <object>"),
    ],
)
def test_a_voc_object_that_says_two_things_is_refused(files, content, cause):
    files({"t/a.xml": voc(content), "d": None})
    assert cause in refusal("t", "d")


@pytest.mark.parametrize(
    "respell",
    [str.upper, str.title, lambda text: text.replace("<annotation", '<annotation xmlns="urn:v"')],
)
def test_voc_tags_are_read_in_any_case_and_namespace(files, respell):
    files({"t/a.xml": respell(voc(voc_object("7", more="<difficult>1</difficult>"))), "d": None})
    dataset = load("t", "d")
    assert (truths(dataset), dataset.truths.difficult[0]) == ([("a", "7", 10, 20, 40, 60)], True)
    assert dataset.image_sizes.tolist() == [[100, 200]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("n.json", '["cat", "red fox"]'),
        ("n.txt", '[\n "cat",\n "red fox"\n]'),
        ("n.json", '{"1": "red fox", "0": "cat"}'),
        ("n.json", '{"red fox": 1, "cat": 0}'),
        ("n.json", '{"id2label": {"0": "cat", "1": "red fox"}}'),
        ("n.json", '{"categories": [{"id": 1, "name": "red fox"}, {"id": 0, "name": "cat"}]}'),
        ("n.txt", "# my classes\ncat  # the first\nred fox\n"),
        ("n.txt", "cat\r\nred fox\r\n".encode("utf-16")),
    ],
)
def test_names_are_read_as_people_keep_them(files, name, content):
    files({"t/a.txt": LABEL, name: content, "d": None})
    assert load("t", "d", names=name).classes == ("cat", "red fox")


@pytest.mark.parametrize(
    "content",
    [
        *("names: [cat]", "item {\n id: 1\n}", "id,name\n0,cat", "['cat', 'dog']", '{"a": [1]}'),
        *("0: cat\n1: dog", "1,cat\n2,dog", "0 cat\n1 dog", "// wild\ncat", "#\ncat"),
    ],
)
def test_a_file_that_is_no_list_of_names_is_refused(files, content):
    files({"t/a.txt": LABEL, "n.txt": content, "d": None})
    assert refusal("t", "d", names="n.txt").startswith("n.txt")


@pytest.mark.parametrize(
    "names",
    [
        ("#", "a"),
        ("[", "]"),
        ("{", "}"),
        ("C#", "1 euro"),
        ("#4 screw", "nut"),
        ("1 star", "2 stars"),
        ("1:1", "1,5 l"),
        ("ID, front", "card"),
    ],
)
def test_a_class_may_be_called_like_a_comment_or_a_bracket(files, names):
    files({"t/a.txt": LABEL, "n.txt": "\n".join(names), "d": None})
    assert load("t", "d", names="n.txt").classes == names


@pytest.mark.parametrize("name", ["Classes.txt", "CLASSES.TXT", "Obj.Names"])
def test_a_list_of_names_is_found_in_any_case(files, name):
    files({"t/a.txt": LABEL, f"t/{name}": "cat", "d": None})
    assert load("t", "d").classes == ("cat",)


@pytest.mark.parametrize("option", [{"image_sizes": "s"}, {"image_set": "list"}])
def test_the_images_1_and_01_stay_apart(files, option):
    files({"t/1.txt": LABEL, "d/01.txt": f"{LABEL} 0.5", "list": "1.jpg\n01.jpg"})
    files({"s": "name,width,height\n1.jpg,100,200\n01.jpg,4,8"})
    dataset = load("t", "d", **option)
    assert (truths(dataset)[0][0], detections(dataset)[0][0]) == ("1", "01")


def test_01_does_not_take_the_size_of_1(files):
    files({"t/1.txt": LABEL, "t/01.txt": LABEL, "d": None, "s": "name,width,height\n1.jpg,4,8"})
    assert "'01'" in notices(load("t", "d", image_sizes="s"))["sizes-incomplete"]


def test_a_numeric_id_that_two_files_share_is_refused(files):
    files({f"t/{name}.xml": voc(voc_object("1")) for name in ("1", "01")})
    files({"id.json": [detection()], "named.json": [detection(file_name="01.jpg")]})
    assert "several images" in refusal("t", "id.json")
    assert detections(load("t", "named.json"))[0][0] == "01"


def test_file_names_keep_apart_two_images_with_one_id(files):
    files({f"t/{name}.xml": voc(voc_object("1")) for name in ("1", "01")})
    files({"d.json": [detection(file_name=name) for name in ("01.jpg", "1.jpg")]})
    assert [row[0] for row in detections(load("t", "d.json"))] == ["01", "1"]


def test_names_that_meet_only_as_numbers_get_a_notice(files):
    files({"t/1.xml": voc(voc_object()), "d/01.txt": "cat 0.5 1 2 3 4"})
    assert "'01' was taken for '1'" in notices(load("t", "d"))["images-joined-by-number"]


@pytest.mark.parametrize("name", ["cat", "1"])
def test_a_stated_layout_wins_over_the_guess_that_boxes_are_normalised(files, name):
    files({"t.json": coco(annotation()), "d/a.txt": f"{name} 0.5 0.25 0.25 0.5 0.75"})
    dataset = load("t.json", "d", detections_boxes="xyxy")
    assert detections(dataset) == [("1", "cat", 0.25, 0.25, 0.5, 0.75, 0.5)]
    assert "boxes-look-relative" in notices(dataset)


def test_a_stated_layout_that_cannot_apply_is_not_passed_over_in_silence(files):
    files({"t.json": coco(annotation()), "d.json": [detection()]})
    assert "layout-unused" in notices(load("t.json", "d.json", detections_boxes="xyxy"))
    assert load("t.json", "d.json").notices == ()


def saved(kind, **options):
    stream = io.BytesIO()
    Image.new("L", (20, 10)).save(stream, kind, **options)
    return stream.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif.tobytes()


def with_late_exif(png):
    chunk = b"eXIf" + turned().removeprefix(b"Exif\0\0")
    packed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return png[:-12] + packed + png[-12:]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.png", lambda: with_late_exif(saved("PNG"))),
        ("a.png", lambda: saved("PNG", exif=turned())),
        ("a.webp", lambda: saved("WEBP", exif=turned())),
        ("a.tif", lambda: saved("TIFF", exif=turned())),
    ],
)
def test_a_rotation_is_found_wherever_the_picture_keeps_it(files, name, make):
    files({"t/a.txt": LABEL, f"s/{name}": make(), "d": None})
    assert load("t", "d", image_sizes="s").image_sizes.tolist() == [[10, 20]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("damaged", [b"MM\0*\0", b"not a header", b"MM\0*\0\0\0\x08\0\x09\x01"])
def test_damaged_exif_data_leaves_the_stored_size_and_a_notice(files, kind, damaged):
    files({"t/a.txt": LABEL, f"s/a.{kind}": saved(kind, exif=b"Exif\0\0" + damaged), "d": None})
    dataset = load("t", "d", image_sizes="s")
    assert (dataset.image_sizes.tolist(), list(notices(dataset))) == ([[20, 10]], ["exif-damaged"])


@pytest.mark.parametrize("text", ["AP for cat = 0.7100\nMean AP = 0.7100\n", "0.71 0.5\n", ""])
def test_a_log_beside_the_devkits_results_is_passed_over_with_a_notice(files, text):
    files({"t/a.xml": voc(voc_object()), "d/comp4_det_test_cat.txt": "a 0.5 1 2 3 4"})
    files({"d/results.txt": text})
    dataset = load("t", "d")
    assert detections(dataset) == [("a", "cat", 1, 2, 3, 4, 0.5)]
    assert "results.txt" in notices(dataset)["files-unread"]


@pytest.mark.parametrize(
    ("truth", "folder"),
    [("set/annotations/instances_val.json", "set/val"), ("set/Annotations", "set/JPEGImages")],
)
def test_pictures_are_found_where_coco_and_voc_keep_them(files, truth, folder):
    files({truth: coco()} if truth.endswith(".json") else {f"{truth}/a.xml": voc()})
    files({f"{folder}/a.jpg": picture((1, 1)), "d": None})
    found = [path.replace("\\", "/") for path in load(truth, "d").pictures if path]
    assert found == [f"{folder}/a.jpg"]


def test_the_columns_of_a_table_without_a_header_do_not_rename_records_in_memory(files):
    files({"d.csv": "a.jpg,cat,20,0,40,10,0.9"})
    record = {"image": "a.jpg", "class": "cat", "ymin": 0, "xmin": 20, "ymax": 10, "xmax": 40}
    for truth in record, record | {"score": 1}:
        dataset = load([truth], "d.csv", columns="image,class,xmin,ymin,xmax,ymax,score")
        assert dataset.truths.box.tolist() == [[20, 0, 40, 10]]


@pytest.mark.parametrize("ships", ["", "P1 0.9 20 0 30 0 30 10 20 10"])
def test_an_empty_file_of_a_misspelt_class_is_not_blamed_on_another_file(files, ships):
    labels = "0 0 10 0 10 10 0 10 plane 0\n20 0 30 0 30 10 20 10 ship 0"
    files({"labelTxt/P1.txt": labels, "d/Task1_Plane.txt": "", "d/Task1_ship.txt": ships})
    assert refusal("labelTxt", "d").startswith("d: the class 'Plane' is not in")


def test_folders_of_images_may_be_links(files, tmp_path):
    files({"set/data.yaml": "val: [images/a, images/b]\nnames: [cat]", "set/images": None})
    for name in "ab":
        files({f"store/{name}/{name}1.jpg": picture((100, 100))})
        files({f"set/labels/{name}/{name}1.txt": LABEL, f"run/{name}1.txt": f"{LABEL} 0.9"})
        (tmp_path / "set/images" / name).symlink_to(tmp_path / "store" / name)
    assert load("set/data.yaml", "run").images == ("a1", "b1")
