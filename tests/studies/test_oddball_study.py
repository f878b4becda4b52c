import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from skneuro import datasets, models, studies
from skneuro.encoders import STFTCochleagram
from skneuro.stimuli import Stimulus

pytestmark = pytest.mark.filterwarnings("ignore:.*out of reach")
NAMES = ["usual", r"=$\odd$, é"]


def tiny_model(sfreq, out_sfreq):
    return make_pipeline(
        STFTCochleagram(sfreq, out_sfreq=out_sfreq), models.RecurrentRegressor(2, 6, max_steps=5)
    )


def own_data():
    rng, info = np.random.default_rng(0), mne.create_info(["Fz", "Cz", "Pz"], 50, "eeg")
    subjects = []
    for n in range(40, 46):
        codes = 1 + (np.arange(n) % 3 == 0)
        data = 1e-6 * rng.standard_normal((n, 3, 26))
        data[codes == 2, 1, 15:20] += 3e-6
        events = np.c_[np.arange(n) * 50, 0 * codes, codes]
        event_id = dict(zip(NAMES, [1, 2], strict=True))
        subjects.append(mne.EpochsArray(data, info, events, -0.1, event_id, verbose=False))
    conditions = {
        name: Stimulus.from_tones([(0, 0.1, hertz, 70)], sfreq=8000, tmin=-0.1, tmax=0.4)
        for name, hertz in zip(NAMES, [3000, 1000], strict=True)
    }
    return subjects, conditions


def test_a_users_experiment_from_epochs_to_files(tmp_path):
    subjects, conditions = own_data()
    study = studies.oddball(
        subjects, conditions, model=tiny_model(8000, 50), out=tmp_path, random_state=0
    )
    cluster = study.to_frame().query("analysis == 'timewise'").iloc[0]
    assert_allclose([cluster.extent_min, cluster.extent_max], [0.2, 0.28], atol=0.021)
    expected = np.mean([epochs[NAMES[1]].get_data()[:14] for epochs in subjects], axis=(0, 1))
    assert_allclose(study.averages[NAMES[1]], expected)
    assert study.validation["trials"].fold.nunique() == 10
    assert study.validation["stimulus"].condition.dropna().tolist() == sorted(NAMES)
    assert "training mean" in " ".join(study.results().summary)
    assert study.sweeps["frequency"].values.tolist() == [1500, 2250, 3000, 3750]
    assert study.sweeps["level"].values.tolist() == [50, 60, 70, 80, 90]

    assert sorted(path.name[6] for path in tmp_path.glob("figure*.png")) == list("12345678")
    assert pd.read_csv(tmp_path / "table1.csv").total.iloc[-1] == 12
    assert set(pd.read_csv(tmp_path / "seeds.csv").condition) == {"usual", "'" + NAMES[1]}
    sound = [conditions["usual"].waveform]
    saved = models.load_model(tmp_path / "model.safetensors")
    assert_allclose(saved.predict(sound), study.selection.best.predict(sound))
    with pytest.raises(FileExistsError, match="already holds files"):
        studies.oddball(subjects, conditions, out=tmp_path)


def test_the_simulated_experiment_has_the_papers_eight_contrasts():
    oddball = datasets.make_oddball(3, n_deviants=6, random_state=0)
    study = studies.oddball(oddball, scale="demo", model=tiny_model(100_000, 100), random_state=0)
    assert list(study.generalized) == "fSD fSD1 fSD2 fD1D2 iSD iSD1 iSD2 iD1D2".split()  # noqa: SIM905
    assert_allclose(study.timewise["iSD2"].mean, study.generalized["iSD2"].mean.diagonal())
    assert_allclose(study.averages["S"][0], oddball.responses[oddball.labels == "S"].mean(axis=0))
    assert "3 simulated subjects" in repr(study)


def test_mismatches_are_named_before_any_work():
    subjects, conditions = own_data()
    for arguments, options, message in [
        ([subjects[0], conditions], {}, "at least 2 subjects"),
        ([subjects, {**conditions, "rare": conditions["usual"]}], {}, r"no event \['rare'\]"),
        ([subjects, conditions], {"contrasts": {"x": ("usual", "rare")}}, r"no event \['rare'\]"),
        ([[epochs.copy().crop(0) for epochs in subjects], conditions], {}, "spans -0.1 to 0.4"),
    ]:
        with pytest.raises(ValueError, match=message):
            studies.oddball(*arguments, **options)
