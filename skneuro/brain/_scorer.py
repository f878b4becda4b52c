"""Likeness to the brain, as scikit-learn scorers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.utils.metadata_routing import MetadataRequest

from skneuro import probes
from skneuro._types import Estimator, LabelsLike, SoundsLike
from skneuro.brain._compare import check_reference, compare
from skneuro.brain._encoding._encode import encode
from skneuro.brain._reference import Reference


@dataclass(frozen=True)
class ModelScorer:
    """A picklable scorer that measures a fitted model, and ignores the test fold."""

    measure: Callable[[Estimator], float]

    def __call__(
        self, estimator: Estimator, X: SoundsLike | None = None, y: LabelsLike | None = None
    ) -> float:
        return self.measure(estimator)

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for no metadata."""
        return MetadataRequest(owner=type(self).__name__)


def cascade_scorer(reference: Reference | None = None, **probe_params: Any) -> ModelScorer:
    """Make a scorer that probes a fitted model and returns its cascade similarity.

    The scorer ignores the test sounds. By default every candidate hears the same noise, so their
    scores differ only through the models.

    Parameters
    ----------
    reference : Reference or None, default=None
        As in `compare`.
    **probe_params
        Passed to `probes.ModulationProbe`, for example ``protocol="paper"``.

    Returns
    -------
    scorer : callable ``(estimator, X, y) -> float``

    Examples
    --------
    >>> from skneuro.models import load_pretrained
    >>> net = load_pretrained("esc10-small")
    >>> scorer = cascade_scorer(duration=0.5)  # for the scoring argument of a search
    >>> scorer(net) > 0.2
    True
    """
    # A search would turn a misspelt name into NaN scores, after training every candidate.
    probes.ModulationProbe(None, **probe_params).resolve_protocol()
    return ModelScorer(partial(_cascade, check_reference(reference), {"n_jobs": 1, **probe_params}))


def _cascade(reference: Reference, probe_params: dict[str, Any], model: Estimator) -> float:
    return compare(probes.ModulationProbe(model, **probe_params).fit().tuning_, reference).cascade


def encoding_scorer(
    sounds: SoundsLike, responses: Any, *, sfreq: float, **options: Any
) -> ModelScorer:
    """Make a scorer that returns how well a fitted model's layers predict brain responses.

    The scorer ignores the test fold of a search, and every candidate gets the same folds of these
    sounds. The winner's score is the best of several, so report it on other sounds.

    Parameters
    ----------
    sounds, responses, sfreq, **options
        As in `encode`.

    Returns
    -------
    scorer : callable ``(estimator, X, y) -> float``

    Examples
    --------
    >>> from skneuro import datasets, models
    >>> sounds = datasets.make_sounds(20, random_state=0)  # simulated, as is this voxel
    >>> voxel = [[sound.std()] for sound in sounds.data]
    >>> scorer = encoding_scorer(sounds.data, voxel, sfreq=sounds.sfreq, cv=2)
    >>> scorer(models.load_pretrained("esc10-small")) > 0.5
    True
    """
    options = {"sfreq": sfreq, "baselines": False, **options}
    # A search would turn a mistake here into NaN scores, after training every candidate.
    trial_options: dict[str, Any] = options | {"layers": None, "cache": None}
    encode(abs, sounds, responses, **trial_options)
    return ModelScorer(partial(_encoding_score, sounds, responses, options))


def _encoding_score(
    sounds: SoundsLike, responses: Any, options: dict[str, Any], model: Estimator
) -> float:
    return encode(model, sounds, responses, **options).score
