"""Read models' dissimilarities, in any of the forms in which people keep them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial.distance import squareform

from skneuro._types import Floats


def read_models(models: Any, classes: NDArray[Any]) -> tuple[NDArray[Any] | None, Floats]:
    """Return the models' names, or None for a lone matrix, and their rows in `pdist`'s order."""
    if len(classes) < 3:
        raise ValueError("A correlation over pairs needs at least 3 conditions.")
    if hasattr(models, "pattern_descriptors"):
        models = _from_rdms(models, classes)
    if not isinstance(models, Mapping):
        return None, _as_vector(models, classes, "The model")[None]
    if not models:
        raise ValueError("models is empty.")
    rows = [_as_vector(model, classes, f"Model {name!r}") for name, model in models.items()]
    return np.array(list(models)), np.array(rows)


def has_labels(models: Any) -> bool:
    """Tell whether all models name their conditions."""
    if isinstance(models, Mapping):
        return all(map(has_labels, models.values()))
    return isinstance(models, pd.DataFrame) or len(getattr(models, "pattern_descriptors", [])) > 1


def _from_rdms(rdms: Any, classes: NDArray[Any]) -> Any:
    """Unpack rsatoolbox's object into a matrix, or into a mapping if it holds several."""
    matrices = list(rdms.get_matrices())
    for key, labels in rdms.pattern_descriptors.items():
        if key != "index" and sorted(map(str, labels)) == sorted(map(str, classes.tolist())):
            matrices = [pd.DataFrame(matrix, labels, labels) for matrix in matrices]
            break
    if len(matrices) == 1:
        return matrices[0]
    descriptors = [labels for key, labels in rdms.rdm_descriptors.items() if key != "index"]
    distinct = (labels for labels in descriptors if len(set(map(str, labels))) == len(matrices))
    return dict(zip(next(distinct, range(len(matrices))), matrices, strict=True))


def _as_vector(model: Any, classes: NDArray[Any], name: str) -> Floats:
    if hasattr(model, "pattern_descriptors"):
        model = _from_rdms(model, classes)
        if isinstance(model, Mapping):
            raise ValueError(f"{name} holds {len(model)} RDMs, but a name stands for one.")
    if isinstance(model, pd.DataFrame):
        model, wanted = model.rename(index=str, columns=str), list(map(str, classes.tolist()))
        if missing := [label for label in wanted if label not in model.index or label not in model]:
            raise ValueError(f"{name} lacks the conditions {missing} among its rows or columns.")
        model = model.loc[wanted, wanted]
    values, n = np.asarray(model, dtype=np.float64), len(classes)
    if values.shape not in [(n, n), (n * (n - 1) // 2,)]:
        raise ValueError(
            f"{name} has shape {values.shape}, but {n} conditions need {(n, n)} or "
            f"{(n * (n - 1) // 2,)}. Pass several models as a dict."
        )
    vector = values if values.ndim == 1 else squareform(values, checks=False)
    if not np.isfinite(vector).all():
        raise ValueError(f"{name} has NaN or infinite dissimilarities.")
    if np.ptp(vector) == 0:
        raise ValueError(f"{name} is the same for all pairs, so nothing can correlate with it.")
    if values.ndim == 2:
        rounding = 1e-6 * np.ptp(vector)
        if not np.allclose(vector, squareform(values.T, checks=False), rtol=0, atol=rounding):
            raise ValueError(f"{name} is not symmetric.")
        if values.diagonal().min() >= vector.max() - rounding:
            raise ValueError(
                f"{name} is highest on its diagonal, as similarities are. Pass dissimilarities, "
                "such as 1 minus these."
            )
    return vector
