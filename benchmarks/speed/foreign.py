"""Probing wav2vec 2.0, beside its bare forward passes on the same stimuli."""

import numpy as np
import torch

from benchmarks.speed.timing import Job, Table
from skneuro.probes import ModulationProbe

table = Table("Other people's models")
LAYERS = ["feature_extractor.conv_layers.*", "encoder.layers.*"]


@table.add(
    "Probe 19 layers of wav2vec 2.0",
    "`ModulationProbe`",
    "{} x 32 rates",
    (1, 10),
    peer="bare passes",
    ratios=(0.87, 0.87),  # at most 1.15 times their cost
)
def _(n_carriers: int) -> Job:
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/wav2vec2-base-960h").eval()
    options = {"sfreq": 16_000, "rms": 1.0, "layers": LAYERS, "device": "cpu"}
    preparation = ModulationProbe(model, rates=[4], **options).fit().preparation_
    probe = ModulationProbe(model, n_carriers=n_carriers, **options)
    trials = probe.resolve_protocol().trials(preparation, preparation.warmup, 0)
    sounds = [np.concatenate(list(trial.stimulus(16_000, 1.0))) for trial in trials]

    @torch.no_grad()
    def bare_passes() -> None:
        for sound in sounds[::n_carriers]:
            model(torch.from_numpy(sound)[None])

    return Job(probe.fit, [bare_passes], 1 / n_carriers)
