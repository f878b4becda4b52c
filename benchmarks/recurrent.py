"""Time the RNN, the cochleagram and sample entropy beside their usual alternatives.

python -m pip install antropy && python benchmarks/recurrent.py
"""

from functools import partial

import antropy
import numpy as np
import torch
from _timing import best_times, extra_peak_mb, report
from scipy import signal

from skneuro import datasets, metrics
from skneuro.encoders import STFTCochleagram
from skneuro.models import RecurrentRegressor

N_EPOCHS = 8


def bare_loop(X: np.ndarray, y: np.ndarray) -> None:
    """Train torch's own cells, with the paper's sizes, optimiser and batches."""
    hidden = torch.nn.RNN(X.shape[1], 64, num_layers=4, nonlinearity="relu")
    output = torch.nn.RNN(64, 1)
    optimizer = torch.optim.Adam([*hidden.parameters(), *output.parameters()], betas=(0.9, 0.99))
    inputs = torch.tensor(X).permute(2, 0, 1).contiguous()
    targets = torch.tensor(y.T / y.std()).float()
    for _ in range(N_EPOCHS):
        for rows in torch.randperm(len(X)).split(32):
            optimizer.zero_grad()
            predicted = output(hidden(inputs[:, rows])[0])[0][..., 0]
            torch.nn.functional.mse_loss(predicted, targets[:, rows]).backward()
            optimizer.step()


def scipy_cochleagrams(sounds: np.ndarray, n_at_once: int) -> None:
    """Take the magnitudes and average them in tens."""
    for start in range(0, len(sounds), n_at_once):
        spectra = signal.stft(sounds[start : start + n_at_once], nperseg=200, noverlap=100)[2]
        np.add.reduceat(np.abs(spectra), np.arange(0, spectra.shape[2], 10), axis=2)


def antropy_rows(series: np.ndarray) -> None:
    """Call antropy, which takes one series at a time."""
    for row in series:
        antropy.sample_entropy(row, 2, 0.15 * float(row.std()))


def main() -> None:
    """Print the table."""
    rng, oddball = np.random.default_rng(0), datasets.make_oddball(random_state=0)
    X, y = STFTCochleagram().transform(oddball.sounds), oddball.responses
    net = RecurrentRegressor(recipe="paper", max_epochs=N_EPOCHS, device="cpu", random_state=0)
    distinct = X + 0.01 * rng.random(X.shape, dtype=np.float32)
    for name, inputs in [("five distinct sounds", X), ("800 distinct sounds", distinct)]:
        times = best_times(partial(net.fit, inputs, y), partial(bare_loop, inputs, y), repeats=2)
        report(f"{25 * N_EPOCHS} training steps, {name}", *times, "nn.RNN")

    for n_sounds, n_times in [(100, 110_000), (2, 6_000_000)]:
        sounds = rng.standard_normal((n_sounds, n_times), dtype=np.float32)
        peers = [partial(scipy_cochleagrams, sounds, n) for n in (1, n_sounds)]
        ours, *theirs = best_times(partial(STFTCochleagram().transform, sounds), *peers)
        report(f"STFTCochleagram, {n_sounds} x {n_times}", ours, min(theirs), "SciPy")
    setup = (
        "import numpy as np; from skneuro.encoders import STFTCochleagram\n"
        "X = np.random.default_rng(0).standard_normal((800, 110_000), dtype=np.float32)"
    )
    peak = extra_peak_mb(setup, "STFTCochleagram().transform(X)")
    print(f"STFTCochleagram, 800 x 110000: peak memory {peak:.0f} MB above the input")

    activations = net.activations(X[::160]).reshape(-1, 111).astype(float)
    for name, series in [
        ("1,280 x 111, noise", rng.standard_normal((1280, 111))),
        ("1,280 x 111, hidden units", activations),
        ("20,000, noise", rng.standard_normal((1, 20_000))),
    ]:
        times = best_times(partial(metrics.sample_entropy, series), partial(antropy_rows, series))
        report(f"sample_entropy, {name}", *times, "antropy")


if __name__ == "__main__":
    main()
