"""What `decode_across_subjects` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from skneuro._results import Result
from skneuro._types import Axes, Figure, Floats, Mask
from skneuro.decoding._result import DecodingResult


@dataclass(frozen=True, eq=False, repr=False)
class AcrossSubjects(Result):
    """One `DecodingResult` for each held-out person, and the group's mean with its test.

    It behaves as a list of the people's results, which a name that is text also looks up.

    Attributes
    ----------
    results : list of DecodingResult
        Each person's scores under a decoder that was trained on all the others.
    subjects : list
        The people's keys, or their indices.
    mean : DecodingResult
        The mean over people, who are its folds. Its `p_values` are those of the group.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> from skneuro.decoding import decode_across_subjects
    >>> across = decode_across_subjects(make_oddball(3, random_state=0).contrast("fSD"))
    >>> len(across), across[0].scores.shape, across.mean.fold_scores.shape
    (3, (111,), (3, 111))
    """

    results: list[DecodingResult]
    subjects: list[Any]
    mean: DecodingResult

    def __post_init__(self) -> None:
        """Leave the settings alone: they are those of `mean`."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """What made the result. "permute" says how it was tested."""
        return self.mean.settings

    @property
    def p_values(self) -> Floats | None:
        """For the group, corrected over all cells; None without permutations."""
        return self.mean.p_values

    @property
    def significant(self) -> Mask | None:
        """Where `p_values` are at most 0.05; None without permutations."""
        return self.mean.significant

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each person's scores. ``mean.to_frame()`` has the group's, with the p-values."""
        frames = [result.to_frame() for result in self.results]
        for name, frame in zip(self.subjects, frames, strict=True):
            frame.insert(0, "subject", [name] * len(frame))
        return pd.concat(frames, ignore_index=True)

    def plot(self, ax: Axes | None = None, **options: Any) -> Figure:
        """Draw the mean over people, and where it is significant.

        Parameters
        ----------
        ax : Axes or None, default=None
            Where to draw. None makes a new figure.
        **options
            Passed to `DecodingResult.plot`.
        """
        if len(self.mean.dims) == 1:
            options = {"label": "Mean ± SD over held-out people", **options}
        return self.mean.plot(ax, **options)

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[DecodingResult]:
        return iter(self.results)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return self.results[key]
        return dict(zip(self.subjects, self.results, strict=True))[key]

    def __repr__(self) -> str:
        summary = repr(self.mean).partition("| ")[2].removesuffix(">")
        summary = summary.replace(f"{len(self)} folds", f"{len(self)} held-out people")
        if self.p_values is not None:
            summary += f"; p = {self.p_values.min():.3g} by permuting {self.settings['permute']}"
        return f"<AcrossSubjects | {summary}>"
