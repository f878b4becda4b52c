"""Methods paragraphs, made from the settings that were really used."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.pipeline import Pipeline

from skneuro._results import one_line

if TYPE_CHECKING:  # they would make `skneuro decode` import torch
    from skneuro.brain import Reference
    from skneuro.decoding import DecodingResult, PairwiseResult
    from skneuro.models import DilatedConvClassifier, SeedSelection
    from skneuro.probes import ModulationTuning
    from skneuro.stats import ClusterResult

_DECODERS = {
    "lda": "linear discriminant analysis with Ledoit-Wolf shrinkage and equal priors",
    "svm": "a linear support vector machine (hinge loss, C = 1) with balanced class weights",
    "logistic": "L2-regularised logistic regression (C = 1) with balanced class weights",
    "ridge": "a ridge model (penalty 1)",
}
_SCORES = {
    "roc_auc": "the area under the ROC curve",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "r2": "the coefficient of determination",
}
_FOLDS = {
    "contiguous": "contiguous stretches of the recording, cut at the same trials for all classes",
    "cycles": "contiguous stretches of the recording that held whole cycles of blocks",
    "groups": "made of whole runs",
    "shuffled": "shuffled and stratified",
    "paper": "shuffled and stratified",
}


def network(net: DilatedConvClassifier) -> str:
    """Describe a fitted `DilatedConvClassifier`."""
    module, recipe = net.module_, net.resolve_recipe()
    return (
        f"The network has {len(module.layers)} dilated convolutional layers of {module.n_units} "
        f"ELU units, with a receptive field of {1000 * module.receptive_field / net.sfreq_:.0f} ms "
        f"at {net.sfreq_:g} Hz. It was trained on {len(net.classes_)} classes for {net.n_steps_} "
        f"steps of class-balanced windows, with {recipe.optimizer.__name__} at a "
        f"{'peak ' * bool(recipe.lr_schedule)}learning rate of {recipe.lr:g}. Accuracy is the mean "
        f"over classes of the share of frames that are right. {getattr(net, 'credit_', '')}"
    )


def modulation(tuning: ModulationTuning, reference: Reference) -> str:
    """Describe a modulation experiment and its comparison with the pathway."""
    settings = tuning.settings
    return (
        f"Units heard sinusoidally amplitude-modulated white noise at {len(tuning.rates)} rates "
        f"from {tuning.rates[0]:g} to {tuning.rates[-1]:g} Hz ({settings['protocol']} protocol: "
        f"{settings['duration']:g} s, {settings['n_carriers']} carrier(s), RMS "
        f"{settings['rms']:.3g}). Best and cutoff frequencies of synchrony and mean activity were "
        f"compared with the reference ({reference.name}) by 1 minus the Kolmogorov-Smirnov "
        "distance, as in Koumura, Terashima and Furukawa (2019). Intervals are from a bootstrap "
        "over units, and p-values from shuffling the layers."
    )


def calibration(result: Any) -> str:
    """Describe a `Calibration`."""
    return (
        "Baselines had the network's numbers of layers and units, and "
        f"{result.settings['n_seeds']} seeds each: silent units; fresh weights (untrained); those "
        "scaled so that each layer's input varied as much as the network's (gain-matched); the "
        "network's own weights permuted; and a hand-set bank of rectifiers and filters from 1000 "
        "to 8 Hz. The ceiling's frequencies were drawn from the reference. A baseline counts as "
        "beaten if the interval of the difference excludes 0; it is the wider of Student's over "
        "seeds and a bootstrap's over units."
    )


def decoding(
    settings: Mapping[str, Any], scoring: str, others: Sequence[Mapping[str, Any]] = ()
) -> str:
    """Describe the settings of a `DecodingResult`, and of `others` whose folds may differ."""
    name, people = settings["estimator_name"], [settings, *others]
    decoder = f"{_DECODERS[name]}, on standardised channels" if name else None
    sentences = [
        f"At each time point, the decoder was {decoder or settings['estimator']}.",
        f"It was scored by {_SCORES.get(scoring, scoring)} {_validation(people)}.",
    ]
    if n_detrended := sum(person["detrended"] for person in people):
        sentences.append(
            "Against slow drift, polynomial trends and the dependence on neighbouring test trials "
            f"were regressed out of each fold's training trials{_for_some(n_detrended, people)}."
        )
    if settings["balance"]:
        sentences.append("Classes were under-sampled to equal sizes in each fold.")
    if settings["pseudo_trials"]:
        sentences.append(f"Trials were averaged in sets of {settings['pseudo_trials']} per fold.")
    if counts := [person["n_permutations"] for person in people if person["n_permutations"]]:
        where = " among nearby trials" if settings["ordered"] else ""
        sentences.append(
            f"It was tested{_for_some(len(counts), people)} by refitting under {counts[0]} label "
            f"permutations{where}, corrected over time by the maximum score."
        )
    return " ".join(sentences)


def _validation(people: Sequence[Mapping[str, Any]]) -> str:
    first = people[0]
    if first["folds"] == "test set":
        return "on a separate test set"
    if first["folds"] == "given":
        source = "a list" if first["cv"] in ("list", "tuple", "generator") else first["cv"]
        return f"on {first['n_folds']} splits into training and test trials, taken from {source}"
    sizes = sorted({person["n_folds"] // person["n_repeats"] for person in people})
    folds = f"{sizes[0]}-fold" if len(sizes) == 1 else f"{sizes[0]}- to {sizes[-1]}-fold"
    repeats = f", repeated {first['n_repeats']} times" if first["n_repeats"] > 1 else ""
    kinds = Counter(_FOLDS[person["folds"]] for person in people)
    described = "; and ".join(kind + _for_some(n, people) for kind, n in kinds.most_common())
    return f"in {folds} cross-validation{repeats}. Folds were {described}"


def _for_some(n_people: int, people: Sequence[Mapping[str, Any]]) -> str:
    return "" if n_people == len(people) else f" for {n_people} of {len(people)} participants"


def searchlight(result: DecodingResult, is_group: bool) -> str:
    """Describe a searchlight that used the decoder and the folds of `decoding`."""
    radius = result.settings["searchlight"]
    neighbours = "adjacent sensors" if radius is True else f"the sensors within {100 * radius:g} cm"
    shared = f" The group's maps hold the {len(result.scores)} sensors that were good in everyone."
    return (
        f"A searchlight repeated the decoding on each sensor together with {neighbours}."
        f"{shared if is_group else ''}"
    )


def pairs(people: Sequence[PairwiseResult]) -> str:
    """Describe each person's pairs of conditions, which used the decoder of `decoding`."""
    result = people[0]
    if result.scoring == "crossnobis":
        measure = (
            "their cross-validated Mahalanobis distance (Walther et al., 2016), with a noise "
            "covariance from each fold's training trials, shrunk towards its diagonal"
        )
    else:
        measure = f"a decoder of their own, scored by {_SCORES[result.scoring]}"
    return (
        f"All {len(result.scores)} pairs of the {len(result.classes)} conditions were compared at "
        f"each time point by {measure}, {_validation([one.settings for one in people])}. "
        "Confusions are those of one decoder for all conditions."
    )


def cluster_test(result: ClusterResult, what: str) -> str:
    """Describe a `ClusterResult` of the kind that reports run: by cluster mass, and unpaired."""
    settings = result.settings
    tails, n_subjects = "one-tailed" if settings["tail"] else "two-tailed", settings["n_subjects"]
    statistic, groups = settings.get("statistic", "t"), settings["groups"]
    draws = f"{settings['n_permutations']} sign flips"
    if groups:
        names = "; ".join(f"{name}, n = {size}" for name, size in groups.items())
        test = f"a {tails} Welch's t" if statistic == "t" else "Brown and Forsythe's F"
        question = f"compared between groups ({names}) by {test}"
    elif settings.get("covariate"):
        question = (
            f"regressed on {settings['covariate']} across {n_subjects} subjects, with a {tails} t "
            "of the slope"
        )
    else:
        question = f"tested against chance across {n_subjects} subjects by a {tails} t"
    if len(nulls := settings.get("nulls", ())) > 1:
        draws = (
            f"the largest p from {settings['n_permutations']} draws each of {' and '.join(nulls)}"
        )
    return (
        f"{what} were {question}, corrected by the mass of clusters in which {statistic} passed "
        f"{settings['threshold']:.2f} ({draws}; alpha {settings['alpha']:g}). A cluster's extent "
        "is not an estimate of onset."
    )


def recurrent(selection: SeedSelection) -> str:
    """Describe the best model of a `SeedSelection`, and the analysis of its units."""
    encoder, net = selection.best[0], selection.best[-1]
    module, recipe = net.module_, net.resolve_recipe()
    return (
        f"Sounds were encoded by {one_line(encoder)}. A recurrent network of {len(module.layers)} "
        f"layers of {module.n_units} {module.cell} units was fitted for {net.n_steps_} steps "
        f"({recipe.optimizer.__name__}, learning rate {recipe.lr:g}, batches of {net.batch_size}). "
        f"Of {len(selection.models)} seed(s), the one nearest the conditions' averages was "
        "analysed. Its units were classified by peak latency, as in O'Reilly, Angsuwatanakul and "
        "Wehrman (2022)."
    )


def responses(model: Pipeline, scores: pd.DataFrame) -> str:
    """Describe a model from `make_response_model`, and how it was scored."""
    return (
        f"Sounds were encoded by {one_line(model[0])}, and responses were predicted by "
        f"{one_line(model[-1])}. It was scored in {scores['fold'].nunique()} folds, which hold out "
        "whole sounds if there are at least 8 or no repeats, and otherwise trials. Each channel's "
        "correlation was normalised by its noise ceiling (Schoppe et al., 2016). The training mean "
        "and a linear receptive field were fitted in the same folds, and differences from them "
        "have corrected t intervals over folds (Nadeau and Bengio, 2003). The saved model was then "
        "fitted to all sounds. Its channels' receptive fields were measured with random chords."
    )
