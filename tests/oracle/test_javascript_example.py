"""The evaluator of docs/javascript.md, which follows the specification and shares no code."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "voc2012.mjs"

pytestmark = pytest.mark.skipif(shutil.which("node") is None, reason="node is not on PATH")


def check(cli, script, *options):
    command = shlex.join(["node", str(script)])
    return cli("check", "--command", command, "--protocol", "voc2012", "--json", *options)


@pytest.mark.slow
def test_the_example_agrees_even_on_odd_input(cli):
    result = check(cli, EXAMPLE, "--odd-input", "--scenes", "60")
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["findings"] == []


@pytest.mark.slow
def test_a_copy_without_the_plus_one_is_diagnosed(cli, tmp_path):
    source = EXAMPLE.read_text(encoding="utf-8")
    assert source.count("distance + 1") == 1
    copy = tmp_path / EXAMPLE.name
    copy.write_text(source.replace("distance + 1", "distance"), encoding="utf-8")

    result = check(cli, copy, "--scenes", "20")
    assert result.exit_code == 1, result.output
    causes = [finding["cause"] for finding in json.loads(result.stdout)["findings"]]
    assert causes == ["pixel_inclusive=false"]
