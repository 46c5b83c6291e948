"""The reference on the larger public data sets, against the original tools' figures."""

import json

import pytest

from tests.golden.test_published import close


def by_reference(cli, *arguments):
    return json.loads(cli("evaluate", *arguments, "--engine", "reference", "--json").stdout)


@pytest.mark.parametrize(
    ("protocol", "mean"), [("voc2007", 0.721868097185641), ("voc2012", 0.7438760393757067)]
)
def test_the_reference_gives_the_devkits_values_on_voc2007(cli, data, protocol, mean):
    folder = data / "voc2007-test"
    paths = folder / "VOC2007", folder / "dets-yolov2-260ep"
    result = by_reference(cli, *paths, "--protocol", protocol)
    expected = json.loads((folder / "expected.json").read_text("utf-8"))[protocol]
    assert result["metrics"]["AP"] == close(mean)
    for name, row in result["per_class"].items():
        assert row["AP"] == close(expected[name])


def test_the_reference_gives_pycocotools_values_on_an_ultralytics_run(cli, data):
    folder = data / "yolo-teeth"
    paths = folder, folder / "predictions.json", "--image-sizes", folder / "image_sizes.csv"
    metrics = by_reference(cli, *paths)["metrics"]
    assert (metrics["AP"], metrics["AP50"]) == close((0.6348354875849376, 0.9449370639152151))
