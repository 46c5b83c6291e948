"""Writing a file whole or not at all."""

import os
from pathlib import Path

from refmap.kernel.dataset import InputError


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Write beside the target and rename, so that an interruption leaves no partial file."""
    target = Path(path)
    partial = target.parent / f".{target.name}.{os.getpid()}.partial"
    try:
        try:
            partial.write_bytes(content)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{target}: cannot be written ({error.strerror}); name a file in a folder that exists"
            " and that you may write to"
        ) from None
