"""The share of the population that has an effect, from each person's own test."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.stats import beta, binom

from skneuro import viz
from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats
from skneuro._validation import check_number, check_unmasked


@dataclass(frozen=True, eq=False, repr=False)
class PrevalenceResult(Result):
    """The share of the population in whom the single-subject test would find a true effect.

    Attributes
    ----------
    estimate : float
        The most probable share, from 0 to 1.
    interval : (float, float)
        The shortest interval that holds ``settings["confidence"]`` of the posterior.
    lower_bound : float
        The share exceeds this with that probability.
    p_value : float
        The chance of at least so many significant people, if nobody had the effect.
    n_significant, n_subjects : int
        The people whose own test is significant, and all people.
    subject_p_values : array of shape (n_subjects,)
        Each person's lowest corrected p-value.
    settings : mapping
        What made the result.

    Examples
    --------
    >>> from skneuro.stats import prevalence
    >>> prevalence([0.01] * 12 + [0.4] * 8)
    <PrevalenceResult | 12 of 20 people significant; prevalence 58% (36% to 78%)>
    """

    estimate: float
    interval: tuple[float, float]
    lower_bound: float
    p_value: float
    n_significant: int
    n_subjects: int
    subject_p_values: Floats
    settings: Mapping[str, Any]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the estimate, its bounds and the counts, in one row."""
        row = {"prevalence": self.estimate, "low": self.interval[0], "high": self.interval[1]}
        others = ("lower_bound", "p_value", "n_significant", "n_subjects")
        return pd.DataFrame([row | {name: getattr(self, name) for name in others}])

    def plot(self, ax: Axes | None = None, **options: Any) -> Figure:
        """Draw the posterior, and shade the interval.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **options
            Passed to `viz.plot_posterior`.
        """
        shares = np.linspace(0, 1, 501)
        posterior = _Posterior(self.n_significant, self.n_subjects, self.settings["alpha"])
        options = {"label": f"{self.n_significant} of {self.n_subjects} significant", **options}
        return viz.plot_posterior(
            shares, posterior.density(shares), self.interval, ax=ax, **options
        )

    def __repr__(self) -> str:
        return (
            f"<PrevalenceResult | {self.n_significant} of {self.n_subjects} people significant; "
            f"prevalence {self.estimate:.0%} ({self.interval[0]:.0%} to {self.interval[1]:.0%})>"
        )


def prevalence(results: Any, *, alpha: float = 0.05, confidence: float = 0.95) -> PrevalenceResult:
    """Estimate the share of the population that has the effect, from single-subject tests.

    A group test on decoding scores shows only that someone has the effect, since nobody's true
    score is below chance. Here a person counts if their own corrected test is significant anywhere.
    With a share g, that happens at the rate ``alpha + (1 - alpha) g``, and g has a uniform prior.
    People whose effect their own test misses are not counted, so the true share may be higher.

    Parameters
    ----------
    results : list or mapping of DecodingResult, or array of shape (n_subjects, ...)
        Each person's result from ``decode(..., n_permutations=...)``. Or their p-values, corrected
        within each person; or booleans that say who was significant at `alpha`.
    alpha : float, default=0.05
        The level of each person's test.
    confidence : float, default=0.95
        The probability that the interval holds.

    Returns
    -------
    result : PrevalenceResult
        The most probable share, and its interval.

    See Also
    --------
    cluster_test : Whether there is an effect in the group.

    References
    ----------
    - Ince et al. (2021), for Bayesian prevalence.
    - Allefeld et al. (2016), on what a t-test on scores shows.

    Examples
    --------
    >>> from skneuro import datasets, decoding
    >>> subjects = datasets.make_oddball(3, random_state=0).contrast("fSD")  # simulated
    >>> results = decoding.decode_subjects(subjects, n_permutations=19, random_state=0)
    >>> prevalence(results).n_significant
    3
    """
    for name, value in {"alpha": alpha, "confidence": confidence}.items():
        if not 0 < check_number(name, value) < 1:
            raise ValueError(f"{name} must lie between 0 and 1; got {value!r}.")
    if hasattr(results, "scores") or np.isscalar(results):
        raise ValueError("results is one subject's, but prevalence needs one for each subject.")
    people = list(results.values() if isinstance(results, Mapping) else results)
    if not people:
        raise ValueError("results holds no subjects.")
    check_unmasked(people, "results")
    p_values = np.array([_lowest_p(one, f"results[{i}]", alpha) for i, one in enumerate(people)])
    k, n = int(np.count_nonzero(p_values <= alpha)), len(people)
    posterior = _Posterior(k, n, alpha)
    return PrevalenceResult(
        estimate=max(0.0, (k / n - alpha) / (1 - alpha)),
        interval=posterior.shortest_interval(confidence),
        lower_bound=posterior.quantile(1 - confidence),
        p_value=float(binom.sf(k - 1, n, alpha)),
        n_significant=k,
        n_subjects=n,
        subject_p_values=p_values,
        settings={"alpha": alpha, "confidence": confidence},
    )


def _lowest_p(person: Any, name: str, alpha: float) -> float:
    if hasattr(person, "scores"):
        if person.settings.get("across_subjects"):
            raise ValueError(
                f"{name} was held out from the others' training sets, so the people's tests are "
                "not independent. Use decode_subjects(..., n_permutations=...)."
            )
        if getattr(person, "p_values", None) is None:
            raise ValueError(f"{name} has no p-values. Pass n_permutations to decode_subjects.")
        if (lowest := 1 / (1 + person.settings.get("n_permutations", np.inf))) > alpha:
            raise ValueError(
                f"{name} has too few permutations: its p is at least {lowest:.3g}, so it can never "
                f"be significant at {alpha:g}. Raise n_permutations."
            )
        person = person.p_values
    values = np.asarray(person)
    if values.dtype == bool:
        return alpha if values.any() else 1.0
    if values.dtype.kind != "f" or values.size == 0 or not ((values >= 0) & (values <= 1)).all():
        raise ValueError(
            f"{name} must be a decoding result, p-values as floats from 0 to 1, or booleans."
        )
    return float(values.min())


class _Posterior:
    """Of the share g, where ``alpha + (1 - alpha) g`` is Beta(k + 1, n - k + 1) above alpha."""

    def __init__(self, k: int, n: int, alpha: float) -> None:
        self.rate, self.alpha = beta(k + 1, n - k + 1), alpha
        self.mass = self.rate.sf(alpha)

    def density(self, shares: Floats) -> Floats:
        return (1 - self.alpha) * self.rate.pdf(self.alpha + (1 - self.alpha) * shares) / self.mass

    def quantile(self, probability: float) -> float:
        if probability <= 0:
            return 0.0
        rate = self.rate.isf(self.mass * max(1 - probability, 0))
        return float(max(rate - self.alpha, 0) / (1 - self.alpha))

    def shortest_interval(self, confidence: float) -> tuple[float, float]:
        def width(below: float) -> float:
            return self.quantile(below + confidence) - self.quantile(below)

        inner = minimize_scalar(width, bounds=(0, 1 - confidence), options={"xatol": 1e-8}).x
        below = min([0.0, 1 - confidence, inner], key=width)  # it may reach 0 or 1
        return self.quantile(below), self.quantile(below + confidence)
