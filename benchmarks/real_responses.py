"""Fit the RNN to real evoked responses, and score it on held-out runs or people.

    python benchmarks/real_responses.py DATA

DATA holds `oddball_muse/oddball-epo.fif` (NeuroTechX eeg-notebooks, Alexandre Barachant) and
`novelty_adults/ad-{sta,nov}.set` (Bonmassar, Widmann and Wetzel, 2020).
"""

import sys
from pathlib import Path

import mne
import numpy as np
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

from skneuro.encoders import STFTCochleagram
from skneuro.models import RecurrentRegressor, cross_validate_responses
from skneuro.stimuli import Stimulus

SFREQ = 16_000


def evaluate(epochs: mne.BaseEpochs, hertz: np.ndarray, groups: np.ndarray) -> None:
    """Fit on half of the groups and score on the other half, both ways round."""
    epoch = {"sfreq": SFREQ, "tmin": epochs.tmin, "tmax": epochs.tmax, "ramp": 0.005}
    tones = {f: Stimulus.from_tones([(0, 0.2, f, 80)], **epoch).waveform for f in set(hertz)}
    model = make_pipeline(
        STFTCochleagram(SFREQ, window=0.008, out_sfreq=epochs.info["sfreq"]),
        RecurrentRegressor(random_state=0),
    )
    sounds = [tones[f] for f in hertz]
    scores = cross_validate_responses(
        model, sounds, epochs, hertz, cv=GroupKFold(2), groups=groups, n_jobs=2
    )
    print(scores.groupby("condition")[["n_trials", "r", "ceiling", "cc_norm"]].mean().round(2))


def main(folder: Path) -> None:
    """Print both tables, by the tone's frequency in Hz."""
    muse = mne.read_epochs(folder / "oddball_muse" / "oddball-epo.fif")
    standard = muse.events[:, 2] == np.bincount(muse.events[:, 2]).argmax()
    print("oddball_muse, held-out runs")
    evaluate(muse, np.where(standard, 523, 1174), muse.metadata["run"].to_numpy())

    parts = [
        mne.read_epochs_eeglab(folder / "novelty_adults" / f"ad-{n}.set") for n in ("sta", "nov")
    ]
    data = np.concatenate([part.get_data() for part in parts])
    adults = mne.EpochsArray(data, parts[0].info, tmin=parts[0].tmin).resample(100)
    print(
        "novelty_adults, held-out people; stand-in tones of 500 Hz (standard) and 2000 Hz (novel)"
    )
    evaluate(adults, np.repeat([500, 2000], len(parts[0])), np.tile(np.arange(len(parts[0])), 2))


if __name__ == "__main__":
    mne.set_log_level("error")
    main(Path(sys.argv[1]))
