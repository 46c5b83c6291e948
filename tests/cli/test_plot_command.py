"""``refmap plot``. Expected values are derived in `write_coco`."""

import json

import pytest
from PIL import Image

from tests.report.samples import svg_texts, write_coco


@pytest.fixture
def files(tmp_path):
    return write_coco(tmp_path, ["cat", "dog"])


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("precision-recall --class dog --protocol voc2007", "11-point AP 0.5455 (this protocol)"),
        ("iou-histogram", "median 0.920"),
        ("ap-by-threshold --class cat", "their mean, AP 0.4545"),
        ("error-breakdown --iou 0.95", "localisation (4)"),
        ("class-ap --metric AP50 --resamples 5", "mean, 0.5050"),
        ("confusion --score 0.1", "IoU 0.5, scores from 0.1"),
        ("confusion --protocol ultralytics", "IoU above 0.45, scores above 0.25"),
        ("waterfall --from voc2007 --to voc2012", "AP50 gap: -0.0455"),
        ("waterfall --from voc2007 --to voc2012 --set integration=all-point", "AP50 gap: 0"),
        ("image-boxes --image 2 --min-score 0.5", "2 scored under 0.5"),
    ],
)
def test_each_kind_of_plot_is_written_with_its_numbers(cli, files, tmp_path, arguments, text):
    kind, *options = arguments.split()
    run = cli("plot", kind, *files, *options, "-o", tmp_path / "plot.svg")
    assert (run.exit_code, run.stdout) == (0, "")
    assert any(text in line for line in svg_texts((tmp_path / "plot.svg").read_bytes()))


@pytest.mark.slow
def test_boxes_are_written_over_a_picture_as_png(cli, files, tmp_path):
    Image.new("RGB", (500, 100), (0, 255, 0)).save(tmp_path / "1.png")
    options = "--image", "1", "--picture", tmp_path / "1.png", "-o", tmp_path / "plot.PNG"
    assert cli("plot", "image-boxes", *files, *options).exit_code == 0
    with Image.open(tmp_path / "plot.PNG") as written:
        counts = {colour: n for n, colour in written.convert("RGB").getcolors(1 << 24)}
    assert counts[0, 255, 0] > 100_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("image-boxes -o plot.svg", "image-boxes needs --image"),
        ("waterfall --from coco -o plot.svg", "waterfall needs --to"),
        ("error-breakdown --class cat -o plot.svg", "error-breakdown does not read --class"),
        ("precision-recall --class cow -o plot.svg", "no class 'cow'"),
        ("precision-recall -o plot.pdf", "end the name in .png or .svg"),
        ("precision-recall -o nowhere/plot.svg", "cannot be written"),
        pytest.param(f"class-ap -o {'x' * 300}/a.svg", "cannot be written", id="long name"),
        ("pie -o plot.svg", "'pie' is not one of"),
    ],
)
def test_a_plot_that_cannot_be_made_leaves_no_file(
    cli, files, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    kind, *options = arguments.split()
    run = cli("plot", kind, *files, *options)
    assert run.exit_code == 2
    assert message in run.stderr
    assert set(tmp_path.iterdir()) == set(files)


def test_a_waterfall_gives_the_notices_of_its_comparison(cli, tmp_path):
    truth, found = write_coco(tmp_path, ["cat"])
    found.write_text(json.dumps([{**one, "score": 0.5} for one in json.loads(found.read_text())]))
    ends = truth, found, "--from", "coco", "--to", "detectron2-voc2007"
    told = cli("compare", *ends).stderr
    assert "tied-scores" in told
    assert told in cli("plot", "waterfall", *ends, "-o", tmp_path / "gap.svg").stderr
