"""One small result of each further kind in skneuro.decoding."""

import numpy as np

from skneuro import decoding


def make(people):
    conditions = np.array(["a", "b", "c"])[np.arange(30) % 3]
    pairs = decoding.decode_pairs(
        people[0], conditions, cv=2, n_permutations=19, return_confusion=True, random_state=0
    )
    agreement = pairs.agreement({"near": [1, 2, 3], "far": [3, 1, 2]}, random_state=0)
    across = decoding.decode_across_subjects(people, n_permutations=31)
    return [pairs, agreement, across]
