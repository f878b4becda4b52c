"""Which scikit-learn estimators the batched solvers reproduce."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skneuro._seeds import draw_seed
from skneuro._threads import workers
from skneuro._types import Estimator
from skneuro.decoding._solvers._reduction import Reduction
from skneuro.decoding._solvers._solver import Solver

_FREE = {"random_state", "verbose", "n_jobs", "copy_X", "warm_start", "store_covariance"}
# Parameters that a solver reads. Any other must be at its default, so none can be ignored.
_UNDERSTOOD = {
    LinearSVC: {"C", "class_weight", "fit_intercept", "intercept_scaling", "loss", "dual"},
    LogisticRegression: {"C", "class_weight", "fit_intercept", "intercept_scaling", "solver"},
    LinearDiscriminantAnalysis: {"solver", "shrinkage", "priors", "n_components"},
    RidgeClassifier: {"alpha", "class_weight", "fit_intercept"},
    Ridge: {"alpha", "fit_intercept"},
}
_DEFAULTS = {kind: kind().get_params(deep=False) for kind in _UNDERSTOOD}
_EQUIVALENT = {"penalty": ("l2",), "solver": ("cholesky", "svd")}
_accepted: deque[str] = deque(maxlen=64)


def split_steps(estimator: Estimator) -> tuple[Any, Any, Any]:
    """Return ``(StandardScaler or None, PCA or None, final)``.

    Any other Pipeline counts as one final step.
    """
    if type(estimator) is Pipeline:
        *front, final = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        kinds = list(map(type, front))
        if kinds in ([], [StandardScaler], [PCA], [StandardScaler, PCA]):
            steps = dict(zip(kinds, front, strict=True))
            return steps.get(StandardScaler), steps.get(PCA), final
    return None, None, estimator


def find_solver(
    estimator: Estimator, classes: NDArray[Any] | None, as_given: Estimator | None = None
) -> Solver | None:
    """Return the batched solver that reproduces `estimator`, or None if there is none.

    `as_given` is the same estimator before its parts were seeded.
    """
    scaler, pca, final = split_steps(estimator)
    if type(final) not in _UNDERSTOOD:
        return None
    reduction = None
    if pca is not None:
        # Without a seed of the user's, no one approximation is asked for, so none is made.
        is_unseeded = as_given is not None and split_steps(as_given)[1].random_state is None
        exact = pca.svd_solver in ("full", "covariance_eigh") or (
            pca.svd_solver == "auto" and is_unseeded
        )
        reduction = Reduction(pca, exact, rescaled=isinstance(final, LinearDiscriminantAnalysis))
    solver = Solver(scaler, final, classes, reduction)
    defaults, params = _DEFAULTS[type(final)], final.get_params(deep=False)
    for name, value in params.items():
        if name in _FREE | _UNDERSTOOD[type(final)]:
            continue
        same = np.ndim(value) == 0 and value in (defaults[name], *_EQUIVALENT.get(name, ()))
        closer = solver.is_iterative and (
            (name == "tol" and value < defaults[name])
            or (name == "max_iter" and value > defaults[name])
        )
        if not (same or closer):
            return None
    return solver if _is_regular(params) else None


def _is_regular(params: dict[str, Any]) -> bool:
    """Exclude the values that make the solution undefined or dependent on the algorithm."""
    strength = params.get("C", params.get("alpha", 1))
    if np.ndim(strength) or not 0 < strength < np.inf or params.get("solver") in ("sag", "saga"):
        return False
    priors, weights = params.get("priors"), params.get("class_weight")
    if priors is not None and not (np.min(priors) > 0 and np.isclose(np.sum(priors), 1)):
        return False
    return not isinstance(weights, dict) or min(weights.values(), default=1) > 0


def check_estimator(estimator: Estimator, classes: NDArray[Any] | None) -> None:
    """Have scikit-learn refuse the settings that it would, by fitting a few made-up trials."""
    _, pca, final = split_steps(estimator)
    labels = np.arange(3.0) if classes is None else classes
    if pca is not None:
        pca._validate_params()  # how many components are too many depends on the data
    settings = repr((type(final), final.get_params(deep=False), labels.tolist()))
    if settings not in _accepted:  # the fit takes as long as several small folds
        y = np.repeat(labels, 3)
        X = np.random.default_rng(0).standard_normal((len(y), max(1, len(labels) - 1)))
        with workers(1):  # once woken, BLAS's threads would spin on the cores that the folds need
            seeded(clone(final), np.random.default_rng(0)).fit(X, y)
        _accepted.append(settings)


def seeded(estimator: Estimator, rng: np.random.Generator) -> Any:
    """Seed the parts that have no seed, or they would draw on the global generator."""
    seed = draw_seed(rng, 31)
    params = estimator.get_params()
    unseeded = [k for k, v in params.items() if k.split("__")[-1] == "random_state" and v is None]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))
