"""scikit-learn's own checks, for every estimator."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from skneuro.models import DilatedConvClassifier
from skneuro.probes import ModulationProbe, UnitRecorder

NET = DilatedConvClassifier(
    sfreq=100, architecture=[(3, 1), (2, 2)], n_units=8, max_steps=8, lr=0.03, random_state=0
)
ESTIMATORS = [NET, UnitRecorder(NET), ModulationProbe(NET, rates=[2, 8])]


ANY_LENGTH = "demands an error for input of another length, but sounds may have any length"


def expected_failures(estimator):
    if isinstance(estimator, DilatedConvClassifier):
        return {"check_estimators_partial_fit_n_features": ANY_LENGTH}
    return {"check_transformer_general": ANY_LENGTH}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures, xfail_strict=True)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
