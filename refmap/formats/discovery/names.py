"""Lists of class names: YOLO's ``data.yaml``, or one name a line."""

from pathlib import Path
from typing import Any

from refmap.exceptions import InputError
from refmap.formats import limits
from refmap.formats.files import File, class_name, read
from refmap.formats.readers.table import class_id
from refmap.kernel.dataset import Source

YAML_SUFFIXES = (".yaml", ".yml")


def read_names(path: Path) -> tuple[dict[int, str], Source]:
    """Each class id with its name. In a list, the first name has the id 0."""
    if path.suffix.lower() in YAML_SUFFIXES:
        document, file = read_yaml(path)
        if "kpt_shape" in document:
            raise InputError(
                f"{path}: its labels hold keypoints, which cannot be told from polygons; keep only"
                " the class, box and score of each row, and remove `kpt_shape`"
            )
        names, kind = _yaml_names(document.get("names"), path), "yaml"
    else:
        file = read(path)
        names, kind = dict(enumerate(line for _, line in file.lines())), "list"
    if not names:
        raise InputError(f"{path}: it names no class; give data.yaml, or one name a line")
    return {number: class_name(name) for number, name in names.items()}, file.source("names", kind)


def read_yaml(path: Path) -> tuple[dict[str, Any], File]:
    """A YAML mapping whose scalars all stay text, so that a class may be called ``no``."""
    import yaml

    file = read(path, limits.YAML_BYTES)
    text = file.text()
    try:
        # This loader runs no tags and merges no aliases, so nothing grows as it is read.
        document = yaml.load(text, Loader=yaml.BaseLoader)
    except RecursionError:
        raise InputError(f"{path}: the YAML is nested too deeply to read; flatten it") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"{path}: not valid YAML ({cause}); correct it") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: it has no `names`; write `names: [cat, dog]`")
    return document, file


def _yaml_names(names: object, path: Path) -> dict[int, str]:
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
