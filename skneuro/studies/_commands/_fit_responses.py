"""From sounds and responses to a model and a report: the `fit-responses` command."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.pipeline import Pipeline

from skneuro import datasets, models, probes, viz
from skneuro._types import PathLike
from skneuro.studies._report import _methods
from skneuro.studies._report._folders import check_folder
from skneuro.studies._report._page import Results


def fit_responses_from_files(
    sounds: PathLike,
    responses: PathLike,
    out: PathLike,
    *,
    out_sfreq: float,
    sfreq: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> str:
    """Run ``skneuro fit-responses``, and return the summary.

    Parameters
    ----------
    sounds, responses, sfreq
        As in `datasets.load_responses`.
    out : path-like
        The folder for the report and the model.
    out_sfreq : float
        The responses' rate in Hz.
    seed : int, default=0
        The random seed.
    overwrite : bool, default=False
        Replace the results that skneuro wrote there before.
    **options
        Passed to `models.make_response_model`.
    """
    check_folder(out, overwrite)
    X, sfreq, y, channels = datasets.load_responses(sounds, responses, sfreq=sfreq)
    model = models.make_response_model(sfreq, out_sfreq, random_state=seed, **options)
    scores = models.cross_validate_responses(model, X, y, by="channel", random_state=seed)
    if channels:
        scores["channel"] = scores["channel"].map(dict(enumerate(channels)))
    model.fit(X, y)
    fields = probes.STRFProbe(model, layers=["output"], random_state=seed).fit().tuning_
    first, *others = models.describe_scores(scores)
    n_channels = model[-1].n_channels_

    def figures() -> Iterator[tuple[str, Figure]]:
        yield "held_out_scores", _plot_scores(scores)
        yield "first_sound", _plot_fit(model, X[0], y[0])
        yield "receptive_fields", fields.plot()

    return Results(
        "A model of neural responses",
        [
            f"{len(X)} sounds and {n_channels} channel(s). Held out: {first}",
            *others,
            f"Linear receptive fields: {fields.to_frame()['linear_r'].count()} of {n_channels} "
            "fitted channels have one",
        ],
        [_methods.responses(model, scores)],
        seed,
        {"held_out": scores, "receptive_fields": fields.to_frame()},
        figures,
        models={"model.safetensors": model},
        saved={"receptive_fields": fields},
    ).save(out, overwrite=overwrite)


def _plot_scores(scores: pd.DataFrame) -> Figure:
    means = scores.groupby("model", sort=False)["r"].mean().fillna(0)
    means["ceiling"] = scores["ceiling"].mean()
    figure, ((ax,),) = viz.panels(None, 1, 1, (5.5, 2.4))
    ax.barh(means.index[::-1], means[::-1])
    ax.set_xlabel("Correlation with the mean response, held out")
    return figure


def _plot_fit(model: Pipeline, sound: Any, response: Any) -> Figure:
    """Draw the channel that varies most, for a sound that the model was trained on."""
    n_times, n_channels = response.shape[-1], model[-1].n_channels_
    traces = np.ma.masked_invalid(response.reshape(-1, n_channels, n_times)).mean(axis=0)
    channel = int(traces.var(axis=1).argmax())
    fitted = model.predict([sound])[0].reshape(n_channels, -1)[channel, :n_times]
    curves = {"Recorded": np.asarray(traces[channel]), "Fitted": fitted}
    times = np.arange(n_times) / model[0].out_sfreq
    return viz.plot_time_courses(times, curves, measure=f"Channel {channel}, in training")
