"""Cascade similarity as a scikit-learn scorer."""

from dataclasses import dataclass
from typing import Any

from sklearn.utils.metadata_routing import MetadataRequest

from skneuro import probes
from skneuro._types import Estimator, LabelsLike, SoundsLike
from skneuro.brain._compare import check_reference, compare
from skneuro.brain._reference import Reference


@dataclass(frozen=True)
class CascadeScorer:
    """The picklable callable behind `cascade_scorer`."""

    reference: Reference
    probe_params: dict[str, Any]

    def __call__(
        self, estimator: Estimator, X: SoundsLike | None = None, y: LabelsLike | None = None
    ) -> float:
        tuning = probes.ModulationProbe(estimator, **self.probe_params).fit().tuning_
        return compare(tuning, self.reference).cascade

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for no metadata."""
        return MetadataRequest(owner=type(self).__name__)


def cascade_scorer(reference: Reference | None = None, **probe_params: Any) -> CascadeScorer:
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
    return CascadeScorer(check_reference(reference), {"n_jobs": 1, **probe_params})
