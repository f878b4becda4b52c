from ._architectures import sample_architectures
from ._dilated_classifier import DilatedConvClassifier
from ._dilated_module import DilatedConvNet
from ._eve import Eve
from ._files import load_model, load_pretrained, save_model

__all__ = [
    "DilatedConvClassifier",
    "DilatedConvNet",
    "Eve",
    "load_model",
    "load_pretrained",
    "sample_architectures",
    "save_model",
]
