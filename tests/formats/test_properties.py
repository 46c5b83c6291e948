"""Laws that hold for every reader."""

import json
import os
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refmap.exceptions import InputError
from refmap.formats.load import from_coco, load
from refmap.kernel.evaluate import evaluate
from refmap.lookup import get_protocol
from tests.formats.samples import annotation, coco, cvat, detection, labelme, voc, voc_object, write
from tests.scenes import scene

WIDTH, HEIGHT = 128, 256  # powers of two, so that normalising loses nothing
NAMES = ("cat", "traffic light", "梨")
IMAGES = ("a", "b", "c")
FORMATS = ("coco", "voc", "yolo", "text", "csv", "cvat", "labelme")

corners = st.tuples(*[st.sampled_from([0, 10, 20])] * 2, *[st.sampled_from([30, 40, 125])] * 2)
boxes = st.tuples(st.integers(0, 2), st.integers(0, 2), corners)  # image, class, box


def sizes(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def centred(box):
    x, y, w, h = sizes(box)
    return [(x + w / 2) / WIDTH, (y + h / 2) / HEIGHT, w / WIDTH, h / HEIGHT]


def by_image(folder, records, line, join="\n".join, suffix="txt"):
    """One file for each image. A record is an image, a class, a box and perhaps a score."""
    return {
        f"{folder}/{name}.{suffix}": join([line(*rest) for at, *rest in records if at == image])
        for image, name in enumerate(IMAGES)
    }


def row(*values):
    return " ".join(map(str, values))


def table(records, more):
    lines = [",".join(map(str, [IMAGES[i], NAMES[c], *box, *rest])) for i, c, box, *rest in records]
    return "\n".join([f"image,class,x1,y1,x2,y2{more}", *lines, *IMAGES])


def cvat_file(records, attribute):
    def shape(label, box, *score):
        corners = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box)
        return f'<box label="{NAMES[label]}" {corners}>{attribute(*score)}</box>'

    shapes = by_image("x", records, shape, suffix="jpg")
    images = "".join(f'<image name="{name}">{boxes}</image>' for name, boxes in shapes.items())
    return f"<annotations>{images}</annotations>"


def drawn(label, box, score=None):
    points = [box[:2], box[2:]]
    return {"label": NAMES[label], "points": points, "shape_type": "rectangle", "score": score}


def truth_files(records):
    images = [{"id": i, "file_name": f"{name}.jpg"} for i, name in enumerate(IMAGES)]
    categories = [{"id": i, "name": name} for i, name in enumerate(NAMES)]
    listed = [annotation(image_id=i, category_id=c, bbox=sizes(box)) for i, c, box in records]
    return {
        "t/coco/t.json": coco(*listed, images=images, categories=categories),
        **by_image(
            "t/voc", records, lambda c, b: voc_object(NAMES[c], b), lambda o: voc(*o), "xml"
        ),
        **by_image("t/yolo", records, lambda c, box: row(c, *centred(box))),
        "t/csv/t.csv": table(records, ""),
        "t/cvat/t.xml": cvat_file(records, lambda: ""),
        **by_image("t/labelme", records, drawn, lambda shapes: labelme(*shapes), "json"),
        **by_image("t/text", records, lambda c, box: row(NAMES[c], *box)),
    }


def detection_files(records):
    return {
        "d/coco/d.json": [
            detection(image_id=IMAGES[i], category_id=c, bbox=sizes(box), score=score)
            for i, c, box, score in records
        ],
        **{
            f"d/voc/comp4_det_test_{name}.txt": "\n".join(
                row(IMAGES[i], score, *box) for i, c, box, score in records if c == label
            )
            for label, name in enumerate(NAMES)
        },
        "d/csv/d.csv": table(records, ",score"),
        "d/cvat/d.xml": cvat_file(records, '<attribute name="score">{}</attribute>'.format),
        **by_image("d/labelme", records, drawn, lambda shapes: labelme(*shapes), "json"),
        **by_image("d/yolo", records, lambda c, box, score: row(c, *centred(box), score)),
        **by_image("d/text", records, lambda c, box, score: row(NAMES[c], score, *box)),
    }


def values(dataset):
    one_threshold = evaluate(dataset, get_protocol("voc2007"))
    by_size = evaluate(dataset, get_protocol("coco"), only=["APm"])
    return [list(result.per_class.values()) for result in (one_threshold, by_size)]


@settings(max_examples=20)
@given(st.lists(boxes, min_size=2, max_size=8), st.lists(boxes, max_size=12))
def test_a_scene_with_distinct_scores_gives_one_result_in_every_pair_of_formats(truths, found):
    found = [(0, 0, (0, 0, 30, 30)), *found]  # class 0 shows that the ids count from 0
    found = [(*record, 1 - rank / 16) for rank, record in enumerate(found)]
    images = [
        (
            [[*b, c] for i, c, b in truths if i == at],
            [[*b, c, s] for i, c, b, s in found if i == at],
        )
        for at in range(len(IMAGES))
    ]
    expected = values(scene(*images, classes=len(NAMES)))  # built without any reader
    table = "name,width,height\n" + "".join(f"{name},{WIDTH},{HEIGHT}\n" for name in IMAGES)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, truth_files(truths) | detection_files(found))
        write(folder, {"names": "\n".join(NAMES), "sizes": table})
        options = {"names": folder / "names", "image_sizes": folder / "sizes"}
        pairs = [*product(FORMATS[:4], repeat=2), *zip(FORMATS[3:], FORMATS[:2:-1], strict=True)]
        for one, other in pairs:
            dataset = load(folder / "t" / one, folder / "d" / other, **options)
            assert dataset.classes == NAMES
            assert values(dataset) == expected, (one, other)


def assert_dataset_or_refusal(read):
    """Any other exception, or a NumPy warning, fails the test that calls this."""
    try:
        dataset = read()
        for rows in dataset.truths, dataset.detections:
            list(rows.shapes.values())  # they are made on first use
        if dataset.inverted:
            raise InputError(dataset.inverted)
    except InputError as error:
        assert str(error)  # noqa: PT017 - a refusal is one of two right outcomes
        return
    assert len(set(dataset.images)) == len(dataset.images)
    assert len(set(dataset.classes)) == len(dataset.classes)
    for rows in dataset.truths, dataset.detections:
        assert set(rows.image) <= set(range(len(dataset.images)))
        assert set(rows.label) <= set(range(len(dataset.classes)))
        assert np.isfinite(rows.box).all()
        assert (rows.box[:, 2:] >= (rows.box[:, :2] if rows.form == "corners" else 0)).all()
    value = evaluate(dataset, get_protocol("torchmetrics"), only=["AP50"]).metrics["AP50"]
    assert value is None or 0 <= value <= 1


ONE = [(0, 0, (10, 20, 30, 40)), (1, 1, (0, 10, 125, 125))]
CLEAN = {
    name: (content if isinstance(content, str) else json.dumps(content)).encode()
    for name, content in {
        **truth_files(ONE),
        **detection_files([(*record, 0.5) for record in ONE]),
        "names.txt": "\n".join(NAMES),
        "names.yaml": "names:\n  0: cat\n  1: traffic light\n",
        "sizes.csv": "name,width,height\na,128,256\nb,128,256\n",
        "set.txt": "a\nb\n",
        "names.json": {"0": "cat", "1": "traffic light"},
        "t/dota/a.txt": "gsd:0.1\n20 0 40 20 20 40 0 20 cat 1\n",
        "t/dota/b.txt": "",
        "d/dota/Task1_cat.txt": "a 0.5 20 0 40 20 20 40 0 20\n",
        "t/oid/boxes.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,cat,0,0.5,0,1,0\n",
        "t/oid/labels.csv": "ImageID,LabelName,Confidence\nb,cat,0\n",
        "t/oid/tree.json": {"LabelName": "all", "Subcategory": [{"LabelName": "cat"}]},
        "d/oid/d.csv": "ImageID;LabelName;Score;XMin;XMax;YMin;YMax\na;cat;0,5;0;0,5;0;1\n",
        "t/run/data.yaml": "path: .\nval: [val.txt]\nkpt_shape: [2, 3]\nnames: [cat]",
        "t/run/val.txt": "./images/a.jpg\n./images/b.jpg",
        "t/run/labels/a.txt": "0 .5 .5 .2 .2 .4 .4 2 .6 .6 1\n",
        "t/run/labels/b.txt": "",
        "t/seg/a.txt": "0 .1 .1 .9 .1 .5 .9\n0 .5 .5 .2 .2\n",
        "t/drawn/a.json": labelme({"points": [[1, 2], [9, 2]], "shape_type": "circle"}),
        "t/turned/t.xml": cvat(
            '<ellipse label="cat" cx="9" cy="9" rx="4" ry="2" rotation="30"/>',
            '<polygon label="cat" points="1,2;9,2;5,9"/>',
        ),
        "d/darknet/result.json": '[{"filename": "a.jpg", "objects": [{"class_id": 0, "confidence":'
        ' 0.5, "relative_coordinates": {"center_x": 0.5, "center_y": 0.5, "width": 0.2,'
        ' "height": 0.2}}]}]',
    }.items()
}
# Each file to damage, with the truth, the detections and the list of names to read it with.
DAMAGED = {
    "t/coco/t.json": ("coco", "text", "names.txt"),
    "t/voc/a.xml": ("voc", "yolo", "names.txt"),
    "t/yolo/a.txt": ("yolo", "yolo", "names.txt"),
    "t/text/a.txt": ("text", "coco", "names.txt"),
    "d/coco/d.json": ("yolo", "coco", "names.txt"),
    "d/voc/comp4_det_test_cat.txt": ("voc", "voc", "names.txt"),
    "d/yolo/a.txt": ("coco", "yolo", "names.txt"),
    "d/text/a.txt": ("text", "text", "names.txt"),
    "names.txt": ("yolo", "text", "names.txt"),
    "names.yaml": ("yolo", "yolo", "names.yaml"),
    "sizes.csv": ("yolo", "voc", "names.txt"),
    "set.txt": ("text", "text", "names.txt"),
    "names.json": ("yolo", "yolo", "names.json"),
    "t/csv/t.csv": ("csv", "csv", "names.txt"),
    "d/csv/d.csv": ("csv", "csv", "names.txt"),
    "t/turned/t.xml": ("turned", "cvat", "names.txt"),
    "t/drawn/a.json": ("drawn", "labelme", "names.txt"),
    "t/seg/a.txt": ("seg", "yolo", "names.txt"),
    "d/darknet/result.json": ("yolo", "darknet", "names.txt"),
    **dict.fromkeys(["t/dota/a.txt", "d/dota/Task1_cat.txt"], ("dota", "dota", "names.txt")),
    **dict.fromkeys(
        ["t/oid/boxes.csv", "t/oid/labels.csv", "t/oid/tree.json", "d/oid/d.csv"],
        ("oid", "oid", "names.txt"),
    ),
    **dict.fromkeys(
        ["t/run/data.yaml", "t/run/val.txt", "t/run/labels/a.txt"], ("run", "coco", "names.txt")
    ),
}
ODD = (
    'nan inf -inf 1e999 1e308 -1 0 null NaN [] {} [ < & " , : ² ٣ \\ud800 * ! ? \0 \r \n \t \u2028'
)
pieces = st.sampled_from([*(p.encode() for p in ODD.split(" ")), b" ", b"9" * 5000]) | st.binary()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", DAMAGED)
@settings(max_examples=int(os.environ.get("REFMAP_FUZZ", 20)))
@given(data=st.data())
def test_any_damage_to_a_file_gives_a_dataset_or_an_input_error(tmp_path_factory, path, data):
    folder = tmp_path_factory.getbasetemp() / f"damaged-{list(DAMAGED).index(path)}"
    if not folder.exists():
        write(folder, CLEAN)
    content = CLEAN[path]
    for piece in data.draw(st.lists(pieces, min_size=1, max_size=3)):
        start = data.draw(st.integers(0, len(content)))
        content = content[:start] + piece + content[start + data.draw(st.integers(0, 6)) :]
    write(folder, {path: content})
    assert_dataset_or_refusal(lambda: load_with(folder, path))


def load_with(folder, path):
    truth, found, names = DAMAGED[path]
    options = {"names": names, "image_sizes": "sizes.csv", "image_set": "set.txt"}
    options = {option: folder / name for option, name in options.items()}
    return load(folder / "t" / truth, folder / "d" / found, **options)


def test_the_files_to_damage_are_sound(tmp_path):
    write(tmp_path, CLEAN)
    for path in DAMAGED:
        dataset = load_with(tmp_path, path)
        assert min(len(dataset.truths), len(dataset.detections)) > 0, path


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
any_json = st.recursive(scalars, lambda inner: st.lists(inner, max_size=5), max_leaves=5)


@pytest.mark.filterwarnings("error")
@settings(max_examples=100)
@given(st.data())
def test_any_value_in_any_coco_field_gives_a_dataset_or_an_input_error(data):
    truth, found = coco(annotation(area=5, iscrowd=0, difficult=0)), [detection()]
    holders = [truth, truth["images"][1], truth["categories"][1], *truth["annotations"], *found]
    holder = data.draw(st.sampled_from(holders))
    holder[data.draw(st.sampled_from(list(holder)))] = data.draw(any_json)
    assert_dataset_or_refusal(lambda: from_coco(truth, found))
