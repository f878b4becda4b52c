"""Compare the dissimilarities between sounds in a model's layers with those in a brain."""

from typing import Any

import numpy as np
import pandas as pd

from skneuro._extras import import_extra
from skneuro._seeds import draw_seed
from skneuro._types import Device, Floats, Layers, PathLike, RandomState
from skneuro._validation import MAX_PERMUTATIONS, check_choice, check_count, check_number
from skneuro.brain._jackknife import LIMITS, Estimate, baseline_table
from skneuro.brain._rsa import _inference
from skneuro.brain._rsa._dissimilarities import dissimilarities, read_brain
from skneuro.brain._rsa._result import RSAResult
from skneuro.brain._systems import PERMUTED, acoustic_baselines, name_models, record_systems

_MIN_SOUNDS = 4


def rsa(
    model: Any,
    sounds: Any,
    responses_or_rdms: Any,
    *,
    sfreq: float,
    out_sfreq: float | None = None,
    repeats: bool = False,
    layers: Layers = None,
    distance: str = "correlation",
    method: str = "spearman",
    baselines: bool = True,
    n_permutations: int = 999,
    confidence: float = 0.95,
    cache: PathLike | None = None,
    random_state: RandomState = 0,
    device: Device = "auto",
    verbose: int = 0,
) -> RSAResult:
    """Measure whether the sounds that are alike in a layer are alike in a brain.

    This is representational similarity analysis, on rsatoolbox (the extra ``rsa``). Nothing is
    fitted. A layer's pattern for a sound is each unit's mean over time.

    Parameters
    ----------
    model : a model, a list of models, or a mapping of names to models
        As in `encode`.
    sounds : array of shape (n_sounds, n_samples), list of 1-D arrays, or mapping of names to those
        In the order of the brain's conditions. A mapping is matched to the conditions of
        `decoding.decode_pairs`, of rsatoolbox's object or of a DataFrame, by name.
    responses_or_rdms : array, rsatoolbox RDMs, result of `decoding.decode_pairs`, or list of those
        Responses are as in `encode`; time courses of any length give a score at each time.
        Dissimilarities have the shape ([n_people,] n_sounds, n_sounds), or ([n_people,] n_pairs) as
        from SciPy's ``pdist``. Each person or repeat is compared by itself, and several give a
        noise ceiling.
    sfreq, out_sfreq, repeats, layers
        As in `encode`.
    distance : {"correlation", "euclidean"}, default="correlation"
        Between two sounds' patterns, after each unit or target is standardised. Fewer than three
        units always get "euclidean".
    method : {"spearman", "corr"}, default="spearman"
        How two sets of dissimilarities are correlated: by rank, or by Pearson's r.
    baselines : bool, default=True
        Also score those of `encode`.
    n_permutations : int, default=999
        Shufflings of the sounds, for the p-values.
    confidence, cache, device, verbose
        As in `encode`.
    random_state : int, Generator or None, default=0
        Draws the shufflings and the permuted weights.

    Returns
    -------
    result : RSAResult

    References
    ----------
    - Kriegeskorte, Mur and Bandettini (2008). Front Syst Neurosci 2:4.

    Examples
    --------
    >>> from skneuro import datasets, models, probes
    >>> sounds = datasets.make_sounds(12, random_state=0)  # simulated
    >>> net = models.load_pretrained("esc10-small")
    >>> voxels = probes.UnitRecorder(net, [7]).fit_transform(sounds.data)  # a brain like layer 7
    >>> rsa(net, sounds.data, voxels, sfreq=sounds.sfreq).best["layer"]
    7
    """
    rsatoolbox = import_extra("rsatoolbox")
    check_choice("distance", distance, ("correlation", "euclidean"))
    check_choice("method", method, ("spearman", "corr"))
    check_count("n_permutations", n_permutations, maximum=MAX_PERMUTATIONS)
    check_number("confidence", confidence, 0, 0.9999)
    models, seed = name_models(model), draw_seed(random_state, 32)
    brain = read_brain(sounds, responses_or_rdms, sfreq, out_sfreq, repeats, distance)
    n_sounds = check_count("The number of distinct sounds", len(brain.data.sounds), _MIN_SOUNDS)
    if not np.ptp(brain.values, axis=-1).any():
        raise ValueError("All pairs of sounds are equally far apart in the brain's data.")

    simple = acoustic_baselines(brain.data) if baselines else {}
    options: dict[str, Any] = {"seed": seed, "verbose": verbose, "cache": cache, "device": device}
    systems = record_systems(models, brain.data, layers=layers, with_twins=baselines, **options)
    named = [("model", *item) for item in systems.items()]
    named += [("baseline", *item) for item in simple.items()]
    named += [(PERMUTED, name, one.twin) for name, one in systems.items() if one.twin]
    rows = pd.DataFrame(
        [(kind, name, layer) for kind, name, one in named for layer in one.layers],
        columns=["kind", "model", "layer"],
    )
    vectors = np.array(
        [dissimilarities(x, distance) for *_, one in named for x in one.layers.values()]
    )

    # Ranks are taken once, so rsatoolbox's plain correlation of them is Spearman's.
    own, theirs = (_inference.normalised(x, method) for x in (vectors, brain.values))
    scores = np.mean([rsatoolbox.rdm.compare(own, repeat, "corr") for repeat in theirs], axis=0)
    without = _inference.without_each_sound(own, theirs, n_sounds)
    is_model, rng = (rows["kind"] == "model").to_numpy(), np.random.default_rng(seed)
    null = np.sort(_inference.shuffled_maxima(own[is_model], theirs, n_permutations, rng))
    n_as_high = len(null) - np.searchsorted(null, scores[is_model] - 1e-9)
    estimates = np.array([list(map(Estimate, *pair)) for pair in zip(scores, without, strict=True)])
    return RSAResult(
        scores=scores[is_model],
        p_values=(1 + n_as_high) / (1 + len(null)),
        threshold=float(np.quantile(null, confidence)),
        by_layer=_by_layer(rows[is_model], estimates[is_model], scores[is_model], confidence),
        **_baselines(rows, estimates, scores, confidence),
        ceiling=_ceiling(brain.values, method),
        times=brain.times,
        settings={
            "n_sounds": n_sounds,
            "distance": distance,
            "method": method,
            "n_permutations": n_permutations,
            "confidence": confidence,
            "random_state": random_state,
        },
    )


def _by_layer(
    rows: pd.DataFrame, estimates: Any, scores: Floats, confidence: float
) -> pd.DataFrame:
    widened = 1 - (1 - confidence) / scores.shape[1]  # the peak is the best of so many times
    peaks = estimates[np.arange(len(scores)), scores.argmax(axis=1)]
    intervals = pd.DataFrame([peak.interval(widened, LIMITS["pearson"]) for peak in peaks])
    return rows[["model", "layer"]].join(intervals)


def _baselines(
    rows: pd.DataFrame, estimates: Any, scores: Floats, confidence: float
) -> dict[str, Any]:
    """Compare the model's best layer and time with each baseline's."""

    def best(is_own: Any) -> tuple[Estimate, Floats]:
        own = scores[is_own]
        return estimates[is_own].flat[own.argmax()], own[own.max(axis=1).argmax()]

    names = rows["model"].where(rows["kind"] == "baseline", rows["kind"])
    model, _ = best(rows["kind"] == "model")
    peaks = {name: best(names == name) for name in names[rows["kind"] != "model"].unique()}
    n_tried = scores[rows["kind"] == "model"].size
    table = baseline_table(
        model, {n: peak for n, (peak, _) in peaks.items()}, confidence, LIMITS["pearson"], n_tried
    )
    return {"baselines": table, "baseline_scores": {n: course for n, (_, course) in peaks.items()}}


def _ceiling(values: Floats, method: str) -> Floats:
    """Return the lower and upper bound at each time: (2, n_times)."""
    rsatoolbox = import_extra("rsatoolbox")
    bounds = np.full((2, values.shape[1]), np.nan)
    for time, repeats in enumerate(values.swapaxes(0, 1)):
        if len(repeats) > 1 and np.ptp(repeats, axis=1).all():
            rdms = rsatoolbox.rdm.RDMs(repeats)
            bounds[:, time] = rsatoolbox.inference.boot_noise_ceiling(rdms, method)
    return bounds
