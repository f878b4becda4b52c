"""Populations that involve no network: silence, a filter bank, and the reference itself."""

from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import signal

from skneuro._types import Floats, Indices, Mask, Singles
from skneuro.brain._reference import Reference
from skneuro.brain._similarity import Population
from skneuro.probes import ModulationProbe, ModulationTuning

# The filters' cutoffs or centres in Hz, a third of an octave apart.
_FILTER_RATES = 2000 * 2 ** (np.arange(-27, 1) / 3)
_FIRST_RATE, _LAST_RATE = 1000, 8  # Hz; about those of the auditory nerve and of the cortex
_SPREAD = 1.0  # octaves; the SD of the filters' rates within a layer
_SFREQ = 8000


def silent(widths: Indices) -> Population:
    """Make layers of `widths` units, none of which is tuned."""
    return Population(_in_layer(widths), lambda curve, criterion: np.full(widths.sum(), np.nan))


def ceiling(widths: Indices, reference: Reference, rng: np.random.Generator) -> Population:
    """Draw each layer's units from the region at the same place along the pathway."""
    places = np.linspace(0, len(reference.regions) - 1, len(widths)).round().astype(int)

    def draw(region: str, n_units: int, curve: str, criterion: str) -> Floats:
        measure = ("r" if curve == "activity" else "t") + ("bmf" if criterion == "peak" else "ucf")
        rows = reference.select(region, measure)
        # Where no study of this region used the criterion, those with other ones stand in.
        rows = [d for d in rows if (d.curve, d.criterion) == (curve, criterion)] or rows
        if not rows:
            return np.full(n_units, np.nan)
        weights = np.array([d.weight for d in rows])
        counts = rng.multinomial(n_units, weights / weights.sum())
        return np.concatenate([d.draw(n, rng) for d, n in zip(rows, counts, strict=True)])

    @cache
    def frequencies(curve: str, criterion: str) -> Floats:
        layers = zip(places, widths, strict=True)
        return np.concatenate([draw(reference.regions[i], n, curve, criterion) for i, n in layers])

    return Population(_in_layer(widths), frequencies)


def measure_filters(like: ModulationTuning) -> Population:
    """Probe every filter that `filter_bank` can choose from, as the model of `like` was probed."""
    sfreq = _SFREQ if like.rates[-1] <= _SFREQ / 4 else max(like.settings["sfreq"], _SFREQ)
    names = ("protocol", "duration", "n_carriers", "random_state")
    protocol = {name: like.settings[name] for name in names}
    if protocol["protocol"] == "paper":  # its duration includes the warm-up
        protocol["warmup"] = min(0.25, protocol["duration"] / 2)
    return _probe_filters(sfreq, tuple(like.rates), **protocol)


@lru_cache(maxsize=8)
def _probe_filters(sfreq: float, rates: tuple[float, ...], **protocol: Any) -> Population:
    designs = [signal.butter(2, rate, fs=sfreq) for rate in _FILTER_RATES]
    designs += [
        signal.butter(1, [rate / 2**0.5, rate * 2**0.5], "bandpass", fs=sfreq)
        for rate in _FILTER_RATES
    ]
    probe = ModulationProbe(
        partial(_filter_units, designs), rates=rates, sfreq=sfreq, rms=1.0, **protocol
    )
    return Population.of(probe.fit().tuning_)


def _filter_units(designs: list[Any], batch: Singles) -> dict[str, NDArray[Any]]:
    """Rectify, filter, and rectify again. The first half of `designs` is low-pass."""
    envelope = np.maximum(batch[0], 0)
    units = np.array([signal.lfilter(*design, envelope) for design in designs], dtype=np.float32)
    low_pass, band_pass = np.split(np.maximum(units, 0, out=units), 2)
    return {"low-pass": low_pass, "band-pass": band_pass}


def filter_bank(filters: Population, widths: Indices, rng: np.random.Generator) -> Population:
    """Set layers by hand: rates fall with depth, and the share of band-pass units rises to all.

    Parameters
    ----------
    filters : Population
        From `measure_filters`.
    widths : array of shape (n_layers,)
    rng : Generator
        Scatters the units' rates about their layer's, and chooses the band-pass ones.
    """
    depths = np.repeat(np.linspace(0, 1, len(widths)), widths)
    octaves = np.log2(_FIRST_RATE * (_LAST_RATE / _FIRST_RATE) ** depths)
    octaves += rng.normal(0, _SPREAD, len(depths))
    nearest = np.abs(octaves[:, None] - np.log2(_FILTER_RATES)).argmin(axis=1)
    chosen = nearest + len(_FILTER_RATES) * (rng.random(len(depths)) < depths)
    return Population(
        _in_layer(widths), lambda curve, criterion: filters.frequencies(curve, criterion)[chosen]
    )


def _in_layer(widths: Indices) -> list[Mask]:
    layers = np.repeat(np.arange(len(widths)), widths)
    return [layers == layer for layer in range(len(widths))]
