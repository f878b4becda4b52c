"""The whole AM-tuning study, in miniature."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import skneuro
from skneuro import brain, models, stimuli, studies
from skneuro.probes import ModulationProbe
from skneuro.studies._am_cascade import _controls
from skneuro.studies._am_cascade import _jobs as _network_jobs


@pytest.fixture
def trained(monkeypatch):
    """The names of the networks that get trained. Figures are left out, as they are slow."""
    names, run = [], _network_jobs._run
    monkeypatch.setattr(
        _network_jobs, "_run", lambda name, *rest: names.append(name) or run(name, *rest)
    )
    monkeypatch.setattr(studies.CascadeStudy, "figures", lambda self: [])
    return names


def test_the_study_equals_its_parts_and_writes_everything(sounds, tiny_study, tmp_path):
    study = studies.am_cascade(sounds, out=tmp_path, equal_level=False, **tiny_study)
    train, test = sounds[sounds.folds < 5], sounds[sounds.folds == 5]
    net = models.DilatedConvClassifier(8000, random_state=0, **tiny_study["network"])
    control = models.ShuffledWaveforms(net).fit(train.data, train.target)
    net.fit(train.data, train.target)
    table = study.to_frame().set_index("condition")
    for name, model in [
        ("original", net),
        ("untrained", net.untrained(0)),
        ("shuffled waveforms", control),
    ]:
        cascade = brain.compare(ModulationProbe(model).fit().tuning_).cascade
        assert_allclose(
            table.loc[name, ["accuracy", "cascade"]], [model.score(test.data, test.target), cascade]
        )
    assert study.depth.table[["n_layers", "n_units"]].to_numpy().tolist() == [[2, 3]]
    assert len(list(tmp_path.glob("networks/*-result.safetensors"))) == 5 + 2 + 1
    assert len(list(tmp_path.glob("results-*/*.png"))) == 17
    assert_allclose(
        pd.read_csv(next(tmp_path.glob("results-*/summary.csv"))).cascade, table.cascade
    )


def test_a_killed_run_resumes_and_nothing_stale_is_reused(
    sounds, tiny_study, tmp_path, trained, monkeypatch
):
    options, run = {"out": tmp_path, **tiny_study}, _network_jobs._run

    def killed(name, *rest):
        if name == "search-1":
            raise KeyboardInterrupt
        return run(name, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(_network_jobs, "_run", killed)
        studies.am_cascade(sounds, **options)
    resumed = studies.am_cascade(sounds, **options)
    assert len(trained) == len(set(trained)) == 8
    fresh = studies.am_cascade(sounds, **tiny_study)
    for name, table in fresh.tables().items():
        assert_frame_equal(resumed.tables()[name], table, check_dtype=False)

    quieter = dataclasses.replace(sounds, data=[sounds.data[0] / 2, *sounds.data[1:]])
    relabelled = dataclasses.replace(sounds, target=np.roll(sounds.target, 1))
    for data, change, n_new in [
        (sounds, {"n_architectures": 3}, 1),
        (sounds, {"searched": {"n_units": 2, "max_steps": 1}}, 3),
        (sounds, {"random_state": 1}, 8),
        (quieter, {}, 8),
        (relabelled, {}, 8),
    ]:
        trained.clear()
        studies.am_cascade(data, **options | change)
        assert len(trained) == n_new
    assert len(list(tmp_path.glob("results-*"))) == 6


def test_controls_are_judged_over_seeds_at_equal_level(sounds, tiny_study, trained):
    gains = 10.0 ** -np.unique(sounds.target, return_inverse=True)[1]
    uneven = dataclasses.replace(
        sounds, data=[np.float32(gain) * x for gain, x in zip(gains, sounds.data, strict=True)]
    )
    options = tiny_study | {"n_seeds": 3, "n_architectures": 0, "depths": ()}
    study = studies.am_cascade(uneven, **options)
    assert study.by_seed().groupby("condition").seed.count().tolist() == [3] * 5
    train = uneven[uneven.folds < 5]
    net = models.DilatedConvClassifier(8000, random_state=2, **tiny_study["network"])
    equal = [stimuli.set_rms(x, stimuli.mean_rms(train.data)) for x in train.data]
    for name, model in [
        ("level only", models.LevelOnly(net).fit(train.data, train.target).model_),
        ("original", net.fit(equal, train.target)),
    ]:
        torch.testing.assert_close(
            study.networks[name][2].model.module_.state_dict(), model.module_.state_dict()
        )
    control, original = (
        [brain.compare(network.tuning).layerwise[1] for network in study.networks[name]]
        for name in ("shuffled labels", "original")
    )
    row = study.control_effects.set_index(["condition", "stage", "measure"]).loc[
        "shuffled labels", "middle", "layerwise"
    ]
    assert row.difference == pytest.approx(np.mean(control) - np.mean(original))
    assert study.summary()[1].startswith("Baselines beaten")


def test_a_planted_control_effect_is_found_and_a_null_one_is_not(example_tuning):
    def faster_middle(steps):
        synchrony = example_tuning.synchrony.copy()
        middle = np.isin(example_tuning.layers, [4, 5, 6])
        synchrony[middle] = np.pad(synchrony[middle], [(0, 0), (steps, 0)], "edge")[:, :32]
        return dataclasses.replace(example_tuning, synchrony=synchrony)

    tunings = {
        "original": [faster_middle(steps) for steps in (0, 1, 0)],
        "shuffled labels": [faster_middle(steps) for steps in (1, 0, 1)],
        "shuffled waveforms": [faster_middle(steps) for steps in (6, 5, 6)],
    }
    stages = _controls.measure_stages(tunings, brain.default_reference())
    effects = _controls.subtract_original(stages)
    cutoffs = effects.query("stage == 'middle' and measure == 'log2_cutoff'")
    assert_allclose(cutoffs.difference, np.array([1, 16]) / 3 * np.log2(2000) / 31, atol=0.25)
    lines = _controls.describe_claims(effects)
    assert lines[1].endswith("unclear")
    assert lines[4].endswith("as in the paper")


def test_a_folder_of_the_first_release_is_neither_read_nor_changed(
    sounds, tiny_study, trained, test_data, tmp_path
):
    (folder := tmp_path / "networks").mkdir()
    old = {
        "original-0123456789abcdef.safetensors": test_data / "format-1" / "classifier.safetensors",
        "original-0123456789abcdef.npz": test_data / "format-1" / "outputs.npz",
    }
    for name, source in old.items():
        (folder / name).write_bytes(source.read_bytes())
    study = studies.am_cascade(sounds, out=tmp_path, **tiny_study)
    assert "original" in trained
    assert all((folder / name).read_bytes() == source.read_bytes() for name, source in old.items())
    networks = [file for file in folder.glob("original-*.safetensors") if "result" not in file.name]
    assert len([models.load_model(file) for file in networks]) == 2
    saved = skneuro.load_result(study.folder(tmp_path) / "study.safetensors")
    assert_frame_equal(saved.to_frame(), study.to_frame())


def test_frame_labels_and_early_stopping(speech, tiny_study, trained, tmp_path):
    network = tiny_study["network"] | {"early_stopping": True, "patience": 4, "max_steps": 12}
    study = studies.am_cascade(speech, out=tmp_path, **tiny_study | {"network": network})
    steps = {run.model.n_steps_ for run in (study.original, *study.controls.values())}
    assert len(steps) == 1
    assert study.original.confusion.index.tolist() == ["high", "low", "pause"]
    assert study.settings["n_train"] + study.settings["n_test"] == 12


def test_bad_settings_are_named(sounds):
    with pytest.raises(TypeError, match=r"n_architecture.*n_architectures"):
        studies.am_cascade(sounds, n_architecture=3)
    with pytest.raises(ValueError, match="Nyquist"):
        studies.am_cascade(dataclasses.replace(sounds, sfreq=2000))
