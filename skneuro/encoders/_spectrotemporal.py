"""The energy in a bank of spectrotemporal modulation filters."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from skneuro._types import Floats, Singles, Sound
from skneuro._validation import check_count, check_number, check_positive
from skneuro.encoders._base import Encoder, count_steps
from skneuro.encoders._gammatone import ear_cochleagram

_OVERSAMPLING = 4  # steps of the cochleagram in a cycle of the fastest rate, at least
_DECAY = 0.5  # of a temporal filter's envelope, over its angular frequency
_TAIL = 3  # cycles after which a temporal filter has died away


class SpectrotemporalModulation(Encoder):
    """The magnitude of a cochleagram in filters for temporal and spectral modulation.

    It is the usual hand-built model of auditory cortex, after Chi, Ru and Shamma (2005). The
    cochleagram is `ear_cochleagram`'s. Each filter is a Gabor function along its bands, times a
    causal second-order gammatone in time, and is read at every second band.

    Parameters
    ----------
    sfreq : float, default=16000
        Sampling rate of the sounds in Hz.
    rates : sequence of float, default=(1, 2, 4, 8, 16, 32, 64)
        Temporal modulations in Hz.
    scales : sequence of float, default=(0, 1/16, 1/8, 1/4, 1/2)
        Spectral modulations in cycles per band, up to 0.5. A band is one ERB, which above 1 kHz is
        about a sixth of an octave. 0 reads a band by itself. Upward and downward sweeps are pooled.
    out_sfreq : float, default=100
        Steps per second of the output.
    n_jobs : int or None, default=None
        Threads. None means every core that BLAS may use.

    Attributes
    ----------
    frequencies_ : array of shape (n_features,)
        Each feature's band in Hz. Features run over rates, then scales, then bands.

    Examples
    --------
    >>> from skneuro.stimuli import am_noise
    >>> sound = am_noise(8, 1.0, sfreq=16_000, random_state=0)
    >>> SpectrotemporalModulation(16_000).fit_transform([sound]).shape
    (1, 525, 101)
    """

    def __init__(
        self,
        sfreq: float = 16_000,
        *,
        rates: Sequence[float] = (1, 2, 4, 8, 16, 32, 64),
        scales: Sequence[float] = (0, 1 / 16, 1 / 8, 1 / 4, 1 / 2),
        out_sfreq: float = 100,
        n_jobs: int | None = None,
    ) -> None:
        self.sfreq = sfreq
        self.rates = rates
        self.scales = scales
        self.out_sfreq = out_sfreq
        self.n_jobs = n_jobs

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name the features by their rate, scale and band, as in "8 Hz, 0.25 per band, 500 Hz".

        Parameters
        ----------
        input_features : None, default=None
            Not used; it is there for scikit-learn's interface.
        """
        bands = super().get_feature_names_out().reshape(len(self.rates), len(self.scales), -1)
        names = [
            f"{self.rates[rate]:g} Hz, {self.scales[scale]:g} per band, {band}"
            for (rate, scale, _), band in np.ndenumerate(bands)
        ]
        return np.array(names, dtype=object)

    def _design(self) -> tuple[Floats, Callable[[Sound], Singles]]:
        rates = np.array([check_positive("rates", rate) for rate in self.rates])
        scales = [check_number("scales", scale, 0, 0.5) for scale in self.scales]
        check_count("The number of filters", len(rates) * len(scales), maximum=1000)
        # An odd factor keeps each step of the output centred on one of the cochleagram's.
        needed = _OVERSAMPLING * rates.max() / check_positive("out_sfreq", self.out_sfreq)
        factor = 2 * int(np.ceil((needed - 1) / 2)) + 1
        fine_rate = factor * self.out_sfreq
        frequencies, cochleagram = ear_cochleagram(self.sfreq, fine_rate)._design()
        across_bands = np.vstack([_gabors(len(frequencies), scale) for scale in scales])

        def encode(sound: Sound) -> Singles:
            bands = cochleagram(sound)
            n_steps = count_steps(len(sound), self.sfreq, self.out_sfreq)
            edges = np.clip(factor * np.arange(n_steps) - factor // 2, 0, bands.shape[1] - 1)
            widths = np.maximum(np.diff(edges, append=bands.shape[1]), 1).astype(np.float32)
            energies = []
            for rate in rates:
                in_time = _filter_in_time(bands, rate / fine_rate)
                up, down = across_bands @ in_time, across_bands.conj() @ in_time
                energies.append(np.add.reduceat(np.abs(up) + np.abs(down), edges, axis=1))
            return np.vstack(energies) / (2 * widths)

        return np.tile(frequencies[::2], len(rates) * len(scales)), encode


def _gabors(n_bands: int, scale: float) -> NDArray[np.complex64]:
    """Make a filter for every second band, about an octave wide: (n_filters, n_bands)."""
    distances = np.arange(n_bands) - np.arange(0, n_bands, 2)[:, None]
    if scale == 0:
        return (distances == 0).astype(np.complex64)
    envelopes = np.exp(-0.5 * (distances * scale / 0.56) ** 2)
    envelopes /= envelopes.sum(axis=1, keepdims=True)
    waves = np.exp(2j * np.pi * scale * distances)
    offsets = np.sum(envelopes * waves, axis=1, keepdims=True)  # so a flat spectrum gives 0
    return (envelopes * (waves - offsets)).astype(np.complex64)


def _filter_in_time(bands: Singles, cycles_per_step: float) -> NDArray[np.complex64]:
    """Convolve each row with a complex gammatone that gives 0 for a steady input."""
    phases = 2 * np.pi * cycles_per_step * np.arange(int(_TAIL / cycles_per_step))
    envelope = phases * np.exp(-_DECAY * phases)
    envelope /= envelope.sum()
    wave = np.exp(1j * phases)
    n_steps = bands.shape[1]
    kernel = (envelope * (wave - envelope @ wave))[:n_steps].astype(np.complex64)
    size = fft.next_fast_len(n_steps + len(kernel))
    return fft.ifft(fft.fft(bands, size) * fft.fft(kernel, size))[:, :n_steps]
