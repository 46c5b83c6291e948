"""``refmap demo``."""

from pathlib import Path

import click

from refmap.analysis.figures import number
from refmap.api import evaluate
from refmap.cli.options import PATH
from refmap.exceptions import InputError
from refmap.formats.load import load
from refmap.formats.output import write_whole
from refmap.report.terminal.console import say, table, tell
from refmap.report.terminal.scores import conventions_in_brief, print_scores

EXAMPLE = Path(__file__).parents[2] / "example"


@click.command("demo")
@click.option(
    "--save", type=PATH, metavar="FOLDER", help="Copy the example's files here, and do no more."
)
def command(save: Path | None) -> None:
    """Score the shipped example, and see how the number depends on the evaluator."""
    if save is not None:
        save_example(save)
        return
    dataset = load(EXAMPLE / "truth.json", EXAMPLE / "detections.json")
    print_scores(evaluate(dataset, "coco"), "coco")
    say("\nThe same boxes, as other evaluators score them:\n")
    results = {name: evaluate(dataset, name) for name in ("voc2007", "voc2012", "coco", "yolov5")}
    rows = [
        [name, number(result.metrics["AP50"]), conventions_in_brief(result.protocol)]
        for name, result in results.items()
    ]
    table(["protocol", "AP50", "conventions"], rows, align="lrl")
    say("\nTo see why they differ:")
    say("  refmap demo --save example")
    say("  refmap compare example/truth.json example/detections.json --from coco --to yolov5")


def save_example(folder: Path) -> None:
    """Copy the example, but never over a file of the user's own."""
    files = {folder / path.name: path.read_bytes() for path in sorted(EXAMPLE.glob("*.json"))}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        others = [path for path in files if path.exists() and path.read_bytes() != files[path]]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; name another folder") from None
    if others:
        raise InputError(f"{others[0]}: a different file has this name; name another folder")
    for path, content in files.items():
        write_whole(path, content)
        tell(f"wrote {path}")
