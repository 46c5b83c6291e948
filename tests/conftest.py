"""Fixtures for every test."""

import os
import sys
import warnings
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from refmap.cli import refmap
from refmap.engines import evaluate_by_reference
from refmap.kernel.evaluate import evaluate
from refmap.parallel import processes

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],  # a busy machine is no fault of a test
)
# For `--hypothesis-profile=long`, which tests/long/test_laws_at_length.py passes.
settings.register_profile(
    "long",
    derandomize=False,
    deadline=None,
    database=None,
    max_examples=2000,
    print_blob=True,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets. CI must have it, so there its absence fails."""
    folder = os.environ.get("REFMAP_TEST_DATA")
    if folder:
        assert Path(folder).is_dir(), f"REFMAP_TEST_DATA is {folder}, which is not a folder"
        return Path(folder).resolve()
    reason = "set REFMAP_TEST_DATA to the folder of public data sets"
    if os.environ.get("REFMAP_REQUIRE_DATA"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture
def cli():
    """Run the command in this process; the result has `exit_code`, `stdout` and `stderr`."""

    def run(*arguments):
        return CliRunner().invoke(refmap, list(map(str, arguments)), catch_exceptions=False)

    return run


@pytest.fixture(scope="session", params=["kernel", "reference"])
def engine(request):
    """Each engine in turn, as a function from a dataset and a protocol to a result."""
    return {"kernel": evaluate, "reference": evaluate_by_reference}[request.param]


class Forks(list):
    """The ids of the forks that a test has made."""

    def wait(self):
        """Wait until they have all ended, and leave them for refmap to collect."""
        for child in self:
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)


@pytest.fixture
def forks(monkeypatch):
    """Let refmap use three processes. None may be left, running or as a zombie."""
    if sys.platform != "linux":
        pytest.skip("refmap forks only on Linux")
    made, fork = Forks(), os.fork

    def recorded():
        with warnings.catch_warnings(action="ignore"):  # that the process has threads
            made.append(fork())
        return made[-1]

    monkeypatch.setattr(os, "fork", recorded)
    monkeypatch.setattr(processes, "default_workers", lambda: 3)
    with processes.forking():
        yield made
    for child in made:
        with pytest.raises(ProcessLookupError):
            os.kill(child, 0)
