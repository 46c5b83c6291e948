"""The programs that a release's user docs showed still run, and end with the same status.

`tests/long` runs the pages on the oracle, which take longer.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import refmap

PAGES = tomllib.loads(Path(__file__).with_name("documented.toml").read_text("utf-8"))
ON_THE_ORACLE = ["plugging-in", "validate", "vectors"]


def run_page(page, folder):
    shutil.copytree(Path(refmap.__file__).parent / "example", folder / "example")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for step in PAGES[page]:
        if "file" in step:
            (folder / step["file"]).write_text(step["text"], "utf-8")
            continue
        command = [sys.executable, "-c", step.get("python")]
        if "shell" in step:
            command = ["bash", "-e", "-o", "pipefail", "-c", step["shell"]]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == step.get("status", 0), (step, done.stdout, done.stderr)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if page not in ON_THE_ORACLE])
def test_a_released_page_still_runs(page, tmp_path):
    run_page(page, tmp_path)
