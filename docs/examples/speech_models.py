"""Modulation tuning in wav2vec 2.0 and Whisper
=============================================

Probe two published speech models beside untrained twins. This needs the extra ``hub``, downloads
about 500 MB, and takes about two minutes.

Both transformers run at 50 frames a second, so **their synchrony is only measured below 25 Hz**.
The brainstem's regions are then not measurable, and are hatched in the figure. A cutoff near 25 Hz
may come from the frame rate. wav2vec 2.0's convolutions slow from 3,200
to 50 frames a second, so they can follow faster rates. Whisper's start at 100. Since frame rates
fall with depth, an untrained model shows a cascade too.
For intervals and harder baselines, give the same model to ``brain.calibrate``.

.. image:: /images/speech_models.png
"""

import matplotlib.pyplot as plt

from skneuro import brain, probes

figure, axes = plt.subplots(4, 2, figsize=(13, 17), layout="constrained")
rows = iter(axes)
for name in ["facebook/wav2vec2-base-960h", "openai/whisper-tiny"]:
    trained = probes.load_hub_model(name)  # with its rate, level, front end and layers
    twin = probes.make_twin(trained, "untrained", random_state=0)
    for state, model in [("trained", trained), ("untrained", twin)]:
        probe, (left, right) = probes.ModulationProbe(model).fit(), next(rows)
        similarity = brain.compare(probe.tuning_)
        print(name, state, similarity, "frame rates:", probe.layers_["frame_rate"].unique())
        probe.tuning_.plot(left)
        left.set_title(f"{name}, {state}")
        similarity.plot(right)
plt.show()
