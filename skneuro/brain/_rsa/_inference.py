"""Correlations between dissimilarities, without each sound in turn and with the sounds shuffled.

rsatoolbox gives the scores. Its bootstrap ranks every matrix again for each sample, so these work
on ranks that are computed once.
"""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from skneuro._types import Floats


def normalised(vectors: Floats, method: str) -> Floats:
    """Scale (..., n_pairs) so that a dot product is a correlation. A constant becomes 0."""
    values = rankdata(vectors, axis=-1) if method == "spearman" else vectors
    centred = values - values.mean(axis=-1, keepdims=True)
    norms = np.linalg.norm(centred, axis=-1, keepdims=True)
    return centred / np.where(norms > 0, norms, np.inf)


def without_each_sound(layers: Floats, brain: Floats, n_sounds: int) -> Floats:
    """Correlate (n_layers, n_pairs) with (n_repeats, n_times, n_pairs), both `normalised`.

    Returns the means over repeats, of shape (n_layers, n_times, n_sounds).
    """
    pairs = np.triu_indices(n_sounds, 1)
    n_pairs, columns = len(pairs[0]), np.tile(np.arange(len(pairs[0])), 2)
    has_sound = sparse.csr_array((np.ones(2 * n_pairs), (np.concatenate(pairs), columns)))
    n_left = n_pairs - (n_sounds - 1)

    def sums(values: Floats) -> Floats:
        return values.sum(axis=1, keepdims=True) - (has_sound @ values.T).T

    def mean_and_norm(values: Floats) -> tuple[Floats, Floats]:
        mean = sums(values) / n_left
        squares = sums(values**2) - n_left * mean**2
        return mean, np.sqrt(np.where(squares > 1e-12, squares, np.inf))

    total = np.zeros((len(layers), brain.shape[1], n_sounds))
    of_layers = list(zip(layers, *mean_and_norm(layers), strict=True))
    for repeat in brain:
        mean, norm = mean_and_norm(repeat)
        for row, (layer, own_mean, own_norm) in enumerate(of_layers):
            total[row] += (sums(repeat * layer) - n_left * mean * own_mean) / (norm * own_norm)
    return total / len(brain)


def shuffled_maxima(
    layers: Floats, brain: Floats, n_permutations: int, rng: np.random.Generator
) -> Floats:
    """Return the highest correlation over layers and times, for each shuffling of the sounds."""
    pooled, places = brain.mean(axis=0).T, squareform(np.arange(layers.shape[1]))
    rows, columns = np.triu_indices(len(places), 1)
    maxima = np.empty(n_permutations)
    for index in range(n_permutations):
        order = rng.permutation(len(places))
        maxima[index] = np.max(layers[:, places[order[rows], order[columns]]] @ pooled)
    return maxima
