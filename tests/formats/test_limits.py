"""Input past a limit is refused by a process whose memory and CPU time are capped."""

import os
import subprocess
import sys

import pytest

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.load import from_coco, load
from tests.formats.samples import annotation, coco, detection, voc, voc_object

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from refmap.cli import main
main()
"""
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
MERGES = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(40))
DEEP = 200_000

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")


def capped_refusal(*arguments):
    command = [sys.executable, "-c", CAPPED, "evaluate", *arguments]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves memory
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert done.stderr.startswith("error: ")
    assert len(done.stderr) < 600
    return done.stderr


@linux_only
@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", lambda: f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]>' + voc("&e12;"), "entities"),
        ("a.xml", lambda: '<!DOCTYPE a [<!ENTITY e SYSTEM "d.json">]>' + voc("&e;"), "entities"),
        ("a.xml", lambda: voc("<a>" * DEEP + "</a>" * DEEP), "nested"),
        ("a.json", lambda: '{"info": ' + "[" * DEEP + "]" * DEEP + "}", "nested"),
        ("a.json", lambda: '{"x": NaN, "info": ' + "[" * DEEP + "]" * DEEP + "}", "nested"),
        ("a.yaml", lambda: "names: [" + ("[" * 150 + "]" * 150 + ",") * 3_000 + "]", "nested"),
        ("a.yaml", lambda: "names: " + "[" * DEEP + "]" * DEEP, "nested"),
    ],
)
def test_a_file_that_would_expand_or_recurse_is_refused(files, name, content, cause):
    files({name: content(), "d.json": []})
    assert cause in capped_refusal(name, "d.json")


@linux_only
def test_yaml_aliases_are_never_expanded(files):
    files({"n.yaml": "a0: &a0 {0: cat}\n" + MERGES + "names: *a40", "t.json": coco(), "d.json": []})
    assert "not an id" in capped_refusal("t.json", "d.json", "--names", "n.yaml")


@linux_only
@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("a.json", limits.JSON_BYTES + 1, "limit of 8,192 MiB"),
        ("a.txt", limits.TEXT_BYTES + 1, "limit of 1,024 MiB"),
        ("a.xml", limits.XML_BYTES + 1, "limit of 16 MiB"),
        ("a.yaml", limits.YAML_BYTES + 1, "limit of 1 MiB"),
        ("a.json", limits.JSON_BYTES, "not enough memory"),
    ],
)
def test_a_file_that_is_too_large_is_refused_unread(files, name, size, cause):
    files({name: b"", "d.json": []})
    os.truncate(name, size)  # sparse: it takes no room
    assert cause in capped_refusal(name, "d.json")


@linux_only
def test_too_many_pairs_are_refused_before_any_is_formed(files):
    files({"t.json": coco(*[annotation()] * 20_000), "d.json": [detection()] * 20_000})
    message = capped_refusal("t.json", "d.json", "--protocol", "voc2012")
    assert "image '1', class 'cat': 20,000 truths and 20,000 detections" in message


@linux_only
def test_memory_that_runs_out_in_matching_is_one_message(files):
    files({"t.json": coco(*[annotation()] * 5_000), "d.json": [detection()] * 5_000})
    assert "not enough memory" in capped_refusal("t.json", "d.json", "--protocol", "voc2012")


def test_the_limit_on_pairs_holds_for_each_image_and_class_alone():
    truth = coco(*[annotation()] * 2_000, *[annotation(image_id=2)] * 2_000)
    at_limit = [detection()] * 12_500 + [detection(image_id=2)] * 12_500
    assert len(from_coco(truth, at_limit).detections) == 25_000
    with pytest.raises(InputError, match="image '2'"):
        from_coco(truth, [*at_limit, detection(image_id=2)])


def test_a_dense_and_deeply_nested_file_within_the_limits_is_read(files):
    nested = "<a>" * (limits.NESTING - 1) + "</a>" * (limits.NESTING - 1)
    files({"a.xml": voc(*[voc_object()] * 2_000, more=nested), "d.json": []})
    assert len(load("a.xml", "d.json").truths) == 2_000


def test_json_and_yaml_may_nest_as_deeply_as_xml(files):
    nested = "[" * limits.NESTING + "]" * limits.NESTING
    files({"t.json": f'{{"info": {nested}, "images": [], "annotations": []}}', "d.json": []})
    files({"n.yaml": f"more: {nested}\nnames: [cat]"})
    assert load("t.json", "d.json", names="n.yaml").classes == ("cat",)
