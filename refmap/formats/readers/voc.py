"""PASCAL VOC's XML annotations."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from functools import partial
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.files import File, canonical, image_stem
from refmap.formats.readers.records import (
    BadRecord,
    BoxRecord,
    Placed,
    flag,
    number,
    numbers,
    placed,
)
from refmap.formats.readers.table import RecordTable, collect
from refmap.formats.readers.unjoined import Image, usable_size

CORNERS = ("xmin", "ymin", "xmax", "ymax")


class ShallowTree(TreeBuilder):
    """Builds a tree with tags in lower case, and stops if elements nest deeper than the limit."""

    depth = 0

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        """Open an XML element under its lower-case local tag, and refuse too deep a nesting."""
        self.depth += 1
        if self.depth > limits.NESTING:
            raise BadRecord(f"elements are nested more than {limits.NESTING} deep")
        return super().start(_lower_local_name(tag), attrs)

    def end(self, tag: str, /) -> Element:
        """Close an XML element under its tag in lower case, without its namespace."""
        self.depth -= 1
        return super().end(_lower_local_name(tag))


def _lower_local_name(tag: str) -> str:
    """Reduce an XML tag to lower case, without its namespace."""
    return tag.rpartition("}")[2].lower()


def read_annotations(files: Sequence[File]) -> RecordTable:
    """Read the objects of each file. An image is named after its XML file, as in the devkit."""
    images: list[Image] = []

    def objects() -> Iterator[Placed]:
        for file in files:
            root, name = _annotation(file), canonical(file.path.stem)
            size = usable_size(root.findtext("size/width"), root.findtext("size/height"))
            picture = image_stem((root.findtext("filename") or "").strip())
            images.append(Image(name, picture or None, size))
            elements = enumerate(root.findall("object"), start=1)
            yield from placed(file.path, elements, partial(_object, name), ": object ")

    return collect(objects(), ids=False, separator=": object ")._replace(listed=images)


def xml_root(file: File) -> Element:
    """Parse an XML file without expanding entities, and give its root element."""
    parser = XMLParser(target=ShallowTree())
    try:
        parser.feed(file.data.removeprefix(BOM_UTF8).lstrip())  # XML states its own encoding
        root: Element = parser.close()
    except DefusedXmlException:
        raise InputError(
            f"{file.path}: it declares XML entities, which are never expanded; remove its DOCTYPE"
        ) from None
    except (ParseError, BadRecord, LookupError, ValueError) as error:
        unfinished = re.match("no element found|unclosed token|partial character", str(error))
        cause = "the file is truncated or empty" if unfinished else "not readable XML"
        raise InputError(f"{file.path}: {cause} ({error}); export it again, in UTF-8") from None
    return root


def _annotation(file: File) -> Element:
    """Parse a VOC file, and refuse one with a box anywhere but in a top-level ``<object>``."""
    root = xml_root(file)
    if root.tag != "annotation":
        raise InputError(
            f"{file.path}: its root is <{root.tag}>, not <annotation>; export it as PASCAL VOC"
            " or as CVAT for images"
        )
    if root.find("*//object/bndbox") is not None:
        raise InputError(
            f"{file.path}: an <object> lies inside another element; put each directly under"
            " <annotation>"
        )
    if any(child.tag != "object" and child.find("bndbox") is not None for child in root) or (
        root.find("bndbox") is not None
    ):
        raise InputError(f"{file.path}: a <bndbox> lies outside any <object>; put it in one")
    return root


def _only(element: Element, tag: str) -> Element | None:
    """Find an XML element's direct child with a tag, or ``None``, and refuse conflicting repeats.

    Deeper ones belong to an object's parts.
    """
    found = element.findall(tag)
    if len(found) > 1 and (tag == "bndbox" or len({(one.text or "").strip() for one in found}) > 1):
        raise BadRecord(
            f"it has {len(found)} <{tag}>; keep one, and give each box its own <object>"
        )
    return found[0] if found else None


def _text(element: Element, tag: str) -> str:
    """Give the text of the one direct child with a tag, which is empty if there is none."""
    child = _only(element, tag)
    return "" if child is None else (child.text or "").strip()


def _angles(element: Element) -> list[str]:
    """List the angles that tools add to an object's box, as a tag or as CVAT's attribute.

    A box that is turned is refused, since it would be scored as an upright one.
    """
    stated = [element.findtext(f"bndbox/{tag}") for tag in ("angle", "rotation")]
    stated.append(element.findtext("attributes/attribute[name='rotation']/value"))
    return [angle.strip() for angle in stated if angle and number(angle.strip()) is not None]


def _object(image: str, element: Element) -> BoxRecord:
    """Parse an ``<object>``: its class, its box (xyxy) and its difficult flag."""
    name, box = _text(element, "name"), _only(element, "bndbox")
    if not name or box is None:
        raise BadRecord(f"it has no <{'bndbox' if name else 'name'}>; add one, or remove it")
    corners = [_text(box, tag) for tag in CORNERS]
    if "" in corners:
        raise BadRecord(f"its <bndbox> has no <{CORNERS[corners.index('')]}>; add one")
    if any(numbers(_angles(element))):
        raise BadRecord(
            "its box is turned by an angle, which VOC's format cannot hold; export the labels as"
            " CVAT for images, DOTA or YOLO OBB, which keep rotated boxes"
        )
    return image, name, [*numbers(corners), flag(_text(element, "difficult"), "<difficult>")]
