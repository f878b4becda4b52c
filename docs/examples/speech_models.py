"""Modulation tuning in wav2vec 2.0 and Whisper
=============================================

Probe two published speech models beside untrained twins. This needs ``transformers``, downloads
about 500 MB, and takes about two minutes.

Both transformers run at 50 frames a second, so **their synchrony is only measured below 25 Hz**.
The brainstem's regions are then not measurable, and are hatched in the figure. A cutoff near 25 Hz
may come from the frame rate. wav2vec 2.0's convolutions slow from 3,200
to 50 frames a second, so they can follow faster rates. Whisper's start at 100. Since frame rates
fall with depth, an untrained model shows a cascade too: wav2vec 2.0 scores 0.19, and its untrained
twin 0.20. For intervals and harder baselines, give the same arguments to ``brain.calibrate``.

.. image:: /images/speech_models.png
"""

import matplotlib.pyplot as plt
import torch
from transformers import AutoFeatureExtractor, AutoModel

from skneuro import brain
from skneuro.probes import ForeignModel, ModulationProbe

torch.manual_seed(0)  # for the untrained twins

# %%
# wav2vec 2.0 takes raw sound at an RMS of 1. The probe finds each layer's axes and frame rate.


def probe_wav2vec(model: torch.nn.Module) -> ModulationProbe:
    """Record the seven convolutions and the twelve transformer layers."""
    layers = ["feature_extractor.conv_layers.*", "encoder.layers.*"]
    return ModulationProbe(model, sfreq=16_000, rms=1.0, layers=layers).fit()


# %%
# Whisper takes a log-mel spectrogram of exactly 30 s, so it must be told how to feed the model, and
# which axis is time.

extractor = AutoFeatureExtractor.from_pretrained("openai/whisper-tiny")


def probe_whisper(model: torch.nn.Module) -> ModulationProbe:
    """Record the encoder's two convolutions and four transformer layers."""
    whisper = ForeignModel(
        model.encoder,
        front_end=lambda sound: extractor(sound, sampling_rate=16_000)["input_features"][0][None],
        input_duration=30,
        time_axis={"conv1": 2, "conv2": 2} | {f"layers.{i}": 1 for i in range(4)},
    )
    layers = ["conv1", "conv2", "layers.*"]
    return ModulationProbe(whisper, sfreq=16_000, rms=0.05, layers=layers).fit()


# %%
# Draw each model's tuning and similarity by layer.

figure, axes = plt.subplots(4, 2, figsize=(13, 13), layout="constrained")
rows = iter(axes)
for name, run in [
    ("facebook/wav2vec2-base-960h", probe_wav2vec),
    ("openai/whisper-tiny", probe_whisper),
]:
    trained = AutoModel.from_pretrained(name)
    for state, model in [
        ("trained", trained),
        ("untrained", AutoModel.from_config(trained.config)),
    ]:
        probe, (left, right) = run(model), next(rows)
        similarity = brain.compare(probe.tuning_)
        print(name, state, similarity, "frame rates:", probe.layers_["frame_rate"].unique())
        probe.tuning_.plot(left)
        left.set_title(f"{name}, {state}")
        similarity.plot(right)
plt.show()
