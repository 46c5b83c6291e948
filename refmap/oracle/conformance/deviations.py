"""The file in which an implementer lists the deviations that they accept, each with its reason."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from refmap.exceptions import InputError
from refmap.formats.files import read

SHAPE = (
    '{"format": "refmap-deviations", "format_version": 1,'
    ' "vectors": {NAME: REASON}, "causes": {CAUSE: REASON}}'
)


class Deviations(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Reasons by a vector's name, for the pytest line, and by a finding's cause, for a check."""

    format: Literal["refmap-deviations"]
    format_version: Literal[1]
    vectors: dict[str, str] = {}
    causes: dict[str, str] = {}

    def stale_causes(self, found: Iterable[str]) -> list[str]:
        """The accepted causes that are not among those found. Each must fail the run."""
        return sorted(self.causes.keys() - set(found))


def read_deviations(path: str | os.PathLike[str] | None) -> Deviations:
    """The deviations in a file; with no file, none."""
    if path is None:
        return Deviations("refmap-deviations", 1)
    text = read(Path(path)).text()
    try:
        deviations = msgspec.json.decode(text, type=Deviations)
    except (ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"{path}: {error}; a deviations file is {SHAPE}") from None
    for name, reason in [*deviations.vectors.items(), *deviations.causes.items()]:
        if not reason.strip():
            raise InputError(f"{path}: {name!r} has no reason; say why the deviation is accepted")
    return deviations
