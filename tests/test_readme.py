"""The README's commands run, and the output that it shows is real.

Its install command is run in tests/packaging, and the guides' examples by the docs build.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", README, re.MULTILINE | re.DOTALL)


def test_ci_runs_the_readmes_test_command():
    _, checks, _ = blocks("sh")
    assert f"\n{checks}" in (ROOT / ".ci" / "run").read_text()


@pytest.mark.slow
def test_the_audit_shown_is_real(cli, data, monkeypatch):
    (shown,), (command,) = blocks("text"), re.findall(r"`refmap (audit .*?)`", README)
    monkeypatch.chdir(data / "yolo-teeth")
    assert cli(*command.split()).stdout.startswith(shown)
    assert shown.endswith("is strong.\n")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="one command runs the JavaScript example")
def test_the_commands_and_the_script_run(tmp_path):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": {**os.environ, "PATH": path}, "check": True}
    subprocess.run(["sh", "-e", "-c", blocks("sh")[-1]], **options)
    subprocess.run([sys.executable, "-c", *blocks("python")], **options)
    assert (tmp_path / "report.html").is_file()


def test_every_link_leads_to_a_file():
    targets = re.findall(r'(?:\]\(|src=")([^)"#]+)', README)
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []
