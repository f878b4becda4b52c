"""Record from a hub model, whose family tells its time axes, and how it batches and pads."""

import copy
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skneuro._device import map_on, resolve_device, serial_torch
from skneuro._types import Sound
from skneuro.models import Block
from skneuro.probes._recording._foreign_model import LayerError
from skneuro.probes._recording._foreign_preparation import ForeignPreparation
from skneuro.probes._recording._hub_model import AST, AST_FRAME, AST_HOP, WHISPER
from skneuro.probes._recording._preparation import Clock, Listener

_WINDOW_SECONDS = 30  # for a model that takes any length: its memory grows by 20 MB a second
_BATCH_SECONDS, _SECONDS_PER_THREAD = 32, 4  # of sound, in a batch and in a thread's pass
_PADDED_BATCH = 8  # sounds, for a model of fixed length


class HubPreparation(ForeignPreparation):
    """See `load_hub_model`."""

    runner: Any
    spec: Any

    @property
    def config(self) -> Any:
        return self.spec.model.config

    def batches(self, sounds: Sequence[Sound]) -> list[list[int]]:
        """Group short sounds of one length, which need no padding."""
        by_length = defaultdict(list)
        for index, sound in enumerate(sounds):
            by_length[len(sound)].append(index)
        batches = []
        for length, indices in by_length.items():
            size = _PADDED_BATCH if self.n_fixed else self._count_within(_BATCH_SECONDS, length)
            batches += [indices[start : start + size] for start in range(0, len(indices), size)]
        return batches

    def play_each(self, sounds: Sequence[Sound], listeners: Sequence[Listener]) -> None:
        """Give each thread its own sounds if there are enough, which beats sharing each product."""
        device = resolve_device(self.runner.device)
        size = 1 if self.n_fixed else self._count_within(_SECONDS_PER_THREAD, len(sounds[0]))
        parts = [slice(start, start + size) for start in range(0, len(sounds), size)]
        if device.type != "cpu" or not 1 < torch.get_num_threads() <= len(parts):
            self._play_batch(sounds, listeners)
            return
        twins: dict[int, HubPreparation] = {}  # hooks are on a module, so each thread needs its own

        def play_part(part: slice) -> None:
            if (thread := threading.get_ident()) not in twins:
                twins[thread] = copy.copy(self)
                twins[thread].runner = self.runner.twin()
            with serial_torch():
                twins[thread]._play_batch(sounds[part], listeners[part])

        list(map_on(device, play_part, parts))

    def _play_batch(self, sounds: Sequence[Sound], listeners: Sequence[Listener]) -> None:
        if len(sounds) > 1 and not self.n_fixed:
            self._play_whole(sounds, listeners, as_rates=False)
        else:
            super().play_each(sounds, listeners)

    def _count_within(self, seconds: float, n_times: int) -> int:
        return max(1, int(seconds * self.sfreq / n_times))

    def play(
        self, pieces: Iterable[Sound], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        """Play a sound in windows, which overlap just enough for the frames to follow on."""
        sound = np.concatenate(list(pieces))
        longest = self.n_fixed or round(_WINDOW_SECONDS * self.sfreq)
        hop = math.lcm(*(round(clock.hop) or 1 for clock in self.clocks.values()))
        stride = math.ceil((longest - self.n_unheard) / hop) * hop

        def pass_on(start: int, is_last: bool, block: Block) -> None:
            own_hop = round(self.clocks[block.layer].hop) or stride
            n_kept = None if is_last else max(0, stride // own_hop - block.start)
            if len(values := block.values[:n_kept]):
                listen(Block(block.layer, start // own_hop + block.start, values))

        starts = range(0, max(1, len(sound) - self.n_unheard), stride)
        for start in starts:
            window = sound[start : start + (self.n_fixed or stride + self.n_unheard)]
            with self._skipping_padding(len(window)):
                listeners = [partial(pass_on, start, start == starts[-1])]
                self._play_whole([window], listeners, as_rates)

    @contextmanager
    def _skipping_padding(self, n_times: int) -> Iterator[None]:
        """Spare Whisper's last recorded layer the frames of padding, except as keys and values.

        Every frame attends to the padding, so the layers below must compute all of it.
        """
        parts = [name.split(".") for name in self.names.values()]
        depths = [int(part[1]) for part in parts if part[0] == "layers"]
        if self.config.model_type != WHISPER or not depths:
            yield
            return
        layers, context = self.runner.module.layers, {}
        layer = layers[-1 if ["layer_norm"] in parts else max(depths)]
        n_frames = math.ceil(n_times / self.n_fixed * self.config.max_source_positions)

        def cut(module: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
            context["key_value_states"] = layer.self_attn_layer_norm.forward(args[0])
            return args[0][:, :n_frames], *args[1:]

        def attend_to_all(module: Any, args: Any, kwargs: dict[str, Any]) -> Any:
            return args, kwargs | context

        with (
            self.runner.lock,
            layer.register_forward_pre_hook(cut),
            layer.self_attn.register_forward_pre_hook(attend_to_all, with_kwargs=True),
        ):
            yield

    def _count_heard(self, clock: Clock, n_times: int) -> int:
        if self.config.model_type == WHISPER:  # its frames are centred on multiples of the hop
            return math.ceil(n_times / clock.hop)
        return super()._count_heard(clock, n_times)

    def _batch(self, sound: Sound) -> Any:
        return self.spec.front_end(sound)  # it pads in the way that the model was trained with

    @cached_property
    def arrange(self) -> Callable[[Tensor], Tensor]:
        if self.config.model_type != AST:
            return super().arrange
        return partial(_patches_apart, self.spec.model.embeddings.get_shape(self.config))

    def _find_axis(
        self, name: str, short: tuple[int, ...], long: tuple[int, ...], seconds: float
    ) -> int | None:
        if self.config.model_type == WHISPER and len(short) == 3:
            return 2 if name.startswith("conv") else 1
        if self.config.model_type == AST and len(short) == 4:
            return 3 if name.endswith("patch_embeddings.projection") else 2
        if self.n_fixed:
            raise LayerError(f"Layer {name!r} does not follow the sound. Choose another.")
        return super()._find_axis(name, short, long, seconds)

    def _find_clock(self, name: str) -> Clock:
        if self.config.model_type == WHISPER:
            # Each convolution reaches one step of the spectrogram ahead, and that half a window.
            extractor, n_convolutions = self.spec.front_end.extractor, 1 if name == "conv1" else 2
            ahead = n_convolutions * extractor.hop_length
            return Clock(ahead + extractor.n_fft // 2 - 1, n_convolutions * extractor.hop_length)
        if self.config.model_type != AST:
            return super()._find_clock(name)
        last_sample = AST_FRAME + (self.config.patch_size - 1) * AST_HOP - 1
        return Clock(last_sample, self.config.time_stride * AST_HOP)


def _patches_apart(grid: tuple[int, int], output: Tensor) -> Tensor:
    """View AST's tokens as (n, n_bands, n_frames, width), without its two summary tokens."""
    return output[:, -math.prod(grid) :].unflatten(1, grid) if output.ndim == 3 else output
