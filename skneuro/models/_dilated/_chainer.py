"""Read the networks that Koumura et al. (2019) published."""

from pathlib import Path

import numpy as np
import torch

from skneuro._types import Device, PathLike, Singles
from skneuro._validation import check_positive, read_lines
from skneuro.models._dilated._architectures import Architecture, receptive_field_of
from skneuro.models._dilated._classifier import DilatedConvClassifier


def read_chainer_model(
    folder: PathLike, *, sfreq: float, rms: float, device: Device = "auto"
) -> DilatedConvClassifier:
    """Read a result folder of the authors' release (doi:10.6084/m9.figshare.7914611).

    Parameters
    ----------
    folder : path-like
        It holds "Architecture.txt" and "TrainedModel".
    sfreq, rms : float
        The training sounds' rate and level, which the files do not store: 44100 and about 0.104 for
        ESC50, and 16000 and about 0.0085 for TIMIT.
    device : str, default="auto"
        Where the network runs. "auto" means CUDA if there is one, and otherwise the CPU.

    Returns
    -------
    model : fitted DilatedConvClassifier
        Its classes are numbers from 0, since the files do not name them.
    """
    import h5py

    text, path = Path(folder) / "Architecture.txt", Path(folder) / "TrainedModel"
    for required in (text, path):
        if not required.is_file():
            raise FileNotFoundError(f"{required} is missing.")
    layers, n_units = _read_architecture(text)
    groups = {f"layers.{i}": f"c{i}" for i in range(len(layers))} | {"readout": "full"}
    try:
        with h5py.File(path, "r") as file:
            if set(file) != set(groups.values()):
                raise ValueError(
                    f"{path} holds the layers {sorted(file)}, but {text}, line 1, lists "
                    f"{len(layers)} and a read-out."
                )
            arrays = {
                f"{ours}.{part}": (f"{group}/{key}", np.asarray(file[group][key], np.float32))
                for ours, group in groups.items()
                for part, key in [("weight", "W"), ("bias", "b")]
            }
    except (OSError, KeyError) as error:
        raise ValueError(f"{path} is damaged, or not a Chainer HDF5 file ({error}).") from error
    n_classes = arrays["readout.bias"][1].size
    _check_arrays(arrays, layers, n_units, n_classes, path, text)
    model = DilatedConvClassifier(sfreq, layers, n_units, recipe="paper", device=device)
    model._restore({
        "architecture": layers,
        "n_units": n_units,
        "gain": 1.0,
        "classes": range(n_classes),
        "classes_dtype": "int64",
        "sfreq": check_positive("sfreq", sfreq),
        "rms": check_positive("rms", rms),
        "delay": receptive_field_of(layers) // 2,
    })  # fmt: skip
    for name, (_, array) in arrays.items():
        parameter = model.module_.get_parameter(name)
        parameter.data.copy_(torch.from_numpy(array).reshape(parameter.shape))
    return model


def _check_arrays(
    arrays: dict[str, tuple[str, Singles]],
    layers: Architecture,
    n_units: int,
    n_classes: int,
    path: Path,
    text: Path,
) -> None:
    """Compare the weights with the architecture, before a network of that size is built."""
    shapes = {
        f"layers.{index}": (n_units, n_units if index else 1, kernel, 1)
        for index, (kernel, _) in enumerate(layers)
    }
    shapes["readout"] = (n_classes, n_units, 1, 1)
    for name, (key, array) in arrays.items():
        layer, _, part = name.rpartition(".")
        expected = shapes[layer] if part == "weight" else shapes[layer][:1]
        if array.shape != expected:
            raise ValueError(
                f"{path}: {key} has shape {array.shape}, but {text}, line 1, calls for {expected}."
            )
        if not np.isfinite(array).all():
            raise ValueError(f"{path}: {key} has NaN or infinite values.")


def _read_architecture(path: Path) -> tuple[Architecture, int]:
    layers, widths = [], set()
    for number, line in read_lines(path):
        for entry in filter(str.strip, line.split(",")):
            parts = [part.strip() for part in entry.split(":")]
            units, span, kernel = (
                map(int, parts) if len(parts) == 3 and all(map(str.isdecimal, parts)) else (0, 0, 0)
            )
            dilation = (span - 1) // (kernel - 1) if kernel > 1 else 1
            if min(units, kernel, dilation) < 1 or (kernel - 1) * dilation + 1 != span:
                raise ValueError(
                    f"{path}, line {number}: {entry!r} is not units:span:kernel with a whole "
                    "dilation of (span - 1) / (kernel - 1)."
                )
            layers.append((kernel, dilation))
            widths.add(units)
    if len(widths) != 1:
        raise ValueError(f"{path} must list layers of one width; found {sorted(widths)}.")
    return tuple(layers), widths.pop()
