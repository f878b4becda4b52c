"""Predictions and scores of a fitted dilated network, streamed sound by sound."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._device import resolve_device
from skneuro._types import Floats, Indices, LabelsLike, Singles, Sound, SoundsLike
from skneuro._validation import check_sounds
from skneuro.metrics import mean_recall
from skneuro.models._dilated._labelled_sounds import (
    IGNORED,
    SILENCE_DB,
    LabelledSounds,
    counted_frames,
)
from skneuro.models._dilated._module import DilatedConvNet
from skneuro.models._dilated._stream import DilatedStream
from skneuro.stimuli import rms

_MAX_LEVEL_RATIO = 1000  # 60 dB


class FramePredictionMixin:
    """The half of `DilatedConvClassifier` that uses its weights."""

    device: Any
    silence_db: Any
    module_: DilatedConvNet
    classes_inferred_: NDArray[Any]
    sfreq_: float
    rms_: float
    delay_: int
    check_is_fitted: Any

    def predict_proba(self, X: SoundsLike) -> Floats:
        """Average the class probabilities over each sound's non-silent frames.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.

        Returns
        -------
        probabilities : array of shape (n_sounds, n_classes)
        """
        sounds = self._check_input(X)
        silence_db = SILENCE_DB if self.silence_db == "auto" else self.silence_db
        stream = self._stream()

        def average(index: int) -> Floats:
            counted = counted_frames(sounds[index], index, self.sfreq_, silence_db)
            return self._probabilities(stream, sounds[index], counted)

        return np.array(list(stream.map(average, range(len(sounds)))))

    def predict(self, X: SoundsLike) -> NDArray[Any]:
        """Give each sound its most probable class.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.

        Returns
        -------
        labels : array of shape (n_sounds,)
        """
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_inferred_[codes]

    def predict_frames(self, X: SoundsLike) -> list[NDArray[Any]]:
        """Classify every sample of every sound. Silence pads the sound on both sides.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.

        Returns
        -------
        labels : list of n_sounds arrays of shape (n_times,)
        """
        sounds, classes = self._check_input(X), self.classes_inferred_
        if classes.dtype.kind == "U":  # a reference per frame, not a copy of the text
            classes = classes.astype(object)
        return [classes[codes] for codes in self._decisions(sounds)]

    def confusion_matrix(self, X: SoundsLike, y: LabelsLike) -> pd.DataFrame:
        """Count frames by true class (rows) and predicted class (columns).

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.
        y : one label per sound, or one array of labels per sound
            One label per sound, or for each sound an array with one label per sample.

        Returns
        -------
        counts : DataFrame of shape (n_classes, n_classes)
            Silent frames are left out. `viz.plot_confusion` draws it.
        """
        sounds = self._check_input(X)
        data = LabelledSounds.build(sounds, y, self.sfreq_, self.silence_db, self.classes_inferred_)
        n_classes = len(data.classes)
        counts = np.zeros(n_classes**2, dtype=np.int64)
        for index, predicted in enumerate(self._decisions(sounds)):
            true = data.codes_at(index, np.arange(len(sounds[index])))
            cells = true * n_classes + predicted
            counts += np.bincount(cells[true != IGNORED], minlength=len(counts))
        return pd.DataFrame(
            counts.reshape(n_classes, n_classes),
            index=pd.Index(data.classes, name="true"),
            columns=pd.Index(data.classes, name="predicted"),
        )

    def score(self, X: SoundsLike, y: LabelsLike) -> float:
        """Return the paper's frame accuracy: the mean over classes of the share of right frames.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.
        y : one label per sound, or one array of labels per sound
            One label per sound, or for each sound an array with one label per sample.

        Returns
        -------
        accuracy : float
            Chance is 1 / n_classes. Silent frames do not count.
        """
        counts = self.confusion_matrix(X, y).to_numpy()
        return mean_recall(counts.diagonal(), counts.sum(axis=1))

    def _check_input(self, X: SoundsLike) -> list[Sound]:
        self.check_is_fitted()
        return check_level(check_sounds(X, self.sfreq_), self.rms_)

    def _stream(self) -> DilatedStream:
        return DilatedStream(self.module_, resolve_device(self.device))

    def _probabilities(self, stream: DilatedStream, sound: Sound, counted: Any) -> NDArray[Any]:
        sums = np.zeros(len(self.classes_inferred_))

        def add(start: int, logits: Singles) -> None:
            logits -= logits.max(axis=0)
            odds = np.exp(np.maximum(logits, -50, out=logits), out=logits)  # denormals are slow
            sums[:] += odds @ (counted[start : start + odds.shape[1]] / odds.sum(axis=0))

        stream.logits(sound, self.delay_, add)
        return sums / sums.sum()

    def _decisions(self, sounds: list[Sound]) -> Iterator[Indices]:
        stream = self._stream()

        def decide(sound: Sound) -> Indices:
            blocks = []
            stream.logits(sound, self.delay_, lambda _, logits: blocks.append(logits.argmax(0)))
            return np.concatenate(blocks)

        return stream.map(decide, sounds)


def check_level(sounds: list[Sound], training_rms: float) -> list[Sound]:
    """Refuse sounds so much louder than the training set that they must be in another unit."""
    limit = _MAX_LEVEL_RATIO * training_rms
    for index, sound in enumerate(sounds):
        if sound.max() - sound.min() > limit and rms(sound) > limit:
            raise ValueError(
                f"X[{index}] has an RMS of {rms(sound):.3g}, but the model was trained at "
                f"{training_rms:.3g}. If these are 16-bit integers stored as another type, divide "
                "by 32768; otherwise scale them as the training sounds were."
            )
    return sounds
