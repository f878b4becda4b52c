"""Ask whether a model's units respond more to a tone when it is unexpected."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from skneuro import stimuli, viz
from skneuro._types import FROM_A_MODEL, Axes, Device, Figure, Floats, Layers, Mask, RandomState
from skneuro._validation import check_choice, check_count, check_positive
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._limits import check_experiment
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._noise import noise_limit
from skneuro.probes._recording._preparation import ROUNDING, Preparation
from skneuro.probes._unit_index import UnitIndex
from skneuro.stimuli import ToneSequence

_N_SEQUENCES = 8
_INDICES = ("si1", "si2", "csi", "imm", "irs", "ipe", "roving", "local", "global")


@dataclass(frozen=True, eq=False, repr=False)
class OddballTuning(UnitIndex):
    """Mean rates to tones in different contexts, and the indices that compare them.

    Attributes
    ----------
    responses : mapping of str to array of shape (n_units, 2)
        To the lower and the higher tone as "deviant", as the "standard" before a deviant, and in
        the "many_standards" and "cascade" controls. For "roving", "local" and "global", the two
        columns are the deviant and the standard.
    layers : array of shape (n_units,)
        Each unit's layer.
    settings : mapping
        What made the result, as plain values.
    """

    responses: Mapping[str, Floats]
    layers: NDArray[Any]
    settings: Mapping[str, Any]

    def to_frame(self, control: str | None = None) -> pd.DataFrame:
        """Tabulate the indices. They are NaN for a unit that ignores the tones.

        "si1", "si2" and "csi" are ``(d - s) / (d + s)`` for each tone and for both (Ulanovsky et
        al., 2003), as are "roving", "local" and "global". With deviant, standard and control
        divided by their joint norm, "imm" is d - s, "irs" is control - s and "ipe" is d - control
        (Parras et al., 2017), as means over the two tones.

        Parameters
        ----------
        control : {"many_standards", "cascade"} or None, default=None
            None means the probe's.
        """
        control = check_choice(
            "control", control or self.settings["control"], ("many_standards", "cascade")
        )
        trio = np.array([self.responses[name] for name in ("deviant", "standard", control)])
        deviant, standard, neutral = _ratio(trio, np.linalg.norm(trio, axis=0)).mean(axis=2)
        values = (
            *_contrast(*trio[:2]).T,
            _contrast(*trio[:2].sum(axis=2)),
            deviant - standard,
            neutral - standard,
            deviant - neutral,
            *(_contrast(*self.responses[name].T) for name in ("roving", "local", "global")),
        )
        return pd.DataFrame(
            {"layer": self.layers, "unit": self.units, **dict(zip(_INDICES, values, strict=True))}
        )

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw each layer's mean CSI, iMM, iRS and iPE.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        means = self.to_frame().groupby("layer")[["csi", "imm", "irs", "ipe"]].mean()
        return viz.plot_lines(
            means.set_axis(["CSI", "iMM", "iRS", "iPE"], axis=1), "Mean index", ax=ax, **style
        )

    def __repr__(self) -> str:
        csi = self.to_frame()["csi"]
        return f"<OddballTuning | {len(csi)} units; CSI from {csi.min():.2f} to {csi.max():.2f}>"


class OddballProbe(BaseProbe):
    """Play oddball sequences and their controls, and measure mismatch responses.

    A response is a unit's mean rate from a tone's onset to the next one's. A model can show an
    effect only if it remembers for longer than `soa`.

    Parameters
    ----------
    model : estimator, torch.nn.Module, function or ForeignModel
        The model to measure; see `ModulationProbe`.
    frequency : float or None, default=None
        The lower tone in Hz; the higher is half an octave up. The controls have ten tones half an
        octave apart, of which these are the middle two. None means 1000, or less if `sfreq` is low.
    control : {"many_standards", "cascade"}, default="many_standards"
        The control behind iRS and iPE. Both are played.
    n_tones : int, default=200
        About the length of each of the eight sequences.
    p_deviant : float, default=0.1
        The share of deviants in the oddball sequences.
    duration, soa : float, default=0.05 and 0.125
        Seconds that a tone lasts, and from one onset to the next. Tones have the RMS `rms`.
    layers, select, sfreq, rms, random_state, n_jobs, device, verbose
        As in `ModulationProbe`.

    Attributes
    ----------
    tuning_ : OddballTuning
        What was measured, with its tables and plots.
    sequences_ : dict of str to ToneSequence
        What was played, by name.

    References
    ----------
    - Ulanovsky et al. (2003), for SI and CSI.
    - Parras et al. (2017), for iMM, iRS and iPE.

    Examples
    --------
    >>> import numpy as np
    >>> def boxcar(sounds):  # a unit that averages the rectified sound over 10 ms
    ...     return np.convolve(np.abs(sounds[0]), np.ones(80))[: sounds.shape[1]]
    >>> units = OddballProbe(boxcar, sfreq=8000, rms=0.1).fit().units_
    >>> bool(abs(units.loc[0, "csi"]) < 0.01)  # it has no memory of the last tone
    True
    """

    _columns = ("layer", "unit", *_INDICES)

    def __init__(
        self,
        model: Model,
        frequency: float | None = None,
        *,
        control: str = "many_standards",
        n_tones: int = 200,
        p_deviant: float = 0.1,
        duration: float = 0.05,
        soa: float = 0.125,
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
        self.frequency = frequency
        self.control = control
        self.n_tones = n_tones
        self.p_deviant = p_deviant
        self.duration = duration
        self.soa = soa
        self.verbose = verbose

    def epochs(self, sequence: ToneSequence | str = "ascending", sfreq: float = 100) -> Any:
        """Record the selected units as `mne.Epochs`, ready for `decoding.decode`.

        Parameters
        ----------
        sequence : ToneSequence, or a key of ``sequences_``, default="ascending"
            The tones to play.
        sfreq : float, default=100
            Activations are averaged in bins at this rate. No layer's frames may be slower.

        Returns
        -------
        epochs : mne.Epochs
            One per tone, from its onset for `soa`. Each unit is a channel, typed "seeg" so that it
            counts as data.
        """
        import mne

        check_is_fitted(self)
        preparation, support = self.preparation_, self.get_support()
        if isinstance(sequence, str):
            sequence = self.sequences_[check_choice("sequence", sequence, self.sequences_)]
        if sequence.sfreq != preparation.sfreq:
            raise ValueError(
                f"sequence is at {sequence.sfreq:g} Hz, but the model at {preparation.sfreq:g}."
            )
        slowest = preparation.sfreq / preparation.hops[support].max()
        if check_positive("sfreq", sfreq) > slowest:
            raise ValueError(
                f"sfreq={sfreq:g} Hz is above a layer's frame rate. Use {slowest:g} or less."
            )
        offsets = np.arange(max(1, int(self.soa * sfreq)) + 1) * preparation.sfreq / sfreq
        data = _responses(preparation, sequence, offsets, as_rates=False)[support].transpose(
            1, 0, 2
        )
        info = mne.create_info(self.get_feature_names_out().tolist(), sfreq, "seeg")
        info["description"] = FROM_A_MODEL  # so that `decode` takes equal responses for repeats
        return mne.EpochsArray(
            data, info, sequence.events, 0, dict(sequence.event_id), verbose="error"
        )

    def check_params(self, sfreq: float | None) -> None:
        check_choice("control", self.control, ("many_standards", "cascade"))
        n_tones = check_count("n_tones", self.n_tones, minimum=40, maximum=50_000)
        step = max(check_positive("duration", self.duration), check_positive("soa", self.soa))
        check_experiment(_N_SEQUENCES, n_tones * step, "n_tones, duration and soa")

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        lower = self.frequency or min(1000, 0.45 * preparation.sfreq / 2**2.5)
        ladder = (lower * 2 ** (np.arange(-4, 6) / 2)).tolist()
        pair, seed = ladder[4:6], self.seed_
        tones: dict[str, Any] = {
            "sfreq": preparation.sfreq,
            "duration": self.duration,
            "soa": self.soa,
        }
        tones |= {
            "amplitude": np.sqrt(2) * preparation.stimulus_rms(),
            "ramp": min(0.005, self.duration / 4),
        }
        n, seeded = self.n_tones, {**tones, "random_state": seed}
        self.sequences_ = played = {
            "ascending": stimuli.oddball_sequence(pair[0], pair[1], n, self.p_deviant, **seeded),
            "descending": stimuli.oddball_sequence(pair[1], pair[0], n, self.p_deviant, **seeded),
            "many_standards": stimuli.many_standards_sequence(ladder, n, **seeded),
            "cascade_up": stimuli.cascade_sequence(ladder, n, **tones),
            "cascade_down": stimuli.cascade_sequence(ladder[::-1], n, **tones),
            # Two frequencies take turns, so deviants and standards are the same tones.
            "roving": stimuli.roving_sequence(pair, n // 12 * 2 + 1, **seeded),
            **{
                rule: stimuli.local_global_sequence(pair[0], pair[1], rule, n // 8, **seeded)
                for rule in ("xxxxY", "xxxxx")
            },
        }
        window = np.array([0, round(self.soa * preparation.sfreq)])
        trials = [(_responses, (sequence, window, True)) for sequence in played.values()]
        rates = dict(zip(played, self.run_trials(preparation, trials, self.verbose), strict=True))
        if not preparation.only_follows_sound:
            # Deviants and standards come at different times, so a model's own rhythm is removed.
            silent = [replace(s, waveform=0 * s.waveform) for s in played.values()]
            trials = [(_responses, (sequence, window, True)) for sequence in silent]
            own = list(self.run_trials(preparation, trials, 0, stage=1))
            resting = np.hstack(own).mean(axis=1, keepdims=True)
            for name, rhythm in zip(played, own, strict=True):
                rates[name] = rates[name] - (rhythm - resting)
            hears = _hears(list(rates.values()), own, resting, preparation.is_noisy)
            rates = {name: np.where(hears[:, None, None], r, np.nan) for name, r in rates.items()}

        def mean(name: str, which: Mask) -> Floats:
            which = which & (np.arange(len(which)) > 0)  # the first tone has no context
            return np.maximum(rates[name][:, which, 0].mean(axis=1), 0)

        def named(name: str, event: str) -> Floats:
            return mean(name, played[name].names == event)

        def before_deviants(name: str) -> Floats:
            return mean(name, np.append(played[name].names[1:] == "deviant", False))

        def at(name: str, frequency: float) -> Floats:
            return mean(name, played[name].frequencies == frequency)

        y_usual, x_rare = (
            named("xxxxY", e)
            for e in ("local_deviant/global_standard", "local_standard/global_deviant")
        )
        x_usual, y_rare = (
            named("xxxxx", e)
            for e in ("local_standard/global_standard", "local_deviant/global_deviant")
        )
        roving = played["roving"].names
        columns = {
            "deviant": [named("descending", "deviant"), named("ascending", "deviant")],
            "standard": [before_deviants("ascending"), before_deviants("descending")],
            "many_standards": [at("many_standards", frequency) for frequency in pair],
            # Each tone follows the same neighbour as it does when it is the deviant.
            "cascade": [at("cascade_down", pair[0]), at("cascade_up", pair[1])],
            "roving": [
                named("roving", "deviant"),
                mean("roving", (roving == "standard") & np.maximum.accumulate(roving == "deviant")),
            ],
            "local": [(y_usual + y_rare) / 2, (x_usual + x_rare) / 2],
            "global": [(x_rare + y_rare) / 2, (x_usual + y_usual) / 2],
        }
        self.tuning_ = OddballTuning(
            {name: np.column_stack(both) for name, both in columns.items()},
            preparation.layers,
            {"frequencies": pair, "control": self.control, "n_tones": n, **tones},
        )
        return self.tuning_.to_frame()


def _responses(
    preparation: Preparation, sequence: ToneSequence, offsets: NDArray[Any], as_rates: bool
) -> Any:
    """Average between `offsets` from each onset: shape (n_units, n_tones, n_windows)."""
    # Silence around the sequence gives its first and last tones whole frames, like the others.
    lead = int(np.ceil(preparation.n_unheard / preparation.hops.max()) * preparation.hops.max())
    edges = lead + sequence.events[:, :1] + offsets
    means = preparation.window_means(np.pad(sequence.waveform, (lead, 0)), edges.ravel(), as_rates)
    means = np.pad(means, [(0, 0), (0, 1)]).reshape(len(means), *edges.shape)[..., :-1]
    if np.isnan(means).any():
        raise ValueError("soa is shorter than a frame of some layer. Lengthen it.")
    return means


def _hears(rates: list[Floats], in_silence: list[Floats], resting: Floats, is_noisy: bool) -> Mask:
    """Mark the units that some sequence moves from their resting rate, by more than their noise."""
    if not is_noisy:
        return np.abs(np.hstack(rates) - resting).max(axis=(1, 2)) > ROUNDING * resting.ravel()
    moved, wander = (
        np.array([(one - resting).mean(axis=(1, 2)) for one in sequences])
        for sequences in (rates, in_silence)
    )
    # Each of `rates` has a silent trial subtracted, and so twice the variance.
    return np.abs(moved).max(axis=0) > np.sqrt(2) * noise_limit(wander, 2 * moved.size)


def _ratio(top: NDArray[Any], bottom: NDArray[Any]) -> NDArray[Any]:
    return top / np.where(bottom > 0, bottom, np.nan)


def _contrast(deviant: NDArray[Any], standard: NDArray[Any]) -> NDArray[Any]:
    return _ratio(deviant - standard, deviant + standard)
