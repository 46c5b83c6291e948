"""Links between clauses, functions, tests and vectors, all from one scan of the tree."""

import re
import textwrap
from functools import cache
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.docutils import SphinxRole

from docs._ext.trace import CITATION, CLAUSE_START, Clause, Definition, Trace, scan

MOST_LINES = 20
FOLDED = """````{{container}} trace no-search
<details><summary>{}</summary>

{}

</details>
````"""


@cache
def trace() -> Trace:
    return scan()


class Link(SphinxRole):
    """A reference to a label, shown as its name in words. An unknown name is a warning."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        link = addnodes.pending_xref(
            "",
            nodes.inline(text=self.text.removeprefix("test_").replace("_", " ")),
            refdomain="std",
            reftype="ref",
            reftarget=(self.prefix + self.text).lower(),
            refexplicit=True,
            refwarn=True,
            refdoc=self.env.docname,
        )
        self.set_source_info(link)
        return [link], []


def links(clause: Clause) -> dict[str, str]:
    """What holds a clause, as Markdown."""
    shown = [f for f in clause.functions if f.engine == "kernel" or not clause.is_kernel]
    return {
        "Kernel" if clause.is_kernel else "Functions": ", ".join(
            f"{{py:obj}}`~{function.dotted}`" for function in shown
        ),
        "Tests": "; ".join(f"{{test}}`{test.name}`" for test in clause.tests),
        "Vectors": ", ".join(f"{{vector}}`{name}`" for name in clause.vectors),
    }


def with_reference(clause: Clause, body: str, shown: dict[Definition, str]) -> str:
    """A clause's text with its reference functions under the rule, before the example.

    ``shown`` has the clause under which each function already stands on this page.
    """
    chapter = clause.name.partition(".")[0]
    cited = [f for f in clause.functions if f.engine == "reference"]
    own = [f for f in cited if f.chapter == chapter] or cited
    rule, mark, example = body.partition("*Example")
    if new := [f.source for f in own if f not in shown]:
        code = re.sub(r" \(:clause:`.*`\)", "", "\n\n\n".join(new))
        block = f"```{{code-block}} python\n:class: reference no-search\n{code}\n```"
        is_long = code.count("\n") > MOST_LINES  # it would part the rule from its example
        rule += (FOLDED.format("The reference's code", block) if is_long else block) + "\n\n"
    elif own:
        where = f"The function that implements this rule is shown under {{clause}}`{shown[own[0]]}`"
        rule += f"```{{container}} trace\n{where}.\n```\n\n"
    shown |= {f: clause.name for f in own if f not in shown}
    return rule + mark + example


def add_back_links(app: Sphinx, docname: str, source: list[str]) -> None:
    """Put each clause's name under its heading, and what holds it at its end."""
    preamble, *parts = CLAUSE_START.split(source[0])
    shown: dict[Definition, str] = {}
    for name, title, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        held = [f"{kind}: {text}" for kind, text in links(trace().clauses[name]).items() if text]
        body = with_reference(trace().clauses[name], body, shown)
        footer = FOLDED.format("Functions and tests", "\n\n".join(held))
        preamble += f"({name})=\n## {title}\n\n`{name}`{body}\n\n{footer}\n\n"
    source[0] = preamble


LEAD_INS = {
    "overlap.iou": (
        "Let :math:`A_a` and :math:`A_b` be the areas of the two boxes, and :math:`I` the area that"
        " they share. Their union :math:`U` and their IoU are:"
    ),
    "errors.gain": "The gain of a kind of error is how much AP rises when those errors are fixed:",
}


def add_formulas(
    app: Sphinx, what: str, name: str, obj: object, options: Any, lines: list[str]
) -> None:
    """Show, under a function, the formulas of the clauses that it cites.

    The API page shows only the formulas that one sentence can explain. For the others, the
    docstring's link to the clause must do.
    """
    for cited in dict.fromkeys(CITATION.findall("\n".join(lines))):
        if app.env.docname == "api" and cited not in LEAD_INS:
            continue
        formulas = trace().clauses[cited].formulas if cited in trace().clauses else []
        if formulas:
            general = f"The clause :clause:`{cited}` explains this formula and its symbols:"
            lines += ["", LEAD_INS.get(cited, general)]
        for formula in formulas:
            lines += ["", ".. math::", "", *textwrap.indent(formula, "   ").splitlines(), ""]


def matrix() -> str:
    """Every clause against its functions, tests and vectors."""
    rows = [
        f"| {{clause}}`{clause.name}` | {' | '.join(links(clause).values())} |"
        for clause in trace().clauses.values()
    ]
    table = ["| clause | functions | tests | vectors |", "|---|---|---|---|", *rows]
    return "```{container} trace matrix\n" + "\n".join(table) + "\n```"


def cited_functions() -> str:
    """Each function that a clause links to, by module."""
    modules: dict[str, dict[str, Definition]] = {}
    for clause in trace().clauses.values():
        for function in clause.functions:
            on_the_api_page = function.name in ("Dataset", "Protocol")
            if ("kernel" in function.path.parts or not clause.is_kernel) and not on_the_api_page:
                modules.setdefault(function.dotted.rpartition(".")[0], {})[function.name] = function
    text = ""
    for module in sorted(modules, key=lambda module: "kernel" not in module):
        text += f"## {module.removeprefix('refmap.')}\n\n```{{eval-rst}}\n"
        text += f".. automodule:: {module}\n   :members: {', '.join(modules[module])}\n"
        text += f"   :private-members: {', '.join(n for n in modules[module] if n[0] == '_')}\n"
        text = text.removesuffix("   :private-members: \n") + "```\n\n"
    return text


def cited_tests() -> str:
    """The source of each test that holds a clause."""
    wanted = {test.name for clause in trace().clauses.values() for test in clause.tests}
    text, last_path = "", None
    for test in trace().tests:
        if test.name in wanted:
            text += f"## {test.path.as_posix()}\n\n" if test.path != last_path else ""
            text += f"(test-{test.name})=\n````python\n{test.source}\n````\n\n"
            last_path = test.path
    return text


def report_faults(app: Sphinx) -> None:
    for fault in trace().faults:
        logging.getLogger(__name__).warning(fault)


def setup(app: Sphinx) -> dict[str, bool]:
    for role, prefix in {"clause": "", "test": "test-", "vector": "vector-"}.items():
        app.add_role(role, Link(prefix))
    app.connect("builder-inited", report_faults)
    app.connect("source-read", add_back_links)
    app.connect("autodoc-process-docstring", add_formulas)
    return {"parallel_read_safe": True}
