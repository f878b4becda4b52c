"""Record from a `Recordable` model, alone or at the end of a Pipeline."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch

from skneuro import stimuli
from skneuro._types import Estimator, Floats, Layers, Mask, Singles, Sound, SoundsLike
from skneuro._validation import check_positive, check_sounds
from skneuro.models import Block, Electrodes
from skneuro.probes._recording._preparation import UNKNOWN_MEMORY, Clock, Listener, Preparation


class NetworkPreparation(Preparation):
    """A model's electrodes, behind the transformers that turn sound into its input.

    A model that takes features can only be played sounds if one of those is an encoder.
    """

    def __init__(
        self, front_end: list[Estimator], electrodes: Electrodes, layers: Layers, rms: float | None
    ) -> None:
        self.front_end, self.electrodes = front_end, electrodes
        self.network = front_end, electrodes
        self.sfreq, hop, own_rms = electrodes.sfreq or math.nan, 1, electrodes.rms
        if electrodes.sfreq is None and (encoder := find_encoder(front_end)) is not None:
            self.sfreq, hop = encoder.sfreq, encoder.sfreq / encoder.out_sfreq
            own_rms = getattr(encoder, "rms_", math.nan)
        available = range(1, len(electrodes.widths) + 1)
        numbers = {name: layer for layer, name in electrodes.names.items()}
        asked: Any = (electrodes.default_layers or available) if layers is None else layers
        chosen = [numbers.get(one, one) for one in np.atleast_1d(np.array(asked, dtype=object))]
        if not chosen or not all(layer in available for layer in chosen):
            names = "".join(f", or {name!r}" for name in numbers)
            raise ValueError(
                f"layers must be numbers from 1 to {len(available)}{names}; got {layers!r}."
            )
        self.n_units = {i: electrodes.widths[i - 1] for i in available if i in chosen}
        self.clocks = dict.fromkeys(self.n_units, Clock(0, hop))
        self.names = {i: electrodes.names.get(i, f"layer {i}") for i in self.n_units}
        are_named = len(electrodes.names) == len(available)
        self.labels = {i: self.names[i] if are_named else i for i in self.n_units}
        if electrodes.receptive_field is None:
            self.n_unheard, self.warmup = 0, round(UNKNOWN_MEMORY * np.nan_to_num(self.sfreq))
        else:
            self.n_unheard = self.warmup = round((electrodes.receptive_field - 1) * hop)
        self.has_elu_rates = electrodes.has_elu_rates
        self.only_follows_sound = electrodes.only_follows_sound
        self.rms = own_rms if rms is None else check_positive("rms", rms)
        if front_end and not math.isnan(electrodes.rms):
            noise = stimuli.noise(1.0, sfreq=self.sfreq, rms=self.rms, random_state=0).astype(
                "float32"
            )
            first, again, silent = map(self.encode, (noise, noise, 0 * noise))
            self.only_follows_sound &= bool(np.array_equal(first, again) and np.ptp(silent) == 0)
            if rms is None:  # the level that reaches the network must be its own
                self.rms *= self.rms / stimuli.rms(first)

    def encode(self, sound: Sound) -> Singles:
        """Turn one sound into the model's input."""
        batch = through(self.front_end, sound)
        if self.electrodes.sfreq is None:
            return batch[0]
        (result,) = check_sounds(batch)
        if len(result) != len(sound):
            raise ValueError(
                f"The Pipeline turns {len(sound)} samples into {len(result)}, which changes the "
                "time axis. Probe its last step instead."
            )
        return result

    def play(
        self, pieces: Iterable[Sound], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        def pass_on(block: Block) -> None:
            if block.layer not in self.n_units:
                return
            if as_rates and not self.has_elu_rates:
                rates = np.maximum(block.numpy() - self.zeros.get(block.layer, 0), 0)
                block = Block(block.layer, block.start, rates)
            listen(block)

        self.electrodes.run(
            [self.encode(np.concatenate(list(pieces)))] if self.front_end else pieces,
            pass_on,
            after_silence=after_silence,
            n_layers=max(self.n_units),
            as_rates=as_rates and self.has_elu_rates,
        )

    def map(self, function: Callable[[Any], Any], trials: Iterable[Any]) -> Iterator[Any]:
        # A user's transformers need not be safe in threads.
        return (map if self.front_end else self.electrodes.map)(function, trials)

    def prepare(self, X: SoundsLike) -> Any:
        return check_sounds(X, self.sfreq) if self.front_end else self.electrodes.check_input(X)

    def aliased(self, rates: Floats) -> Mask:
        return self.per_unit(self.electrodes.aliased(layer, rates) for layer in self.n_units)

    def call_parts(self, module: torch.nn.Module, sound: Sound) -> None:
        self.electrodes.call_parts(module, self.encode(sound))


def find_encoder(front_end: list[Estimator]) -> Estimator | None:
    """Find the step that turns sound into frames, if there is one."""
    rates = ("sfreq", "out_sfreq")
    return next((s for s in front_end if all(getattr(s, rate, None) for rate in rates)), None)


def through(front_end: list[Estimator], sound: Sound) -> Any:
    """Transform one sound, as a batch of one, by each step in turn."""
    batch = sound[None]
    for step in front_end:
        batch = step.transform(batch)
    return batch
