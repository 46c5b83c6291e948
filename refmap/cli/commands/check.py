"""``refmap check``."""

import shlex
from pathlib import Path
from typing import Any

import click

from refmap.cli.options import PATH, choose, iou_option, json_option, set_option
from refmap.formats.output import check_folder
from refmap.oracle.adapters import ADAPTERS
from refmap.oracle.check import SCENES, TOLERANCE, check
from refmap.oracle.findings import ANY_TIE_ORDER, NEAR_THRESHOLD, CheckReport, NothingComparedError
from refmap.oracle.harness.evaluators import TIMEOUT
from refmap.oracle.scenes.scene import FEATURES
from refmap.oracle.stages.passes import STAGES
from refmap.report.documents import to_json
from refmap.report.saved_check import PROTOCOL_FILE, check_document, save_check
from refmap.report.terminal.console import progress, tell
from refmap.report.terminal.findings import print_check


@click.command("check", context_settings={"show_default": True})
@click.option(
    "--function",
    metavar="MODULE:NAME",
    help="A function that takes a COCO ground-truth dict and result list, and returns metrics."
    " It is imported from the current folder.",
)
@click.option(
    "--command",
    metavar="CMD",
    help="A program that reads each scene as a line of JSON, and writes its answer as a line.",
)
@click.option(
    "--adapter",
    type=click.Choice(list(ADAPTERS)),
    help="A released package that you have installed, and that refmap knows how to call.",
)
@click.option(
    "--cocoeval", metavar="MODULE", help="A drop-in for pycocotools: its COCO and COCOeval."
)
@click.option(
    "--stage",
    type=click.Choice(STAGES),
    help="Check a function or command that does only this step.",
)
@click.option(
    "--on", type=PATH, nargs=2, metavar="TRUTH DETECTIONS", help="Check on your own files."
)
@click.option(
    "--protocol",
    metavar="NAME|FILE",
    help="The protocol to check against (default: coco, or an adapter's own).",
)
@set_option
@iou_option
@click.option(
    "--identify",
    is_flag=True,
    help="Find the protocol that is nearest to the evaluator, and check against that.",
)
@click.option(
    "--odd-input",
    is_flag=True,
    help="Also try unusual input, such as an annotation id of 0, repeated ids or no detections.",
)
@click.option("--thorough", is_flag=True, help="More scenes, larger counts and rarer values.")
@click.option("--seed", default=0, help="Another seed gives other scenes.")
@click.option(
    "--scenes",
    default=SCENES,
    help="Number of generated scenes. A number below the default also shortens the other tests.",
)
@click.option(
    "--tolerance", default=TOLERANCE, help="The largest difference that counts as agreement."
)
@click.option("--timeout", default=TIMEOUT, help="Seconds to wait for the answer to a small scene.")
@click.option(
    "--unsupported",
    multiple=True,
    type=click.Choice(sorted(FEATURES)),
    metavar="FEATURE",
    help=f"Skip the scenes that use one of {', '.join(sorted(FEATURES))}; repeat for more.",
)
@click.option(
    "--accept",
    type=PATH,
    metavar="FILE",
    help="A file that lists the differences that you accept, each with its reason.",
)
@click.option(
    "--save",
    type=PATH,
    metavar="FOLDER",
    help="Write the evaluator's protocol, and each finding with its scene and a test.",
)
@click.option("--draw", is_flag=True, help="With --save, also draw each scene as SVG.")
@click.option(
    "--replay",
    type=PATH,
    metavar="FOLDER",
    help="Run only the scenes that --save wrote to this folder.",
)
@json_option
def command(
    function: str | None,
    adapter: str | None,
    protocol: str | None,
    settings: tuple[str, ...],
    save: Path | None,
    draw: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Say which mAP an evaluator computes, and name the cause of each difference.

    Give one of --function, --command, --cocoeval and --adapter. Exit status: 0 if it agrees, 1 if
    it diverges, 2 if nothing was compared.
    """
    if [function, adapter, options["command"], options["cocoeval"]].count(None) != 3:
        raise click.UsageError(
            "give exactly one of --function, --command, --cocoeval and --adapter"
        )
    if draw and save is None:
        raise click.UsageError("--draw needs --save FOLDER, to say where the pictures go")
    if protocol is None and adapter and not (options["identify"] or options["replay"]):
        protocol = ADAPTERS[adapter].protocol
    chosen = (
        choose(protocol or "coco", settings, None, exact=False).protocol if settings else protocol
    )
    if save is not None:
        check_folder(save)

    def show(report: CheckReport) -> None:
        if save is not None:
            ways = {way: options[way] for way in ("command", "cocoeval")}
            save_check(report, save, draw=draw, function=adapter or function, **ways)
            tell(f"saved in {save}; ask about these scenes again with --replay")
            if report.identified:
                tell(_on_the_protocol(report, save / PROTOCOL_FILE))
        if as_json:
            print(to_json(check_document(report)))
        else:
            print_check(report)

    try:
        with progress("checking") as advance:
            report = check(adapter or function, chosen, progress=advance, **options)
    except NothingComparedError as error:
        if error.report.findings:
            show(error.report)
        raise
    show(report)
    click.get_current_context().exit(0 if report.verdict == "agrees" else 1)


def _on_the_protocol(report: CheckReport, file: Path) -> str:
    """Say that the saved protocol gives the evaluator's numbers, and name any exceptions."""
    words = f"--protocol {shlex.quote(str(file))} gives the evaluator's numbers"
    beyond = [
        finding.cause
        for finding in report.findings
        if finding.kind == "unexplained"
        or finding.exceptions
        or finding.cause in (ANY_TIE_ORDER, NEAR_THRESHOLD)
    ]
    reasons = [reason for tally in report.groups.values() for reason in tally.skipped]
    beyond += [f"what is {reason}" for reason in reasons if reason.startswith("unsupported")]
    return f"{words}, apart from {', '.join(dict.fromkeys(beyond))}" if beyond else words
