"""Tone sequences for mismatch experiments, with MNE-style events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skneuro._types import Floats, Mask, RandomState, Sound
from skneuro._validation import check_count, check_number, check_positive, check_sound_length
from skneuro.stimuli._waveforms import tone

_MIN_STANDARDS = 3  # before each deviant
_MAX_TONES = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class ToneSequence:
    """A train of tones.

    Attributes
    ----------
    waveform : array of shape (n_times,)
        The samples; full scale is 1.
    sfreq : float
        Sampling rate in Hz.
    events : integer array of shape (n_tones, 3)
        Onset sample, 0 and code, as in MNE.
    event_id : mapping of name to code
        The code in `events` of each kind of tone.
    frequencies : array of shape (n_tones,)
        In Hz.
    """

    waveform: Sound
    sfreq: float
    events: NDArray[np.int64]
    event_id: Mapping[str, int]
    frequencies: Floats

    @property
    def names(self) -> NDArray[np.str_]:
        """Each tone's event name."""
        return np.array(list(self.event_id))[self.events[:, 2] - 1]

    def __repr__(self) -> str:
        counts = ", ".join(f"{np.sum(self.names == name)} {name}" for name in self.event_id)
        return f"<ToneSequence | {len(self.waveform) / self.sfreq:g} s: {counts}>"


def tone_sequence(
    frequencies: ArrayLike,
    names: ArrayLike,
    *,
    sfreq: float,
    duration: float = 0.05,
    soa: float = 0.125,
    amplitude: float = 0.1,
    ramp: float = 0.005,
) -> ToneSequence:
    """Play tones at a steady pace. The other sequences pass their `**tones` on to this.

    Parameters
    ----------
    frequencies, names : sequences of length n_tones
        In Hz, where NaN is a rest with no event; and each tone's event name.
    sfreq : float
        Sampling rate in Hz.
    duration, soa : float, default=0.05 and 0.125
        Seconds that a tone lasts, and from one onset to the next.
    amplitude, ramp : float, default=0.1 and 0.005
        As in `tone`.

    Returns
    -------
    sequence : ToneSequence

    Examples
    --------
    >>> sequence = tone_sequence([500, 1000], ["low", "high"], sfreq=8000)
    >>> sequence.events[:, 0].tolist()  # onsets, in samples
    [0, 1000]
    """
    if check_positive("duration", duration) > check_positive("soa", soa):
        raise ValueError(f"duration={duration:g} s is longer than soa={soa:g} s, so tones overlap.")
    hertz = np.asarray(frequencies, dtype=np.float64)
    check_sound_length(len(hertz) * soa, check_positive("sfreq", sfreq), bytes_per_sample=4)
    period = round(soa * sfreq)
    slots, played = np.zeros((len(hertz), period), np.float32), np.flatnonzero(~np.isnan(hertz))
    for frequency in np.unique(hertz[played]):
        burst = tone(frequency, duration, sfreq=sfreq, amplitude=amplitude, ramp=ramp)
        slots[hertz == frequency, : len(burst)] = burst
    kinds, codes = np.unique(np.asarray(names)[played], return_inverse=True)
    events = np.c_[played * period, 0 * played, codes + 1]
    event_id = {str(kind): code for code, kind in enumerate(kinds, start=1)}
    return ToneSequence(slots.ravel(), sfreq, events, event_id, hertz[played])


def oddball_sequence(
    standard: float,
    deviant: float,
    n_tones: int = 200,
    p_deviant: float = 0.1,
    *,
    random_state: RandomState = None,
    **tones: Any,
) -> ToneSequence:
    """Make a "standard" tone in Hz with a rare "deviant", each after at least three standards.

    For a flip-flop pair, swap the two frequencies and keep the seed.

    Parameters
    ----------
    standard : float
        The frequent tone's frequency in Hz.
    deviant : float
        The rare tone's frequency in Hz.
    n_tones : int, default=200
        The length of the sequence.
    p_deviant : float, default=0.1
        The share of tones that are deviants.
    random_state : int, Generator or None, default=None
        Seeds the random draws.
    **tones
        Passed to `tone_sequence`; ``sfreq`` is required.

    Examples
    --------
    >>> sequence = oddball_sequence(500, 700, sfreq=8000, random_state=0)
    >>> int((sequence.names == "deviant").sum())
    20
    """
    is_deviant = _rare(n_tones, p_deviant, np.random.default_rng(random_state))
    names = np.where(is_deviant, "deviant", "standard")
    return tone_sequence(np.where(is_deviant, deviant, standard), names, **tones)


def many_standards_sequence(
    frequencies: Sequence[float],
    n_tones: int = 200,
    *,
    random_state: RandomState = None,
    **tones: Any,
) -> ToneSequence:
    """Shuffle the frequencies block by block, with no immediate repeat. Events name their Hz.

    Parameters
    ----------
    frequencies : sequence of float
        The tones' frequencies in Hz.
    n_tones : int, default=200
        The length of the sequence.
    random_state : int, Generator or None, default=None
        Seeds the random draws.
    **tones
        Passed to `tone_sequence`; ``sfreq`` is required.

    Examples
    --------
    >>> sequence = many_standards_sequence([400, 800, 1600], 30, sfreq=8000, random_state=0)
    >>> int((sequence.frequencies == 800).sum())
    10
    """
    if len(set(frequencies)) != len(frequencies) or len(frequencies) < 2:
        raise ValueError("frequencies must be at least 2 different values.")
    rng, order = np.random.default_rng(random_state), [np.nan]
    check_count("n_tones", n_tones, maximum=_MAX_TONES)
    while len(order) <= n_tones:
        block = rng.permutation(frequencies).tolist()
        order += block[::-1] if block[0] == order[-1] else block
    return _named_by_frequency(order[1 : n_tones + 1], tones)


def cascade_sequence(
    frequencies: Sequence[float], n_tones: int = 200, **tones: Any
) -> ToneSequence:
    """Repeat the frequencies in the order given. Events name their Hz.

    Parameters
    ----------
    frequencies : sequence of float
        The tones' frequencies in Hz.
    n_tones : int, default=200
        The length of the sequence.
    **tones
        Passed to `tone_sequence`; ``sfreq`` is required.

    Examples
    --------
    >>> cascade_sequence([400, 800], 3, sfreq=8000).frequencies.tolist()
    [400.0, 800.0, 400.0]
    """
    check_count("n_tones", n_tones, maximum=_MAX_TONES)
    return _named_by_frequency(np.resize(frequencies, n_tones), tones)


def roving_sequence(
    frequencies: Sequence[float],
    n_trains: int = 30,
    lengths: tuple[int, int] = (3, 8),
    *,
    random_state: RandomState = None,
    **tones: Any,
) -> ToneSequence:
    """Make trains of one tone, of random length within `lengths`, each at a new frequency.

    A train's first tone is a "deviant", its last a "standard", and the others "repeat". The very
    first tone deviates from nothing, and is named "first".

    Parameters
    ----------
    frequencies : sequence of float
        The tones' frequencies in Hz.
    n_trains : int, default=30
        The number of trains.
    lengths : (int, int), default=(3, 8)
        The fewest and the most tones in a train.
    random_state : int, Generator or None, default=None
        Seeds the random draws.
    **tones
        Passed to `tone_sequence`; ``sfreq`` is required.

    Examples
    --------
    >>> roving_sequence([400, 800], 2, (3, 3), sfreq=8000).names.tolist()
    ['first', 'repeat', 'standard', 'deviant', 'repeat', 'standard']
    """
    rng = np.random.default_rng(random_state)
    shortest = check_count("lengths[0]", lengths[0], 2)
    longest = check_count("lengths[1]", lengths[1], shortest, maximum=_MAX_TONES // 2)
    check_count("n_trains", n_trains, 2, maximum=_MAX_TONES // longest)
    order = many_standards_sequence(frequencies, n_trains, random_state=rng, **tones)
    sizes = rng.integers(shortest, longest, n_trains, endpoint=True)
    names = [name for size in sizes for name in ["deviant", *["repeat"] * (size - 2), "standard"]]
    return tone_sequence(np.repeat(order.frequencies, sizes), ["first", *names[1:]], **tones)


def local_global_sequence(
    first: float,
    second: float,
    rule: str = "xxxxY",
    n_groups: int = 25,
    p_deviant: float = 0.2,
    *,
    random_state: RandomState = None,
    **tones: Any,
) -> ToneSequence:
    """Make groups of five tones, two rests apart, that mostly follow `rule`.

    In "xxxxY" the fifth tone is `second` and the others `first`; in "xxxxx" all are `first`. A rare
    group follows the other pattern. Fifth tones are named as "local_deviant/global_standard", and
    the rest "context".

    Parameters
    ----------
    first : float
        The frequency of the tone x, in Hz.
    second : float
        The frequency of the tone Y, in Hz.
    rule : {"xxxxY", "xxxxx"}, default="xxxxY"
        The pattern of most groups.
    n_groups : int, default=25
        The number of groups of five tones.
    p_deviant : float, default=0.2
        The share of groups that break the rule.
    random_state : int, Generator or None, default=None
        Seeds the random draws.
    **tones
        Passed to `tone_sequence`; ``sfreq`` is required.

    Examples
    --------
    >>> local_global_sequence(400, 800, sfreq=8000, random_state=0).frequencies[:5].tolist()
    [400.0, 400.0, 400.0, 400.0, 800.0]
    """
    if rule not in ("xxxxY", "xxxxx"):
        raise ValueError(f"rule must be 'xxxxY' or 'xxxxx'; got {rule!r}.")
    frequencies, names = [], []
    for rare in _rare(n_groups, p_deviant, np.random.default_rng(random_state)):
        differs, words = bool(rare) != (rule == "xxxxY"), ("standard", "deviant")
        frequencies += [first] * 4 + [second if differs else first, np.nan, np.nan]
        names += ["context"] * 4 + [f"local_{words[differs]}/global_{words[bool(rare)]}", "", ""]
    return tone_sequence(frequencies, names, **tones)


def _rare(n: int, share: float, rng: np.random.Generator) -> Mask:
    check_count("the sequence's length", n, maximum=_MAX_TONES)
    n_rare = round(n * check_number("p_deviant", share, 0, 1))
    n_free = n - _MIN_STANDARDS * n_rare
    if not 1 <= n_rare <= n_free:
        raise ValueError(
            f"p_deviant={share:g} of {n} must give at least one deviant, with room for "
            f"{_MIN_STANDARDS} standards before each."
        )
    places = np.sort(rng.choice(n_free, n_rare, replace=False)) + _MIN_STANDARDS * (
        np.arange(n_rare) + 1
    )
    return np.isin(np.arange(n), places)


def _named_by_frequency(
    frequencies: Sequence[float] | Floats, tones: dict[str, Any]
) -> ToneSequence:
    return tone_sequence(frequencies, [f"{frequency:g}" for frequency in frequencies], **tones)
