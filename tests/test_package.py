import re
import subprocess
import sys

import pytest


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import skneuro, skneuro.cli", "numpy"),
        ("from skneuro import brain, datasets, metrics, stimuli; brain.compare", "torch"),
        ("from skneuro.probes import ModulationTuning", "matplotlib"),
    ],
)
def test_heavy_imports_stay_lazy(code, absent):
    result = python("-c", f"{code}; import sys; print({absent!r} in sys.modules)")
    assert result.stdout.strip() == "False", result.stderr


def test_demo_runs_outside_the_checkout(tmp_path):
    result = python("-m", "skneuro", "demo", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    trained, untrained = map(float, re.findall(r"trained +(\S+)", result.stdout))
    assert trained >= 0.2 > untrained
    assert (tmp_path / "skneuro-demo" / "similarity.png").read_bytes().startswith(b"\x89PNG")


def test_demo_explains_an_unusable_folder(tmp_path):
    (tmp_path / "taken").touch()
    result = python("-m", "skneuro", "demo", "--out", tmp_path / "taken")
    assert result.returncode == 1
    assert re.fullmatch(r"Error: .*taken.*--out.\n", result.stderr)
