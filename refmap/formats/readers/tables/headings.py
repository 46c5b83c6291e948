"""What each column of a table holds, by its heading."""

import re
from collections.abc import Iterable
from functools import lru_cache

from refmap.formats.readers.spreadsheet import heading

PREDICTED = "(pred|predicted|det|detection)?"
# Each pattern is matched against a heading in lower case, with only its letters and digits.
FIELDS = {
    "image": "(image|img|file|picture)(name|path|file|filename|filepath|url)?|path",
    "image_id": "(image|img|file)id",
    # Several images may have one name and differ in one of these.
    "origin": "folder|dir(ectory)?|split|subset|(frame|video|sequence|page)(id|no|number|index)?",
    "class_name": f"{PREDICTED}(class|label|category)names?",
    "class": f"{PREDICTED}(class(es)?|labels?|category|categories|cls)",
    "class_id": f"{PREDICTED}(class|label|category|cls)(ids?|index|idx)",
    "name": "name",
    "score": f"{PREDICTED}(box|class)?(score|confidence|conf|probability|prob)s?|confidencescore",
    "difficult": "(is)?difficult",
    "crowd": "(is)?crowd",
    "ignore": "(is)?ignored?",
    "image_width": "(image|img|original|frame)(width|w)",
    "image_height": "(image|img|original|frame)(height|h)",
    "width": "width",
    "height": "height",
    "x": "x",
    "y": "y",
    "packed_box": f"{PREDICTED}(b?box(es)?|boundingbox|(b?box)?(xyxy|xywh|cxcywh))",
    "packed_predictions": "predictionstring",
    "bookkeeping": r"|unnamed\d+|index|id|source",
}
CLASS_FIELDS = ("class_name", "class", "class_id")
BOX_PREFIX = "(bb|b?box|bndbox|boundingbox|obj|object|rect)?"
BOX_FIELDS = {
    "xmin": "xmin|minx|left|xtl|startx|xstart|x",
    "ymin": "ymin|miny|top|ytl|starty|ystart|y",
    "xmax": "xmax|maxx|right|xbr|endx|xend",
    "ymax": "ymax|maxy|bottom|ybr|endy|yend",
    "cx": "cx|xc|xcent(er|re)|cent(er|re)x",
    "cy": "cy|yc|ycent(er|re)|cent(er|re)y",
    "w": "b?w|width",
    "h": "b?h|height",
    "angle": "(angle|rotation|theta)(deg|degrees|rad|radians)?",
    "area": "area",
} | {f"{axis}{corner}": f"{axis}{corner}" for axis in "xy" for corner in range(5)}
NUMERIC = {*BOX_FIELDS, "score", "image_width", "image_height", "width", "height", "x", "y"}
SIGNS_OF_A_BOX = [
    *((f"x{end}", f"y{end}") for end in ("", "min", "0", "1")),
    ("cx", "cy"),
    ("packed_box", "image"),
    ("packed_box", "image_id"),
    ("packed_predictions",),
]

# A heading that is none of the above may be geometry if one of its words is one of these...
GEOMETRY_WORD = re.compile(
    "[xyzwh]|c[xy]|[xy]c|r[xy]?|(min|max)[xy]|[xy](min|max)n?|(xyxy)+n?|xywh[nr]?|xyn?"
    "|width|height|left|top|right|bottom|cent(er|re|roid)|radius|diameter"
    "|angle|rot|rotation|theta|phi|yaw|orientation|heading|azimuth|tilt|skew"
    "|deg|degrees?|rad|radians?"
    "|[ro]?b?box(es)?|obb|quad(rilateral)?|outlines?"
    "|corners?|coords?|coordinates|points?|vertices|poly(gon)?s?|contours?"
    "|geometry|wkt|segm?|segments?|segmentation|masks?|rle|pixels|keypoints?|kpt?s|kpt|joints?|landmarks?"
)
# ...unless another word shows that it only counts, names or rates something.
NOT_GEOMETRY_WORD = re.compile("id|index|count|num|number|is|has|name|label|score|conf|confidence")


@lru_cache
def field_of(title: str) -> str:
    """Name the field that a column holds: one of the keys above, ``geometry`` or ``other``.

    >>> [field_of(title) for title in ("File Name", "bbox_x", "x", "nose_x", "box_id")]
    ['image', 'xmin', 'x', 'geometry', 'other']
    """
    plain = heading(title)
    if not plain and re.search(r"[^\W_]", title):  # a heading in another script
        return "other"
    for field, pattern in FIELDS.items():
        if re.fullmatch(pattern, plain):
            return field
    for field, pattern in BOX_FIELDS.items():
        if re.fullmatch(f"{PREDICTED}{BOX_PREFIX}({pattern})(px)?", plain):
            return field
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", title)]
    if any(map(GEOMETRY_WORD.fullmatch, words)) and not any(
        map(NOT_GEOMETRY_WORD.fullmatch, words)
    ):
        return "geometry"
    return "other"


def names_a_box(titles: Iterable[str]) -> bool:
    """Tell whether these are the headings of a table of boxes, complete or not.

    >>> names_a_box(["image", "x1", "y1", "x2", "y2"]), names_a_box(["image", "width", "height"])
    (True, False)
    """
    fields = set(map(field_of, titles))
    return any(fields.issuperset(sign) for sign in SIGNS_OF_A_BOX)
