"""Examples that the build runs: a page shows their real output, and one that fails fails it."""

import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import ClassVar

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import OptionSpec

from docs._ext.trace import ROOT

# Outside the checkout, so that an example cannot lean on its settings.
SCRATCH = Path(tempfile.mkdtemp(prefix="refmap-docs-")).resolve()
COLUMNS = 100  # what the page shows without scrolling


def scratch(env: BuildEnvironment) -> Path:
    """The page's own folder. It starts with the shipped example, as `refmap demo` saves it."""
    folder = SCRATCH / env.docname
    if not folder.exists():
        shutil.copytree(ROOT / "refmap/example", folder / "example")
    return folder


def block(text: str, language: str, *classes: str) -> nodes.Node:
    return nodes.literal_block(text, text, language=language, classes=list(classes))


def folded(line: str) -> str:
    """A long line of prose, wrapped as a terminal would show it. Rows of data stay whole."""
    is_prose = len(line) > COLUMNS and line.count(" ") > 10 and "  " not in line
    return textwrap.fill(line, COLUMNS, break_on_hyphens=False) if is_prose else line


class Shell(SphinxDirective):
    """Lines of shell, with what they print."""

    has_content = True
    option_spec: ClassVar[OptionSpec] = {
        "status": int,
        "lines": directives.positive_int,
        "quiet": directives.flag,  # for a command whose result is a picture
        "needs": directives.unchanged_required,  # a program that pip does not install
    }
    language = "sh"
    interpreter: tuple[str, ...] = ("bash", "-e", "-o", "pipefail", "-c")

    def run(self) -> list[nodes.Node]:
        code = "\n".join(self.content)
        if (program := self.options.get("needs")) and not shutil.which(program):
            remark = f"This example was not run: {program} was missing when the site was built."
            return [block(code, self.language), nodes.note("", nodes.paragraph(text=remark))]
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(
            [*self.interpreter, code],
            cwd=scratch(self.env),
            env={**os.environ, "PATH": path, "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
        )
        if done.returncode != self.options.get("status", 0):
            raise self.error(f"the example exited with {done.returncode}:\n{done.stdout[-2000:]}")
        lines = done.stdout.replace(f"{scratch(self.env)}/", "").rstrip().splitlines()
        if len(lines) > self.options.get("lines", len(lines)):
            lines = [*lines[: self.options["lines"]], "..."]
        if not lines or "quiet" in self.options:
            return [block(code, self.language)]
        return [block(code, self.language), block("\n".join(map(folded, lines)), "text", "output")]


class Python(Shell):
    """A script, with what it prints."""

    language = "python"
    interpreter = (sys.executable, "-c")


class File(SphinxDirective):
    """A file that later examples use: the body, or a copy of ``:from:``."""

    has_content = True
    required_arguments = 1
    option_spec: ClassVar[OptionSpec] = {"from": directives.path}

    def run(self) -> list[nodes.Node]:
        name, text = self.arguments[0], "\n".join(self.content) + "\n"
        if "from" in self.options:
            text = Path(self.env.relfn2path(self.options["from"])[1]).read_text("utf-8")
        (scratch(self.env) / name).write_text(text, "utf-8")
        caption = nodes.container("", nodes.literal(text=name), classes=["trace"])
        language = {".py": "python", ".js": "js", ".mjs": "js", ".json": "json"}
        return [caption, block(text.rstrip(), language.get(Path(name).suffix, "text"))]


class Folder(SphinxDirective):
    """A folder that later examples use, copied from ``:from:``. The page shows nothing of it."""

    required_arguments = 1
    option_spec: ClassVar[OptionSpec] = {"from": directives.path}

    def run(self) -> list[nodes.Node]:
        source = self.env.relfn2path(self.options["from"])[1]
        shutil.copytree(source, scratch(self.env) / self.arguments[0], dirs_exist_ok=True)
        return []


class Picture(SphinxDirective):
    """An image that an earlier example made. The body is its alternative text."""

    has_content = True
    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        made = scratch(self.env) / self.arguments[0]
        if not made.is_file():
            raise self.error(f"no example on this page made {self.arguments[0]}")
        uri = f"/{os.path.relpath(made, self.env.srcdir)}"
        image = nodes.image(uri=uri, alt=" ".join(self.content), classes=["picture"])
        return [nodes.paragraph("", "", image)]


def setup(app: Sphinx) -> dict[str, bool]:
    for directive in (Shell, Python, File, Folder, Picture):
        app.add_directive(directive.__name__.lower(), directive)
    app.connect("build-finished", lambda app, error: shutil.rmtree(SCRATCH))
    return {"parallel_read_safe": True}
