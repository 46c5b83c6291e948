"""Parts of pages that are written from the code: a line ``<!-- generated: NAME -->`` marks one."""

import re
from collections.abc import Callable
from functools import partial

import click
from sphinx.application import Sphinx

from docs._ext import box_figures, clauses, gallery, results, shape_figures, vector_scenes
from docs._ext.examples import scratch
from refmap.cli import refmap
from refmap.conventions import CONVENTIONS

MARK = re.compile(r"^<!-- generated: ([a-z_-]+) -->$", re.MULTILINE)


def commands() -> str:
    """Each command's own help."""
    root = click.Context(refmap, info_name="refmap", terminal_width=92, max_content_width=92)
    text = ""
    for name in refmap.list_commands(root):
        command = refmap.get_command(root, name)
        assert command is not None
        usage = command.get_help(click.Context(command, info_name=name, parent=root))
        text += f"## {name}\n\n```text\n{usage}\n```\n\n"
    return text


def fill_in(app: Sphinx, docname: str, source: list[str]) -> None:
    if not MARK.search(source[0]):
        return
    folder, figures = scratch(app.env), box_figures.FIGURES | shape_figures.FIGURES
    parts: dict[str, Callable[[], str]] = {
        **{name: partial(draw, folder) for name, draw in figures.items()},
        **{f"scene-{name}": partial(gallery.convention, name, folder) for name in CONVENTIONS},
        "scene-dota": partial(gallery.convention, "shape", folder, "dota-polygon-not-its-box"),
        "scene-open-images": partial(gallery.convention, "crowd", folder, "open-images-group"),
        "commands": commands,
        "conventions": partial(gallery.conventions, folder),
        "functions": clauses.cited_functions,
        "interactive": box_figures.interactive,
        "matrix": clauses.matrix,
        "mistakes": partial(gallery.mistakes, folder),
        "results": results.sources,
        "side-by-side": gallery.side_by_side,
        "tests": clauses.cited_tests,
        "tools": gallery.tools,
        "vectors": vector_scenes.vectors,
    }
    source[0] = MARK.sub(lambda mark: parts[mark[1]](), source[0])


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", fill_in)
    return {"parallel_read_safe": True}
