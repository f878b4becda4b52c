"""What a model implements in order to be probed."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from numpy.typing import NDArray

from skneuro._types import Device, Floats, Layers, Mask, Singles, SoundsLike
from skneuro._validation import check_sounds

_STRETCH = 1024  # rows that are summed in float32


class Block(NamedTuple):
    """A stretch of one layer's response. Its memory is reused, so copy what you keep.

    Attributes
    ----------
    layer : int
        From 1.
    start : int
        The frame of the first row, counted from the start of the sound.
    values : array or tensor of shape (n_times, n_units)
        A tensor may be on a GPU.
    """

    layer: int
    start: int
    values: Any

    def numpy(self) -> NDArray[Any]:
        """Return the values as an array."""
        return self.values if isinstance(self.values, np.ndarray) else self.values.cpu().numpy()

    def weighted_sums(self, weights: Singles) -> NDArray[Any]:
        """Compute ``weights @ values`` where the values are.

        Parameters
        ----------
        weights : array of shape (n_rows, n_times)
            A few rows.
        """
        if not isinstance(self.values, np.ndarray):
            return (self.values.new_tensor(weights) @ self.values).cpu().numpy()
        # Row by row, as BLAS wastes most of a matrix product on so few. In stretches, which stay
        # in the cache and keep float32's rounding from adding up.
        n_stretches = len(self.values) // _STRETCH
        end, n_units = n_stretches * _STRETCH, self.values.shape[1]
        rows = weights[:, :end].reshape(len(weights), n_stretches, 1, _STRETCH).swapaxes(0, 1)
        sums = rows @ self.values[:end].reshape(n_stretches, 1, _STRETCH, n_units)
        return sums[:, :, 0].sum(axis=0, dtype=float) + weights[:, end:] @ self.values[end:]


class Electrodes:
    """A private copy of a model, wired so that probes can read its layers.

    A subclass sets `widths` and writes `activations`. The other members have defaults, which a
    model overrides to be streamed in constant memory or to spare probes some work. Every layer has
    one value per step of the input. For layers with their own frame rates, see
    `probes.ForeignModel`.

    Attributes
    ----------
    widths : sequence of int
        The number of units in each layer.
    names : mapping of int to str
        Names by which users may also ask for some layers, such as "output".
    default_layers : sequence or None
        The layers that probes record unless told otherwise. None means all.
    sfreq : float or None
        The rate in Hz of the sound that the model takes. None means that it takes an encoder's
        features, of shape (n_features, n_times), and is probed as part of a Pipeline.
    rms : float
        The level of the sounds that it knows; NaN if users must state it.
    receptive_field : int or None
        The samples behind the last layer's output. None means that its memory is not known.
    has_elu_rates : bool
        Whether `run` can give ELU + 1, the scale that the paper's thresholds assume.
    only_follows_sound : bool
        Whether it is certain to have neither noise nor a rhythm of its own.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro.probes import UnitRecorder
    >>> class Rectifier(Electrodes):
    ...     widths, sfreq = [1], 8000
    ...
    ...     def activations(self, x):
    ...         return [np.abs(x)[None]]
    ...
    ...     def electrodes(self, device):  # which makes it Recordable
    ...         return self
    >>> UnitRecorder(Rectifier()).fit().transform([[-1.0, 3.0]]).tolist()
    [[2.0]]
    """

    widths: Sequence[int]
    names: Mapping[int, str] = {}
    default_layers: Layers = None
    sfreq: float | None = None
    rms = math.nan
    receptive_field: int | None = None
    has_elu_rates = False
    only_follows_sound = False

    def activations(self, x: Singles) -> Iterable[NDArray[Any]]:
        """Compute each layer's response to one input.

        Parameters
        ----------
        x : array of shape (n_times,) or (n_features, n_times)
            A sound, or its features.

        Returns
        -------
        layers : iterable of arrays of shape (n_units, n_times)
            From the first layer to the last.
        """
        raise NotImplementedError

    def run(
        self,
        pieces: Iterable[Singles],
        listen: Callable[[Block], None],
        *,
        after_silence: bool,
        n_layers: int,
        as_rates: bool,
    ) -> None:
        """Hand over the response to one input, a stretch of a layer at a time.

        Parameters
        ----------
        pieces : iterable of arrays of shape ([n_features,] n_times)
            Consecutive parts of the input.
        listen : callable
            Takes each `Block`. A layer's blocks come in the order of time.
        after_silence : bool
            Whether every layer must respond from the first sample on, as if silence came before.
        n_layers : int
            The layers after these are not needed.
        as_rates : bool
            Give ELU + 1 in place of ELU. It is only asked of a model with `has_elu_rates`.
        """
        whole = np.concatenate(list(pieces), axis=-1)
        for layer, values in enumerate(islice(self.activations(whole), n_layers), start=1):
            listen(Block(layer, 0, values.T))

    def check_input(self, X: SoundsLike) -> Sequence[Singles] | NDArray[Any]:
        """Validate a user's inputs, and return them in the form that `run` takes.

        Parameters
        ----------
        X : array or list
            One input per row.
        """
        return check_sounds(X, self.sfreq) if self.sfreq else np.asarray(X, dtype=np.float32)

    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        """Yield the result of each task, in threads if that is safe and pays.

        Parameters
        ----------
        function : callable
            Takes a task, and calls `run`.
        tasks : iterable
            Usually one for each stimulus.
        """
        return map(function, tasks)

    def aliased(self, layer: int, rates: Floats) -> Mask:
        """Mark the modulation rates that a layer's sampling cannot tell from slow ones.

        Parameters
        ----------
        layer : int
            From 1.
        rates : array of shape (n_rates,)
            In Hz.
        """
        return np.zeros(len(rates), dtype=bool)

    def call_parts(self, module: torch.nn.Module, x: Singles) -> None:
        """Run a twin of the model's module so that hooks on its parts are called.

        Parameters
        ----------
        module : torch.nn.Module
            On the CPU, with the shape of the model's ``module_``.
        x : array
            As for `activations`.
        """
        module(torch.tensor(x)[None])


@runtime_checkable
class Recordable(Protocol):
    """A model that every probe can measure. It needs one method, and no base class."""

    def electrodes(self, device: Device) -> Electrodes:
        """Wire up a copy of the fitted model, which later training does not change.

        Parameters
        ----------
        device : str or torch.device
            Where the copy is to run.
        """
