"""One small result of each kind that compares a model with a brain, or lesions it."""

import numpy as np

from skneuro import brain, datasets, models, probes


def make(people):
    sounds = datasets.make_sounds(16, 2, sfreq=2000, duration=(0.1, 0.2), random_state=0)
    net = models.DilatedConvClassifier(2000, architecture=[(4, 1), (3, 8)], n_units=4, max_steps=2)
    net.set_params(random_state=0).fit(sounds.data, sounds.target)
    noise = np.random.default_rng(0).normal(0, 0.01, (16, 2, 3))
    voxels = probes.UnitRecorder(net).fit_transform(sounds.data)[:, None, :3] + noise
    options = {"sfreq": 2000, "repeats": True}
    return [
        brain.encode({"net": net, "size": abs}, sounds.data, voxels, **options),
        brain.rsa(net, sounds.data, voxels, **options),
        probes.lesion_test(net, {"unit": 0}, sounds.data, sounds.target, n_random=3),
    ]
