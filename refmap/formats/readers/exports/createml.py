"""Apple's Create ML JSON, which Roboflow and labelImg write too."""

from collections.abc import Iterator, Sequence

import msgspec

from refmap.formats.files import File
from refmap.formats.readers.named_images import NamedImages
from refmap.formats.readers.records import BadRecord, BoxRecord, Placed, json_records, placed
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.text import in_layout
from refmap.formats.readers.unjoined import SWAPPED, BoxLayout, Role


class Coordinates(msgspec.Struct, forbid_unknown_fields=True):
    """The centre of a box and its size, in pixels."""

    x: float
    y: float
    width: float
    height: float


class Annotation(msgspec.Struct):
    """One object."""

    label: str | int
    coordinates: Coordinates
    confidence: float | None = None


class Entry(msgspec.Struct):
    """One image. Each of its two keys has two spellings."""

    image: str = ""
    imagefilename: str = ""
    annotations: list[Annotation] | None = None
    annotation: list[Annotation] | None = None


def read_createml(files: Sequence[File], role: Role, layout: BoxLayout | None) -> RecordTable:
    """Read one file for a whole dataset, or one for each image."""
    images = NamedImages()

    def objects(entry: Entry) -> list[BoxRecord]:
        image = images.add(entry.image or entry.imagefilename, None)
        if entry.annotations is None and entry.annotation is None:
            raise BadRecord("it has no `annotations`; write [] for an image without objects")
        return [_record(image, one, role) for one in entry.annotations or entry.annotation or ()]

    def records() -> Iterator[Placed]:
        for file in files:
            entries = json_records(file, list[Entry], "export it again as Create ML JSON")
            for path, place, found in placed(file.path, enumerate(entries, 1), objects, ": image "):
                yield from ((path, place, record) for record in found)

    table = images.named_in(collect(records(), ids=False, separator=": image "))
    return in_layout(table, role, layout or "cxcywh")


def _record(image: str, annotation: Annotation, role: Role) -> BoxRecord:
    """Give an object's image, class and numbers, with the box still as a centre and a size."""
    if not (label := str(annotation.label).strip()):
        raise BadRecord("an object has no label; add one, or remove it")
    last = 0.0 if role == "truth" else annotation.confidence
    if last is None:
        raise BadRecord(f"a detection needs a `confidence`; add it, or {SWAPPED}")
    return image, label, [*msgspec.structs.astuple(annotation.coordinates), last]
