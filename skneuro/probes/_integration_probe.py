"""Measure integration windows by temporal context invariance (Norman-Haignere et al., 2022)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro import stimuli, viz
from skneuro._validation import RandomState, Sound, check_count, check_sounds
from skneuro.probes._base import BaseProbe
from skneuro.probes._limits import check_experiment
from skneuro.probes._modulation_tuning import check_rates
from skneuro.probes._subject import Floats, Subject
from skneuro.probes._unit_index import UnitIndex

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CRITERION = 0.75
_LAGS_PER_SEGMENT = 8


@dataclass(frozen=True, eq=False, repr=False)
class IntegrationTuning(UnitIndex):
    """How alike a unit's responses to the same segments are in two different orders.

    Attributes
    ----------
    durations : array of shape (n_durations,)
        Of the segments, in seconds.
    correlations : array of shape (n_units, n_durations)
        The peak over lags. NaN for a constant unit, and for segments that are not whole frames.
    layers : array of shape (n_units,)
    settings : mapping
    """

    durations: Floats
    correlations: Floats
    layers: NDArray[Any]
    settings: Mapping[str, Any]

    @property
    def windows(self) -> Floats:
        """The shortest segment, in seconds, whose correlation reaches 0.75; NaN if none does."""
        reached = self.correlations >= _CRITERION
        return np.where(reached.any(axis=1), self.durations[reached.argmax(axis=1)], np.nan)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each unit's window."""
        return pd.DataFrame({"layer": self.layers, "unit": self.units, "window": self.windows})

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw each layer's median correlation against the segments' duration."""
        medians = pd.DataFrame(self.correlations).groupby(self.layers).median().rename_axis("Layer")
        medians.columns = pd.Index([f"{1000 * d:.0f}" for d in self.durations], name="segment (ms)")
        return viz.plot_lines(medians.T, "Correlation across contexts", ordered=True, ax=ax)

    def __repr__(self) -> str:
        windows = pd.Series(1000 * self.windows)
        span = f"{windows.min():.0f} to {windows.max():.0f} ms"
        return f"<IntegrationTuning | {len(windows)} units; windows from {span}>"


class IntegrationProbe(BaseProbe):
    """Play the same segments in two orders, and find the shortest whose context does not matter.

    A boxcar of width ``w`` correlates at ``duration / w``, so its window reads as the first
    duration from ``0.75 w``.

    Parameters
    ----------
    model : as in `ModulationProbe`
    durations : array or None, default=None
        Of the segments, in seconds and rising. None means half-octave steps from 4 to 512 ms. They
        are rounded to whole frames of the slowest layer that they can resolve.
    sounds : list of 1-D arrays or None, default=None
        Natural sounds to cut the segments from, at the model's rate. None means a tone in noise,
        with a random frequency and level for each segment.
    n_segments : int, default=50
    layers, select, sfreq, rms, random_state, n_jobs, device, verbose
        As in `ModulationProbe`.

    Attributes
    ----------
    tuning_ : IntegrationTuning
    """

    _columns = ("layer", "unit", "window")

    def __init__(
        self,
        model: Any,
        durations: ArrayLike | None = None,
        *,
        sounds: Any = None,
        n_segments: int = 50,
        layers: Any = None,
        select: Any = None,
        sfreq: float | None = None,
        rms: float | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        device: Any = "auto",
        verbose: int = 0,
    ) -> None:
        super().__init__(model, layers, select, sfreq, rms, n_jobs, device)
        self.durations = durations
        self.sounds = sounds
        self.n_segments = n_segments
        self.random_state = random_state
        self.verbose = verbose

    def _check_params(self, sfreq: float | None) -> None:
        n_segments = check_count("n_segments", self.n_segments, minimum=10, maximum=10_000)
        durations = self._durations()
        check_experiment(2 * len(durations), n_segments * durations[-1], "durations and n_segments")

    def _durations(self) -> Floats:
        wanted = np.geomspace(0.004, 0.512, 15) if self.durations is None else self.durations
        return check_rates(wanted, "durations")

    def _measure(self, subject: Subject) -> pd.DataFrame:
        lengths, hops = set(), np.unique(subject.hops)
        for samples in self._durations() * subject.sfreq:
            hop = hops[hops <= max(samples, hops[0])][-1]
            lengths.add(round(max(1, round(samples / hop)) * hop))
        sources = None if self.sounds is None else check_sounds(self.sounds)
        if sources is not None and max(map(len, sources)) < max(lengths):
            raise ValueError(f"sounds are all shorter than a segment of {max(lengths)} samples.")
        seed = int(np.random.default_rng(self.random_state).integers(2**63))
        trials = [
            (_peak_correlations, (n, self.n_segments, sources, seed)) for n in sorted(lengths)
        ]
        self.tuning_ = IntegrationTuning(
            np.array(sorted(lengths)) / subject.sfreq,
            np.column_stack(list(self._run_trials(subject, trials, self.verbose))),
            subject.layers,
            {
                "n_segments": self.n_segments,
                "natural": sources is not None,
                "random_state": self.random_state,
            },
        )
        return self.tuning_.to_frame()


def _peak_correlations(
    subject: Subject, length: int, n: int, sources: list[Sound] | None, seed: int
) -> Floats:
    rng = np.random.default_rng([seed, length])
    segments = np.array([_segment(subject.sfreq, length, sources, rng) for _ in range(n)])
    segments = (
        stimuli.set_rms(segments.ravel(), subject.stimulus_rms()).reshape(n, -1).astype(np.float32)
    )
    # Lags reach a warm-up to either side: a model may lag behind its input, or look ahead.
    reach = -(-subject.warmup // length)
    steps = np.arange((n + 2 * reach) * _LAGS_PER_SEGMENT + 1)
    samples = np.maximum(steps * length // _LAGS_PER_SEGMENT - 1, 0)
    first = rng.permutation(n)
    # A stride that shares no factor with n gives every segment other neighbours.
    stride = next(k for k in range(n // 3, n) if np.gcd(k, n) == 1)
    responses = []
    for order in (first, first[np.arange(n) * stride % n]):
        context = np.take(order, np.arange(-reach, n + reach), mode="wrap")
        responses.append((subject.values_at(segments[context].ravel(), samples), np.argsort(order)))
    peak = np.full(len(subject.layers), np.nan)
    for lag in range((2 * reach + 1) * _LAGS_PER_SEGMENT + 1):
        a, b = (
            values[:, lag + places * _LAGS_PER_SEGMENT].astype(float)
            for values, places in responses
        )
        varies = np.minimum(np.ptp(a, axis=1), np.ptp(b, axis=1)) > 1e-5 * np.abs(a).max(axis=1)
        a, b = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
        norms = np.where(varies, np.sqrt(np.vecdot(a, a) * np.vecdot(b, b)), np.nan)
        peak = np.fmax(peak, np.vecdot(a, b) / norms)
    frames = length / subject.hops
    return np.where(np.abs(frames - frames.round()) * subject.hops <= 0.5, peak, np.nan)


def _segment(
    sfreq: float, length: int, sources: list[Sound] | None, rng: np.random.Generator
) -> Any:
    if sources is None:
        frequency = 0.45 * sfreq * 2 ** rng.uniform(-5, 0)
        tone = stimuli.tone(frequency, length / sfreq, sfreq=sfreq, phase=rng.uniform(0, 2 * np.pi))
        return rng.uniform(0, 1) * (tone + 0.5 * rng.standard_normal(length))
    room = np.maximum([len(sound) - length + 1 for sound in sources], 0)
    index = rng.choice(len(sources), p=room / room.sum())
    return sources[index][rng.integers(room[index]) :][:length]
