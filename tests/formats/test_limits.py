"""Input past a limit is refused by a process whose memory and CPU time are capped."""

import os
import subprocess
import sys

import pytest

from refmap.api import evaluate
from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.load import from_coco, load
from refmap.kernel import pairs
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
        ("a.yaml", lambda: "names: " + "[" * DEEP + "]" * DEEP, "nest"),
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
@pytest.mark.slow
def test_memory_that_runs_out_in_matching_is_one_message(files):
    files({"t.json": coco(*[annotation()] * 5_000), "d.json": [detection()] * 5_000})
    assert "not enough memory" in capped_refusal("t.json", "d.json", "--protocol", "voc2012")


def test_the_limit_on_pairs_counts_those_that_can_match_and_names_the_fullest_image(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIRS", 26)
    truth = coco(*[annotation()] * 2, *[annotation(image_id=2)] * 4)
    at_limit = [detection()] * 3 + [detection(image_id=2)] * 5  # 2 * 3 + 4 * 5 pairs
    far_away = [detection(bbox=[500, 500, 9, 9])] * 50
    untied = [one | {"score": n} for n, one in enumerate(at_limit + far_away)]
    evaluate(from_coco(truth, untied))
    with pytest.raises(InputError, match=r"limit of 26 pairs.*image '2'"):
        evaluate(from_coco(truth, [*at_limit, detection()]))


def test_an_aerial_image_with_3_000_vehicles_and_9_000_detections_is_scored():
    """Each vehicle has one exact detection, and two duplicates that rank below all of those."""
    boxes = [[20 * (n % 60), 20 * (n // 60), 10, 10] for n in range(3_000)]
    truth = coco(*(annotation(id=n + 1, bbox=box) for n, box in enumerate(boxes)))
    results = [detection(bbox=box, score=score) for score in (0.9, 0.5, 0.1) for box in boxes]
    assert evaluate(from_coco(truth, results), "voc2012").metrics["AP"] == pytest.approx(1)


def test_a_dense_and_deeply_nested_file_within_the_limits_is_read(files):
    nested = "<a>" * (limits.NESTING - 1) + "</a>" * (limits.NESTING - 1)
    files({"a.xml": voc(*[voc_object()] * 2_000, more=nested), "d.json": []})
    assert len(load("a.xml", "d.json").truths) == 2_000


def test_json_and_yaml_may_nest_as_deeply_as_xml(files):
    nested = "[" * limits.NESTING + "]" * limits.NESTING
    files({"t.json": f'{{"info": {nested}, "images": [], "annotations": []}}', "d.json": []})
    files({"n.yaml": f"more: {nested}\nnames: [cat]"})
    assert load("t.json", "d.json", names="n.yaml").classes == ("cat",)
