"""From folds to a result: the steps that `decode` and `cross_decode` share."""

import numpy as np

from skneuro._types import RandomState
from skneuro._validation import check_memory, check_same_times
from skneuro.decoding._folds._folded import Folded
from skneuro.decoding._plan import Plan
from skneuro.decoding._result import DecodingResult
from skneuro.decoding._scores._cross_validation import CrossValidation
from skneuro.decoding._scores._measures import Scores
from skneuro.decoding._scores._patterns import (
    all_training_features,
    coefficients,
    fit_with_patterns,
)
from skneuro.decoding._scores._permutations import permutation_p_values


def evaluate(
    plan: Plan,
    folded: Folded,
    *,
    generalize: bool | str,
    n_permutations: int,
    return_decisions: bool,
    return_patterns: bool,
    random_state: RandomState,
    n_jobs: int | None,
    verbose: int,
) -> DecodingResult:
    """Lay out the cells, score them in each fold, and add the test and the patterns if asked."""
    trials, task = folded.train.trials, plan.task
    cells = test_cells = plan.cells(trials, generalize)
    if folded.test.trials is not trials:
        test_cells = plan.cells(folded.test.trials, generalize)
        if trials.confounds is not None:  # each time point has slopes of its own
            check_same_times(trials.times, folded.test.trials.times, "With confounds, X and test")
    generalize = bool(generalize)
    n_scores = len(test_cells) * (cells.line_length if generalize else 1)
    n_maps = len(folded.folds) + (len(folded.test.targets) if return_decisions else 0)
    check_memory(
        16 * n_scores * n_maps,
        "This decoding",
        "Resample or crop the trials, or turn off generalize or return_decisions.",
    )

    validation = CrossValidation(
        task, folded, cells, test_cells, plan.decoder, generalize, n_jobs, verbose
    )
    fold_scores, decisions = validation.run(score=True, decide=return_decisions)
    scores = Scores.mean(fold_scores)
    p_values = coef = patterns = None
    if n_permutations:
        p_values = permutation_p_values(validation, scores, n_permutations, plan.sampler.rng)
    if return_patterns:
        features, targets = all_training_features(folded, plan.sampler, cells)
        models, patterns = fit_with_patterns(plan.decoder, features, targets, n_jobs)
        coef = coefficients(models, cells)

    return DecodingResult(
        scores=scores.values,
        fold_scores=np.array([fold.values for fold in fold_scores]),
        dims=cells.dims(generalize),
        times=cells.axes["time"],
        test_times=test_cells.axes["time"],
        chance=float(task.chance if scores.chance is None else scores.chance.mean()),
        scoring=task.scoring,
        classes=task.class_names,
        class_codes=task.classes,
        chance_scores=scores.chance,
        p_values=p_values,
        untestable=folded.untestable,
        decision_values=decisions,
        coef=coef,
        patterns=patterns,
        info=trials.info,
        freqs=trials.freqs,
        adjacency=plan.adjacency,
        settings={
            **plan.settings,
            **folded.settings,
            "n_folds": len(folded.folds),
            "detrended": any(fold.nuisance is not None for fold in folded.folds),
            "n_confounds": 0 if trials.confounds is None else trials.confounds.shape[1],
            "n_trials": len(trials.data),
            "n_permutations": n_permutations,
            "sfreq": trials.sfreq,
            "random_state": random_state,
        },
    )
