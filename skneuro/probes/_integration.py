"""Measure integration windows by temporal context invariance (Norman-Haignere et al., 2022)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro import stimuli, viz
from skneuro._types import (
    Axes,
    Device,
    Figure,
    Floats,
    Indices,
    Layers,
    RandomState,
    Sound,
    SoundsLike,
)
from skneuro._validation import check_count, check_number, check_sounds
from skneuro.metrics import correlate
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._limits import check_experiment
from skneuro.probes._modulation._tuning import check_rates
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._preparation import NEAR_SILENCE, ROUNDING, Preparation
from skneuro.probes._unit_index import UnitIndex

_COLUMNS = ("layer", "unit", "window", "range")
_CRITERION = 0.75
_LAGS_PER_SEGMENT = 8
_SHORT_SEGMENT = 0.128  # s; shorter ones are cheap, so up to four times as many are played


@dataclass(frozen=True, eq=False, repr=False)
class IntegrationTuning(UnitIndex):
    """How alike a unit's responses to the same segments are in two different orders.

    Attributes
    ----------
    durations : array of shape (n_durations,)
        Of the segments, in seconds.
    correlations : array of shape (n_units, n_durations)
        The peak over lags. NaN for a unit that ignores the sound, and for segments that are not
        whole frames. A model's own noise is corrected for.
    layers : array of shape (n_units,)
        Each unit's layer.
    settings : mapping
        What made the result, as plain values.
    """

    durations: Floats
    correlations: Floats
    layers: NDArray[Any]
    settings: Mapping[str, Any]

    @property
    def windows(self) -> Floats:
        """The shortest segment, in seconds, from which on the correlation is at least 0.75.

        NaN if the longest falls short; see `ranges`.
        """
        falls_short = self.correlations < _CRITERION
        falls_short_later = np.logical_or.accumulate(falls_short[:, ::-1], axis=1)[:, ::-1]
        holds = (self.correlations >= _CRITERION) & ~falls_short_later
        return np.where(holds.any(axis=1), self.durations[holds.argmax(axis=1)], np.nan)

    @property
    def ranges(self) -> NDArray[np.str_]:
        """Where each true window lies: "below", "within" or "above" the durations played.

        Below them, `windows` is an upper bound. A unit has "none" if the sound moves it less than
        its own noise does, or not at all.
        """
        ignores = np.isnan(self.correlations).all(axis=1)
        never_short = ~(self.correlations < _CRITERION).any(axis=1)
        cases = [ignores, never_short, np.isnan(self.windows)]
        return np.select(cases, ["none", "below", "above"], "within")

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each unit's "window", and its "range" as in `ranges`."""
        values = self.layers, self.units, self.windows, self.ranges
        return pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw each layer's median correlation against the segments' duration.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        medians = (
            pd.DataFrame(self.correlations)
            .groupby(self.layers)
            .median()
            .loc[self.layer_order]
            .rename_axis("Layer")
        )
        medians.columns = pd.Index([f"{1000 * d:.0f}" for d in self.durations], name="segment (ms)")
        return viz.plot_lines(
            medians.T, "Correlation across contexts", ordered=True, ax=ax, **style
        )

    def __repr__(self) -> str:
        windows = pd.Series(1000 * self.windows)
        span = f"{windows.min():.0f} to {windows.max():.0f} ms"
        n_longer = np.sum(self.ranges == "above")
        return f"<IntegrationTuning | {len(windows)} units; windows from {span}, {n_longer} longer>"


class IntegrationProbe(BaseProbe):
    """Play the same segments in two orders, and find the shortest whose context does not matter.

    As in the paper, the window is the stretch that holds most of a unit's weight, and not its full
    extent: a boxcar reads as 0.5 to 0.8 of its width.

    Parameters
    ----------
    model : estimator, torch.nn.Module, function or ForeignModel
        The model to measure; see `ModulationProbe`.
    durations : array or None, default=None
        Of the segments, in seconds and rising. None means half-octave steps from 4 to 512 ms. They
        are rounded to whole frames of the slowest layer that they can resolve.
    sounds : list of 1-D arrays or None, default=None
        Natural sounds to cut the segments from, at the model's rate. None means a tone in noise,
        with a random frequency and level for each segment.
    n_segments : int, default=50
        Per order. Segments under 128 ms get up to four times as many.
    warmup : float or None, default=None
        The longest delay to allow for, in seconds; a longer one would read as a longer window. None
        means the receptive field; for a torch module, at least 0.25 s.
    layers, select, sfreq, rms, random_state, n_jobs, device, verbose
        As in `ModulationProbe`.

    Attributes
    ----------
    tuning_ : IntegrationTuning
        What was measured, with its tables and plots.

    References
    ----------
    - Norman-Haignere et al. (2022).

    Examples
    --------
    >>> import numpy as np
    >>> def boxcar(sounds):  # a unit that averages the rectified sound over 10 ms
    ...     return np.convolve(np.abs(sounds[0]), np.ones(80))[: sounds.shape[1]]
    >>> probe = IntegrationProbe(boxcar, [0.003, 0.01, 0.03], sfreq=8000, rms=0.1).fit()
    >>> probe.tuning_.windows.tolist()
    [0.01]
    """

    _columns = _COLUMNS

    def __init__(
        self,
        model: Model,
        durations: ArrayLike | None = None,
        *,
        sounds: SoundsLike | None = None,
        n_segments: int = 50,
        warmup: float | None = None,
        layers: Layers = None,
        select: Selection = None,
        sfreq: float | None = None,
        rms: float | None = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        device: Device = "auto",
        verbose: int = 0,
    ) -> None:
        super().__init__(model, layers, select, sfreq, rms, random_state, n_jobs, device)
        self.durations = durations
        self.sounds = sounds
        self.n_segments = n_segments
        self.warmup = warmup
        self.verbose = verbose

    def check_params(self, sfreq: float | None) -> None:
        n_segments = check_count("n_segments", self.n_segments, minimum=10, maximum=10_000)
        durations = self._durations()
        longest = n_segments * durations[-1] + 2 * check_number("warmup", self.warmup or 0, 0)
        check_experiment(2 * len(durations), longest, "durations, n_segments and warmup")

    def _durations(self) -> Floats:
        wanted = np.geomspace(0.004, 0.512, 15) if self.durations is None else self.durations
        return check_rates(wanted, "durations")

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        lengths, hops = set(), np.unique(preparation.hops)
        for samples in self._durations() * preparation.sfreq:
            hop = hops[hops <= max(samples, hops[0])][-1]
            lengths.add(round(max(1, round(samples / hop)) * hop))
        sources = None if self.sounds is None else check_sounds(self.sounds)
        if sources is not None and max(map(len, sources)) < max(lengths):
            raise ValueError(f"sounds are all shorter than a segment of {max(lengths)} samples.")
        # Enough sound comes first to fill a window somewhat longer than any that can be read.
        delay = max(preparation.warmup, (self.warmup or 0) * preparation.sfreq)
        lead = max(delay, 1.5 * max(lengths))
        trials = []
        for length in sorted(lengths):
            n = round(self.n_segments * np.clip(_SHORT_SEGMENT * preparation.sfreq / length, 1, 4))
            trials.append((_peak_correlations, (length, n, lead, delay, sources, self.seed_)))
        self.tuning_ = IntegrationTuning(
            np.array(sorted(lengths)) / preparation.sfreq,
            np.column_stack(list(self.run_trials(preparation, trials, self.verbose))),
            preparation.layers,
            {
                "n_segments": self.n_segments,
                "natural": sources is not None,
                "random_state": self.random_state,
            },
        )
        return self.tuning_.to_frame()


def _peak_correlations(
    preparation: Preparation,
    length: int,
    n: int,
    lead: float,
    delay: float,
    sources: list[Sound] | None,
    seed: int,
) -> Floats:
    """Play `n` segments of `length` samples in two orders, after `lead` samples of other ones."""
    rng = np.random.default_rng([seed, length])
    # Lags reach `delay` to either side: a model may lag behind its input, or look ahead.
    reach, n_before = math.ceil(delay / length), math.ceil(lead / length)
    n_played = n_before + n + reach
    # Each order has its own segments around the shared ones, so that nothing ever repeats.
    segments = np.array(
        [_segment(preparation.sfreq, length, sources, rng) for _ in range(2 * n_played - n)]
    )
    segments = stimuli.set_rms(segments.ravel(), preparation.stimulus_rms()).reshape(-1, length)
    orders = np.arange(n), _with_new_neighbours(n, rng)
    sounds = [
        np.concatenate([around[:n_before], segments[order], around[n_before:]], axis=None)
        for order, around in zip(orders, np.split(segments[n:], 2), strict=True)
    ]
    steps = np.arange((n_before - reach) * _LAGS_PER_SEGMENT, n_played * _LAGS_PER_SEGMENT + 1)
    samples = np.maximum(steps * length // _LAGS_PER_SEGMENT - 1, 0)

    def respond(sound: NDArray[Any]) -> Floats:
        return preparation.values_at(sound.astype(np.float32), samples).astype(float)

    first, second = map(respond, sounds)
    # Two responses differ by twice the variance of whatever they do not share.
    noise = np.var(first - respond(sounds[0]), axis=1) / 2 if preparation.is_noisy else 0.0
    driven = np.var(first - second, axis=1) / 2 - noise
    hears = driven > np.maximum(noise, (ROUNDING * np.abs(first).max(axis=1)) ** 2)
    if not preparation.only_follows_sound:
        # A rhythm of its own meets a segment at another phase in each order, so it is regressed
        # out.
        rhythm = respond(NEAR_SILENCE * preparation.rms * rng.standard_normal(len(sounds[0])))
        rhythm -= rhythm.mean(axis=1, keepdims=True)
        share = np.vecdot(first + second, rhythm) / np.maximum(
            2 * np.vecdot(rhythm, rhythm), 1e-300
        )
        first, second = first - share[:, None] * rhythm, second - share[:, None] * rhythm
    ceiling = 1 - noise / np.where(hears, np.maximum(first.var(axis=1), 2 * noise), np.nan)
    peak = np.full(len(preparation.layers), np.nan)
    starts = [np.argsort(order) * _LAGS_PER_SEGMENT for order in orders]
    for lag in range((2 * reach + 1) * _LAGS_PER_SEGMENT + 1):
        peak = np.fmax(peak, correlate(first[:, lag + starts[0]], second[:, lag + starts[1]]))
    frames = length / preparation.hops
    is_whole = np.abs(frames - frames.round()) * preparation.hops <= 0.5
    return np.where(is_whole, np.minimum(peak / ceiling, 1), np.nan)


def _with_new_neighbours(n: int, rng: np.random.Generator) -> Indices:
    """Shuffle 0 to n - 1 until none follows the number that it did before."""
    while True:
        order = rng.permutation(n)
        if (np.diff(order) != 1).all():
            return order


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
