import mne
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _quiet_mne():
    with mne.use_log_level("error"):
        yield


@pytest.fixture(scope="session")
def make_raw():
    """A minute of 1 µV noise, with an event each second from 2 s on, or with a trigger channel."""

    def make(events=(), *, trigger=None, channels=("Fz", "Cz", "Pz"), sfreq=100, seed=0):
        data = 1e-6 * np.random.default_rng(seed).standard_normal((len(channels), 60 * sfreq))
        names, types = list(channels), ["eeg"] * len(channels)
        if trigger is not None:
            data, names, types = np.vstack([data, trigger]), [*names, "Trigger"], [*types, "stim"]
        raw = mne.io.RawArray(data, mne.create_info(names, sfreq, types))
        return raw.set_annotations(mne.Annotations(2 + np.arange(len(events)), 0, list(events)))

    return make


@pytest.fixture
def save(tmp_path):
    """Write a recording or epochs in the format of the file name."""

    def write(data, name="a_raw.fif"):
        file = tmp_path / name
        if file.suffix == ".fif":
            data.save(file, overwrite=True)
        else:
            data.export(file, overwrite=True)
        return file

    return write
