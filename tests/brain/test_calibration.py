"""The baselines around a cascade similarity, and differences between models."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ttest_ind
from torch import nn

from skneuro import brain, models, stats, stimuli
from skneuro.brain import _baselines
from skneuro.brain._difference import Scores, difference
from skneuro.brain._similarity import Population, cascade_similarity, similarities
from skneuro.probes import ForeignModel, ModulationProbe, ModulationTuning, make_twin

SYSTEMS = ["model", "silent", "untrained", "gain-matched", "permuted", "filter bank", "ceiling"]
FOREIGN = {"layers": ["1", "3", "5"], "sfreq": 8000, "rms": 0.1}


def conv_stack():
    torch.manual_seed(0)
    convs = [nn.Conv1d(1, 6, 8, 2), nn.Conv1d(6, 8, 8, 2), nn.Conv1d(8, 4, 8, 2)]
    convs[1] = nn.utils.parametrizations.weight_norm(convs[1])
    module = nn.Sequential(*(part for conv in convs for part in (conv, nn.ReLU())))
    for weights in module.parameters():
        weights.data *= 3
    return module


def keep_units(tuning, rows):
    names = ("synchrony", "activity", "baseline", "layers", "activity_scale", "nyquist")
    return dataclasses.replace(tuning, **{name: getattr(tuning, name)[rows] for name in names})


@pytest.fixture(scope="module")
def calibration():
    return brain.calibrate(models.load_pretrained("esc10-small"), n_seeds=3)


def test_the_pretrained_network_lies_between_silence_and_the_ceiling(calibration):
    table = calibration.to_frame()
    assert table.system.unique().tolist() == SYSTEMS
    assert table.groupby("system").seed.nunique().drop("model").ge(3).all()
    assert_allclose(table.presence + table.match, table.cascade)
    own = brain.compare(ModulationProbe(models.load_pretrained("esc10-small")).fit().tuning_)
    assert_allclose(table.iloc[0, 2:].tolist(), [own.cascade, own.presence, own.match])
    means = table.groupby("system").cascade.mean()
    assert means["silent"] < means["untrained"] < means["gain-matched"] < means["ceiling"] - 0.1
    assert {"silent", "untrained", "permuted"} <= set(calibration.beaten)
    assert "filter bank" in calibration.not_beaten
    assert "Not beaten: " in calibration.summary()[1]
    assert len(calibration.plot().axes[0].collections[0].get_offsets()) == len(table)


def test_silence_scores_its_analytic_value(calibration):
    matrix = np.repeat([[0.75], [0.5], [0.25], [0], [0], [0], [0]], 10, axis=1)
    weights = 1 - 2 * np.abs(np.linspace(0, 1, 7)[:, None] - np.linspace(0, 1, 10))
    silent = calibration.to_frame().query("system == 'silent'")
    assert_allclose(silent.cascade, np.mean(weights * matrix) / np.sqrt(np.mean(weights**2)))
    assert_allclose(silent.match, 0)


def test_the_ceiling_rises_with_width_and_matches_its_own_regions():
    reference, rng = brain.default_reference(), np.random.default_rng(0)

    def diagonal(width):
        population = _baselines.ceiling(np.full(7, width), reference, rng)
        scores = similarities(population, reference, np.ones((1, 7 * width)))
        return scores[0].mean(axis=0).diagonal()

    assert diagonal(5000).min() > 0.97
    assert diagonal(4).mean() < 0.8


def test_one_untrained_network_differs_from_five_others_5_percent_of_the_time(net):
    rng = np.random.default_rng(0)
    tunings = [ModulationProbe(net.untrained(i), duration=0.2).fit().tuning_ for i in range(40)]
    pool = Scores.of(list(map(Population.of, tunings)), brain.default_reference(), 50, rng)
    differs = []
    for order in rng.permuted(np.tile(np.arange(40), (200, 1)), axis=1):
        one, five = (
            Scores(pool.values[i], pool.unit_variances[i]) for i in (order[:1], order[1:6])
        )
        low, high = difference(one, five, 0.95).loc["cascade", ["low", "high"]]
        differs.append(not low < 0 < high)
    assert np.mean(differs) < 0.09


def test_a_model_that_ignores_the_sound_beats_nothing():
    def position_codes(X):
        codes = np.sin(np.arange(X.shape[1] // 8) / np.array([[3.0], [30.0]]))
        return [codes, codes**2, -codes]

    result = brain.calibrate(position_codes, sfreq=8000, rms=0.1)
    assert result.beaten == []
    assert result.not_beaten == ["silent", "filter bank"]
    assert "no twins" in result.summary()[-1]


def test_a_torch_module_is_calibrated_and_left_as_it_was():
    module = conv_stack()
    before, state = {k: v.clone() for k, v in module.state_dict().items()}, torch.get_rng_state()
    first, again = (brain.calibrate(module, n_seeds=3, duration=0.2, **FOREIGN) for _ in range(2))
    assert first.to_frame().system.unique().tolist() == SYSTEMS
    pd.testing.assert_frame_equal(first.to_frame(), again.to_frame())
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)


def test_twins_keep_the_values_or_none_of_them():
    module = conv_stack()
    module.register_parameter("code", nn.Parameter(torch.rand(20)))
    permuted = make_twin(ForeignModel(module), "permuted", random_state=0).model
    fresh = make_twin(module, random_state=0)
    for old, shuffled, new in zip(
        *(m.parameters() for m in (module, permuted, fresh)), strict=True
    ):
        assert torch.equal(old.ravel().sort().values, shuffled.ravel().sort().values)
        assert not torch.equal(old, shuffled)
        assert not torch.isin(new, old).any()
    with pytest.raises(TypeError, match="plain function"):
        make_twin(np.abs)


def test_gain_matching_gives_each_layer_the_models_drive(net):
    sound = stimuli.am_noise(32, 2, sfreq=8000, rms=0.1, random_state=1)
    sound = torch.tensor(sound, dtype=torch.float32)[None, None]

    @torch.no_grad()
    def variations(convs, activation, hidden):
        drives = []
        for conv in convs:
            drives.append(conv(hidden))
            hidden = activation(drives[-1])
        return [drive.var(dim=2).mean().sqrt().item() for drive in drives]

    module = conv_stack()
    twin = make_twin(module, "gain-matched", **FOREIGN, random_state=0)
    own, matched = (variations(m[::2], torch.relu, sound) for m in (module, twin))
    assert_allclose(matched, own, rtol=0.15)
    twin = make_twin(net, "gain-matched", random_state=0)
    own, matched, plain = (
        variations(m.module_.layers, nn.functional.elu, sound * net.rms_ / 0.1 * m.module_.gain)
        for m in (net, twin, net.untrained(0))
    )
    assert_allclose(matched, own, rtol=0.15)
    assert plain[-1] < own[-1] / 2


def test_a_recurrent_pipeline_has_twins(erp, oddball):
    def first_drive(model):
        weights = model[-1].module_.layers[0].weight_ih_l0.detach().numpy()
        return (weights @ model[0].transform([sound])[0]).var(axis=1).mean() ** 0.5

    rates = (4, 32, 256)
    options = {"sfreq": oddball.sfreq, "rms": 0.1, "random_state": 1}
    sound = np.concatenate([stimuli.am_noise(rate, 0.5, **options) for rate in rates])
    twin = make_twin(erp, "gain-matched", rms=0.1, random_state=0)
    assert first_drive(twin) == pytest.approx(first_drive(erp), rel=0.05)
    assert not torch.equal(twin[-1].module_.output_weight, erp[-1].module_.output_weight)


def test_a_model_does_not_beat_a_narrower_copy_of_itself(example_tuning):
    rng = np.random.default_rng(0)
    narrow = [
        keep_units(
            example_tuning, (rng.permuted(np.arange(320).reshape(10, 32), axis=1))[:, :3].ravel()
        )
        for _ in range(12)
    ]
    naive = brain.compare(example_tuning).cascade - np.mean(
        [brain.compare(t).cascade for t in narrow]
    )
    result = brain.compare_models(example_tuning, narrow, random_state=0)
    assert naive > 0.03
    assert abs(result.difference) < 0.012
    assert result.interval[0] < 0 < result.interval[1]
    assert result.settings["width"] == [3] * 10


def test_a_reversed_cascade_is_told_from_the_real_one(example_tuning):
    backwards = dataclasses.replace(example_tuning, layers=11 - example_tuning.layers)
    result = brain.compare_models(example_tuning, backwards, random_state=0)
    expected = brain.compare(example_tuning).cascade - brain.compare(backwards).cascade
    assert 0 < result.interval[0] < result.difference == pytest.approx(expected)
    assert "units only" in repr(result)
    assert result.to_frame().part.tolist() == ["cascade", "presence", "match"]
    result.plot().canvas.draw()


@pytest.mark.parametrize("sizes", [(3, 7), (1, 5)])
def test_the_interval_over_seeds_is_scipys(sizes):
    rng = np.random.default_rng(0)
    first, second = rng.standard_normal(sizes[0]), 3 * rng.standard_normal(sizes[1])
    low, high = ttest_ind(first, second, equal_var=sizes[0] == 1).confidence_interval(0.9)
    assert stats.difference_interval(first, second, 0.9) == pytest.approx((low, high))


def test_presence_is_what_remains_without_any_frequency(example_tuning):
    result = brain.compare(example_tuning)
    units = example_tuning.to_frame().groupby("layer")[["tbmf", "rbmf", "rucf"]].count() == 0
    matrix = np.zeros((7, 10))
    matrix[:3] = [units.sum(axis=1), units[["rbmf", "rucf"]].sum(axis=1), units.rbmf]
    assert result.presence == pytest.approx(cascade_similarity(matrix / 4))


def test_a_slow_layer_is_not_measurable_for_fast_regions(example_tuning):
    slow = dataclasses.replace(example_tuning, nyquist=25.0)
    result = brain.compare(slow)
    assert result.measurable.all(axis=1).tolist() == [False] * 4 + [True] * 3
    assert_array_equal(result.matrix.isna(), ~result.measurable)
    assert result.best_layers.isna().tolist() == [True] * 4 + [False] * 3
    assert result.by_measure["rbmf"].notna().all(axis=None)
    assert "AN not measurable" in repr(result)
    assert len(result.plot().axes[0].patches) == 40
    assert np.isfinite(result.cascade)
    mixed = dataclasses.replace(example_tuning, nyquist=np.where(slow.layers == 5, np.inf, 25.0))
    assert brain.compare(mixed).best_layers.CN == 5


def test_bad_arguments_are_explained(net, make_net, sounds):
    narrow = make_net(n_units=2).fit(sounds.data, sounds.target)
    with pytest.raises(ValueError, match="differ in shape"):
        brain.calibrate([net, narrow], duration=0.1)
    with pytest.raises(ValueError, match="n_seeds"):
        brain.calibrate(net, n_seeds=1)
    with pytest.raises(ValueError, match="at least 2 layers"):
        brain.calibrate(net, layers=[1], duration=0.1)
    with pytest.raises(TypeError, match=r"\.tuning_"):
        brain.compare_models(net, ModulationTuning([1, 2], [[0, 0]], [[1, 1]], [1], [1]))


@pytest.mark.parametrize("affine", [True, False])
def test_a_gain_matched_twin_is_matched_after_batch_normalisation(affine):
    torch.manual_seed(0)
    parts = [
        (torch.nn.Conv1d(n, 8, 8, 2), torch.nn.BatchNorm1d(8, affine=affine), torch.nn.ELU())
        for n in (1, 8)
    ]
    module = torch.nn.Sequential(*parts[0], *parts[1])
    sound = 0.1 * torch.randn(1, 1, 4400)
    for _ in range(100):
        module(sound)
    twin = make_twin(
        module.eval(), "gain-matched", layers=["2", "5"], sfreq=4400, rms=0.1, random_state=0
    )
    for stop in (2, 5):
        own, matched = (net.eval()[:stop](sound).var(dim=2).mean().item() for net in (module, twin))
        assert matched == pytest.approx(own, rel=0.4)


def test_models_that_were_played_different_rates_are_not_compared():
    net = models.load_pretrained("esc10-small")
    slow, fast = (ModulationProbe(net, rates=[2, 8, top]).fit().tuning_ for top in (32, 1000))
    with pytest.raises(ValueError, match="different modulation rates"):
        brain.compare_models(slow, fast)
