"""Laws that hold for every reader."""

import json
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refmap.exceptions import InputError
from refmap.formats.load import from_coco, load
from refmap.kernel.evaluate import evaluate
from refmap.lookup import get_protocol
from tests.formats.samples import annotation, coco, cvat, detection, labelme, write
from tests.formats.writers import DETECTION_WRITERS, NAMES, SIZE_TABLE, TRUTH_WRITERS


def in_every_format(writers, objects, top):
    """The files of each format, in a folder of the format's name under `top`."""
    files = {}
    for name, writer in writers.items():
        path, written = writer(objects, f"{top}/{name}/{top}")
        files |= {
            file.replace(f"{path}/", f"{top}/{name}/"): text for file, text in written.items()
        }
    return files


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
        **in_every_format(TRUTH_WRITERS, ONE, "t"),
        **in_every_format(DETECTION_WRITERS, [(*record, 0.5) for record in ONE], "d"),
        "names.txt": "\n".join(NAMES),
        "names.yaml": "names:\n  0: cat\n  1: traffic light\n",
        "sizes.csv": SIZE_TABLE,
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
    "d/darknet/d.json": ("yolo", "darknet", "names.txt"),
    "t/via/t.json": ("via/t.json", "text", "names.txt"),
    "t/label-studio/t.json": ("label-studio/t.json", "text", "names.txt"),
    "t/createml/t.json": ("createml/t.json", "text", "names.txt"),
    "t/retinanet/t.csv": ("retinanet/t.csv", "text", "names.txt"),
    "t/keras/t.txt": ("keras/t.txt", "text", "names.txt"),
    "d/kaggle/d.csv": ("text", "kaggle/d.csv", "names.txt"),
    "d/records/d.json": ("text", "records/d.json", "names.txt"),
    "d/json-lines/d.jsonl": ("text", "json-lines/d.jsonl", "names.txt"),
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


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", DAMAGED)
@settings(max_examples=int(os.environ.get("REFMAP_FUZZ", 12)))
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


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(max_examples=100)
@given(st.data())
def test_any_value_in_any_coco_field_gives_a_dataset_or_an_input_error(data):
    truth, found = coco(annotation(area=5, iscrowd=0, difficult=0)), [detection()]
    holders = [truth, truth["images"][1], truth["categories"][1], *truth["annotations"], *found]
    holder = data.draw(st.sampled_from(holders))
    holder[data.draw(st.sampled_from(list(holder)))] = data.draw(any_json)
    assert_dataset_or_refusal(lambda: from_coco(truth, found))
