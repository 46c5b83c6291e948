"""Writing a file whole or not at all."""

import os
from pathlib import Path
from uuid import uuid4

from refmap.exceptions import InputError


def writable(path: str | os.PathLike[str]) -> Path:
    """The file that a path leads to, which must be a plain one in a folder that exists."""
    target = Path(os.path.realpath(path))
    try:
        # It is replaced by a rename, which would put a file in the place of a device or a pipe.
        if target.parent.is_dir() and (target.is_file() or not target.exists()):
            return target
    except OSError as error:
        raise _refusal(path, str(error.strerror)) from None
    raise _refusal(path, "no such folder, or not a plain file")


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Write beside the target and rename, so that an interruption leaves no partial file."""
    target = writable(path)
    partial = target.with_name(f".refmap-{uuid4().hex}.partial")
    try:
        try:
            partial.write_bytes(content)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise _refusal(path, str(error.strerror)) from None


def _refusal(path: str | os.PathLike[str], cause: str) -> InputError:
    remedy = "name a plain file in a folder that you may write to"
    return InputError(f"{os.fspath(path)}: cannot be written ({cause}); {remedy}")
