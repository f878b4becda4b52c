"""The recommended way from waveforms to responses."""

from typing import Any

from sklearn.pipeline import Pipeline

from skneuro._types import Estimator, RandomState
from skneuro._validation import check_choice
from skneuro.encoders import ear_cochleagram
from skneuro.models._responses._convolutional._regressor import DilatedConvRegressor
from skneuro.models._responses._linear._regressor import TRFRegressor
from skneuro.models._responses._recurrent._regressor import RecurrentRegressor


def make_response_model(
    sfreq: float,
    out_sfreq: float,
    kind: str = "conv",
    random_state: RandomState = None,
    *,
    quick: bool = False,
    **params: Any,
) -> Pipeline:
    """Build a model that predicts neural responses from waveforms.

    Its encoder has a gammatone filter for each bandwidth of the ear, from 50 Hz to 0.45 `sfreq`,
    and compresses their outputs. The loss follows from the data: Poisson for spikes, and the
    squared error for signed signals.

    Parameters
    ----------
    sfreq : float
        The sounds' rate in Hz.
    out_sfreq : float
        The responses' rate in Hz. Step ``j`` is the time ``j / out_sfreq`` in the sound.
    kind : {"conv", "rnn", "linear"}, default="conv"
        An ensemble of `DilatedConvRegressor`, a regularised `RecurrentRegressor`, or
        `TRFRegressor`.
    random_state : int, Generator or None, default=None
        Seeds a network.
    quick : bool, default=False
        Train a network in a fraction of the time, for a first look.
    **params
        Parameters of the regressor, in place of these defaults.

    Returns
    -------
    model : Pipeline
        With the steps "encoder" and "regressor".

    Examples
    --------
    >>> import numpy as np
    >>> sounds = np.random.default_rng(0).normal(0, 0.1, (6, 4000))  # half a second each
    >>> responses = np.abs(sounds).reshape(6, 50, 80).mean(axis=2)
    >>> model = make_response_model(8000, 100, "linear").fit(sounds, responses)
    >>> model.predict(sounds).shape
    (6, 50)
    """
    encoder = ear_cochleagram(sfreq, out_sfreq).fit()  # checks both rates
    regressor: Estimator
    if check_choice("kind", kind, ("conv", "rnn", "linear")) == "linear":
        regressor = TRFRegressor(out_sfreq, padding="silence")
    elif kind == "rnn":
        steps = 150 if quick else 1000
        regressor = RecurrentRegressor(
            1,
            128,
            "gru",
            recipe="regularized",
            max_steps=steps,
            batch_size=16,
            random_state=random_state,
        )
    else:
        size = {"n_members": 1, "max_steps": 350} if quick else {"n_members": 6}
        regressor = DilatedConvRegressor(sfreq=out_sfreq, random_state=random_state)
        regressor.set_params(**size)
    return Pipeline([("encoder", encoder), ("regressor", regressor.set_params(**params))])
