"""Tables with a box in each row. Expected values are read off the inputs."""

import json
from pathlib import Path

import numpy as np
import pytest

from refmap.formats.load import load
from tests.formats.samples import annotation, coco, detection, detections, notices, refusal, truths

CAT = ("a", "cat", 10.5, 20, 40, 60)
RECORD = {"image": "a.jpg", "class": "cat", "xmin": 10.5, "ymin": 20, "xmax": 40, "ymax": 60}
HEADER = "image,class,xmin,ymin,xmax,ymax"
ROW = "a.jpg,cat,10.5,20,40,60"


@pytest.fixture
def table(files):
    """Write a table as `t`, a name that says nothing of its format, beside no detections."""
    files({"d": None})

    def write(content):
        files({"t": content})
        return "t", "d"

    return write


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}\n{ROW}\nb.jpg",
        "filename,width,height,class,xmin,ymin,xmax,ymax\nx/a.jpg,100,200,cat,10.5,20,40,60",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\ncat,10.5,20,29.5,40,a.jpg",
        "Image,Label,Center X,Center Y,Width,Height\na,cat,25.25,40,29.5,40",
        "\ufeffsep=;\r\nBoxes;;\r\n;;\r\nFile;Class;X1;Y1;X2;Y2\r\na.jpg;cat;10,5;20;40;60;\r\n;;\r\n",
        'image\tclass\tleft\ttop\tright\tbottom\r\n"a"\t"cat"\t10.5\t20\t40\t60'.encode("utf-16"),
        ",image,class,x1,y1,x2,y2\n0,a,cat,10.5,20,40,60\n,image,class,x1,y1,x2,y2\n",
        "image,class,x0,y0,x1,y1\na,cat,10.5,20,40,60",
        "image,class,x1,y1,x2,y2,x3,y3,x4,y4\na,cat,40,20,40,60,10.5,60,10.5,20",
        "image,class,x1,y1,x2,y2,w,h,cx,cy,angle\na,cat,10.5,20,40,60,29.5,40,25.25,40,0",
        "filename,width,height,class,cx,cy,bw,bh\na.jpg,64,48,cat,25.25,40,29.5,40",
        'image,class,xyxy\na,cat,"[10.5, 20, 40, 60]"',
        "image,class_id,class_name,xmin,ymin,xmax,ymax\na,7,cat,10.5,20,40,60",
        "name,class,xmin,ymin,xmax,ymax,box_id\na.jpg,cat,10.5,20,40,60,7",
        f"{HEADER},w,h\n{ROW},30.5,41",  # with both end pixels counted
        "image,class,name,xmin,ymin,xmax,ymax\na,7,cat,10.5,20,40,60",  # YOLOv5's pandas()
        "a.jpg,10.5,20,40,60,cat\nb.jpg,,,,,",  # keras-retinanet
        'image,labels,xmin,ymin,xmax,ymax\na,cat,"10,5",20,40,60',  # Google Sheets in German
        "image\tclass\tx1\ty1\tx2\ty2\na\tcat\t10,5\t20\t40\t60",
        [RECORD],
        {name: [value] for name, value in RECORD.items()},
        {name: {"0": value} for name, value in RECORD.items()},  # pandas' to_json()
        json.dumps(RECORD) + "\n" + json.dumps({"image": "b.jpg"}),
        [{"image": "a", "name": "cat", "box": {"x1": 10.5, "y1": 20, "x2": 40, "y2": 60}}],
    ],
)
def test_columns_are_found_by_name_however_the_table_is_saved(table, content):
    dataset = load(*table(content))
    assert (truths(dataset), dataset.notices) == ([CAT], ())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{HEADER}\na,cat,10,5,20,40,60", "t:2: the row has more cells"),
        (f"{HEADER}\na,cat,1,2,3", "t:2: the column 'ymax' holds no number"),
        (f"{HEADER}\n{ROW}\nb,,1,2,3,4", "t:3: the box has no class"),
        (f"{HEADER}\n{ROW}\nb,cat,,,,", "t:3: the class 'cat' has no box"),
        (f'{HEADER}\na,cat,1,2,3,"4', "never closed"),
        ("image;class;x1;y1;x2;y2\na;cat;1,5;2;1.200;4", "decimal comma"),
        (f'{HEADER}\na,cat,1,2,"1,200",4', "'1,200' is not a number"),
        (f"{HEADER},ignore\n{ROW},0\n{ROW},1", "t:3: the object is marked to be ignored"),
        (f"{HEADER}\n{ROW}\nb.jp", "t:3: 'b.jp' is no row of the table"),
        (f"{HEADER},xmax\n{ROW},5", "two columns"),
        (f"{HEADER}\n{ROW}\nx/{ROW}", "one name"),
        (f"{HEADER},frame\n{ROW},1\n{ROW},2", "name of its own"),
        (f"{HEADER},angle\n{ROW},30", "t:2: the column 'angle' turns the box"),
        (f"{HEADER},polygon\n{ROW},1 2 3 4 5 6", "'polygon' may be geometry"),
        (f"{HEADER},nose_x\n{ROW},1", "'nose_x' may be geometry"),
        (f"{HEADER},cx\na,cat,0.1,0.1,0.3,0.3,0.25", "'cx' holds 0.25, which does not fit"),
        (f"{HEADER},cx\n{ROW},3", "'cx' holds 3, which does not fit"),
        ("image,class,x1,y1,x2,y2,x3,y3\na,cat,1,2,3,4,5,6", "neither the two ends"),
        ("image,class,xmin,ymin\na,cat,1,2", "do not name a whole box"),
        ("class,xmin,ymin,xmax,ymax\ncat,1,2,3,4", "names the image"),
        ("image,species,xmin,ymin,xmax,ymax\na,cat,1,2,3,4", "remove 'species'"),
        ('image,class,bbox\na,cat,"[1, 2, 3, 4]"', "xyxy, xywh or cxcywh"),
        ("image,width,height,class,cx,cy,across,down\na,64,48,cat,20,20,10,8", "of the image"),
        ("image,class,x,y,w,h\na,cat,10,20,4,8", "or its centre"),
    ],
)
def test_a_table_without_one_meaning_is_refused(table, content, cause):
    assert cause in refusal(*table(content))


@pytest.mark.parametrize(("point", "code"), [("30,40", "corner"), ("40,50", "centre")])
@pytest.mark.parametrize("unclear", ["t", "d"])
def test_x_and_y_are_what_makes_the_boxes_coincide_with_the_other_files(
    files, unclear, point, code
):
    boxes = dict.fromkeys("td", ("xmin,ymin,xmax,ymax", "30,40,50,60"))
    boxes[unclear] = "x,y,w,h", f"{point},20,20"
    files({"t": "image,class,{}\na,cat,{}".format(*boxes["t"])})
    files({"d": "image,class,score,{}\na,cat,0.9,{}".format(*boxes["d"])})
    dataset = load("t", "d")
    assert truths(dataset)[0][2:] == detections(dataset)[0][2:6] == (30, 40, 50, 60)
    assert list(notices(dataset)) == [f"{code}-assumed"]


def test_x_and_y_are_a_corner_if_no_centre_could_lie_there(table):
    paths = table("image,class,x,y,w,h\na,cat,1,20,4,8")
    dataset = load(*paths)
    assert (truths(dataset)[0][2:], list(notices(dataset))) == ((1, 20, 5, 28), ["corner-assumed"])
    stated = load(*paths, truth_boxes="cxcywh")
    assert (truths(stated)[0][2:], stated.notices) == ((-1, 16, 3, 24), ())


def test_a_table_gives_flags_areas_scores_and_images_without_objects(files):
    files({"t.csv": f"{HEADER},difficult,iscrowd,area\nb,,,,,\n{ROW},TRUE,0,7"})
    files({"d/d.csv": "image,confidence,class,x1,y1,x2,y2\nb.jpg,0.5,cat,1,2,3,4"})
    dataset = load("t.csv", "d")
    rows = dataset.truths
    assert (rows.difficult[0], rows.crowd[0], rows.area[0]) == (True, False, 7)
    assert (dataset.images, detections(dataset)) == (("a", "b"), [("b", "cat", 1, 2, 3, 4, 0.5)])


def test_four_corners_are_kept_as_a_polygon(table):
    dataset = load(*table("image,class,x0,y0,x1,y1,x2,y2,x3,y3\na,cat,5,0,10,5,5,10,0,5"))
    corners = dataset.truths.shapes["polygon"].corners
    assert corners.tolist() == [[[5, 0], [10, 5], [5, 10], [0, 5]]]


def test_images_of_one_name_are_told_apart_by_their_folders(files):
    files({"t.csv": f"{HEADER}\nx/{ROW}\ny/{ROW}"})
    files({"d.csv": f"{HEADER},score\n/data/y/{ROW},1", "bare.csv": f"{HEADER},score\n{ROW},1"})
    dataset = load("t.csv", "d.csv")
    assert (dataset.images, detections(dataset)[0][0]) == (("x/a", "y/a"), "y/a")
    assert "several images" in refusal("t.csv", "bare.csv")


@pytest.mark.parametrize(("column", "image"), [("image_id", "1"), ("file_name", "2")])
def test_an_image_id_is_an_id_even_where_a_file_has_that_name(files, column, image):
    images = [{"id": 1, "file_name": "2.jpg"}, {"id": 2, "file_name": "1.jpg"}]
    files({"t.json": coco(annotation(), images=images)})
    files({"d.csv": f"{column},class,score,x1,y1,x2,y2\n1,cat,0.5,1,2,3,4"})
    assert detections(load("t.json", "d.csv"))[0][0] == image


@pytest.mark.parametrize(
    "content",
    [
        "cat,9,a.jpg,10.5,20,40,60",
        "cat 9 a.jpg 10.5 20 40 60",
        "species,spare,picture,l,t,r,b\ncat,9,a.jpg,10.5,20,40,60",
        [["cat", 9, "a.jpg", 10.5, 20, 40, 60]],
    ],
)
@pytest.mark.parametrize("option", ["columns", "truth_columns"])
def test_columns_can_be_named(table, content, option):
    assert truths(load(*table(content), **{option: "class,_,image,x1,y1,x2,y2"})) == [CAT]


def test_shared_column_names_leave_a_table_with_a_header_alone(files):
    files({"t.csv": f"{HEADER}\n{ROW}", "d.csv": "a,0.5,cat,10.5,20,40,60"})
    dataset = load("t.csv", "d.csv", columns="image,score,class,xmin,ymin,xmax,ymax")
    assert (truths(dataset), detections(dataset)) == ([CAT], [(*CAT, 0.5)])
    assert "detections_columns=" in refusal("t.csv", "d.csv")
    assert "does not have 6 cells" in refusal("t.csv", "d.csv", columns=HEADER)


@pytest.mark.parametrize(
    "string",
    ["0.5 10.5 20 29.5 40 0.25 1 2 2 2", "cat 0.5 10.5 20 40 60 cat 0.25 1 2 3 4"],
)
def test_a_kaggle_prediction_string_holds_all_the_detections_of_an_image(files, string):
    files({"t.csv": f"{HEADER}\n{ROW}\nb,,,,,"})
    files({"d.csv": f"patientId,PredictionString\na,{string}\nb,"})
    assert detections(load("t.csv", "d.csv")) == [(*CAT, 0.5), ("a", "cat", 1, 2, 3, 4, 0.25)]


def test_a_prediction_string_in_another_form_is_refused_until_its_values_are_named(files):
    files({"t.csv": f"{HEADER}\n{ROW}", "d.csv": "image_id,PredictionString\na,0.5 0 2 3 4 cat"})
    assert "d.csv:2: '0.5 0 2 3 4 cat' is no list" in refusal("t.csv", "d.csv")
    dataset = load("t.csv", "d.csv", detections_columns="score,left,top,w,h,class")
    assert detections(dataset) == [("a", "cat", 0, 2, 3, 6, 0.5)]


def test_a_table_in_memory_may_hold_arrays_and_paths():
    columns = {"image": [Path("a.jpg")], "class": np.array(["cat"])}
    columns |= {"xyxy": np.array([CAT[2:]], dtype=np.float32)}
    dataset = load([RECORD], columns | {"score": [np.float64(0.1)]})
    assert (truths(dataset), detections(dataset)) == ([CAT], [(*CAT, 0.1)])
    assert "cannot be read from a" in refusal([RECORD], 7)


def test_a_coco_dict_in_memory_is_no_table():
    dataset = load(coco(annotation()), [detection()])
    assert detections(dataset) == [("1", "cat", 10, 20, 40, 60, 0.5)]


@pytest.mark.parametrize("name", ["boxes.tsv", "boxes.jsonl"])
def test_a_table_is_found_in_its_folder(files, name):
    text = json.dumps(RECORD) if name.endswith("jsonl") else f"{HEADER}\n{ROW}".replace(",", "\t")
    files({f"t/{name}": text, "t/a.jpg": "", "d": None})
    assert truths(load("t", "d")) == [CAT]


def test_one_centred_box_that_leaves_its_image_does_not_make_corners_of_all(table):
    rows = ["a,cat,50,50,20,20"] * 30 + ["a,cat,1,50,20,20"]
    assert "or its centre" in refusal(*table("\n".join(["image,class,x,y,w,h", *rows])))


def test_a_dataframe_gives_its_index_and_its_missing_values():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame([RECORD, {"image": "b.jpg"}]).convert_dtypes().set_index("image")
    dataset = load(frame, frame.dropna().assign(score=0.5))
    assert (dataset.images, detections(dataset)) == (("a", "b"), [(*CAT, 0.5)])


def test_a_class_that_is_called_by_a_digit_is_not_taken_for_its_id(files):
    files(
        {"t.json": coco(annotation(), categories=[{"id": 1, "name": "0"}, {"id": 2, "name": "1"}])}
    )
    files({"d.csv": "image,class_id,class_name,score,x1,y1,x2,y2\na.jpg,1,1,0.5,1,2,3,4"})
    assert detections(load("t.json", "d.csv"))[0][1] == "1"


def test_the_unit_box_that_stands_for_no_finding_does_not_make_a_submission_normalised(files):
    files({"t.csv": f"{HEADER}\na,14,0,0,1,1\nb,3,10,20,40,60"})
    files({"d.csv": "image_id,PredictionString\na,14 1 0 0 1 1\nb,3 0.5 10 20 40 60"})
    assert detections(load("t.csv", "d.csv"))[1] == ("b", "3", 10, 20, 40, 60, 0.5)


def test_open_images_boxes_without_their_groups_are_no_plain_table(table):
    content = "ImageID,Source,LabelName,XMin,XMax,YMin,YMax\na,xclick,/m/0,0.1,0.2,0.1,0.2"
    assert "no column IsGroupOf" in refusal(*table(content))
