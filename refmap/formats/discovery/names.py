"""Lists of class names: YOLO's ``data.yaml``, JSON, or one name a line."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.files import File, class_name, read
from refmap.formats.readers.records import class_id, json_records
from refmap.formats.readers.yolo import Skeleton
from refmap.formats.shapes.limits import KEYPOINTS
from refmap.kernel.dataset import Source

YAML_SUFFIXES = (".yaml", ".yml")
COMMENT = re.compile(r"(^#(?![0-9])|\s#\s).+")  # "#4 screw", "C#" and "#" are names
# A line of YAML, of a TensorFlow label map, of XML or of Python, a CSV header, a comment in C's
# style, or a name after its id ("1: cat", "0 cat").
NO_NAME = re.compile(
    r"(names|nc)\s*:|item\s*\{|<\?xml|\[['\"]|(class_?)?id\s*[,;\t]\W*(name|class|label|cat)|//\s"
    r"|[0-9]+\s*[:,;=\t]\s*[^0-9\s]",
    re.IGNORECASE,
)


def read_names(path: Path) -> tuple[dict[int, str], Source]:
    """Read each class id with its name from a file. In a list, the first name has the id 0."""
    if path.suffix.lower() in YAML_SUFFIXES:
        document, file = read_yaml(path)
        names, kind = _by_id(document.get("names") or _names_from_count(document), path), "yaml"
    else:
        file = read(path)
        is_json = path.suffix.lower() == ".json" or re.match(r'[\s\[{]*[\[{]\s*"', file.text())
        names, kind = (_json_names(file), "json") if is_json else (_listed_names(file), "list")
    if not names:
        raise InputError(f"{path}: it names no class; give data.yaml, or one name a line")
    return {number: class_name(name) for number, name in names.items()}, file.source("names", kind)


def _names_from_count(document: dict[str, Any]) -> object:
    """Return the names that Ultralytics makes up where a ``data.yaml`` has only ``nc``."""
    count = class_id(stated) if isinstance(stated := document.get("nc"), str) else None
    if count is None or count > limits.CLASSES:
        return document.get("names")
    return [f"class_{number}" for number in range(count)]


def _json_names(file: File) -> dict[int, str]:
    """Read names from JSON: a list, a mapping between ids and names, or COCO's ``categories``."""
    names = json_records(file, Any, "")
    if isinstance(names, dict):
        names = next((names[k] for k in ("names", "categories", "id2label") if k in names), names)
    if isinstance(names, list) and all(isinstance(one, dict) for one in names):
        names = {str(one.get("id")): one.get("name") for one in names}
    elif isinstance(names, dict) and all(type(one) is int for one in names.values()):
        if len(set(names.values())) < len(names):
            raise InputError(f"{file.path}: two names have one id; give each its own")
        names = {str(number): name for name, number in names.items()}
    return _by_id(names, file.path)


def _listed_names(file: File) -> dict[int, str]:
    """Read one name a line, from class 0. A line that may be more than a name is refused.

    A line such as ``0 cat`` or ``1: cat`` would otherwise become a class's name, id and all.
    """
    names = {place: name for place, line in file.lines() if (name := COMMENT.sub("", line).strip())}
    counts_from_0 = all(name.startswith(f"{n} ") for n, name in enumerate(names.values()))
    has_words = any(len(name) > 1 for name in names.values())  # else "#" is a class of characters
    for place, name in names.items():
        if NO_NAME.match(name) or counts_from_0 or (name == "#" and has_words):
            raise InputError(
                f"{file.path}:{place}: {name[:40]!r} may be more than a class name; write one name"
                ' a line with no id, or give a .json file such as ["cat", "dog"] or {"1": "cat"}'
            )
    return dict(enumerate(names.values()))


def read_skeleton(path: Path | None) -> Skeleton | None:
    """Return the ``kpt_shape`` of a pose dataset, if this is its ``data.yaml``."""
    if path is None or path.suffix.lower() not in YAML_SUFFIXES:
        return None
    if not (stated := read_yaml(path)[0].get("kpt_shape")):
        return None
    match [class_id(one) if isinstance(one, str) else None for one in stated]:
        case [int(keypoints), (2 | 3) as values] if 0 < keypoints <= KEYPOINTS:
            return Skeleton(keypoints, values)
    raise InputError(
        f"{path}: `kpt_shape` is the number of keypoints, at most {KEYPOINTS:,}, and 2 or 3;"
        " write `kpt_shape: [17, 3]`"
    )


def read_yaml(path: Path) -> tuple[dict[str, Any], File]:
    """Read a YAML mapping whose scalars all stay text, so that a class may be called ``no``."""
    file = read(path, limits.YAML_BYTES)
    return _parse_yaml(file), file


@lru_cache(maxsize=2)  # splits, names and keypoints are looked up in one file, and YAML is slow
def _parse_yaml(file: File) -> dict[str, Any]:
    """Parse a YAML file as a mapping, and refuse one that is malformed or nested too deep."""
    import yaml

    # This loader runs no tags and merges no aliases, so nothing grows as it is read.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    path, text, depth = file.path, file.text(), 0
    try:
        for event in yaml.parse(text, Loader=loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING + 1:  # the mapping at the top is no level
                raise InputError(
                    f"{path}: the YAML is nested more than {limits.NESTING} deep; flatten it"
                )
        document = yaml.load(text, Loader=loader)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"{path}: not valid YAML ({cause}); correct it") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: it has no `names`; write `names: [cat, dog]`")
    return document


def _by_id(names: object, path: Path) -> dict[int, str]:
    """Turn a parsed list of names, or a mapping from ids to names, into checked ids and names."""
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict):
        raise InputError(f"{path}: it has no list of `names`; write `names: [cat, dog]`")
    found = {}
    for key, name in names.items():
        number = class_id(key)
        if number is None or not isinstance(name, str) or not 0 < len(name.strip()) <= limits.NAME:
            raise InputError(
                f"{path}: entry {key!r} of `names` is not an id with one short name; write `0: cat`"
            )
        found[number] = name
    return found
