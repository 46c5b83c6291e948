"""``refmap protocols``."""

import click

from refmap.cli.options import choose, exact_option, iou_option, json_option, set_option
from refmap.formats.protocol_file import protocol_document
from refmap.report.documents import to_json
from refmap.report.terminal.protocols import print_protocols, protocols_document


@click.command("protocols")
@click.argument("name", required=False)
@set_option
@iou_option
@exact_option
@json_option
def command(
    name: str | None, settings: tuple[str, ...], iou: float | None, exact: bool, as_json: bool
) -> None:
    """List the protocols, or print one as a file to edit and cite.

    Save it with `refmap protocols coco > mine.json`, and use it with `--protocol mine.json`.
    """
    if name is not None:
        chosen = choose(name, settings, iou, exact)
        print(to_json(protocol_document(chosen.protocol, chosen.name)))
    elif settings or iou is not None or exact:
        raise click.UsageError(
            "name the protocol to change, as in `refmap protocols coco --iou 0.5`"
        )
    elif as_json:
        print(to_json(protocols_document()))
    else:
        print_protocols()
