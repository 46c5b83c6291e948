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
COMMENT = re.compile(r"#(?![0-9])|//\s")  # "#4 screw" is a name
NUMBERED = re.compile(r"([0-9]{1,9})(?:\s*([:,;=])\s*|\s+)(\S.*)")  # 0: cat
# A line of YAML, of a TensorFlow label map, of XML, or the header of a CSV file.
NO_LIST = re.compile(
    r"^(names|nc)\s*:|^item\s*\{|^<\?xml|^(class_?)?id\s*[,;\t]\W*(name|class|label|cat)|^\[['\"]",
    re.IGNORECASE,
)


def read_names(path: Path) -> tuple[dict[int, str], Source]:
    """Each class id with its name. In a list, the first name has the id 0."""
    if path.suffix.lower() in YAML_SUFFIXES:
        document, file = read_yaml(path)
        names, kind = _by_id(document.get("names") or _numbered(document), path), "yaml"
    else:
        file = read(path)
        is_json = path.suffix.lower() == ".json" or re.match(r'[\s\[{]*[\[{]\s*"', file.text())
        names, kind = (_json_names(file), "json") if is_json else (_listed_names(file), "list")
    if not names:
        raise InputError(f"{path}: it names no class; give data.yaml, or one name a line")
    return {number: class_name(name) for number, name in names.items()}, file.source("names", kind)


def _numbered(document: dict[str, Any]) -> object:
    """Ultralytics' names for the classes of a file that has only their number."""
    count = class_id(stated) if isinstance(stated := document.get("nc"), str) else None
    if count is None or count > limits.CLASSES:
        return document.get("names")
    return [f"class_{number}" for number in range(count)]


def _json_names(file: File) -> dict[int, str]:
    """A list of names, a mapping between ids and names, or COCO's ``categories``."""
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
    """One name a line. A line that could be a name or something else is refused."""
    lines = []
    for place, line in file.lines():
        if line == "#" or not COMMENT.match(line):
            lines.append(line if line == "#" else re.split(r"\s#\s", line)[0])
            if NO_LIST.search(line):
                raise InputError(
                    f"{file.path}:{place}: {line[:40]!r} does not look like a class name; write one"
                    " name a line, or give YAML or JSON under its own suffix"
                )
    if "#" in lines and any(len(line) > 1 for line in lines):  # it is a class only among characters
        lines = [line for line in lines if line != "#"]
    numbered = list(filter(None, map(NUMBERED.fullmatch, lines)))
    names = {int(found[1]): found[3] for found in numbered}
    # "1 euro" and "2 euro" are names. So ids from 1 need a mark, and the rest must differ.
    first = int(1 in names and 0 not in names and all(found[2] for found in numbered))
    in_order = list(names) == list(range(first, first + len(lines)))
    if in_order and len(set(names.values())) == len(lines) > 1:
        return names
    return dict(enumerate(lines))


def read_skeleton(path: Path | None) -> Skeleton | None:
    """The ``kpt_shape`` of a pose dataset, if this is its ``data.yaml``."""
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
    """A YAML mapping whose scalars all stay text, so that a class may be called ``no``."""
    file = read(path, limits.YAML_BYTES)
    return _parsed(file), file


@lru_cache(maxsize=2)  # splits, names and keypoints are looked up in one file, and YAML is slow
def _parsed(file: File) -> dict[str, Any]:
    import yaml

    # This loader runs no tags and merges no aliases, so nothing grows as it is read.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    path, text, depth = file.path, file.text(), 0
    try:
        for event in yaml.parse(text, Loader=loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING + 1:
                raise RecursionError
        document = yaml.load(text, Loader=loader)
    except (RecursionError, yaml.YAMLError, ValueError, OverflowError) as error:
        if isinstance(error, RecursionError) or "nesting depth" in str(error):  # as libyaml says
            raise InputError(
                f"{path}: the YAML is nested more than {limits.NESTING} deep; flatten it"
            ) from None
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"{path}: not valid YAML ({cause}); correct it") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: it has no `names`; write `names: [cat, dog]`")
    return document


def _by_id(names: object, path: Path) -> dict[int, str]:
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
