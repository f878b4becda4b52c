"""Read what a user passes as trials."""

from typing import Any

from skneuro._types import TrialsLike
from skneuro._validation import Trials, check_trials


def read_trials(X: TrialsLike, *, pool: bool = False, name: str = "X", **options: Any) -> Trials:
    """Validate trials as `check_trials` does, and refuse a list of Epochs unless it is to pool."""
    trials = check_trials(X, name=name, **options)
    if trials.parts is not None and not pool:
        raise ValueError(
            f"{name} is a list of {len(X)} Epochs, which may be different people. To decode each, "
            "use decode_subjects. To pool them, as for one person's runs, pass pool=True to "
            "decode, or join them with mne.concatenate_epochs."
        )
    return trials
