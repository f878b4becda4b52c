"""Change the sampling rate of sounds, as a step of a Pipeline."""

from typing import Any, Self

import soxr
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from skneuro._types import SoundsLike
from skneuro._validation import check_sfreq, check_sounds, stack_if_even


class Resampler(TransformerMixin, BaseEstimator):
    """Bring sounds to a model's rate. What lies above half of the lower rate is lost.

    Parameters
    ----------
    from_sfreq, to_sfreq : float, default=44100 and 16000
        The rate of the sounds and that of the result, in Hz.

    Examples
    --------
    >>> import numpy as np
    >>> Resampler(44_100, 16_000).fit_transform(np.zeros((3, 44_100))).shape
    (3, 16000)
    """

    def __init__(self, from_sfreq: float = 44_100, to_sfreq: float = 16_000) -> None:
        self.from_sfreq = from_sfreq
        self.to_sfreq = to_sfreq

    def fit(self, X: SoundsLike | None = None, y: Any = None) -> Self:
        """Check the rates and the sounds. Nothing is learned.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays, default=None
            Sounds at `from_sfreq`.
        y : None, default=None
            Not used; it is there for scikit-learn's interface.
        """
        check_sfreq(self.to_sfreq)
        check_sfreq(self.from_sfreq)
        if X is not None:
            check_sounds(X, self.from_sfreq)
        return self

    def transform(self, X: SoundsLike) -> Any:
        """Resample sounds.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at `from_sfreq`.

        Returns
        -------
        sounds : float32 array of shape (n_sounds, n_new_times)
            A list of arrays if they differ in length.
        """
        rates = check_sfreq(self.from_sfreq), check_sfreq(self.to_sfreq)
        sounds = check_sounds(X, self.from_sfreq)
        if self.from_sfreq != self.to_sfreq:
            sounds = [soxr.resample(sound, *rates) for sound in sounds]
        return stack_if_even(sounds)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.no_validation = True  # sounds may have any length, so there is no n_features_in_
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
