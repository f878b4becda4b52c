"""The sound classifier of Koumura et al. (2019)."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from skorch import NeuralNetClassifier
from torch import Tensor

from skneuro._device import without_torch_threads
from skneuro._types import Device, LabelsLike, RandomState, SoundsLike, Splitter
from skneuro._validation import (
    check_choice,
    check_count,
    check_memory,
    check_positive,
    check_sfreq,
    check_sounds,
)
from skneuro.metrics import mean_recall
from skneuro.models._dilated._architectures import (
    Architecture,
    receptive_field_of,
    resolve_architecture,
)
from skneuro.models._dilated._electrodes import DilatedElectrodes
from skneuro.models._dilated._inference import FramePredictionMixin
from skneuro.models._dilated._labelled_sounds import IGNORED, LabelledSounds
from skneuro.models._dilated._module import DilatedConvNet, count_values
from skneuro.models._dilated._recipes import DILATED_RECIPES, DilatedRecipe
from skneuro.models._dilated._windows import WindowLayout, WindowSampler
from skneuro.models._electrodes import Electrodes
from skneuro.models._skorch._inner_split import StepPatience, best_step, split_for_validation
from skneuro.models._skorch._training import BaseNet, fill_recipe
from skneuro.stimuli import mean_rms

_VALIDATION_BATCHES = 16
_MAX_FRAME_STEP = 256
_MAX_NAME_BYTES = 40_000


class DilatedConvClassifier(FramePredictionMixin, BaseNet, NeuralNetClassifier):
    """Classify raw sound, frame by frame, with a stack of dilated convolutions.

    A frame is one sample. Each training step draws the same number of windows from every class, at
    random non-silent positions. Parameters left at "auto" take the value of `recipe`, shown below
    as (fast, paper).

    Parameters
    ----------
    sfreq : float, default=16000
        Sampling rate of the sounds, in Hz. Probes play their stimuli at this rate.
    architecture : str or sequence of (kernel, dilation), default="pyramid"
        "natural" and "speech" are the paper's best networks, for 44.1 and 16 kHz. "pyramid" has
        10 layers and a receptive field of 6,160 samples, and is the quickest to train.
    n_units : int or None, default=None
        Units per layer. None means 128 for "natural", 64 for "speech" and otherwise 32.
    max_steps : int or "auto", default="auto"
        Training steps per call of `fit` or `partial_fit` (2000, 6750).
    recipe : {"fast", "paper"}, default="fast"
        The named set of values for the parameters that are left at "auto".
    optimizer : torch optimiser class or "auto", default="auto"
        (Adam, `Eve`).
    lr : float or "auto", default="auto"
        Learning rate, or its peak under a schedule (3e-3, 1e-4).
    lr_schedule : {"one_cycle", None, "auto"}, default="auto"
        ("one_cycle", None). A skorch ``LRScheduler`` callback replaces it.
    max_grad_norm : float, None or "auto", default="auto"
        Clip the gradient to this norm (1, None).
    windows_per_class : int, None or "auto", default="auto"
        Per step (None, 4). None means the fewest that make 20 windows in all.
    frames_per_window : int or "auto", default="auto"
        Labelled frames in each window (8, 1). They are up to 256 samples apart.
    gain_db : float or "auto", default="auto"
        Each window gets a random gain of up to this many dB either way (6, 0). Set it to 0 if small
        differences in level tell the classes apart.
    flip_polarity : bool or "auto", default="auto"
        Invert half of the windows (True, False).
    input_rms : float, None or "auto", default="auto"
        One fixed gain brings the training set's mean RMS to this value (0.1, None), so the
        recordings' level does not matter, and differences between sounds are kept.
    label_frame : {"center", "last"}, default="center"
        The sample of its receptive field whose label a frame predicts.
    silence_db : float, None or "auto", default="auto"
        Frames this far below a sound's loudest 50 ms are neither trained on nor scored. "auto"
        means 40 with a label per sound, and None (all count) with a label per frame.
    early_stopping : bool, default=False
        Find the best number of steps on `train_split`, then train afresh on all sounds for that
        many steps.
    patience : int, default=1024
        The search ends after this many steps without a better validation accuracy.
    train_split : float, splitter or None, default=None
        The share of sounds to hold out, in whole groups and by class; or a splitter, whose first
        split is used. Without `early_stopping` it only adds ``valid_loss`` and ``valid_acc`` to
        `history`. None means 0.2 with `early_stopping`, and otherwise no split.
    steps_per_epoch : int, default=32
        Steps per row of `history`, per validation and per ``on_epoch_end`` of callbacks.
    callbacks : list of skorch callbacks or None, default=None
        Run during training, as in skorch.
    warm_start : bool, default=False
        Make `fit` go on from the fitted weights, as `partial_fit` does.
    random_state : int, Generator or None, default=None
        Seeds the initial weights and the training batches.
    device : str, default="auto"
        "auto" means CUDA if there is one, and otherwise the CPU.
    verbose : int, default=0
        1 shows a progress bar, and 2 skorch's table of epochs.
    **prefixed
        skorch's ``optimizer__*``, ``criterion__*`` (of ``CrossEntropyLoss``) and ``callbacks__*``.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The labels, sorted.
    module_ : DilatedConvNet
        The torch module with the fitted weights.
    rms_ : float
        Mean RMS of the training sounds.
    sfreq_ : float
        The rate in Hz that it was fitted at.
    n_steps_ : int
        Steps behind the fitted weights.
    history : skorch History
        A row for each epoch, with its loss.
    search_history_ : skorch History
        With `early_stopping`: the run on the inner split.

    References
    ----------
    - Koumura, Terashima and Furukawa (2019). J Neurosci 39:5517.

    Examples
    --------
    >>> from skneuro.datasets import make_sounds
    >>> sounds = make_sounds(random_state=0)
    >>> net = DilatedConvClassifier(sfreq=sounds.sfreq, n_units=16, max_steps=100, random_state=0)
    >>> net.fit(sounds.data, sounds.target).predict_proba(sounds.data[:2]).shape
    (2, 4)
    """

    classes = None  # skorch's `classes_` then reads `classes_inferred_`
    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True, "classes": None}

    def __init__(
        self,
        sfreq: float = 16_000,
        architecture: str | Sequence[tuple[int, int]] = "pyramid",
        n_units: int | None = None,
        max_steps: int | str = "auto",
        *,
        recipe: str = "fast",
        optimizer: Any = "auto",
        lr: float | str = "auto",
        lr_schedule: str | None = "auto",
        max_grad_norm: float | str | None = "auto",
        windows_per_class: int | str | None = "auto",
        frames_per_window: int | str = "auto",
        gain_db: float | str = "auto",
        flip_polarity: bool | str = "auto",
        input_rms: float | str | None = "auto",
        label_frame: str = "center",
        silence_db: float | str | None = "auto",
        early_stopping: bool = False,
        patience: int = 1024,
        train_split: float | Splitter | None = None,
        steps_per_epoch: int = 32,
        callbacks: Sequence[Any] | None = None,
        warm_start: bool = False,
        random_state: RandomState = None,
        device: Device = "auto",
        verbose: int = 0,
        **prefixed: Any,
    ) -> None:
        self.sfreq = sfreq
        self.architecture = architecture
        self.n_units = n_units
        self.max_steps = max_steps
        self.recipe = recipe
        self.optimizer = optimizer
        self.lr = lr
        self.lr_schedule = lr_schedule
        self.max_grad_norm = max_grad_norm
        self.windows_per_class = windows_per_class
        self.frames_per_window = frames_per_window
        self.gain_db = gain_db
        self.flip_polarity = flip_polarity
        self.input_rms = input_rms
        self.label_frame = label_frame
        self.silence_db = silence_db
        self.early_stopping = early_stopping
        self.patience = patience
        self.train_split = train_split
        self.steps_per_epoch = steps_per_epoch
        self.callbacks = callbacks
        self.warm_start = warm_start
        self.random_state = random_state
        self.device = device
        self.verbose = verbose
        self._store_prefixed(prefixed)

    def fit(self, X: SoundsLike, y: LabelsLike, groups: ArrayLike | None = None) -> Self:
        """Train from fresh weights.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds shorter than the receptive field are padded with silence.
        y : sequence of length n_sounds
            One label per sound, or for each sound an array with one label per sample. Masked
            entries of a ``numpy.ma`` array, and missing ones of a Categorical, are ignored.
        groups : array of shape (n_sounds,) or None, default=None
            Sounds of one group stay on one side of the inner split.

        Returns
        -------
        self
        """
        if self.warm_start and self.initialized_:
            return self.partial_fit(X, y, groups=groups)
        return self._fit(X, y, groups, classes=None, resume=False)

    def partial_fit(
        self,
        X: SoundsLike,
        y: LabelsLike,
        classes: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train for `max_steps` more steps. The first call fixes the classes and the level.

        Parameters
        ----------
        X, y, groups
            As in `fit`.
        classes : array or None, default=None
            All classes, if the first call does not show them all.

        Returns
        -------
        self
        """
        if self.early_stopping:
            raise ValueError("early_stopping retrains from scratch: set it to False to train on.")
        if not self.initialized_:
            return self._fit(X, y, groups, classes, resume=False)
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} differs from the first call's {self.classes_}.")
        return self._fit(X, y, groups, self.classes_, resume=True)

    def electrodes(self, device: Device = "auto") -> Electrodes:
        """Wire up a copy of the fitted network for probes.

        Parameters
        ----------
        device : str, default="auto"
            Where the copy is to run.
        """
        self.check_is_fitted()
        return DilatedElectrodes(self.module_, self.sfreq_, self.rms_, device)

    def resolve_architecture(self) -> tuple[Architecture, int]:
        """Return the layers as (kernel, dilation), and their width, with any preset looked up."""
        return resolve_architecture(self.architecture, self.n_units)

    def _fit(
        self,
        X: SoundsLike,
        y: LabelsLike,
        groups: ArrayLike | None,
        classes: ArrayLike | None,
        resume: bool,
    ) -> Self:
        n_steps = self.resolve_recipe().max_steps
        check_count("steps_per_epoch", self.steps_per_epoch)
        sfreq = self.sfreq_ if resume else check_sfreq(self.sfreq)
        sounds = self._check_input(X) if resume else check_sounds(X, sfreq)
        known = () if classes is None else np.unique(classes)
        data = LabelledSounds.build(sounds, y, sfreq, self.silence_db, known)
        _check_classes(data, known)
        if groups is not None and np.shape(groups) != (len(data),):
            raise ValueError(f"X has {len(data)} sounds, but groups has shape {np.shape(groups)}.")
        train, valid = self._split(data, groups)
        with self._kept_on_error(resume):
            if not resume:
                self._forget()
                self.sfreq_, self.classes_inferred_ = sfreq, data.classes
                self._start_afresh(train)
            if self.early_stopping and n_steps:
                self.callbacks_.append(
                    ("patience", StepPatience(check_count("patience", self.patience)))
                )
                self._train_on(train, n_steps, valid)
                self.search_history_ = self._epoch_history()
                train, valid, n_steps = data, None, best_step(self.history)
                self._start_afresh(train)
            self._train_on(train, n_steps, valid)
        return self

    def _split(self, data: LabelledSounds, groups: ArrayLike | None) -> tuple[LabelledSounds, Any]:
        train_split = self.train_split or (0.2 if self.early_stopping else None)
        if train_split is None:
            return data, None
        train, valid = split_for_validation(train_split, data.counts > 0, groups, self.random_state)
        return data.subset(train.tolist()), data.subset(valid.tolist())

    def _start_afresh(self, data: LabelledSounds) -> None:
        self.rms_ = mean_rms(data.X)
        if self.rms_ == 0:
            raise ValueError("Every sound in X is all silence.")
        self.initialize()

    def _train_on(self, data: LabelledSounds, n_steps: int, valid: LabelledSounds | None) -> None:
        recipe = self.resolve_recipe()
        sampler = WindowSampler(
            data,
            self._layout(),
            self.rng_,
            windows_per_class=recipe.windows_per_class,
            gain_db=recipe.gain_db,
            flip_polarity=recipe.flip_polarity,
        )
        self._train(data, sampler.epochs(n_steps, self.steps_per_epoch), n_steps, valid)

    def run_single_epoch(self, *args: Any, **kwargs: Any) -> None:
        """Run skorch's loop over an epoch's batches."""
        with without_torch_threads():
            super().run_single_epoch(*args, **kwargs)

    def _validate_epoch(self, dataset_valid: LabelledSounds) -> None:
        # The same seed every time, so that epochs are compared on the same windows.
        rng = np.random.default_rng(0)
        sampler = WindowSampler(dataset_valid, self._layout(), rng, windows_per_class=None)
        counts = np.zeros((2, len(self.classes_)))

        def step(batch: tuple[Tensor, Tensor]) -> dict[str, Any]:
            result = self.validation_step(batch)
            true, predicted = batch[1].numpy(), result["y_pred"].argmax(dim=1).cpu().numpy()
            for row, frames in enumerate([true == predicted, true != IGNORED]):
                counts[row] += np.bincount(true[frames], minlength=counts.shape[1])
            return result

        batches = (sampler.draw() for _ in range(_VALIDATION_BATCHES))
        self.run_single_epoch(batches, False, "valid", step)
        accuracy = mean_recall(*counts)
        earlier = [epoch.get("valid_acc", 0) for epoch in self.history.to_list()[:-1]]
        self.history.record("valid_acc", accuracy)
        self.history.record("valid_acc_best", accuracy > max(earlier, default=-1))

    def _layout(self) -> WindowLayout:
        span = self.module_.receptive_field
        # A power of two divides the dilations of a pyramid. Frames span about a third of the field.
        frame_step = min(_MAX_FRAME_STEP, 2 ** max(0, span.bit_length() - 5))
        return WindowLayout(span, self.delay_, self.resolve_recipe().frames_per_window, frame_step)

    def infer(self, x: Any, **kwargs: Any) -> Tensor:
        """Compute the logits of a batch of windows, shape (n_windows, n_classes, n_frames)."""
        return super().infer(x, frame_step=self._layout().frame_step, **kwargs)

    def get_loss(
        self, y_pred: Tensor, y_true: Tensor, X: SoundsLike | None = None, training: bool = False
    ) -> Any:
        """Average the cross-entropy within each class, then over the classes, as `score` does."""
        codes = y_true.to(y_pred.device)
        counted = codes != IGNORED
        present = codes.clamp(min=0)
        counts = y_pred.new_zeros(y_pred.shape[1])
        counts.index_add_(0, present.ravel(), counted.ravel().to(counts))
        weights = counted / counts[present].clamp(min=1)
        return (self.criterion_(y_pred, codes) * weights).sum() / weights.sum()

    def resolve_recipe(self) -> DilatedRecipe:
        """Return the training settings, with those left at "auto" taken from the recipe."""
        return fill_recipe(DILATED_RECIPES, self.__dict__)

    def _build_module(self) -> DilatedConvNet:
        if not hasattr(self, "rms_"):
            raise ValueError("The network's classes and level come from the data: call fit(X, y).")
        layers, n_units = self.resolve_architecture()
        n_weights = n_units**2 * sum(kernel for kernel, _ in layers[1:])
        n_activations = 20 * n_units * (receptive_field_of(layers) - 1)
        size = 16 * n_weights + 8 * n_activations * bool(self.resolve_recipe().max_steps)
        check_memory(size, "This network", "Give it fewer units, or a shorter receptive field.")
        gain = (self.resolve_recipe().input_rms or self.rms_) / self.rms_
        module = DilatedConvNet(layers, n_units, len(self.classes_), gain, self.rng_)
        centred = check_choice("label_frame", self.label_frame, ("center", "last")) == "center"
        self.delay_ = module.receptive_field // 2 if centred else 0
        return module

    def _build_criterion(self, **params: Any) -> torch.nn.Module:
        return torch.nn.CrossEntropyLoss(reduction="none", **params)

    def _fitted_state(self) -> dict[str, Any]:
        """Describe everything that was fitted except the weights, in JSON's types."""
        return {
            "architecture": self.module_.architecture,
            "n_units": self.module_.n_units,
            "gain": float(self.module_.gain),
            "classes": self.classes_.tolist(),
            "classes_dtype": self.classes_.dtype.str,
            "sfreq": self.sfreq_,
            "rms": self.rms_,
            "delay": self.delay_,
        }

    @staticmethod
    def _count_values(state: dict[str, Any]) -> int:
        """Count the weights of the network that `_fitted_state` describes."""
        layers, n_units = resolve_architecture(state["architecture"], state["n_units"])
        return count_values(layers, n_units, len(state["classes"]))

    def _restore(self, state: dict[str, Any]) -> None:
        """Become the network that `_fitted_state` describes, with fresh weights."""
        layers, n_units = resolve_architecture(state["architecture"], state["n_units"])
        dtype = np.dtype(state["classes_dtype"])
        check_count("The size of a class name", dtype.itemsize, 0, maximum=_MAX_NAME_BYTES)
        self.classes_inferred_ = np.array(state["classes"], dtype=dtype)
        self.sfreq_, self.rms_ = check_sfreq(state["sfreq"]), check_positive("rms", state["rms"])
        self.delay_ = check_count("delay", state["delay"], 0, maximum=receptive_field_of(layers))
        self._seed()
        self._adopt(DilatedConvNet(layers, n_units, len(self.classes_), state["gain"], self.rng_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = True  # sounds may have any length, so there is no n_features_in_
        tags.input_tags.three_d_array = True
        tags.classifier_tags.poor_score = True
        return tags


def _check_classes(data: LabelledSounds, known: Any) -> None:
    if len(known) and len(data.classes) > len(known):
        raise ValueError(
            f"y has labels that are not among the classes {known.tolist()}: "
            f"{data.classes[len(known) :].tolist()}. Pass them all as `classes` in the first call."
        )
    if len(data.classes) < 2:
        raise ValueError(
            f"y has only one class, {data.classes.tolist()}. A classifier needs at least 2 classes."
        )
    codes = np.flatnonzero(data.counts.any(axis=0))
    if len(codes) < (1 if len(known) else len(data.classes)):
        raise ValueError(
            f"Every frame of {np.delete(data.classes, codes).tolist()} is silent or masked. Remove "
            "those labels, or count silent frames with silence_db=None."
        )
