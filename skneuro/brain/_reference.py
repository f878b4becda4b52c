"""Published distributions of best and cutoff frequencies along the auditory pathway."""

import math
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skneuro._results import Storable
from skneuro._types import Floats, Mask

REGIONS = ("AN", "CN", "SOC", "NLL", "IC", "MGB", "AC")
# The curve and criterion that define each measure where no study does.
MEASURES = {
    "tbmf": ("synchrony", "peak"),
    "tucf": ("synchrony", "peak_80"),
    "rbmf": ("activity", "peak"),
    "rucf": ("activity", "peak_80"),
}
_QUANTILES = {"q10_hz": 0.1, "q25_hz": 0.25, "q50_hz": 0.5, "q75_hz": 0.75, "q90_hz": 0.9}
_BLOCK_VALUES = 2**14  # counts that are compared while in the cache


@dataclass(frozen=True)
class Distribution(Storable):
    """The cumulative distribution of one measure over the neurons of one region.

    Parameters
    ----------
    region : str
        The name of a station of the pathway, such as "IC".
    measure : {"tbmf", "tucf", "rbmf", "rucf"}
        A best or upper cutoff frequency, of the temporal or the rate code.
    curve, criterion : str
        How the studies defined the measure; see `probes.ModulationTuning`. The criterion of a best
        frequency is "peak".
    weight : float
        The share of this distribution among those of its region and measure.
    frequencies, shares : tuples of float
        Knots in Hz, and the cumulative share at each, from 0 to 1. The distribution is linear in
        log frequency between knots, and a repeated frequency is a step.
    studies : tuple of str
        Where the neurons were reported.

    Examples
    --------
    >>> flat = Distribution("IC", "tbmf", "synchrony", "peak", 1.0, (10, 1000), (0, 1))
    >>> float(flat.similarity([100]))  # one unit at the median
    0.5
    """

    region: str
    measure: str
    curve: str
    criterion: str
    weight: float
    frequencies: tuple[float, ...]
    shares: tuple[float, ...]
    studies: tuple[str, ...] = ()

    def similarity(self, frequencies: ArrayLike, counts: ArrayLike | None = None) -> Any:
        """Return 1 minus the Kolmogorov-Smirnov distance to a sample in Hz.

        NaN values are left out, and a sample with none left has a similarity of 0. With `counts` of
        shape (..., n), each row says how often each value is drawn, and gets its own similarity.

        Parameters
        ----------
        frequencies : array of shape (n,)
            The sample, in Hz.
        counts : array of shape (..., n) or None, default=None
            How often each value is drawn. None means once.
        """
        values = np.asarray(frequencies, dtype=np.float64)
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        left, right = self._share(values[order], "left"), self._share(values[order], "right")

        def compare(drawn: NDArray[Any]) -> Floats:
            totals = np.cumulative_sum(drawn.take(order, axis=1), axis=1, include_initial=True)
            shares = totals * (1 / np.maximum(totals[:, -1:], 1))
            # The sample's distribution is level between its values. So it is furthest below the
            # reference just before one, and furthest above just after.
            gaps = np.maximum(left - shares[:, :-1], shares[:, 1:] - right)
            return (1 - gaps.max(axis=1, initial=0)) * (totals[:, -1] > 0)

        counts = np.ones(len(values)) if counts is None else np.asarray(counts)
        rows = counts.reshape(math.prod(counts.shape[:-1]), len(values))
        blocks = np.array_split(rows, 1 + rows.size // _BLOCK_VALUES)
        return np.concatenate(list(map(compare, blocks))).reshape(counts.shape[:-1])[()]

    def share_below(self, frequency: float) -> float:
        """Return the share of the neurons whose value is under `frequency`, in Hz.

        Parameters
        ----------
        frequency : float
            A modulation frequency in Hz.
        """
        return float(self._share(np.array([frequency]), "left")[0])

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """Draw the frequencies of `n` random neurons, in Hz.

        Parameters
        ----------
        n : int
            The number of frequencies.
        rng : numpy.random.Generator
            Draws them.
        """
        return self._at_shares(rng.random(n))

    def quantiles(self, n: int) -> Floats:
        """Return `n` frequencies in Hz that are spread as this distribution is.

        Parameters
        ----------
        n : int
            The number of frequencies.
        """
        return self._at_shares((np.arange(n) + 0.5) / max(n, 1))

    def _at_shares(self, shares: Floats) -> Floats:
        knots = np.array(self.frequencies)
        place = np.interp(shares, self.shares, np.arange(len(knots)))
        low, high = np.floor(place).astype(int), np.ceil(place).astype(int)
        # As a ratio, so that a value on a step is that very frequency.
        return knots[low] * (knots[high] / knots[low]) ** (place - low)

    def _share(self, frequencies: Floats, side: Literal["left", "right"]) -> Floats:
        """Evaluate the cumulative share just to one side of each frequency."""
        knots, shares = np.array(self.frequencies), np.array(self.shares)
        above = np.searchsorted(knots, frequencies, side)
        share = (above == len(knots)).astype(np.float64)
        inside = (above > 0) & (above < len(knots))
        high, low = above[inside], above[inside] - 1
        fraction = np.log(frequencies[inside] / knots[low]) / np.log(knots[high] / knots[low])
        share[inside] = shares[low] + fraction * (shares[high] - shares[low])
        return share


@dataclass(frozen=True, repr=False)
class Reference(Storable):
    """The neurons that a network is compared with.

    Parameters
    ----------
    name : str
        Shown in reports.
    distributions : tuple of Distribution
        One or more for each region and measure.
    regions : tuple of str
        From the periphery to the cortex.
    measures : tuple of str
        Those that were looked for. A region with no distribution for one has no such neurons.

    Examples
    --------
    >>> from skneuro.brain import default_reference
    >>> [row.criterion for row in default_reference().select("IC", "rucf")]
    ['range_10']
    """

    name: str
    distributions: tuple[Distribution, ...]
    regions: tuple[str, ...] = REGIONS
    measures: tuple[str, ...] = tuple(MEASURES)

    def select(self, region: str, measure: str) -> list[Distribution]:
        """List the distributions of one region and measure.

        Parameters
        ----------
        region : str
            The name of a station of the pathway, such as "IC".
        measure : {"tbmf", "tucf", "rbmf", "rucf"}
            A best or upper cutoff frequency, of the temporal or the rate code.
        """
        return [d for d in self.distributions if (d.region, d.measure) == (region, measure)]

    @property
    def reported(self) -> Mask:
        """Whether any neuron has each measure, shape (n_regions, n_measures)."""
        return np.array([[bool(self.select(r, m)) for m in self.measures] for r in self.regions])

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the distributions, one per row."""
        return pd.DataFrame(self.distributions)

    def __repr__(self) -> str:
        return (
            f"<Reference | {self.name}: {len(self.distributions)} distributions in "
            f"{', '.join(self.regions)}>"
        )


@cache
def default_reference() -> Reference:
    """Load the built-in reference.

    It holds five quantiles of each distribution, pooled over the studies that Koumura, Terashima
    and Furukawa (2019, J Neurosci 39:5517) compiled for their Figure 7c.

    Returns
    -------
    reference : Reference

    References
    ----------
    - Koumura, Terashima and Furukawa (2019). J Neurosci 39:5517.

    Examples
    --------
    >>> default_reference().regions
    ('AN', 'CN', 'SOC', 'NLL', 'IC', 'MGB', 'AC')
    """
    with files("skneuro.brain").joinpath("pathway_quantiles.csv").open(encoding="utf-8") as file:
        table = pd.read_csv(file)
    distributions = []
    for row in table.to_dict("records"):
        hz = [float(row[column]) for column in _QUANTILES]
        distributions.append(
            Distribution(
                **{key: row[key] for key in ("region", "measure", "curve", "criterion", "weight")},
                # Each outer segment goes on by its own width in log frequency, to reach 0 and 1.
                frequencies=(hz[0] ** 2 / hz[1], *hz, hz[-1] ** 2 / hz[-2]),
                shares=(0.0, *_QUANTILES.values(), 1.0),
                studies=tuple(row["studies"].split()),
            )
        )
    return Reference("built-in quantiles", tuple(distributions))
