"""The command as a process: signals, and output that cannot be written."""

import os
import signal
import subprocess
import sys
import time

import pytest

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
def test_a_signal_leaves_no_evaluator_and_no_findings(tmp_path, name):
    (tmp_path / "hangs.py").write_text(HANGS)
    check = ["check", "--function", "hangs:evaluate", "--timeout", "600", "--save", "out"]
    command = [sys.executable, "-c", MAIN, *check]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as refmap:
        while not (tmp_path / "pid").is_symlink():
            assert refmap.poll() is None, refmap.stderr.read()
            time.sleep(0.02)
        refmap.send_signal(getattr(signal, name))
        assert (refmap.wait(60), refmap.stderr.read()) == (130, "interrupted\n")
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
def test_a_reader_that_leaves_is_no_verdict_and_no_message(command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "refmap", command]
    done = subprocess.run(arguments, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
