"""The frame accuracy of Koumura et al. (2019)."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skneuro._types import LabelsLike


def frame_accuracy(
    y_true: LabelsLike, y_pred: LabelsLike, *, mask: LabelsLike | None = None
) -> float:
    """Average, over the true classes, the share of each class's frames that are right.

    Parameters
    ----------
    y_true : sequence of length n_sounds
        One label per sound, or one array of labels per sound.
    y_pred : sequence of n_sounds arrays of shape (n_times,)
        As from ``predict_frames``. A flat array of frames works too, with a flat `y_true`.
    mask : sequence of boolean arrays like `y_pred`, or None, default=None
        The frames that count, for example from `stimuli.sounding_frames`.

    Returns
    -------
    accuracy : float
        From 0 to 1. Chance is 1 / n_classes.

    Examples
    --------
    >>> frame_accuracy(["dog", "rain"], [["dog", "dog"], ["rain", "dog"]])
    0.75
    """
    if len(y_pred) and np.ndim(y_pred[0]) == 0:
        y_true, y_pred, mask = [y_true], [y_pred], None if mask is None else [mask]
    if len(y_true) != len(y_pred):
        raise ValueError(f"y_true has {len(y_true)} sounds, but y_pred has {len(y_pred)}.")
    counts: dict[Any, Any] = {}
    for index, (true, predicted) in enumerate(zip(y_true, y_pred, strict=True)):
        if np.shape(true) not in ((), np.shape(predicted)):
            raise ValueError(
                f"Sound {index} has labels of shape {np.shape(true)}, but predictions of shape "
                f"{np.shape(predicted)}."
            )
        labelled = ~(np.ma.getmaskarray(true) | pd.isna(np.asarray(true)))
        counted = np.broadcast_to(labelled, np.shape(predicted))
        if mask is not None:
            counted = counted & np.asarray(mask[index], dtype=bool)
        right = np.asarray(predicted) == np.asarray(true)
        for label in pd.unique(np.asarray(true)[labelled]):
            frames = counted & (np.asarray(true) == label)
            counts[label] = counts.get(label, 0) + np.array([(right & frames).sum(), frames.sum()])
    return mean_recall(*np.reshape(list(counts.values()), (-1, 2)).T)


def mean_recall(n_right: ArrayLike, n_frames: ArrayLike) -> float:
    """Compute `frame_accuracy` from counts.

    Parameters
    ----------
    n_right, n_frames : arrays of shape (n_classes,)
        Each class's right frames, and all its frames. Classes with no frames are left out.

    Returns
    -------
    accuracy : float

    Examples
    --------
    >>> mean_recall(n_right=[10, 0], n_frames=[10, 1000])
    0.5
    """
    right, frames = np.asarray(n_right), np.asarray(n_frames)
    if not frames.any():
        raise ValueError("There is no frame to score: all are silent or masked.")
    return float(np.mean(right[frames > 0] / frames[frames > 0]))
