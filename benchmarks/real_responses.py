"""Fit networks to real evoked responses, and score them on held-out runs or people.

    python benchmarks/real_responses.py DATA

DATA holds `oddball_muse/oddball-epo.fif` (NeuroTechX eeg-notebooks, Alexandre Barachant) and
`novelty_adults/ad-{sta,nov}.set` (Bonmassar, Widmann and Wetzel, 2020).
"""

import sys
from pathlib import Path

import mne
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

from skneuro.datasets import make_oddball
from skneuro.models import (
    RecurrentRegressor,
    cross_validate_responses,
    describe_scores,
    make_response_model,
)
from skneuro.stimuli import Stimulus

SFREQ = 16_000


def evaluate(epochs: mne.BaseEpochs, hertz: np.ndarray, groups: np.ndarray) -> None:
    """Fit on half of the groups and score on the other half, both ways round."""
    epoch = {"sfreq": SFREQ, "tmin": epochs.tmin, "tmax": epochs.tmax, "ramp": 0.005}
    tones = {f: Stimulus.from_tones([(0, 0.2, f, 80)], **epoch).waveform for f in set(hertz)}
    conv = make_response_model(SFREQ, epochs.info["sfreq"], random_state=0, quick=True)
    rnn = clone(conv).set_params(regressor=RecurrentRegressor(random_state=0))
    sounds = [tones[f] for f in hertz]
    for name, model in [("conv", conv), ("rnn", rnn)]:
        scores = cross_validate_responses(
            model, sounds, epochs, hertz, cv=GroupKFold(2), groups=groups, n_jobs=2
        )
        print(name, *describe_scores(scores), sep="\n")


def main(folder: Path) -> None:
    """Print the scores of each data set, as means over its conditions."""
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

    print("simulated oddball, held-out stimuli")
    oddball = make_oddball(14, random_state=0)
    conv = make_response_model(oddball.sfreq, 100, random_state=0, quick=True)
    data = oddball.sounds, oddball.responses, oddball.labels
    print(*describe_scores(cross_validate_responses(conv, *data, cv="stimulus")), sep="\n")


if __name__ == "__main__":
    mne.set_log_level("error")
    main(Path(sys.argv[1]))
