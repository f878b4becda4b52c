from ._architectures import sample_architectures
from ._chainer import read_chainer_model
from ._controls import LevelOnly, ShuffledLabels, ShuffledWaveforms, WaveformFollowing
from ._dilated_classifier import DilatedConvClassifier
from ._dilated_module import DilatedConvNet
from ._evaluation import SeedSelection, best_of_seeds, cross_validate_responses, score_conditions
from ._eve import Eve
from ._files import load_model, load_pretrained, save_model
from ._recurrent_module import RecurrentNet
from ._recurrent_regressor import RecurrentRegressor

__all__ = [
    "DilatedConvClassifier",
    "DilatedConvNet",
    "Eve",
    "LevelOnly",
    "RecurrentNet",
    "RecurrentRegressor",
    "SeedSelection",
    "ShuffledLabels",
    "ShuffledWaveforms",
    "WaveformFollowing",
    "best_of_seeds",
    "cross_validate_responses",
    "load_model",
    "load_pretrained",
    "read_chainer_model",
    "sample_architectures",
    "save_model",
    "score_conditions",
]
