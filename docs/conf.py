"""Sphinx settings. Build with: sphinx-build -W docs build/docs."""

import inspect
import os
from typing import Any

from docutils import nodes
from sphinx import addnodes

import skneuro

project, release = "skneuro", skneuro.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["examples", "templates"]
templates_path = ["templates"]
myst_heading_anchors = 3
html_title = project
html_theme = "pydata_sphinx_theme"
html_theme_options = {"header_links_before_dropdown": 4}
default_role = "literal"
numpydoc_show_class_members = False
numpydoc_attributes_as_param_list = True
autodoc_typehints = "none"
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

# The other plots each serve one result, and are reached through its plot methods.
GENERAL_PLOTS = [
    "plot_time_course",
    "plot_time_courses",
    "plot_time_matrix",
    "plot_similarity",
    "plot_confusion",
    "plot_distribution",
    "plot_lines",
    "plot_evoked",
]
PACKAGES = [part for name in skneuro.__all__ if inspect.ismodule(part := getattr(skneuro, name))]
LISTED = {
    package.__name__: [name for name in package.__all__ if callable(getattr(package, name))]
    for package in PACKAGES
} | {"skneuro.viz": GENERAL_PLOTS}
autosummary_context = {"listed": LISTED}


def spellings() -> dict[str, str]:
    """Map each way in which the text names a public object or method to its full name."""
    names = {"load_result": "skneuro.load_result", "skneuro.load_result": "skneuro.load_result"}
    for module, members in LISTED.items():
        package = module.removeprefix("skneuro.")
        for name in members:
            methods = [m for m in dir(getattr(getattr(skneuro, package), name)) if m[0] != "_"]
            for suffix in [name, *(f"{name}.{method}" for method in methods)]:
                for spelling in (suffix, f"{package}.{suffix}", f"{module}.{suffix}"):
                    names[spelling] = f"{module}.{suffix}"
    # Alone, these mostly name a parameter or a command.
    for word in ("noise", "rms", "tone", "demo", "oddball", "parallel", "mean_rms"):
        del names[word]
    return names


SPELLINGS = spellings()


def link_names(app: Any, doctree: nodes.document) -> None:
    """Link every piece of code in the text that names something public to its page."""
    for literal in list(doctree.findall(nodes.literal)):
        target = SPELLINGS.get(literal.astext().partition("(")[0])
        if target and not isinstance(literal.parent, addnodes.pending_xref | nodes.reference):
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=target)
            literal.parent.replace(literal, link)
            link += literal


def skip_foreign(app: Any, what: str, name: str, member: Any, skip: bool, options: Any) -> Any:
    """Leave out the methods that scikit-learn, skorch and torch document themselves."""
    origin = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return True if not origin.startswith("skneuro") or name.startswith("on_") else None


def setup(app: Any) -> None:
    """Register the hooks."""
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("doctree-read", link_names)
