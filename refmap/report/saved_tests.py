"""A finding as a pytest file that runs without refmap."""

import ast
import json
import os
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from textwrap import fill

from refmap.analysis.variants.variant import Variant
from refmap.kernel.evaluate import metrics_of
from refmap.oracle import adapters, harness
from refmap.oracle.findings import OVERWRITES_INPUT, CheckReport, Finding
from refmap.oracle.harness.answers import COCO_METRICS
from refmap.oracle.harness.evaluators import TIMEOUT, command_words, patience
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.stages.arrays import expected_arrays
from refmap.report.markup import plain

START_UP = 60  # seconds more than a check allows, since the test starts the evaluator too

WATCHED_CALL = 'request.pop("truth"), request.pop("detections"), **request'

TEST = Template('''\
$comments

from __future__ import annotations

import faulthandler
import json
import pkgutil
import subprocess
import sys

import pytest

sys.path.insert(0, "")  # run pytest in the folder in which the check was run

REQUEST = $request
TOLERANCE, SECONDS = $tolerance, $seconds
$sources

def requests():
    """The answer to the last one is tested."""
$requests


$ask


def number(value):
    """Undefined is -1, however it was given."""
    value = value.item() if hasattr(value, "item") else value
    return -1 if value is None or value != value else float(value)


def test_the_finding_is_gone():
    answer = answers()[-1]
    assert not (hasattr(answer, "keys") and "error" in answer), answer
$assertions
''')
ASK_FUNCTION = Template("""\
def answers():
    function = $function
    faulthandler.dump_traceback_later(SECONDS, exit=True, file=sys.__stderr__)  # for a hang
    try:
        return [$call for request in requests()]
    finally:
        faulthandler.cancel_dump_traceback_later()""")
ASK_COMMAND = Template("""\
def answers():
    lines = "".join(json.dumps(request) + "\\n" for request in requests())
    done = subprocess.run($words, input=lines.encode(), stdout=subprocess.PIPE, timeout=SECONDS)
    printed = done.stdout.splitlines()
    assert len(printed) == lines.count("\\n"), f"{printed} is not one line for each request"
    return [json.loads(line) for line in printed]""")
BY_NAME = Template("""\
    if not hasattr(answer, "keys") and not getattr(answer, "ndim", type(answer) in (list, tuple)):
        answer = {"AP": answer}
    if not hasattr(answer, "keys"):
        names = $coco if len(answer) == 12 else $names
        answer = dict(zip(names, answer, strict=True))
    actual = {name: number(answer[name]) for name in answer if name != "per_class"}
    for category, values in answer.get("per_class", {}).items():
        for name, value in (values if hasattr(values, "keys") else {"AP": values}).items():
            actual[f"{name}[{category}]"] = number(value)""")


def saved_test(
    report: CheckReport,
    finding: Finding,
    *,
    function: str | None = None,
    command: str | Sequence[str | os.PathLike[str]] | None = None,
    cocoeval: str | None = None,
) -> str:
    """Return the source of a test that fails for as long as the evaluator shows the finding.

    ``function`` is a ``MODULE:NAME`` or an adapter's name. An adapter's code is copied in.
    """
    scene, request = Scene(finding.truth, finding.detections), dict(finding.request or {})
    if "stage" not in request:
        request = {"truth": finding.truth, "detections": finding.detections, **request}
    modules, call, watching = [], "function(**request)", ""
    if command is not None:
        ask = ASK_COMMAND.substitute(words=repr(command_words(command)))
    else:
        if cocoeval is not None:
            modules, made = ["drop_in"], f"DropIn({cocoeval!r})"
        elif function in adapters.ADAPTERS:
            module, made = adapters.ADAPTERS[function].function.split(":")
            modules = [module]
        else:
            made = f"pkgutil.resolve_name({function!r})"
            call = 'function(request["truth"], request["detections"])'
        if "stage" in request:
            modules, call = ["stage"], "call_stage(function, request)"
        elif modules and (params := adapters.task_params(report.protocol)):
            request.setdefault("params", params)
        if finding.cause == OVERWRITES_INPUT:
            watching = "\nCHANGES = []\n" + files(harness).joinpath("watch.py").read_text("utf-8")
            made, call = f"watched({made}, CHANGES)", call.replace("**request", WATCHED_CALL)
        ask = ASK_FUNCTION.substitute(function=made, call=call)
    earlier, requests = dict(finding.earlier or {}), ["yield REQUEST"]
    if earlier.pop("in_place", False):
        modules.append("in_place")
        scenes = 'first["truth"], first["detections"], REQUEST["truth"], REQUEST["detections"]'
        first = f"first = {_literal(request | earlier, '    ')}"
        requests = [first, "yield first", f"edited_in_place({scenes})", "yield first"]
    elif earlier:  # another scene, or the very same objects
        first = _literal(request | earlier, "    ") if "truth" in earlier else "REQUEST"
        requests.insert(0, f"yield {first}")
    return TEST.substitute(
        comments=_comments(report, finding),
        request=_literal(json.loads(json.dumps(request))),
        tolerance=report.tolerance,
        seconds=START_UP + TIMEOUT * patience(scene),
        requests="\n".join(f"    {line}" for line in requests),
        sources="".join(map(_source, modules)) + watching,
        ask=ask,
        assertions="\n".join(_assertions(report, finding, scene)),
    )


def _comments(report: CheckReport, finding: Finding) -> str:
    """Return the comment at the head of a saved test, which says what was found."""
    title = f"{report.evaluator} against {report.protocol_name}: {finding.cause}"
    lines = [
        f"Found by `refmap check`. {title}",
        *finding.explanation.splitlines(),
        *finding.trigger,
    ]
    wrapped = (fill(plain(line), 98) for line in lines)
    # The first two lines of a Python file can name its encoding, so no evaluator's text is there.
    return "\n".join(
        f"# {line}".rstrip()
        for line in "\n".join(["A regression test.", "", *wrapped]).splitlines()
    )


def _literal(value: object, indent: str = "") -> str:
    """Return a value as Python source, with one record or row on each line."""
    inner = indent + "    "
    if (
        isinstance(value, dict)
        and not indent.startswith(" " * 8)
        and len(repr(value)) > 80
        and "bbox" not in value
    ):
        items = (f"{inner}{key!r}: {_literal(item, inner)},\n" for key, item in value.items())
        return f"{{\n{''.join(items)}{indent}}}"
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return "[\n" + "".join(f"{inner}{item!r},\n" for item in value) + f"{indent}]"
    return repr(value)


def _assertions(report: CheckReport, finding: Finding, scene: Scene) -> list[str]:
    """Return the lines of a saved test that hold the answer to the expected value."""

    def close(expected: object) -> str:
        return f"pytest.approx({expected!r}, rel=0, abs=TOLERANCE)"

    if finding.cause == OVERWRITES_INPUT:
        return ["    assert CHANGES == []"]
    if finding.request is None:
        named = BY_NAME.substitute(coco=list(COCO_METRICS), names=list(metrics_of(report.protocol)))
        if finding.metric is None:
            return [named, "    assert actual"]
        expected = -1 if finding.expected is None else finding.expected
        return [named, f"    assert actual[{finding.metric!r}] == {close(expected)}"]
    right = expected_arrays(scene, finding.request, Variant("", report.protocol))
    if stage := finding.request.get("stage"):
        cells = {"iou": "[v for row in answer for v in row]", "match": "answer", "ap": "[answer]"}
        values = right[stage].ravel().tolist()
        return [
            *(f"    assert len(answer) == {rows}" for rows in right[stage].shape[:1]),
            f"    actual = list(map(number, {cells[stage]}))",
            f"    assert actual == {close(values)}",
        ]
    lines = [f"    assert answer[{name!r}].shape == {array.shape}" for name, array in right.items()]
    if finding.metric:
        name, *index = finding.cell
        expected = -1 if finding.expected is None else finding.expected
        lines.append(f"    assert number(answer[{name!r}]{index}) == {close(expected)}")
    return lines


def _source(module: str) -> str:
    """Return an adapter's source code, after that of any it imports, to embed in a saved test.

    Its other imports from refmap are only of types, and are removed.
    """
    text = files(adapters).joinpath(f"{module}.py").read_text("utf-8")
    lines, before = text.splitlines(), ""
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.ImportFrom) and (home := node.module or "").startswith("refmap"):
            del lines[node.lineno - 1 : node.end_lineno]
            package, _, name = home.rpartition(".")
            before += _source(name) if package == adapters.__name__ else ""
    return before + "\n" + "\n".join(lines) + "\n"
