"""The estimators that a name stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skneuro._types import Estimator
from skneuro._validation import check_choice


@dataclass(frozen=True)
class Named:
    """A named estimator, with the parameters that a search has set on its final step."""

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, estimator: str | Estimator) -> Self | None:
        """Wrap a name. An estimator of the user's own gives None."""
        if isinstance(estimator, str):
            return cls(estimator)
        return estimator if isinstance(estimator, cls) else None

    def with_params(self, changes: Mapping[str, Any]) -> Self:
        """Copy with more parameters, which scikit-learn must know."""
        changed = type(self)(self.name, {**self.params, **changes})
        changed.build(n_classes=2)
        return changed

    def build(self, n_classes: int | None) -> Pipeline:
        """Make the standardised, class-balanced estimator. None means regression."""
        check_choice("estimator", self.name, ("lda", "svm", "logistic", "ridge"))
        if n_classes is None and self.name != "ridge":
            raise ValueError(
                f"Unknown label type: y is continuous, but estimator={self.name!r} needs classes. "
                "For regression, pass estimator='ridge'."
            )
        if n_classes is None:
            final = Ridge()
        elif self.name == "lda":
            final = LinearDiscriminantAnalysis("lsqr", "auto", np.full(n_classes, 1 / n_classes))
        elif self.name == "svm":
            final = LinearSVC(loss="hinge", class_weight="balanced", random_state=0)
        elif self.name == "logistic":
            final = LogisticRegression(class_weight="balanced")
        else:
            final = RidgeClassifier(class_weight="balanced")
        return make_pipeline(
            StandardScaler(), final.set_params(**self.params) if self.params else final
        )
