"""The sizes of images, from the pictures themselves or from a table."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from refmap.exceptions import InputError
from refmap.formats.files import File, folder_source, image_stem, pictures, read
from refmap.formats.readers.unjoined import Image, Size, usable_size
from refmap.kernel.dataset import Source

COLUMNS = (
    re.compile("(image|img|file)(name|id|path|file)?|name|path"),
    re.compile("(image|img)?(width|w)(px)?"),
    re.compile("(image|img)?(height|h)(px)?"),
)
PIXELS = re.compile(r"\d+(\.0{1,2})?|\d\.\d+[eE]\+\d+")  # 1.200 is how some spreadsheets write 1200
EXIF_ORIENTATION, QUARTER_TURNS = 0x0112, (5, 6, 7, 8)


def read_sizes(path: Path) -> tuple[list[Image], Source]:
    """Each image with its size, from a folder of pictures or a CSV file."""
    if path.is_dir():
        found = [(str(one), image_stem(one.name), _picture_size(one)) for one in pictures(path)]
        # Only the sizes are read, so only they enter the digest.
        sizes_read = [File(Path(place), repr(size).encode()) for place, _, size in found]
        source = folder_source("image-sizes", path, "images", sizes_read)
    else:
        file = read(path)
        found, source = list(_table_sizes(file)), file.source("image-sizes", "csv")
    sizes: dict[str, Size] = {}
    for place, name, size in found:
        if sizes.setdefault(name, size) != size:
            raise InputError(f"{place}: the image {name!r} has two different sizes; remove one")
    if not sizes:
        raise InputError(f"{path}: it holds no image; give the images, or a CSV of their sizes")
    return [Image(name, size=size) for name, size in sizes.items()], source


def _picture_size(path: Path) -> Size:
    """The size as the picture is shown, and so as it was labelled: after its EXIF rotation."""
    from PIL import Image as pillow

    # No pixel is decoded, so Pillow's guard would only refuse large aerial photographs.
    guard, pillow.MAX_IMAGE_PIXELS = pillow.MAX_IMAGE_PIXELS, None
    try:
        with pillow.open(path) as picture:
            (width, height), exif = picture.size, pillow.Exif()
            exif.load(picture.info.get("exif", b""))
            turned = exif.get(EXIF_ORIENTATION) in QUARTER_TURNS
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(
            f"{path}: its size cannot be read ({error}); replace the image, or give the sizes as"
            " CSV with --image-sizes"
        ) from None
    finally:
        pillow.MAX_IMAGE_PIXELS = guard
    return (height, width) if turned else (width, height)


def _table_sizes(file: File) -> Iterator[tuple[str, str, Size]]:
    """The rows below the first that names the three columns."""
    text = file.text()
    for delimiter in ",;\t":
        rows = _rows(file.path, text, delimiter)
        if columns := next(filter(None, (_columns(row) for _, row in rows)), None):
            break
    else:
        raise InputError(
            f"{file.path}: no row names all three columns; start it with `file_name,width,height`"
        )
    for place, row in rows:
        name, width, height = (row[column] if column < len(row) else "" for column in columns)
        size = usable_size(width, height)
        if not (name and size and PIXELS.fullmatch(width) and PIXELS.fullmatch(height)):
            raise InputError(
                f"{place}: a row needs a file name, a width and a height, and this has {name!r},"
                f" {width!r} and {height!r}; write whole numbers above 0, such as 1200"
            )
        yield place, image_stem(name), size


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield f"{path}:{reader.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: not CSV ({error}); export it again") from None


def _columns(row: list[str]) -> list[int] | None:
    headings = [re.sub("[^a-z]", "", cell.lower()) for cell in row]
    found = [[i for i, text in enumerate(headings) if kind.fullmatch(text)] for kind in COLUMNS]
    found[0].sort(key=lambda place: headings[place].endswith("id"))  # a name joins better
    return [places[0] for places in found] if all(found) else None
