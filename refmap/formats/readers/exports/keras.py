"""The one list of keras-yolo3, which Roboflow exports as ``_annotations.txt``."""

import re

from refmap.formats.files import File
from refmap.formats.readers.named_images import NamedImages
from refmap.formats.readers.records import BadRecord, BoxRecord, numbers, placed
from refmap.formats.readers.table import RecordTable, collect

FIRST_BOX = re.compile(r"\s+(?=-?[\d.]+,)")  # a path may have spaces in it
LINE = re.compile(r"[^,]+\.\w+(\s+(-?[\d.]+,){4}\d+)+")


def read_keras(file: File) -> RecordTable:
    """Read lines of ``path xmin,ymin,xmax,ymax,class_id ...``. A bare path has no objects."""
    images = NamedImages()

    def objects(line: str) -> list[BoxRecord]:
        path, *rest = FIRST_BOX.split(line, maxsplit=1)
        image = images.add(path, None)
        return [_record(image, word) for word in "".join(rest).split()]

    lines = placed(file.path, file.lines(), objects)
    records = ((path, line, record) for path, line, found in lines for record in found)
    return images.named_in(collect(records, ids=True))


def _record(image: str, word: str) -> BoxRecord:
    """Parse one ``xmin,ymin,xmax,ymax,class_id``. Its difficult flag is 0, as Keras has none."""
    *box, label = word.split(",")
    if len(box) != 4 or not label:
        raise BadRecord(f"{word[:60]!r} is not a box; write `xmin,ymin,xmax,ymax,class_id`")
    return image, label, [*numbers(box), 0]
