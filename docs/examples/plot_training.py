"""Train a network, and watch it change
====================================

Does a network come to resemble the auditory pathway as it learns? This trains a small one on
simulated calls in noise, and probes it on the way. For real sounds, use ``datasets.load_sounds``.
"""

from skneuro import brain, datasets, models, viz

sounds = datasets.make_sounds(80, random_state=0)
train, test = sounds[sounds.folds < 5], sounds[sounds.folds == 5]

# %%
# The tracker scores and probes the network every 64 steps, and leaves its training unchanged.

tracker = brain.SimilarityTracker(test.data, test.target, every=64)
net = models.DilatedConvClassifier(
    sounds.sfreq, n_units=16, max_steps=320, callbacks=[tracker], random_state=0
).fit(train.data, train.target)
tracker.development_.plot()

# %%
# Which classes does it confuse? Chance is 25%.

viz.plot_confusion(net.confusion_matrix(test.data, test.target))

# %%
# A rise in similarity is not enough. Does it beat systems that learned nothing?

brain.calibrate(net.set_params(callbacks=None), n_seeds=3).plot()
