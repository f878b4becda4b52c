"""Time deepSTRF's StateNet GRU to its own best score on ferret A1, and our network to that score.

    python -m pip install --no-deps deepstrf einops mambapy torchaudio
    python benchmarks/statenet.py FOLDER

FOLDER is as for ferret_a1.py. deepSTRF is GPL, and is installed for this benchmark alone. Both
train on sounds 0 to 13, and are scored on 14 to 16. StateNet has the size of its published
checkpoint, its own mel spectrogram, and its Fitter's optimiser, with one sound in a batch. Its time
leaves out the spectrogram and all scoring, and ours includes the cochleagram.
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.ndimage import convolve1d

from skneuro import datasets, metrics, models

RATE, N_TRAIN, N_EPOCHS = 200, 14, 80  # the last as for the published checkpoint


def score(y: np.ndarray, predictions: Any) -> float:
    """Return CCnorm on the held-out sounds laid end to end, as a mean over units."""
    repeats, predicted = (np.concatenate(part, axis=-1) for part in (y[N_TRAIN:], predictions))
    return float(np.nanmean(metrics.normalized_correlation(repeats, predicted)))


def train_statenet(sounds: list[np.ndarray], sfreq: float, y: np.ndarray) -> list[Any]:
    """Return the seconds of training so far, and the score, after each epoch."""
    from deepSTRF.models.audio import StateNet
    from deepSTRF.models.wav2spec import CausalMelSpectrogram
    from deepSTRF.training import Fitter

    torch.manual_seed(0)
    mel = CausalMelSpectrogram(int(sfreq))
    X = mel(torch.tensor(np.array([s[: y.shape[-1] * mel.hop] for s in sounds]))[:, None])
    X = (X - X[:N_TRAIN].mean()) / X[:N_TRAIN].std()
    means = torch.tensor(y.mean(axis=1))[:, :, None]
    trials = [{"stims": X[i], "responses": means[i]} for i in range(N_TRAIN)]
    loader = torch.utils.data.DataLoader(trials, batch_size=1, shuffle=True)
    net = StateNet(out_neurons=y.shape[2])
    fitter, seconds, history = Fitter(net, loader, loader, track_train_metrics=False), 0.0, []
    for _ in range(N_EPOCHS):
        start = time.perf_counter()
        fitter._train_one_epoch()
        seconds += time.perf_counter() - start
        with torch.no_grad():
            history.append((seconds, score(y, net.eval()(X[N_TRAIN:])[:, :, 0].numpy())))
    return history


def main(folder: Path) -> None:
    """Print both times and their ratio."""
    sounds, sfreq, counts, _ = datasets.load_responses(folder / "sounds", folder / "responses.npz")
    y = convolve1d(np.float32(counts), [0.25, 0.5, 0.25], mode="constant")
    history = train_statenet(sounds, sfreq, y)
    theirs, best = max(history, key=lambda epoch: epoch[1])
    nearly = next(seconds for seconds, value in history if value >= best - 0.005)
    print(f"StateNet: {best:.3f} after {theirs:.1f} s, and within 0.005 of it after {nearly:.1f} s")
    for n_steps in (25, 50, 75, 100, 150, 200, 300, 500, 1000):
        model = models.make_response_model(
            sfreq, RATE, quick=True, max_steps=n_steps, random_state=0
        )
        start = time.perf_counter()
        model.fit(sounds[:N_TRAIN], y[:N_TRAIN])
        ours, reached = time.perf_counter() - start, score(y, model.predict(sounds[N_TRAIN:]))
        print(f"skneuro, {n_steps} steps: {reached:.3f} after {ours:.2f} s")
        if reached >= best:
            print(f"Ratio: {theirs / ours:.0f}, or {nearly / ours:.0f} to within 0.005")
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]))
