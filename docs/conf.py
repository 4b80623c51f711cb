"""The manual as a site. `make docs` builds it."""

import re

from pygments.lexers import TextLexer
from sphinx.application import Sphinx

from foresail import __version__

project, release = "Foresail", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_click"]

# The source folder is the checkout. Were it docs/, Sphinx would write its own search.html over that of search.md.
root_doc = "docs/index"
include_patterns = ["docs/**", "CHANGELOG.md"]
exclude_patterns = [".*", "**/.*"]
html_extra_path = ["_root"]

html_theme = "furo"
html_title = "Foresail"
html_show_copyright = html_copy_source = False

myst_heading_anchors = 4
smartquotes = False  # they would turn the -- of an option into a dash
default_role = "literal"  # docstrings mark code as Markdown does
highlight_language = "text"

autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"


def add_navigation(_app: Sphinx, page: str, source: list[str]) -> None:
    """Make the sidebar of index.md's lists, so that the page itself stays plain Markdown."""
    if page == root_doc:
        for section in source[0].split("\n## ")[1:]:
            caption = section.partition("\n")[0]
            pages = re.findall(r"^- \[(.+?)\]\((.+?)\.md\)", section, re.MULTILINE)
            entries = "".join(f"{title} <{path}>\n" for title, path in pages)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"


def setup(app: Sphinx) -> None:
    app.add_lexer("csv", TextLexer)
    app.connect("source-read", add_navigation)
