"""Formulas as MathML, which browsers draw without scripts or fonts. Bad TeX is a warning."""

import re
from collections.abc import Callable

from docutils import nodes
from docutils.utils.math import MathError
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator


def renderer(as_block: bool) -> Callable[[HTML5Translator, nodes.Element], None]:
    def visit(translator: HTML5Translator, node: nodes.Element) -> None:
        try:
            # Formulas that share a line are drawn apart, so that a narrow page can stack them.
            tex = node.astext().replace(r"\dots", r"\ldots")
            parts = tex.split(r"\qquad") if as_block else [tex]
            markup = "".join(tex2mathml(part, as_block=as_block) for part in parts)
            markup = markup.replace("<mo>/</mo>", '<mo lspace="0" rspace="0">/</mo>')
            # The search would put a <span> round a word that it found, which MathML cannot lay out.
            markup = re.sub(r"<(mi|mn|mo|mtext)\b", r'<\1 class="nohighlight"', markup)
            translator.body.append(f'<div class="math">{markup}</div>' if as_block else markup)
        except MathError as error:
            logging.getLogger(__name__).warning(f"bad TeX: {error}", location=node)
        raise nodes.SkipNode

    return visit


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_html_math_renderer("mathml", (renderer(False), None), (renderer(True), None))
    return {"parallel_read_safe": True}
