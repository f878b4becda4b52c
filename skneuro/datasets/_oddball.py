"""The oddball experiment of O'Reilly, Angsuwatanakul and Wehrman (2022), simulated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skneuro._types import BaseEpochs, Floats, RandomState, Sound
from skneuro._validation import check_choice, check_count, check_number
from skneuro.stimuli import Stimulus

_SOUND_SFREQ, _SFREQ, _TMIN, _TMAX = 100_000, 100, -0.1, 1.0
_TIMES = np.arange(round(_TMIN * _SFREQ), round(_TMAX * _SFREQ) + 1) / _SFREQ
_DURATION, _SECOND_ONSET = 0.1, 0.55
# The first tone's frequency in Hz and level in dB SPL. The second is always the standard.
_TONES = {
    "S": (10_000, 80),
    "fD1": (12_500, 80),
    "fD2": (7_500, 80),
    "iD1": (10_000, 90),
    "iD2": (10_000, 70),
}
_PARADIGMS = {"frequency": ("S", "fD1", "fD2"), "intensity": ("S", "iD1", "iD2")}
_EVENT_NAMES = [f"{paradigm}/{name}" for paradigm, names in _PARADIGMS.items() for name in names]
# name: (first class's events, second class's events)
ODDBALL_CONTRASTS = {
    f"{paradigm[0]}{name}": (first, second)
    for paradigm, names in _PARADIGMS.items()
    for s, d1, d2 in [[f"{paradigm}/{condition}" for condition in names]]
    for name, first, second in [
        ("SD", [s], [d1, d2]), ("SD1", [s], [d1]), ("SD2", [s], [d2]), ("D1D2", [d1], [d2]),
    ]
}  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Oddball:
    """A simulated oddball experiment.

    Attributes
    ----------
    epochs : list of mne.Epochs
        One per subject, in volts. Events are named as "frequency/fD1", so ``epochs["intensity"]``
        and ``epochs[["S", "fD1"]]`` select. The metadata has "paradigm" and "condition".
    sounds : list of n_trials arrays of shape (110000,)
        Each trial's sound: references to the five waveforms of `conditions`.
    responses : array of shape (n_trials, 111)
        In volts: each condition's n-th trials, averaged over subjects and channels.
    labels : array of shape (n_trials,)
        The condition of each sound and response.
    conditions : mapping of str to Stimulus
        "S", the standard; "fD1" and "fD2", higher and lower; "iD1" and "iD2", louder and quieter.
    truth : mapping of str to array of shape (111,)
        Each condition's noiseless response in volts, as the mean over subjects and channels.
    components : DataFrame
        The planted waves: condition, name, start and stop in seconds, and amplitude in volts.
    times : array of shape (111,)
        Of the responses, in seconds.
    sfreq : float
        Of the sounds, in Hz.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> subjects = make_oddball(2, n_deviants=10, random_state=0).contrast("fSD1")
    >>> list(subjects[0].event_id)
    ['frequency/S', 'frequency/fD1']
    """

    epochs: list[Any]
    sounds: list[Sound]
    responses: Floats
    labels: NDArray[np.str_]
    conditions: Mapping[str, Stimulus]
    truth: Mapping[str, Floats]
    components: pd.DataFrame
    times: Floats
    sfreq: float

    def contrast(self, name: str) -> list[Any]:
        """Return each subject's two-class `Epochs` for one of the paper's eight contrasts.

        Parameters
        ----------
        name : str
            "f" or "i" for the paradigm, then "SD" (standard against both deviants), "SD1", "SD2" or
            "D1D2".

        Returns
        -------
        epochs : list of mne.Epochs
        """
        sides = ODDBALL_CONTRASTS[check_choice("name", name, ODDBALL_CONTRASTS)]
        return [two_classes(epochs, *sides) for epochs in self.epochs]

    def __repr__(self) -> str:
        return f"<Oddball | simulated; {len(self.epochs)} subjects, {len(self.labels)} trials each>"


def two_classes(epochs: BaseEpochs, first: Sequence[str], second: Sequence[str]) -> Any:
    """Copy the epochs of two sets of event names, recoded as 1 and 2.

    Parameters
    ----------
    epochs : mne.Epochs
        One person's trials.
    first : sequence of str
        The events of class 1.
    second : sequence of str
        The events of class 2.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> (epochs,) = make_oddball(1, n_deviants=10, random_state=0).epochs
    >>> two_classes(epochs, ["S"], ["fD1", "fD2"]).event_id
    {'S': 1, 'fD1+fD2': 2}
    """
    import mne

    sides = [mne.event.match_event_names(epochs.event_id, list(side)) for side in (first, second)]
    if shared := set(sides[0]) & set(sides[1]):
        raise ValueError(f"The events {sorted(shared)} are on both sides of a contrast.")
    chosen = epochs[[*first, *second]]
    chosen.events[:, 2] = 1 + np.isin(chosen.events[:, 2], [epochs.event_id[n] for n in sides[1]])
    chosen.event_id = {"+".join(first): 1, "+".join(second): 2}
    return chosen


def make_oddball(
    n_subjects: int = 14,
    *,
    n_deviants: int = 100,
    noise: float = 30e-6,
    effect: float = 1.0,
    random_state: RandomState = None,
) -> Oddball:
    """Simulate field potentials from both auditory cortices, in frequency and intensity oddballs.

    A trial holds two 100 ms tones, at 0 and 0.55 s. Each evokes a negative onset peak and a
    positive offset peak that grow with frequency and level. Frequency deviants and louder ones add
    a positive wave at 0.3-0.5 s and a negative one at 0.6-0.8 s. A fall in level adds a small
    negative shift, and the standard that follows a quieter deviant adds a late positive wave.

    Parameters
    ----------
    n_subjects : int, default=14
        They differ in gain and latency.
    n_deviants : int, default=100
        Trials of each deviant. Each paradigm has twice as many standards.
    noise : float, default=30e-6
        SD in volts of 1/f noise with an alpha peak, up to 30 Hz and correlated between channels.
    effect : float, default=1.0
        Scales every difference from the standard. 0 gives null data.
    random_state : int, Generator or None, default=None
        Seeds the random draws.

    Returns
    -------
    oddball : Oddball

    References
    ----------
    - O'Reilly, Angsuwatanakul and Wehrman (2022). Eur J Neurosci.

    Examples
    --------
    >>> oddball = make_oddball(2, n_deviants=10, random_state=0)
    >>> list(oddball.conditions)
    ['S', 'fD1', 'fD2', 'iD1', 'iD2']
    """
    import mne

    check_count("n_subjects", n_subjects)
    check_number("noise", noise, 0)
    check_number("effect", effect)
    rng = np.random.default_rng(random_state)
    kinds = np.repeat(np.arange(6), np.tile([2, 1, 1], 2) * check_count("n_deviants", n_deviants))
    paradigms, labels = np.array([name.split("/") for name in _EVENT_NAMES])[kinds].T
    components = _components()
    info = mne.create_info(["left", "right"], _SFREQ, "ecog")
    event_id = {name: code for code, name in enumerate(_EVENT_NAMES, start=1)}
    epochs, responses, truth = [], 0.0, 0.0
    for _ in range(n_subjects):
        waves = _waves(components, delay=rng.normal(0, 0.004))
        waves = waves[0] + effect * (waves - waves[0])
        gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.1, (2, 1)))
        data = gains * waves[pd.Index(_TONES).get_indexer(labels), None]
        data += noise * _coloured_noise(len(kinds), rng)
        data -= data[..., _TIMES < 0].mean(axis=2, keepdims=True)
        responses += data.mean(axis=1) / n_subjects
        truth += gains.mean() * waves / n_subjects
        # One paradigm after the other, each in its own random order.
        order = np.lexsort([rng.random(len(kinds)), paradigms])
        events = np.c_[200 * (1 + np.arange(len(order))), 0 * order, kinds[order] + 1]
        metadata = pd.DataFrame({"paradigm": paradigms[order], "condition": labels[order]})
        epochs.append(
            mne.EpochsArray(
                data[order], info, events, _TMIN, event_id, metadata=metadata, verbose="error"
            )
        )
    conditions = {
        name: Stimulus.from_tones(
            [(0, _DURATION, *first), (_SECOND_ONSET, _DURATION, *_TONES["S"])],
            sfreq=_SOUND_SFREQ, tmin=_TMIN, tmax=_TMAX,
        )
        for name, first in _TONES.items()
    }  # fmt: skip
    return Oddball(
        epochs=epochs,
        sounds=[conditions[label].waveform for label in labels],
        responses=np.asarray(responses),
        labels=labels.astype("U3"),
        conditions=conditions,
        truth=dict(zip(_TONES, np.asarray(truth), strict=True)),
        components=components,
        times=_TIMES.copy(),
        sfreq=_SOUND_SFREQ,
    )


def _components() -> pd.DataFrame:
    rows = []
    for name, first in _TONES.items():
        for onset, (frequency, level) in [(0.0, first), (_SECOND_ONSET, _TONES["S"])]:
            size = (frequency / 10_000) ** 0.8 * 2 ** ((level - 80) / 20)
            offset = onset + _DURATION
            rows.append((name, "onset", onset, onset + 0.06, -36 * size))
            rows.append((name, "offset", offset, offset + 0.07, 26 * size))
        if name in ("fD1", "fD2", "iD1"):
            rows += [(name, "positive", 0.25, 0.55, 20), (name, "negative", 0.56, 0.84, -15)]
    # The level falls at a quieter deviant, and at the standard that follows a louder one.
    rows += [("iD2", "fall", 0.15, 0.55, -6), ("iD1", "fall", 0.7, 1.1, -4)]
    rows.append(("iD2", "late positive", 0.75, 1.13, 18))
    table = pd.DataFrame(rows, columns=["condition", "component", "start", "stop", "amplitude"])
    return table.assign(amplitude=table.amplitude * 1e-6)


def _waves(components: pd.DataFrame, delay: float) -> Floats:
    """Sum raised-cosine bumps into shape (n_conditions, n_times)."""
    start, stop, amplitude = components[["start", "stop", "amplitude"]].to_numpy().T[..., None]
    phase = np.clip((_TIMES - max(delay, -0.01) - start) / (stop - start), 0, 1)
    members = components["condition"].to_numpy() == np.array(list(_TONES))[:, None]
    return members @ (amplitude * np.sin(np.pi * phase) ** 2)


def _coloured_noise(n_trials: int, rng: np.random.Generator) -> Floats:
    """Return noise of unit variance, shape (n_trials, 2, n_times)."""
    n_long = 256  # longer than a trial, so that a trial's ends are not tied together
    hertz = np.fft.rfftfreq(n_long, 1 / _SFREQ)
    power = 1 / (1 + hertz) + 0.15 * np.exp(-0.5 * (hertz - 10) ** 2)
    gains = np.sqrt(power / (1 + (hertz / 30) ** 16)) * (hertz > 0)
    white = rng.standard_normal((n_trials, 3, n_long))
    mixed = (white[:, :2] + white[:, 2:]) / np.sqrt(2)  # the channels correlate at 0.5
    coloured = np.fft.irfft(np.fft.rfft(mixed) * gains) / np.sqrt(np.mean(gains**2))
    return coloured[..., : len(_TIMES)]
