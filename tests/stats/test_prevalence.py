from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from skneuro.decoding import decode
from skneuro.stats import prevalence


@pytest.mark.parametrize("alpha", [0.05, 0.2])
@pytest.mark.parametrize(("k", "n"), [(0, 10), (1, 30), (3, 12), (12, 20), (7, 7), (150, 400)])
def test_the_posterior_equals_one_on_a_grid(k, n, alpha):
    shares = np.linspace(0, 1, 20_001)
    posterior = binom.pmf(k, n, alpha + (1 - alpha) * shares)
    posterior /= posterior.sum()
    order = np.argsort(-posterior)
    densest = shares[order[: np.searchsorted(posterior[order].cumsum(), 0.9) + 1]]
    result = prevalence(np.arange(n) < k, alpha=alpha, confidence=0.9)
    assert result.estimate == pytest.approx(shares[order[0]], abs=2e-4)
    assert result.interval == pytest.approx((densest.min(), densest.max()), abs=2e-4)
    assert posterior[shares > result.lower_bound].sum() == pytest.approx(0.9, abs=2e-3)
    assert result.p_value == pytest.approx(binomtest(k, n, alpha, "greater").pvalue)


def test_people_count_by_their_own_test(make_trials):
    results = {
        seed: decode(*make_trials(effect=effect, seed=seed), n_permutations=39, random_state=0)
        for seed, effect in enumerate([3, 3, 0, 3, 0])
    }
    result = prevalence(results)
    assert (result.subject_p_values <= 0.05).tolist() == [True, True, False, True, False]
    assert prevalence([one.p_values for one in results.values()]).interval == result.interval
    shares, density = result.plot().axes[0].lines[0].get_data()
    assert np.trapezoid(density, shares) == pytest.approx(1, abs=1e-3)

    one = results[0]
    for people, options, message in [
        (one, {}, "one for each subject"),
        ([], {}, "no subjects"),
        ([replace(one, p_values=None)], {}, "Pass n_permutations"),
        ([one], {"alpha": 0.01}, "too few permutations"),
        ([0.1, np.nan], {}, r"results\[1\] must be"),
        ([1, 0, 1], {}, "floats from 0 to 1, or booleans"),
        ([0.1], {"alpha": 1}, "between 0 and 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            prevalence(people, **options)
