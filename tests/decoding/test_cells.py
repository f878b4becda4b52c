"""The engine knows cells only by their table, so any sets of features can be decoded."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

from skneuro._validation._epochs import check_trials
from skneuro.decoding._cells._features import Features
from skneuro.decoding._cells._table import Cells
from skneuro.decoding._folds._folded import Folded, Labelled
from skneuro.decoding._plan import Plan
from skneuro.decoding._scores._cross_validation import CrossValidation
from skneuro.decoding._trials._labels import read_labels


def random_cells(rng, n_cells, n_features, data):
    channels, samples = (rng.integers(n, size=(n_cells, n_features)) for n in data.shape[1:])
    return Cells(channels, samples, {"cell": np.arange(n_cells)}, (n_features,))


@given(st.integers(1, 20), st.integers(1, 5), st.integers(1, 3), st.integers(0, 99))
def test_features_are_what_the_table_lists(n_cells, n_features, n_averaged, seed):
    rng = np.random.default_rng(seed)
    data = rng.standard_normal((19, 4, 12))[:, :, ::2]
    cells, rows = (
        random_cells(rng, n_cells, n_features, data),
        rng.integers(19, size=(11, n_averaged)),
    )
    expected = data[:, cells.channels.T, cells.samples.T][rows].mean(axis=1)
    features = Features(data, rows, cells)
    assert_allclose(features.read(slice(None)), expected)
    assert_allclose(features.read_by_cell(slice(None)), expected.T)


@pytest.mark.parametrize("estimator", ["lda", GaussianNB()])
def test_any_table_scores_as_scikit_learn_does(make_trials, estimator):
    (X, y), rng = make_trials(), np.random.default_rng(0)
    trials, cells = check_trials(X), random_cells(rng, 7, 3, X)
    options = dict.fromkeys(["scoring", "balance", "pseudo_trials", "window"])
    plan = Plan.make(trials, read_labels(trials, y), estimator=estimator, rng=rng, **options)
    data, folds = Labelled(trials, y), plan.sampler.folds(list(KFold(3).split(y)), y, None)
    validation = CrossValidation(
        plan.task, Folded(data, data, folds), cells, cells, plan.decoder, generalize=False, n_jobs=1
    )
    expected = [
        cross_val_score(plan.decoder.estimator, X[:, *row], y, cv=KFold(3), scoring="roc_auc")
        for row in zip(cells.channels, cells.samples, strict=True)
    ]
    scores, _ = validation.run(score=True, decide=False)
    assert_allclose([fold.values for fold in scores], np.transpose(expected))
