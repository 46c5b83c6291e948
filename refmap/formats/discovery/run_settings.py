"""The settings of an Ultralytics run, from its ``args.yaml`` and its dataset's ``data.yaml``."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import msgspec

from refmap.conventions import LARGEST_IMGSZ
from refmap.exceptions import InputError
from refmap.formats.discovery.names import YAML_SUFFIXES, read_yaml
from refmap.formats.joining.pair import Pair
from refmap.formats.readers.records import number
from refmap.spelling import option

NULL = ("", "~", "null", "none")
# For each key that moves a number: its type, a test of its value, and that test in words.
SETTINGS: dict[str, tuple[Any, Callable[[Any], bool], str]] = {
    "imgsz": (int, lambda side: 0 < side <= LARGEST_IMGSZ, f"from 1 to {LARGEST_IMGSZ:,}"),
    "mask_ratio": (int, lambda ratio: 0 < ratio <= 32, "from 1 to 32"),
    "overlap_mask": (bool, lambda flag: True, "true or false"),
    "single_cls": (bool, lambda flag: True, "true or false"),
    "conf": (float, lambda conf: 0 <= conf <= 1, "from 0 to 1"),
    "classes": (tuple[int, ...], lambda ids: min(ids, default=-1) >= 0, "a list of class ids"),
}


def args_beside(detections: Path) -> Path | None:
    """Find a YOLO run's ``args.yaml``, given its JSON file or its labels; ``None`` if absent."""
    is_run_folder = detections.is_dir() and detections.name != "labels"
    path = (detections if is_run_folder else detections.parent) / "args.yaml"
    return path if path.is_file() else None


def with_settings(pair: Pair, args: Path | None, imgsz: int | None, names: Path | None) -> Pair:
    """Record an Ultralytics run's settings in ``Pair.yolo``, for its protocols to use.

    They come from the ``args.yaml`` at ``args``, and the OKS sigmas from the ``data.yaml`` at
    ``names``. ``imgsz`` wins over that of the ``args.yaml``.
    """
    stated: dict[str, Any] = {}
    if args:
        document, file = read_yaml(args)
        stated = {key: _setting(args, key, document[key]) for key in SETTINGS if key in document}
        pair = replace(pair, sources=(*pair.sources, file.source("run-args", "yaml")))
    if imgsz is not None:
        _, holds, wording = SETTINGS["imgsz"]
        if not (isinstance(imgsz, Integral) and holds(imgsz)):
            raise InputError(f"{option('imgsz', imgsz)}: give a whole number {wording}")
        stated["imgsz"] = int(imgsz)
    if names and names.suffix.lower() in YAML_SUFFIXES and pair.yolo.kpt_shape:
        stated["kpt_oks_sigmas"] = _sigmas(names, pair.yolo.kpt_shape[0])
    return replace(pair, yolo=replace(pair.yolo, **stated))


def _setting(path: Path, key: str, text: object) -> Any:
    """Return one value of an ``args.yaml``, whose scalars have all been read as text."""
    kind, holds, wording = SETTINGS[key]
    if isinstance(text, str) and text.lower() in NULL:
        return None
    value: Any
    try:
        if key == "imgsz" and isinstance(text, list):  # validation takes the longer side
            value = max(msgspec.convert(text, list[int], strict=False), default=0)
        elif key == "classes" and isinstance(text, str):
            value = (msgspec.convert(text, int, strict=False),)
        else:
            value = msgspec.convert(text, kind, strict=False)
    except msgspec.ValidationError:
        value = None
    if value is None or not holds(value):
        raise InputError(f"{path}: `{key}` is {text!r:.60}, but must be {wording}; correct it")
    return value


def _sigmas(data_yaml: Path, keypoints: int) -> tuple[float, ...] | None:
    """Return the ``kpt_oks_sigmas`` of a dataset, if it states them."""
    stated = read_yaml(data_yaml)[0].get("kpt_oks_sigmas")
    if not stated or (isinstance(stated, str) and stated.lower() in NULL):
        return None
    sigmas = tuple(number(str(one)) or 0 for one in stated) if isinstance(stated, list) else ()
    if len(sigmas) != keypoints or not all(1e-9 <= sigma <= 1e9 for sigma in sigmas):
        raise InputError(
            f"{data_yaml}: `kpt_oks_sigmas` must list one number above 0 for each of the"
            f" {keypoints} keypoints; correct or remove it"
        )
    return sigmas
