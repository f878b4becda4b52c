"""Models with noise of their own: seed it afresh for each trial, and bound what it can fake."""

import contextlib
import random
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import stdtrit

from skneuro._seeds import draw_seed
from skneuro._types import Floats

N_REPEATS = 16  # of one stimulus, from which the size of a model's noise is estimated
ALPHA = 0.05  # the chance that noise passes for a response anywhere in an experiment

_GLOBAL_GENERATORS = threading.RLock()


@contextlib.contextmanager
def seeded_noise(key: Sequence[int], own_generators: Iterable[Any] = ()) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python, and restore them afterwards.

    Parameters
    ----------
    key : sequence of int
        Different keys give independent noise.
    own_generators : iterable of torch or NumPy generators, default=()
        Those that a private copy of the model holds. They are seeded, and not restored.
    """
    seeds = np.random.default_rng(key)
    gpus = list(range(torch.cuda.device_count())) if torch.cuda.is_initialized() else []
    with _GLOBAL_GENERATORS, torch.random.fork_rng(devices=gpus):
        numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
        np.random.seed(draw_seed(seeds, 32))  # noqa: NPY002
        random.seed(draw_seed(seeds, 32))
        on_gpus = [torch.cuda.default_generators[gpu] for gpu in gpus]
        for generator in [torch.default_generator, *on_gpus, *own_generators]:
            if isinstance(generator, torch.Generator):
                generator.manual_seed(draw_seed(seeds, 32))
            else:
                generator.bit_generator.state = type(generator.bit_generator)(
                    draw_seed(seeds, 32)
                ).state
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)


def noise_limit(repeats: NDArray[Any], n_tests: int) -> Floats:
    """Find the value that one more repeat would hardly ever exceed.

    This is Student's prediction limit, with Bonferroni's correction.

    Parameters
    ----------
    repeats : array of shape (n_repeats, ...)
        A statistic, measured again and again where there is only noise.
    n_tests : int
        The number of values in the whole experiment that are held against such a limit.

    Returns
    -------
    limit : array of shape (...)
    """
    n = len(repeats)
    spread = repeats.std(axis=0, ddof=1) * np.sqrt(1 + 1 / n)
    return repeats.mean(axis=0) - stdtrit(n - 1, ALPHA / n_tests) * spread
