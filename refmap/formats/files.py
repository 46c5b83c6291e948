"""Bytes, text and digests of files, with a message for each way in which reading fails."""

import hashlib
import json
import os
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.output import mark_read as mark_read
from refmap.formats.output import remedy
from refmap.kernel.dataset import Source

IMAGE_SUFFIXES = frozenset(
    ".avif .bmp .dng .gif .heic .heif .jp2 .jpeg .jpg .mpo .png .tif .tiff .webp".split()  # noqa: SIM905
)
HEAD_BYTES = 1 << 16


class File(NamedTuple):
    """A file that has been read."""

    path: Path
    data: bytes

    def text(self) -> str:
        """Decode UTF-8, or the UTF-16 that PowerShell and Excel's "Unicode text" write."""
        try:
            # The standard library's only detector of byte-order marks is in `json`.
            return self.data.decode(json.detect_encoding(self.data))
        except UnicodeDecodeError as error:
            raise InputError(
                f"{self.path}: byte {error.start} is not UTF-8; save the file as UTF-8"
            ) from None

    def head(self) -> str:
        """Decode the start of the file, to tell its format by, whatever bytes it holds."""
        data = self.data[:HEAD_BYTES]
        return data.decode(json.detect_encoding(data), errors="replace")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield the lines that are not blank, each stripped and with its number."""
        for number, line in enumerate(self.text().splitlines(), start=1):
            # Files that were joined end to end keep each one's byte-order mark.
            if content := line.removeprefix("\ufeff").strip():
                yield number, content

    def source(self, role: str, kind: str) -> Source:
        """Record the file as an input, with its role, its format and its digest."""
        return Source(role, shown(self.path), kind, hashlib.sha256(self.data).hexdigest())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the operating system's refusal, or a lack of memory, into a message."""
    try:
        yield
    except OSError as error:
        place = error.filename or path
        cause = f"cannot be read ({error.strerror})"
        raise InputError(f"{place}: {cause}; {remedy(error)}") from None
    except MemoryError:
        raise InputError(
            f"{path}: there is not enough memory to read it; free some, or keep fewer detections"
        ) from None


def read(path: Path, limit: int = limits.TEXT_BYTES) -> File:
    """Read a whole file unless it is larger than the limit, and protect it from outputs."""
    mark_read(path)
    with reading(path), path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size > limit:
            raise _too_large(path, limit)
        blocks = [stream.read(size)]
        while block := stream.read(limits.MIB // 16):  # a pipe states no size
            blocks.append(block)
            if (size := size + len(block)) > limit:
                raise _too_large(path, limit)
        return File(path, b"".join(blocks))


def head(path: Path) -> str:
    """Read the start of a file, to tell its format by. A pipe gives nothing, to stay unread."""
    if not path.is_file():
        return ""
    with reading(path), path.open("rb") as stream:
        return File(path, stream.read(HEAD_BYTES)).head()


def _too_large(path: Path, limit: int) -> InputError:
    """Make the refusal of a file that has more bytes than the limit."""
    return InputError(
        f"{path}: it is larger than the limit of {limit // limits.MIB:,} MiB for its kind of file;"
        " check that it is the right file, or split the data"
    )


def entries(folder: Path) -> list[Path]:
    """Return what a folder holds, in order of name, without hidden entries."""
    with reading(folder):
        visible = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return sorted(visible, key=lambda path: canonical(path.name))


def below(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Return the files of some kinds in a folder and its subfolders, without hidden ones."""
    found = []
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(place, name) for name in names if not name.startswith(".")]
    wanted = (path for path in found if path.suffix.lower() in suffixes)
    return sorted(wanted, key=lambda path: (canonical(path.name), path))


def pictures(folder: Path) -> list[Path]:
    """Return the image files in a folder."""
    return [path for path in entries(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def folder_source(role: str, folder: Path, kind: str, files: Sequence[File]) -> Source:
    """Record a folder by the digest of what ``sha256sum`` prints for the files that were read."""
    digest = hashlib.sha256()
    for path, data in files:
        line = hashlib.sha256(data).hexdigest().encode() + b"  " + os.fsencode(path.name) + b"\n"
        digest.update(line)
    return Source(role, shown(folder), kind, digest.hexdigest())


def in_memory(role: str) -> Path:
    """Return what stands for a path, in messages and in results, where a source is no file."""
    return Path(f"<{role}>")


def shown(path: Path) -> str:
    """Return a path as text that can be written as UTF-8, whatever bytes name it."""
    return str(path).encode(errors="backslashreplace").decode()


def canonical(name: str) -> str:
    """Normalise a name to NFC, since macOS stores an accent as a separate character."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def class_name(text: str) -> str:
    """Return a class's name, with one plain space wherever there was white space."""
    return " ".join(canonical(text).split())


def image_stem(file_name: str) -> str:
    """Strip an image's file name of its folders, and of its suffix if that is an image's."""
    name = canonical(file_name).replace("\\", "/").rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in IMAGE_SUFFIXES else name
