"""`rsa`, against SciPy and rsatoolbox, and on cases with a known answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, spearmanr, zscore

from skneuro import brain
from skneuro.brain._rsa import _inference

rsatoolbox = pytest.importorskip("rsatoolbox")
RNG = np.random.default_rng(0)
SOUNDS = RNG.normal(0, 0.1, (12, 400))
FEATURES = dict(zip(("right", "wrong"), RNG.standard_normal((2, 12, 30)), strict=True))
PEOPLE = FEATURES["right"] + RNG.standard_normal((4, 12, 30))
NAMES = list("abcdefghijkl")
VECTORS = np.array([pdist(zscore(person), "correlation") for person in PEOPLE])


def run(given, sounds=SOUNDS, **options):
    return brain.rsa(FEATURES, sounds, given, **{"sfreq": 2000, "baselines": False} | options)


@pytest.mark.parametrize(
    ("given", "options"),
    [
        (VECTORS, {}),
        ([squareform(one) for one in VECTORS], {}),
        (rsatoolbox.rdm.RDMs(VECTORS), {}),
        (PEOPLE.swapaxes(0, 1), {"repeats": True}),
        (
            np.pad(PEOPLE.swapaxes(0, 1), [(0, 0), (0, 0), (1, 0)], constant_values=np.nan),
            {"repeats": True},
        ),
        ([np.tril(squareform(one)) for one in VECTORS], {}),
        ({f"sub-{i}": np.triu(squareform(one)) for i, one in enumerate(VECTORS)}, {}),
        (
            [
                pd.DataFrame(squareform(v), NAMES, NAMES).iloc[::-1, np.roll(range(12), 3)]
                for v in VECTORS
            ],
            {"sounds": dict(zip(NAMES, SOUNDS, strict=True))},
        ),
    ],
)
def test_every_form_of_the_data_gives_scipys_scores_and_rsatoolboxs_ceiling(given, options):
    result = run(given, **options)
    for features, score in zip(FEATURES.values(), result.scores[:, 0], strict=True):
        own = pdist(zscore(features), "correlation")
        assert score == pytest.approx(
            np.mean([spearmanr(own, v).statistic for v in VECTORS]), abs=1e-4
        )
    ceiling = rsatoolbox.inference.boot_noise_ceiling(rsatoolbox.rdm.RDMs(VECTORS), "spearman")
    np.testing.assert_allclose(result.ceiling[:, 0], ceiling)
    assert (result.p_values[:, 0] < 0.05).tolist() == [True, False]


@given(st.integers(0, 99), st.integers(4, 9))
def test_leaving_a_sound_out_equals_a_smaller_matrix(seed, n_sounds):
    layer, person = np.random.default_rng(seed).random((2, n_sounds * (n_sounds - 1) // 2))
    own, theirs = (_inference.normalised(x, "corr") for x in (layer[None], person[None, None]))
    has_first = np.triu_indices(n_sounds, 1)[0] == 0
    expected = pearsonr(layer[~has_first], person[~has_first]).statistic
    assert _inference.without_each_sound(own, theirs, n_sounds)[0, 0, 0] == pytest.approx(expected)


def test_shuffled_sounds_are_at_chance_in_every_layer():
    rng = np.random.default_rng(0)
    results = [run(rng.permutation(PEOPLE[0]), n_permutations=99) for _ in range(100)]
    assert 1 <= sum(one.p_values.min() <= 0.05 for one in results) <= 10


def test_named_sounds_meet_their_conditions_at_the_right_time():
    names, order = np.array(NAMES), np.random.default_rng(0).permutation(12)
    over_time = np.array([np.random.default_rng(1).random(66), VECTORS[0]])
    rdms = rsatoolbox.rdm.RDMs(
        over_time, rdm_descriptors={"time": [0, 0.1]}, pattern_descriptors={"name": names}
    )
    shuffled = rdms.copy()
    shuffled.reorder(order)
    result = run(shuffled, dict(zip(names, SOUNDS, strict=True)), baselines=True)
    np.testing.assert_allclose(result.scores, run(rdms).scores)
    np.testing.assert_allclose(run([rdms, shuffled]).scores, result.scores)
    assert (result.best["model"], result.best["time"]) == ("right", 0.1)
    assert result.baselines.index.tolist() == ["cochleagram", "modulation"]
    assert len(result.plot().axes[0].lines) == 5


def test_time_courses_get_a_score_at_each_time():
    responses = np.random.default_rng(0).standard_normal((12, 30, 10))
    responses[..., 6] += 2 * FEATURES["right"]
    assert run(responses).best["time"] == pytest.approx(6 / 50)
    assert run(responses, out_sfreq=10).best["time"] == pytest.approx(0.6)  # after the sounds


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.corrcoef(PEOPLE[0]), "1 minus them"),
        (np.ones((12, 66)), "could hold each sound"),
        (np.ones(66), "equally far apart"),
        (np.r_[np.nan, np.ones(65)], "NaN"),
        (rsatoolbox.rdm.RDMs(np.ones((1, 6))), "12 sounds, but 4 conditions"),
    ],
)
def test_bad_dissimilarities_are_explained(given, message):
    with pytest.raises(ValueError, match=message):
        run(given)
