"""The arguments and options that several commands share."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import click

from refmap.conventions import Protocol
from refmap.formats.protocol_file import changed, parse_setting
from refmap.kernel.dataset import Dataset
from refmap.lookup import describe, named, with_options
from refmap.report.terminal.console import progress

if TYPE_CHECKING:
    from refmap.formats.joining.pair import Pair

Callback: TypeAlias = Callable[..., None]

PATH = click.Path(path_type=Path)
FORMATS = click.Choice(["coco", "voc", "yolo", "text"])
BOXES = click.Choice(["xyxy", "xywh", "cxcywh", "xyxy-rel", "xywh-rel", "cxcywh-rel"])
INPUT_OPTIONS: dict[str, dict[str, Any]] = {
    "truth_format": {"type": FORMATS, "help": "Format of TRUTH, where it cannot be told."},
    "detections_format": {"type": FORMATS, "help": "Format of DETECTIONS, likewise."},
    "truth_boxes": {"type": BOXES, "help": "Box layout in text truth files (default: xyxy)."},
    "detections_boxes": {"type": BOXES, "help": "Box layout in text detection files, likewise."},
    "image_set": {"type": PATH, "help": "File that lists the images to score, one a line."},
    "names": {"type": PATH, "help": "Class names: data.yaml, or one name a line."},
    "image_sizes": {"type": PATH, "help": "Folder of the images, or a CSV of their sizes."},
    "class_offset": {"type": int, "help": "Added to the detections' class ids."},
}


@dataclass(frozen=True)
class Inputs:
    """The files that a command was given, and the input options that were set."""

    truth: Path
    detections: Path
    options: dict[str, Any]

    def load(self) -> Dataset:
        from refmap.formats.load import load

        with progress("reading"):
            return load(self.truth, self.detections, **self.options)

    def read_pair(self) -> "Pair":
        from refmap.formats.load import read_pair

        with progress("reading"):
            return read_pair(self.truth, self.detections, **self.options)


class Chosen(NamedTuple):
    """A protocol after ``--set``, ``--iou`` and ``--exact``, with a name that says so."""

    name: str
    protocol: Protocol


def choose(name: str, settings: Sequence[str], iou: float | None, exact: bool) -> Chosen:
    """The protocol that the options describe."""
    base_name, base = named(name)
    protocol = with_options(changed(base, dict(map(parse_setting, settings))), iou, exact)
    return Chosen(describe(base_name, base, protocol), protocol)


def input_options(callback: Callback) -> Callback:
    """Add TRUTH, DETECTIONS and the input options, and pass them on as ``inputs``."""

    @functools.wraps(callback)
    def command(truth: Path, detections: Path, **given: Any) -> None:
        options = {name: v for name in INPUT_OPTIONS if (v := given.pop(name)) is not None}
        callback(inputs=Inputs(truth, detections, options), **given)

    for name, settings in reversed(INPUT_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(command)
    click.argument("detections", type=PATH)(command)
    return click.argument("truth", type=PATH)(command)


protocol_option = click.option(
    "--protocol",
    default="coco",
    show_default=True,
    metavar="NAME|FILE",
    help="A name from `refmap protocols`, or a protocol file.",
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="CONVENTION=VALUE",
    help="Change one convention; repeat for more.",
)
iou_option = click.option("--iou", type=float, metavar="T", help="Make T the only IoU threshold.")
exact_option = click.option("--exact", is_flag=True, help="Compute in fractions.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print versioned JSON.")
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), help="Workers to use (default: one for each core)."
)


def protocol_options(callback: Callback) -> Callback:
    """Add ``--protocol``, ``--set``, ``--iou`` and ``--exact``, and pass them on as ``chosen``."""

    @protocol_option
    @set_option
    @iou_option
    @exact_option
    @functools.wraps(callback)
    def command(
        protocol: str, settings: tuple[str, ...], iou: float | None, exact: bool, **given: Any
    ) -> None:
        callback(chosen=choose(protocol, settings, iou, exact), **given)

    return command
