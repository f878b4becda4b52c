"""What `latency` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats, Indices


@dataclass(frozen=True, eq=False, repr=False)
class LatencyResult(Result):
    """When an effect starts or peaks, or how that differs between two groups or conditions.

    Attributes
    ----------
    estimate : float
        In seconds; in samples for an array without ``times``. For two groups or conditions, the
        first one's latency minus the second's. NaN where there is no effect.
    interval : (float, float)
        Its confidence interval, in the same unit.
    p_value : float or None
        For a difference: two-tailed, from the same resamples as the interval.
    names : list
        The groups' labels; "first" and "second" for two conditions; or else "all".
    latencies : array of shape (n_names, 3)
        Each one's own latency, and the lower and upper end of its interval.
    signs : array of shape (n_names,)
        1 for an effect above chance, -1 for one below, and 0 for no latency.
    times : array of shape (n_times,)
        The times that were used.
    means, standard_errors : arrays of shape (n_names, n_times)
        The curves, over subjects.
    chance : float
        Their value without an effect.
    settings : mapping
        What made the result.

    Examples
    --------
    >>> import numpy as np
    >>> from skneuro.stats import latency
    >>> noise = np.random.default_rng(0).normal(0, 0.02, (12, 50))
    >>> curves = np.exp(-((np.arange(50) - 30) ** 2) / 50) + noise  # simulated
    >>> latency(curves, kind="peak", chance=0, random_state=0).to_frame().round()
      name  peak   low  high  n_subjects
    0  all  30.0  29.0  31.0          12
    """

    estimate: float
    interval: tuple[float, float]
    p_value: float | None
    names: list[Any]
    latencies: Floats
    signs: Indices
    times: Floats
    means: Floats
    standard_errors: Floats
    chance: float
    settings: Mapping[str, Any]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each latency with its interval, and in a last row their difference."""
        kind, sizes = self.settings["kind"], self.settings["n_subjects"]
        rows = [
            {"name": name, kind: time, "low": low, "high": high, "n_subjects": size}
            for name, (time, low, high), size in zip(self.names, self.latencies, sizes, strict=True)
        ]
        if self.p_value is not None:
            low, high = self.interval
            size = sizes[0] if self.settings["paired"] else sum(sizes)
            rows.append({"name": self._difference, kind: self.estimate, "low": low, "high": high})
            rows[-1] |= {"n_subjects": size, "p_value": self.p_value}
        return pd.DataFrame(rows)

    def plot(
        self, ax: Axes | None = None, *, time_unit: str | None = None, **options: Any
    ) -> Figure:
        """Draw each mean with its standard error, and above it the latency with its interval.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        time_unit : {"s", "ms"} or None, default=None
            The unit of the time axis. ``onsets`` stay in seconds.
        **options
            Passed to `viz.plot_levels`.
        """
        scale = viz.time_scale(self.settings["time_unit"], time_unit)
        unit, gain, measure = time_unit or self.settings["time_unit"], 1.0, self.settings["measure"]
        if measure == "Amplitude":
            gain, amplitude_unit = viz.display_unit(self.settings["channel_types"][0])
            measure = f"{measure} ({amplitude_unit})"
        labels = [self._describe(unit, *row) for row in scale * self.latencies]
        if len(labels) > 1:
            labels = [f"{name}: {label}" for name, label in zip(self.names, labels, strict=True)]
        options = {"chance": gain * self.chance, "measure": measure, **options, "time_unit": unit}
        options["onsets"] = [scale * onset for onset in options.get("onsets", ())]
        curves = scale * self.times, gain * self.means, gain * self.standard_errors
        return viz.plot_levels(*curves, labels, marks=scale * self.latencies, ax=ax, **options)

    @property
    def _difference(self) -> str:
        return " minus ".join(map(str, self.names))

    def _describe(self, unit: str, time: float, low: float, high: float) -> str:
        kind, digits = self.settings["kind"], {"s": 3, "ms": 0}.get(unit, 1)
        if np.isnan(time):
            return f"no {kind}"
        return f"{kind} {time:.{digits}f} {unit} ({low:.{digits}f} to {high:.{digits}f})"

    def __repr__(self) -> str:
        text = self._describe(self.settings["time_unit"], self.estimate, *self.interval)
        if self.p_value is not None:
            text = f"{self._difference}: {text}, p = {self.p_value:.3g}"
        return f"<LatencyResult | {text}; {self.settings['confidence']:.0%} interval>"
