"""The linear model of responses: a temporal response function, or receptive field."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from skneuro import viz
from skneuro._types import Axes, Figure, Floats, Indices, SoundsLike, TrialsLike
from skneuro._validation import (
    check_choice,
    check_count,
    check_memory,
    check_number,
    check_positive,
    find_distinct,
    rows_by_place,
)
from skneuro.models._responses._linear._ridge import Segment, fit_ridge
from skneuro.models._responses._model import ResponseModel
from skneuro.models._responses._recordings import (
    Responses,
    check_features,
    check_responses,
    cut_to_responses,
    pair,
)

_N_PLOTTED = 12


class TRFRegressor(ResponseModel, RegressorMixin, BaseEstimator):
    """Predict responses as a weighted sum of the features' recent past: the linear baseline.

    At one penalty, it equals ``mne.decoding.ReceptiveField``. Memory grows with the square of
    features times lags, and the delayed copies of the inputs are never stored.

    Parameters
    ----------
    sfreq : float, default=100
        The rate of the features and of the responses, in Hz.
    tmin : float, default=0.0
        The shortest delay of the response behind the sound, in seconds.
    tmax : float or "auto", default="auto"
        The longest. "auto" is 0.2 s for spike counts and rates, and 0.6 s for signed signals.
    alphas : float, array or None, default=None
        The ridge penalties, of which each channel gets the best. None means ten, from 0.001 to 1000
        times a feature's mean sum of squares.
    cv : int, default=5
        Folds for that choice. They hold out whole sounds. With fewer sounds than folds, they hold
        out trials if every sound has enough, and otherwise stretches of time.
    padding : {"mean", "silence"}, default="mean"
        What the fit takes to lie around each input. MNE fits with the features' mean there, yet
        predicts with zeros. "silence" uses zeros for both, which is right for whole sounds.

    Attributes
    ----------
    coef_ : array of shape (n_channels, n_features, n_lags)
        The receptive fields.
    intercept_, alpha_ : arrays of shape (n_channels,)
        Each channel's constant and penalty.
    held_out_mse_ : array of shape (n_channels,)
        The error that chose each penalty, or NaN if there was no choice. Files do not keep it.
    lags_ : array of shape (n_lags,)
        The delays in seconds.

    References
    ----------
    - Crosse, Di Liberto, Bednar and Lalor (2016). Front Hum Neurosci 10:604.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((6, 2, 200))
    >>> y = np.roll(X[:, 1], 3, axis=1)  # the second feature, 30 ms late
    >>> model = TRFRegressor(sfreq=100, tmax=0.05).fit(X, y)
    >>> float(model.lags_[model.coef_[0, 1].argmax()])
    0.03
    """

    def __init__(
        self,
        sfreq: float = 100,
        tmin: float = 0.0,
        tmax: float | str = "auto",
        alphas: ArrayLike | None = None,
        cv: int = 5,
        *,
        padding: str = "mean",
    ) -> None:
        self.sfreq = sfreq
        self.tmin = tmin
        self.tmax = tmax
        self.alphas = alphas
        self.cv = cv
        self.padding = padding

    def fit(self, X: SoundsLike, y: TrialsLike) -> Self:
        """Fit the receptive fields.

        Parameters
        ----------
        X : array of shape (n, n_features, n_times), or a list of inputs of any lengths
            Such as an encoder's cochleagrams.
        y : Epochs, or array of shape (n, [[n_repeats,] n_channels,] n_times), or a list of entries
            As in `DilatedConvRegressor.fit`.

        Returns
        -------
        self
        """
        features, responses = check_features(X), check_responses(y)
        features = pair(features, responses)
        inputs = cut_to_responses(features, responses)
        responses.mean_and_sd()  # refuses a channel that was never recorded
        delays, alphas = self._delays(responses), self._alphas()
        n_folds = check_count("cv", self.cv, 2, maximum=100)
        n_folds = 1 if alphas is not None and len(alphas) == 1 else n_folds
        n_weights, n_channels = len(delays) * len(inputs[0]), responses.counts.shape[1]
        sounds = rows_by_place(find_distinct(inputs)[1])
        n_steps = sum(inputs[rows[0]].shape[1] for rows in sounds)
        n_bytes = 8 * (2 * n_folds + 4) * n_weights * min(n_weights, n_steps)
        check_memory(n_bytes, "This linear model", "Use fewer features, or lower tmax or sfreq.")

        coef = np.empty((n_channels, len(inputs[0]), len(delays)))
        intercept, alpha, error = np.empty((3, n_channels))
        # Channels that were recorded for the same trials share their sums of the inputs.
        for channels in rows_by_place(find_distinct(responses.counts.T)[1]):
            coef[channels], intercept[channels], alpha[channels], error[channels] = (
                self._fit_channels(inputs, responses, sounds, channels, delays, alphas, n_folds)
            )
        self._fit_layout(features, responses)
        self.coef_, self.intercept_, self.alpha_ = coef, intercept, alpha
        self.held_out_mse_ = error
        self.delays_, self.lags_ = delays, delays / self.sfreq
        return self

    def plot(
        self,
        ax: Axes | None = None,
        *,
        channels: Sequence[int] | None = None,
        frequencies: ArrayLike | None = None,
        **style: Any,
    ) -> Figure:
        """Draw receptive fields, each over its own largest weight.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        channels : sequence of int or None, default=None
            From 0. None means the first 12.
        frequencies : array of shape (n_features,) or None, default=None
            In Hz, such as the encoder's ``frequencies_``. None numbers the features.
        **style
            ``cmap``, ``vmin`` and ``vmax``.
        """
        check_is_fitted(self)
        names = [f"Channel {i}" for i in range(self.n_channels_)]
        names = names if self.info_ is None else self.info_.ch_names
        chosen = range(min(_N_PLOTTED, len(names))) if channels is None else channels
        fields = {names[i]: self.coef_[i] for i in chosen}
        return viz.plot_receptive_fields(fields, self.lags_, frequencies, ax=ax, **style)

    def _delays(self, responses: Responses) -> Indices:
        sfreq, tmax = check_positive("sfreq", self.sfreq), self.tmax
        check_choice("padding", self.padding, ("mean", "silence"))
        if responses.epochs is not None and not np.isclose(responses.epochs.sfreq or 0, sfreq):
            raise ValueError(f"sfreq={sfreq:g}, but y is at {responses.epochs.sfreq:g} Hz.")
        if tmax == "auto":
            tmax = 0.2 if responses.are_rates() else 0.6
        first = round(check_number("tmin", self.tmin) * sfreq)
        last = round(check_number("tmax", tmax, self.tmin) * sfreq)
        check_count("The longest delay in steps", max(-first, last), 0, maximum=100_000)
        return np.arange(first, last + 1)

    def _alphas(self) -> Floats | None:
        if self.alphas is None:
            return None
        check_count("The number of alphas", np.size(self.alphas), maximum=1000)
        return np.array([check_number("alphas", alpha, 0) for alpha in np.ravel(self.alphas)])

    def _fit_channels(
        self,
        inputs: list[NDArray[Any]],
        responses: Responses,
        sounds: list[Indices],
        channels: Indices,
        delays: Indices,
        alphas: Floats | None,
        n_folds: int,
    ) -> tuple[Floats, Floats, Floats, Floats]:
        counts = responses.counts[:, channels[0]]
        sounds = [rows[counts[rows] > 0] for rows in sounds if counts[rows].any()]
        n_values = counts @ [x.shape[1] for x in inputs]
        x_mean = counts @ [x.sum(axis=1, dtype=np.float64) for x in inputs] / n_values
        y_sums = [np.nansum(y[:, channels], axis=(0, 2), dtype=float) for y in responses.repeats]
        y_mean = np.sum(y_sums, axis=0) / n_values
        outside = x_mean if self.padding == "mean" else 0 * x_mean
        padded = [_pad(inputs[rows[0]].T - outside, delays) + outside - x_mean for rows in sounds]

        def segment(x: Floats, rows: Indices) -> Segment:
            return Segment(x, responses.average(rows)[channels].T - y_mean, counts[rows].sum())

        if len(sounds) >= n_folds:
            whole = list(map(segment, padded, sounds))
            folds = [whole[k::n_folds] for k in range(n_folds)]
        elif min(map(len, sounds)) >= n_folds:
            parts = [np.array_split(rows, n_folds) for rows in sounds]
            folds = [list(map(segment, padded, fold)) for fold in zip(*parts, strict=True)]
        else:
            folds = _stretches(list(map(segment, padded, sounds)), n_folds)
        weights, offsets, alpha, error = fit_ridge(
            folds, len(delays), alphas, self.padding == "silence"
        )
        return weights[::-1].T, y_mean + offsets - x_mean @ weights.sum(axis=0), alpha, error

    def _respond(self, inputs: list[NDArray[Any]]) -> list[Floats]:
        weights = np.ascontiguousarray(self.coef_.T[::-1])
        firsts, places = find_distinct(inputs)
        responses = []
        for x in (inputs[first] for first in firsts):
            padded, total = _pad(x.T, self.delays_), np.tile(self.intercept_, (x.shape[1], 1))
            for start, at_lag in enumerate(weights):
                total += padded[start : start + len(total)] @ at_lag
            responses.append(total.T)
        return [responses[place] for place in places]

    def _memory(self) -> int:
        return max(0, int(self.delays_[-1])) + 1

    def _fitted_state(self) -> dict[str, Any]:
        """Describe everything that was fitted except the weights, in JSON's types."""
        fitted = {"intercept": self.intercept_, "alpha": self.alpha_, "delays": self.delays_}
        return self._layout_state() | fitted | {"lags": self.lags_}

    def _restore(self, state: dict[str, Any], coef: Floats) -> None:
        """Become the model that `_fitted_state` describes."""
        self.coef_, self.delays_ = coef, np.array(state["delays"], dtype=np.intp)
        self.intercept_, self.alpha_, self.lags_ = (
            np.array(state[name], dtype=float) for name in ("intercept", "alpha", "lags")
        )
        if coef.ndim != 3 or coef.shape[::2] != (len(self.intercept_), len(self.delays_)):
            raise ValueError(f"its header does not describe weights of shape {coef.shape}")
        self._restore_layout(state, coef.shape[1], len(coef))


def _pad(x: NDArray[Any], delays: Indices) -> Floats:
    """Shift (n_times, n_features) into the layout of `Segment.x`, with zeros around it."""
    before, after = max(delays[-1], 0), max(-delays[0], 0)
    padded = np.pad(x.astype(np.float64, copy=False), [(before, after), (0, 0)])
    return padded[before - delays[-1] :][: len(x) + len(delays) - 1]


def _stretches(segments: list[Segment], n_folds: int) -> list[list[Segment]]:
    """Give each fold one stretch of every segment."""
    folds: list[list[Segment]] = [[] for _ in range(n_folds)]
    for x, y, weight in segments:
        edges = np.linspace(0, len(y), n_folds + 1).astype(int)
        for fold, (start, stop) in zip(folds, pairwise(edges), strict=True):
            if stop > start:
                fold.append(Segment(x[start : stop + len(x) - len(y)], y[start:stop], weight))
    return [fold for fold in folds if fold]
