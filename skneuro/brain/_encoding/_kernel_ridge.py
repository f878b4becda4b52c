"""Ridge regression for one value per sound, through the sounds' similarities in each layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert

from skneuro._types import Floats, Singles

ALPHAS = np.geomspace(1e-6, 1e3, 28)  # for kernels whose diagonal has a mean of 1
_ROUNDING = 1e-6  # a unit whose SD is below this share of its mean is constant


@dataclass(frozen=True)
class KernelFit:
    """The fit of one mixture of layers.

    Attributes
    ----------
    merit : array of shape (n_targets,)
        The log marginal likelihood at each target's best penalty, less a constant.
    alpha : array of shape (n_targets,)
        That penalty.
    """

    merit: Floats
    alpha: Floats
    mixture: Floats
    basis: Floats
    coef: Singles
    mean: Floats
    sd: Floats

    def predict(self, kernels: Floats) -> NDArray[Any]:
        """Predict (n_sounds, n_targets), from what `KernelSolver.prepare` gave."""
        design = np.tensordot(self.mixture, kernels, axes=1) @ self.basis
        return design.astype(np.float32) @ self.coef * self.sd + self.mean


class KernelSolver:
    """The training sounds' standardised activations, of shape (n_sounds, n_units) in each layer.

    A mixture m of the layers has the kernel K = sum(m[l] K[l]), which is banded ridge with the
    penalty alpha / m[l] on layer l. With K = Q diag(e) Q' and z = Q'y, the log marginal likelihood
    of alpha is -(n log sum(z^2 / (e + alpha)) + sum(log(e + alpha))) / 2. So one product with y
    serves every penalty, where leave-one-out errors need one for each.
    """

    n_mixtures, block_size, temperature = 24, 2048, 8

    def __init__(self, layers: Sequence[NDArray[Any]]) -> None:
        self.scales = [_offsets_and_gains(layer) for layer in layers]
        self.units = [
            (x - mean) * gain for x, (mean, gain) in zip(layers, self.scales, strict=True)
        ]
        self.kernels = np.array([x @ x.T for x in self.units], dtype=float)
        # Contrasts between the sounds leave the intercept out of the problem.
        self.contrasts = helmert(len(layers[0]))
        self.decompositions: dict[bytes, tuple[Floats, Floats]] = {}

    def prepare(self, layers: Sequence[NDArray[Any]]) -> Floats:
        """Compare new sounds with the training sounds: (n_layers, n_new, n_training)."""
        kernels = []
        for x, (mean, gain), units in zip(layers, self.scales, self.units, strict=True):
            # No training sound lies more than sqrt(n) SDs out. A unit that was all but silent in
            # training would otherwise swamp a new sound's prediction.
            limit = np.sqrt(len(units) / max(1, int(np.count_nonzero(gain))))
            kernels.append(np.clip((x - mean) * gain, -limit, limit) @ units.T)
        return np.array(kernels, dtype=float)

    def targets(self, y: Sequence[NDArray[Any]] | NDArray[Any]) -> tuple[Singles, Floats, Floats]:
        """Standardise responses of shape (n_sounds, n_targets), so that float32 is enough."""
        mean, sd = np.mean(y, axis=0, dtype=float), np.std(y, axis=0, dtype=float)
        return ((y - mean) / np.where(sd > 0, sd, 1)).astype(np.float32), mean, sd

    def fit(self, mixture: Floats, targets: tuple[Singles, Floats, Floats]) -> list[KernelFit]:
        """Fit each target with its own penalty."""
        (y, mean, sd), (eigenvalues, basis) = targets, self._decompose(mixture)
        z = y.T @ basis.astype(np.float32)
        shrinkage = (1 / (eigenvalues + ALPHAS[:, None])).astype(np.float32)
        # Minus twice the log likelihood, over n, is the logarithm of this.
        costs = np.square(z) @ (shrinkage.T / np.exp(np.log(shrinkage).mean(axis=1)))
        best = costs.argmin(axis=1)
        merit = -len(eigenvalues) / 2 * np.log(costs[np.arange(len(z)), best] + 1e-30, dtype=float)
        z *= shrinkage[best]
        return [KernelFit(merit, ALPHAS[best], mixture, basis, z.T, mean, sd)]

    def _decompose(self, mixture: Floats) -> tuple[Floats, Floats]:
        if (key := mixture.tobytes()) not in self.decompositions:
            kernel = np.tensordot(mixture, self.kernels, axes=1)
            eigenvalues, vectors = np.linalg.eigh(self.contrasts @ kernel @ self.contrasts.T)
            self.decompositions[key] = np.maximum(eigenvalues, 0), self.contrasts.T @ vectors
        return self.decompositions[key]


def _offsets_and_gains(x: NDArray[Any]) -> tuple[Floats, Floats]:
    mean = x.mean(axis=0, dtype=float)
    return mean, unit_gains(mean, x.std(axis=0, dtype=float))


def unit_gains(mean: Floats, sd: Floats) -> Floats:
    """Give the units that vary equal variances that sum to 1, and the others none."""
    varies = sd > _ROUNDING * np.abs(mean)
    return varies / np.where(varies, sd * np.sqrt(varies.sum()), 1)
