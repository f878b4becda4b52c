"""The cochleagram of O'Reilly et al. (2022)."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from skneuro._types import Floats, Singles, Sound
from skneuro._validation import check_number, check_positive
from skneuro.encoders._base import Cochleagram, step_means

_CHUNK_VALUES = 2**18
_MAX_WIDTH = 1_000_000  # samples


class STFTCochleagram(Cochleagram):
    """Short-time Fourier magnitudes, averaged down to the rate of a neural response.

    Frames are centred Hann windows, scaled as in `scipy.signal.stft`: a tone of amplitude 1 reads
    0.5 in its bin. Sounds are never normalised, since that would erase differences in level. With
    the defaults, 1.1 s at 100 kHz becomes the paper's 101 x 111.

    Parameters
    ----------
    sfreq : float, default=100000
        Sampling rate of the sounds in Hz.
    window : float, default=0.002
        Frame length in seconds. The bins are ``1 / window`` apart.
    hop : float or None, default=None
        Seconds between frames. None means half a window, or one output step if that is shorter.
    out_sfreq : float, default=100
        Output steps per second. A sound of ``d`` seconds gives ``round(d * out_sfreq) + 1`` steps,
        as `mne.Epochs` has, each the mean of the frames nearest to it.
    fmax : float or None, default=None
        Drop the bins above this frequency in Hz.
    scale : {"linear", "log", "power"}, default="linear"
        "log" is dB above `floor` and never negative. "power" is the magnitude to the power 0.3,
        which compresses as the cochlea does. Silence is 0 on every scale.
    floor : float, default=1e-4
        The magnitude that counts as 0 dB on the "log" scale.
    n_jobs : int or None, default=None
        Threads. None means every core that BLAS may use.

    Attributes
    ----------
    frequencies_ : array of shape (n_frequencies,)
        In Hz.

    References
    ----------
    - O'Reilly, Angsuwatanakul and Wehrman (2022). Eur J Neurosci.

    Examples
    --------
    >>> from skneuro.stimuli import tone
    >>> sound = tone(10_000, 1.1, sfreq=100_000)
    >>> STFTCochleagram(100_000).fit_transform([sound]).shape
    (1, 101, 111)
    """

    def __init__(
        self,
        sfreq: float = 100_000,
        *,
        window: float = 0.002,
        hop: float | None = None,
        out_sfreq: float = 100,
        fmax: float | None = None,
        scale: str = "linear",
        floor: float = 1e-4,
        n_jobs: int | None = None,
    ) -> None:
        self.sfreq = sfreq
        self.window = window
        self.hop = hop
        self.out_sfreq = out_sfreq
        self.fmax = fmax
        self.scale = scale
        self.floor = floor
        self.n_jobs = n_jobs

    def _design(self) -> tuple[Floats, Callable[[Sound], Singles]]:
        self._check_output()
        width = round(check_positive("window", self.window) * self.sfreq)
        if width < 2:
            raise ValueError(f"window={self.window:g} s is under 2 samples at {self.sfreq:g} Hz.")
        if width > _MAX_WIDTH:
            raise ValueError(
                f"window={self.window:g} s is {width:,} samples, but the limit is {_MAX_WIDTH:,}."
            )
        longest = int(self.sfreq / self.out_sfreq)
        if self.hop is None:
            hop = min(width - width // 2, longest)
        else:
            hop = round(check_positive("hop", self.hop) * self.sfreq)
        if not 1 <= hop <= min(width, longest):
            raise ValueError(
                f"hop={self.hop} s is {hop} samples, but must be from 1 to {min(width, longest)}: "
                "no longer than a window or an output step."
            )
        frequencies = fft.rfftfreq(width, 1 / self.sfreq)
        if self.fmax is not None:
            fmax = check_number("fmax", self.fmax, 0, self.sfreq / 2)
            frequencies = frequencies[frequencies <= fmax * (1 + 1e-12)]
        hann = np.sin(np.pi * np.arange(width) / width) ** 2
        taper = (hann / hann.sum()).astype(np.float32)

        def encode(sound: Sound) -> Singles:
            n_frames = -(-(len(sound) - width % 2) // hop) + 1
            edges = self._step_edges(len(sound), n_frames, hop)
            result = np.empty((len(frequencies), len(edges) - 1), np.float32)
            n_steps = max(1, _CHUNK_VALUES * hop // (width * longest))
            for first in range(0, len(edges) - 1, n_steps):
                part = edges[first : first + n_steps + 1]
                n_used = max(part[-1], part[-2] + 1) - part[0]
                start = part[0] * hop - width // 2
                padded = np.zeros((n_used - 1) * hop + width, np.float32)
                piece = sound[max(start, 0) : start + len(padded)]
                padded[max(-start, 0) :][: len(piece)] = piece
                spectra = fft.rfft(sliding_window_view(padded, width)[::hop] * taper)
                step_means(np.abs(spectra), part - part[0], result[:, first : first + n_steps])
            return self._scaled(result)

        return frequencies, encode
