"""What the encoders share: ragged input, repeated sounds, threads, and the output's time steps."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from skneuro._kernels import kernel
from skneuro._threads import workers
from skneuro._types import Floats, Indices, Singles, Sound, SoundsLike
from skneuro._validation import (
    check_choice,
    check_positive,
    check_sfreq,
    check_sounds,
    stack_if_even,
)
from skneuro.stimuli import mean_rms

_SAMPLES_PER_TASK = 2**19
MAX_FILTERS = 10_000
_COMPRESSION = 0.3  # about the exponent with which the cochlea's response grows


class Encoder(TransformerMixin, BaseEstimator):
    """A transformer that learns nothing, so each sound's features depend on that sound alone."""

    sfreq: float
    n_jobs: int | None

    def _design(self) -> tuple[Floats, Callable[[Sound], Singles]]:
        """Validate the parameters; give the features' frequencies, and the encoding function."""
        raise NotImplementedError

    def fit(self, X: SoundsLike | None = None, y: Any = None) -> Self:
        """Check the parameters and the sounds, and set ``frequencies_``.

        The sounds' mean RMS is kept as ``rms_``, the level at which probes then play their stimuli.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays, default=None
            Sounds at `sfreq`.
        y : None, default=None
            Not used; it is there for scikit-learn's interface.
        """
        frequencies = self._design()[0]
        if X is not None:
            distinct = {id(sound): sound for sound in check_sounds(X, self.sfreq)}.values()
            self.rms_ = mean_rms(list(distinct))
        self.frequencies_ = frequencies
        return self

    def transform(self, X: SoundsLike) -> Any:
        """Encode sounds. An array that a list holds several times is encoded once.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at `sfreq`.

        Returns
        -------
        features : float32 array of shape (n_sounds, n_frequencies[, n_steps])
            A list of arrays if the sounds give different numbers of steps.
        """
        encode, sounds = self._design()[1], check_sounds(X, self.sfreq)
        distinct = list({id(sound): sound for sound in sounds}.values())
        per_task = max(1, _SAMPLES_PER_TASK // max(map(len, distinct)))
        tasks = (distinct[start : start + per_task] for start in range(0, len(distinct), per_task))
        with workers(self.n_jobs) as threads:
            batches = threads.map(
                lambda batch: [(id(sound), encode(sound)) for sound in batch], tasks
            )
            encoded = dict(pair for batch in batches for pair in batch)
        return stack_if_even([encoded[id(sound)] for sound in sounds])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name the features by their frequency, as in "500 Hz".

        Parameters
        ----------
        input_features : None, default=None
            Not used; it is there for scikit-learn's interface.
        """
        return np.array([f"{hertz:g} Hz" for hertz in self._design()[0]], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.no_validation = True  # sounds may have any length, so there is no n_features_in_
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class Cochleagram(Encoder):
    """An encoder whose output has a time axis. Step ``j`` is centred on ``j / out_sfreq``."""

    out_sfreq: float
    scale: str
    floor: float

    def _check_output(self) -> None:
        if check_positive("out_sfreq", self.out_sfreq) > check_sfreq(self.sfreq):
            raise ValueError(f"out_sfreq={self.out_sfreq:g} is above sfreq={self.sfreq:g}.")
        check_choice("scale", self.scale, ("linear", "log", "power"))
        check_positive("floor", self.floor)

    def _step_edges(self, n_samples: int, n_frames: int, hop: int) -> Indices:
        """Return the first of the frames, `hop` samples apart, in each step; then `n_frames`."""
        n_steps = count_steps(n_samples, self.sfreq, self.out_sfreq)
        starts = np.ceil((np.arange(n_steps) - 0.5) * self.sfreq / (self.out_sfreq * hop) - 1e-9)
        return np.r_[np.clip(starts, 0, n_frames - 1).astype(np.intp), n_frames]

    def _scaled(self, magnitudes: Singles) -> Singles:
        if self.scale == "linear":
            return magnitudes
        if self.scale == "power":
            return magnitudes ** np.float32(_COMPRESSION)
        return 20 * np.log10(np.maximum(magnitudes / np.float32(self.floor), 1))


def count_steps(n_samples: int, sfreq: float, out_sfreq: float) -> int:
    """Count the steps, centred on ``j / out_sfreq``, that cover a sound.

    Parameters
    ----------
    n_samples : int
        The length of the sound.
    sfreq, out_sfreq : float
        The rate of the sound and that of the steps, in Hz.

    Examples
    --------
    >>> count_steps(16_000, 16_000, 100)
    101
    """
    return int(n_samples * out_sfreq / sfreq + 0.5) + 1


@kernel()
def step_means(frames: Singles, edges: Indices, means: Singles) -> None:
    """Average the rows of `frames` between `edges`, into the columns of `means`.

    A step with no row of its own takes the one at its edge.
    """
    total = np.empty(len(means))
    for step in range(len(edges) - 1):
        stop = max(edges[step + 1], edges[step] + 1)
        total[:] = 0
        for row in range(edges[step], stop):
            for i in range(len(total)):
                total[i] += frames[row, i]
        for i in range(len(total)):
            means[i, step] = total[i] / (stop - edges[step])
