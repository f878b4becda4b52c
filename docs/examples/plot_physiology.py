"""Physiology on the pretrained network
====================================

Record every unit of ``esc10-deep`` as one would a neuron. The network was trained on ESC-10
(Piczak, 2015; CC BY 3.0).
"""

from skneuro import brain, models, probes

net = models.load_pretrained("esc10-deep")

# %%
# Tuning to amplitude modulation slows from layer to layer, as it does along the auditory pathway.

tuning = probes.ModulationProbe(net).fit().tuning_
brain.plot_distributions(tuning)

# %%
# Is that more like the pathway than systems that learned nothing?

brain.calibrate(net, n_seeds=3).plot()

# %%
# Integration windows lengthen.

probes.IntegrationProbe(net).fit().tuning_.plot()

# %%
# Ripples show the joint tuning to spectral and temporal modulation.

probes.RippleProbe(net).fit().tuning_.plot()

# %%
# Does a network that was only trained to recognise sounds respond more to a rare tone?

probes.OddballProbe(net).fit().tuning_.plot()

# %%
# The least modulation depth that an observer of each layer can detect.

probes.DetectionProbe(net, n_trials=16).fit().tuning_.plot()
