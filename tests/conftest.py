import os
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import settings

mpl.use("agg")
settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("SKNEURO_DATA", "unset"))
    if not folder.is_dir():
        pytest.skip("SKNEURO_DATA does not name a folder of recordings")
    return folder.resolve()


@pytest.fixture(scope="session")
def test_data():
    return Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def sounds():
    from skneuro.datasets import make_sounds

    return make_sounds(30, 3, sfreq=8000, duration=(0.15, 0.3), random_state=0)


@pytest.fixture(scope="session")
def make_net():
    from skneuro.models import DilatedConvClassifier

    def make(**params):
        small = {"architecture": [(8, 1), (3, 4), (3, 16), (3, 32)], "n_units": 8, "max_steps": 6}
        return DilatedConvClassifier(**{"sfreq": 8000, "random_state": 0, **small, **params})

    return make


@pytest.fixture(scope="session")
def net(make_net, sounds):
    """A trained network. Tests must not change it."""
    return make_net(max_steps=150, lr=1e-2).fit(sounds.data, sounds.target)


@pytest.fixture(scope="session")
def plain_layers():
    """Each layer's ELU output, shape (n_units, n_times), from torch's own Conv1d in float64."""
    import copy

    import torch

    def run(module, sound):
        module = copy.deepcopy(module).double().cpu()
        hidden, outputs = torch.tensor(sound).double()[None, None] * module.gain, []
        with torch.no_grad():
            for layer in module.layers:
                hidden = torch.nn.functional.elu(layer(hidden))
                outputs.append(hidden[0].numpy())
        return outputs

    return run


@pytest.fixture(scope="session")
def example_tuning(test_data):
    from skneuro.probes import ModulationTuning

    return ModulationTuning(**np.load(test_data / "example" / "curves.npz"))
