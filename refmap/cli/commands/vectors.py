"""``refmap vectors``."""

import difflib
from pathlib import Path

import click

from refmap.cli.options import PATH, json_option
from refmap.exceptions import InputError
from refmap.formats.output import filling
from refmap.lookup import named
from refmap.oracle.conformance.vectors import Vector, load_vectors, require_vectors
from refmap.report.documents import document, to_json
from refmap.report.terminal.console import say, table, tell


@click.command("vectors")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--protocol", metavar="NAME|FILE", help="Only the vectors of this protocol.")
@click.option("--odd-input", is_flag=True, help="Add the vectors with odd but real input.")
@click.option(
    "--export",
    "folder",
    type=PATH,
    metavar="FOLDER",
    help="Write each vector as plain COCO files with its answers, in a new or empty folder.",
)
@json_option
def command(
    names: tuple[str, ...],
    protocol: str | None,
    odd_input: bool,
    folder: Path | None,
    as_json: bool,
) -> None:
    """List or export the conformance vectors, or those that are named.

    A vector is a small scene with a protocol and a known answer.
    """
    vectors = _chosen(names, protocol, odd_input)
    if folder is not None:
        with filling(folder) as aside:
            for vector in vectors:
                _write(vector, aside / vector.name)
        tell(f"wrote {len(vectors)} of the {len(load_vectors())} vectors to {folder}")
    if as_json:
        print(to_json(document("vectors", {"vectors": [vector.document for vector in vectors]})))
    elif folder is None:
        rows = [[v.name, v.protocol_name, ", ".join(v.exposes)] for v in vectors]
        table(["vector", "protocol", "exposes"], rows, align="lll")
        say(f"\n{len(vectors)} of the {len(load_vectors())} vectors")


def _chosen(names: tuple[str, ...], protocol: str | None, odd_input: bool) -> list[Vector]:
    """Return the vectors that the command's arguments select."""
    vectors = list(load_vectors())
    if protocol is not None:
        vectors = require_vectors(*named(protocol), odd_input=True)
    by_name = {vector.name: vector for vector in vectors}
    if unknown := [name for name in names if name not in by_name]:
        close = difflib.get_close_matches(unknown[0], by_name, n=1)
        remedy = f"did you mean {close[0]}?" if close else "`refmap vectors` lists them"
        raise InputError(f"{protocol or 'refmap'} has no vector {unknown[0]!r}; {remedy}")
    if names:
        return [by_name[name] for name in dict.fromkeys(names)]
    return [vector for vector in vectors if odd_input or not vector.odd_input]


def _write(vector: Vector, folder: Path) -> None:
    """Write one vector as a folder of plain COCO files and expected values."""
    expected = {
        "name": vector.name,
        "description": vector.description,
        "protocol": vector.document["protocol"],
        "metrics": vector.expected,
        "exact": {name: None if f is None else str(f) for name, f in vector.fractions.items()},
        "matches": vector.document["matches"],
    }
    files = {
        "truth.json": vector.scene.truth,
        "detections.json": vector.scene.detections,
        "expected.json": document("expected", expected),
    }
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_text(to_json(content) + "\n", "utf-8")
