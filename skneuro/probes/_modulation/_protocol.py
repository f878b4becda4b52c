"""The trials of an amplitude-modulation experiment, and their reduction to curves."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from skneuro._types import Floats, Sound
from skneuro.metrics import phase_basis, synchrony_from_sums
from skneuro.probes._recording._preparation import Preparation
from skneuro.stimuli import am_envelope

_PIECE = 2**16  # samples made at a time, so that memory does not grow with the stimulus
_KEPT = 2**19  # samples; a longer stimulus is made twice, first to find its level
_MANY_CYCLES = 16  # under opposite phases, a part of one more changes synchrony by under 0.5%


@dataclass(frozen=True)
class Protocol:
    """Which stimuli to play.

    With `whole_cycles`, `duration` is the least time analysed, after the warm-up, and all rates
    share their carriers. Otherwise it is the length of the stimulus, and every carrier is fresh.
    """

    rates: Floats
    duration: float
    n_carriers: int
    whole_cycles: bool

    def trials(self, preparation: Preparation, warmup: int, seed: int) -> list["Trial"]:
        """List the trials by rate, then carrier. The last rate is the unmodulated baseline."""
        trials = []
        for index, rate in enumerate([*self.rates, None]):
            if self.whole_cycles:
                n_times = warmup + round(self._seconds(rate, preparation) * preparation.sfreq)
            else:
                n_times = round(self.duration * preparation.sfreq)
            if n_times <= warmup:
                raise ValueError(
                    f"duration={self.duration:g} s leaves nothing to analyse after the warm-up of "
                    f"{warmup / preparation.sfreq:g} s. Lengthen it."
                )
            trials += [
                Trial(
                    rate,
                    n_times,
                    warmup,
                    self.whole_cycles,
                    seed=(seed, carrier, 0 if self.whole_cycles else index),
                )
                for carrier in range(self.n_carriers)
            ]
        return trials

    def _seconds(self, rate: float | None, preparation: Preparation) -> float:
        """Return the time to analyse at one rate."""
        # Each further length costs such a preparation a control trial, so fast rates share one.
        shares_length = (
            not preparation.only_follows_sound and (rate or 0) * self.duration >= _MANY_CYCLES
        )
        if rate is None or shares_length:
            return self.duration
        return math.ceil(rate * self.duration - 1e-9) / rate


PROTOCOLS = {
    "quick": Protocol(np.geomspace(1, 2000, 32), duration=1.0, n_carriers=1, whole_cycles=True),
    "paper": Protocol(np.geomspace(1, 2000, 256), duration=8.0, n_carriers=16, whole_cycles=False),
}


@dataclass(frozen=True)
class Trial:
    """One presentation of noise, modulated at `rate` unless that is None.

    Lengths are in samples. The envelope starts `lead` seconds after a trough.
    """

    rate: float | None
    n_times: int
    warmup: int
    whole_cycles: bool
    seed: tuple[int, ...]
    lead: float = 0.0

    def stimulus(self, sfreq: float, rms: float) -> Iterator[Sound]:
        """Yield the sound in pieces, with an RMS of `rms`."""
        # Part of a slow cycle in the warm-up must not change the level of the whole cycles.
        level_from = self.warmup if self.whole_cycles else 0
        kept = list(self._unscaled(sfreq)) if self.n_times <= _KEPT else None
        energy = sum(
            np.square(piece[max(0, level_from - start) :]).sum()
            for start, piece in kept or self._unscaled(sfreq)
        )
        gain = rms * math.sqrt((self.n_times - level_from) / energy)
        return ((gain * piece).astype(np.float32) for _, piece in kept or self._unscaled(sfreq))

    def _unscaled(self, sfreq: float) -> Iterator[tuple[int, Floats]]:
        rng = np.random.default_rng(self.seed)
        for start in range(0, self.n_times, _PIECE):
            times = np.arange(start, min(start + _PIECE, self.n_times)) / sfreq
            envelope = am_envelope(self.rate, times + self.lead) if self.rate else 1
            yield start, envelope * rng.standard_normal(len(times))

    def run(self, preparation: Preparation) -> Floats:
        """Return each unit's synchrony and mean activity, shape (2, n_units)."""
        means = self._phase_means(preparation)
        if self.rate and self.whole_cycles and not preparation.only_follows_sound:
            # A response turns over with the envelope, but the model's own rhythm cancels.
            means = (means + replace(self, lead=0.5 / self.rate)._phase_means(preparation)) / 2
        return np.stack([synchrony_from_sums(means.T), means[0]])

    def _phase_means(self, preparation: Preparation) -> Floats:
        """Average the rates, and their products with the envelope's cosine and sine."""
        means, own = preparation.weighted_means(
            self.stimulus(preparation.sfreq, preparation.rms),
            self.warmup,
            lambda seconds: phase_basis(self.rate or 0, seconds + self.lead),
        )
        if self.whole_cycles:  # coarse frames miss them, and a constant would then seem to lock
            means[1:] -= means[0] * own[1:]
        return means

    def spectrum(self, preparation: Preparation, rates: Floats) -> NDArray[np.complex128]:
        """Return each unit's Fourier components at 0 Hz and `rates`: (1 + n_rates, n_units)."""
        pieces = self.stimulus(preparation.sfreq, preparation.rms)
        return preparation.spectrum(pieces, self.warmup, np.r_[0, rates])
