"""Finding a protocol by its name or its file, and saying which protocol one is."""

import os
import re
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec

from refmap.conventions import CONVENTIONS, TEN_THRESHOLDS, Protocol, data_needed
from refmap.defaults import default_for
from refmap.exceptions import InputError
from refmap.formats.output import write_whole
from refmap.formats.protocol_file import protocol_document, read_protocol, setting_text
from refmap.kernel.dataset import Dataset
from refmap.kernel.evaluate import metrics_of
from refmap.protocols import PROTOCOLS, find, nearest
from refmap.spelling import option
from refmap.steps import with_run_settings
from refmap.steps.settings import release_of

ProtocolLike: TypeAlias = str | os.PathLike[str] | Protocol


class Resolved(NamedTuple):
    """The protocol to evaluate under."""

    name: str  # such as "voc2007", or "coco with shape=polygon"
    protocol: Protocol
    reason: str | None  # why the files call for it; None if the caller named it

    def changed_to(self, protocol: Protocol) -> "Resolved":
        """Put a changed protocol in place of this one, under a name that lists the changes."""
        return Resolved(renamed(self.name, self.protocol, protocol), protocol, self.reason)


def resolve(
    protocol: ProtocolLike | None,
    dataset: Dataset,
    *,
    iou: float | None = None,
    exact: bool = False,
) -> Resolved:
    """Return the protocol that was given or, for ``None``, the one that the files call for.

    It gets the settings of the dataset's YOLO run, ``iou`` as its only threshold, and fractions if
    ``exact``. Every command and every function that takes a dataset gets its protocol here.
    """
    base = Resolved(*default_for(dataset)) if protocol is None else Resolved(*named(protocol), None)
    return base.changed_to(with_options(with_run_settings(base.protocol, dataset), iou, exact))


def get_protocol(protocol: ProtocolLike) -> Protocol:
    """Return the protocol with this name, or the one in this protocol file or stored result.

    >>> get_protocol("voc2007").integration
    '11-point'
    """
    return named(protocol)[1]


def save_protocol(
    protocol: ProtocolLike, path: str | os.PathLike[str], *, name: str | None = None
) -> None:
    """Write a protocol as a versioned JSON file, to edit or to cite.

    ``name`` is stored in the file. By default it is the name of the nearest built-in protocol,
    followed by the changes to that protocol.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_protocol("voc2007", f"{folder}/mine.json")
    ...     get_protocol(f"{folder}/mine.json") == get_protocol("voc2007")
    True
    """
    own_name, found = named(protocol)
    document = msgspec.json.encode(protocol_document(found, name or own_name))
    write_whole(path, msgspec.json.format(document) + b"\n")


def named(protocol: ProtocolLike) -> tuple[str, Protocol]:
    """Return a name and the protocol that a name, a file or a ``Protocol`` stands for."""
    if isinstance(protocol, Protocol):
        return describe(*nearest(protocol), protocol), protocol
    if isinstance(protocol, str) and (listed := find(protocol)):
        return listed
    if not isinstance(protocol, str | os.PathLike):
        raise InputError(f"the protocol is {protocol!r}; give a name, a file or a refmap.Protocol")
    if not os.path.isfile(protocol):  # noqa: PTH113 - Path.is_file raises on a long name
        raise InputError(
            f"{protocol}: no protocol or protocol file has this name; use {', '.join(PROTOCOLS)},"
            " or a release such as ultralytics-8.3.89"
        )
    name, stored = read_protocol(Path(protocol), _label_rules)
    # An edited file that keeps a tool's name must not pass for that tool.
    return renamed(name, stored, stored), stored


def _label_rules(name: str) -> dict[str, Any]:
    """Return the rules for YOLO labels that go with a stored protocol's name.

    Files from before these were conventions do not list them, though they were applied.
    """
    base = find(name.partition(" with ")[0])
    return release_of(base[1]).label_rules if base and base[1].yolo_release else {}


def applicable(dataset: Dataset) -> dict[str, Protocol]:
    """Return the named protocols for which the files hold all that is needed."""
    return {
        name: entry.protocol
        for name, entry in PROTOCOLS.items()
        if all(map(dataset.holds, data_needed(entry.protocol)))
        and not (dataset.inverted and entry.protocol.empty_boxes == "kept")
    }


def metric_name(typed: str, protocol: Protocol) -> str:
    """Translate a metric as tools print it (``mAP``, ``mAP50-95``, ``mAP@0.5``) to its name."""
    if typed in metrics_of(protocol):
        return typed
    plain = re.sub(r"0?\.(\d)(\d?)", lambda m: m[1] + (m[2] or "0"), typed.lower())
    plain = re.sub(r"^m(?=a[pr])|^metrics/m|\(b\)$|[@_\[\] ]", "", plain)
    if re.fullmatch(r"ap50[-:](05:)?95", plain):
        if protocol.thresholds != TEN_THRESHOLDS:
            raise InputError(f"{typed} is a mean over ten thresholds, and this protocol has others")
        return "AP"
    return next((n for n in metrics_of(protocol) if n.lower().replace("@", "") == plain), typed)


def with_options(protocol: Protocol, iou: float | None, exact: bool) -> Protocol:
    """Make ``iou`` a protocol's only threshold, if given, and use fractions if ``exact``."""
    protocol = replace(protocol, **only_threshold(iou))
    return replace(protocol, arithmetic="exact") if exact else protocol


def only_threshold(iou: float | None) -> dict[str, Any]:
    """Return the change of convention that the option ``iou`` stands for."""
    if isinstance(iou, Real) and not 0 < (value := float(iou)) <= 1:
        raise InputError(
            f"the IoU threshold is {value:g}; give {option('iou')} above 0 and at most 1"
        )
    return {} if iou is None else {"thresholds": (iou,)}


def differences(before: Protocol, after: Protocol) -> dict[str, Any]:
    """Return the conventions in which ``after`` differs, with its values."""
    return {c: getattr(after, c) for c in CONVENTIONS if getattr(before, c) != getattr(after, c)}


def describe(name: str, base: Protocol, protocol: Protocol) -> str:
    """Name a protocol by a base and each change to it: ``voc2012 with thresholds=0.3``."""
    changes = [f"{c}={setting_text(c, value)}" for c, value in differences(base, protocol).items()]
    return f"{name} with {' '.join(changes)}" if changes else name


def renamed(name: str, before: Protocol, after: Protocol) -> str:
    """Return the name of a protocol after further changes, with all changes listed once."""
    if base := find(name.partition(" with ")[0]):
        return describe(*base, after)
    return describe(name, before, after)
