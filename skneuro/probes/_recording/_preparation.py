"""The recording engine: play a sound to a model, and reduce its response block by block."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from skneuro._types import Floats, LayerName, Mask, Singles, Sound, SoundsLike
from skneuro._validation import check_sounds
from skneuro.models import Block
from skneuro.probes._recording._foreign_model import LayerError

Listener = Callable[[Block], None]
UNKNOWN_MEMORY = 0.25  # s of warm-up for a model that does not say how long it remembers
ROUNDING = 1e-5  # a change below this share of an activation may be float32's doing
_RESTING_LEVEL = 0.1  # of the stimuli's RMS; a signed unit's rate counts from its response there
NEAR_SILENCE = 1e-4  # likewise; true silence would make a logarithm infinite


class Clock(NamedTuple):
    """A layer's frame ``i`` is there once the sound reaches sample ``first + i * hop``.

    A hop of 0 marks a layer with no time axis, whose one frame stands for the whole sound.
    """

    first: float = 0
    hop: float = 1

    def samples(self, block: Block) -> Floats:
        """Return the sample of each row of a block."""
        return self.first + self.hop * np.arange(block.start, block.start + len(block.values), 1.0)


class Preparation:
    """A private copy of a model, with electrodes in some of its layers.

    A subclass supplies `play`. The reductions here are all that probes use. They count time in
    samples of the sound.

    Attributes
    ----------
    sfreq, rms : float
        The rate and level at which it expects sound; NaN if not known.
    n_units, clocks, names : dict
        Of each recorded layer, by layer number, rising.
    labels : dict
        What tables and plots call each layer: the user's name for it, or else its number.
    network : object
        What computes the activations, by which a cache tells one model from another.
    n_unheard : int
        Samples that the last layer needs before its first output.
    warmup : int
        Samples after which its response no longer depends on what preceded the sound.
    has_elu_rates : bool
        Whether its rates are ELU + 1, the scale that the paper's thresholds assume.
    only_follows_sound : bool
        Whether it is known to have neither noise nor a rhythm of its own, such as a position code.
        Otherwise probes play the further stimuli that tell those from a response.
    is_noisy : bool
        Whether it answers one sound differently each time. `examine` finds out.
    zeros : dict
        For each signed layer, the activations that count as a rate of 0. `examine` finds them.
    """

    sfreq: float
    rms: float
    n_units: dict[int, int]
    clocks: dict[int, Clock]
    names: dict[int, str]
    labels: Mapping[int, LayerName]
    network: Any = None
    n_unheard: int
    warmup: int
    has_elu_rates = False
    only_follows_sound = False
    is_noisy = False
    zeros: Mapping[int, Singles] = {}

    def play(
        self, pieces: Iterable[Sound], listen: Listener, *, after_silence: bool, as_rates: bool
    ) -> None:
        """Play consecutive pieces of one sound. See `DilatedStream.run` for the options.

        Parameters
        ----------
        pieces : iterable of arrays of shape (n_times,)
            Consecutive parts of one sound, as float32.
        listen : callable
            Takes each `models.Block` of the response.
        after_silence : bool
            Whether every layer must respond from the first sample on, as if silence came before.
        as_rates : bool
            Read rates, which are never negative, in place of raw activations.
        """
        raise NotImplementedError

    def batches(self, sounds: Sequence[Sound]) -> list[list[int]]:
        """Group the indices of the sounds that `play_each` should get together.

        Parameters
        ----------
        sounds : sequence of arrays of shape (n_times,)
            At the model's rate, as float32.
        """
        return [[index] for index in range(len(sounds))]

    def play_each(self, sounds: Sequence[Sound], listeners: Sequence[Listener]) -> None:
        """Play a batch of sounds after silence, and hand over their raw activations.

        Parameters
        ----------
        sounds : sequence of arrays of shape (n_times,)
            One of the groups from `batches`.
        listeners : sequence of callable
            One for each sound, which takes each `models.Block` of its response.
        """
        for sound, listen in zip(sounds, listeners, strict=True):
            self.play([sound], listen, after_silence=True, as_rates=False)

    def map(self, function: Callable[[Any], Any], trials: Iterable[Any]) -> Iterator[Any]:
        """Yield `function` of each trial, in threads if that is safe and pays.

        Parameters
        ----------
        function : callable
            Runs one trial.
        trials : iterable
            Its arguments.
        """
        return map(function, trials)

    def prepare(self, X: SoundsLike) -> Any:
        """Validate users' input. Each item of the result can be played.

        Parameters
        ----------
        X : array of shape (n_sounds, n_times) or list of 1-D arrays
            Sounds at the model's rate.
        """
        return check_sounds(X, self.sfreq)

    def call_parts(self, module: torch.nn.Module, sound: Sound) -> None:
        """Play a sound to a twin of the model's torch module, calling its parts' hooks.

        Parameters
        ----------
        module : torch.nn.Module
            The twin, on the CPU.
        sound : array of shape (n_times,)
            One sound at the model's rate, as float32.
        """
        raise NotImplementedError

    def require_sound_input(self) -> Self:
        """Refuse a model that takes features, and has no encoder to make them."""
        if np.isnan(self.sfreq):
            raise ValueError(
                "To be played sounds, a model that takes features needs its encoder. Pass the "
                "fitted Pipeline of both."
            )
        return self

    def require_time_axes(self) -> Self:
        """Refuse layers that have no time course to measure."""
        if timeless := [self.names[k] for k, clock in self.clocks.items() if clock.hop == 0]:
            raise LayerError(
                f"Layer {timeless[0]!r} has no time axis: its shape does not grow with the sound. "
                "UnitRecorder can record it, but this probe needs another layer."
            )
        return self

    def own_generators(self) -> list[Any]:
        """List the random generators that the model holds."""
        return []

    def aliased(self, rates: Floats) -> Mask:
        """Mark the modulation rates that a unit cannot tell from slow ones: (n_units, n_rates).

        Parameters
        ----------
        rates : array of shape (n_rates,)
            Modulation rates in Hz.
        """
        return np.zeros((len(self.layers), len(rates)), dtype=bool)

    def examine(self) -> None:
        """Play steady noise, to find `is_noisy` and `zeros`."""
        if self.only_follows_sound:
            return
        loud, again, quiet, faint = (
            self._steady_response(gain * self.usual_rms)
            for gain in (1, 1, _RESTING_LEVEL, NEAR_SILENCE)
        )
        self.is_noisy = any(
            np.abs(loud[layer] - again[layer]).max() > 10 * ROUNDING * np.abs(loud[layer]).max()
            for layer in loud
        )
        zeros = {}
        for layer in self.n_units:
            if min(response[layer][1].min() for response in (loud, quiet, faint)) < 0:
                # The lower of the two, so that a unit that sound inhibits keeps its response too.
                zero = np.minimum(loud[layer][0], quiet[layer][0])
                zeros[layer] = (zero + ROUNDING * np.abs(zero)).astype(np.float32)
        self.zeros = zeros

    def _steady_response(self, rms: float) -> dict[int, Floats]:
        """Return each layer's mean and lowest activations under noise, shape (2, n_units)."""
        n_half = round(max(0.25 * self.sfreq, 2 * self.hops.max()))
        half = rms * np.random.default_rng(0).standard_normal(n_half, dtype=np.float32)
        # With both polarities, the mean of a linear filter's output is 0, and not merely near it.
        cycle = np.concatenate([half, -half])
        sound = cycle[np.arange(-self.warmup, len(cycle)) % len(cycle)]
        parts: dict[int, list[NDArray[Any]]] = {layer: [] for layer in self.n_units}

        def listen(block: Block) -> None:
            is_steady = self.clocks[block.layer].samples(block) >= self.warmup
            parts[block.layer].append(block.numpy()[is_steady])

        self.play([sound], listen, after_silence=False, as_rates=False)
        values = {layer: np.concatenate(blocks) for layer, blocks in parts.items()}
        return {
            k: np.array([v.mean(axis=0, dtype=float), v.min(axis=0)]) for k, v in values.items()
        }

    @property
    def layers(self) -> NDArray[Any]:
        """Each unit's layer as tables show it, by name or number, shape (n_units,)."""
        return self.per_unit(self.labels.values())

    @property
    def numbers(self) -> NDArray[Any]:
        """Each unit's layer by its number, as in a `models.Block`, shape (n_units,)."""
        return self.per_unit(self.n_units)

    @property
    def units(self) -> NDArray[Any]:
        """Each unit's index within its layer, shape (n_units,)."""
        return np.concatenate([np.arange(n_units) for n_units in self.n_units.values()])

    @property
    def hops(self) -> Floats:
        """Samples per frame of each unit, shape (n_units,)."""
        return self.per_unit(self.clocks[layer].hop for layer in self.n_units)

    def per_unit(self, by_layer: Iterable[Any]) -> NDArray[Any]:
        """Repeat one value per layer for each of its units.

        Parameters
        ----------
        by_layer : iterable
            A value or an array for each recorded layer.
        """
        return np.repeat(list(by_layer), list(self.n_units.values()), axis=0)

    def describe(self) -> pd.DataFrame:
        """Tabulate the layers, with their frame rates in Hz and their delays in seconds."""
        rows = {
            layer: (
                self.names[layer],
                n,
                self.sfreq / (clock.hop or np.nan),
                clock.first / self.sfreq,
            )
            for layer, n in self.n_units.items()
            for clock in [self.clocks[layer]]
        }
        columns = ["name", "n_units", "frame_rate", "delay"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("layer")

    @property
    def usual_rms(self) -> float:
        """A level for test sounds: the model's own if it is known."""
        return 0.1 if np.isnan(self.rms) else self.rms

    def resting_values(self) -> dict[int, Singles]:
        """Return each layer's mean activations in silence, after the warm-up."""
        n_times = self.warmup + round(max(0.25 * self.sfreq, 2 * self.hops.max()))
        noise = np.random.default_rng(0).standard_normal(n_times, dtype=np.float32)
        edges = np.array([self.warmup, n_times])
        try:
            means = self.window_means(0 * noise, edges, as_rates=False)
        except ValueError:  # the model takes a logarithm, which silence makes infinite
            faint = noise * np.float32(NEAR_SILENCE * self.usual_rms)
            means = self.window_means(faint, edges, as_rates=False)
        return {k: means[self.numbers == k, 0].astype(np.float32) for k in self.n_units}

    def stimulus_rms(self) -> float:
        """Return the level at which to play stimuli."""
        if np.isnan(self.rms):
            raise ValueError("This model needs rms: the level of the sounds it was trained on.")
        return self.rms

    def activity_scale(self, activity: Floats) -> Floats:
        """Return the activity that counts as 1: for a foreign layer, its mean over all stimuli.

        Parameters
        ----------
        activity : array of shape (n_units, n_stimuli)
            Mean rates.
        """
        if self.has_elu_rates:
            return np.ones(len(activity))
        means = pd.Series(activity.mean(axis=1)).groupby(self.layers).transform("mean")
        return means.replace(0, 1).to_numpy()

    def weighted_means(
        self, pieces: Iterable[Sound], warmup: int, weights: Callable[[Floats], Any] | None = None
    ) -> tuple[Floats, Floats]:
        """Average each unit's rate after `warmup`, times each row of ``weights(seconds)``.

        Returns those means and the means of the weights alone, each of shape (n_rows, n_units).

        Parameters
        ----------
        pieces : iterable of arrays of shape (n_times,)
            Consecutive parts of one sound, as float32.
        warmup : int
            Samples of the response to leave out at its start.
        weights : callable or None, default=None
            Turns times in seconds into weights of shape (n_rows, n_times). None means one row of
            ones.
        """
        sums: dict[int, Any] = {}
        cached: tuple[Any, ...] = (None,)

        def listen(block: Block) -> None:
            nonlocal cached
            clock = self.clocks[block.layer]
            n_early = max(0, int(np.ceil((warmup - clock.first) / clock.hop)) - block.start)
            if n_early >= len(block.values):
                return
            block = Block(block.layer, block.start + n_early, block.values[n_early:])
            key = clock.first + clock.hop * block.start, clock.hop, len(block.values)
            if key != cached[0]:  # neighbouring layers often share their times
                seconds = clock.samples(block) / self.sfreq
                basis = np.ones((1, len(seconds))) if weights is None else weights(seconds)
                cached = key, basis.astype(np.float32), basis.sum(axis=1)
            part = block.weighted_sums(cached[1]), cached[2], len(block.values)
            sums[block.layer] = tuple(map(add, sums.get(block.layer, (np.float64(0), 0, 0)), part))

        self.play(pieces, listen, after_silence=False, as_rates=True)
        if missing := [self.names[layer] for layer in self.n_units if layer not in sums]:
            raise ValueError(f"The stimulus is shorter than a frame of {missing}. Raise duration.")
        totals, own, counts = zip(*(sums[layer] for layer in self.n_units), strict=True)
        n_frames = self.per_unit(counts)
        return np.hstack(totals) / n_frames, self.per_unit(own).T / n_frames

    def spectrum(self, pieces: Iterable[Sound], warmup: int, rates: Floats) -> NDArray[Any]:
        """Return the Fourier components of each unit's rate after `warmup`: (n_rates, n_units).

        Parameters
        ----------
        pieces : iterable of arrays of shape (n_times,)
            Consecutive parts of one sound, as float32.
        warmup : int
            Samples of the response to leave out at its start.
        rates : array of shape (n_rates,)
            Modulation rates in Hz.
        """

        def cosines_and_sines(seconds: Floats) -> Floats:
            angles = 2 * np.pi * np.outer(rates, seconds)
            return np.vstack([np.cos(angles), np.sin(angles)])

        real, imaginary = np.split(self.weighted_means(pieces, warmup, cosines_and_sines)[0], 2)
        return real + 1j * imaginary

    def window_means(self, sound: Sound, edges: NDArray[Any], as_rates: bool = True) -> Floats:
        """Average each unit between rising `edges`: (n_units, n_windows); NaN with no frame.

        Parameters
        ----------
        sound : array of shape (n_times,)
            One sound at the model's rate, as float32.
        edges : array of shape (n_windows + 1,)
            In samples of the sound.
        as_rates : bool, default=True
            Read rates, which are never negative, in place of raw activations.
        """
        sums = {layer: np.zeros((len(edges) - 1, n + 1)) for layer, n in self.n_units.items()}

        def listen(block: Block) -> None:
            values, total = block.numpy(), sums[block.layer]
            if self.clocks[block.layer].hop == 0:  # its one frame belongs to every window
                total += np.append(values, 1)
                return
            rows = np.searchsorted(self.clocks[block.layer].samples(block), edges)
            ones = np.ones((1, len(values)), np.float32)
            for window in np.flatnonzero(np.diff(rows)):
                part = block._replace(values=values[rows[window] : rows[window + 1]])
                total[window, :-1] += part.weighted_sums(ones[:, : len(part.values)])[0]
            total[:, -1] += np.diff(rows)

        self.play([sound], listen, after_silence=True, as_rates=as_rates)
        return np.vstack(
            [(s[:, :-1] / np.where(s[:, -1:], s[:, -1:], np.nan)).T for s in sums.values()]
        )

    def values_at(self, sound: Sound, samples: NDArray[Any]) -> Singles:
        """Return each unit's latest activation at rising `samples`: (n_units, n_samples).

        Parameters
        ----------
        sound : array of shape (n_times,)
            One sound at the model's rate, as float32.
        samples : array of shape (n_samples,)
            When to read, in samples of the sound.
        """
        held = {layer: np.zeros((len(samples), n), np.float32) for layer, n in self.n_units.items()}

        def listen(block: Block) -> None:
            rows = np.searchsorted(self.clocks[block.layer].samples(block), samples, "right") - 1
            start = np.searchsorted(rows, 0) if block.start else 0
            held[block.layer][start:] = block.numpy()[np.maximum(rows[start:], 0)]

        self.play([sound], listen, after_silence=True, as_rates=False)
        return np.hstack(list(held.values())).T

    def traces(self, sound: Sound, keep: Mask, as_rates: bool) -> tuple[Floats, Any]:
        """Return samples (n_times,) and the marked units' responses (n_kept, n_times).

        The times are those of the kept layer with the most frames; others hold their last value.

        Parameters
        ----------
        sound : array of shape (n_times,)
            One sound at the model's rate, as float32.
        keep : boolean array of shape (n_units,)
            The units to return.
        as_rates : bool
            Read rates, which are never negative, in place of raw activations.
        """
        kept = {layer: keep[self.numbers == layer] for layer in np.unique(self.numbers[keep])}
        blocks: dict[int, Any] = {layer: [] for layer in kept}

        def listen(block: Block) -> None:
            if block.layer in kept:
                samples = self.clocks[block.layer].samples(block)
                blocks[block.layer].append((samples, block.numpy()[:, kept[block.layer]]))

        self.play([sound], listen, after_silence=True, as_rates=as_rates)
        layers = [list(map(np.concatenate, zip(*part, strict=True))) for part in blocks.values()]
        finest = max((samples for samples, _ in layers), key=len)
        held = [v[np.maximum(np.searchsorted(s, finest, "right") - 1, 0)].T for s, v in layers]
        return finest, np.vstack(held)
