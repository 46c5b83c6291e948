"""One scene gives one number, whatever its formats, its files' names and the way in.

Expected values come from `refmap.standards`, which shares no code with the readers or the kernel.
"""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import refmap
from refmap.formats.readers.unjoined import Format
from refmap.lookup import named
from refmap.standards import coco, voc
from tests.formats import writers
from tests.formats.samples import picture, voc_object, write
from tests.formats.samples import voc as voc_file
from tests.formats.writers import DETECTION_WRITERS, IMAGES, NAMES, TRUTH_WRITERS

xyxy = st.tuples(*[st.sampled_from([0, 10, 20])] * 2, *[st.sampled_from([30, 40, 125])] * 2)
boxes = st.tuples(st.integers(0, 2), st.integers(0, 2), xyxy)
# Names that tools give their files, and so might tempt a reader, and names that no tool gives.
stems = st.sampled_from(
    ["predictions", "best_predictions", "results", "labels", "_annotations", "val", "é 1.5", "-x"]
)
# One object of each class is always found, which shows how the class ids are numbered.
ANCHORS = [(n, n, (50, 150, 100, 200)) for n in range(3)]


@st.composite
def scenes(draw):
    """Distinct objects, and detections with distinct scores, so that their order cannot matter."""
    objects = ANCHORS + draw(st.lists(boxes, min_size=2, max_size=6, unique=True))
    found = ANCHORS + draw(st.lists(boxes, min_size=2, max_size=8))
    return objects, [(*box, 1 - rank / 16) for rank, box in enumerate(found, 1)]


@contextmanager
def written(scene, truth_format, detections_format, truth_stem, detections_stem):
    """Write the scene, and give the two paths and the options that name its classes and sizes."""
    truth, truth_files = TRUTH_WRITERS[truth_format](scene[0], f"t/{truth_stem}")
    found, found_files = DETECTION_WRITERS[detections_format](scene[1], f"d/{detections_stem}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, truth_files | found_files)
        write(folder, {"names": writers.NAME_LIST, "sizes": writers.SIZE_TABLE})
        options = {"names": folder / "names", "image_sizes": folder / "sizes"}
        yield (folder / truth, folder / found), options


def by_the_standard(scene, protocol):
    truth, found = writers.coco_truth(scene[0]), writers.coco_results(scene[1], ids=range(3))
    if protocol == "coco":
        return dict(coco.evaluate(truth, found))
    return {"AP": voc.evaluate(truth, found, eleven_point=protocol == "voc2007")["AP"]}


def default_of(detections_format):
    return "voc2012" if detections_format == "voc" else "coco"


def test_every_format_of_upright_boxes_has_a_writer():
    of_one_benchmark = {"open-images", "dota"}  # these get their own protocols
    assert set(get_args(Format)) - of_one_benchmark <= {*TRUTH_WRITERS, *DETECTION_WRITERS}


def assert_default_and_numbers(scene, formats, names):
    with written(scene, *formats, *names) as (paths, options):
        result = refmap.evaluate(refmap.load(*paths, **options))
    expected = by_the_standard(scene, default_of(formats[1]))
    assert result.protocol_name == default_of(formats[1])
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("truth_format", TRUTH_WRITERS)
@settings(max_examples=4)
@given(scenes(), st.sampled_from(list(DETECTION_WRITERS)), st.tuples(stems, stems))
def test_ground_truth_in_any_format_gives_one_default_and_one_number(
    truth_format, scene, detections_format, names
):
    assert_default_and_numbers(scene, (truth_format, detections_format), names)


@pytest.mark.slow
@pytest.mark.parametrize("detections_format", DETECTION_WRITERS)
@settings(max_examples=2)
@given(scenes(), st.tuples(stems, stems))
def test_every_pair_of_formats_gives_one_default_and_one_number(detections_format, scene, names):
    for truth_format in TRUTH_WRITERS:
        assert_default_and_numbers(scene, (truth_format, detections_format), names)


def by_every_way_in(cli, paths, options, protocol, name):
    """AP from each command and call, given `protocol`, which is `None` or stands for `name`."""
    files = [*paths, *(f"--{key.replace('_', '-')}={path}" for key, path in options.items())]
    chosen = [] if protocol is None else ["--protocol", protocol]

    def printed(command, *more):
        done = cli(command, *files, *more, "--json")
        assert done.exit_code in (0, 1), done.stderr
        return json.loads(done.stdout)

    stored = printed("evaluate", *chosen)
    stored_path = paths[1].parent.parent / "stored.json"
    stored_path.write_text(json.dumps(stored))
    documents = {
        "evaluate": stored,
        "reference": printed("evaluate", *chosen, "--engine", "reference"),
        "stored result": printed("evaluate", "--protocol", stored_path),
        "explain": printed("explain", *chosen),
        "errors": printed("errors", *chosen),
        "firmness": printed("firmness", *chosen, "--resamples", 0),
        "diagnose": printed("diagnose", *chosen),
    }
    assert {document["protocol"]["name"] for document in documents.values()} == {name}
    dataset = refmap.load(*paths, **options)
    return {
        **{way: documents[way]["metrics"]["AP"] for way in list(documents)[:4]},
        "firmness": documents["firmness"]["value"],
        "diagnose": documents["diagnose"]["metrics"]["AP"],
        "compare": printed("compare", *chosen, "--metric", "AP")["values"][name],
        "refmap.evaluate": refmap.evaluate(dataset, protocol).metrics["AP"],
        "refmap.evaluate, stored": refmap.evaluate(dataset, stored_path).metrics["AP"],
        "refmap.firmness": refmap.firmness(dataset, protocol, resamples=0).value,
        "refmap.diagnose": refmap.diagnose(dataset, protocol).metrics["AP"],
        "refmap.compare": refmap.compare(dataset, protocol=protocol, metric="AP").values[name],
    }


def assert_audit_agrees(paths, options, protocol, name, value):
    audited = refmap.audit(refmap.load(*paths, **options), f"AP={value:.6f}", protocol=protocol)
    assert audited.standard == name


# To shrink a failure would run every command some hundreds of times.
with_cli = settings(
    max_examples=2,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", [None, "voc2007"])
@with_cli
@given(
    scenes(),
    st.tuples(st.sampled_from(list(TRUTH_WRITERS)), st.sampled_from(list(DETECTION_WRITERS))),
    st.tuples(stems, stems),
)
def test_every_command_call_and_stored_result_gives_one_number(
    cli, protocol, scene, formats, names
):
    name = protocol or default_of(formats[1])
    expected = by_the_standard(scene, name)["AP"]
    with written(scene, *formats, *names) as (paths, options):
        values = by_every_way_in(cli, paths, options, protocol, name)
        assert_audit_agrees(paths, options, protocol, name, expected)
    assert values == pytest.approx(dict.fromkeys(values, expected), abs=1e-12)


@pytest.mark.slow
def test_a_default_that_is_no_named_protocol_is_the_same_by_every_way_in(cli, tmp_path):
    """One object is found and the other is difficult, so AP is 1. Under `coco` it is 51/101."""
    difficult = voc_object(box=(60, 120, 90, 180), more="<difficult>1</difficult>")
    write(tmp_path, {"t/t/a.xml": voc_file(voc_object(), difficult)})
    write(tmp_path, {"d/d/a.txt": "cat 0.9 10 20 40 60"})
    paths, name = (tmp_path / "t/t", tmp_path / "d/d"), "coco with difficult=last-resort"
    values = by_every_way_in(cli, paths, {}, None, name)
    assert values == pytest.approx(dict.fromkeys(values, 1), abs=1e-12)
    assert_audit_agrees(paths, {}, None, name, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("one", "other", "name"),
    [
        (".1 .1 .9 .1 .1 .9", ".9 .9 .9 .1 .1 .9", "coco-segm"),
        (".1 0 1 .9 .9 1 0 .1", ".9 0 1 .1 .1 1 0 .9", "coco with shape=polygon"),
    ],
)
def test_the_detected_shape_is_scored_by_every_way_in(cli, tmp_path, one, other, name):
    """The two outlines share their bounding box and little area.

    One of two objects is found, and first, so precision is 1 at 51 of the 101 recall levels.
    """
    write(tmp_path, {"t/t/a.txt": f"0 {one}", "t/t/b.txt": f"0 {one}", "sizes": writers.SIZE_TABLE})
    write(tmp_path, {"d/d/a.txt": f"0 {one} 0.9", "d/d/b.txt": f"0 {other} 0.8"})
    paths, options = (tmp_path / "t/t", tmp_path / "d/d"), {"image_sizes": tmp_path / "sizes"}
    values = by_every_way_in(cli, paths, options, None, name)
    assert values == pytest.approx(dict.fromkeys(values, 51 / 101), abs=1e-12)
    assert_audit_agrees(paths, options, None, name, 51 / 101)


@contextmanager
def as_a_run(objects, found, detections_format, stem):
    """Write a YOLO dataset with its `data.yaml` and pictures, and the detections beside it."""
    _, labels = writers.write_yolo(objects, "set/labels/val")
    pictures = {f"set/images/val/{n}.jpg": picture((writers.WIDTH, writers.HEIGHT)) for n in IMAGES}
    path, found_files = DETECTION_WRITERS[detections_format](found, f"d/{stem}")
    with tempfile.TemporaryDirectory() as name:
        data_yaml = f"path: .\nval: images/val\nnames: [{', '.join(NAMES)}]"
        write(Path(name), {"set/data.yaml": data_yaml, **labels, **pictures, **found_files})
        yield Path(name, "set/data.yaml"), Path(name, path)


@pytest.mark.slow
@pytest.mark.parametrize("detections_format", ["coco", "yolo"])
@with_cli
@given(scenes(), stems)
def test_a_repeated_label_counts_once_only_under_ultralytics_rules(
    cli, detections_format, scene, stem
):
    objects, found = scene
    repeated, name = [*objects, objects[0]], named("ultralytics")[0]
    with as_a_run(objects, found, "coco", "clean") as paths:
        without_it = refmap.evaluate(refmap.load(*paths), "ultralytics").metrics["AP"]
    with as_a_run(repeated, found, detections_format, stem) as paths:
        values = by_every_way_in(cli, paths, {}, "ultralytics", name)
        default = refmap.evaluate(refmap.load(*paths)).metrics["AP"]
    assert values == pytest.approx(dict.fromkeys(values, without_it), abs=1e-12)
    assert default == pytest.approx(by_the_standard((repeated, found), "coco")["AP"], abs=1e-12)
