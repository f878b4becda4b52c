"""Decoding across people as a scikit-learn transformer."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro._types import Column, Floats, Groups, TrialsLike
from skneuro._validation import Trials
from skneuro.decoding._across._scaling import standardise
from skneuro.decoding._estimators import TimeDecoder
from skneuro.decoding._trials._labels import read_column


class AcrossSubjectsDecoder(TimeDecoder):
    """Fit one decoder per time point on several people, and apply it to a new one.

    It is a `TimeDecoder` that z-scores each person on their own, at each channel and time. In `fit`
    and `fit_transform`, `groups` says who is who. Every other method takes the trials of one
    person, which should be many and hold every class. `coef_` and `patterns_` are for z-scores.

    Parameters
    ----------
    estimator, scoring, ordered, balance, pseudo_trials
        The decoder, its score, and how trials are drawn for it; as in `TimeDecoder`.
    cv
        The folds of `fit_transform`, which keep people whole. None holds out each of up to 10.
    window, searchlight, confounds, picks, sfreq, tmin, freqs
        The features and their axes; as in `TimeDecoder`.
    random_state, n_jobs
        The seed, and the number of threads; as in `TimeDecoder`.

    Examples
    --------
    >>> import numpy as np
    >>> rng, y, person = np.random.default_rng(0), np.arange(120) % 2, np.arange(120) // 40
    >>> X = (rng.standard_normal((120, 4, 5)) + y[:, None, None]) * 10.0 ** person[:, None, None]
    >>> decoder = AcrossSubjectsDecoder().fit(X[:80], y[:80], groups=person[:80])
    >>> decoder.score(X[80:], y[80:]) > 0.8
    True
    """

    def fit(
        self,
        X: TrialsLike,
        y: Column = None,
        groups: Groups = None,
        confounds: ArrayLike | None = None,
    ) -> Self:
        """Scale each person, and fit every time point on all of them.

        Parameters
        ----------
        X : Epochs, or array of shape (n_trials, n_channels, n_times)
            Everyone's trials.
        y : array of shape (n_trials,), str or None, default=None
            Classes or targets. For Epochs, also a metadata column, or None for the event codes.
        groups : array of shape (n_trials,), str or None, default=None
            Each trial's person, or their metadata column. None means that all are one person's.
        confounds : array of shape (n_trials,[ n_confounds]) or None, default=None
            To regress out of the z-scores, if they are not in the metadata.
        """
        return super().fit(self._scale(super()._read(X), groups), y, groups, confounds)

    def fit_transform(
        self,
        X: TrialsLike,
        y: Column = None,
        groups: Groups = None,
        confounds: ArrayLike | None = None,
    ) -> Floats:
        """Fit, and give each trial the decision values of a decoder that never saw its person.

        Parameters
        ----------
        X : Epochs, or array of shape (n_trials, n_channels, n_times)
            Everyone's trials.
        y : array of shape (n_trials,), str or None, default=None
            Classes or targets. For Epochs, also a metadata column, or None for the event codes.
        groups : array of shape (n_trials,), str or None, default=None
            Each trial's person, or their metadata column. None means that all are one person's.
        confounds : array of shape (n_trials,[ n_confounds]) or None, default=None
            To regress out of the z-scores, if they are not in the metadata.
        """
        return super().fit_transform(self._scale(super()._read(X), groups), y, groups, confounds)

    def _read(self, X: Any) -> Trials:
        """Pass on what `fit` has scaled, and take anything else as one person."""
        return X if isinstance(X, Trials) else self._scale(super()._read(X), None)

    def _scale(self, trials: Trials, groups: Groups) -> Trials:
        people: NDArray[Any] = np.zeros(len(trials.data))
        if not (groups is None or groups is False):
            people = pd.factorize(read_column(trials, groups, "groups"))[0]
        data = np.empty(trials.data.shape, trials.data.dtype)
        for person in np.unique(people):
            own = trials.data[people == person]
            if len(own) < 2:
                raise ValueError(
                    "A person has only 1 sample, but each is scaled by their own trials. Pass all "
                    "of a person's trials at once."
                )
            standardise(own)
            data[people == person] = own
        return replace(trials, data=data)
