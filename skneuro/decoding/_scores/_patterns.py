"""Patterns: what a decoder's signal looks like in the data (Haufe et al., 2014)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skneuro._types import EventName, Floats, Info
from skneuro.decoding._cells._features import Features
from skneuro.decoding._cells._table import Cells
from skneuro.decoding._folds._drift import DriftModel
from skneuro.decoding._folds._folded import Folded
from skneuro.decoding._folds._sampling import Sampler
from skneuro.decoding._solvers._decoder import Decoder
from skneuro.decoding._solvers._fitted import Models


def all_training_features(
    folded: Folded, sampler: Sampler, cells: Cells
) -> tuple[Features, NDArray[Any]]:
    """View all training trials, prepared as those of the folds were, and return their targets."""
    (trials, targets), used = folded.train, folded.training_rows
    used = np.arange(len(targets)) if used is None else used
    rows, trends = sampler.training_rows(used, targets, "X"), None
    if folded.timing is not None and folded.folds[0].nuisance is not None:
        trends = DriftModel.make(trials, folded.timing).regressors_without_test(used)
    targets = targets[rows[:, 0]]
    return Features.for_training(trials, rows, targets, cells, trends), targets


def coefficients(models: Models, cells: Cells) -> Floats | None:
    """Lay out the weights without their intercept; None if the models are not linear."""
    weights = getattr(models, "weights", None)
    return None if weights is None else cells.as_maps(weights[..., :-1].transpose(1, 2, 0))


def fit_with_patterns(
    decoder: Decoder, features: Features, targets: NDArray[Any], n_jobs: int | None
) -> tuple[Models, Floats]:
    """Fit every cell, and compute patterns in the data's unit, laid out as `coefficients` are."""
    contrasts = _contrasts(targets, decoder.classes)
    patterns = np.empty((len(features.cells), len(contrasts), features.n_features))

    def observe(span: slice, Z: Floats, weights: Floats) -> None:
        Z -= Z[..., :1].copy()  # a flat feature becomes exactly 0
        patterns[span] = _haufe(Z, np.nan_to_num(weights[..., :-1]) @ Z, contrasts)

    models: Models
    if decoder.solver is None:
        models = decoder.fit(features, targets, n_jobs)
        for _, span, (values,) in models.respond(features, "decision", generalize=False):
            Z = features.read_by_cell(span)
            patterns[span] = _haufe(Z - Z[..., :1], values.transpose(2, 0, 1), contrasts)
    else:  # reading the trials again would take as long as the fit
        (models,) = decoder.fit_folds(features, targets, [np.arange(len(targets))], n_jobs, observe)
    return models, features.cells.as_maps(patterns.transpose(1, 2, 0))


def _haufe(Z: Floats, decisions: Floats, contrasts: Floats) -> Floats:
    """Find patterns (n_cells, n_outputs, n_features). All inputs have the trials last.

    The data are regressed on the decision values s, which gives ``Cov(X, s) / Var(s)``. That is
    multiplied by the difference that a class makes to s. For plain LDA the product is the
    difference of the class means.
    """
    decisions = decisions - decisions.mean(axis=2, keepdims=True)
    # The regression's fitted values are a projection of the data onto the decisions, so the
    # pattern is the data under the contrast's projection.
    inverse = np.linalg.pinv(decisions @ decisions.mT, rcond=1e-12, hermitian=True)
    return np.asarray((contrasts @ decisions.mT) @ inverse @ (decisions @ Z.mT))


def name_contrast(names: NDArray[Any] | None, index: int = 1) -> str:
    """Say what the pattern of class `index` shows."""
    if names is None:
        return "change per unit of the target"
    return f"{names[index]} minus {names[0] if len(names) == 2 else 'the other classes'}"


def patterns_to_evoked(
    patterns: Floats,
    info: Info,
    times: Floats,
    names: NDArray[Any] | None,
    codes: NDArray[Any] | None,
    label: EventName | None,
) -> Any:
    """Wrap patterns for MNE's plots. Those of a window are averaged over its samples."""
    import mne

    if info is None:
        raise ValueError("An Evoked needs channel information: decode Epochs, not an array.")
    index = 1
    if names is not None and codes is not None and len(names) > 2:
        known = names.tolist() if label in names.tolist() else codes.tolist()
        if label not in known:
            raise ValueError(f"label must be one of the classes {names.tolist()}; got {label!r}.")
        index = known.index(label)
        patterns = patterns[index]
    data = patterns.mean(axis=1) if patterns.ndim == 3 else patterns.copy()
    evoked = mne.EvokedArray(data, info, comment=name_contrast(names, index), verbose="error")
    return evoked.shift_time(times[0], relative=False)


def _contrasts(targets: NDArray[Any], classes: NDArray[Any] | None) -> Floats:
    """Weigh trials to give each class's mean minus the others', or the slope on the target."""
    if classes is None:
        centred = targets - targets.mean()
        return centred[None] / (centred @ centred or 1)
    members = targets == np.arange(len(classes))[:, None]
    means = members / members.sum(axis=1, keepdims=True)
    contrasts = means - (means.sum(axis=0) - means) / (len(classes) - 1)
    return contrasts[1:] if len(classes) == 2 else contrasts
