"""Writing a file or a folder whole or not at all, and never over an input."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, NamedTuple
from uuid import uuid4

from refmap.exceptions import InputError

_NO_ROOM = "check that there is room for the output"
_NOT_ALLOWED = "change its permissions, or name another path"
_NO_FOLDER = "check the path, and that its folder exists"
REMEDIES = {
    errno.ENOSPC: _NO_ROOM,
    errno.EDQUOT: _NO_ROOM,
    errno.EFBIG: _NO_ROOM,
    errno.EACCES: _NOT_ALLOWED,
    errno.EPERM: _NOT_ALLOWED,
    errno.ENOENT: _NO_FOLDER,
    errno.ENOTDIR: _NO_FOLDER,
    errno.EROFS: "name a path on a disk that can be written to",
    errno.EEXIST: "a file has that name already, so choose another",
    errno.EISDIR: "name a file, not a folder",
    errno.ENAMETOOLONG: "use a shorter name",
    errno.ELOOP: "remove the loop of links",
    errno.EMFILE: "raise the limit on open files",
    errno.ENFILE: "close other programs, which hold too many files open",
    errno.ENOMEM: "free some memory",
    errno.EIO: "check the disk, or the connection to it",
    errno.EBADF: "the output is closed, so send it to a file or a terminal",
}


class _Files(NamedTuple):
    """The files that a command has read, and the existing files that it means to replace."""

    inputs: list[str | os.PathLike[str]]
    outputs: list[str | os.PathLike[str]]


_files: ContextVar[_Files | None] = ContextVar("files", default=None)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Refuse, until the block ends, to use one file both as an input and as an output.

    Each command runs in such a block. The refusal comes as soon as both uses are known.
    """
    token = _files.set(_Files([], []))
    try:
        yield
    finally:
        _files.reset(token)


def mark_read(path: str | os.PathLike[str]) -> None:
    """Record that a file is an input, so that no output of this command may replace it."""
    if (files := _files.get()) is not None:
        files.inputs.append(path)
        for output in files.outputs:
            _require_different(path, output)


def _mark_replaced(path: str | os.PathLike[str]) -> None:
    """Record that an existing file is to be replaced, and refuse if it is an input."""
    if (files := _files.get()) is not None:
        files.outputs.append(path)
        for source in files.inputs:
            _require_different(source, path)


def _require_different(source: str | os.PathLike[str], output: str | os.PathLike[str]) -> None:
    """Refuse an output that is the input file, by whatever link or spelling each is reached."""
    with suppress(OSError):  # a file that is missing cannot be lost
        if Path(source).samefile(output):
            raise InputError(f"{output}: this is one of the inputs; write to another file")


def remedy(error: OSError) -> str:
    """Return what a user can do about an error of the operating system."""
    return REMEDIES.get(error.errno or 0, "check the paths in the command")


def writable(path: str | os.PathLike[str]) -> Path:
    """Return the plain file that a path leads to, refusing an input or an unwritable path."""
    with _refusing(path):
        target = Path(os.path.realpath(path))
        # It is replaced by a rename, which would ignore its permissions, or remove a device.
        if target.exists() and not target.is_file():
            raise InputError(f"{path}: cannot be written (not a plain file); name a plain file")
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        if target.exists():
            _mark_replaced(path)
        _try_writing(target.parent)
    return target


def check_folder(path: str | os.PathLike[str]) -> None:
    """Refuse, before the long work, a folder that cannot be made or written to. It makes none."""
    with _refusing(path):
        folder = Path(path).absolute()
        _try_writing(next(each for each in (folder, *folder.parents) if os.path.lexists(each)))


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces ``path`` only if the block ends without an error.

    The old file's permissions are kept.
    """
    target = writable(path)
    partial = _partial(target.parent)
    with _refusing(path):
        try:
            with partial.open("wb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file so that an interruption leaves the old one, or none."""
    with writing(path) as file:
        file.write(content)


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Give a temporary folder, whose contents move to ``folder`` only if the block succeeds.

    ``folder`` must be new or empty. So an interrupted command leaves no half-written output.
    """
    with _refusing(folder), ExitStack() as undo:
        if (exists := folder.exists()) and any(folder.iterdir()):
            raise InputError(f"{folder}: the folder is not empty; name a new or an empty one")
        # A folder that exists may be a shell's current one, so it is filled and not replaced.
        aside = folder / "INCOMPLETE" if exists else _partial(folder.parent)
        undo.callback(shutil.rmtree, aside, ignore_errors=True)
        aside.mkdir(parents=True)
        yield aside
        if exists:
            for made in list(aside.iterdir()):
                undo.callback(shutil.rmtree, folder / made.name, ignore_errors=True)
                made.rename(folder / made.name)
            aside.rmdir()
        else:
            aside.rename(folder)
        undo.pop_all()


def _partial(folder: Path) -> Path:
    """Name a hidden file in a folder, in which to write an output until it is whole."""
    return folder / f".refmap-{uuid4().hex}.partial"


def _try_writing(folder: Path) -> None:
    """Raise the operating system's error if no file can be made in a folder."""
    trial = _partial(folder)
    try:
        trial.touch()
    finally:
        trial.unlink(missing_ok=True)


@contextmanager
def _refusing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn the operating system's refusal to write a path into a message with a remedy."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}); {remedy(error)}") from None
