"""Every public name explains its parameters and attributes, and the examples run."""

import doctest
import importlib
import inspect
import re

import pytest
from numpydoc.docscrape import NumpyDocString

import skneuro

PACKAGES = [
    importlib.import_module(f"skneuro.{name}") for name in skneuro.__all__ if name != "load_result"
]
PUBLIC = {"skneuro.load_result": skneuro.load_result} | {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in PACKAGES
    for name in package.__all__
    if callable(getattr(package, name))
}
# scikit-learn, skorch and torch call these, and document them.
HOOKS = re.compile(
    r"on_.*|[gs]et_params|set_.*_request|set_output|infer|get_loss|train_step_single|run_single_epoch"
    r"|load_params|check_is_fitted|step"
)


def own_methods(cls):
    for name, member in inspect.getmembers(cls, inspect.isroutine):
        is_ours = getattr(member, "__module__", "") and member.__module__.startswith("skneuro")
        if is_ours and not name.startswith("_") and not HOOKS.fullmatch(name):
            yield name, member


def undescribed(member):
    """List the parameters and attributes that the docstring leaves without a description."""
    documented = NumpyDocString(inspect.getdoc(member) or "")
    entries = [*documented["Parameters"], *documented["Attributes"]]
    described = {name.strip(" *") for e in entries if e.desc for name in e.name.split(",")}
    listed = [name.strip(" *") for entry in entries for name in entry.name.split(",")]
    origin = getattr(member.__init__ if inspect.isclass(member) else member, "__module__", "")
    taken = list(inspect.signature(member).parameters) if origin.startswith("skneuro") else []
    names = [name for name in taken if name not in ("self", "args", "kwargs")] + listed
    return list(dict.fromkeys(name for name in names if name not in described))


@pytest.mark.parametrize("name", PUBLIC)
def test_every_parameter_and_attribute_is_described(name):
    member = PUBLIC[name]
    members = {name: member, **(dict(own_methods(member)) if inspect.isclass(member) else {})}
    assert {key: names for key, one in members.items() if (names := undescribed(one))} == {}


def test_half_of_the_public_names_have_an_example():
    assert sum(">>>" in member.__doc__ for member in PUBLIC.values()) >= len(PUBLIC) / 2


@pytest.mark.parametrize("name", [name for name, one in PUBLIC.items() if ">>>" in one.__doc__])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    member = PUBLIC[name]
    example = doctest.DocTestParser().get_doctest(member.__doc__, {}, name, None, None)
    example.globs[member.__name__] = member
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example).failed == 0
