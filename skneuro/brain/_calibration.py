"""Put a cascade similarity beside what nothing, simple systems and the brain itself would score."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skneuro import viz
from skneuro._progress import progress_bar
from skneuro._results import Result
from skneuro._types import Axes, Figure, RandomState
from skneuro._validation import check_count, check_number
from skneuro.brain import _baselines
from skneuro.brain._compare import check_reference
from skneuro.brain._difference import N_RESAMPLES, PARTS, Scores, difference, tabulate
from skneuro.brain._reference import Reference
from skneuro.brain._similarity import Population
from skneuro.probes import ModulationProbe, ModulationTuning, has_weights, make_twin

_TWINS = ("untrained", "gain-matched", "permuted")
_N_BANKS = 20
_ABOUT_THE_MODEL = ("layers", "sfreq", "rms")


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Result):
    """A model's cascade similarity, among baselines of the same size.

    Attributes
    ----------
    scores : DataFrame
        One row per "system" and "seed", with its "cascade", and that split into "presence" and
        "match" as in `PathwaySimilarity`.
    differences : DataFrame
        One row per system: its mean "cascade", and the model's "difference" from it, from "low" to
        "high". "verdict" says whether the model is "above" it, "below" it, or "unclear".
    tunings : mapping of str to ModulationTuning
        That of the model and of each kind of twin, for the first seed.
    settings : mapping
        What made the result, as plain values.
    """

    scores: pd.DataFrame
    differences: pd.DataFrame
    tunings: Mapping[str, ModulationTuning]
    settings: Mapping[str, Any]

    @property
    def cascade(self) -> float:
        """The model's cascade similarity; its mean, for several seeds."""
        return float(self.scores.query("system == 'model'")["cascade"].mean())

    @property
    def beaten(self) -> list[str]:
        """The baselines that the model beats, with an interval that excludes 0."""
        return self._baselines().query("verdict == 'above'").index.tolist()

    @property
    def not_beaten(self) -> list[str]:
        """The other baselines."""
        return self._baselines().query("verdict != 'above'").index.tolist()

    def _baselines(self) -> pd.DataFrame:
        return self.differences.drop(index="ceiling")

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of `scores`."""
        return self.scores.copy()

    def summary(self) -> list[str]:
        """State the score, each baseline, and the verdict, a line each."""
        presence, match = self.scores.query("system == 'model'")[list(PARTS[1:])].mean()
        lines = [
            f"Cascade similarity to the auditory pathway: {self.cascade:.3f} (presence "
            f"{presence:.3f}, match {match:.3f})",
            self._verdict(),
        ]
        lines += [
            f"  {row.Index:<12} {row.cascade:.3f}; the model differs by {row.difference:+.3f} "
            f"({100 * self.settings['confidence']:g}% interval {row.low:+.3f} to {row.high:+.3f})"
            for row in self.differences.itertuples()
        ]
        if not set(_TWINS) <= set(self.differences.index):
            lines.append("The model has no weights, so it has no twins to compare with.")
        return lines

    def _verdict(self) -> str:
        beaten, not_beaten = (
            ", ".join(names) or "none" for names in (self.beaten, self.not_beaten)
        )
        return f"Baselines beaten: {beaten}. Not beaten: {not_beaten}."

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw each seed's cascade similarity, over bars of the mean presence and match.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        title = (
            f"Not beaten: {', '.join(self.not_beaten)}"
            if self.not_beaten
            else "Every baseline is beaten"
        )
        return viz.plot_cascade_scores(self.scores, title, ax=ax, **style)

    def __repr__(self) -> str:
        ceiling = self.differences.loc["ceiling", "cascade"]
        return (
            f"<Calibration | cascade {self.cascade:.3f}, ceiling {ceiling:.3f}. {self._verdict()}>"
        )


def calibrate(
    model: Any,
    *,
    n_seeds: int = 5,
    reference: Reference | None = None,
    confidence: float = 0.95,
    random_state: RandomState = 0,
    carrier_seed: int = 0,
    verbose: int = 0,
    **probe_params: Any,
) -> Calibration:
    """Test whether a model is more like the auditory pathway than systems that learned nothing.

    Every system has the model's numbers of layers and units, and gets the same protocol:

    - "silent": no unit is tuned.
    - "untrained", "gain-matched", "permuted": the model's twins; see `probes.make_twin`. A plain
      function has none.
    - "filter bank": each unit rectifies the sound, filters it, and rectifies again. Along the
      layers, the filters fall from 1000 to 8 Hz, and turn from low-pass to band-pass.
    - "ceiling": each layer's frequencies are drawn from the reference's region at that depth.

    Parameters
    ----------
    model : as in `probes.ModulationProbe`, or a list of such models
        A list holds the seeds of one recipe, and the verdict is then on the recipe.
    n_seeds : int, default=5
        Draws of each baseline, at least 3. Each costs three runs of the probe. The filter bank
        costs none, and gets at least 20.
    reference : Reference or None, default=None
        As in `compare`.
    confidence : float, default=0.95
        The coverage of the intervals, which are those of `compare_models`.
    random_state : int, Generator or None, default=0
        Draws the baselines.
    carrier_seed : int, default=0
        The probe's ``random_state``, which draws the noise that is played.
    verbose : int, default=0
        1 shows a progress bar.
    **probe_params
        Passed to `probes.ModulationProbe`. A torch module needs `layers`, `sfreq` and `rms`.

    Returns
    -------
    calibration : Calibration

    Examples
    --------
    >>> from skneuro.models import load_pretrained
    >>> result = calibrate(load_pretrained("esc10-small"), n_seeds=3, duration=0.5)
    >>> "untrained" in result.beaten
    True
    """
    models = list(model) if isinstance(model, list | tuple) else [model]
    check_count("The number of models", len(models))
    check_count("n_seeds", n_seeds, minimum=3, maximum=1000)
    check_number("confidence", confidence, 0, 0.9999)
    reference, rng = check_reference(reference), np.random.default_rng(random_state)

    probe_params["random_state"] = check_count("carrier_seed", carrier_seed, minimum=0)

    def measure(system: Any) -> ModulationTuning:
        return ModulationProbe(system, **probe_params).fit().tuning_

    def score(seeds: list[Population]) -> Scores:
        return Scores.of(seeds, reference, N_RESAMPLES, rng)

    tunings = {"model": [measure(one) for one in models]}
    populations = [Population.of(tuning) for tuning in tunings["model"]]
    widths = populations[0].widths
    if not all(np.array_equal(population.widths, widths) for population in populations):
        raise ValueError("The models differ in shape. Calibrate each, or use compare_models.")
    scores = {"model": score(populations), "silent": score([_baselines.silent(widths)] * n_seeds)}

    about_model = {name: probe_params.get(name) for name in _ABOUT_THE_MODEL}
    twins = [(kind, seed) for kind in _TWINS for seed in range(n_seeds) if has_weights(models[0])]
    for kind, seed in progress_bar(twins, "Baselines", len(twins), verbose=verbose):
        original = models[seed % len(models)]
        twin = make_twin(original, kind, **about_model, random_state=rng)
        tunings.setdefault(kind, []).append(measure(twin))
    scores |= {
        kind: score(list(map(Population.of, tunings[kind]))) for kind in _TWINS if kind in tunings
    }

    filters = _baselines.measure_filters(tunings["model"][0])
    banks = [_baselines.filter_bank(filters, widths, rng) for _ in range(max(n_seeds, _N_BANKS))]
    scores["filter bank"] = score(banks)
    scores["ceiling"] = score([_baselines.ceiling(widths, reference, rng) for _ in range(n_seeds)])
    return Calibration(
        tabulate(scores, "system"),
        _differences(scores, confidence),
        {name: seeds[0] for name, seeds in tunings.items()},
        {
            **tunings["model"][0].settings,
            "reference": reference.name,
            "n_seeds": n_seeds,
            "confidence": confidence,
            "random_state": random_state,
        },
    )


def _differences(scores: Mapping[str, Scores], confidence: float) -> pd.DataFrame:
    rows = {
        system: {
            "cascade": own.values[:, 0].mean(),
            **difference(scores["model"], own, confidence).loc["cascade"],
        }
        for system, own in scores.items()
        if system != "model"
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("system")
    # Rounding must not let silence beat silence.
    sides = [table["low"] > 1e-9, table["high"] < -1e-9]
    return table.assign(verdict=np.select(sides, ["above", "below"], "unclear"))
