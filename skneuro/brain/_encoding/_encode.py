"""Score models against real responses, beside baselines and the noise ceiling."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skneuro._seeds import draw_seed
from skneuro._types import Device, Folding, Indices, Layers, PathLike, RandomState, SoundsLike
from skneuro._validation import check_choice, check_count, check_number
from skneuro.brain._brain_data import BrainData, check_data
from skneuro.brain._encoding._cross_validation import CrossValidation, Key, check_groups, make_folds
from skneuro.brain._encoding._estimator import COMBINATIONS, default_lags
from skneuro.brain._encoding._lagged_ridge import check_lags
from skneuro.brain._encoding._result import EncodingResult
from skneuro.brain._jackknife import LIMITS, baseline_table
from skneuro.brain._systems import PERMUTED, System, acoustic_baselines, name_models, record_systems

_ALL = ("all",)
_CEILING_BLOCK = 256  # targets


def encode(
    model_or_models: Any,
    sounds: SoundsLike,
    responses: Any,
    *,
    sfreq: float,
    out_sfreq: float | None = None,
    repeats: bool = False,
    layers: Layers = None,
    cv: Folding = None,
    groups: ArrayLike | None = None,
    scoring: str = "pearson",
    combine: str = "average",
    lags: ArrayLike | None = None,
    n_components: int | None = None,
    baselines: bool = True,
    partition_layers: bool = False,
    confidence: float = 0.95,
    cache: PathLike | None = None,
    random_state: RandomState = 0,
    device: Device = "auto",
    verbose: int = 0,
) -> EncodingResult:
    """Measure how well a model's layers predict a brain's responses to held-out sounds.

    The regression is `BandedRidge`, which chooses layers, lags and penalties for each target inside
    the training folds. Several models are scored alone and together.

    Parameters
    ----------
    model_or_models : a model, a list of models, or a mapping of names to models
        Each is anything that a probe takes, and is not trained. A probe stands for the units that
        it selects. An array of shape (n_sounds, n_units[, n_times]) is taken as one layer.
    sounds : array of shape (n_sounds, n_samples), or list of 1-D arrays
        They are resampled to each model's own rate, and played at the level that they have. Rows
        with the same sound count as its repeats, and stay in one fold.
    responses : array of shape (n_sounds, n_targets) or (n_sounds, [n_repeats,] n_targets, n_times)
        One value per sound, as from fMRI, is predicted from each unit's mean over time; a DataFrame
        names the targets. Time courses span their sounds, and may be a list of arrays of different
        lengths. In Epochs, each sound starts at time 0, and is cut or followed by silence. A repeat
        that is NaN throughout was not recorded.
    sfreq : float
        The sounds' rate in Hz. A module or a function that states no rate is taken to have it too.
    out_sfreq : float or None, default=None
        The rate of time courses in Hz. None means that at which they span the sounds.
    repeats : bool, default=False
        Whether the second axis of `responses` holds repeats. With four axes it always does.
    layers : sequence or None, default=None
        The layers to record in each model. A probe keeps its own, so to give several models
        different ones, pass each as a `probes.UnitRecorder`.
    cv : int, splitter, list of (train, test) or None, default=None
        A number gives shuffled folds of the distinct sounds. None means 5, if there are enough.
    groups : array of shape (n_sounds,) or None, default=None
        Related sounds, such as parts of one recording, which are held out together.
    scoring : {"pearson", "r2"}, default="pearson"
        The correlation, or the coefficient of determination, in each test fold. Time courses are
        laid end to end.
    combine, lags, n_components
        As in `BandedRidge`.
    baselines : bool, default=True
        Also score a cochleagram, `encoders.SpectrotemporalModulation`, and each model with its
        weights permuted. That doubles the time for recording.
    partition_layers : bool, default=False
        Also find the variance that each layer explains and no other does.
    confidence : float, default=0.95
        The coverage of the intervals.
    cache : path-like or None, default=None
        A folder that keeps the activations; see `probes.UnitRecorder`.
    random_state : int, Generator or None, default=0
        Draws the folds, the mixtures of layers and the permuted weights.
    device : str, default="auto"
        Where the models run.
    verbose : int, default=0
        1 shows progress bars.

    Returns
    -------
    result : EncodingResult

    Examples
    --------
    >>> from skneuro import datasets, models
    >>> sounds = datasets.make_sounds(40, random_state=0)  # simulated, as is this voxel
    >>> voxel = [[sound.std()] for sound in sounds.data]
    >>> net = models.load_pretrained("esc10-small")
    >>> result = encode(net, sounds.data, voxel, sfreq=sounds.sfreq)
    >>> result.fold_scores.shape, result.baselines.index.tolist()
    ((5, 1), ['cochleagram', 'modulation', 'permuted'])
    """
    check_choice("scoring", scoring, ("pearson", "r2"))
    check_choice("combine", combine, COMBINATIONS)
    check_number("confidence", confidence, 0, 0.9999)
    models, seed = name_models(model_or_models), draw_seed(random_state, 32)
    data = check_data(sounds, responses, sfreq, out_sfreq, repeats)
    if data.out_sfreq is not None:
        lags = check_lags(default_lags(data.trials, data.out_sfreq) if lags is None else lags)
        check_count("n_components", 1 if n_components is None else n_components)
    elif lags is not None or n_components is not None:
        raise ValueError("lags and n_components are for time courses, but responses has none.")
    codes = check_groups(groups, data)
    folds = make_folds(cv, data, codes, seed)

    simple = acoustic_baselines(data) if baselines else {}
    options: dict[str, Any] = {"seed": seed, "verbose": verbose, "cache": cache, "device": device}
    systems = record_systems(models, data, layers=layers, with_twins=baselines, **options)
    activations, combinations = _combinations(systems, simple, partition_layers)
    regression = CrossValidation(
        data, activations, folds, codes, scoring, combine, lags, n_components, seed
    )
    regression.run(combinations, verbose)
    tables = _Tables(regression, systems, confidence)
    return EncodingResult(
        fold_scores=regression.scores[_ALL].by_fold.astype(float),
        overall=tables.row(_ALL),
        by_model=tables.by_model(),
        by_layer=tables.by_layer(),
        baselines=tables.baselines(),
        ceiling=_ceiling(data, [test for _, test in folds]) ** (2 if scoring == "r2" else 1),
        targets=data.targets,
        all_scores={
            key: scores.by_fold
            for key, scores in regression.scores.items()
            if key[0] in ("model", "layer", "baseline")
        },
        settings={
            "n_sounds": len(data.sounds),
            "sfreq": data.sfreq,
            "out_sfreq": data.out_sfreq,
            "scoring": scoring,
            "combine": combine,
            "lags": lags,
            "n_components": n_components,
            "cv": cv if hasattr(cv, "split") else len(folds),
            "confidence": confidence,
            "random_state": random_state,
        },
    )


def _combinations(
    systems: Mapping[str, System], simple: Mapping[str, System], partition_layers: bool
) -> tuple[list[Any], dict[Key, list[int]]]:
    """List the activations of all layers, and name each set of them that gets a score."""
    activations: list[Any] = []

    def add(system: System) -> list[int]:
        activations.extend(system.layers.values())
        return list(range(len(activations) - len(system.layers), len(activations)))

    sets: dict[Key, list[int]] = {("model", name): add(one) for name, one in systems.items()}
    sets[_ALL] = everything = list(range(len(activations)))
    for name, system in systems.items():
        own = sets["model", name]
        if len(systems) > 1:
            sets["without", name] = [index for index in everything if index not in own]
        for layer, index in zip(system.layers, own, strict=True):
            sets["layer", name, layer] = [index]
            if partition_layers and len(everything) > 1:
                sets["without", name, layer] = [other for other in everything if other != index]
    sets |= {("baseline", name): add(system) for name, system in simple.items()}
    twins = {("twin", name): add(one.twin) for name, one in systems.items() if one.twin}
    if twins:
        sets["baseline", PERMUTED] = [index for own in twins.values() for index in own]
    return activations, sets | twins


def _ceiling(data: BrainData, test_folds: list[Indices]) -> Any:
    if all(len(one) == 1 for one in data.trials):
        return np.full(len(data.targets), np.nan)
    starts = range(0, len(data.targets), _CEILING_BLOCK)
    return np.concatenate(
        [data.ceiling(slice(start, start + _CEILING_BLOCK), test_folds) for start in starts]
    )


class _Tables:
    """The tables that `EncodingResult` describes."""

    def __init__(
        self, regression: CrossValidation, systems: Mapping[str, System], confidence: float
    ) -> None:
        self.estimate, self.keys = regression.estimate, regression.combinations.keys()
        self.scoring, self.systems, self.confidence = regression.scoring, systems, confidence

    def row(self, key: Key, n_tests: int = 1) -> dict[str, float]:
        """Give a score its interval, its chance level, and a p-value with Bonferroni's rule."""
        excess = self.estimate(key, "excess")
        chance = self.estimate(key, "pearson").value - excess.value
        return self.estimate(key, self.scoring).interval(self.confidence, LIMITS[self.scoring]) | {
            "chance": round(chance, 12) if self.scoring == "pearson" else np.nan,
            "p_value": float(np.minimum(1, n_tests * excess.p_value())),
        }

    def by_model(self) -> pd.DataFrame:
        rows = {}
        for name, system in self.systems.items():
            twin = self.estimate(("twin", name), self.scoring).value if system.twin else np.nan
            rows[name] = self.row(("model", name), len(self.systems)) | {
                PERMUTED: twin,
                "r2": self.estimate(("model", name), "r2").value,
                **self._unique(("without", name)),
                "level_db": system.level,
                "looks_ahead": {True: "yes", False: "no", None: "unknown"}[system.looks_ahead],
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")

    def by_layer(self) -> pd.DataFrame:
        layers = [(name, layer) for name, one in self.systems.items() for layer in one.layers]
        rows = [
            {"model": name, "layer": layer}
            | self.row(("layer", name, layer), len(layers))
            | self._unique(("without", name, layer))
            for name, layer in layers
        ]
        return pd.DataFrame(rows)

    def baselines(self) -> pd.DataFrame:
        own = {
            key[1]: self.estimate(key, self.scoring) for key in self.keys if key[0] == "baseline"
        }
        return baseline_table(
            self.estimate(_ALL, self.scoring), own, self.confidence, LIMITS[self.scoring]
        )

    def _unique(self, without: Key) -> dict[str, float]:
        if without not in self.keys:
            return {}
        lost = self.estimate(_ALL, "r2") - self.estimate(without, "r2")
        names = ("unique_r2", "unique_low", "unique_high")
        return dict(zip(names, lost.interval(self.confidence).values(), strict=True))
