"""Progress bars reach terminals and notebooks, and stay out of pipes and logs."""

import io
import re
import sys
from pathlib import Path

import pytest

import skneuro
from skneuro._progress import progress_bar
from skneuro.decoding import decode
from skneuro.probes import ModulationProbe


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"  # whose stream says that it is no terminal


@pytest.mark.parametrize(("kind", "shows"), [(io.StringIO, 0), (Terminal, 1), (Notebook, 1)])
@pytest.mark.parametrize("verbose", [0, 1])
def test_bars_are_drawn_only_where_someone_watches(
    net, make_trials, monkeypatch, kind, shows, verbose
):
    monkeypatch.setattr(sys, "stderr", kind())
    ModulationProbe(net, rates=[10, 20, 40], duration=0.1, verbose=verbose).fit()
    decode(*make_trials(), verbose=verbose)
    written = sys.stderr.getvalue()
    if shows and verbose:
        assert "4/4" in written
        assert "Folds" in written
    else:
        assert written == ""


def test_a_program_without_a_console_runs(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert list(progress_bar("ab", "Letters", 2, verbose=1)) == ["a", "b"]


def test_every_bar_comes_from_one_function():
    sources = Path(skneuro.__file__).parent.rglob("*.py")
    drawing = [path.name for path in sources if re.search(r"\btqdm\(", path.read_text("utf-8"))]
    assert drawing == ["_progress.py"]
