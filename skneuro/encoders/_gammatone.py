"""A cochleagram from gammatone filters."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skneuro._kernels import kernel
from skneuro._types import Floats, Indices, Singles, Sound
from skneuro._validation import check_below_nyquist, check_count, check_positive
from skneuro.encoders._base import MAX_FILTERS, Cochleagram

# Glasberg and Moore (1990): the bandwidth at f is (f + _ERB_OFFSET) / _EAR_Q.
_EAR_Q, _ERB_OFFSET = 9.26449, 24.7 * 9.26449
_WIDTH = 1.019  # the decay rate, in bandwidths, of a fourth-order gammatone
_BANK = 32  # filters that run side by side


class GammatoneCochleagram(Cochleagram):
    """The rectified output of a fourth-order gammatone filter bank, averaged in time steps.

    The filters have the impulse responses of `scipy.signal.gammatone`'s FIR form. Each runs as four
    complex one-pole stages, which stay stable at low centre frequencies, unlike SciPy's IIR form.
    They are causal, so low channels lag, as in the cochlea. Their bandwidths are human ones at
    every frequency. A tone of amplitude 1 reads 0.5 in its own channel.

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

    Examples
    --------
    >>> from skneuro.stimuli import tone
    >>> sound = tone(1000, 0.5, sfreq=16_000)
    >>> GammatoneCochleagram(16_000, n_filters=32).fit_transform([sound]).shape
    (1, 32, 51)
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

    def _design(self) -> tuple[Floats, Callable[[Sound], Singles]]:
        self._check_output()
        fmax = 0.45 * self.sfreq if self.fmax is None else check_positive("fmax", self.fmax)
        check_below_nyquist("fmax", fmax, self.sfreq)
        if check_positive("fmin", self.fmin) > fmax:
            raise ValueError(f"fmin={self.fmin:g} Hz is above fmax={fmax:g} Hz.")
        n_filters = check_count("n_filters", self.n_filters, maximum=MAX_FILTERS)
        shifted = np.geomspace(self.fmin + _ERB_OFFSET, fmax + _ERB_OFFSET, n_filters)
        frequencies, bandwidths = shifted - _ERB_OFFSET, _WIDTH * shifted / _EAR_Q
        poles = np.exp(2 * np.pi * (1j * frequencies - bandwidths) / self.sfreq)
        # The impulse response is Re(n^3 pole^n), and sum(n^3 q^n) = q (1 + 4q + q^2) / (1 - q)^4.
        q = np.array([poles, poles.conj()]) * np.exp(-2j * np.pi * frequencies / self.sfreq)
        gains = np.abs(np.mean(q * (1 + 4 * q + q**2) / (1 - q) ** 4, axis=0))
        scales = np.pi / 4 / gains[:, None]  # mean |sin| is 2 / pi

        def encode(sound: Sound) -> Singles:
            edges = self._step_edges(len(sound), len(sound), 1)
            means = _rectified_means(sound, poles, edges)
            return self._scaled((scales * means).astype(np.float32))

        return frequencies, encode


def ear_bandwidth(frequency: ArrayLike) -> Any:
    """Return the equivalent rectangular bandwidth (ERB) of the human ear's filters, in Hz.

    Parameters
    ----------
    frequency : float or array
        The filters' centres in Hz.

    Examples
    --------
    >>> round(float(ear_bandwidth(1000)))
    133
    """
    return (np.asarray(frequency) + _ERB_OFFSET) / _EAR_Q


def ear_cochleagram(sfreq: float, out_sfreq: float) -> GammatoneCochleagram:
    """Make a compressive cochleagram with a filter for each ERB, from 50 Hz to 0.45 `sfreq`.

    Parameters
    ----------
    sfreq, out_sfreq : float
        The rate of the sounds and that of the cochleagram, in Hz.

    Examples
    --------
    >>> ear_cochleagram(16_000, 100).n_filters
    30
    """
    widening = ear_bandwidth(0.45 * check_positive("sfreq", sfreq)) / ear_bandwidth(50)
    n_filters = max(1, round(_EAR_Q * np.log(widening)))
    return GammatoneCochleagram(sfreq, n_filters=n_filters, out_sfreq=out_sfreq, scale="power")


@kernel(fastmath={"contract"})
def _rectified_means(sound: Sound, poles: NDArray[np.complex128], edges: Indices) -> Floats:
    """Filter, rectify and average between `edges`, as `step_means` does: (n_filters, n_steps)."""
    means = np.empty((len(poles), len(edges) - 1))
    for first in range(0, len(poles), _BANK):
        bank = poles[first : first + _BANK]
        # The real and imaginary parts of the pole and of four stages, the output and its sum. Rows
        # of one array of fixed width cannot overlap, so the loop over filters vectorises.
        rows = np.zeros((12, _BANK))
        rows[0, : len(bank)], rows[1, : len(bank)] = bank.real, bank.imag
        now = 0
        for step in range(len(edges) - 1):
            stop = max(edges[step + 1], edges[step] + 1)
            for i in range(_BANK):
                rows[11, i] = rows[10, i] * (now > edges[step])
            while now < stop:
                sample = sound[now] + 1e-200  # in silence, the stages would decay to slow denormals
                for i in range(_BANK):
                    pole = complex(rows[0, i], rows[1, i])
                    a = pole * complex(rows[2, i], rows[3, i]) + sample
                    b = pole * complex(rows[4, i], rows[5, i]) + a
                    c = pole * complex(rows[6, i], rows[7, i]) + b
                    d = pole * complex(rows[8, i], rows[9, i]) + c
                    rows[2, i], rows[3, i], rows[4, i], rows[5, i] = a.real, a.imag, b.real, b.imag
                    rows[6, i], rows[7, i], rows[8, i], rows[9, i] = c.real, c.imag, d.real, d.imag
                    # Stage k answers with C(n + k - 1, n) pole^n, and this sum of those is n^3.
                    rows[10, i] = abs(6 * d.real - 12 * c.real + 7 * b.real - a.real)
                    rows[11, i] += rows[10, i]
                now += 1
            for i in range(len(bank)):
                means[first + i, step] = rows[11, i] / (stop - edges[step])
    return means
