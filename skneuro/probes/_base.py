"""What all probes share: wrapping a model, choosing units, and giving their responses."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from joblib import delayed, effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from skneuro._progress import progress_bar
from skneuro._seeds import draw_seed
from skneuro._types import Device, LabelsLike, Layers, Mask, RandomState, Singles, Sound, SoundsLike
from skneuro._validation import check_memory
from skneuro.cluster import parallel, sharing_data
from skneuro.models import Recordable
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._listeners import Pooled
from skneuro.probes._recording._networks import find_encoder
from skneuro.probes._recording._noise import N_REPEATS, seeded_noise
from skneuro.probes._recording._preparation import Preparation
from skneuro.probes._recording._unwrapping import prepare_model, unwrap
from skneuro.probes._unit_index import find_layer

# Which units to keep: by the values of some columns, or by a function of the whole table.
Selection: TypeAlias = Mapping[str, Any] | Callable[[pd.DataFrame], ArrayLike] | None


class BaseProbe(TransformerMixin, BaseEstimator):
    """Play stimuli to a model, and measure each unit. Every probe is a subclass.

    A subclass writes `measure`. It then takes every kind of model, trains it if it is given labels,
    and works in a Pipeline. One with parameters of its own lists these too in its ``__init__``.

    Parameters
    ----------
    model : estimator, torch.nn.Module, function or ForeignModel
        The model to measure.
    layers : sequence or None, default=None
        Layer numbers from 1, or None for all. For a torch module, names of its submodules.
    select : mapping, callable or None, default=None
        The units that `transform` keeps; see `ModulationProbe`.
    sfreq, rms : float or None, default=None
        Sampling rate in Hz and usual level of a torch module's input. Our models know their own.
    random_state : int, Generator or None, default=0
        Seeds the stimuli, and a model's own noise.
    n_jobs : int or None, default=None
        Processes to share the stimuli among. One process already uses every core.
    device : str, default="auto"
        Where the model runs. "auto" means CUDA if there is one, and otherwise the CPU.

    Attributes
    ----------
    units_ : DataFrame
        The table that `measure` returned.
    layers_ : DataFrame
        Each layer's name, width, frame rate in Hz, and delay in seconds.
    model_ : estimator, module or function
        The model that was measured.
    preparation_ : Preparation
        Its private copy, through which it is played to.
    seed_ : int
        Drawn from `random_state`, for the stimuli.
    """

    pooling: str | None = "mean"
    _columns: tuple[str, ...] = ()  # of `units_`; naming them lets a bad `select` be refused early
    _plays_sounds = True

    def __init__(
        self,
        model: Model,
        layers: Layers = None,
        select: Selection = None,
        sfreq: float | None = None,
        rms: float | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        device: Device = "auto",
    ) -> None:
        self.model = model
        self.layers = layers
        self.select = select
        self.sfreq = sfreq
        self.rms = rms
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def check_params(self, sfreq: float | None) -> None:
        """Refuse bad settings, before any time is spent on training.

        Parameters
        ----------
        sfreq : float or None
            The model's rate in Hz, if it is known yet.
        """

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        """Run the experiment.

        Parameters
        ----------
        preparation : Preparation
            The model, ready to be played sounds.

        Returns
        -------
        units : DataFrame
            One row per unit, with "layer", "unit" and whatever was measured.
        """
        raise NotImplementedError

    def fit(
        self, X: SoundsLike | None = None, y: LabelsLike | None = None, **fit_params: Any
    ) -> Self:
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
        front_end, net = unwrap(self.model)
        is_ours, listener = isinstance(net, Recordable), find_encoder(front_end) or net
        self.check_params(self.sfreq or (getattr(listener, "sfreq", None) if is_ours else None))
        self._check_select(self.select)
        model = self.model
        if (
            y is not None
            and is_ours
            and hasattr(net, "fit")
            and not isinstance(model, FrozenEstimator)
        ):
            if get_config()["enable_metadata_routing"]:
                fit_params = process_routing(self, "fit", **fit_params).model.fit
            model = clone(model).fit(X, y, **fit_params)
        self.seed_ = draw_seed(self.random_state)
        with seeded_noise([self.seed_]):
            preparation = prepare_model(model, self.layers, self.sfreq, self.rms, self.device)
        if X is not None and model is self.model:
            preparation.prepare(X)
        if self._plays_sounds:
            self.check_params(preparation.require_sound_input().require_time_axes().sfreq)
            with seeded_noise([self.seed_], preparation.own_generators()):
                preparation.examine()
        units = self.measure(preparation)
        self.model_, self.preparation_, self.units_ = model, preparation, units
        self.layers_ = preparation.describe()
        return self

    def transform(self, X: SoundsLike) -> Any:
        """Record the activations that each sound evokes in the selected units.

        For a dilated network, silence precedes each sound, and an activation is the response to the
        sound up to that sample. Other models give exactly their own forward pass.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.

        Returns
        -------
        responses : array of shape (n_sounds, n_selected_units)
            With ``pooling=None``, (n_sounds, n_selected_units, n_times), on the frames of the
            fastest selected layer; slower layers hold their values. If the sounds differ in length,
            those come as a list.
        """
        support = self.get_support()
        if not support.any():
            raise ValueError(
                f"select={self.select!r} keeps none of the {len(support)} units. "
                "See units_ for the values that occur."
            )
        sounds = self.preparation_.prepare(X)
        if (n_steps := self._count_steps(sounds, support)) is not None:
            n_bytes = 4 * support.sum() * (sum(n_steps) + 2 * max(n_steps))
            check_memory(
                n_bytes,
                "Recording time courses",
                "Pool, or keep fewer units with layers or select.",
            )
        is_even = n_steps is None or len({sound.shape[-1] for sound in sounds}) == 1
        responses: Any = None if is_even else [None] * len(sounds)
        for row, response in self._record(sounds, support):
            if responses is None:
                responses = np.empty((len(sounds), *response.shape), dtype=np.float32)
            responses[row] = response
        return responses

    def _count_steps(self, sounds: Sequence[Sound], support: Mask) -> list[float] | None:
        """Estimate the length of each sound's recording. None means that they are pooled."""
        if self.pooling is not None:
            return None
        hops = self.preparation_.hops[support].astype(float)
        return [sound.shape[-1] / hops.min(initial=np.inf, where=hops > 0) for sound in sounds]

    def _listener(self, sound: Sound, support: Mask) -> Callable[[Preparation], Any] | None:
        """Say how to reduce the response to a sound. None keeps every frame."""
        return None if self.pooling is None else partial(Pooled, keep=support, pooling=self.pooling)

    def _record(self, sounds: Sequence[Sound], support: Mask) -> Iterator[tuple[int, Singles]]:
        """Yield each sound's index and its recording, in any order."""
        # A model's noise depends on the sounds, so that a test set never gets a training set's.
        stage = 0
        if not self.preparation_.only_follows_sound:
            for sound in sounds:
                stage = zlib.crc32(np.ascontiguousarray(sound).data, stage)
        batches = self.preparation_.batches(sounds)
        trials = []
        for rows in batches:
            batch = [sounds[row] for row in rows]
            trials.append((_record, (batch, support, [self._listener(s, support) for s in batch])))
        recordings = self.run_trials(self.preparation_, trials, stage=stage)
        for rows, responses in zip(batches, recordings, strict=True):
            yield from zip(rows, responses, strict=True)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "units_")

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        """Return the mask, or the indices, of the rows of ``units_`` that `select` keeps.

        Parameters
        ----------
        indices : bool, default=False
            Return the rows' numbers in place of a mask.
        """
        keep = self._matching(self.select)
        return np.flatnonzero(keep) if indices else keep

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name the selected units, as in "layer3_unit0", or "conv1_unit0" in a named layer.

        Parameters
        ----------
        input_features : None, default=None
            Not used; it is there for scikit-learn's interface.
        """
        support = self.get_support()
        kept = self.units_.loc[support, ["layer", "unit"]].to_numpy()
        prefix = "" if isinstance(self.units_["layer"].iloc[0], str) else "layer"
        return np.array([f"{prefix}{layer}_unit{unit}" for layer, unit in kept], dtype=object)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the metadata of `fit` to the model."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return MetadataRouter(owner=self).add(model=self.model, method_mapping=mapping)

    def run_trials(
        self, preparation: Preparation, trials: Sequence[Any], verbose: int = 0, stage: int = 0
    ) -> Iterable[Any]:
        """Run trials, side by side where that pays, and yield their results in order.

        Parameters
        ----------
        preparation : Preparation
            The model.
        trials : sequence of (function, arguments)
            Each is called as ``function(preparation, *arguments)``, with fresh seeded noise.
        verbose : int, default=0
            1 shows a progress bar.
        stage : int, default=0
            Each call within one experiment needs its own, or a model's noise would repeat.
        """
        calls = [(*trial, [self.seed_, stage, index]) for index, trial in enumerate(trials, 1)]
        with sharing_data():
            if effective_n_jobs(self.n_jobs) == 1:
                results = preparation.map(lambda call: _run_trial(preparation, *call), calls)
            else:
                results = parallel(self.n_jobs, return_as="generator")(
                    delayed(_run_trial)(preparation, *call) for call in calls
                )
            yield from progress_bar(results, "Probing", len(trials), verbose=verbose, unit="sound")

    def _repeat(
        self, preparation: Preparation, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        """Run one trial many times on a noisy preparation, and stack the results."""
        trials = [(function, arguments)] * N_REPEATS
        return np.array(list(self.run_trials(preparation, trials, stage=2**32)))

    def _matching(self, select: Selection) -> Mask:
        check_is_fitted(self)
        self._check_select(select)
        if callable(select):
            return np.asarray(select(self.units_), dtype=bool)
        keep = np.ones(len(self.units_), dtype=bool)
        for name, wanted in (select or {}).items():
            column = self.units_[name]
            values = [wanted] if np.isscalar(wanted) else wanted
            if name == "layer" and not callable(wanted):
                values = [find_layer(column, value) for value in values]
            keep &= np.asarray(wanted(column) if callable(wanted) else column.isin(values), bool)
        return keep

    def _check_select(self, select: Selection) -> None:
        if select is None or callable(select):
            return
        columns = list(self._columns or vars(self).get("units_", select))
        if not isinstance(select, Mapping) or not set(select) <= set(columns):
            raise ValueError(
                f"select must map some of the columns {columns} to the values to keep; "
                f"got {select!r}."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = True  # sounds may have any length, so there is no n_features_in_
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _run_trial(
    preparation: Preparation,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    key: list[int],
) -> Any:
    if preparation.only_follows_sound:  # it may run in threads, which cannot share a generator
        return function(preparation, *arguments)
    with seeded_noise(key, preparation.own_generators()):
        return function(preparation, *arguments)


def _record(
    preparation: Preparation, sounds: list[Sound], support: Mask, reductions: list[Any]
) -> list[Singles]:
    if reductions[0] is None:
        return [preparation.traces(sound, support, as_rates=False)[1] for sound in sounds]
    listeners = [reduction(preparation) for reduction in reductions]
    preparation.play_each(sounds, listeners)
    return [listener.result().astype(np.float32, copy=False) for listener in listeners]
