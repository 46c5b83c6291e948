"""Sphinx settings. The build needs no network, and the site loads nothing from one."""

import sys
from importlib.metadata import version as installed_version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

project = "refmap"
release = installed_version("refmap")
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.viewcode",
    "docs._ext.clauses",
    "docs._ext.examples",
    "docs._ext.generated",
    "docs._ext.mathml",
    "docs._ext.signatures",
    "docs._ext.site",
    "docs._ext.standards",
]
exclude_patterns = ["_build", "_generated"]
myst_enable_extensions = ["colon_fence", "dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # it would turn --flag into a dash
autodoc_preserve_defaults = True
autodoc_member_order = "bysource"
python_maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "refmap"
html_math_renderer = "mathml"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["refmap.css"]
html_js_files = ["ap.js", "figure.js"]
html_copy_source = False
html_use_index = html_domain_indices = False
