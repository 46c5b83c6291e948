"""The laws on thousands of scenes, which are new in every run."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.laws.subjects import SUBJECTS

LAWS = Path(__file__).parents[1] / "laws"
METRIC_LAWS = [f"test_metric_laws.py and {name}" for name in SUBJECTS]


@pytest.mark.parametrize("chosen", [*METRIC_LAWS, "test_overlap_laws.py or one_to_one"])
def test_the_laws_hold_under_the_long_profile(chosen):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--hypothesis-profile=long",
        "-k",
        chosen,
        LAWS,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
