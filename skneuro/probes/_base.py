"""What all probes share: wrapping a model, choosing units, and giving their responses."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import delayed, effective_n_jobs
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from skneuro._validation import RandomState, Sound, check_memory
from skneuro.cluster import parallel, sharing_data
from skneuro.probes._noise import N_REPEATS, seeded_noise
from skneuro.probes._subject import Subject
from skneuro.probes._subjects import OURS, make_subject, require_sound_input, unwrap


class BaseProbe(TransformerMixin, BaseEstimator):
    """To a model's units what `SelectFromModel` is to features.

    A subclass names the `_columns` of its table of units, and fills that table in `_measure`.
    """

    pooling: str | None = "mean"
    _columns: tuple[str, ...]
    random_state: RandomState
    _plays_sounds = True

    def __init__(
        self,
        model: Any,
        layers: Any,
        select: Any,
        sfreq: float | None,
        rms: float | None,
        n_jobs: int | None,
        device: Any,
    ) -> None:
        self.model = model
        self.layers = layers
        self.select = select
        self.sfreq = sfreq
        self.rms = rms
        self.n_jobs = n_jobs
        self.device = device

    def _check_params(self, sfreq: float | None) -> None:
        """Refuse bad settings before any time is spent on training."""

    def _measure(self, subject: Subject) -> pd.DataFrame:
        raise NotImplementedError

    def fit(self, X: Any = None, y: Any = None, **fit_params: Any) -> Self:
        """Measure the model: as it stands, or after training a clone of it on `X` and `y`.

        Parameters
        ----------
        X, y : sounds and labels, or None
            Without `y`, nothing is trained. Nor is a `FrozenEstimator` or a foreign model.
        **fit_params
            Passed to the model's ``fit``, for example ``groups``.

        Returns
        -------
        self
        """
        net = unwrap(self.model)[1]
        self._check_params(
            self.sfreq or (net.sfreq if isinstance(net, OURS) and hasattr(net, "sfreq") else None)
        )
        self._check_select(self.select)
        model = self.model
        if y is not None and isinstance(net, OURS) and not isinstance(model, FrozenEstimator):
            if get_config()["enable_metadata_routing"]:
                fit_params = process_routing(self, "fit", **fit_params).model.fit
            model = clone(model).fit(X, y, **fit_params)
        self._seed = int(np.random.default_rng(self.random_state).integers(2**63))
        with seeded_noise([self._seed]):
            subject = make_subject(model, self.layers, self.sfreq, self.rms, self.device)
        if X is not None and model is self.model:
            subject.prepare(X)
        if self._plays_sounds:
            self._check_params(require_sound_input(subject).sfreq)
            with seeded_noise([self._seed], subject.own_generators()):
                subject.examine()
        units = self._measure(subject)
        self.model_, self.subject_, self.units_ = model, subject, units
        self.layers_ = subject.describe()
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Record the activations that each sound evokes in the selected units.

        For a dilated network, silence precedes each sound, and an activation is the response to the
        sound up to that sample. Other models give exactly their own forward pass.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays

        Returns
        -------
        responses : array of shape (n_sounds, n_selected_units)
            With ``pooling=None``, (n_sounds, n_selected_units, n_times), on the frames of the
            fastest selected layer; slower layers hold their values.
        """
        support = self.get_support()
        if not support.any():
            raise ValueError(
                f"select={self.select!r} keeps none of the {len(support)} units. "
                "See units_ for the values that occur."
            )
        sounds = self.subject_.prepare(X)
        lengths = sorted({sound.shape[-1] for sound in sounds})
        if self.pooling is None and len(lengths) > 1:
            raise ValueError(
                f"pooling=None needs sounds of one length, but X has from {lengths[0]} to "
                f"{lengths[-1]} samples. Pad them, or transform them one by one."
            )
        if self.pooling is None:
            n_values = (
                (len(sounds) + 2) * support.sum() * lengths[0] / self.subject_.hops[support].min()
            )
            check_memory(
                4 * n_values, "pooling=None", "Pool, or keep fewer units with layers or select."
            )
        # A model's noise depends on the sounds, so that a test set never gets a training set's.
        stage = 0
        if not self.subject_.only_follows_sound:
            for sound in sounds:
                stage = zlib.crc32(np.ascontiguousarray(sound).data, stage)
        trials = [(_record, (sound, support, self.pooling)) for sound in sounds]
        recordings = self._run_trials(self.subject_, trials, 0, stage)
        for row, response in enumerate(recordings):
            if row == 0:
                responses = np.empty((len(sounds), *response.shape), dtype=np.float32)
            responses[row] = response
        return responses

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        """Give the mask, or the indices, of the rows of ``units_`` that `select` keeps."""
        keep = self._matching(self.select)
        return np.flatnonzero(keep) if indices else keep

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the selected units, as in "layer3_unit0"."""
        support = self.get_support()
        kept = self.units_.loc[support, ["layer", "unit"]].to_numpy()
        return np.array([f"layer{layer}_unit{unit}" for layer, unit in kept], dtype=object)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the metadata of `fit` to the model."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return MetadataRouter(owner=self).add(model=self.model, method_mapping=mapping)

    def _run_trials(
        self, subject: Subject, trials: Sequence[Any], verbose: int, stage: int = 0
    ) -> Iterable[Any]:
        """Yield ``function(subject, *arguments)`` for each trial, in order.

        Each call within one experiment needs its own `stage`, or a model's noise would repeat.
        """
        calls = [(*trial, [self._seed, stage, index]) for index, trial in enumerate(trials, 1)]
        with sharing_data():
            if effective_n_jobs(self.n_jobs) == 1:
                results = subject.map(lambda call: _run_trial(subject, *call), calls)
            else:
                results = parallel(self.n_jobs, return_as="generator")(
                    delayed(_run_trial)(subject, *call) for call in calls
                )
            yield from tqdm(results, "Probing", len(trials), unit="sound", disable=not verbose)

    def _repeat(self, subject: Subject, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run one trial many times on a noisy subject, and stack the results."""
        trials = [(function, arguments)] * N_REPEATS
        return np.array(list(self._run_trials(subject, trials, 0, stage=2**32)))

    def _matching(self, select: Any) -> NDArray[np.bool_]:
        check_is_fitted(self)
        self._check_select(select)
        if callable(select):
            return np.asarray(select(self.units_), dtype=bool)
        keep = np.ones(len(self.units_), dtype=bool)
        for name, wanted in (select or {}).items():
            column = self.units_[name]
            values = [wanted] if np.isscalar(wanted) else wanted
            keep &= np.asarray(wanted(column) if callable(wanted) else column.isin(values), bool)
        return keep

    def _check_select(self, select: Any) -> None:
        if select is None or callable(select):
            return
        if not isinstance(select, Mapping) or not set(select) <= set(self._columns):
            raise ValueError(
                f"select must map some of the columns {list(self._columns)} to the values to keep; "
                f"got {select!r}."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = True  # sounds may have any length, so there is no n_features_in_
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _run_trial(
    subject: Subject, function: Callable[..., Any], arguments: tuple[Any, ...], key: list[int]
) -> Any:
    if subject.only_follows_sound:  # it may run in threads, which cannot share a generator
        return function(subject, *arguments)
    with seeded_noise(key, subject.own_generators()):
        return function(subject, *arguments)


def _record(subject: Subject, sound: Sound, support: NDArray[np.bool_], pooling: str | None) -> Any:
    if pooling is None:
        return subject.traces(sound, support, as_rates=False)[1]
    return subject.pooled(sound, pooling)[support]
