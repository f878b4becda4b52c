"""Every result saves, and comes back as it was.

To add a file of a new kind to tests/data/results-1, make one in examples/, and run
``python -m tests.results.test_saving``.
"""

import dataclasses
import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy
from safetensors.numpy import save_file
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import Pipeline, make_pipeline

import skneuro
from skneuro import brain, datasets, decoding, encoders, models, probes, stats, stimuli, studies
from skneuro._results import Result, _encoding
from tests.results.examples import brain as brain_examples
from tests.results.examples import decoding as decoding_examples
from tests.results.examples import stats as stats_examples

STORED = Path(__file__).parents[1] / "data" / "results-1"
KINDS = sorted(
    name
    for package in (brain, decoding, models, probes, stats, studies)
    for name in package.__all__
    if isinstance(cls := getattr(package, name), type) and issubclass(cls, Result)
)


def simulated_epochs(seed):
    rng = np.random.default_rng(seed)
    events = np.c_[np.arange(30) * 100, np.zeros(30, int), rng.permutation([1, 2] * 15)]
    data = 1e-6 * (rng.standard_normal((30, 3, 16)) + events[:, 2, None, None])
    info = mne.create_info(["Fz", "Cz", "Pz"], 50, "eeg").set_montage("colin27_1020")
    return mne.EpochsArray(data, info, events, -0.04, {"low": 1, "high": 2}, verbose="error")


@cache
def make_results():
    sounds = datasets.make_sounds(10, 2, sfreq=5000, duration=(0.1, 0.2), random_state=0)
    network = {"architecture": [(4, 1), (3, 8)], "n_units": 2, "max_steps": 2, "steps_per_epoch": 1}
    cascade = studies.am_cascade(
        sounds, network=network, searched={"n_units": 2, "max_steps": 1}, n_architectures=1,
        n_layers=2, receptive_field=20, depths=(), n_snapshots=1, n_seeds=1, n_jobs=1,
    )  # fmt: skip
    net, tuning = cascade.original.model, cascade.original.tuning
    conditions = {
        name: stimuli.Stimulus.from_tones([(0, 0.04, hz, 70)], sfreq=2000, tmin=-0.04, tmax=0.26)
        for name, hz in [("low", 300), ("high", 600)]
    }
    erp = make_pipeline(
        encoders.STFTCochleagram(2000, window=0.004, out_sfreq=50),
        models.RecurrentRegressor(1, 3, max_steps=2, random_state=0),
    )
    people = [simulated_epochs(seed) for seed in range(6)]
    oddball = studies.oddball(people, conditions, scale="demo", model=erp, random_state=0)
    results = [
        cascade,
        cascade.original,
        cascade.original.development,
        cascade.original.frequency,
        cascade.search,
        cascade.calibration,
        tuning,
        brain.compare(tuning),
        brain.cascade_test(tuning, n_resamples=20, random_state=np.random.default_rng(0)),
        brain.compare_models(tuning, cascade.original.untrained),
        probes.DetectionProbe(net, [8], [-9, 0], n_trials=8).fit().tuning_,
        probes.IntegrationProbe(net, [0.01, 0.05], n_segments=10).fit().tuning_,
        probes.OddballProbe(net, n_tones=40).fit().tuning_,
        probes.RippleProbe(net, [4], [1]).fit().tuning_,
        probes.STRFProbe(net, duration=4, tmax=0.02, n_filters=3).fit().tuning_,
        oddball,
        oddball.selection,
        oddball.probe.tuning_,
        oddball.sweeps["level"],
        studies.fit_responses(people, conditions, model=erp, n_seeds=1, validation=(2,)),
        decoding.decode(
            people[0], estimator=RidgeClassifier(), n_permutations=19, return_patterns=True
        ),
        stats.cluster_test([one.average() for one in people], between=list("aaabbb"), tail=1),
    ]
    for examples in (brain_examples, decoding_examples, stats_examples):
        results += examples.make(people)
    return {type(result).__name__: result for result in results}


def assert_same(loaded, original):
    assert type(loaded) is type(original) or isinstance(original, np.generic)
    if isinstance(original, mne.Info):
        assert loaded.ch_names == original.ch_names
        np.testing.assert_allclose(*([c["loc"] for c in i["chs"]] for i in (loaded, original)))
    elif dataclasses.is_dataclass(original):
        for field in dataclasses.fields(original):
            assert_same(getattr(loaded, field.name), getattr(original, field.name))
    elif isinstance(original, pd.DataFrame):
        pd.testing.assert_frame_equal(loaded, original, check_index_type=False)
    elif isinstance(original, Mapping):
        assert_same(list(loaded.items()), list(original.items()))
    elif isinstance(original, list | tuple):
        for pair in zip(loaded, original, strict=True):
            assert_same(*pair)
    elif isinstance(original, Pipeline):
        assert_same(loaded[-1], original[-1])
    elif hasattr(original, "module_"):
        torch.testing.assert_close(loaded.module_.state_dict(), original.module_.state_dict())
    elif hasattr(original, "tuning_"):
        assert_same(loaded.tuning_, original.tuning_)
    else:
        np.testing.assert_array_equal(loaded, original)


def pixels(result):
    figure = result.plot()
    figure.canvas.draw()
    image = np.array(figure.canvas.buffer_rgba())
    plt.close(figure)
    return image


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_comes_back_whole(kind, tmp_path):
    original = make_results()[kind]
    original.save(tmp_path / "result")
    loaded = skneuro.load_result(tmp_path / "result")
    assert_same(loaded, original)
    json.dumps(getattr(original, "settings", None))  # plain values
    if hasattr(original, "plot"):
        assert repr(loaded) == repr(original)
        np.testing.assert_array_equal(pixels(loaded), pixels(original))


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_of_format_1_still_opens(kind):
    result = skneuro.load_result(STORED / f"{kind}.safetensors")
    assert type(result).__name__ == kind
    if hasattr(result, "to_frame"):
        stored = (
            pd.read_csv(STORED / f"{kind}.csv").select_dtypes("number").dropna(axis=1, how="all")
        )
        np.testing.assert_allclose(
            result.to_frame()[stored.columns].astype(float), stored, atol=1e-9
        )


def test_a_group_test_of_reloaded_results_is_the_same(tmp_path):
    results = [decoding.decode(simulated_epochs(seed), generalize=True) for seed in range(6)]
    for index, result in enumerate(results):
        result.save(tmp_path / str(index))
    loaded = [skneuro.load_result(tmp_path / str(index)) for index in range(6)]
    assert_same(*(stats.cluster_test(group, random_state=0) for group in (loaded, results)))


@pytest.mark.parametrize(
    "labels", [["ü", "$a$"], [True, False], [2.0, 7.0], np.array(["a", "b"], object)]
)
def test_users_names_come_back(labels, make_trials, tmp_path):
    X, y = make_trials()
    result = decoding.decode(X, np.array(labels)[y])
    result.save(tmp_path / "result")
    assert_same(skneuro.load_result(tmp_path / "result"), result)


ARRAYS = st_numpy.arrays(
    st.sampled_from(["f4", ">f8", "i1", "u8", "?", "U3", "M8[s]"]),
    st_numpy.array_shapes(min_dims=0, min_side=0),
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()


@given(
    st.recursive(
        SCALARS | ARRAYS,
        lambda inner: (
            st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner)
        ),
        max_leaves=6,
    )
)
def test_any_nesting_survives_json(value):
    arrays = {}
    text = json.dumps(_encoding.encode(value, arrays))
    assert_same(_encoding.decode(json.loads(text), arrays), value)


def test_a_failed_save_keeps_the_old_file(example_tuning, tmp_path, monkeypatch):
    example_tuning.save(tmp_path / "result")
    before = (tmp_path / "result").read_bytes()

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*result"):
        brain.compare(example_tuning).save(tmp_path / "result")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"format_version": "2"}, "newer skneuro"),
        ({"format": "skneuro"}, "holds a model.*load_model"),
        ({"content": "{"}, "damaged"),
        ({"content": "[1]"}, "holds a list"),
        (
            {"content": '{"type": "os.system", "value": ["true"]}'},
            "'os.system', which this skneuro lacks",
        ),
        ({"content": '{"type": "models.load_model", "value": ["x"]}'}, "lacks"),
    ],
)
def test_other_files_are_refused(header, message, tmp_path):
    save_file({}, tmp_path / "file", {"format": "skneuro-result", "format_version": "1", **header})
    with pytest.raises(ValueError, match=message):
        skneuro.load_result(tmp_path / "file")


def test_a_cut_file_and_the_wrong_loader_are_explained(example_tuning, tmp_path):
    example_tuning.save(path := tmp_path / "result")
    with pytest.raises(ValueError, match="load_result"):
        models.load_model(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="truncated"):
        skneuro.load_result(path)


def test_labels_may_be_byte_strings(tmp_path):
    X = np.random.default_rng(0).standard_normal((40, 2, 3))
    result = decoding.decode(X, np.array([b"a", b"\xe9"] * 20), cv=2)
    result.save(tmp_path / "result")
    assert list(skneuro.load_result(tmp_path / "result").classes) == [b"a", b"\xe9"]


@pytest.mark.parametrize("vmin", [0.5, 0.6])
def test_a_lower_limit_at_or_above_chance_stays_the_lower_limit(vmin):
    result = decoding.decode(simulated_epochs(0), generalize=True)
    limits = result.plot(vmin=vmin).axes[0].images[0].get_clim()
    assert limits == pytest.approx((vmin, result.scores.max()))


if __name__ == "__main__":
    STORED.mkdir(exist_ok=True)
    for name, made in make_results().items():
        if not (STORED / f"{name}.safetensors").exists():
            made.save(STORED / f"{name}.safetensors")
            if hasattr(made, "to_frame"):
                made.to_frame().to_csv(STORED / f"{name}.csv", index=False)
