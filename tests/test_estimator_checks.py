"""scikit-learn's own checks, for every estimator."""

import inspect

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import skneuro
from skneuro import decoding, encoders, models, probes, stimuli
from skneuro.models import DilatedConvClassifier


class Adapted:
    """The checks pass tables: here each row is one time step of features, with a 1-D target."""

    def fit(self, X, y):
        return super().fit(as_steps(X), as_steps(y))

    def predict(self, X):
        return super().predict(as_steps(X))[..., 0]

    def score(self, X, y):
        return super().score(as_steps(X), as_steps(y))


class AdaptedNet(Adapted):
    def partial_fit(self, X, y):
        return super().partial_fit(as_steps(X), as_steps(y))


class Recurrent(AdaptedNet, models.RecurrentRegressor):
    pass


class Convolutional(AdaptedNet, models.DilatedConvRegressor):
    pass


class Linear(Adapted, models.TRFRegressor):
    pass


ADAPTED = {
    models.RecurrentRegressor: Recurrent(1, 4, max_steps=5, random_state=0),
    models.DilatedConvRegressor: Convolutional(
        [(1, 1)], 4, loss="mse", max_steps=3, random_state=0
    ),
    models.TRFRegressor: Linear(tmax=0.0),
}


def as_steps(table):
    if table is None or hasattr(table, "toarray") or np.asarray(table).ndim == 3:
        return table
    return np.asarray(table)[..., None]


NET = DilatedConvClassifier(
    sfreq=100, architecture=[(3, 1), (2, 2)], n_units=8, max_steps=8, lr=0.03, random_state=0
)
BEEP = stimuli.Stimulus.from_tones([(0, 0.1, 20, 70)], sfreq=100, tmin=-0.1, tmax=0.3)
# The smallest settings that suit the checks' data. An estimator with none here gets its defaults.
SMALL = {
    models.DilatedConvClassifier: NET.get_params(),
    probes.ModulationProbe: {"rates": [2, 8]},
    probes.FrequencyProbe: {"frequencies": [10], "levels": [1]},
    probes.RippleProbe: {"rates": [2], "scales": [1]},
    probes.IntegrationProbe: {"durations": [0.2], "n_segments": 10},
    probes.DetectionProbe: {"rates": [4], "depths": [-6, 0], "n_trials": 8, "layers": [1]},
    probes.OddballProbe: {"n_tones": 40, "duration": 0.1},
    probes.STRFProbe: {"duration": 4, "tmax": 0.02, "n_filters": 2, "layers": [1]},
    probes.LatencyProbe: {"conditions": {"beep": BEEP}},
    decoding.TimeDecoder: {"cv": 2},
    decoding.TimeGeneralizer: {"cv": 2},
    decoding.PairDecoder: {"cv": 2},
    decoding.AcrossSubjectsDecoder: {"cv": 2},
    encoders.STFTCochleagram: {"sfreq": 1000, "window": 0.004},
    encoders.GammatoneCochleagram: {"sfreq": 1000, "n_filters": 3},
    encoders.Resampler: {"from_sfreq": 500, "to_sfreq": 1000},
    encoders.SpectrotemporalModulation: {"sfreq": 1000, "rates": [8], "scales": [0, 0.5]},
    encoders.ModulationSpectrum: {"sfreq": 1000, "n_rates": 3, "fmax": 400},
}
BASES = (models.BaseNet, models.Control, probes.BaseProbe)


def find_estimators():
    for package in (getattr(skneuro, name) for name in skneuro.__all__):
        for cls in (getattr(package, name) for name in getattr(package, "__all__", [])):
            if isinstance(cls, type) and cls in ADAPTED:
                yield ADAPTED[cls]
            elif isinstance(cls, type) and issubclass(cls, BaseEstimator) and cls not in BASES:
                model = {"model": NET} if "model" in inspect.signature(cls).parameters else {}
                yield cls(**model, **SMALL.get(cls, {}))


ESTIMATORS = [*find_estimators(), decoding.TimeDecoder(Ridge(), cv=2)]
ANY_LENGTH = "demands an error for input of another length, but sounds may have any length"


def expected_failures(estimator):
    if isinstance(estimator, Adapted):
        checks = ["check_estimators_empty_data_messages", "check_fit1d", "check_fit2d_predict1d"]
        return dict.fromkeys(checks, "is about the table's shape, which the adapter changes")
    if isinstance(estimator, decoding.AcrossSubjectsDecoder):
        reason = "a trial is scaled by the others of its person, and fit_transform is cross-fitted"
        checks = ["check_transformer_general", "check_transformer_data_not_an_array"]
        return dict.fromkeys([*checks, "check_methods_subset_invariance"], reason)
    if isinstance(estimator, decoding.TimeDecoder | decoding.PairDecoder):
        checks = ["check_transformer_general", "check_transformer_data_not_an_array"]
        return dict.fromkeys(checks, "fit_transform is cross-fitted, so it differs from transform")
    if isinstance(estimator, DilatedConvClassifier):
        return {"check_estimators_partial_fit_n_features": ANY_LENGTH}
    if isinstance(estimator, models.WaveformFollowing):
        return {"check_classifiers_classes": "its classes are amplitudes, whatever the labels"}
    failures = {}
    if isinstance(estimator, probes.BaseProbe):
        failures["check_transformer_general"] = ANY_LENGTH
    if isinstance(estimator, probes.LatencyProbe):
        failures["check_estimators_dtypes"] = "its integers are faint PCM, and the tone is refused"
    return failures


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures, xfail_strict=True)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
