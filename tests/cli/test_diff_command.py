"""`diff`, `--slice` and `--table`. Each of 24 images has one object; B misses those by night."""

import csv
import io
import json
from dataclasses import replace

import pytest

import refmap

NAME = "=50% | <b>_&"
IMAGES = [
    {"id": n, "file_name": f"val/{light}/{n}.jpg", "light": light, "camera": {"wet": n < 3}}
    for n, light in enumerate(["day", "night"] * 12, start=1)
]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    objects = [{"image_id": i["id"], "category_id": 1, "bbox": [0, 0, 9, 9]} for i in IMAGES]
    found = [each | {"score": 1 - n / 100} for n, each in enumerate(objects)]
    truth = {"images": IMAGES, "categories": [{"id": 1, "name": NAME}], "annotations": objects}
    for name, content in {"truth": truth, "a": found, "b": found[::2]}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    return "truth.json", "a.json", "b.json"


def test_json_has_each_change_and_equals_pythons(cli, files):
    done = cli("diff", *files, "--protocol", "voc2012", "--slice", "light", "--json")
    found = json.loads(done.stdout)
    for change in found["metrics"]["AP"], found["per_class"][NAME]["AP"]:
        assert (change["a"], change["b"], change["delta"]) == pytest.approx((1, 0.5, -0.5))
        assert change["low"] < -0.5 < change["high"] < 0
    assert [(n, s["metrics"]["AP"]["delta"]) for n, s in found["slices"].items()] == [
        ("night", -1),
        ("day", 0),
    ]
    assert (done.exit_code, found["verdict"], len(found["lost"])) == (0, "worse", 12)
    a, b = (refmap.load(files[0], each) for each in files[1:])
    assert json.loads(refmap.as_json(refmap.diff(a, b, "voc2012", slice="light"))) == found


def test_fail_if_worse_fails_only_the_worse_model(cli, files):
    truth, a, b = files
    options = "--protocol", "voc2012", "--fail-if-worse"
    worse, better = cli("diff", truth, a, b, *options), cli("diff", truth, b, a, *options)
    assert (worse.exit_code, better.exit_code) == (1, 0)
    assert worse.stdout.startswith("B is worse than A: AP goes from 1.0000 to 0.5000")


TAG_FILES = [
    "image_id,light\n" + "".join(f"{i['id']},{i['light']}\n" for i in IMAGES),
    "\ufefflight;File name\r\n" + "".join(f"{i['light']};{i['id']}.jpg\r\n" for i in IMAGES),
    "".join(f"C:\\data\\{i['light']}\\{i['id']}.jpg, {i['light']}\n" for i in IMAGES),
    ",image,light\n"
    + "".join(f"{n},{i['file_name']},{i['light']}\n" for n, i in enumerate(IMAGES)),
]


@pytest.mark.parametrize("key", ["light", "folder", *TAG_FILES])
def test_a_field_a_folder_and_a_table_give_the_same_slices(cli, files, tmp_path, key):
    if "\n" in key:
        (tmp_path / "tags.csv").write_bytes(key.encode())
        key = "tags.csv"
    done = cli("evaluate", files[0], files[2], "--protocol", "voc2012", "--slice", key, "--json")
    slices = json.loads(done.stdout)["slices"]
    found = {name: (each["images"], each["metrics"]["AP"]) for name, each in slices.items()}
    assert found == {"day": (12, 1), "night": (12, 0)}


def test_nested_fields_several_tags_and_untagged_images(files, tmp_path):
    def sizes(key):
        slices = refmap.evaluate_slices(refmap.load(*files[:2]), key, metric="AP50")
        return {name: len(result.dataset.images) for name, result in slices.items()}

    assert sizes("camera.wet") == {"false": 22, "true": 2}
    (tmp_path / "tags.csv").write_text("image,sky,road\n1,fog,wet\n2,fog,\n99,sun,dry\n")
    assert sizes("tags.csv") == {"(none)": 22, "road=wet": 1, "sky=fog": 2}
    for table in (
        "image,name\n1,cam\n2,cam\n",
        "where,img\ncam,1\ncam,2\n",
        ",img,where\n1,5,cam\n2,6,cam\n",
    ):
        (tmp_path / "tags.csv").write_text(table)
        assert sizes("tags.csv") == {"(none)": 22, "cam": 2}


def test_objects_and_errors_of_one_area_range_are_said_to_be_so(cli, files):
    printed = cli("diff", *files, "--metric", "APs", "--resamples", 19).stdout
    assert "Errors at IoU 0.5 (area range s)" in printed


def test_a_tables_sentence_states_each_limit_on_the_detections(cli, files):
    limits = "--set", "image_cap=300", "--set", "class_cap=9000", "--set", "score_floor=0.01"
    table = cli("evaluate", *files[:2], *limits, "--table", "markdown").stdout
    assert (
        "300 detections per image, at most 9,000 detections per class, scores above 0.01" in table
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--slice", "weather"], "no image has a field 'weather', but they have 'id'"),
        (["--slice", "absent.csv"], "absent.csv: cannot be read"),
        (["--json", "--table", "csv"], "give only one"),
    ],
)
def test_bad_options_are_refused(cli, files, options, message):
    done = cli("diff", *files, *options)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_tables_keep_a_name_as_text_and_state_the_protocol(cli, files):
    def table(style):
        return cli("evaluate", files[0], files[2], "--protocol", "voc2012", "--table", style).stdout

    assert r"| =50% \| \<b\>\_\& | 50.0 | 50.0 |" in table("markdown")
    assert r"=50\% \textbar{} \textless{}b\textgreater{}\_\& & 50.0 & 50.0 \\" in table("latex")
    by_class, overall = csv.DictReader(io.StringIO(table("csv")))
    assert (by_class["class"], float(overall["AP"])) == (f"'{NAME}", pytest.approx(0.5))
    assert all("under the protocol voc2012 (" in table(s) for s in ("markdown", "latex", "csv"))


def test_a_result_is_json_records_and_a_notebook_table(cli, files):
    pandas = pytest.importorskip("pandas")
    result = refmap.evaluate(refmap.load(files[0], files[2]))
    whole = refmap.evaluate(refmap.load(*files[:2]))
    assert refmap.as_json(whole) == cli("evaluate", *files[:2], "--json").stdout.rstrip()
    assert pandas.DataFrame(refmap.class_records(result)).loc[0, "objects"] == 24
    outcomes = pandas.DataFrame(refmap.decision_records(result))["outcome"].value_counts()
    assert outcomes.to_dict() == {"true-positive": 12, "found": 12, "missed": 12}
    assert pandas.DataFrame(refmap.confusion_records(result))["count"].tolist() == [12, 12]
    assert "<th>=50% | &lt;b&gt;_&amp;</th>" in result._repr_html_()


@pytest.mark.parametrize(
    ("names", "total"),
    [(["cat"], "all"), (["all", "cat"], "all classes"), (["all", "all classes"], "(all classes)")],
)
def test_the_row_for_all_classes_has_no_class_name(names, total):
    truth = [{"boxes": [[0, 0, 9, 9]] * len(names), "labels": names}]
    found = [{"boxes": [[0, 0, 9, 9]], "labels": names[:1], "scores": [0.9]}]
    result = refmap.evaluate(refmap.from_arrays(truth, found), "voc2012")
    rows = csv.DictReader(io.StringIO(refmap.as_table(result, "csv")))
    expected = dict.fromkeys(names, 0) | {names[0]: 1, total: 1 / len(names)}
    assert {row["class"]: float(row["AP"]) for row in rows} == expected
    assert f"<th>{total}</th><td>{1 / len(names):.4f}</td>" in result._repr_html_()


def test_the_row_for_all_images_has_no_slice_name(files):
    dataset = refmap.load(*files[:2])
    slices = refmap.evaluate_slices(dataset, dict.fromkeys(dataset.images, "all"))
    table = refmap.as_table(refmap.evaluate(dataset), "csv", slices=slices)
    assert [row["slice"] for row in csv.DictReader(io.StringIO(table))] == ["all", "all images"]


def test_a_diff_is_a_notebook_table_with_its_verdict():
    truth = [{"boxes": [[0, 0, 9, 9]], "labels": ["<b>"]}] * 10
    wrong, right = (
        refmap.from_arrays(truth, [{"boxes": [box], "labels": ["<b>"], "scores": [0.9]}] * 10)
        for box in ([50, 50, 59, 59], [0, 0, 9, 9])
    )
    html = refmap.diff(wrong, right, resamples=19)._repr_html_()
    assert "<th>AP</th><td>0.0000</td><td>1.0000</td><td>1.0000</td>" in html
    assert "<p>B is better than A: AP goes from 0.0000 to 1.0000" in html
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


def test_results_whose_classes_were_chosen_and_pooled_can_be_compared():
    truth = [{"boxes": [[0, 0, 9, 9], [20, 20, 29, 29]], "labels": ["cat", "dog"]}]
    found = [{"boxes": [[0, 0, 9, 9]], "labels": ["cat"], "scores": [0.9]}]
    protocol = replace(refmap.get_protocol("coco"), classes=("cat",), class_agnostic=True)
    result = refmap.evaluate(refmap.from_arrays(truth, found), protocol)
    compared = refmap.diff(result, result, resamples=19)
    assert (compared.metrics["AP"].a, compared.a.protocol_name) == (1, result.protocol_name)


def test_false_positives_per_image_count_empty_images():
    truth = [{"boxes": [[0, 0, 9, 9]], "labels": [0]}, *[{"boxes": [], "labels": []}] * 3]
    found = [{"boxes": [[0, 0, 9, 9]], "labels": [0], "scores": [s]} for s in (0.9, 0.8, 0.7, 0.1)]
    points = refmap.operating_points(refmap.evaluate(refmap.from_arrays(truth, found)), score=0.5)
    assert points.overall.false_positives_per_image == 2 / 4
