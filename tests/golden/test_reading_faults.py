"""Inputs that were once misread, or got a wrong default. Each `case.json` has the right outcome."""

import json
import shutil
from pathlib import Path

import pytest

import refmap
from refmap.lookup import named

CASES = Path(__file__).parent / "faults" / "reading"

# The protocol and the first metric. Each detection lies exactly on its object, so AP is 1.
SCORED = {
    "csv-corners-and-box-size": ("coco", 1),
    "csv-four-corners": ("coco", 1),
    "csv-id-beats-name": ("coco", 1),
    "csv-image-id-silent": ("coco", 1),
    "cvat-grouped-polygons": ("coco", 1),
    "cvat-painted-mask": ("coco-segm", 1),
    "dota-task2": ("dota with shape=box pixel_inclusive=true", 1),
    "label-studio-json": ("coco", 1),
    "labelme-ignore": ("coco", 1),
    "labelme-mask-box": ("coco", 1),
    "lvis-boxes-default": ("lvis", 1),
    "retinanet-csv": ("coco", 1),
    "roboflow-repeated-name": ("coco", 1),
    "same-name-in-two-folders": ("coco", 1),
    "via-json": ("coco", 1),
    "voc-difficult-default": ("voc2012", 1),
    "yolo-seg-default": ("coco-segm", 0),  # the two triangles share a box, and no area
    "yolo-seg-empty-mask-row": ("coco-segm", 1),
    "yolo-txt-against-coco-ids": ("coco", 1),
}
# Words that the refusal must hold.
REFUSED = {
    "cvat-same-name-two-subsets": "frame_000000",
    "kitti-labels": "KITTI",
    "output-overwrites-input": "this is one of the inputs",
}
TESTED_ALONE = {"same-files-two-answers", "supervision-sink-as-yolo-table"}


@pytest.fixture
def case(tmp_path, monkeypatch):
    """Enter a copy of a case's folder, and return its `case.json`."""

    def enter(name):
        monkeypatch.chdir(shutil.copytree(CASES / name, tmp_path / name))
        return json.loads(Path("case.json").read_text("utf-8"))

    return enter


def printed(cli, *arguments):
    done = cli(*arguments, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_every_case_has_an_outcome():
    assert {path.name for path in CASES.iterdir()} == {*SCORED, *REFUSED, *TESTED_ALONE}


@pytest.mark.parametrize("name", SCORED)
def test_the_command_and_python_give_the_right_number_with_no_option(cli, case, name):
    arguments = case(name)["arguments"]
    protocol, value = SCORED[name]
    document = printed(cli, *arguments)
    metric = next(iter(document["metrics"]))
    result = refmap.evaluate(refmap.load(*arguments[1:3]))
    assert document["protocol"]["name"] == result.protocol_name == protocol
    assert document["metrics"][metric] == result.metrics[metric] == pytest.approx(value, abs=1e-12)


@pytest.mark.parametrize("name", REFUSED)
def test_the_refusal_names_the_cause_and_changes_no_file(cli, case, name):
    arguments = case(name)["arguments"]
    before = contents()
    done = cli(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert REFUSED[name] in done.stderr
    assert contents() == before


def test_the_box_of_a_painted_mask_covers_its_last_pixel(case):
    dataset = refmap.load(*case("labelme-mask-box")["arguments"][1:3])
    assert dataset.truths.box.tolist() == [[10, 10, 13, 13]]


@pytest.mark.parametrize("detections", ["results.json", "results.csv"])
def test_what_supervision_saves_gets_the_values_of_pycocotools(cli, case, detections):
    stated = case("supervision-sink-as-yolo-table")
    metrics = printed(cli, "evaluate", "_annotations.coco.json", detections)["metrics"]
    expected = stated["expected"]
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert cli(*stated["arguments"]).exit_code == 0


# Each class has four labels, of which one repeats another, and three exact detections. Under COCO
# recall ends at 3/4, which 76 of the 101 levels reach. Ultralytics counts the repeated label once,
# and gives a perfect run 0.995.
@pytest.mark.parametrize(("protocol", "value"), [("coco", 76 / 101), ("ultralytics", 0.995)])
@pytest.mark.parametrize("detections", ["predictions.json", "epoch50.json", "p"])
def test_repeated_labels_give_one_number_for_one_protocol(cli, case, detections, protocol, value):
    case("same-files-two-answers")
    shutil.copy("predictions.json", "epoch50.json")
    files, name = ("data.yaml", detections), named(protocol)[0]
    stored = printed(cli, "evaluate", *files, "--protocol", protocol)
    Path("stored.json").write_text(json.dumps(stored))
    values = [
        stored["metrics"]["AP"],
        printed(cli, "evaluate", *files, "--protocol", "stored.json")["metrics"]["AP"],
        printed(cli, "compare", *files, "--metric", "AP", "--protocol", protocol)["values"][name],
        refmap.evaluate(refmap.load(*files), protocol).metrics["AP"],
    ]
    assert values == pytest.approx([value] * len(values), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("protocol", "claim"), [("coco", "0.7525"), ("ultralytics", "0.9950")])
def test_audit_reproduces_those_numbers(cli, case, protocol, claim):
    case("same-files-two-answers")
    options = "--claim", f"AP={claim}", "--protocol", protocol, "--json"
    found = json.loads(cli("audit", "data.yaml", "predictions.json", *options).stdout)
    fitting = [*found["matches"], *found.get("candidates", [])]
    assert named(protocol)[0] in [one["protocol"] for one in fitting]
