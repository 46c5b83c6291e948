"""Two corrections to Sphinx: the source pages' links back, and what the search leaves out."""

import re
from typing import Any

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

BACK_LINK = re.compile(r'(?<=class="viewcode-back" href=")([^"#]*?(\w+)\.html)#([\w.]+)')


def link_back(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """viewcode gives a module one public name, but its objects are documented under several."""

    def corrected(link: re.Match[str]) -> str:
        address, docname, guess = link.groups()
        objects = app.env.domains.python_domain.objects
        parts = guess.split(".")
        for start in range(len(parts)):
            for name, entry in objects.items():
                if entry.docname == docname and f".{name}".endswith("." + ".".join(parts[start:])):
                    return f"{address}#{entry.node_id}"
        return link[0]

    if page.startswith("_modules/"):
        context["body"] = BACK_LINK.sub(corrected, context["body"])


def hide_from_search(app: Sphinx, env: BuildEnvironment) -> None:
    """``no-search`` hides a page's text but not its functions. The search skips aliases."""
    objects = env.domains.python_domain.objects
    for name, entry in objects.items():
        if "no-search" in env.metadata[entry.docname]:
            objects[name] = entry._replace(aliased=True)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("html-page-context", link_back)
    app.connect("env-updated", hide_from_search)
    return {"parallel_read_safe": True}
