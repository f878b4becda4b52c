"""Methods paragraphs, made from the settings that were really used."""

from collections.abc import Mapping
from typing import Any

from sklearn.pipeline import Pipeline


def one_line(estimator: Any) -> str:
    """Name an estimator, or a Pipeline's steps, with the parameters that are not defaults."""
    steps = (
        [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    )
    return ", then ".join(" ".join(repr(step).split()) for step in steps)


def network(net: Any) -> str:
    """Describe a fitted `DilatedConvClassifier`."""
    module, recipe = net.module_, net._optimization()
    return (
        f"The network has {len(module.layers)} dilated convolutional layers of {module.n_units} "
        f"ELU units, with a receptive field of {1000 * module.receptive_field / net.sfreq_:.0f} ms "
        f"at {net.sfreq_:g} Hz. It was trained on {len(net.classes_)} classes for {net.n_steps_} "
        f"steps of class-balanced windows, with {recipe.optimizer.__name__} at a "
        f"{'peak ' * bool(recipe.lr_schedule)}learning rate of {recipe.lr:g}. Accuracy is the mean "
        f"over classes of the share of frames that are right. {getattr(net, 'credit_', '')}"
    )


def modulation(tuning: Any, reference: Any) -> str:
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


def decoding(settings: Mapping[str, Any], scoring: str) -> str:
    """Describe the settings of a `DecodingResult`."""
    folds = "shuffled, stratified" if settings["cv"] == "paper" else "stratified, contiguous"
    folds = "whole-group" if settings["grouped"] else folds
    text = (
        f"A decoder was fitted at each time point ({one_line(settings['estimator'])}) and scored "
        f"by {scoring} on {settings['n_folds']} {folds} "
        f"folds{', with classes under-sampled in each' * bool(settings['balance'])}."
    )
    if settings["n_permutations"]:
        text += (
            f" It was tested by refitting under {settings['n_permutations']} label permutations, "
            "corrected over time by the maximum score."
        )
    return text


def cluster_test(result: Any, what: str) -> str:
    """Describe a `ClusterResult`."""
    settings = result.settings
    return (
        f"{what} were tested against chance across {settings['n_subjects']} subjects by cluster "
        f"mass ({'one' if settings['tail'] else 'two'}-tailed t above {settings['threshold']:.2f}; "
        f"{settings['n_permutations']} sign flips; alpha {settings['alpha']:g}). A cluster's "
        "extent is not an estimate of onset."
    )


def recurrent(selection: Any) -> str:
    """Describe the best model of a `SeedSelection`, and the analysis of its units."""
    encoder, net = selection.best[0], selection.best[-1]
    module, recipe = net.module_, net._optimization()
    return (
        f"Sounds were encoded by {one_line(encoder)}. A recurrent network of {len(module.layers)} "
        f"layers of {module.n_units} {module.cell} units was fitted for {net.n_steps_} steps "
        f"({recipe.optimizer.__name__}, learning rate {recipe.lr:g}, batches of {net.batch_size}). "
        f"Of {len(selection.models)} seed(s), the one nearest the conditions' averages was "
        "analysed. Its units were classified by peak latency, as in O'Reilly, Angsuwatanakul and "
        "Wehrman (2022)."
    )
