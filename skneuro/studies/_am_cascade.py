"""The experiments of Koumura, Terashima and Furukawa (2019), in one call."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from skneuro import brain, models
from skneuro._validation import check_below_nyquist, check_choice, check_count
from skneuro.brain._compare import check_reference
from skneuro.brain._search import shape_row
from skneuro.datasets import Sounds
from skneuro.models._inner_split import split_for_validation
from skneuro.models._labelled_sounds import LabelledSounds
from skneuro.probes import ModulationProbe
from skneuro.studies._am_cascade_result import CascadeStudy
from skneuro.studies._network_jobs import Job, Runner

CONTROLS = {
    "shuffled-labels": models.ShuffledLabels,
    "shuffled-waveforms": models.ShuffledWaveforms,
    "waveform-following": models.WaveformFollowing,
}


@dataclass(frozen=True)
class Scale:
    """How much the study does.

    Attributes
    ----------
    network : dict
        Parameters of the main `DilatedConvClassifier`, which the controls share.
    searched : dict
        What differs for the networks of the two searches.
    n_architectures, n_layers, receptive_field : int
        The random architectures; see `models.sample_architectures`.
    depths, widths : tuples of int
        One more random architecture is trained for each pair.
    n_snapshots : int
        About how often the main network is probed while it trains.
    protocol : {"quick", "paper"}
    """

    network: dict[str, Any]
    searched: dict[str, Any]
    n_architectures: int
    n_layers: int
    receptive_field: int
    depths: tuple[int, ...]
    widths: tuple[int, ...]
    n_snapshots: int
    protocol: str


def am_cascade(
    sounds: Sounds,
    *,
    test: Sounds | None = None,
    scale: str = "laptop",
    out: str | os.PathLike[str] | None = None,
    reference: brain.Reference | None = None,
    random_state: int = 0,
    n_jobs: int | None = -1,
    device: Any = "auto",
    verbose: int = 0,
    **changes: Any,
) -> CascadeStudy:
    """Train a network and its controls, search architectures, and compare all with the pathway.

    The test sounds are only scored: nothing is chosen by them.

    Parameters
    ----------
    sounds : Sounds
        With a label per sound or per frame. 16 kHz suits the laptop scale.
    test : Sounds or None, default=None
        None means the last fold of `sounds`, or without folds a fifth of its groups.
    scale : {"laptop", "paper"}, default="laptop"
        "laptop" trains 18 small networks with the fast recipe. "paper" trains 65 large ones with
        the paper's recipe, early stopping and protocols, and needs GPUs.
    out : path-like or None, default=None
        A folder that gets each network as soon as it is done, and at the end a report with figures
        and tables. Calling again trains only what is missing or has changed, and adds a new results
        folder if the settings differ.
    reference : Reference or None, default=None
    random_state : int, default=0
    n_jobs : int or None, default=-1
        Networks to train at once. Use 1 on a single GPU.
    device : str, default="auto"
    verbose : int, default=0
        1 shows a progress bar.
    **changes
        Fields of `Scale` to replace, such as ``n_architectures=20``. The dicts ``network`` and
        ``searched`` are merged into the scale's.

    Returns
    -------
    study : CascadeStudy
    """
    if not isinstance(sounds, Sounds) or not isinstance(test, Sounds | None):
        raise TypeError("sounds and test must be Sounds, as the loaders in skneuro.datasets give.")
    check_count("random_state", random_state, minimum=0)
    plan, reference = _plan(scale, sounds.sfreq, changes), check_reference(reference)
    check_count("n_architectures", plan.n_architectures, minimum=0, maximum=10_000)
    rates = ModulationProbe(None, plan.protocol).resolve_protocol().rates
    check_below_nyquist("The modulation rate", rates, sounds.sfreq)
    sounds, is_test = _split(sounds, test, random_state)
    folder = None if out is None else Path(out) / "networks"
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    runner = Runner(sounds, is_test, folder, n_jobs, verbose)

    main = models.DilatedConvClassifier(sounds.sfreq, random_state=random_state, device=device)
    main.set_params(**plan.network)

    def searched(n_layers: int, seed: list[int], **params: Any) -> Job:
        (layers,) = models.sample_architectures(
            1, n_layers=n_layers, receptive_field=plan.receptive_field, random_state=seed
        )
        model = clone(main).set_params(**plan.searched | params, architecture=layers)
        return Job(model, plan.protocol)

    # Each seed depends only on its own network, so a larger search reuses a smaller one.
    search = {
        f"search-{i + 1}": searched(plan.n_layers, [random_state, 0, i])
        for i in range(plan.n_architectures)
    }
    grid = {
        f"depth-{depth}-width-{width}": searched(depth, [random_state, depth], n_units=width)
        for depth in plan.depths
        for width in plan.widths
    }
    networks = {}
    if main.early_stopping:  # the controls and the snapshots need the number of steps first
        networks = runner.run({"stopping": Job(main, "quick")} | search | grid)
        main = clone(main).set_params(
            early_stopping=False, train_split=None, max_steps=networks["stopping"].model.n_steps_
        )
    every = max(1, main._optimization().max_steps // check_count("n_snapshots", plan.n_snapshots))
    jobs = {"original": Job(main, plan.protocol, every, reference)}
    jobs |= {name: Job(control(main), plan.protocol) for name, control in CONTROLS.items()}
    networks |= runner.run(
        {name: job for name, job in (jobs | search | grid).items() if name not in networks}
    )

    def summary(names: Any) -> brain.ArchitectureSearch:
        rows = [
            shape_row(network.model.architecture, network.model.n_units)
            | {
                "accuracy": network.accuracy,
                "cascade": brain.compare(network.tuning, reference).cascade,
            }
            for network in map(networks.get, names)
            if network is not None
        ]
        return brain.ArchitectureSearch(
            pd.DataFrame(
                rows, columns=["architecture", "n_layers", "n_units", "accuracy", "cascade"]
            )
        )

    study = CascadeStudy(
        original=networks["original"],
        controls={name.replace("-", " "): networks[name] for name in CONTROLS},
        search=summary(search),
        depth=summary(grid),
        reference=reference,
        settings={
            "scale": scale,
            **vars(plan),
            "n_train": int((~is_test).sum()),
            "n_test": int(is_test.sum()),
            "random_state": random_state,
            "key": runner.key(plan, random_state, reference),
        },
    )
    if out is not None and not (study.folder(out) / "report.html").exists():
        study.results().save(study.folder(out))
    return study


def _plan(scale: str, sfreq: float, changes: dict[str, Any]) -> Scale:
    if check_choice("scale", scale, ("laptop", "paper")) == "laptop":
        plan = Scale(
            {}, {"n_units": 24, "max_steps": 600}, 8, 10, 2048, (2, 6, 10), (16, 32), 12, "quick"
        )
    else:
        preset, n_layers, n_units, field = (
            ("natural", 13, 128, 8192) if sfreq > 24_000 else ("speech", 12, 64, 4096)
        )
        network = {
            "architecture": preset,
            "n_units": n_units,
            "recipe": "paper",
            "early_stopping": True,
            "max_steps": 100_000,
        }
        plan = Scale(
            network, {}, 39, n_layers, field, tuple(range(1, 14, 2)), (32, 64, 128), 100, "paper"
        )
    if unknown := set(changes) - set(vars(plan)):
        raise TypeError(
            f"am_cascade got {sorted(unknown)}; a scale has the fields {list(vars(plan))}."
        )
    merged = {
        key: getattr(plan, key) | changes[key] for key in ("network", "searched") if key in changes
    }
    return replace(plan, **changes | merged)


def _split(sounds: Sounds, test: Sounds | None, seed: int) -> tuple[Sounds, NDArray[np.bool_]]:
    """Give all sounds together, and mark those of the test set."""
    if test is not None:
        if test.sfreq != sounds.sfreq:
            raise ValueError(
                f"sounds are at {sounds.sfreq:g} Hz, but test is at {test.sfreq:g} Hz."
            )
        target = [*sounds.target, *test.target]
        both = Sounds(
            [*sounds.data, *test.data],
            target if isinstance(sounds.target, list) else np.array(target),
            sounds.sfreq,
            np.concatenate([sounds.groups, test.groups]),
        )
        return both, np.arange(len(both)) >= len(sounds)
    return sounds, hold_out(sounds, seed)


def hold_out(sounds: Sounds, seed: int) -> NDArray[np.bool_]:
    """Mark the last fold, or without folds a fifth of the groups."""
    if sounds.folds is not None and len(np.unique(sounds.folds)) > 1:
        return sounds.folds == sounds.folds.max()
    members = LabelledSounds.build(sounds.data, sounds.target, sounds.sfreq, "auto").counts > 0
    return np.isin(
        np.arange(len(sounds)), split_for_validation(0.2, members, sounds.groups, seed)[1]
    )
