import functools
import os
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
import torch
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


@pytest.fixture(scope="session")
def make_trials():
    """Noise of shape (n, n_channels, n_times), with a class effect in the later times."""

    def make(counts=(30, 20), n_channels=4, n_times=6, effect=1.0, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        X = rng.standard_normal((len(y), n_channels, n_times))
        X[..., n_times // 2 :] += effect * rng.standard_normal((len(counts), n_channels, 1))[y]
        return X, y

    return make


@pytest.fixture(scope="session")
def oddball():
    from skneuro.datasets import make_oddball

    return make_oddball(random_state=0)


@pytest.fixture(scope="session")
def erp(oddball):
    """The default Pipeline, fitted to the simulated experiment. Tests must not change it."""
    from sklearn.pipeline import make_pipeline

    from skneuro.encoders import STFTCochleagram
    from skneuro.models import RecurrentRegressor

    model = make_pipeline(STFTCochleagram(sfreq=oddball.sfreq), RecurrentRegressor(random_state=0))
    return model.fit(oddball.sounds, oddball.responses)


@pytest.fixture(scope="session")
def speech():
    """Sounds of different lengths, with a Categorical label per sample and an unlabelled start."""
    import pandas as pd

    from skneuro.datasets import Sounds

    rng, data, target = np.random.default_rng(0), [], []
    for index in range(12):
        codes = np.repeat(rng.permutation([0, 1, 2, 0, 1, 2]), 300 + 10 * index)
        hertz = np.array([2000, 400, 0])[codes]
        data.append(np.sin(2 * np.pi * hertz * np.arange(len(codes)) / 8000).astype("float32"))
        codes[:20] = -1
        target.append(pd.Categorical.from_codes(codes, ["high", "low", "pause"]))
    return Sounds(data, target, 8000, np.arange(12))


@pytest.fixture(scope="session")
def tiny_study():
    return {
        "network": {
            "architecture": [(4, 1), (3, 8)],
            "n_units": 3,
            "max_steps": 4,
            "steps_per_epoch": 2,
        },
        "searched": {"n_units": 2, "max_steps": 2},
        "n_architectures": 2,
        "n_layers": 2,
        "receptive_field": 50,
        "depths": (2,),
        "widths": (3,),
        "n_snapshots": 2,
        "n_seeds": 1,
        "n_jobs": 1,
    }


@pytest.fixture(scope="session")
def hub_folder(tmp_path_factory):
    """Save a tiny random model of one of transformers' families, with its feature extractor."""
    transformers = pytest.importorskip("transformers")

    @functools.cache
    def save(family):
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
        if family == "Whisper":
            sizes |= {"max_source_positions": 100, "decoder_layers": 1, "encoder_ffn_dim": 32}
            sizes |= {"decoder_attention_heads": 2, "decoder_ffn_dim": 4}
            extractor = transformers.WhisperFeatureExtractor(chunk_length=2)
        elif family == "AST":
            sizes |= {"intermediate_size": 32, "num_mel_bins": 32, "max_length": 200}
            extractor = transformers.ASTFeatureExtractor(num_mel_bins=32, max_length=200)
        else:
            sizes |= {"intermediate_size": 32, "conv_dim": [8] * 7}
            sizes |= {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
            extractor = transformers.Wav2Vec2FeatureExtractor()
        folder = tmp_path_factory.mktemp(family)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            config = getattr(transformers, f"{family}Config")(**sizes)
            transformers.AutoModel.from_config(config).save_pretrained(folder)
        extractor.save_pretrained(folder)
        return folder

    return save
