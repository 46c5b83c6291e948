"""The command as a process: signals, and output that cannot be written."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import refmap
from refmap import cli

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

# A shell starts background jobs with some signals ignored, and children inherit that.
MAIN = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
from refmap.cli import main
main()
"""
SMALL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))"
HANGS = """
import os, time
def evaluate(truth, detections):
    os.symlink(str(os.getpid()), "pid")
    time.sleep(600)
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.slow
def test_a_signal_leaves_no_evaluator_and_no_findings(tmp_path, name):
    (tmp_path / "hangs.py").write_text(HANGS)
    check = ["check", "--function", "hangs:evaluate", "--timeout", "600", "--save", "out"]
    command = [sys.executable, "-c", MAIN, *check]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "pid").is_symlink():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.02)
        process.send_signal(getattr(signal, name))
        assert (process.wait(60), process.stderr.read()) == (130, "interrupted\n")
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").readlink().name), 0)
    assert list(tmp_path.glob("out/*")) == []


@pytest.mark.parametrize("command", ["demo", "vectors"])  # less than a buffer, and more
def test_a_full_disk_under_standard_output_is_one_message(tmp_path, command):
    with (tmp_path / "out").open("w") as out:
        arguments = [sys.executable, "-B", "-c", SMALL_DISK + MAIN, command]
        done = subprocess.run(arguments, stdout=out, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert done.stderr.endswith("check that there is room for the output\n")


@pytest.mark.parametrize("command", ["protocols", "vectors"])
@pytest.mark.slow
def test_a_reader_that_leaves_is_no_verdict_and_no_message(command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "refmap", command]
    done = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


# The audit's workers never end by themselves, and unwinding takes long enough for a second signal.
BUSY_AUDIT = """
import os, time
from refmap.analysis import workers
from refmap.analysis.variants import measure
def busy(function, items, **options):
    try:
        workers.parallel_map(lambda n: (os.write(1, b"."), time.sleep(600)), range(9), **options)
    finally:
        os.write(1, b"u")
        time.sleep(0.3)
        os.write(1, b"d")
measure.parallel_map = busy
"""
EXAMPLE = Path(refmap.__file__).with_name("example")
FILES = [EXAMPLE / "truth.json", EXAMPLE / "detections.json"]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.slow
def test_two_signals_end_busy_workers_and_let_the_unwinding_finish(name):
    audit = ["audit", *FILES, "--claim", "AP=0.123", "--jobs", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", BUSY_AUDIT + MAIN, *audit], **pipes) as process:
        for awaited in (b"..", b"u"):
            assert process.stdout.read(len(awaited)) == awaited, process.stderr.read()
            process.send_signal(getattr(signal, name))
        out, errors = process.communicate(timeout=60)
    assert (process.returncode, out) == (130, b"d")
    assert errors.endswith(b"interrupted\n")
    assert b"Traceback" not in errors


def run(script, *arguments, **options):
    command = [sys.executable, "-c", script + MAIN, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.slow
def test_an_export_that_is_killed_outright_leaves_no_folder(tmp_path):
    script = "import os, pathlib; pathlib.Path.rename = lambda *paths: os._exit(9)"
    assert run(script, "vectors", "coco-perfect", "--export", tmp_path / "out").returncode == 9
    assert not (tmp_path / "out").exists()


def test_the_signal_handlers_are_set_before_the_slow_imports():
    done = run("import sys, refmap.cli; sys.exit(str('numpy' in sys.modules))")
    assert done.stderr == "False\n"


@pytest.mark.slow
@pytest.mark.parametrize("own", [None, "3"])
def test_a_command_leaves_the_threads_of_blas_to_the_programs_that_it_starts(own, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    if own:
        monkeypatch.setenv("OPENBLAS_NUM_THREADS", own)
    assert cli.refmap.get_command(None, "check").name == "check"
    assert os.environ.get("OPENBLAS_NUM_THREADS") == own


def test_a_closed_standard_output_is_one_message():
    done = run("", "protocols", preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "the output is closed" in done.stderr


@pytest.mark.slow
def test_with_standard_error_closed_the_result_is_whole_and_alone():
    done = run("", "evaluate", *FILES, "--json", preexec_fn=lambda: os.close(2))
    assert (done.returncode, "AP" in json.loads(done.stdout)["metrics"]) == (0, True)


def test_an_error_of_the_system_gets_its_own_remedy():
    script = """
import errno, refmap.cli.commands.protocols as module
def refuse(**options): raise OSError(errno.EMFILE, "Too many open files", "labels/1.txt")
module.command.callback = refuse
"""
    done = run(script, "protocols")
    message = "error: labels/1.txt: Too many open files; raise the limit on open files\n"
    assert (done.returncode, done.stderr) == (2, message)
