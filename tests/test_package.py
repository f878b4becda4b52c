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
