"""Generalisation over time or frequency, as a scikit-learn transformer."""

from collections.abc import Sequence

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from skneuro._types import Estimator, Folding, Picks, RandomState, Scoring, Searchlight
from skneuro._validation import check_choice
from skneuro.decoding._estimators import TimeDecoder


class TimeGeneralizer(TimeDecoder):
    """Fit one decoder per time point, and apply each at all times, or at all frequencies.

    It has the attributes of `TimeDecoder`. Over time and without confounds, new data may have
    other times than the training data.

    Parameters
    ----------
    estimator, scoring, cv, ordered, balance, pseudo_trials
        The decoder, its score, and how trials are drawn for it; as in `TimeDecoder`.
    axis : {"time", "frequency"}, default="time"
        The axis to generalise along.
    window, searchlight, confounds, picks, sfreq, tmin, freqs
        The features and their axes; as in `TimeDecoder`.
    random_state, n_jobs
        The seed, and the number of threads; as in `TimeDecoder`.

    Examples
    --------
    >>> from skneuro.datasets import make_oddball
    >>> epochs = make_oddball(1, random_state=0).contrast("fSD")[0]  # simulated
    >>> TimeGeneralizer().fit(epochs[::2]).score_times(epochs[1::2]).shape
    (111, 111)
    """

    def __init__(
        self,
        estimator: str | Estimator = "lda",
        scoring: Scoring = None,
        *,
        axis: str = "time",
        cv: Folding = None,
        ordered: bool = True,
        balance: str | None = None,
        pseudo_trials: int | None = None,
        window: float | None = None,
        searchlight: Searchlight = False,
        confounds: str | Sequence[str] | None = None,
        picks: Picks = None,
        sfreq: float | None = None,
        tmin: float = 0.0,
        freqs: ArrayLike | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            estimator,
            scoring,
            cv=cv,
            ordered=ordered,
            balance=balance,
            pseudo_trials=pseudo_trials,
            window=window,
            searchlight=searchlight,
            confounds=confounds,
            picks=picks,
            sfreq=sfreq,
            tmin=tmin,
            freqs=freqs,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.axis = axis

    @property
    def _generalize(self) -> bool | str:
        check_choice("axis", self.axis, ("time", "frequency"))
        return self.axis

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = True  # `transform` takes any number of times
        return tags
