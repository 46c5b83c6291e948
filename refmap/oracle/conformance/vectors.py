"""The conformance vectors: small scenes with known answers, kept as JSON in ``spec/vectors``."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from refmap.conventions import CONVENTIONS, Protocol
from refmap.exceptions import InputError
from refmap.formats.protocol_file import changed, setting_text
from refmap.oracle.harness.answers import Metrics
from refmap.oracle.scenes.scene import ODD_FEATURES, Scene


@dataclass(frozen=True, eq=False, kw_only=True)
class Vector:
    """A scene, a protocol, and the answer that the specification gives them."""

    name: str
    description: str
    clauses: tuple[str, ...]
    mistakes: tuple[str, ...]  # those that change the answer
    changes: tuple[tuple[str, Any], ...]  # conventions, each with a value that changes the answer
    protocol_name: str
    protocol: Protocol
    scene: Scene
    expected: Metrics
    fractions: dict[str, Fraction | None]
    document: dict[str, Any]  # the whole file

    @property
    def odd_input(self) -> bool:
        """Whether the vector has legal but unusual input, and so runs only on request."""
        return bool(self.scene.features() & ODD_FEATURES)

    @property
    def exposes(self) -> list[str]:
        """The labels of the mistakes and the changed conventions that this vector catches."""
        return [*self.mistakes, *(f"{c}={setting_text(c, value)}" for c, value in self.changes)]


def vectors_folder() -> Path:
    """Find the folder of the vectors: the copy in the wheel, or a checkout's ``spec/vectors``."""
    shipped = Path(__file__).with_name("vectors_data")
    return shipped if shipped.is_dir() else Path(__file__).parents[3] / "spec" / "vectors"


@cache
def load_vectors() -> tuple[Vector, ...]:
    """Read every conformance vector, in the order of their names."""
    files = sorted(vectors_folder().iterdir(), key=lambda file: file.stem)
    return tuple(
        _from_json(msgspec.json.decode(f.read_bytes())) for f in files if f.suffix == ".json"
    )


def vectors_for(protocol: Protocol, *, odd_input: bool = False) -> list[Vector]:
    """Return the vectors whose protocol is this one, whatever its name. There may be none."""
    return [v for v in load_vectors() if v.protocol == protocol and (odd_input or not v.odd_input)]


def require_vectors(name: str, protocol: Protocol, *, odd_input: bool) -> list[Vector]:
    """Return the conformance vectors of a protocol, or raise an input error if it has none."""
    if vectors := vectors_for(protocol, odd_input=odd_input):
        return vectors
    raise InputError(
        f"no vector has the protocol {name}; use one that `refmap vectors` lists, such as coco,"
        " voc2007 or voc2012, or test this one on generated scenes with `refmap check`"
    )


def _from_json(document: dict[str, Any]) -> Vector:
    """Build a conformance vector from the JSON of its file."""
    protocol, expected = document["protocol"], document["expected"]
    changes = [(change["convention"], change["value"]) for change in document["changes"]]
    return Vector(
        name=document["name"],
        description=document["description"],
        clauses=tuple(document["clauses"]),
        mistakes=tuple(document["mistakes"]),
        changes=tuple((c, getattr(changed(Protocol(), {c: value}), c)) for c, value in changes),
        protocol_name=protocol["name"],
        protocol=changed(
            Protocol(), {name: protocol[name] for name in CONVENTIONS if name in protocol}
        ),
        scene=Scene(document["truth"], document["detections"], document["name"]),
        expected={name: value and value["double"] for name, value in expected.items()},
        fractions={name: value and Fraction(value["fraction"]) for name, value in expected.items()},
        document=document,
    )
