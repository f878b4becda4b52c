"""Decode a simulated oddball experiment
=====================================

Fourteen simulated subjects hear a standard tone, or a louder or quieter one, and then a standard.
"""

from skneuro import datasets, stats
from skneuro.decoding import decode_subjects

oddball = datasets.make_oddball(random_state=0)

# %%
# A louder deviant evokes its own slow waves. A quieter one is told apart mostly later, by the
# response to the standard that follows it.

ax = None
for contrast, label in [("iSD1", "Louder"), ("iSD2", "Quieter")]:
    group = stats.cluster_test(decode_subjects(oddball.contrast(contrast)), tail=1, random_state=0)
    ax = group.plot(ax, label=label, onsets=[0, 0.55]).axes[0]

# %%
# Two waves of opposite sign generalise to each other below chance.

results = decode_subjects(oddball.contrast("fSD"), generalize=True)
stats.cluster_test(results, random_state=0).plot(onsets=[0, 0.55])
