"""An RNN from sound to evoked response
====================================

What kinds of unit does a network need in order to produce an evoked response? This fits one to a
simulated oddball experiment, and then studies its units.
"""

from sklearn.pipeline import make_pipeline

from skneuro import datasets, encoders, models, probes, viz

oddball = datasets.make_oddball(8, random_state=0)
model = make_pipeline(
    encoders.STFTCochleagram(oddball.sfreq),
    models.RecurrentRegressor(max_steps=800, random_state=0),
).fit(oddball.sounds, oddball.responses)

# %%
# Its response to a deviant, beside the mean of the trials that it was fitted to.

(predicted,) = model.predict([oddball.conditions["fD1"].waveform])
recorded = oddball.responses[oddball.labels == "fD1"].mean(axis=0)
curves = {"Simulated trials": 1e6 * recorded, "Model": 1e6 * predicted}
viz.plot_time_courses(oddball.times, curves, measure="Response (µV)")

# %%
# Units are classified by when they peak.

probe = probes.LatencyProbe(model, oddball.conditions).fit()
probe.tuning_.plot()

# %%
# The model can be played tones that it never heard. With only five sounds to learn from, take its
# answers as hypotheses.

probes.sweep_tones(model, "level").plot(gain=1e6, measure="Response (µV)")
