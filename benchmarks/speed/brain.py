"""Scoring models against a brain, beside the usual ways to do it."""

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from benchmarks.speed.timing import Job, Table
from skneuro import brain, metrics, probes

table = Table("Models against brains")
N_SOUNDS, N_LAYERS, N_UNITS = 165, 13, 768
ALPHAS = np.geomspace(1, 1e7, 10)


@table.add(
    "Regress 13 layers of 768 units on 165 sounds, in 5 folds",
    "`brain.encode`",
    "{} targets",
    (100, 10_000, 30_000),
    peer="`RidgeCV` or himalaya, layer by layer",
)
def _(n_targets: int) -> Job:
    from himalaya.kernel_ridge import KernelRidgeCV

    rng = np.random.default_rng(0)
    layers = rng.standard_normal((N_LAYERS, N_SOUNDS, N_UNITS), dtype=np.float32)
    y = rng.standard_normal((N_SOUNDS, n_targets), dtype=np.float32)
    y += layers[5, :, :20] @ rng.standard_normal((20, n_targets), dtype=np.float32)
    # Each sound starts with its own number, under which the model looks its activations up.
    sounds = rng.normal(0, 0.1, (N_SOUNDS, 800)).astype(np.float32)
    rows = {sound[0]: row for row, sound in enumerate(sounds)}

    def model(batch: np.ndarray) -> list[np.ndarray]:
        return list(layers[:, rows.get(batch[0, 0], 0)])

    def by_layer(ridge: RidgeCV) -> None:
        for X in layers[:1]:
            for train, test in KFold().split(X):
                Z = StandardScaler().fit(X[train]).transform(X)
                metrics.correlate(ridge.fit(Z[train], y[train]).predict(Z[test]).T, y[test].T)

    peers = [RidgeCV(ALPHAS, alpha_per_target=True), KernelRidgeCV(ALPHAS, fit_intercept=True)]
    return Job(
        lambda: brain.encode(model, sounds, y, sfreq=8000, baselines=False),
        [lambda ridge=ridge: by_layer(ridge) for ridge in peers],
        1 / N_LAYERS,
    )


def recording(name: str, n_sounds: int) -> Job:
    """Average each layer over the frames of the sound, beside batches of 1, 4 and 16."""
    import transformers

    sounds = np.random.default_rng(0).normal(0, 0.05, (n_sounds, 32_000)).astype(np.float32)
    extractor, hub = (
        transformers.AutoFeatureExtractor.from_pretrained(name),
        probes.load_hub_model(name),
    )
    recorder = probes.UnitRecorder(hub, device="cpu").fit()

    @torch.inference_mode()
    def loop(size: int) -> None:
        for start in range(0, n_sounds, size):
            batch = list(sounds[start : start + size])
            inputs = extractor(batch, sampling_rate=16_000, return_tensors="pt")
            states = hub.model(**inputs, output_hidden_states=True).hidden_states
            torch.cat([state[:, :100].mean(dim=1) for state in states], dim=1)

    return Job(lambda: recorder.transform(sounds), [lambda n=n: loop(n) for n in (1, 4, 16)])


for name in ("facebook/wav2vec2-base-960h", "openai/whisper-tiny"):
    table.add(f"Record {name}", "`UnitRecorder`", "{} sounds of 2 s", (16,), peer="a batched loop")(
        lambda n_sounds, name=name: recording(name, n_sounds)
    )
