"""Listing protocols, saving one, editing it and using it."""

import json
from dataclasses import replace

import pytest

from refmap.exceptions import InputError
from refmap.lookup import get_protocol, named, save_protocol
from refmap.protocols import COCO, PROTOCOLS, VOC2012


@pytest.fixture
def edited(cli, tmp_path):
    def write(**changes):
        document = {**json.loads(cli("protocols", "coco").stdout), **changes}
        path = tmp_path / "mine.json"
        path.write_text(json.dumps({k: v for k, v in document.items() if v != "absent"}))
        return path

    return write


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_saved_protocol_reads_back_whole(cli, tmp_path, name):
    save_protocol(name, tmp_path / "saved.json")
    assert named(tmp_path / "saved.json") == (name, PROTOCOLS[name].protocol)
    assert (tmp_path / "saved.json").read_text() == cli("protocols", name).stdout


def test_the_list_says_what_each_protocol_stands_for_and_leaves_out(cli):
    text = " ".join(cli("protocols").stdout.split())
    listed = json.loads(cli("protocols", "--json").stdout)["protocols"]
    for name, entry in PROTOCOLS.items():
        assert entry.stands_for in text
        assert entry.not_modelled in text
        assert listed[name]["protocol"]["name"] == name


def test_voc2010_is_voc2012():
    assert get_protocol("voc2010") == VOC2012


def test_a_file_from_a_windows_editor_reads_the_same(cli, tmp_path):
    path = tmp_path / "mine.json"
    path.write_text(cli("protocols", "coco").stdout, encoding="utf-8-sig", newline="\r\n")
    assert get_protocol(path) == COCO


def test_an_edited_file_does_not_pass_for_the_tool(edited):
    assert named(edited(ramp=True)) == ("coco with ramp=true", replace(COCO, ramp=True))
    assert named(edited(name="coco with ramp=true"))[0] == "coco"
    assert named(edited(ramp=True, name="ours"))[0] == "ours"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pixel_inclusiv": True}, "did you mean pixel_inclusive"),
        ({"matching": "greedy"}, "use best or free"),
        ({"thresholds": [0.75, 0.5]}, "rising"),
        ({"thresholds": [50]}, "at most 1"),
        ({"caps": [1.5]}, "caps cannot be"),
        ({"size_ranges": [["s", 9, 1]]}, "low <= high"),
        ({"format_version": 2}, "upgrade refmap"),
        ({"format": "absent"}, "refmap-protocol"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(edited, changes, message):
    with pytest.raises(InputError, match=f"mine.json: .*{message}"):
        get_protocol(edited(**changes))


@pytest.mark.parametrize(
    ("setting", "name", "value"),
    [
        ("thresholds=.5,.75", "thresholds", [0.5, 0.75]),
        ("thresholds=[0.3]", "thresholds", [0.3]),
        ("caps=1,10,300", "caps", [1, 10, 300]),
        ("caps=none", "caps", []),
        ("size-ranges=tiny:0:256", "size_ranges", [["tiny", 0, 256]]),
        ("pixel_inclusive=true", "pixel_inclusive", True),
        ("ramp=yes", "ramp", True),
        ("union_epsilon=1e-7", "union_epsilon", 1e-7),
        ("classes=traffic light,v.2", "classes", ["traffic light", "v.2"]),
        ('classes=["a,b"]', "classes", ["a,b"]),
        ("images=[139, 285]", "images", ["139", "285"]),
    ],
)
def test_set_reads_a_value_as_people_type_it(cli, setting, name, value):
    assert json.loads(cli("protocols", "coco", "--set", setting).stdout)[name] == value


@pytest.mark.parametrize(
    "arguments",
    [
        ["cocoa"],
        ["coco", "--set", "ramp"],
        ["coco", "--set", "caps=[1,"],
        ["coco", "--set", "union_epsilon=nan"],
        ["coco", "--iou", "nan"],
        ["coco", "--iou", "0"],
        ["--iou", "0.5"],
    ],
)
def test_bad_usage_exits_2_and_prints_no_result(cli, arguments):
    run = cli("protocols", *arguments)
    assert (run.exit_code, run.stdout) == (2, "")
    assert "error" in run.stderr.lower()


def test_a_name_spells_a_changed_number_in_full():
    changed = replace(COCO, size_ranges=[("s", 0, 1023.999999999)])
    assert named(changed)[0] == "coco with size_ranges=s:0:1023.999999999"


def test_a_convention_that_a_file_does_not_name_has_its_default(edited):
    assert get_protocol(edited(integration="absent")).integration == "all-point"
