"""A file is written whole or not at all."""

import os
from pathlib import Path

import pytest

from refmap.exceptions import InputError
from refmap.formats.output import write_whole


def test_an_interruption_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def interrupted(partial, target):
        assert partial.read_bytes() == b"new"
        raise KeyboardInterrupt

    (tmp_path / "out").write_bytes(b"old")
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_whole(tmp_path / "out", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_link_is_written_through_and_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "file")
    write_whole(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_bytes() == b"new"


@pytest.mark.parametrize("name", ["pipe", ".", "absent/file", "x" * 300])
def test_what_is_not_a_plain_file_is_refused_and_left_alone(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="cannot be written"):
        write_whole(tmp_path / name, b"new")
    assert [path.is_fifo() for path in tmp_path.iterdir()] == [True]
