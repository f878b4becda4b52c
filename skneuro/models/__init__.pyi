from ._dilated._architectures import sample_architectures
from ._dilated._chainer import read_chainer_model
from ._dilated._classifier import DilatedConvClassifier
from ._dilated._controls import (
    Control,
    LevelOnly,
    ShuffledLabels,
    ShuffledWaveforms,
    WaveformFollowing,
)
from ._dilated._labelled_sounds import hold_out_sounds
from ._dilated._module import DilatedConvNet
from ._electrodes import Block, Electrodes, Recordable
from ._files import is_model_file, list_pretrained, load_model, load_pretrained, save_model
from ._lesions import hold_units
from ._responses._convolutional._regressor import DilatedConvRegressor
from ._responses._cross_validation import cross_validate_responses, describe_scores
from ._responses._evaluation import SeedSelection, best_of_seeds, score_conditions
from ._responses._linear._regressor import TRFRegressor
from ._responses._pipeline import make_response_model
from ._responses._recurrent._module import RecurrentNet
from ._responses._recurrent._regressor import RecurrentRegressor
from ._skorch._eve import Eve
from ._skorch._training import BaseNet

__all__ = [
    "BaseNet",
    "Block",
    "Control",
    "DilatedConvClassifier",
    "DilatedConvNet",
    "DilatedConvRegressor",
    "Electrodes",
    "Eve",
    "LevelOnly",
    "Recordable",
    "RecurrentNet",
    "RecurrentRegressor",
    "SeedSelection",
    "ShuffledLabels",
    "ShuffledWaveforms",
    "TRFRegressor",
    "WaveformFollowing",
    "best_of_seeds",
    "cross_validate_responses",
    "describe_scores",
    "hold_out_sounds",
    "hold_units",
    "is_model_file",
    "list_pretrained",
    "load_model",
    "load_pretrained",
    "make_response_model",
    "read_chainer_model",
    "sample_architectures",
    "save_model",
    "score_conditions",
]
