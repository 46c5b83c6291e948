"""The laws of the explanations, and of the report's sentences, on thousands of new scenes."""

import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[2]


@pytest.mark.parametrize("laws", ["analysis/explain", "report/page/test_sentences.py"])
def test_the_laws_hold_under_the_long_profile(laws):
    options = "-q", "--hypothesis-profile=long", "-m", "hypothesis"
    command = [sys.executable, "-m", "pytest", *options, TESTS / laws]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
