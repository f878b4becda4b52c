"""Probing wav2vec 2.0, beside its bare forward passes on the same stimuli."""

import torch

from benchmarks.speed.physiology import stimuli_of
from benchmarks.speed.timing import Job, Table
from skneuro.probes import ModulationProbe, load_hub_model

table = Table("Other people's models")


@table.add(
    "Probe 19 layers of wav2vec 2.0",
    "`ModulationProbe`",
    "{} x 32 rates",
    (1,),
    peer="bare passes",
)
def _(n_carriers: int) -> Job:
    hub = load_hub_model("facebook/wav2vec2-base-960h")
    model, probe = hub.model, ModulationProbe(hub, n_carriers=n_carriers, device="cpu")
    sounds = stimuli_of(ModulationProbe(hub, device="cpu"))

    @torch.no_grad()
    def bare_passes() -> None:
        for sound in sounds:
            model(torch.from_numpy(sound)[None])

    return Job(probe.fit, [bare_passes], 1 / n_carriers)
