"""Darknet's ``result.json``."""

from collections.abc import Iterator

import msgspec

from refmap.formats.files import File, canonical
from refmap.formats.readers.records import Placed, json_records
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import Label
from refmap.formats.validate import check_fractions


class Centred(msgspec.Struct, gc=False):
    """A box as its centre and size, in fractions of the image."""

    center_x: float
    center_y: float
    width: float
    height: float


class DarknetObject(msgspec.Struct, gc=False):
    """One detection."""

    class_id: int
    relative_coordinates: Centred
    confidence: float
    name: str | None = None


class Frame(msgspec.Struct):
    """One image and its detections."""

    filename: str
    objects: list[DarknetObject]


def read_darknet(file: File) -> RecordTable:
    """Read what ``darknet detector test -out result.json`` writes."""
    remedy = "Darknet gives each image its `filename` and `objects`; run it on a list of images"
    frames: list[Frame] = json_records(file, list[Frame], remedy)
    names: dict[int, str | None] = {}

    def records() -> Iterator[Placed]:
        for place, frame in enumerate(frames):
            for found in frame.objects:
                names[found.class_id] = found.name
                x, y, width, height = msgspec.structs.astuple(found.relative_coordinates)
                box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
                record = canonical(frame.filename), str(found.class_id), [*box, found.confidence]
                yield file.path, place + 1, record

    table = collect(records(), ids=True, separator=": image ")
    check_fractions(table.box, table.where, "correct or remove it")
    named = {str(number): name and canonical(name.strip()) for number, name in names.items()}
    classes = [Label(label.id, named[label.text()]) for label in table.classes]
    return table._replace(classes=classes, relative=True)
