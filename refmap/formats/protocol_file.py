"""Protocols as versioned JSON files, and conventions as they are typed on a command line."""

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from refmap.conventions import CHOICES, CONVENTIONS, Convention, Protocol
from refmap.exceptions import InputError
from refmap.formats.files import read
from refmap.spelling import option

FORMAT = "refmap-protocol"
FORMAT_VERSION = 1


def protocol_document(protocol: Protocol, name: str) -> dict[str, Any]:
    """Make a protocol file's content. It lists every convention, so its meaning never drifts."""
    conventions = {convention: getattr(protocol, convention) for convention in CONVENTIONS}
    return {"format": FORMAT, "format_version": FORMAT_VERSION, "name": name, **conventions}


def read_protocol(
    path: Path, implied: Callable[[str], Mapping[str, Any]] = lambda name: {}
) -> tuple[str, Protocol]:
    """Return the name and protocol in a protocol file, or in a result that recorded one.

    A convention that the file does not name has its default, so a new one leaves old files whole.
    ``implied`` gives, for the file's name, any values to take in place of those defaults.
    """
    remedy = "start from the output of `refmap protocols coco`"
    text = read(path).text()
    try:
        document = msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"{path}: not a protocol file ({error}); {remedy}") from None
    if isinstance(document.get("protocol"), dict):
        document = document["protocol"]
    if document.pop("format", None) != FORMAT:
        raise InputError(f'{path}: it lacks "format": "{FORMAT}"; {remedy}')
    if (version := document.pop("format_version", None)) != FORMAT_VERSION:
        raise InputError(
            f"{path}: format_version is {version!r}, and this refmap reads {FORMAT_VERSION};"
            " correct it, or upgrade refmap"
        )
    name = str(document.pop("name", path.stem))
    try:
        return name, changed(Protocol(), {**implied(name), **document})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def changed(protocol: Protocol, values: Mapping[str, Any]) -> Protocol:
    """Return the protocol with some conventions set from plain data, or from text."""
    return replace(protocol, **{name: _typed(name, value) for name, value in values.items()})


def parse_setting(setting: str) -> tuple[str, Any]:
    """Parse a typed ``CONVENTION=VALUE`` into the convention's name and its value as plain data.

    A list is written as JSON, or with commas between its items.
    """
    name, equals, text = (part.strip() for part in setting.partition("="))
    name = name.replace("-", "_")
    if not equals:
        raise InputError(f"{option('set', setting)}: write CONVENTION=VALUE, such as matching=free")
    convention = _convention(name)
    if convention.item is not str:
        text = re.sub(r"(?<!\d)\.(?=\d)", "0.", text)  # people type .5, which JSON does not allow
    if text in ("", "none") and (convention.default is None or convention.item):
        return name, None if convention.default is None else []
    if convention.item is None:
        return name, {"yes": True, "no": False}.get(text, text)
    if text.startswith("["):
        try:
            return name, msgspec.json.decode(text)
        except msgspec.DecodeError as error:
            remedy = f"write {name}={convention.example}"
            raise InputError(f"{option('set', setting)}: {error}; {remedy}") from None
    items = [item.strip() for item in text.split(",")]
    return name, [item.split(":") for item in items] if name == "size_ranges" else items


def setting_text(name: str, value: Any) -> str:
    """Write a convention's value as text, in the form that :func:`parse_setting` reads."""
    if value is None or value == ():
        return "none"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        inner = ":" if name == "size_range" else ","
        return inner.join(setting_text(name.removesuffix("s"), item) for item in value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _convention(name: str) -> Convention:
    """Return the convention of this name, or a refusal that suggests the nearest name."""
    if name not in CONVENTIONS:
        close = difflib.get_close_matches(name, CONVENTIONS, n=1)
        remedy = f"did you mean {close[0]}?" if close else f"use {', '.join(CONVENTIONS)}"
        raise InputError(f"there is no convention {name!r}; {remedy}")
    return CONVENTIONS[name]


def _typed(name: str, value: Any) -> Any:
    """Convert plain data or text to a convention's type, or refuse and say what is allowed."""
    convention = _convention(name)
    if convention.item is str and isinstance(value, list):
        value = [str(item) if isinstance(item, int) else item for item in value]
    try:
        return msgspec.convert(value, convention.type, strict=False)
    except msgspec.ValidationError:
        if name in CHOICES:
            allowed = " or ".join(setting_text(name, choice) for choice in CHOICES[name])
        else:
            allowed = f"a value such as {convention.example}"
        raise InputError(f"{name} cannot be {value!r}; use {allowed}") from None
