"""scikit-learn's own checks, for every estimator."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from skneuro.decoding import TimeDecoder, TimeGeneralizer
from skneuro.encoders import GammatoneCochleagram, ModulationSpectrum, STFTCochleagram
from skneuro.models import DilatedConvClassifier, RecurrentRegressor
from skneuro.probes import ModulationProbe, UnitRecorder


class Adapted(RecurrentRegressor):
    """The checks pass tables: here each row is one time step of features, with a 1-D target."""

    def fit(self, X, y, groups=None):
        return super().fit(as_steps(X), as_steps(y))

    def partial_fit(self, X, y, groups=None):
        return super().partial_fit(as_steps(X), as_steps(y))

    def predict(self, X):
        return super().predict(as_steps(X))[..., 0]

    def score(self, X, y):
        return super().score(as_steps(X), as_steps(y))


def as_steps(table):
    if table is None or hasattr(table, "toarray") or np.asarray(table).ndim == 3:
        return table
    return np.asarray(table)[..., None]


NET = DilatedConvClassifier(
    sfreq=100, architecture=[(3, 1), (2, 2)], n_units=8, max_steps=8, lr=0.03, random_state=0
)
ESTIMATORS = [
    NET,
    UnitRecorder(NET),
    ModulationProbe(NET, rates=[2, 8]),
    TimeDecoder(cv=2),
    STFTCochleagram(1000, window=0.004),
    GammatoneCochleagram(1000, n_filters=3),
    ModulationSpectrum(1000, n_rates=3, fmax=400),
    Adapted(1, 4, max_steps=5, random_state=0),
    TimeGeneralizer(cv=2),
    TimeDecoder(Ridge(), cv=2),
]


ANY_LENGTH = "demands an error for input of another length, but sounds may have any length"


def expected_failures(estimator):
    if isinstance(estimator, Adapted):
        checks = ["check_estimators_empty_data_messages", "check_fit1d", "check_fit2d_predict1d"]
        return dict.fromkeys(checks, "is about the table's shape, which the adapter changes")
    if isinstance(estimator, TimeDecoder):
        checks = ["check_transformer_general", "check_transformer_data_not_an_array"]
        return dict.fromkeys(checks, "fit_transform is cross-fitted, so it differs from transform")
    if isinstance(estimator, DilatedConvClassifier):
        return {"check_estimators_partial_fit_n_features": ANY_LENGTH}
    return {"check_transformer_general": ANY_LENGTH} if hasattr(estimator, "model") else {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures, xfail_strict=True)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
