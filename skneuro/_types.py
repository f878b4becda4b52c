"""Names for the types that many modules use."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import torch
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from mne import BaseEpochs, Evoked, Info
    from mne.io import BaseRaw
    from scipy.sparse import sparray
    from sklearn.base import BaseEstimator as Estimator
    from sklearn.model_selection import BaseCrossValidator as Splitter

    Device: TypeAlias = str | torch.device
else:  # these libraries are slow to import, and annotations do not need them at run time
    Axes = Figure = BaseEpochs = BaseRaw = Evoked = Info = Estimator = Splitter = Device = Any
    sparray = Any

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Sound: TypeAlias = Singles
# The description in the Info of epochs that were recorded from a model, and not from a brain.
FROM_A_MODEL = "Responses of a model"
PathLike: TypeAlias = str | os.PathLike[str]

# All go to `np.random.default_rng`, which never touches the global generator, even for None.
RandomState: TypeAlias = int | Sequence[int] | np.random.Generator | None
SoundsLike: TypeAlias = NDArray[Any] | Sequence[ArrayLike]  # a batch, or sounds of any lengths
LabelsLike: TypeAlias = NDArray[Any] | Sequence[Any]  # one per sound, or an array per sound
TrialsLike: TypeAlias = NDArray[Any] | BaseEpochs | Sequence[Any]
Column: TypeAlias = ArrayLike | str | None  # a value per trial, or the name of a metadata column
Confounds: TypeAlias = ArrayLike | str | Sequence[Any] | None  # values, or metadata columns
Groups: TypeAlias = Column | Literal[False]
Folding: TypeAlias = int | str | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None
LayerName: TypeAlias = int | str
Scoring: TypeAlias = str | Callable[..., float] | None
Picks: TypeAlias = str | Sequence[str | int] | slice | None
Searchlight: TypeAlias = bool | float | ArrayLike | sparray | tuple[Any, Sequence[str]] | None
Layers: TypeAlias = Sequence[int | str] | None
EventName: TypeAlias = str | int
Conditions: TypeAlias = (
    EventName | Sequence[EventName] | Mapping[str, EventName | Sequence[EventName]] | None
)
