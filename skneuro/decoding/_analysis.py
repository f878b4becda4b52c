"""The steps that `decode` and `cross_decode` share: from splits to folds, and on to a result."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skneuro._validation import RandomState, Trials, check_memory, check_trials
from skneuro.decoding._cross_validation import CrossValidation
from skneuro.decoding._design import MIN_RUN_TRIALS, Design
from skneuro.decoding._drift import DriftModel, data_drift
from skneuro.decoding._features import Floats, Indices
from skneuro.decoding._patterns import haufe_patterns
from skneuro.decoding._permutations import PermutationTest
from skneuro.decoding._plan import Fold, Plan
from skneuro.decoding._result import DecodingResult
from skneuro.decoding._splits import Scheme


@dataclass(frozen=True)
class Analysis:
    """A decoding that is ready to run.

    Attributes
    ----------
    validation : CrossValidation
    trials, tested : Trials
        The training set and the test set, which are usually the same.
    training_rows : array of indices
        The trials that patterns are fitted on.
    design : Design or None
        Of the training set.
    test : PermutationTest or None
    untestable : str or None
        Why the scores must not be tested.
    settings : dict
        How the folds were made.
    """

    validation: CrossValidation
    trials: Trials
    tested: Trials
    training_rows: Indices
    design: Design | None
    test: PermutationTest | None
    untestable: str | None
    settings: dict[str, Any]

    def run(
        self,
        *,
        n_permutations: int,
        return_decisions: bool,
        return_patterns: bool,
        random_state: RandomState,
        rng: np.random.Generator,
        verbose: int,
    ) -> DecodingResult:
        """Score the folds, and add the test and the patterns if they are asked for."""
        validation, plan = self.validation, self.validation.plan
        times, test_times = plan.times(self.trials), plan.times(self.tested)
        n_cells = len(test_times) * (len(times) if plan.generalize else 1)
        n_maps = 2 * len(validation.folds) + 2 * return_decisions * len(validation.test_data)
        check_memory(
            8 * n_cells * n_maps,
            "This decoding",
            "Resample or crop the trials, or turn off generalize or return_decisions.",
        )
        fold_scores, decisions = validation.run(True, return_decisions, verbose)
        means = fold_scores.mean(axis=0)
        chance_scores = means[1] if validation.estimates_chance else None
        p_values = coef = patterns = None
        if self.test is not None:
            p_values = self.test.p_values(validation, means, n_permutations, rng, verbose)
        if return_patterns:
            rows = plan.training_rows(self.training_rows, validation.targets, rng, lambda: "X")
            targets = validation.targets[rows[:, 0]]
            features = plan.training_features(self.trials.data, rows, targets, self._trends())
            models = plan.fit(features, targets)
            coef = plan.coef(models)
            patterns = plan.as_channels(haufe_patterns(models, features, targets))
        return DecodingResult(
            scores=means[0],
            fold_scores=fold_scores[:, 0],
            times=times,
            test_times=test_times,
            chance=float(
                plan.scoring.chance(plan.classes) if chance_scores is None else chance_scores.mean()
            ),
            scoring=plan.scoring.name,
            classes=plan.class_names,
            class_codes=plan.classes,
            chance_scores=chance_scores,
            p_values=p_values,
            untestable=self.untestable,
            decision_values=decisions,
            coef=coef,
            patterns=patterns,
            info=self.trials.info,
            settings={
                **plan.settings,
                **self.settings,
                "n_folds": len(validation.folds),
                "detrended": any(fold.nuisance is not None for fold in validation.folds),
                "n_trials": len(self.trials.data),
                "n_permutations": n_permutations,
                "sfreq": self.trials.sfreq,
                "random_state": random_state,
            },
        )

    def _trends(self) -> Floats | None:
        """Build the regressors for a fit on all trials, if the folds had drift removed."""
        if self.design is None or self.validation.folds[0].nuisance is None:
            return None
        return DriftModel.make(self.trials, self.design).regressors_without_test(self.training_rows)


def read_trials(X: Any, *, pool: bool = False, name: str = "X", **options: Any) -> Trials:
    """Validate trials as `check_trials` does, and refuse a list of Epochs unless it is to pool."""
    trials = check_trials(X, name=name, **options)
    if trials.parts is not None and not pool:
        raise ValueError(
            f"{name} is a list of {len(X)} Epochs, which may be different people. To decode each, "
            "use decode_subjects. To pool them, as for one person's runs, pass pool=True to "
            "decode, or join them with mne.concatenate_epochs."
        )
    return trials


def remove_drift(folds: list[Fold], scheme: Scheme, plan: Plan, trials: Trials) -> list[Fold]:
    """Have each fold regress drift out of its training trials, where drift could bias it.

    That is so if the labels change slowly. In a random order, drift is unbiased over all orders
    but not for any one, which matters when subjects hear similar sequences. So the named
    classifiers also remove it if it shows in the data, or if the classes are spread so unevenly
    that a fold had to be stretched.
    """
    design, splits = scheme.design, scheme.splits
    if design is None or not scheme.is_ours:
        return folds
    is_cautious = plan.name is not None and plan.classes is not None
    if not (
        design.may_be_slow or (is_cautious and (scheme.is_uneven or data_drift(trials, design)))
    ):
        return folds
    for train, test in splits:
        n_stretches = len(np.unique(np.searchsorted(train, test)))
        if n_stretches > max(1, len(test) // MIN_RUN_TRIALS):
            return folds  # training and test trials are interleaved, so there is no far side
    model = DriftModel.make(trials, design)
    return [
        replace(fold, nuisance=model.regressors(train, test))
        for fold, (train, test) in zip(folds, splits, strict=True)
    ]
