"""The RNN from sound to response, and its tools, beside their usual alternatives."""

from functools import partial

import numpy as np
import torch
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from benchmarks.speed.sounds import scipy_cochleagrams
from benchmarks.speed.timing import Job, Table
from skneuro import datasets, metrics, models, probes
from skneuro.encoders import STFTCochleagram

table = Table("Evoked responses")
CELLS = {
    "rnn": partial(torch.nn.RNN, nonlinearity="relu"),
    "gru": torch.nn.GRU,
    "lstm": torch.nn.LSTM,
}


def bare_epoch(X: np.ndarray, y: np.ndarray, cell: str = "rnn") -> None:
    """Train torch's own cells, with the paper's sizes, optimiser and batches."""
    hidden, output = CELLS[cell](X.shape[1], 64, num_layers=4), torch.nn.RNN(64, 1)
    optimizer = torch.optim.Adam([*hidden.parameters(), *output.parameters()], betas=(0.9, 0.99))
    inputs = torch.tensor(X).permute(2, 0, 1).contiguous()
    targets = torch.tensor(y.T / y.std()).float()
    for rows in torch.randperm(len(X)).split(32):
        optimizer.zero_grad()
        predicted = output(hidden(inputs[:, rows])[0])[0][..., 0]
        torch.nn.functional.mse_loss(predicted, targets[:, rows]).backward()
        optimizer.step()


def simulate(distinct: bool) -> tuple[np.ndarray, np.ndarray]:
    """Give 800 cochleagrams and responses."""
    oddball = datasets.make_oddball(random_state=0)
    X = STFTCochleagram().transform(oddball.sounds)
    jitter = 0.01 * np.random.default_rng(0).random(X.shape, dtype=np.float32)
    return X + distinct * jitter, oddball.responses


def paper_net(n_epochs: int, cell: str = "rnn") -> models.RecurrentRegressor:
    """Give the paper's network, which takes 25 steps an epoch."""
    options = {"recipe": "paper", "device": "cpu", "random_state": 0}
    return models.RecurrentRegressor(cell=cell, max_epochs=n_epochs, **options)


def training(cell: str, distinct: bool, n_epochs: int) -> Job:
    """Fit from scratch. The peer takes one epoch."""
    X, y = simulate(distinct)
    peer = partial(bare_epoch, X, y, cell)
    return Job(partial(paper_net(n_epochs, cell).fit, X, y), [peer], 1 / n_epochs)


for cell, distinct, sizes in [
    ("rnn", False, (8, 80)),
    ("rnn", True, (2, 20)),
    ("gru", False, (1, 10)),
    ("lstm", False, (1, 10)),
]:
    work = f"Train {cell.upper()}, {800 if distinct else 5} distinct sounds"
    table.add(work, "estimator", "{} epochs", sizes, peer=f"nn.{cell.upper()}")(
        partial(training, cell, distinct)
    )


@table.add("Predict, distinct sounds", "estimator", "{} x 101 x 111", (400, 4000), peer="nn.RNN")
def _(n_sounds: int) -> Job:
    X, y = simulate(True)
    net = paper_net(1).fit(X, y)
    X = X[:1] + 0.01 * np.random.default_rng(1).random((n_sounds, *X.shape[1:]), dtype=np.float32)
    hidden, output = CELLS["rnn"](X.shape[1], 64, num_layers=4), torch.nn.RNN(64, 1)

    @torch.inference_mode()
    def peer(batch_size: int) -> None:
        for batch in torch.from_numpy(X).split(batch_size):
            output(hidden(batch.permute(2, 0, 1))[0])

    return Job(partial(net.predict, X), [partial(peer, 100), partial(peer, 400)])


@table.add("Encode and train", "`Pipeline`", "800 trials, {} epochs", (8, 80), peer="SciPy, nn.RNN")
def _(n_epochs: int) -> Job:
    oddball, (X, y) = datasets.make_oddball(random_state=0), simulate(False)
    pipeline = make_pipeline(STFTCochleagram(), paper_net(n_epochs))
    share = np.array(oddball.sounds[: 800 // n_epochs])
    return Job(
        partial(pipeline.fit, oddball.sounds, y),
        [lambda: (scipy_cochleagrams(share, 1), bare_epoch(X, y))],
        1 / n_epochs,
    )


def search(n_jobs: int | None, n_epochs: int) -> Job:
    """Try two rates on two folds: four fits on half of the trials."""
    X, y = simulate(False)
    grid = GridSearchCV(paper_net(n_epochs), {"lr": [1e-3, 3e-3]}, cv=2, refit=False, n_jobs=n_jobs)
    return Job(partial(grid.fit, X, y), [partial(bare_epoch, X, y)], 1 / (2 * n_epochs))


for n_jobs in (None, 2):
    table.add("Tune lr", f"grid, `n_jobs={n_jobs}`", "{} epochs", (4, 40), peer="nn.RNN")(
        partial(search, n_jobs)
    )


@table.add("Classify hidden units", "`LatencyProbe`", "4 x {} units", (25, 250))
def _(n_units: int) -> Job:
    oddball = datasets.make_oddball(2, random_state=0)
    erp = make_pipeline(STFTCochleagram(), models.RecurrentRegressor(4, n_units, max_steps=5))
    probe = probes.LatencyProbe(erp.fit(oddball.sounds, oddball.responses), oddball.conditions)
    return Job(lambda: probe.fit().tuning_.to_frame())


def entropy(n_series: int, n_times: int) -> Job:
    """Measure noise. antropy takes one series at a time."""
    import antropy

    series = np.random.default_rng(0).standard_normal((n_series, n_times))
    return Job(
        partial(metrics.sample_entropy, series),
        [lambda: [antropy.sample_entropy(row, 2, 0.15 * float(row.std())) for row in series]],
    )


add = partial(table.add, "Sample entropy", "function", peer="antropy")
add("{} x 111", (1280, 12800))(partial(entropy, n_times=111))
add("1 x {}", (20_000, 200_000))(partial(entropy, 1))


@table.add(
    "Linear model, 10 penalties x 5 folds",
    "`TRFRegressor`",
    "{} sounds x 1000 steps, 34 bands x 40 lags, 119 channels",
    (5, 15),
    peer="mTRFpy",
)
def _(n_sounds: int) -> Job:
    from mtrf.model import TRF

    rng, alphas = np.random.default_rng(0), np.geomspace(1, 1e6, 10)
    X, y = rng.random((n_sounds, 34, 1000)), rng.standard_normal((n_sounds, 119, 1000))
    peer = partial(TRF().train, list(X.mT), list(y.mT), 200, 0, 0.195, alphas, k=5, verbose=False)
    return Job(partial(models.TRFRegressor(200, 0, 0.195, alphas).fit, X, y), [peer])
