"""Designs of a group test: a statistic, and ways to draw it under the null hypothesis.

Each design has up to three nulls, and a result must pass them all.

1. A permutation, which is exact if people (or conditions) are alike in every way.
2. Sign flips, which keep each person's own spread, and hold if the noise is symmetric.
3. A bootstrap of the residuals, which keeps their skew too. It costs power, so it runs only where
   the residuals speak against both of the others.

Every statistic is made of weighted sums over people, so a block of draws is one matrix product.
"""

from skneuro.stats._designs._conditions import repeated_measures
from skneuro.stats._designs._covariate import regression
from skneuro.stats._designs._design import Design, Null
from skneuro.stats._designs._groups import independent_groups
from skneuro.stats._designs._one_sample import one_sample

__all__ = ["Design", "Null", "independent_groups", "one_sample", "regression", "repeated_measures"]
