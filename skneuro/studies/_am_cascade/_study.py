"""The experiments of Koumura, Terashima and Furukawa (2019), in one call."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skneuro import brain, models
from skneuro._types import Device, Mask, PathLike
from skneuro._validation import check_below_nyquist, check_choice, check_count, check_number
from skneuro.datasets import Sounds
from skneuro.probes import ModulationProbe
from skneuro.studies._am_cascade._jobs import Job, Network, Runner
from skneuro.studies._am_cascade._result import CascadeStudy

CONTROLS = {
    "shuffled-labels": models.ShuffledLabels,
    "shuffled-waveforms": models.ShuffledWaveforms,
    "waveform-following": models.WaveformFollowing,
    "level-only": models.LevelOnly,
}
_CASCADE_COLUMNS = ("cascade", "cascade_low", "cascade_high")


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
        That of the probes.
    n_seeds : int
        How often the main network and each control are trained.
    equal_level : bool
        Bring all sounds to one RMS, so that level is no shortcut to their class. The level-only
        control always keeps the levels.
    field_range : float
        Each random architecture's receptive field is up to this many times shorter than
        `receptive_field`, so that their accuracies differ. 1 gives the paper's search.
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
    n_seeds: int = 3
    equal_level: bool = False
    field_range: float = 1.0


def am_cascade(
    sounds: Sounds,
    *,
    test: Sounds | None = None,
    scale: str = "laptop",
    out: PathLike | None = None,
    reference: brain.Reference | None = None,
    random_state: int = 0,
    n_jobs: int | None = -1,
    device: Device = "auto",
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
        "laptop" trains 45 small networks with the fast recipe. "paper" trains 76 large ones with
        the paper's recipe, early stopping and protocols, and needs GPUs.
    out : path-like or None, default=None
        A folder that gets each network as soon as it is done, and at the end a report with figures
        and tables. Calling again trains only what is missing or has changed, and adds a new results
        folder if the settings differ.
    reference : Reference or None, default=None
        The neurons to compare with. None means `brain.default_reference`.
    random_state : int, default=0
        Seeds the random draws.
    n_jobs : int or None, default=-1
        Networks to train at once. Use 1 on a single GPU.
    device : str, default="auto"
        Where the network runs. "auto" means CUDA if there is one, and otherwise the CPU.
    verbose : int, default=0
        1 shows a progress bar.
    **changes
        Fields of `Scale` to replace, such as ``n_architectures=20``. The dicts ``network`` and
        ``searched`` are merged into the scale's.

    Returns
    -------
    study : CascadeStudy

    References
    ----------
    - Koumura, Terashima and Furukawa (2019). J Neurosci 39:5517.
    """
    if not isinstance(sounds, Sounds) or not isinstance(test, Sounds | None):
        raise TypeError("sounds and test must be Sounds, as the loaders in skneuro.datasets give.")
    check_count("random_state", random_state, minimum=0)
    if not isinstance(reference, brain.Reference | None):
        raise TypeError(f"reference must be a Reference or None; got {type(reference).__name__}.")
    plan, reference = _plan(scale, sounds.sfreq, changes), reference or brain.default_reference()
    check_count("n_architectures", plan.n_architectures, minimum=0, maximum=10_000)
    check_count("n_seeds", plan.n_seeds, maximum=100)
    check_number("field_range", plan.field_range, 1)
    rates = ModulationProbe(None, plan.protocol).resolve_protocol().rates
    check_below_nyquist("The modulation rate", rates, sounds.sfreq)
    sounds, is_test = _split(sounds, test, random_state)
    folder = None if out is None else Path(out) / "networks"
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    runner = Runner(sounds, is_test, folder, n_jobs, verbose)

    main = models.DilatedConvClassifier(sounds.sfreq, random_state=random_state, device=device)
    main.set_params(**plan.network)

    search, grid = _searches(main, plan, random_state)
    networks = {}
    if main.early_stopping:  # the controls and the snapshots need the number of steps first
        stopping = Job(main, "quick", equal_level=plan.equal_level)
        networks = runner.run({"stopping": stopping} | search | grid)
        main = clone(main).set_params(
            early_stopping=False, train_split=None, max_steps=networks["stopping"].model.n_steps_
        )
    conditions = _conditions(main, plan, reference, random_state)
    jobs = {name: job for seeds in conditions.values() for name, job in seeds.items()}
    networks |= runner.run(
        {name: job for name, job in (jobs | search | grid).items() if name not in networks}
    )
    by_condition = {
        condition.replace("-", " "): [networks[name] for name in seeds]
        for condition, seeds in conditions.items()
    }
    chance = 1 / len(networks["original"].model.classes_)
    study = CascadeStudy(
        networks=by_condition,
        search=_summarize([networks[name] for name in search], reference, chance),
        depth=_summarize([networks[name] for name in grid], reference, chance),
        reference=reference,
        settings={
            "scale": scale,
            **vars(plan),
            "device": str(device),
            "n_train": int((~is_test).sum()),
            "n_test": int(is_test.sum()),
            "random_state": random_state,
            "key": runner.key(plan, random_state, reference),
        },
    )
    if out is not None and not (study.folder(out) / "report.html").exists():
        study.results().save(study.folder(out))
    return study


def _conditions(
    main: models.DilatedConvClassifier, plan: Scale, reference: brain.Reference, first_seed: int
) -> dict[str, dict[str, Job]]:
    """List the named jobs of the original and of each control, one for each seed."""
    every = max(1, main.resolve_recipe().max_steps // check_count("n_snapshots", plan.n_snapshots))
    conditions: dict[str, dict[str, Job]] = {name: {} for name in ("original", *CONTROLS)}
    for index in range(plan.n_seeds):
        net = clone(main).set_params(random_state=first_seed + index)
        suffix = f"-seed-{index + 1}" if index else ""
        conditions["original"][f"original{suffix}"] = Job(
            net, plan.protocol, every, reference, plan.equal_level
        )
        for name, control in CONTROLS.items():
            equal_level = plan.equal_level and control is not models.LevelOnly
            conditions[name][name + suffix] = Job(
                control(net), plan.protocol, equal_level=equal_level
            )
    return conditions


def _searches(
    main: models.DilatedConvClassifier, plan: Scale, seed: int
) -> tuple[dict[str, Job], dict[str, Job]]:
    """List the named jobs of the random architectures, and of the grid of depths and widths."""

    def job(n_layers: int, field: int, key: list[int], **params: Any) -> Job:
        (layers,) = models.sample_architectures(
            1, n_layers=n_layers, receptive_field=field, random_state=key
        )
        model = clone(main).set_params(**plan.searched | params, architecture=layers)
        return Job(model, plan.protocol, equal_level=plan.equal_level)

    # Each draw depends only on its own network, so a larger search reuses a smaller one.
    search = {}
    for index in range(plan.n_architectures):
        shortening = plan.field_range ** np.random.default_rng([seed, 0, index, 1]).random()
        field = max(round(plan.receptive_field / shortening), plan.n_layers + 1)
        search[f"search-{index + 1}"] = job(plan.n_layers, field, [seed, 0, index])
    grid = {
        f"depth-{depth}-width-{width}": job(
            depth, plan.receptive_field, [seed, depth], n_units=width
        )
        for depth in plan.depths
        for width in plan.widths
    }
    return search, grid


def _summarize(
    networks: list[Network], reference: brain.Reference, chance: float
) -> brain.ArchitectureSearch:
    rows = []
    for network in networks:
        layers, n_units = network.model.resolve_architecture()
        row: dict[str, Any] = {"architecture": layers, "n_layers": len(layers), "n_units": n_units}
        row |= {"accuracy": network.accuracy, "cascade": np.nan}
        if min(row["n_layers"], len(reference.regions)) > 1:
            test = brain.cascade_test(
                network.tuning, reference, n_resamples=200, n_permutations=1, random_state=0
            )
            row |= dict(zip(_CASCADE_COLUMNS, (test.cascade, *test.interval), strict=True))
        rows.append(row)
    columns = ["architecture", "n_layers", "n_units", "accuracy", *_CASCADE_COLUMNS]
    return brain.ArchitectureSearch(pd.DataFrame(rows, columns=columns), chance)


def _plan(scale: str, sfreq: float, changes: dict[str, Any]) -> Scale:
    if check_choice("scale", scale, ("laptop", "paper")) == "laptop":
        plan = Scale(
            network={},
            searched={"n_units": 24, "max_steps": 600},
            n_architectures=24,
            n_layers=10,
            receptive_field=2048,
            depths=(2, 6, 10),
            widths=(16, 32),
            n_snapshots=12,
            protocol="quick",
            equal_level=True,
            field_range=32.0,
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
            network=network,
            searched={},
            n_architectures=39,
            n_layers=n_layers,
            receptive_field=field,
            depths=tuple(range(1, 14, 2)),
            widths=(32, 64, 128),
            n_snapshots=100,
            protocol="paper",
        )
    if unknown := set(changes) - set(vars(plan)):
        raise TypeError(
            f"am_cascade got {sorted(unknown)}; a scale has the fields {list(vars(plan))}."
        )
    merged = {
        key: getattr(plan, key) | changes[key] for key in ("network", "searched") if key in changes
    }
    return replace(plan, **changes | merged)


def _split(sounds: Sounds, test: Sounds | None, seed: int) -> tuple[Sounds, Mask]:
    """Return all sounds together, and mark those of the test set."""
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


def hold_out(sounds: Sounds, seed: int) -> Mask:
    """Mark the last fold, or without folds a fifth of the groups."""
    if sounds.folds is not None and len(np.unique(sounds.folds)) > 1:
        return sounds.folds == sounds.folds.max()
    return models.hold_out_sounds(
        sounds.data, sounds.target, sounds.groups, sfreq=sounds.sfreq, random_state=seed
    )
