"""Time probing wav2vec 2.0 beside its bare forward passes on the same stimuli.

python -m pip install transformers && python benchmarks/foreign.py
"""

from functools import partial

import numpy as np
import torch
from _timing import best_times, extra_peak_mb
from transformers import AutoModel

from skneuro.probes import ModulationProbe, UnitRecorder

NAME = "facebook/wav2vec2-base-960h"
OPTIONS = {
    "sfreq": 16_000,
    "rms": 1.0,
    "layers": ["feature_extractor.conv_layers.*", "encoder.layers.*"],
    "device": "cpu",
}


@torch.no_grad()
def bare_passes(model: torch.nn.Module, sounds: list[np.ndarray]) -> None:
    """Run the model on each sound, and keep nothing."""
    for sound in sounds:
        model(torch.from_numpy(sound)[None])


def main() -> None:
    """Print the ratio, and the peak memory for few and for many stimuli."""
    model = AutoModel.from_pretrained(NAME).eval()
    (survey,) = best_times(UnitRecorder(model, **OPTIONS).fit)
    print(f"finding the layers' frame rates and delays, once per fit: {survey:.2f} s")
    for n_carriers, repeats in [(1, 3), (6, 1)]:
        probe = ModulationProbe(model, n_carriers=n_carriers, **OPTIONS).fit()
        trials = probe.resolve_protocol().trials(probe.subject_, probe.subject_.warmup, 0)
        sounds = [np.concatenate(list(trial.stimulus(16_000, 1.0))) for trial in trials]
        ours, bare = best_times(probe.fit, partial(bare_passes, model, sounds), repeats=repeats)
        print(f"{len(sounds)} stimuli: {ours:.2f} s; bare: {bare:.2f} s; {ours / bare:.2f} times")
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
