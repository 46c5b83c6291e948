"""The pages on VOC and COCO: each step of the rule beside its code, and each file as a page."""

import ast
from collections.abc import Iterator
from typing import Any

from docutils import nodes
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective, SphinxRole
from sphinx.util.osutil import relative_uri

from docs._ext.trace import ROOT

STANDARDS = "voc", "coco"


def file_of(standard: str) -> str:
    """Return the path of a standard's file from the root. Its page has the same name."""
    return f"refmap/standards/{standard}.py"


def excerpts(standard: str) -> dict[str, tuple[int, str]]:
    """Return the first line's number and the source of each function and constant of a standard.

    Docstrings are left out, because the page says the same beside the code.
    """
    text = (ROOT / file_of(standard)).read_text("utf-8")
    lines, found = text.split("\n"), {}
    for node in ast.parse(text).body:
        source = lines[node.lineno - 1 : node.end_lineno]
        match node:
            case ast.FunctionDef(name=name, body=[docstring, *_]):
                after_docstring = lines[docstring.end_lineno : node.end_lineno]
                source = lines[node.lineno - 1 : docstring.lineno - 1] + after_docstring
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                pass
            case _:
                continue
        found[name] = node.lineno, "\n".join(source)
    return found


def link_to_file(docname: str, standard: str, line: int | None = None) -> nodes.reference:
    """Return a link from a page to a standard's whole file, or to one line of it."""
    address = relative_uri(f"{docname}.html", f"{file_of(standard)}.html")
    if line is None:
        return nodes.reference("", "", nodes.literal(text=file_of(standard)), refuri=address)
    return nodes.reference("", f"{file_of(standard)}, line {line}", refuri=f"{address}#L-{line}")


class FileLink(SphinxRole):
    """``{standard-file}`voc``` links to the whole file."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        return [link_to_file(self.env.docname, self.text)], []


class Step(SphinxDirective):
    """``{step} voc iou`` sets its body beside the named functions and constants of ``voc.py``."""

    has_content = True
    required_arguments = 2
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        standard, names = self.arguments[0], self.arguments[1].split()
        self.env.note_dependency(str(ROOT / file_of(standard)))
        known = excerpts(standard)
        if unknown := [name for name in names if name not in known]:
            raise self.error(f"{file_of(standard)} has no {unknown[0]}")

        # Names on consecutive lines of the file share one block.
        blocks: list[tuple[int, list[str]]] = []
        for line, source in (known[name] for name in names):
            if blocks and line == blocks[-1][0] + len(blocks[-1][1]):
                blocks[-1][1].append(source)
            else:
                blocks.append((line, [source]))

        code = nodes.container(classes=["step-code", "no-search"])
        for line, sources in blocks:
            link = link_to_file(self.env.docname, standard, line)
            text = "\n".join(sources)
            code += nodes.paragraph("", "", link, classes=["trace"])
            code += nodes.literal_block(text, text, language="python")
        rule = nodes.container("", *self.parse_content_to_nodes(), classes=["step-rule"])
        return [nodes.container("", rule, code, classes=["step"])]


def file_pages(app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Yield a page for each standard's whole file, with an anchor on each line."""
    formatter = HtmlFormatter(linenos="inline", lineanchors="L")
    for standard in STANDARDS:
        path = file_of(standard)
        listing = highlight(
            (ROOT / path).read_text("utf-8"), get_lexer_by_name("python"), formatter
        )
        body = f'<h1>{path}</h1><div class="whole-file">{listing}</div>'
        yield path, {"title": path, "body": body}, "page.html"


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_role("standard-file", FileLink())
    app.add_directive("step", Step)
    app.add_css_file("standards.css")
    app.connect("html-collect-pages", file_pages)
    return {"parallel_read_safe": True}
