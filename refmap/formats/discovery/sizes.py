"""The sizes of images, from the pictures themselves, from a table or from a COCO file."""

import os
import re
import struct
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Generic

import msgspec

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.files import File, folder_source, image_stem, pictures, read
from refmap.formats.readers.coco_schema import Picture, Unread, decoded
from refmap.formats.readers.spreadsheet import columns, read_sheet
from refmap.formats.readers.unjoined import Image, Size, counted, some, usable_size
from refmap.kernel.dataset import Notice, Source
from refmap.spelling import option

COLUMNS = {
    "image": "(image|img|file)(name|path|file|filename) image img file path name"
    " (image|img|file)id",
    "width": "(image|img)?(width|w)(px)?",
    "height": "(image|img)?(height|h)(px)?",
}
PIXELS = re.compile(r"\d+(\.0{1,2})?|\d\.\d+[eE]\+\d+")  # 1.200 is how some spreadsheets write 1200
EXIF_ORIENTATION, QUARTER_TURNS = 0x0112, (5, 6, 7, 8)
TIFF_WIDTH, TIFF_HEIGHT = 256, 257


class _CocoImages(msgspec.Struct, Generic[Unread]):
    """The part of a COCO file that holds the sizes."""

    images: list[Picture]


def read_sizes(path: Path) -> tuple[list[Image], Source, tuple[Notice, ...]]:
    """Return each image with its size, from a folder of pictures, a CSV file or a COCO file."""
    if path.is_dir():
        return picture_sizes(pictures(path), path)
    if path.suffix.lower() == ".json":
        file = read(path, limits.JSON_BYTES)
        return _one_each(_coco_sizes(file), path), file.source("image-sizes", "coco"), ()
    file = read(path)
    return _one_each(_table_sizes(file), path), file.source("image-sizes", "csv"), ()


def picture_sizes(
    paths: Sequence[Path], folder: Path
) -> tuple[list[Image], Source, tuple[Notice, ...]]:
    """Return the size of each picture, and a notice of those whose rotation cannot be read."""
    measured = [(path, *_picture_size(path)) for path in paths]
    found = [(str(p), Image(image_stem(p.name), size=s, picture=str(p))) for p, s, _ in measured]
    # Only the sizes are read, so only they enter the digest.
    sizes_read = [File(path, repr(size).encode()) for path, size, _ in measured]
    source = folder_source("image-sizes", folder, "images", sizes_read)
    damaged = [path.name for path, _, sound in measured if not sound]
    message = (
        f"{folder}: the EXIF data of {counted(len(damaged), 'image')} ({some(damaged, 3)}) is"
        " damaged, so a rotation that it holds may have been missed."
    )
    notices = (Notice("exif-damaged", message),) if damaged else ()
    return _one_each(found, folder), source, notices


def _one_each(found: Iterable[tuple[str, Image]], path: Path) -> list[Image]:
    """Return each image once, from pairs of a place and an image. Two sizes for one are refused."""
    images: dict[str, Image] = {}
    for place, image in found:
        if images.setdefault(image.name, image).size != image.size:
            raise InputError(
                f"{place}: the image {image.name!r} has two different sizes; remove one"
            )
    if not images:
        raise InputError(f"{path}: it holds no image; give the images, or a CSV of their sizes")
    return list(images.values())


def _picture_size(path: Path) -> tuple[Size, bool]:
    """Read a picture's size after its EXIF rotation, and whether that rotation was readable."""
    from PIL import Image as pillow

    # No pixel is decoded, so Pillow's guard would only refuse large aerial photographs.
    guard, pillow.MAX_IMAGE_PIXELS = pillow.MAX_IMAGE_PIXELS, None
    try:
        with (
            warnings.catch_warnings(record=True, action="always") as heard,
            pillow.open(path) as picture,
        ):
            width, height = picture.size
            try:
                if exif := getattr(picture, "tag_v2", None):  # Pillow may have turned a TIFF
                    width, height = exif[TIFF_WIDTH], exif[TIFF_HEIGHT]
                else:
                    late = picture.format == "PNG" and "exif" not in picture.info
                    exif = pillow.Exif()
                    exif.load(_late_exif(path) if late else picture.info.get("exif", b""))
                turned = exif.get(EXIF_ORIENTATION) in QUARTER_TURNS
            except Exception:  # damaged EXIF data raises nearly any error in Pillow
                return (width, height), False
    except Exception as error:  # and so does a damaged header
        raise InputError(
            f"{path}: its size cannot be read ({error}); replace the image, or give the sizes as"
            f" CSV with {option('image_sizes')}"
        ) from None
    finally:
        pillow.MAX_IMAGE_PIXELS = guard
    return (height, width) if turned else (width, height), not heard


def _late_exif(png: Path) -> bytes:
    """Read a PNG's EXIF chunk, which may follow the pixels, without decoding them."""
    with png.open("rb") as stream:
        stream.seek(8)
        while len(header := stream.read(8)) == 8:
            length, kind = struct.unpack(">I4s", header)
            if kind == b"eXIf":
                return stream.read(min(length, limits.MIB))
            stream.seek(length + 4, os.SEEK_CUR)
    return b""


def _coco_sizes(file: File) -> Iterator[tuple[str, Image]]:
    """Yield each image of a COCO file under its file's name, or else its id, with its place."""
    for at, picture in enumerate(decoded(file, _CocoImages, str(file.path)).images):
        place = f"{file.path}: images[{at}]"
        if (size := usable_size(picture.width, picture.height)) is None:
            raise InputError(f"{place}: an image needs a width and a height above 0; add them")
        yield place, Image(image_stem(str(picture.file_name or picture.id)), size=size)


def _table_sizes(file: File) -> Iterator[tuple[str, Image]]:
    """Yield each image of a table of names, widths and heights, with the place of its row."""
    sheet = read_sheet(file, lambda headings: len(columns(headings, COLUMNS)) == len(COLUMNS))
    if sheet is None:
        raise InputError(
            f"{file.path}: no row names all three columns; start it with `file_name,width,height`"
        )
    places = sheet.columns(COLUMNS).values()
    for line, row in sheet.rows:
        name, width, height = (row[place] for place in places)
        size = usable_size(width, height)
        if not (name and size and PIXELS.fullmatch(width) and PIXELS.fullmatch(height)):
            raise InputError(
                f"{file.path}:{line}: a row needs a file name, a width and a height, and this has"
                f" {name[:80]!r}, {width[:20]!r} and {height[:20]!r}; write whole numbers above 0,"
                " such as 1200"
            )
        yield f"{file.path}:{line}", Image(image_stem(name), size=size)
