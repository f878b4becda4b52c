"""Measure each unit's tuning to amplitude modulation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skneuro import viz
from skneuro._types import Axes, Device, Figure, Floats, Layers, RandomState
from skneuro._validation import (
    check_below_nyquist,
    check_choice,
    check_count,
    check_number,
    check_positive,
)
from skneuro.probes._base import BaseProbe, Selection
from skneuro.probes._limits import check_experiment
from skneuro.probes._modulation._protocol import PROTOCOLS, Protocol, Trial
from skneuro.probes._modulation._tuning import COLUMNS, ModulationTuning, check_rates
from skneuro.probes._recording._foreign_model import Model
from skneuro.probes._recording._noise import noise_limit
from skneuro.probes._recording._preparation import Preparation


class ModulationProbe(BaseProbe):
    """Play amplitude-modulated noise to a model, and measure each unit as one would a neuron.

    A dilated network's activity is its ELU output plus 1; see `ForeignModel` for others. Synchrony
    is masked from a layer's Nyquist frequency on. `transform` gives the selected units' mean
    activations, as `UnitRecorder` does.

    Parameters
    ----------
    model : estimator, torch.nn.Module, function or ForeignModel
        One of our models or controls; any module; a function from a batch of sounds to an array, or
        a mapping of arrays, with a time axis; or a Pipeline that ends in one of those.
    protocol : {"quick", "paper"}, default="quick"
        "quick" analyses at least 1 s, in whole cycles, at 32 rates that share one carrier. "paper"
        plays 8 s at 256 rates with 16 fresh carriers each: several hundred times the work.
        Only "quick" discounts a model's own rhythm and noise, since "paper" is kept as published.
    rates : array or None, default=None
        Modulation rates in Hz, rising. None means the protocol's, log-spaced from 1 to 2000 Hz.
    duration : float or None, default=None
        In seconds, in place of the protocol's. Every probe is limited to stimuli of 3,600 s, and to
        500,000 s in all.
    n_carriers : int or None, default=None
        Noise carriers to average over, in place of the protocol's number.
    warmup : float or None, default=None
        Seconds of response to drop. None means the receptive field; for a torch module, at least
        0.25 s.
    layers : sequence or None, default=None
        Layer numbers from 1, or None for all. For a torch module, names of its submodules,
        in which ``*`` stands for one part.
    select : mapping, callable or None, default=None
        The units that `transform` keeps. A mapping goes from columns of ``tuning_.to_frame()`` to a
        value, a list of values, or a function of the column: ``{"rate_type": "band-pass", "tucf":
        lambda hz: hz < 50}``. A callable takes the whole table and gives a mask.
    sfreq : float or None, default=None
        Sampling rate in Hz of a torch module's input. Our models know their own.
    rms : float or None, default=None
        Level of the stimuli. None means that of the training sounds; a torch module needs it.
    random_state : int, Generator or None, default=0
        Draws the carriers, and seeds a model's own noise, which is fresh on each trial. With the
        default, every model hears the same carriers.
    n_jobs : int or None, default=None
        Processes to share the stimuli among. One process already uses every core.
    device : str, default="auto"
        Where the network runs. "auto" means CUDA if there is one, and otherwise the CPU.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    tuning_ : ModulationTuning
        What was measured, with its tables and plots.
    model_ : estimator, module or function
        The model that was measured, after any training.
    units_ : DataFrame
        ``tuning_.to_frame()``.
    layers_ : DataFrame
        Each layer's name, width, frame rate in Hz, and delay in seconds. Every probe has it.

    References
    ----------
    - Koumura, Terashima and Furukawa (2019). J Neurosci 39:5517.

    Examples
    --------
    >>> import numpy as np
    >>> def boxcar(sounds):  # a unit that averages the rectified sound over 10 ms
    ...     return np.convolve(np.abs(sounds[0]), np.ones(80))[: sounds.shape[1]]
    >>> tuning = ModulationProbe(boxcar, sfreq=8000, rms=0.1).fit().tuning_
    >>> tuning.types().tolist()
    ['low-pass']
    """

    _columns = COLUMNS

    def __init__(
        self,
        model: Model,
        protocol: str = "quick",
        rates: ArrayLike | None = None,
        *,
        duration: float | None = None,
        n_carriers: int | None = None,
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
        self.protocol = protocol
        self.rates = rates
        self.duration = duration
        self.n_carriers = n_carriers
        self.warmup = warmup
        self.verbose = verbose

    def resolve_protocol(self) -> Protocol:
        """Return the named protocol, with `rates`, `duration` and `n_carriers` put in."""
        protocol = PROTOCOLS[check_choice("protocol", self.protocol, PROTOCOLS)]
        if self.rates is not None:
            protocol = replace(protocol, rates=check_rates(self.rates))
        if self.duration is not None:
            protocol = replace(protocol, duration=check_positive("duration", self.duration))
        if self.n_carriers is not None:
            protocol = replace(protocol, n_carriers=check_count("n_carriers", self.n_carriers))
        return protocol

    def plot_unit(
        self,
        layer: int,
        unit: int,
        rates: Sequence[float] = (2, 8, 32, 128),
        ax: Axes | None = None,
    ) -> Figure:
        """Draw one unit's activity during four cycles at each of `rates`, beside its curves.

        Parameters
        ----------
        layer : int
            The unit's layer, from 1.
        unit : int
            The unit's index within its layer, from 0.
        rates : sequence of float, default=(2, 8, 32, 128)
            The modulation rates to play, in Hz and rising.
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        """
        check_is_fitted(self)
        preparation, tuning = self.preparation_, self.tuning_
        support = np.arange(len(tuning.layers)) == tuning.row(layer, unit)
        check_below_nyquist("rates", check_rates(rates), preparation.sfreq)
        check_experiment(len(rates), 5 / rates[0], "rates")
        traces = {}
        for rate in rates:
            # A warm-up of whole cycles, so that every trace starts at a trough.
            period = preparation.sfreq / rate
            warmup = round(math.ceil(self._warmup(preparation) / period) * period)
            trial = Trial(rate, warmup + round(4 * period), warmup, True, seed=(0,))
            sound = np.concatenate(list(trial.stimulus(preparation.sfreq, preparation.rms)))
            samples, (values,) = preparation.traces(sound, support, as_rates=True)
            activity = np.interp(np.arange(len(sound)), samples, values)
            traces[rate] = (sound[warmup:], activity[warmup:])
        return viz.plot_unit_traces(
            traces,
            preparation.sfreq,
            beside=lambda axes: tuning.plot_unit(layer, unit, axes),
            ax=ax,
        )

    def check_params(self, sfreq: float | None) -> None:
        protocol = self.resolve_protocol()
        longest = protocol.duration
        warmup = 0 if self.warmup is None else check_number("warmup", self.warmup, 0)
        if protocol.whole_cycles:
            longest = warmup + max(longest, 1 / protocol.rates[0])
        n_stimuli = (len(protocol.rates) + 1) * protocol.n_carriers
        check_experiment(n_stimuli, longest, "duration, warmup, rates and n_carriers")
        if sfreq is not None:
            check_below_nyquist("rates", protocol.rates, check_positive("sfreq", sfreq))

    def _warmup(self, preparation: Preparation) -> int:
        if self.warmup is None:
            return preparation.warmup
        return max(
            preparation.n_unheard, round(check_number("warmup", self.warmup, 0) * preparation.sfreq)
        )

    def measure(self, preparation: Preparation) -> pd.DataFrame:
        preparation.stimulus_rms()
        protocol, warmup = self.resolve_protocol(), self._warmup(preparation)
        trials = protocol.trials(preparation, warmup, self.seed_)
        progress = self.run_trials(preparation, [(trial.run, ()) for trial in trials], self.verbose)
        layers = preparation.layers
        means = np.zeros((2, len(layers), len(protocol.rates) + 1))
        for index, result in enumerate(progress):
            means[..., index // protocol.n_carriers] += result
        synchrony, activity = means / protocol.n_carriers
        noise = None
        if protocol.whole_cycles and not preparation.only_follows_sound:
            if preparation.is_noisy:
                noise = self._noise_margins(
                    preparation, trials[-1], protocol.rates, activity[:, :-1]
                )
            activity = self._without_own_drift(preparation, trials, activity)
        self.tuning_ = ModulationTuning(
            protocol.rates,
            synchrony[:, :-1],
            activity[:, :-1],
            activity[:, -1],
            layers,
            activity_scale=preparation.activity_scale(activity),
            nyquist=preparation.sfreq / preparation.hops / 2,
            aliased=preparation.aliased(protocol.rates),
            noise=noise,
            settings={
                "protocol": self.protocol,
                "duration": protocol.duration,
                "n_carriers": protocol.n_carriers,
                "warmup": warmup / preparation.sfreq,
                "sfreq": preparation.sfreq,
                "rms": preparation.rms,
                "random_state": self.random_state,
            },
        )
        return self.tuning_.to_frame()

    def _without_own_drift(
        self, preparation: Preparation, trials: list[Trial], activity: Floats
    ) -> Floats:
        """Remove the change in mean activity that comes from a trial's length alone.

        Slow rates need longer trials than the baseline, and a position code has another mean there.
        """
        n_carriers = len(trials) // activity.shape[1]
        columns = np.flatnonzero([t.n_times != trials[-1].n_times for t in trials[::n_carriers]])
        controls = [
            (replace(trials[column * n_carriers + carrier], rate=None).run, ())
            for column in columns
            for carrier in range(n_carriers)
        ]
        corrected = activity.copy()
        corrected[:, columns] += activity[:, -1:]
        for index, (_, unmodulated) in enumerate(
            self.run_trials(preparation, controls, 0, stage=1)
        ):
            corrected[:, columns[index // n_carriers]] -= unmodulated / n_carriers
        return np.maximum(corrected, 0)

    def _noise_margins(
        self, preparation: Preparation, baseline: Trial, rates: Floats, activity: Floats
    ) -> Floats:
        """Bound the synchrony and the change in activity that the model's noise can produce.

        `activity` is the uncorrected one, by which the synchrony was divided.
        """
        spectra = self._repeat(preparation, baseline.spectrum, rates)
        deviations = spectra - spectra.mean(axis=0)
        n_tests = 2 * activity.size
        # A rate's two phases halve the variance, and subtracting a baseline adds one trial's.
        locked = noise_limit(np.abs(deviations[:, 1:]), n_tests).T * math.sqrt(0.5)
        raised = noise_limit(deviations[:, :1].real, n_tests).T * math.sqrt(1.5)
        synchrony = locked / np.where(activity > 0, activity, np.inf)
        return np.array(np.broadcast_arrays(synchrony, raised))
