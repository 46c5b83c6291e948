"""Fixtures for the readers."""

import pytest

from tests.formats.samples import write


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Write `{relative path: content}` into an empty working folder."""
    monkeypatch.chdir(tmp_path)
    return lambda contents: write(tmp_path, contents)
