"""A file is written whole or not at all."""

import errno
import os
import stat
from pathlib import Path

import pytest

from refmap.exceptions import InputError
from refmap.formats.output import check_folder, filling, writable, write_whole, writing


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


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_file_has_its_old_permissions_while_it_is_written_and_after(tmp_path, mode):
    (tmp_path / "out").touch()
    (tmp_path / "out").chmod(mode)
    with writing(tmp_path / "out") as file:
        assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {mode}
        file.write(b"new")
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == mode
    assert (tmp_path / "out").read_bytes() == b"new"


@pytest.mark.parametrize("check", [writable, check_folder])
@pytest.mark.parametrize(
    ("code", "words"),
    [(errno.EACCES, "permissions"), (errno.ENOSPC, "room"), (errno.EROFS, "can be written to")],
)
def test_a_trial_write_gives_the_remedy_of_its_cause(tmp_path, monkeypatch, check, code, words):
    def refuse(path):  # permissions alone do not stop root
        raise OSError(code, os.strerror(code))

    check(tmp_path / "out")
    assert list(tmp_path.iterdir()) == []
    monkeypatch.setattr(Path, "touch", refuse)
    with pytest.raises(InputError, match=f"out: cannot be written .*; .*{words}"):
        check(tmp_path / "out")


@pytest.mark.parametrize(("exists", "renames"), [(False, 0), (True, 0), (True, 1)])
def test_an_interrupted_folder_holds_no_part(tmp_path, monkeypatch, exists, renames):
    rename, left = Path.rename, iter(range(renames))

    def interrupted(source, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), filling(tmp_path / ("" if exists else "new")) as aside:
        [(aside / name).mkdir() for name in "abc"]
    assert list(tmp_path.iterdir()) == []
