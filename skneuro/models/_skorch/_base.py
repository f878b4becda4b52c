"""skorch's `NeuralNet` with scikit-learn's semantics: the base of every model here."""

import copy
import inspect
import warnings
from typing import Any, ClassVar, Self

import torch
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from skorch import NeuralNet
from skorch.history import History
from skorch.setter import optimizer_setter

from skneuro._device import MissingDeviceError, resolve_device

_PREFIXES = ("optimizer__", "criterion__", "callbacks__")


class ScikitLearnNet(NeuralNet):
    """Parameters, fitted state, devices and pickling, as scikit-learn users expect them.

    Parameters are the named arguments of ``__init__`` plus skorch's ``optimizer__*``,
    ``criterion__*`` and ``callbacks__*``. Setting one never builds or discards weights.
    """

    # What NeuralNet.__init__ would store on the instance, where it would count as parameters.
    initialized_ = False
    history_: Any = None
    compile = False
    torch_load_kwargs = None
    use_caching = False  # scoring callbacks call `predict`, which works on whole inputs
    prefixes_: ClassVar = ["module", "criterion", "optimizer", "callbacks"]
    # skorch's training step reads these three private lists. Its version is pinned for their sake.
    _modules: ClassVar = ["module"]
    _criteria: ClassVar = ["criterion"]
    _optimizers: ClassVar = ["optimizer"]

    device: Any

    # skorch replaces these; scikit-learn's own follow the signature.
    __repr__ = BaseEstimator.__repr__
    get_metadata_routing = BaseEstimator.get_metadata_routing

    def _store_prefixed(self, params: dict[str, Any]) -> None:
        self.__dict__.update(params)
        # scikit-learn wants errors from fit, so a misspelt name is kept, and cloned, until then.
        self._misspelt = [name for name in params if not name.startswith(_PREFIXES)]

    def _check_param_names(self) -> None:
        if self._misspelt:
            raise ValueError(
                f"{type(self).__name__} has no parameter {self._misspelt[0]!r}. Besides its named "
                f"parameters it takes {', '.join(prefix + '*' for prefix in _PREFIXES)}."
            )

    @classmethod
    def _get_param_names(cls) -> list[str]:
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
        return sorted(p.name for p in parameters if p.kind != p.VAR_KEYWORD)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters, prefixed ones included."""
        extra = [name for name in self.__dict__ if name.startswith(_PREFIXES)] + self._misspelt
        return BaseEstimator.get_params(self, deep) | {name: getattr(self, name) for name in extra}

    def set_params(self, **params: Any) -> Self:
        """Set parameters for the next `fit`. Fitted weights stay as they are.

        As in skorch, ``lr``, ``optimizer__*`` and callbacks also reach the next `partial_fit`.
        """
        prefixed = {name: value for name, value in params.items() if name.startswith(_PREFIXES)}
        BaseEstimator.set_params(self, **{k: v for k, v in params.items() if k not in prefixed})
        self.__dict__.update(prefixed)
        if self.initialized_:
            for name, value in params.items():
                if name.startswith("optimizer__") or (name == "lr" and value != "auto"):
                    optimizer_setter(self, name, value)
            if any(name.startswith("callbacks") for name in params):
                self.initialize_callbacks()
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self.initialized_

    def check_is_fitted(self, *args: Any, **kwargs: Any) -> None:
        """Raise scikit-learn's `NotFittedError` if there are no weights yet."""
        if not self.initialized_:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first."
            )

    def _forget(self) -> None:
        for name in [name for name in self.__dict__ if name.endswith("_")]:
            del self.__dict__[name]

    def _move_to(self, device: torch.device) -> None:
        if next(self.module_.parameters()).device != device:
            self.module_.to(device)
            self.criterion_.to(device)
            if "optimizer_" in self.__dict__:
                # Loading a state casts it to the device of its parameters.
                self.optimizer_.load_state_dict(self.optimizer_.state_dict())

    def _torch_parts(self) -> dict[str, Any]:
        """Return what training changes in place. There is no optimiser until it is used."""
        names = ("module_", "criterion_", "optimizer_")
        return {name: self.__dict__[name] for name in names if name in self.__dict__}

    def infer(self, x: Any, **kwargs: Any) -> torch.Tensor:
        """Run the module on a batch."""
        return self.module_(torch.as_tensor(x).to(next(self.module_.parameters())), **kwargs)

    def load_params(self, *args: Any, **kwargs: Any) -> None:
        """Load a skorch checkpoint into a fitted net."""
        requested = self.device
        self.device = str(resolve_device(requested))  # skorch does not know "auto"
        try:
            super().load_params(*args, **kwargs)
        finally:
            self.device = requested

    def _epoch_history(self) -> History:
        """Copy the history without its per-batch rows, which are most of its size."""
        return History({**epoch, "batches": []} for epoch in self.history_)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(self.__dict__)
        if self.initialized_:
            state["history_"] = self._epoch_history()
            if next(self.module_.parameters()).device.type != "cpu":
                twin = object.__new__(type(self))
                twin.__dict__.update(copy.deepcopy(self._torch_parts()))
                twin._move_to(torch.device("cpu"))
                state.update(twin.__dict__)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if self.initialized_ and self.device != "auto":
            try:
                resolve_device(self.device)
            except MissingDeviceError:
                warnings.warn(f"There is no {self.device} here; using device='auto'.", stacklevel=2)
                self.device = "auto"
            except ValueError:
                pass  # a misspelt name is reported where it is used
