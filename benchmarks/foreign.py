"""Time probing wav2vec 2.0 beside its bare forward passes on the same stimuli.

python -m pip install transformers && python benchmarks/foreign.py
"""

import numpy as np
import torch
from _timing import best_times, extra_peak_mb
from transformers import AutoModel

from skneuro.probes import ModulationProbe

NAME = "facebook/wav2vec2-base-960h"
OPTIONS = {
    "sfreq": 16_000,
    "rms": 1.0,
    "layers": ["feature_extractor.conv_layers.*", "encoder.layers.*"],
    "device": "cpu",
}


def main() -> None:
    """Print the ratio, and the peak memory for few and for many stimuli."""
    model = AutoModel.from_pretrained(NAME).eval()
    probe = ModulationProbe(model, **OPTIONS).fit()
    trials = probe.resolve_protocol().trials(probe.subject_, probe.subject_.warmup, 0)
    sounds = [torch.tensor(np.concatenate(list(t.stimulus(16_000, 1.0))))[None] for t in trials]

    @torch.no_grad()
    def bare() -> None:
        for sound in sounds:
            model(sound)

    ours, theirs = best_times(probe.fit, bare)
    print(f"quick protocol: {ours:.2f} s; bare passes: {theirs:.2f} s; {ours / theirs:.2f} times")
    setup = (
        "from transformers import AutoModel; from skneuro.probes import ModulationProbe\n"
        f"model = AutoModel.from_pretrained({NAME!r}); sum(p.sum() for p in model.parameters())"
    )
    for n in (3, 30):
        peak = extra_peak_mb(
            setup, f"ModulationProbe(model, rates=[4], n_carriers={n}, **{OPTIONS}).fit()"
        )
        print(f"{2 * n} stimuli: peak memory +{peak:.0f} MB")


if __name__ == "__main__":
    main()
