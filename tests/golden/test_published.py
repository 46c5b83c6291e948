"""Public data, from its files to the numbers that the original tools gave for it."""

import json
from dataclasses import replace

import numpy as np
import pytest

from refmap.api import evaluate
from refmap.formats.load import load
from refmap.kernel.dataset import take
from refmap.lookup import get_protocol, with_options


def close(value):
    return pytest.approx(value, rel=0, abs=1e-12)


@pytest.fixture
def ap(engine):
    def run(dataset, protocol, iou=None):
        return engine(dataset, with_options(get_protocol(protocol), iou, False)).metrics["AP"]

    return run


def percentages(ap, dataset, iou):
    return [f"{ap(dataset, protocol, iou):.2%}" for protocol in ("voc2007", "voc2012")]


@pytest.fixture
def printed(cli):
    def run(*arguments):
        done = cli("evaluate", *arguments, "--json")
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    ("truth", "protocol", "mean"),
    [
        ("VOC2007", "voc2007", 0.721868097185641),
        ("VOC2007/Annotations", "voc2012", 0.7438760393757067),
    ],
)
@pytest.mark.slow
def test_the_voc2007_test_set_gives_the_devkits_values(data, printed, truth, protocol, mean):
    folder = data / "voc2007-test"
    result = printed(folder / truth, folder / "dets-yolov2-260ep", "--protocol", protocol)
    expected = json.loads((folder / "expected.json").read_text("utf-8"))[protocol]
    assert result["counts"] == {"images": 4952, "classes": 20, "truths": 14976, "detections": 98023}
    assert result["metrics"]["AP"] == close(mean)
    for name, row in result["per_class"].items():
        assert row["AP"] == close(expected[name])


@pytest.mark.parametrize("name", ["kernel", "reference"])
def test_cocos_sample_results_give_the_twelve_numbers_of_pycocotools(data, printed, name):
    folder = data / "coco-val2014-100"
    found = folder / "instances_val2014_fakebbox100_results.json"
    metrics = printed(folder / "instances_val2014_100.json", found, "--engine", name)["metrics"]
    expected = json.loads((folder / "expected.json").read_text("utf-8"))["stats"]
    assert list(metrics.values()) == close(expected)


def test_cartuchos_example_gives_the_value_of_his_tool(ap, data):
    dataset = load(data / "cartucho-85/ground-truth", data / "cartucho-85/detection-results")
    assert ap(dataset, "voc2012") == close(0.31047718500906324)


@pytest.mark.parametrize(("ending", "layout"), [("", "xywh"), ("_rel", "cxcywh-rel")])
def test_padillas_seven_images_give_the_values_of_his_tool(ap, data, tmp_path, ending, layout):
    folder, sizes = data / "padilla-7", tmp_path / "sizes.csv"
    # The first box is 38 pixels wide in one folder and 0.19 in the other; likewise 56 and 0.28.
    sizes.write_text("name,width,height\n" + "".join(f"{n:05},200,200\n" for n in range(1, 8)))
    options = {"truth_boxes": layout, "detections_boxes": layout, "image_sizes": sizes}
    dataset = load(folder / f"groundtruths{ending}", folder / f"detections{ending}", **options)
    assert ap(dataset, "voc2012", 0.3) == close(0.24568668046928915)
    assert ap(dataset, "voc2007", 0.3) == close(0.26839826839826836)


@pytest.mark.parametrize("truth", ["gts_vocpascal_format", "gts_coco_format"])
@pytest.mark.parametrize(
    ("found", "layout"),
    [
        ("dets_coco_format", "xyxy"),
        *(
            (f"dets_{kind}_{name}", layout)
            for kind in ("classid", "classname")
            for name, layout in [
                ("abs_xyx2y2", "xyxy"),
                ("abs_xywh", "xywh"),
                ("rel_xcycwh", "cxcywh-rel"),
            ]
        ),
    ],
)
def test_every_layout_of_padillas_example_gives_the_published_figures(
    ap, data, truth, found, layout
):
    folder = data / "padilla-toy"
    names = folder / "voc.names" if "classid" in found else None
    dataset = load(folder / truth, folder / found, detections_boxes=layout, names=names)
    if layout.endswith("-rel"):
        # These files hold the boxes before rounding, and there one IoU is 0.751, not 0.749.
        assert percentages(ap, dataset, 0.5) == ["88.64%", "89.58%"]
        whole_pixels = replace(dataset.detections, box=dataset.detections.box.round())
        dataset = replace(dataset, detections=whole_pixels)
    assert percentages(ap, dataset, 0.5) == ["88.64%", "89.58%"]
    assert percentages(ap, dataset, 0.75) == ["49.24%", "50.97%"]


def test_ids_from_zero_give_what_pycocotools_gives_for_ids_from_one(data, printed):
    result = printed(data / "padilla-toy/gts_coco_format", data / "padilla-toy/dets_coco_format")
    assert result["metrics"]["AP"] == close(0.5979231494578029)
    assert "annotation-id-zero" in [notice["code"] for notice in result["notices"]]


@pytest.mark.parametrize(
    ("truth", "engine"),
    [("", "kernel"), ("data.yaml", "kernel"), ("test/labels", "kernel")],  # see also tests/long
    indirect=["engine"],
)
def test_ultralytics_predictions_give_the_values_of_pycocotools(ap, data, truth):
    folder = data / "yolo-teeth"
    paths, sizes = (folder / truth, folder / "predictions.json"), folder / "image_sizes.csv"
    dataset = load(*paths, image_sizes=sizes)
    assert ap(dataset, "coco") == close(0.6348354875849376)
    assert ap(dataset, "coco", 0.5) == close(0.9449370639152151)


def test_the_values_that_yolov5_gave_lie_among_those_of_the_tie_orders(data):
    """Its sort is unstable, and these scores have five decimals: ties move the sixth decimal."""
    folder = data / "yolo-teeth"
    options = {"image_sizes": folder / "image_sizes.csv", "class_offset": -1}
    dataset = load(folder, folder / "predictions.json", **options)
    orders = [np.random.default_rng(seed).permutation(len(dataset.detections)) for seed in range(8)]
    shuffled = [replace(dataset, detections=take(dataset.detections, order)) for order in orders]
    for iou, given in (0.5, 0.9459357), (None, 0.6442379):
        values = [evaluate(one, "yolov5", iou=iou).metrics["AP"] for one in (dataset, *shuffled)]
        assert min(values) <= given <= max(values) < min(values) + 1e-5


@pytest.mark.parametrize(
    ("path", "pattern", "mark"),
    [
        ("bccd-point-boxes", "*.xml", "<object>"),
        ("roboflow-voc", "*.xml", "<object>"),
        ("voc2012-float-and-parts", "*.xml", "<object>"),
        ("yolo-mixed-box-polygon", "*.txt", "\n"),
        ("paddlelabel-chinese/voc", "Annotations/*.xml", "<object>"),
        ("paddlelabel-chinese/yolo", "Annotations/*.txt", "\n"),
        *((f"paddlelabel-chinese/coco/{s}.json", "", '"bbox"') for s in ("train", "val", "test")),
    ],
)
def test_wild_files_load_whole_without_any_option(data, printed, tmp_path, path, pattern, mark):
    truth = data / "wild-files" / path
    texts = [
        f.read_text("utf-8").strip() + "\n" for f in (truth.glob(pattern) if pattern else [truth])
    ]
    result = printed(truth, tmp_path)
    assert result["counts"]["truths"] == sum(text.count(mark) for text in texts) > 0
    if "chinese" in path:
        assert list(result["per_class"]) == ["梨", "苹果"]
