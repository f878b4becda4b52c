"""Ridge regression for time courses, on the recent past of the layers' principal components."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg
from scipy.ndimage import uniform_filter1d

from skneuro._types import Floats, Singles
from skneuro._validation import check_count, check_number
from skneuro.brain._encoding._kernel_ridge import unit_gains
from skneuro.models import TRFRegressor

Courses = Sequence[NDArray[Any]]  # for each sound, an array of shape (n_rows, n_times)
_MAX_WEIGHTS = 1024  # components times lags, by default; time grows with its cube
_MAX_LAGS = 64  # beyond these, lags are several steps apart
_RELATIVE_ALPHAS = np.geomspace(1e-2, 1e4, 7)
_INNER_FOLDS = 3
_INDEPENDENT_RATE = 10  # Hz; about how many independent values a brain signal has in a second


@dataclass(frozen=True)
class LaggedFit:
    """The fit of one mixture of layers over one window of lags.

    Attributes
    ----------
    merit : array of shape (n_targets,)
        The log likelihood in the inner held-out sounds, less a constant.
    alpha : array of shape (n_targets,)
        Each target's penalty.
    """

    merit: Floats
    alpha: Floats
    mixture: Floats
    axes: Floats
    spacing: int
    model: TRFRegressor

    def predict(self, components: Courses) -> NDArray[Any]:
        """Predict (n_steps of all sounds, n_targets), from what `LaggedSolver.prepare` gave."""
        predictions = []
        for sound in components:
            x = _regressors(self.axes, sound, self.spacing)
            y = np.empty((x.shape[1], len(self.merit)))
            for phase in range(min(self.spacing, len(y))):
                part = x[None, :, phase :: self.spacing]
                y[phase :: self.spacing] = self.model.predict(part)[0].T
            predictions.append(y)
        return np.concatenate(predictions)


class LaggedSolver:
    """The principal components of each layer's standardised activations in the training sounds.

    A mixture m scales layer l by sqrt(m[l]), which is banded ridge with the penalty alpha / m[l],
    and keeps the leading components of the whole.
    """

    n_mixtures, block_size, temperature = 0, 512, 3

    def __init__(
        self, layers: Sequence[Courses], sfreq: float, lags: ArrayLike, n_components: int | None
    ) -> None:
        self.sfreq, self.n_components, self.windows = sfreq, n_components, check_lags(lags)
        n_kept = max(self._plan(window)[1] for window in self.windows)
        self.projections = [_principal_axes(layer, n_kept) for layer in layers]
        self.widths = [len(axes) for axes, _ in self.projections]
        self.components = self.prepare(layers)
        self.covariance = _covariance(self.components)[1]

    def prepare(self, layers: Sequence[Courses]) -> Courses:
        """Project each sound: (n_components of all layers, n_times)."""
        return [
            np.vstack(
                [axes @ (x - mean) for x, (axes, mean) in zip(sound, self.projections, strict=True)]
            )
            for sound in zip(*layers, strict=True)
        ]

    def targets(self, y: Courses) -> Courses:
        """Take responses as they are."""
        return y

    def fit(self, mixture: Floats, y: Courses) -> list[LaggedFit]:
        """Fit each window of lags, and each target with its own penalty."""
        gains = np.repeat(np.sqrt(mixture), self.widths)
        used = np.flatnonzero(gains)
        covariance = self.covariance[np.ix_(used, used)] * np.outer(gains[used], gains[used])
        variances, vectors = np.linalg.eigh(covariance)
        all_axes = np.zeros((len(used), len(gains)))
        all_axes[:, used] = vectors.T[::-1] * gains[used]
        n_steps = sum(one.shape[1] for one in y)
        n_independent = n_steps * min(1, _INDEPENDENT_RATE / self.sfreq)
        fits = []
        for window in self.windows:
            spacing, n_components = self._plan(window)
            axes = all_axes[:n_components]
            X = [_regressors(axes, x, spacing)[:, ::spacing] for x in self.components]
            Y = [_smoothed(one, spacing)[:, ::spacing] for one in y]
            mean_square = variances[-len(axes) :].mean() * n_steps / spacing
            model = TRFRegressor(
                self.sfreq / spacing,
                tmin=window[0],
                tmax=window[1],
                alphas=_RELATIVE_ALPHAS * max(mean_square, 1e-12),
                cv=min(_INNER_FOLDS, len(y)),
                padding="silence",
            ).fit(X, Y)
            error = model.held_out_mse_
            if spacing > 1:  # what smoothing took out of y is not predicted either
                lost = sum(np.sum((one - _smoothed(one, spacing)) ** 2, axis=1) for one in y)
                error = error + lost / n_steps
            merit = -n_independent / 2 * np.log(error + 1e-300)
            fits.append(LaggedFit(merit, model.alpha_, mixture, axes, spacing, model))
        return fits

    def _plan(self, window: Floats) -> tuple[int, int]:
        """Return the steps from one lag to the next, and the number of components."""
        n_steps = round((window[1] - window[0]) * self.sfreq) + 1
        spacing = math.ceil(n_steps / _MAX_LAGS)
        if self.n_components is None:
            return spacing, _MAX_WEIGHTS // math.ceil(n_steps / spacing)
        return spacing, check_count("n_components", self.n_components)


def check_lags(lags: ArrayLike) -> Floats:
    """Validate one window (tmin, tmax) in seconds, or several: (n_windows, 2)."""
    windows = np.atleast_2d(np.asarray(lags, dtype=float))
    if windows.ndim != 2 or windows.shape[1] != 2 or len(windows) > 100:
        raise ValueError(f"lags must be (tmin, tmax) in seconds, or a list of those; got {lags!r}.")
    for tmin, tmax in windows:
        check_number("A lag in seconds", tmax, check_number("A lag in seconds", tmin, -30, 30), 30)
    return windows


def _regressors(axes: Floats, components: NDArray[Any], spacing: int) -> Floats:
    """Project a sound, and add a row of ones.

    Lags reach back before the sound, where every row is 0. The ones let a fit tell that time from
    the sound, whatever the units do in silence.
    """
    return np.vstack([_smoothed(axes @ components, spacing), np.ones(components.shape[1])])


def _smoothed(x: NDArray[Any], n_steps: int) -> NDArray[Any]:
    return x if n_steps == 1 else uniform_filter1d(x, n_steps, axis=1, output=float, mode="nearest")


def _covariance(sounds: Courses) -> tuple[Floats, Floats]:
    """Return the rows' means and covariance over all sounds."""
    n_steps = sum(x.shape[1] for x in sounds)
    mean = np.sum([x.sum(axis=1, dtype=float) for x in sounds], axis=0) / n_steps
    covariance = np.zeros((len(mean), len(mean)))
    for x in sounds:
        centred = x - mean[:, None].astype(x.dtype)
        covariance += centred @ centred.T
    return mean, covariance / n_steps


def _principal_axes(sounds: Courses, n_kept: int) -> tuple[Singles, Singles]:
    """Return (n_kept, n_units) axes, and the units' means."""
    mean, covariance = _covariance(sounds)
    gains = unit_gains(mean, np.sqrt(covariance.diagonal()))
    scaled = (covariance * np.outer(gains, gains)).astype(np.float32)
    kept = max(0, len(mean) - n_kept), len(mean) - 1
    vectors = linalg.eigh(scaled, subset_by_index=kept, check_finite=False)[1]
    return (vectors.T * gains).astype(np.float32), mean[:, None].astype(np.float32)
