"""Each way of installing refmap gives one that works away from the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_readme import blocks

ROOT = Path(__file__).parents[2]
FILES = "example/truth.json", "example/detections.json"


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--installer", "uv", "--outdir", folder, cwd=ROOT)
    return folder


@pytest.fixture(scope="module", params=["*.whl", "*.tar.gz", "git"])
def installed(request, built, tmp_path_factory):
    """Runs a program of a new environment, in a folder that holds the example."""
    home = tmp_path_factory.mktemp("home")
    source = f"git+{ROOT.as_uri()}" if request.param == "git" else next(built.glob(request.param))
    uv = sys.executable, "-m", "uv"
    run(*uv, "venv", "--python", sys.executable, "env", cwd=home)
    run(*uv, "pip", "install", "--python", "env", source, "pycocotools", "mypy", cwd=home)
    shutil.copy(Path(__file__).with_name("user_script.py"), home)

    def program(name, *arguments):
        return run(home / "env" / "bin" / name, *arguments, cwd=home)

    program("refmap", "demo", "--save", "example")
    program.home = home
    return program


def test_demo_and_audit_work(installed):
    assert "AP50" in installed("refmap", "demo")
    scored = json.loads(installed("refmap", "evaluate", *FILES, "--protocol", "yolov5", "--json"))
    claim = f"AP50={scored['metrics']['AP50']:.6f}"
    audit = json.loads(installed("refmap", "audit", *FILES, "--claim", claim, "--json"))
    assert audit["matches"][0]["protocol"] == "yolov5"


def test_check_works_and_has_every_vector(installed):
    report = json.loads(installed("refmap", "check", "--adapter", "pycocotools", "--json"))
    assert report["findings"] == []
    listed = installed("refmap", "vectors", "--odd-input")
    vectors = [path.stem for path in (ROOT / "spec" / "vectors").glob("*.json")]
    assert vectors
    assert set(vectors) <= set(listed.split())


def test_report_works(installed):
    installed("refmap", "report", *FILES, "-o", "report.html")
    assert "AP50" in (installed.home / "report.html").read_text("utf-8")


def test_a_users_script_runs_and_is_strictly_typed(installed):
    installed("python", "user_script.py")
    assert "Success" in installed("mypy", "--strict", "user_script.py")


def test_the_readmes_first_command_installs_and_runs_the_demo(tmp_path):
    run("git", "clone", ROOT, "clone", cwd=tmp_path)
    printed = run("sh", "-c", blocks("sh")[0], cwd=tmp_path / "clone")
    assert printed.startswith("Protocol coco: ")
    assert "The same boxes, as other evaluators score them" in printed
