"""The site: `sphinx-build docs site`. It needs no network, and loads nothing from other hosts."""

import subprocess
import sys

from sphinx.application import Sphinx

import pgeda

project = "pgeda"
release = pgeda.__version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc", "myst_parser"]

html_theme = "furo"
html_title = f"pgeda {release}"
html_show_copyright = False
html_copy_source = False
html_show_search_summary = False  # A browser cannot fetch the excerpts from a file URL.
html_static_path = ["static"]
html_css_files = ["site.css"]

myst_heading_anchors = 3
smartquotes = False  # It would turn an option's two hyphens into a dash.

autodoc_member_order = "bysource"
autodoc_type_aliases = {"FlatModel": "pgeda.FlatModel"}
autosummary_generate = False
maximum_signature_line_length = 80
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

default_role = "py:obj"  # A name in single backquotes is code, and a link if it has an entry.
numpydoc_show_class_members = False

# A type in a signature must have an entry, unless it belongs to Python or to another library.
nitpicky = True
_LIBRARIES = r"(collections|concurrent|os|typing|numpy|np|pandas|pd|networkx|nx|matplotlib|pgmpy)\..*"
_IMPORTED_FOR_TYPING = r"ArrayLike|Axes|Discrete\w+|FactorGraph|Any|Callable|Hashable|Iterable|Mapping|Sequence"
nitpick_ignore_regex = [("py:obj", ".*"), ("py:.*", _LIBRARIES), ("py:class", _IMPORTED_FOR_TYPING)]


def add_the_commands(app: Sphinx, page: str, source: list[str]) -> None:
    """End the page on the command line with typer's own account of each command."""
    if page != "reference/commands":
        return
    command = [sys.executable, "-m", "typer", "pgeda.cli.main", "utils", "docs", "--name", "pgeda"]
    account = subprocess.check_output(command, text=True)
    source[0] += account[account.index("\n## ") :]


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_the_commands)
