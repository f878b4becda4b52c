"""Sphinx settings. Build with: sphinx-build -W docs build/docs."""

import os
from typing import Any

import skneuro

project, release = "skneuro", skneuro.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["examples"]
myst_heading_anchors = 3
html_title = project
html_theme = "pydata_sphinx_theme"
html_sidebars = {"benchmarks": []}  # its tables are wide
html_css_files = ["wide.css"]
html_static_path = ["static"]
html_theme_options = {"header_links_before_dropdown": 4}
default_role = "literal"
numpydoc_show_class_members = False
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": True}
sphinx_gallery_conf = {
    "ignore_repr_types": "Figure",
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    # The example that downloads two speech models runs only on request.
    "filename_pattern": r"\.py" if os.environ.get("SKNEURO_DOCS_DOWNLOAD") else r"plot_",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
}


def skip_foreign(app: Any, what: str, name: str, member: Any, skip: bool, options: Any) -> Any:
    """Leave out the methods that scikit-learn, skorch and torch document themselves."""
    origin = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return True if not origin.startswith("skneuro") or name.startswith("on_") else None


def setup(app: Any) -> None:
    """Register `skip_foreign`."""
    app.connect("autodoc-skip-member", skip_foreign)
