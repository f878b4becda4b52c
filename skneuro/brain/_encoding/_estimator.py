"""The regression of `encode`, as a step of a Pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skneuro._seeds import draw_seed
from skneuro._threads import workers
from skneuro._types import RandomState
from skneuro._validation import check_choice, check_positive, stack_if_even
from skneuro.brain._brain_data import cut_to, mean_responses
from skneuro.brain._encoding._kernel_ridge import KernelSolver
from skneuro.brain._encoding._lagged_ridge import LaggedSolver
from skneuro.brain._encoding._mixtures import Average, list_mixtures

COMBINATIONS = ("average", "best")


class BandedRidge(RegressorMixin, BaseEstimator):
    """Predict responses from several layers, with a weight for each layer and target.

    Units are standardised, and each layer gets the same total variance. Each layer alone is fitted,
    and so are mixtures of them, with a penalty for each target. For one value per sound, a fit's
    merit is its marginal likelihood. For time courses it is its error in inner folds of sounds.

    Parameters
    ----------
    layers : array of shape (n_units,) or None, default=None
        Each unit's layer, such as a recorder's ``units_["layer"]``. None means one layer.
    combine : {"average", "best"}, default="average"
        "average" weighs the predictions of all those fits by their merit. "best" takes each
        target's best single layer.
    sfreq : float or None, default=None
        The rate of time courses in Hz. None means one value per sound.
    lags : (tmin, tmax), a list of those, or None, default=None
        Windows of the response's delay in seconds, among which each target chooses. None means 0 to
        0.05 and to 0.2 s for responses that are never negative, and 0 to 0.2 and to 0.6 s for
        signed ones. A window of more than 64 steps has its lags several steps apart.
    n_components : int or None, default=None
        The principal components that are kept of time courses. None means 1,024 over the number of
        lags.
    random_state : int, Generator or None, default=0
        Draws the mixtures.

    Attributes
    ----------
    layer_weights_ : DataFrame of shape (n_layers, n_targets)
        Each layer's share in each target's prediction.

    References
    ----------
    - Dupré la Tour, Eickenberg, Nunez-Elizalde and Gallant (2022). NeuroImage 264:119728.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((60, 20))
    >>> ridge = BandedRidge(["early"] * 10 + ["late"] * 10).fit(X, X[:, 15])
    >>> ridge.layer_weights_.idxmax().tolist()
    ['late']
    """

    def __init__(
        self,
        layers: ArrayLike | None = None,
        *,
        combine: str = "average",
        sfreq: float | None = None,
        lags: ArrayLike | None = None,
        n_components: int | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.layers = layers
        self.combine = combine
        self.sfreq = sfreq
        self.lags = lags
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit every layer and mixture.

        Parameters
        ----------
        X : array of shape (n_sounds, n_units[, n_times]), or a list of time courses
            Such as the recordings of a `probes.UnitRecorder`. Give each sound once.
        y : array of shape (n_sounds[, n_targets]) or (n_sounds, [n_repeats,] n_targets, n_times)
            Time courses may be a list, and may end a step or two before their sounds.

        Returns
        -------
        self
        """
        check_choice("combine", self.combine, COMBINATIONS)
        if self.sfreq is None:
            _refuse_time_courses(X)
            X, y = validate_data(
                self, X, y, multi_output=True, y_numeric=True, ensure_min_samples=2
            )
            self._is_flat, y = y.ndim == 1, y.reshape(len(y), -1)
        else:
            y = mean_responses(y)
            X = self._check_courses(X, reset=True)
            whole, X = X, cut_to(X, y)
            self._n_spare_steps = min(
                a.shape[1] - b.shape[1] for a, b in zip(whole, X, strict=True)
            )
        labels = np.zeros(self.n_features_in_, int) if self.layers is None else self.layers
        self._codes, names = pd.factorize(np.asarray(labels))
        if len(self._codes) != self.n_features_in_:
            raise ValueError(
                f"layers has {len(self._codes)} units, but X has {self.n_features_in_}."
            )
        with workers() as threads:
            lags = default_lags(y, self.sfreq) if self.sfreq and self.lags is None else self.lags
            solver = make_solver(self._by_layer(X), self.sfreq, lags, self.n_components)
            seed, targets = draw_seed(self.random_state, 32), solver.targets(y)
            layers = range(len(names))
            mixtures = list_mixtures(layers, len(names), solver.n_mixtures, self.combine, seed)
            fits = threads.map(lambda mixture: solver.fit(mixture, targets), mixtures)
            self._solver, self._fits = solver, [fit for several in fits for fit in several]
        shares = Average(self.combine, solver.temperature)
        for fit in self._fits:
            shares.add(fit.merit, np.outer(fit.mixture, np.ones(len(fit.merit))))
        self.layer_weights_ = pd.DataFrame(shares.mean, index=pd.Index(names, name="layer"))
        return self

    def predict(self, X: Any) -> Any:
        """Predict responses, in the layout of the training targets without their repeats.

        Parameters
        ----------
        X : array of shape (n_sounds, n_units[, n_times]), or a list of time courses
            As in `fit`.
        """
        check_is_fitted(self)
        if self.sfreq is None:
            X = validate_data(self, X, reset=False)
        else:
            X = self._check_courses(X, reset=False)
        prepared = self._solver.prepare(self._by_layer(X))
        average = Average(self.combine, self._solver.temperature)
        for fit in self._fits:
            average.add(fit.merit, fit.predict(prepared))
        if self.sfreq is None:
            return average.mean[:, 0] if self._is_flat else average.mean
        sounds = np.split(average.mean, np.cumsum([x.shape[1] for x in X])[:-1])
        return stack_if_even([y[: len(y) - self._n_spare_steps].T for y in sounds])

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return R^2, as a mean over targets. Time courses are laid end to end.

        Parameters
        ----------
        X, y
            As in `fit`.
        sample_weight : array of shape (n_sounds,) or None, default=None
            For one value per sound.
        """
        if self.sfreq is None:
            return super().score(X, y, sample_weight)
        y = mean_responses(y)
        cut_to(self._check_courses(X, reset=False), y)
        pairs = [
            (one[:, : p.shape[1]], p[:, : one.shape[1]])
            for one, p in zip(y, self.predict(X), strict=True)
        ]
        return float(r2_score(*(np.hstack(side).T for side in zip(*pairs, strict=True))))

    def _check_courses(self, X: Any, reset: bool) -> list[NDArray[Any]]:
        check_positive("sfreq", self.sfreq)
        if any(np.ndim(x) != 2 for x in X):
            raise ValueError("With sfreq, X needs an array of shape (n_units, n_times) per sound.")
        return [
            validate_data(self, np.transpose(x), reset=reset and not row).T
            for row, x in enumerate(X)
        ]

    def _by_layer(self, X: Any) -> list[Any]:
        masks = [self._codes == code for code in range(self._codes.max() + 1)]
        if self.sfreq is None:
            return [X[:, mask] for mask in masks]
        return [[x[mask] for x in X] for mask in masks]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def make_solver(layers: list[Any], sfreq: float | None, lags: Any, n_components: int | None) -> Any:
    """Prepare the training sounds' activations, for one value per sound or for time courses."""
    if sfreq is None:
        return KernelSolver(layers)
    return LaggedSolver(layers, sfreq, lags, n_components)


def default_lags(y: Any, sfreq: float) -> list[tuple[float, float]]:
    """Choose windows for spikes and power, or for the slower signed potentials."""
    if sfreq < 5:
        raise ValueError(
            f"At {sfreq:g} Hz, the default lags are shorter than a step. Give them in seconds, "
            "such as lags=(0, 8) for fMRI."
        )
    is_signed = any(np.any(one < 0) for one in y)
    return [(0, 0.2), (0, 0.6)] if is_signed else [(0, 0.05), (0, 0.2)]


def _refuse_time_courses(X: Any) -> None:
    if getattr(X, "ndim", 0) == 3 or (isinstance(X, list) and X and np.ndim(X[0]) == 2):
        raise ValueError("X holds time courses. Give BandedRidge their rate as sfreq.")
