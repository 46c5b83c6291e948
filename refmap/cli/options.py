"""The arguments and options that several commands share."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

import click

from refmap.conventions import Protocol
from refmap.formats.protocol_file import changed, parse_setting
from refmap.formats.readers.unjoined import BoxLayout, Format
from refmap.kernel.dataset import Dataset
from refmap.lookup import Resolved, named, resolve, with_options
from refmap.report.terminal.console import progress

if TYPE_CHECKING:
    from refmap.formats.joining.pair import Pair

Callback: TypeAlias = Callable[..., None]

PATH = click.Path(path_type=Path)
FORMATS = click.Choice(get_args(Format))
BOXES = click.Choice(get_args(BoxLayout))
INPUT_OPTIONS: dict[str, dict[str, Any]] = {
    "truth_format": {"type": FORMATS, "help": "Format of TRUTH, if refmap cannot detect it."},
    "detections_format": {
        "type": FORMATS,
        "help": "Format of DETECTIONS, if refmap cannot detect it.",
    },
    "truth_boxes": {"type": BOXES, "help": "Box layout in TRUTH, if it is text or a table."},
    "detections_boxes": {
        "type": BOXES,
        "help": "Box layout in DETECTIONS, if they are text or a table.",
    },
    "columns": {
        "metavar": "NAMES",
        "help": "Columns of a table without a header, with commas between; _ skips one.",
    },
    "truth_columns": {"metavar": "NAMES", "help": "As --columns, for TRUTH alone."},
    "detections_columns": {"metavar": "NAMES", "help": "As --columns, for DETECTIONS alone."},
    "image_set": {"type": PATH, "help": "File that lists the images to score, one a line."},
    "names": {"type": PATH, "help": "Class names: data.yaml, JSON, or one name a line."},
    "image_sizes": {"type": PATH, "help": "Folder of the images, or a CSV or COCO file."},
    "class_offset": {"type": int, "help": "Added to the detections' class ids."},
    "imgsz": {"type": int, "help": "Input size of an Ultralytics run."},
    "run_args": {"type": PATH, "help": "args.yaml of that run, if not beside DETECTIONS."},
}


@dataclass(frozen=True)
class Inputs:
    """The files that a command was given, and the input options that were set."""

    truth: Path
    detections: Path | None
    options: dict[str, Any]

    def load(self, *, strict: bool = True) -> Dataset:
        """Load the dataset.

        Unless ``strict``, boxes are taken as written, with no check of their units or signs, and
        detections of unknown images or classes are kept.
        """
        return self._dataset if strict else self._joined(strict=False)

    def read_pair(self) -> "Pair":
        """Read both sources, without joining them."""
        from refmap.formats.load import InputOptions, read_pair

        with progress("reading"):
            return read_pair(self.truth, self.detections, InputOptions(**self.options))

    @functools.cached_property
    def _dataset(self) -> Dataset:
        """Join the sources strictly, once for all who ask."""
        return self._joined(strict=True)

    def _joined(self, *, strict: bool) -> Dataset:
        """Read both sources, and join them as one dataset."""
        from refmap.formats.files import reading
        from refmap.formats.joining.pair import join

        with reading(self.detections or self.truth):
            return join(self.read_pair(), strict=strict)


@dataclass(frozen=True)
class Chosen:
    """The protocol that ``--protocol``, ``--set``, ``--iou`` and ``--exact`` describe.

    Without ``--protocol`` the files decide, so it is resolved when it is first asked for.
    """

    given: str | None
    settings: Sequence[str]
    iou: float | None
    exact: bool
    load: Callable[[], Dataset] | None = None  # gives the dataset that decides

    def for_dataset(self, dataset: Dataset) -> "Chosen":
        """Copy the options, so that this dataset chooses the protocol when none was named."""
        return replace(self, load=lambda: dataset)

    @functools.cached_property
    def resolved(self) -> Resolved:
        """The protocol after the changes, with a name that lists them."""
        if self.load is not None:
            base = resolve(self.given, self.load())
        else:
            base = Resolved(*named(self.given or "coco"), reason=None)
        protocol = changed(base.protocol, dict(map(parse_setting, self.settings)))
        return base.changed_to(with_options(protocol, self.iou, self.exact))

    @property
    def name(self) -> str:
        """The protocol's name, followed by any changes that the options make."""
        return self.resolved.name

    @property
    def protocol(self) -> Protocol:
        """The protocol, with any changes that the options make."""
        return self.resolved.protocol


def choose(name: str, settings: Sequence[str], iou: float | None, exact: bool) -> Chosen:
    """Return the named protocol, with the changes that the options make."""
    return Chosen(name, settings, iou, exact)


def input_options(callback: Callback, *, required: bool = True) -> Callback:
    """Add TRUTH, DETECTIONS and the input options, and pass them on as ``inputs``."""

    @functools.wraps(callback)
    def command(truth: Path | None, detections: Path | None, **given: Any) -> None:
        options = {name: v for name in INPUT_OPTIONS if (v := given.pop(name)) is not None}
        shared = click.get_current_context().meta  # with `protocol_options`
        shared["inputs"] = Inputs(truth, detections, options) if truth else None
        callback(inputs=shared["inputs"], **given)

    for name, settings in reversed(INPUT_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(command)
    click.argument("detections", type=PATH, required=required)(command)
    return click.argument("truth", type=PATH, required=required)(command)


def optional_inputs(callback: Callback) -> Callback:
    """Add the input options, with both files optional. Without TRUTH, ``inputs`` is ``None``."""
    return input_options(callback, required=False)


protocol_option = click.option(
    "--protocol",
    metavar="NAME|FILE",
    help="A name from `refmap protocols`, or a protocol file (default: chosen from the files).",
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="CONVENTION=VALUE",
    help="Change one convention; repeat for more.",
)
iou_option = click.option("--iou", type=float, metavar="T", help="Make T the only IoU threshold.")
exact_option = click.option(
    "--exact", is_flag=True, help="Compute in fractions, with no rounding. It is far slower."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print versioned JSON.")
slice_option = click.option(
    "--slice",
    "slice_key",
    metavar="KEY",
    help="Also score subsets of the images: by a field of theirs, by folder, or by a .csv of tags.",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), help="Workers to use (default: one for each core)."
)


def protocol_options(callback: Callback) -> Callback:
    """Add ``--protocol``, ``--set``, ``--iou`` and ``--exact``, and pass them on as ``chosen``.

    It goes above `input_options`, whose files decide the protocol if none is named.
    """

    @protocol_option
    @set_option
    @iou_option
    @exact_option
    @functools.wraps(callback)
    def command(
        protocol: str | None,
        settings: tuple[str, ...],
        iou: float | None,
        exact: bool,
        **given: Any,
    ) -> None:
        context = click.get_current_context()
        # Mistakes in the options are reported before any file is read.
        _ = choose(protocol or "coco", settings, iou, exact).resolved

        def load() -> Dataset:
            inputs: Inputs = context.meta["inputs"]
            return inputs.load()

        callback(chosen=Chosen(protocol, settings, iou, exact, load), **given)

    return command
