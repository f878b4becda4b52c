"""When units respond, how irregularly, and how their responses group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from skneuro import metrics, viz
from skneuro._types import Axes, Figure, Floats, Mask
from skneuro._validation import check_choice
from skneuro.probes._latency._classes import CLASSES, class_limits, classify, most_frequent
from skneuro.probes._unit_index import UnitIndex
from skneuro.stimuli import Stimulus

COLUMNS = ("layer", "unit", "class", "latency", "peak", "entropy", "pc1", "pc2")
_ROUNDING = 1e-6  # a change below this share of a unit's activation is float32's noise


@dataclass(frozen=True, eq=False, repr=False)
class LatencyTuning(UnitIndex):
    """Units' responses to a few sounds, and the analyses of O'Reilly et al. (2022).

    Parameters
    ----------
    activations : array of shape (n_conditions, n_units, n_times)
        A unit peaks where its absolute activation is largest.
    times : array of shape (n_times,)
        In seconds.
    layers : array of shape (n_units,)
        Each unit's layer.
    conditions : mapping of str to Stimulus
        Their tone intervals set the limits of the classes.
    settings : mapping, optional
        "m", "r" and "relative" go to `metrics.sample_entropy`.
    responds : boolean array of shape (n_conditions, n_units), optional
        Which responses differ from the unit's activity in silence. The others have no latency.
    """

    activations: Floats
    times: Floats
    layers: NDArray[Any]
    conditions: Mapping[str, Stimulus]
    settings: Mapping[str, Any] = field(default_factory=dict)
    responds: Mask | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_conditions(self.conditions)
        for name, dtype in [("activations", float), ("times", float), ("layers", None)]:
            array = np.array(getattr(self, name), dtype=dtype)
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        shape = (len(self.conditions), len(self.layers), len(self.times))
        if self.activations.shape != shape:
            raise ValueError(
                f"activations has shape {self.activations.shape}, but conditions, layers and times "
                f"call for {shape}."
            )
        if not np.isfinite(self.activations).all():
            raise ValueError("activations has NaN or infinite values.")

    @cached_property
    def latencies(self) -> Floats:
        """Peak times in seconds, shape (n_conditions, n_units); NaN where sound changes nothing."""
        sizes = np.abs(self.activations)
        changes = np.ptp(self.activations, axis=2) > _ROUNDING * sizes.max(axis=2)
        if self.responds is not None:
            changes &= self.responds
        return np.where(changes, self.times[sizes.argmax(axis=2)], np.nan)

    @cached_property
    def condition_classes(self) -> NDArray[np.str_]:
        """Each response's class, shape (n_conditions, n_units)."""
        pairs = zip(self.latencies, self.conditions.values(), strict=True)
        return np.array([classify(latencies, stimulus.intervals) for latencies, stimulus in pairs])

    @property
    def classes(self) -> NDArray[np.str_]:
        """Each unit's commonest class, over the conditions in which it changes."""
        return most_frequent(self.condition_classes)

    @cached_property
    def entropy(self) -> Floats:
        """Each response's sample entropy, shape (n_conditions, n_units)."""
        options = {
            key: self.settings[key] for key in ("m", "r", "relative") if key in self.settings
        }
        entropy = metrics.sample_entropy(self.activations, **options)
        return np.where(np.isnan(self.latencies), 0, entropy)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the units.

        "latency" is the median over the conditions that agree with the unit's "class", "peak" the
        largest absolute activation, "entropy" the mean over conditions, and "pc1" and "pc2" its
        place in ``pca("units")``.
        """
        agreeing = np.where(self.condition_classes == self.classes, self.latencies, np.nan)
        components = self.pca("units")
        values = (
            self.layers,
            self.units,
            self.classes,
            pd.DataFrame(agreeing).median(),
            np.abs(self.activations).max(axis=(0, 2)),
            pd.DataFrame(self.entropy).mean(),
            components["pc1"].to_numpy(),
            components["pc2"].to_numpy(),
        )
        return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))

    def class_counts(self) -> pd.DataFrame:
        """Count the units of each class (rows) in each layer (columns)."""
        counts = pd.crosstab(
            pd.Series(self.classes, name="class"), pd.Series(self.layers, name="layer")
        )
        return counts.reindex(CLASSES, fill_value=0)

    def class_table(self) -> pd.DataFrame:
        """Return the paper's Table 1: counts with totals, and the first condition's limits."""
        table = self.class_counts().add_prefix("layer ").rename_axis(columns=None)
        table["total"] = table.sum(axis=1)
        table.loc["total"] = table.sum()
        limits = {"zero": "unchanging", "other": "otherwise", "total": ""} | {
            name: ", ".join(
                f"before {stop:g} s" if start == -np.inf else f"{start:g} to {stop:g} s"
                for start, stop in spans
            )
            for name, spans in class_limits(next(iter(self.conditions.values())).intervals).items()
        }
        table.insert(0, "peak latency", pd.Series(limits))
        return table

    def entropy_table(self) -> pd.DataFrame:
        """Summarise by layer and condition: units with an entropy of 0, and the others' mean."""
        by_unit = pd.DataFrame(self.entropy.T, columns=pd.Index(self.conditions, name="condition"))
        layers = pd.Series(self.layers, name="layer")
        return pd.DataFrame({
            "n_zero": by_unit.eq(0).groupby(layers).sum().stack(),
            "mean_nonzero": by_unit.where(by_unit > 0).groupby(layers).mean().stack(),
            "median": by_unit.groupby(layers).median().stack(),
        })  # fmt: skip

    def pca(self, over: str) -> pd.DataFrame:
        """Place conditions, layers, or each layer's units on their first two principal components.

        Parameters
        ----------
        over : {"conditions", "layers", "units"}
            What the points are.

        Returns
        -------
        components : DataFrame
            "pc1", "pc2", and the share of variance that the two have "explained".
        """
        check_choice("over", over, ("conditions", "layers", "units"))
        if over == "conditions":
            return _components(self.activations, pd.Index(self.conditions, name="condition"))
        by_layer = self._by_layer(self.activations.transpose(1, 0, 2))
        if over == "layers":
            if len({len(units) for units in by_layer.values()}) > 1:
                raise ValueError("A PCA over layers needs layers of one width.")
            return _components(np.array([*by_layer.values()]), pd.Index(by_layer, name="layer"))
        tables = {
            layer: _components(units, pd.RangeIndex(len(units), name="unit"))
            for layer, units in by_layer.items()
        }
        order = np.concatenate([*self._by_layer(np.arange(len(self.layers))).values()])
        return pd.concat(tables, names=["layer"]).iloc[np.argsort(order)]

    def plot(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw the number of units of each class in each layer.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        return viz.plot_class_counts(self.class_counts(), ax=ax, **style)

    def plot_activations(self, outputs: Any = None, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw each layer's activations in each condition; see `viz.plot_activations`.

        Parameters
        ----------
        outputs : mapping or None, default=None
            Curves for a last row, as ``{condition: {label: array of shape (n_times,)}}``.
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        return viz.plot_activations(
            self._grid(), self.times, self._edges(), outputs, ax=ax, **style
        )

    def plot_traces(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw every unit's response in each condition, coloured by its class.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            ``color``, as one colour or a list.
        """
        return viz.plot_class_traces(
            self._grid(), self.times, self._by_layer(self.classes), ax=ax, **style
        )

    def plot_pca(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw the three PCAs.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            ``color``, as one colour or a list.
        """
        units = self.pca("units").assign(label=self.classes)
        tables = {name.capitalize(): self.pca(name) for name in ("conditions", "layers")}
        tables |= {f"Units of layer {layer}": table for layer, table in units.groupby("layer")}
        return viz.plot_components(tables, ax=ax, **style)

    def plot_entropy(self, ax: Axes | None = None, **style: Any) -> Figure:
        """Draw `entropy_table`.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **style
            Colours for the plot: ``color`` for lines and bars; ``cmap``, ``vmin`` and ``vmax`` for
            images.
        """
        table = self.entropy_table()
        names = {"n_zero": "Units with no entropy", "mean_nonzero": "Mean entropy of the others"}
        columns = list(self.conditions)
        return viz.plot_bars(
            {name: table[key].unstack()[columns] for key, name in names.items()}, ax=ax, **style
        )

    def _grid(self) -> dict[str, dict[Any, NDArray[Any]]]:
        return dict(zip(self.conditions, map(self._by_layer, self.activations), strict=True))

    def _edges(self) -> dict[str, Any]:
        return {name: np.ravel(stimulus.intervals) for name, stimulus in self.conditions.items()}

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{n} {name}" for name, n in self.class_counts().sum(axis=1).items() if n
        )
        return f"<LatencyTuning | {len(self.layers)} units: {counts}>"


def class_stability(tunings: Sequence[LatencyTuning]) -> pd.DataFrame:
    """Show how far the class counts depend on a network's seed.

    Parameters
    ----------
    tunings : sequence of LatencyTuning
        One per seed.

    Returns
    -------
    counts : DataFrame
        The "mean", "std", "min" and "max" over seeds of each class's count.
    """
    totals = pd.DataFrame([tuning.class_counts().sum(axis=1) for tuning in tunings])
    return totals.agg(["mean", "std", "min", "max"]).T


def check_conditions(conditions: Any) -> None:
    """Require named stimuli that have tones and share one time axis."""
    if not (
        isinstance(conditions, Mapping)
        and conditions
        and all(isinstance(stimulus, Stimulus) for stimulus in conditions.values())
    ):
        raise TypeError("conditions must map names to skneuro.stimuli.Stimulus objects.")
    first = next(iter(conditions.values()))
    for name, stimulus in conditions.items():
        if not stimulus.intervals:
            raise ValueError(
                f"conditions[{name!r}] has no tone intervals, which define the classes."
            )
        if (stimulus.sfreq, stimulus.tmin, stimulus.tmax) != (first.sfreq, first.tmin, first.tmax):
            raise ValueError(
                f"conditions must share one rate and epoch, but {name!r} is {stimulus} and the "
                f"first is {first}."
            )


def _components(data: NDArray[Any], index: pd.Index) -> pd.DataFrame:
    """Project each row of `data`, flattened, on the rows' first two principal components."""
    rows = data.reshape(len(data), -1)
    scores, explained = np.zeros((len(rows), 2)), np.nan
    if np.ptp(rows, axis=0).any():
        pca = PCA(min(2, *rows.shape), svd_solver="full")
        scores[:, : pca.n_components] = pca.fit_transform(rows)
        explained = pca.explained_variance_ratio_.sum()
    scores *= np.sign(scores[np.abs(scores).argmax(axis=0), [0, 1]])  # the farthest is positive
    return pd.DataFrame(scores, index, ["pc1", "pc2"]).assign(explained=explained)
