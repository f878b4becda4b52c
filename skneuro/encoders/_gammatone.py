"""A cochleagram from gammatone filters."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from skneuro._validation import Sound, check_below_nyquist, check_count, check_positive
from skneuro.encoders._base import Cochleagram, Singles, step_means

# Glasberg and Moore (1990): the bandwidth at f is (f + _ERB_OFFSET) / _EAR_Q.
_EAR_Q, _ERB_OFFSET = 9.26449, 24.7 * 9.26449
_TIME_CONSTANTS = 20  # by then the impulse response is 80 dB below its peak


class GammatoneCochleagram(Cochleagram):
    """The rectified output of a fourth-order gammatone filter bank, averaged in time steps.

    The filters are `scipy.signal.gammatone`'s FIR ones, since its IIR form is unstable at low
    centre frequencies. They are causal, so low channels lag, as in the cochlea. Their bandwidths
    are human ones at every frequency. A tone of amplitude 1 reads 0.5 in its own channel.

    Parameters
    ----------
    sfreq : float, default=100000
        Sampling rate of the sounds in Hz.
    n_filters : int, default=64
        Evenly spaced on the ERB scale.
    fmin : float, default=50
        Lowest centre frequency in Hz.
    fmax : float or None, default=None
        Highest centre frequency in Hz. None means ``0.45 * sfreq``.
    out_sfreq, scale, floor, n_jobs
        As in `STFTCochleagram`.

    Attributes
    ----------
    frequencies_ : array of shape (n_filters,)
        In Hz.
    """

    def __init__(
        self,
        sfreq: float = 100_000,
        *,
        n_filters: int = 64,
        fmin: float = 50,
        fmax: float | None = None,
        out_sfreq: float = 100,
        scale: str = "linear",
        floor: float = 1e-4,
        n_jobs: int | None = None,
    ) -> None:
        self.sfreq = sfreq
        self.n_filters = n_filters
        self.fmin = fmin
        self.fmax = fmax
        self.out_sfreq = out_sfreq
        self.scale = scale
        self.floor = floor
        self.n_jobs = n_jobs

    def _design(self) -> tuple[NDArray[np.float64], Callable[[Sound], Singles]]:
        from scipy.signal import gammatone, oaconvolve  # slow to import

        self._check_output()
        fmax = 0.45 * self.sfreq if self.fmax is None else check_positive("fmax", self.fmax)
        check_below_nyquist("fmax", fmax, self.sfreq)
        if check_positive("fmin", self.fmin) > fmax:
            raise ValueError(f"fmin={self.fmin:g} Hz is above fmax={fmax:g} Hz.")
        n_filters = check_count("n_filters", self.n_filters)
        shifted = np.geomspace(self.fmin + _ERB_OFFSET, fmax + _ERB_OFFSET, n_filters)
        frequencies, filters = shifted - _ERB_OFFSET, []
        for centre, bandwidth in zip(frequencies, shifted / _EAR_Q, strict=True):
            n_taps = int(_TIME_CONSTANTS / (2 * np.pi * bandwidth) * self.sfreq) + 2
            taps = gammatone(centre, "fir", order=4, numtaps=n_taps, fs=self.sfreq)[0]
            gain = abs(taps @ np.exp(-2j * np.pi * centre / self.sfreq * np.arange(n_taps)))
            filters.append((taps * np.pi / 4 / gain).astype(np.float32))  # mean |sin| is 2 / pi

        def encode(sound: Sound) -> Singles:
            edges = self._step_edges(len(sound), len(sound), 1)
            result = np.empty((len(filters), 1, len(edges) - 1), np.float32)
            for taps, channel in zip(filters, result, strict=True):
                step_means(np.abs(oaconvolve(sound, taps)[: len(sound), None]), edges, channel)
            return self._scaled(result[:, 0])

        return frequencies, encode
