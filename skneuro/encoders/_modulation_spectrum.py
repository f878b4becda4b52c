"""The modulation spectrum of Koumura et al. (2019), Figure 1."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from skneuro._types import Floats, Singles, Sound
from skneuro._validation import check_below_nyquist, check_count, check_positive
from skneuro.encoders._base import MAX_FILTERS, Encoder


class ModulationSpectrum(Encoder):
    """The RMS of a sound's Hilbert envelope in each band of a log-spaced filter bank.

    Parameters
    ----------
    sfreq : float, default=16000
        Sampling rate of the sounds in Hz.
    n_rates : int, default=32
        The number of modulation filters, log-spaced from `fmin` to `fmax`.
    fmin, fmax : float, default=1 and 2000
        The lowest and highest centre rate in Hz.
    q : float, default=1.0
        Centre over bandwidth of the second-order band-pass filters.
    normalize : bool, default=True
        Divide each spectrum by its maximum, as the paper does. A constant envelope gives zeros.
    n_jobs : int or None, default=None
        Threads. None means every core that BLAS may use.

    Attributes
    ----------
    frequencies_ : array of shape (n_rates,)
        The centre rates in Hz.

    Examples
    --------
    >>> from skneuro.stimuli import am_noise
    >>> sound = am_noise(8, 2.0, sfreq=16_000, random_state=0)
    >>> ModulationSpectrum(16_000, n_rates=12).fit_transform([sound]).shape
    (1, 12)
    """

    def __init__(
        self,
        sfreq: float = 16_000,
        *,
        n_rates: int = 32,
        fmin: float = 1,
        fmax: float = 2000,
        q: float = 1.0,
        normalize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.sfreq = sfreq
        self.n_rates = n_rates
        self.fmin = fmin
        self.fmax = fmax
        self.q = q
        self.normalize = normalize
        self.n_jobs = n_jobs

    def _design(self) -> tuple[Floats, Callable[[Sound], Singles]]:
        from scipy.signal import hilbert  # slow to import

        sfreq, q = check_positive("sfreq", self.sfreq), check_positive("q", self.q)
        check_below_nyquist("fmax", check_positive("fmax", self.fmax), sfreq)
        if check_positive("fmin", self.fmin) > self.fmax:
            raise ValueError(f"fmin={self.fmin:g} Hz is above fmax={self.fmax:g} Hz.")
        n_rates = check_count("n_rates", self.n_rates, maximum=MAX_FILTERS)
        rates = np.geomspace(self.fmin, self.fmax, n_rates)

        def encode(sound: Sound) -> Singles:
            envelope = np.abs(hilbert(sound))
            # By Parseval's theorem, a band's mean square is a weighted sum of the power spectrum.
            power = 2 * np.abs(fft.rfft(envelope - envelope.mean(), norm="forward")[1:]) ** 2
            hertz = fft.rfftfreq(len(sound), 1 / sfreq)[1:].astype(np.float32)
            spectrum = np.sqrt([
                power @ (1 / (1 + (q * (hertz / rate - rate / hertz)) ** 2))
                for rate in rates.tolist()
            ])  # fmt: skip
            if self.normalize:
                rounding = spectrum.max() <= 1e-5 * envelope.mean()
                spectrum = 0 * spectrum if rounding else spectrum / spectrum.max()
            return spectrum.astype(np.float32)

        return rates, encode
