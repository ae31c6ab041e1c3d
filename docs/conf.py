"""Sphinx settings. The build needs no network."""

import sparho

project = "sparho"
release = sparho.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_show_copyright = False

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

default_role = "literal"  # Docstrings put code in single backticks.
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # They are mostly private aliases, and the docstrings give the shapes.
autodoc_preserve_defaults = True
napoleon_use_ivar = True
napoleon_use_rtype = False


def escape_bars(app, what, name, obj, options, lines):
    """Formulas write |r| for an absolute value, which reStructuredText would take for a substitution."""
    lines[:] = [line.replace("|", "∣") for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", escape_bars)
