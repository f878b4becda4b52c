"""Record from a foreign model, whose layers' shapes and clocks are found by playing it noise."""

import bisect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from skneuro._types import Device, Layers, Sound
from skneuro._validation import check_positive, check_sfreq, check_sound_length
from skneuro.models import Block
from skneuro.probes._recording._foreign_model import (
    ForeignModel,
    FunctionRunner,
    LayerError,
    ModuleRunner,
)
from skneuro.probes._recording._preparation import UNKNOWN_MEMORY, Clock, Listener, Preparation

_SURVEY_SECONDS = (0.5, 4.0)  # the second, for a model that needs more than the first
_BLOCK_FRAMES = 2**16  # handed over at a time, which bounds the size of a reduction's weights


class ForeignPreparation(Preparation):
    """A module or function that takes a whole sound in one pass, so it may look ahead or attend."""

    def __init__(
        self,
        spec: ForeignModel,
        layers: Layers,
        sfreq: float | None,
        rms: float | None,
        device: Device,
    ) -> None:
        if sfreq is None:
            raise ValueError("A torch module or a function needs sfreq: its input's rate in Hz.")
        self.sfreq = check_sfreq(sfreq)
        self.rms = math.nan if rms is None else check_positive("rms", rms)
        self.spec, self.n_fixed, self.network = spec, 0, spec
        if spec.input_duration is not None:
            seconds = check_positive("input_duration", spec.input_duration)
            self.n_fixed = check_sound_length(seconds, self.sfreq, bytes_per_sample=8)
        self.runner = (
            ModuleRunner(spec.model, layers, device)
            if isinstance(spec.model, torch.nn.Module)
            else FunctionRunner(spec.model, layers)
        )
        self.surveyor = self.runner.for_shapes()
        self.shapes: dict[int, dict[str, tuple[int, ...]]] = {}
        self.axes: dict[str, int | None] = {}
        self._find_input_and_axes()
        names = self.runner.names or list(self.axes)
        self.names = dict(enumerate(names, start=1))
        self.labels = {i: self.runner.label(name) for i, name in self.names.items()}
        n, shapes = next(iter(self.shapes.items()))
        self.n_units = {
            i: math.prod(shapes[name]) // self._frames(name, n) for i, name in self.names.items()
        }
        self.clocks = {i: self._find_clock(name) for i, name in self.names.items()}
        self.n_unheard = math.ceil(max(clock.first for clock in self.clocks.values()))
        self.warmup = max(self.n_unheard, round(UNKNOWN_MEMORY * self.sfreq))
        del self.surveyor

    def play(
        self, pieces: Iterable[Sound], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        """Run the sound as it is: nothing precedes it, so a recording equals a forward pass."""
        self._play_whole([np.concatenate(list(pieces))], [listen], as_rates)

    def _play_whole(
        self, sounds: Sequence[Sound], listeners: Sequence[Listener], as_rates: bool
    ) -> None:
        """Run sounds of one length in one pass. Several need a model that is known to batch."""
        numbers = {name: i for i, name in self.names.items()}
        n_times = max(len(sounds[0]), self.n_unheard + 1)
        inputs = [self._batch(np.pad(sound, (0, n_times - len(sound)))) for sound in sounds]

        def pass_on(name: str, output: Tensor) -> None:
            layer, outputs = numbers[name], output.split(1) if len(sounds) > 1 else [output]
            for own, listen in zip(outputs, listeners, strict=True):
                values = self._as_frames(layer, own, n_times)
                if not values.sum().isfinite():
                    raise ValueError(
                        f"Layer {name!r} gives NaN or infinite activations. Check rms."
                    )
                values = self._rates(layer, values) if as_rates else values
                for start in range(0, len(values), _BLOCK_FRAMES):
                    listen(Block(layer, start, values[start : start + _BLOCK_FRAMES]))

        batch = np.concatenate(inputs) if len(sounds) > 1 else inputs[0]
        self.runner.run(batch, pass_on, whole=False)

    def _as_frames(self, layer: int, output: Tensor, n_times: int) -> Tensor:
        """Lay an output out as (n_frames, n_units), without the frames that padding alone gave."""
        axis = self.axes[self.names[layer]]
        if axis is None:
            return output.reshape(1, self.n_units[layer]).float()
        output = self.arrange(output)
        if self.n_fixed:
            n_heard = self._count_heard(self.clocks[layer], n_times)
            output = output.narrow(axis, 0, min(n_heard, output.shape[axis]))
        return output.movedim(axis, -1).reshape(self.n_units[layer], -1).T.float()

    def _count_heard(self, clock: Clock, n_times: int) -> int:
        """Count the frames that belong to a sound, and not to its padding."""
        return math.ceil((n_times - clock.first) / clock.hop)

    @cached_property
    def arrange(self) -> Callable[[Tensor], Tensor]:
        """Views an output so that time has an axis of its own, if the model mixes it in."""
        return torch.nn.Identity()

    def laid_out(self, layer: int, per_unit: NDArray[Any]) -> Tensor:
        """Shape one value for each unit so that it broadcasts against a layer's arranged output."""
        name = self.names[layer]
        shape = list(next(iter(self.shapes.values()))[name])
        if (axis := self.axes[name]) is not None:
            shape[axis] = 1
        return torch.tensor(per_unit).reshape(shape)

    def call_parts(self, module: torch.nn.Module, sound: Sound) -> None:
        batch = torch.as_tensor(self._batch(sound[: self.n_fixed or None]))
        module(batch.to(next(module.parameters()).dtype, copy=True))

    def own_generators(self) -> list[Any]:
        """List the random generators that the model holds."""
        return self.runner.own_generators()

    def _rates(self, layer: int, values: Tensor) -> Tensor:
        name = self.names[layer]
        if self.spec.to_rate is None:
            if offset := self.runner.offset(name):
                return (values + offset).relu_()
            if layer in self.zeros:
                return (values - values.new_tensor(self.zeros[layer])).relu_()
            return values.relu()
        rates = self.spec.to_rate(values.clone())
        if not (rates >= 0).all():
            raise ValueError(f"to_rate gives negative or NaN rates in layer {name!r}.")
        return rates

    def _batch(self, sound: Sound) -> Any:
        """Turn a sound into the model's input."""
        if self.n_fixed:
            if len(sound) > self.n_fixed:
                raise ValueError(
                    f"A sound of {len(sound) / self.sfreq:g} s is longer than input_duration="
                    f"{self.spec.input_duration:g} s. Shorten it."
                )
            sound = np.pad(sound, (0, self.n_fixed - len(sound)))
        return sound[self.layout] if self.spec.front_end is None else self.spec.front_end(sound)

    def _shapes_at(self, n_times: int) -> dict[str, tuple[int, ...]]:
        if n_times not in self.shapes:
            noise = self.usual_rms * np.random.default_rng(0).standard_normal(
                n_times, dtype=np.float32
            )
            shapes: dict[str, tuple[int, ...]] = {}

            def keep(name: str, output: Tensor) -> None:
                shapes[name] = tuple(self.arrange(output).shape)

            runner = self.surveyor if self.shapes else self.runner  # the first pass is a real one
            try:
                runner.run(self._batch(noise), keep, whole=not self.shapes)
            except Exception:
                if runner is self.runner:
                    raise
                self.surveyor = self.runner  # the model looks at its own values
                return self._shapes_at(n_times)
            self.shapes[n_times] = shapes
        return self.shapes[n_times]

    def _frames(self, name: str, n_times: int) -> int:
        axis = self.axes[name]
        return 1 if axis is None else self._shapes_at(n_times)[name][axis]

    def _find_input_and_axes(self) -> None:
        """Try each way of batching a sound until the model runs and its outputs grow with time."""
        errors: list[Exception] = []
        for seconds in _SURVEY_SECONDS:
            for layout in self.runner.layouts[: 1 if self.spec.front_end else None]:
                self.layout, self.shapes, n = layout, {}, round(seconds * self.sfreq)
                try:
                    lengths = [self.n_fixed] * 2 if self.n_fixed else [n, 4 * n]
                    short, long = map(self._shapes_at, lengths)
                    self.axes = {
                        name: self._find_axis(name, short[name], long[name], seconds)
                        for name in short
                    }
                except LayerError as error:  # it runs, so another layout would only misread it
                    errors.append(error)
                    break
                except Exception as error:  # whatever the model raises on the wrong layout
                    errors.append(error)
                else:
                    return
        if ours := [error for error in errors if isinstance(error, LayerError)]:
            raise ours[0]
        raise ValueError(
            "The model fails on a sound of shape (1, 1, n_times), (1, n_times) and so on "
            f"({'; '.join(dict.fromkeys(map(repr, errors[:3])))}). Say how to feed it with "
            "ForeignModel(model, front_end=...)."
        ) from errors[0]

    def _find_axis(
        self, name: str, short: tuple[int, ...], long: tuple[int, ...], seconds: float
    ) -> int | None:
        given = _for_layer(self.spec.time_axis, name)
        grown = [axis for axis, (a, b) in enumerate(zip(short, long, strict=False)) if a != b]
        if given is not None and -len(short) <= given < len(short):
            if self.n_fixed or grown == [given % len(short)]:
                return given
        elif given is None and len(grown) == 1 and len(short) == len(long) and 0 not in short:
            return grown[0]
        elif given is None and short == long and 0 not in short:
            if self.n_fixed:  # nothing can grow, so only a plain vector is known to have no time
                is_timeless = len(short) <= 2
            else:  # an axis of length 1 may hold frames that are longer than these sounds
                is_timeless = 1 not in short[1:] or seconds == _SURVEY_SECONDS[-1]
            if is_timeless:
                return None
        raise LayerError(
            f"Layer {name!r} has no recognisable time axis: its shape is {short} for one sound and "
            f"{long} for a longer one. If the model takes a fixed length, pass ForeignModel(model, "
            "input_duration=seconds, time_axis=axis); otherwise choose another layer."
        )

    def _find_clock(self, name: str) -> Clock:
        if self.axes[name] is None:
            return Clock(0, 0)
        hop = self._find_hop(name)
        return Clock(self._find_first(name, hop), hop)

    def _find_hop(self, name: str) -> float:
        """Find the samples per frame exactly: an error of 1% would smear every phase."""
        if (rate := _for_layer(self.spec.frame_rate, name)) is not None:
            return self.sfreq / check_positive("frame_rate", rate)
        if self.n_fixed:
            return self.n_fixed / self._frames(name, self.n_fixed)
        short, long = list(self.shapes)[:2]
        gained = self._frames(name, long) - self._frames(name, short)
        highest = (long - short - 1) // (gained - 1) if gained > 1 else 2 * long
        hops = range((long - short) // (gained + 1) + 1, highest + 1)
        if len(hops) > 1:  # measure the distance between two lengths at which a frame is added
            before = self._frames(name, short)
            lengths = range(short + 1, short + hops[-1] + 1)
            step = lengths[bisect.bisect(lengths[:-1], before, key=lambda n: self._frames(name, n))]
            hops = hops[
                bisect.bisect(hops, before + 1, key=lambda h: self._frames(name, step + h)) :
            ]
        frames = [(n, self._frames(name, n)) for n in self.shapes]
        if not hops or np.ptp([n - count * hops[0] for n, count in frames]) >= hops[0]:
            raise LayerError(
                f"Layer {name!r} has about {gained * self.sfreq / (long - short):g} frames a "
                "second, but not one per whole number of samples. Pass "
                "ForeignModel(model, frame_rate=hz)."
            )
        return hops[0]

    def _find_first(self, name: str, hop: float) -> float:
        if self.n_fixed:
            return 0
        self._pin_down(name, hop)
        return max(0, min(n - 1 - (self._frames(name, n) - 1) * hop for n in self.shapes))

    def _pin_down(self, name: str, hop: float) -> None:
        """Play lengths that leave at most a millisecond of doubt about when the frames fall."""
        short = next(iter(self.shapes))
        while True:
            slack = [n - self._frames(name, n) * hop for n in self.shapes]
            doubt = hop - 1 - np.ptp(slack)
            length = round(short + (min(slack) - (doubt + 1) // 2 - short) % hop)
            if doubt <= self.sfreq / 1000 or length in self.shapes:
                return
            self._shapes_at(length)


def _for_layer(setting: Any, name: str) -> Any:
    return setting.get(name) if isinstance(setting, Mapping) else setting
