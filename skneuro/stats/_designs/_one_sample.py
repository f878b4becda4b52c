"""One-sample t against 0, with whole subjects' signs flipped."""

import numpy as np

from skneuro._types import Floats
from skneuro.stats._designs._design import (
    MAX_T,
    Design,
    Null,
    centred,
    t_of_correlations,
    unit_length,
)
from skneuro.stats._designs._draws import draw_counts, draw_flips, resampling_gains
from skneuro.stats._designs._skew import is_plainly_skewed

_FEWEST_TO_RESAMPLE = 8  # with fewer people, a bootstrap finds nothing at all
_WEAK_T = 3


def one_sample(effects: Floats, n_most: int, two_sided: bool, rng: np.random.Generator) -> Design:
    """Test `effects`, of shape (n_subjects, n_cells), with up to `n_most` distinct flips."""
    n = len(effects)
    # The t follows from the cosine between the effects and the signs. No flip changes a length.
    scaled = unit_length(effects) / np.sqrt(n)

    def t_values(signs: Floats) -> Floats:
        return t_of_correlations(signs @ scaled, n - 1)

    flips = draw_flips(n, n_most, two_sided, rng)
    nulls = [Null("sign flips", flips[1:], t_values)]
    residuals = centred(effects)

    def resampled(counts: Floats) -> Floats:
        means = counts @ residuals / n
        variances = np.maximum(counts @ residuals**2 / n - means**2, 1e-300)
        mean_gain, variance_gain = (gain[:, None] for gain in resampling_gains(counts))
        t = mean_gain * means * np.sqrt((n - 1) / (variance_gain * variances))
        return np.clip(t, -MAX_T, MAX_T)

    # Strong effects skew scores by pressing them against a ceiling, which says nothing of noise.
    observed = t_values(flips[:1])[0]
    if n >= _FEWEST_TO_RESAMPLE and is_plainly_skewed(residuals[:, np.abs(observed) < _WEAK_T]):
        nulls.append(Null("bootstrap", draw_counts(n, n_most - 1, rng), resampled, True))
    return Design(
        observed=observed,
        degrees_of_freedom=(n - 1,),
        nulls=nulls,
        n_distinct=len(flips),
        is_exact=2 ** (n - two_sided) <= n_most,
    )
