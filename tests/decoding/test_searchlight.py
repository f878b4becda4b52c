"""A searchlight's row equals scikit-learn's decoding of that channel and its neighbours."""

import mne
import numpy as np
import pytest
from mne.decoding import SlidingEstimator, cross_val_multiscore
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skneuro
from skneuro import viz
from skneuro.decoding import cross_decode, decode, decode_subjects
from skneuro.decoding._scores import _cross_validation

NAMES = ["Fp1", "Fp2", "F3", "Fz", "F4", "C3", "Cz", "C4", "P3", "Pz", "P4", "O1", "O2"]
# Of three sizes, not symmetric, and without the diagonal.
NEIGHBOURS = np.array([[0, 1, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 1, 0]])
MEMBERS = [[0, 1, 3], [1], [0, 2], [1, 2, 3]]
LDA = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis("lsqr", "auto"))


@pytest.fixture
def epochs():
    """Noise, with an effect at O1 from 60 ms on."""
    rng = np.random.default_rng(0)
    y, X = rng.permutation(100) % 2, rng.standard_normal((100, len(NAMES), 10))
    X[:, NAMES.index("O1"), 6:] += 2.5 * y[:, None]
    info = mne.create_info(NAMES, 100, "eeg").set_montage("spherical_1020")
    events = np.c_[np.arange(100) * 20, 0 * y, y + 1]
    return mne.EpochsArray(1e-6 * X, info, events, verbose="error")


@pytest.mark.parametrize(
    ("estimator", "scoring"), [(LDA, "roc_auc"), (GaussianNB(), "accuracy"), (LDA, "f1")]
)
def test_rows_equal_mne_on_each_neighbourhood(make_trials, estimator, scoring):
    X, y = make_trials(n_times=3)
    peer = SlidingEstimator(estimator, scoring, verbose=False)
    expected = [cross_val_multiscore(peer, X[:, rows], y, cv=KFold(2)) for rows in MEMBERS]
    result = decode(X, y, estimator=estimator, scoring=scoring, cv=KFold(2), searchlight=NEIGHBOURS)
    assert result.dims == ("channel", "time")
    assert_allclose(result.fold_scores, np.swapaxes(expected, 0, 1))


@pytest.mark.parametrize(
    "options",
    [
        {"estimator": "svm"},
        {"estimator": "logistic", "window": 3},
        {"estimator": "ridge", "scoring": "accuracy", "pseudo_trials": 2},
        {"generalize": True, "window": 2},
        {"generalize": True, "estimator": GaussianNB(), "window": 9},
        {"generalize": True, "scoring": "f1_macro", "window": 10},
    ],
)
def test_rows_equal_decode_on_each_neighbourhood(make_trials, monkeypatch, options):
    monkeypatch.setattr(_cross_validation, "_PART_CELLS", 19)
    X, y = make_trials(counts=(24, 20, 16), n_times=11)
    X += np.linspace(0, 4, len(X))[:, None, None]  # so that drift is removed too
    options |= {"cv": 2, "return_decisions": True, "return_patterns": True, "random_state": 0}
    result = decode(X, y, searchlight=sparse.coo_matrix(NEIGHBOURS), **options)
    for channel, rows in enumerate(MEMBERS):
        alone = decode(X[:, rows], y, **options)
        assert_allclose(result.scores[channel], alone.scores, atol=1e-3)  # an SVM is iterative
        assert_allclose(result.decision_values[:, channel], alone.decision_values, atol=1e-3)
        own = rows.index(channel)
        assert_allclose(result.patterns[:, channel], alone.patterns[:, own], atol=1e-3)
        if alone.coef is not None:
            assert_allclose(result.coef[:, channel], alone.coef[:, own], atol=1e-3)


def test_an_effect_shows_where_and_when_it_was_planted(epochs):
    result = decode(epochs, searchlight=True, n_permutations=39, random_state=0)
    adjacency = mne.channels.find_ch_adjacency(epochs.info, "eeg")[0].toarray()
    assert_array_equal(result.adjacency.toarray(), adjacency)
    planted = np.outer(adjacency[:, NAMES.index("O1")], np.arange(10) >= 6).astype(bool)
    assert_array_equal(result.significant, planted)
    assert result.axes["channel"].tolist() == NAMES
    assert_array_equal(result.select(channel="O1").scores, result.scores[-2])


def test_a_radius_is_in_metres(epochs):
    positions = [channel["loc"][:3] for channel in epochs.info["chs"]]
    result = decode(epochs, searchlight=0.07)
    assert_array_equal(result.adjacency.toarray(), cdist(positions, positions) <= 0.07)
    with pytest.warns(UserWarning, match="in metres"):
        whole = decode(epochs, searchlight=4.0)
    assert_allclose(whole.scores[3], decode(epochs).scores)


def test_bad_channels_leave_the_matrix(epochs):
    adjacency, names = mne.channels.find_ch_adjacency(epochs.info, "eeg")
    epochs.info["bads"] = ["Fz"]
    expected = np.delete(np.delete(adjacency.toarray(), 3, 0), 3, 1)
    for given in (adjacency, expected, (adjacency.toarray()[::-1, ::-1], names[::-1])):
        assert_array_equal(decode(epochs, searchlight=given).adjacency.toarray(), expected)


@pytest.mark.parametrize(
    ("searchlight", "message"),
    [
        (True, "no sensor positions"),
        (np.eye(5), "4 channels are decoded"),
        (np.ones((4, 3)), "square"),
        ("montage", "must be True"),
        (np.full((4, 4), np.nan), "NaN"),
        (0.03 * (1 - np.eye(4)), "looks like distances"),
    ],
)
def test_bad_neighbours_are_named(make_trials, searchlight, message):
    with pytest.raises(ValueError, match=message):
        decode(*make_trials(), searchlight=searchlight)


def test_bad_radii_and_missing_positions_are_named(epochs):
    with pytest.raises(ValueError, match="whole number 5"):
        decode(epochs, searchlight=5)
    with pytest.raises(ValueError, match="'Fp1' has no position"):
        decode(epochs.set_montage(None), searchlight=True)


def test_it_works_with_the_other_calls(epochs):
    first, second = epochs[:50], epochs[50:].reorder_channels(NAMES[::-1])
    options = {"searchlight": True, "n_permutations": 19, "random_state": 0}
    odd = np.arange(100) % 2 == 1
    for result in [
        *decode_subjects([epochs], **options),
        decode(first, test=second, **options),
        decode(epochs, generalize=True, **options),
    ]:
        assert result.significant[-2].ravel()[-1]
        assert result.significant[0].sum() == 0
    crossed = cross_decode(epochs, train=odd, test=~odd, **options)
    assert crossed.p_values[-2, 6:].max() < crossed.p_values[:, :6].min()


def test_the_result_saves_and_tabulates(epochs, tmp_path):
    result = decode(epochs, searchlight=True, return_patterns=True)
    result.save(tmp_path / "result")
    loaded = skneuro.load_result(tmp_path / "result")
    assert_array_equal(loaded.adjacency.toarray(), result.adjacency.toarray())
    row = loaded.to_frame().set_index(["channel", "time"]).loc["Cz", 0.03]
    assert row["score"] == result.scores[6, 3]
    assert "13 channels, 10 times" in repr(loaded)
    assert loaded.to_evoked().get_peak()[0] == "O1"


def test_plots_are_scalp_maps_if_there_are_positions(epochs):
    result = decode(epochs, searchlight=True)
    figure = result.plot(at=[0.02, 0.08], time_unit="ms")
    assert [ax.get_title() for ax in figure.axes[:2]] == ["20 ms", "80 ms"]
    assert np.mean(figure.axes[0].images[0].get_clim()) == pytest.approx(0.5)
    assert_array_equal(result.plot(kind="matrix").axes[0].images[0].get_array(), result.scores)
    with pytest.raises(ValueError, match="must have shape"):
        viz.plot_scalp_maps(result.scores.T, result.info, result.times)


def test_gradiometers_keep_their_sign_on_the_scalp(epochs):
    info = mne.create_info([f"MEG {n:03}{k}" for n in range(1, 14) for k in (2, 3)], 100, "grad")
    for index, channel in enumerate(info["chs"]):
        channel["loc"][:3] = epochs.info["chs"][index // 2]["loc"][:3]
    figure = viz.plot_scalp_maps(np.tile([[-1.0], [-3.0]], (13, 1)), info, [0.0])
    assert np.nanmean(figure.axes[0].images[0].get_array()) == pytest.approx(-2)
