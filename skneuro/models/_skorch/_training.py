"""The training loop that all models share: skorch's, made repeatable and loud about failure."""

import copy
import math
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import clone
from skorch.callbacks import (
    Callback,
    EarlyStopping,
    EpochTimer,
    LRScheduler,
    PassthroughScoring,
    PrintLog,
)

from skneuro._device import resolve_device
from skneuro._progress import is_watched, progress_bar
from skneuro._seeds import draw_seed
from skneuro._types import RandomState
from skneuro._validation import check_choice, check_positive
from skneuro.models._skorch._base import ScikitLearnNet

_WARM_UP = 0.15  # share of a one-cycle schedule over which the rate rises


@dataclass(frozen=True)
class Optimization:
    """How gradients become steps."""

    optimizer: Any
    lr: float
    lr_schedule: str | None
    max_grad_norm: float | None

    def __post_init__(self) -> None:
        if not callable(self.optimizer):
            raise TypeError(
                f"optimizer must be a class, such as torch.optim.Adam or Eve; "
                f"got {self.optimizer!r}."
            )
        check_positive("lr", self.lr)
        check_choice("lr_schedule", self.lr_schedule, ("one_cycle", None))
        if self.max_grad_norm is not None:
            check_positive("max_grad_norm", self.max_grad_norm)


def fill_recipe(recipes: dict[str, Any], params: dict[str, Any]) -> Any:
    """Take ``params["recipe"]``, and override it with the parameters that are not "auto"."""
    recipe = recipes[check_choice("recipe", params["recipe"], recipes)]
    given = {field.name: params[field.name] for field in fields(recipe)}
    return replace(recipe, **{name: value for name, value in given.items() if value != "auto"})


class StopTraining(Exception):
    """Raise this in a callback to end training normally."""


class BaseNet(ScikitLearnNet):
    """A net that builds itself from its current parameters and trains on whole batches.

    A subclass supplies `resolve_recipe`, `_build_module`, `_build_criterion` and `get_loss`. Its
    ``fit`` validates the data, calls `initialize`, and hands batches to `_train`.
    """

    module_: Any
    verbose: int
    random_state: Any

    def resolve_recipe(self) -> Optimization:
        """Return the training settings, with those left at "auto" taken from the recipe."""
        raise NotImplementedError

    def _adam_params(self) -> dict[str, Any]:
        return {}

    def _build_module(self) -> torch.nn.Module:
        raise NotImplementedError

    def _build_criterion(self, **params: Any) -> torch.nn.Module:
        raise NotImplementedError

    def get_default_callbacks(self) -> list[tuple[str, Callback]]:
        """List the callbacks that skorch adds to the user's."""
        return [
            ("epoch_timer", EpochTimer()),
            ("train_loss", PassthroughScoring(name="train_loss", on_train=True)),
            ("valid_loss", PassthroughScoring(name="valid_loss")),
            ("print_log", PrintLog(sink=_print_row if self.verbose > 1 else _discard)),
        ]

    def initialize(self) -> Self:
        """Build fresh weights, optimiser, callbacks and history from the current parameters."""
        self._seed()
        self._adopt(self._build_module())
        return self

    def untrained(self, random_state: RandomState = None) -> Self:
        """Make a twin with fresh weights and the same shape and scaling, ready to probe.

        Parameters
        ----------
        random_state : int, Generator or None, default=None
            This model's own seed gives the weights that its training started from.

        Returns
        -------
        twin : fitted estimator of the same class
        """
        self.check_is_fitted()
        twin = clone(self).set_params(random_state=random_state)
        twin._restore(self._fitted_state())
        return twin

    def _seed(self) -> None:
        # A generator of its own: one that the user passed in may be shared with other threads.
        self.rng_ = np.random.default_rng(draw_seed(self.random_state))

    def _adopt(self, module: torch.nn.Module) -> None:
        self._check_param_names()
        self.resolve_recipe()  # which checks it
        device = resolve_device(self.device)
        self.module_ = module.to(device)
        self.criterion_ = self._build_criterion(**self.get_params_for("criterion")).to(device)
        self.__dict__.pop("optimizer_", None)
        self.initialize_callbacks()
        self.history_ = None  # a new list: the user may hold on to the last one
        self.initialize_history()
        self.n_steps_ = 0
        self.initialized_ = True

    @cached_property
    def optimizer_(self) -> Any:
        """The optimiser. It is built on first use, since torch then imports its whole compiler."""
        weights, optimization = self.module_.named_parameters(), self.resolve_recipe()
        groups, params = self.get_params_for_optimizer("optimizer", weights)
        params["lr"] = getattr(self, "optimizer__lr", optimization.lr)
        if optimization.optimizer in (torch.optim.Adam, torch.optim.AdamW):
            # One kernel for all weights: on small networks the update otherwise rivals the pass.
            params = {"fused": not params.get("foreach")} | self._adam_params() | params
        return optimization.optimizer(*groups, **params)

    @contextmanager
    def _kept_on_error(self, resume: bool) -> Iterator[None]:
        """Let a `fit` or `partial_fit` that fails leave the estimator as it was.

        After Ctrl-C the half-trained weights stay, for `partial_fit` to go on from.
        """
        before = dict(self.__dict__)
        if resume:  # training on changes these in place
            before.update(copy.deepcopy(self._torch_parts() | {"rng_": self.rng_}))
            before["history_"] = copy.copy(self.history_)
        try:
            yield
        except Exception:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _train(
        self,
        dataset_train: Any,
        epochs: Iterable[Iterable[Any]],
        n_steps: int,
        dataset_valid: Any = None,
    ) -> None:
        """Run skorch's epoch loop over `epochs`, which hold `n_steps` batches in all."""
        self._move_to(resolve_device(self.device))
        self.optimizer_.zero_grad()
        datasets = {"dataset_train": dataset_train, "dataset_valid": dataset_valid}
        optimization = self.resolve_recipe()
        one_cycle = optimization.lr_schedule == "one_cycle" and not any(
            isinstance(callback, LRScheduler) for _, callback in self.callbacks_
        )
        first_step = self.n_steps_

        def train_step(batch: Any) -> dict[str, Any]:
            progress = (self.n_steps_ - first_step + 0.5) / n_steps
            with self._scaled_lr(_one_cycle(progress) if one_cycle else 1.0):
                step = self.train_step(batch, max_grad_norm=optimization.max_grad_norm)
            self.n_steps_ += 1
            bar.update()
            return step

        self.notify("on_train_begin", X=dataset_train.X, y=dataset_train.y)
        bar = progress_bar(None, "Training", n_steps, verbose=self.verbose == 1, unit="step")
        try:
            with bar, torch.enable_grad():
                for batches in epochs:
                    self.notify("on_epoch_begin", **datasets)
                    self.run_single_epoch(batches, True, "train", train_step)
                    self.history.record("step", self.n_steps_)
                    if dataset_valid is not None:
                        self._validate_epoch(dataset_valid)
                    self.notify("on_epoch_end", **datasets)
                    bar.set_postfix(loss=self.history[-1].get("train_loss"), refresh=False)
        except StopTraining:
            pass
        except KeyboardInterrupt:
            # skorch's EarlyStopping stops by raising this. Any other interrupt is the user's.
            if not any(_has_stopped(callback) for _, callback in self.callbacks_):
                raise
        finally:
            self.optimizer_.zero_grad()
            self.module_.eval()
        # The loss that follows the last step is never computed, so its weights are checked here.
        self._check_finite("a weight", sum(p.detach().sum() for p in self.module_.parameters()))
        self.notify("on_train_end", X=dataset_train.X, y=dataset_train.y)

    def _validate_epoch(self, dataset_valid: Any) -> None:
        raise NotImplementedError

    def train_step_single(self, batch: Any, max_grad_norm: float | None = None) -> dict[str, Any]:
        """Compute the loss and clipped gradients, and stop before NaN can reach the weights."""
        step = super().train_step_single(batch)
        self._check_finite("the loss", step["loss"])
        norm = torch.nn.utils.clip_grad_norm_(self.module_.parameters(), max_grad_norm or math.inf)
        self._check_finite("the gradient", norm)
        return step

    def _check_finite(self, what: str, value: Any) -> None:
        if not math.isfinite(value.item()):
            raise ValueError(
                f"Training diverged at step {self.n_steps_ + 1}: {what} is {value.item()}. "
                "Lower lr, or set max_grad_norm."
            )

    @contextmanager
    def _scaled_lr(self, factor: float) -> Iterator[None]:
        """Apply the schedule to one step only, so that each group keeps the rate it was given."""
        groups = self.optimizer_.param_groups
        rates = [group["lr"] for group in groups]
        for group in groups:
            group["lr"] = group["lr"] * factor
        try:
            yield
        finally:
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate


def _one_cycle(progress: float) -> float:
    """Rise from 0.04 to 1 along a half cosine, then fall to 0 along another."""
    if progress < _WARM_UP:
        return 0.04 + 0.96 * math.sin(math.pi / 2 * progress / _WARM_UP) ** 2
    return math.cos(math.pi / 2 * (progress - _WARM_UP) / (1 - _WARM_UP)) ** 2


def _has_stopped(callback: Callback) -> bool:
    return isinstance(callback, EarlyStopping) and callback.misses_ == callback.patience


def _print_row(text: str) -> None:
    """Print a row of skorch's table, without its colour codes if it goes to a pipe or a log."""
    print(text if is_watched(sys.stdout) else re.sub(r"\x1b\[\d+m", "", text), flush=True)


def _discard(text: str) -> None:
    pass
