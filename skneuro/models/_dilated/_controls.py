"""The controls of Koumura et al. (2019), and one for level: a network trained on changed data."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from skneuro._types import Estimator, LabelsLike, RandomState, Sound, SoundsLike
from skneuro._validation import check_positive, check_sounds
from skneuro.models._dilated._classifier import DilatedConvClassifier
from skneuro.models._dilated._labelled_sounds import (
    SILENCE_DB,
    LabelledSounds,
    check_labels,
    label_runs,
)
from skneuro.stimuli import rms

_MU = 255


class Control(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Train a clone of `model` on changed data. Test sounds and probe stimuli never change.

    A control trains for as many steps as the original, on all sounds. So a model with
    ``early_stopping`` must be fitted already, to say how many.

    Parameters
    ----------
    model : DilatedConvClassifier
        The original network. A clone of it is trained.
    random_state : int, Generator or None, default=None
        Draws the shuffle. None means the model's own.

    Attributes
    ----------
    model_ : DilatedConvClassifier
        Probes measure this.

    References
    ----------
    - Koumura, Terashima and Furukawa (2019). J Neurosci 39:5517.
    """

    __metadata_request__fit: ClassVar = {"groups": False}

    def __init__(self, model: DilatedConvClassifier, random_state: RandomState = None) -> None:
        self.model = model
        self.random_state = random_state

    def fit(self, X: SoundsLike, y: LabelsLike, groups: ArrayLike | None = None) -> Self:
        """Train on the changed data; `X` and `y` are as the model takes them, and stay intact.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.
        y : sequence of length n_sounds
            One label per sound, or for each sound an array with one label per sample.
        groups : array of shape (n,) or None, default=None
            Rows of one group stay on one side of the model's inner split.
        """
        if not isinstance(self.model, DilatedConvClassifier):
            raise TypeError(f"model must be a DilatedConvClassifier; got {self.model!r}.")
        model = clone(self.model).set_params(early_stopping=False, train_split=None)
        if self.model.early_stopping:
            if not self.model.initialized_:
                raise ValueError(
                    "A control trains for as many steps as the original, without early stopping. "
                    "Give it a model with early_stopping=False and max_steps=original.n_steps_."
                )
            model.set_params(max_steps=self.model.n_steps_)
        sounds = check_sounds(X, check_positive("sfreq", model.sfreq))
        seed = model.random_state if self.random_state is None else self.random_state
        self.model_ = self._train(
            model, sounds, check_labels(y, sounds), np.random.default_rng(seed)
        )
        return self

    def _train(
        self, model: Estimator, sounds: list[Sound], y: LabelsLike, rng: np.random.Generator
    ) -> Any:
        raise NotImplementedError

    @property
    def classes_(self) -> NDArray[Any]:
        """The trained network's classes."""
        return self.model_.classes_

    def predict(self, X: SoundsLike) -> NDArray[Any]:
        """As in `DilatedConvClassifier`.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.
        """
        return self._fitted().predict(X)

    def predict_proba(self, X: SoundsLike) -> NDArray[Any]:
        """As in `DilatedConvClassifier`.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.
        """
        return self._fitted().predict_proba(X)

    def predict_frames(self, X: SoundsLike) -> list[NDArray[Any]]:
        """As in `DilatedConvClassifier`.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.
        """
        return self._fitted().predict_frames(X)

    def score(self, X: SoundsLike, y: LabelsLike) -> float:
        """Return the frame accuracy on unchanged sounds and labels.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.
        y : sequence of length n_sounds
            One label per sound, or for each sound an array with one label per sample.
        """
        return self._fitted().score(X, y)

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.model_

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)


class ShuffledLabels(Control):
    """Train with the classes permuted among the sounds, or among all segments of frame labels.

    Parameters
    ----------
    model : DilatedConvClassifier
        The original network. A clone of it is trained.
    random_state : int, Generator or None, default=None
        Draws the changed data. None means the model's own seed.

    Examples
    --------
    >>> from skneuro.datasets import make_sounds
    >>> sounds = make_sounds(20, random_state=0)  # simulated
    >>> from skneuro.models import DilatedConvClassifier
    >>> net = DilatedConvClassifier(sounds.sfreq, n_units=4, max_steps=2, random_state=0)
    >>> control = ShuffledLabels(net).fit(sounds.data, sounds.target)
    >>> control.model_.n_steps_
    2
    """

    def _train(
        self, model: Estimator, sounds: list[Sound], y: LabelsLike, rng: np.random.Generator
    ) -> Any:
        if isinstance(y, np.ndarray):
            return model.fit(sounds, rng.permutation(y))
        runs = [label_runs(labels, index) for index, labels in enumerate(y)]
        pool = pd.Categorical(np.concatenate([values for _, _, values in runs]))
        codes, shuffled = rng.permutation(pool.codes), []
        for sound, (starts, labelled, values) in zip(sounds, runs, strict=True):
            each = np.full(len(starts), -1, dtype=codes.dtype)
            each[labelled], codes = codes[: len(values)], codes[len(values) :]
            frames = np.repeat(each, np.diff(starts, append=len(sound)))
            shuffled.append(pd.Categorical.from_codes(frames, dtype=pool.dtype))
        return model.fit(sounds, shuffled)


class ShuffledWaveforms(Control):
    """Train with the samples permuted within each sound, which keeps only their distribution.

    Parameters
    ----------
    model : DilatedConvClassifier
        The original network. A clone of it is trained.
    random_state : int, Generator or None, default=None
        Draws the changed data. None means the model's own seed.

    Examples
    --------
    >>> from skneuro.datasets import make_sounds
    >>> sounds = make_sounds(20, random_state=0)  # simulated
    >>> from skneuro.models import DilatedConvClassifier
    >>> net = DilatedConvClassifier(sounds.sfreq, n_units=4, max_steps=2, random_state=0)
    >>> control = ShuffledWaveforms(net).fit(sounds.data, sounds.target)
    >>> control.model_.n_steps_
    2
    """

    def _train(
        self, model: Estimator, sounds: list[Sound], y: LabelsLike, rng: np.random.Generator
    ) -> Any:
        return model.fit([rng.permutation(sound) for sound in sounds], y)


class LevelOnly(Control):
    """Train on white noise at each sound's RMS, so that level is the only cue to its class.

    Shuffled waveforms keep that cue too. See `Control` for the parameters.

    Parameters
    ----------
    model : DilatedConvClassifier
        The original network. A clone of it is trained.
    random_state : int, Generator or None, default=None
        Draws the changed data. None means the model's own seed.

    Examples
    --------
    >>> from skneuro.datasets import make_sounds
    >>> sounds = make_sounds(20, random_state=0)  # simulated
    >>> from skneuro.models import DilatedConvClassifier
    >>> net = DilatedConvClassifier(sounds.sfreq, n_units=4, max_steps=2, random_state=0)
    >>> control = LevelOnly(net).fit(sounds.data, sounds.target)
    >>> control.model_.n_steps_
    2
    """

    def _train(
        self, model: Estimator, sounds: list[Sound], y: LabelsLike, rng: np.random.Generator
    ) -> Any:
        noises = [rms(sound) * rng.standard_normal(len(sound), np.float32) for sound in sounds]
        return model.fit(noises, y)


class WaveformFollowing(Control):
    """Train to copy each window's last sample, mu-law companded into as many bins as classes.

    The bins span the training sounds' peak amplitude. Predictions are bin numbers, and `score` is
    the accuracy at this task, so it ignores the labels' values. See `Control` for the parameters.

    Parameters
    ----------
    model : DilatedConvClassifier
        The original network. A clone of it is trained.
    random_state : int, Generator or None, default=None
        Draws the changed data. None means the model's own seed.

    Examples
    --------
    >>> from skneuro.datasets import make_sounds
    >>> sounds = make_sounds(20, random_state=0)  # simulated
    >>> from skneuro.models import DilatedConvClassifier
    >>> net = DilatedConvClassifier(sounds.sfreq, n_units=4, max_steps=2, random_state=0)
    >>> control = WaveformFollowing(net).fit(sounds.data, sounds.target)
    >>> control.model_.n_steps_
    2
    """

    def _train(
        self, model: Estimator, sounds: list[Sound], y: LabelsLike, rng: np.random.Generator
    ) -> Any:
        self.n_bins_ = len(LabelledSounds.build(sounds, y, model.sfreq, None).classes)
        self.peak_ = float(max(np.abs(sound).max() for sound in sounds)) or 1.0
        if model.silence_db == "auto" and isinstance(y, np.ndarray):
            model.set_params(silence_db=SILENCE_DB)  # the frames that the original trains on
        # A gain or an inversion would change the right answer.
        model.set_params(label_frame="last", gain_db=0.0, flip_polarity=False)
        return model.partial_fit(sounds, self._bins(sounds), classes=np.arange(self.n_bins_))

    def score(self, X: SoundsLike, y: LabelsLike | None = None) -> float:
        """Return the frame accuracy at following the waveforms of `X`.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.
        y : None, default=None
            Not used, since the waveform is its own target.
        """
        return self._fitted().score(X, self._bins(check_sounds(X)))

    def _bins(self, sounds: list[Sound]) -> list[NDArray[Any]]:
        bins, n = [], self.n_bins_
        for sound in sounds:
            companded = np.sign(sound) * np.log1p(_MU * np.abs(sound) / self.peak_) / np.log1p(_MU)
            bins.append(np.clip((companded + 1) / 2 * n, 0, n - 1).astype(np.min_scalar_type(n)))
        return bins
