"""Two groups of people
====================

Ten people with alcoholism and ten controls see a picture twice (UCI EEG Database, Henri Begleiter).
Without those recordings in ``SKNEURO_DATA``, the people are simulated, with an onset at 0.2 s.
"""

import os
from pathlib import Path

import mne
import numpy as np

from skneuro import decoding, stats

files = sorted(Path(os.environ.get("SKNEURO_DATA", "unset")).glob("two_groups/*-epo.fif"))
people = [mne.read_epochs(file, verbose=False)["first", "match"] for file in files]
groups = ["alcoholic"] * 10 + ["control"] * 10  # as in participants.tsv
if not people:  # a ramp at the back of the head, twice as steep in the controls
    info = mne.create_info(["Fz", "C3", "Cz", "C4", "P3", "P4", "Oz"], 100, "eeg")
    info, y = info.set_montage("spherical_1020"), np.arange(60) % 2
    ramp = np.outer([0, 0, 0, 0, 1, 1, 1], np.interp(range(60), [20, 35], [0, 0.5]))
    X = np.random.default_rng(0).normal(np.multiply.outer(np.outer([1] * 10 + [2] * 10, y), ramp))
    people = [(mne.EpochsArray(1e-6 * own, info, verbose=False), y) for own in X]
decoding.decode_across_subjects(people, n_permutations=19, random_state=0).plot()
decoding.decode_across_subjects(people, searchlight=True).plot()
curves = decoding.decode_subjects(people)  # each on their own, so that they are independent
stats.cluster_test(curves, between=groups, random_state=0).plot()
stats.latency(curves, random_state=0).plot()
