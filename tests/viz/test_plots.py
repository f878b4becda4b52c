import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skneuro import brain, stats, viz
from skneuro.decoding import decode
from skneuro.probes import ModulationProbe, ModulationTuning
from skneuro.stats import cluster_test

TUNING_PLOTS = ["plot", "plot_heatmaps", "plot_types", "plot_histograms"]


@pytest.mark.parametrize("name", TUNING_PLOTS)
def test_plots_stay_inside_the_axes_given(example_tuning, name):
    figure, (left, right) = plt.subplots(1, 2)
    assert getattr(example_tuning, name)(ax=right) is figure
    figure.canvas.draw()
    assert not left.has_data()
    drawn = [ax for ax in figure.axes if ax is not left]
    assert all(ax.has_data() and ax.get_position().x0 >= 0.5 for ax in drawn)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TUNING_PLOTS)
@pytest.mark.parametrize("rates", [[4], [4, 8, 16]])
def test_untuned_units_with_awkward_names_draw(name, rates):
    flat = np.zeros((2, len(rates)))
    tuning = ModulationTuning(rates, flat, flat, [0, 0], [r"$\oops$", "b"])
    figure = getattr(tuning, name)()
    figure.canvas.draw()  # mathematics would fail to parse here
    assert any("oops" in text.get_text() for text in figure.findobj(plt.Text))


def test_type_counts_are_the_tables(example_tuning):
    frame = example_tuning.to_frame()
    lines = {line.get_label(): line for line in example_tuning.plot_types().axes[1].lines}
    expected = frame.rate_type.eq("flat").groupby(frame.layer).sum()
    assert_allclose(lines["flat"].get_ydata(), expected)


def test_histograms_count_every_defined_unit(example_tuning):
    counts = example_tuning.to_frame().groupby("layer").tbmf.count()
    bars = [patch.get_data() for patch in example_tuning.plot_histograms().axes[0].patches[:10]]
    areas = np.array([(bar.values - bar.baseline).sum() for bar in bars])
    assert_allclose(areas / areas.sum(), counts / counts.sum())


def test_similarity_images_hold_the_matrices(example_tuning):
    result = brain.compare(example_tuning)
    assert_allclose(result.plot().axes[0].images[0].get_array(), result.matrix)
    assert_allclose(result.plot(normalize=True).axes[0].images[0].get_array().max(axis=1), 1)
    assert_allclose(
        result.plot_by_measure().axes[2].images[0].get_array(), result.by_measure["rbmf"]
    )


def test_confusion_is_in_percent_of_each_true_class():
    names = [r"$\bad$", "é"]
    figure = viz.plot_confusion(pd.DataFrame([[30, 10], [1, 1]], names, names))
    figure.canvas.draw()
    assert_allclose(figure.axes[0].images[0].get_array(), [[75, 25], [50, 50]])
    assert "62.5%" in figure.axes[0].get_title()


def test_unit_plot_shows_that_units_traces_and_curves(net):
    probe = ModulationProbe(net, rates=[4, 40], duration=0.5).fit()
    figure = probe.plot_unit(3, 2, rates=[4])
    axes = {ax.get_title(): ax for ax in figure.axes}
    assert_allclose(axes["Layer 3, unit 2"].lines[0].get_ydata(), probe.tuning_.synchrony[18])
    trace = axes["Activity"].lines[0].get_ydata()
    assert trace.mean() == pytest.approx(probe.tuning_.activity[18, 0], rel=0.05)
    with pytest.raises(ValueError, match="no unit 8 in layer 3"):
        probe.plot_unit(3, 8)


def test_significance_bars_cover_exactly_their_samples():
    mask = [True, False, True, True, False]
    figure = viz.plot_time_course(np.arange(5) / 10, np.ones(5), significant=mask, label=r"$\bad$")
    figure.canvas.draw()
    bars = [path.get_extents().intervalx for path in figure.axes[0].collections[0].get_paths()]
    assert_allclose(bars, [[-0.05, 0.05], [0.15, 0.35]])


def test_outlines_follow_cell_borders():
    mask = np.array([[False, True, True], [False, False, False]])
    figure = viz.plot_time_matrix(np.array([0, 1]), [0, 2, 4], mask, significant=mask, chance=0.5)
    corners = np.concatenate(figure.axes[0].collections[0].get_segments())
    assert len(corners) == 2 * 6
    assert_allclose([corners.min(axis=0), corners.max(axis=0)], [[1, -0.5], [5, 0.5]])


@pytest.mark.parametrize("generalize", [False, True])
def test_decoding_plots_show_their_scores(make_trials, generalize):
    results = [decode(*make_trials(seed=seed), generalize=generalize) for seed in range(6)]
    group = cluster_test(results)
    for result, values in [(results[0], results[0].scores), (group, group.mean)]:
        ax = result.plot(onsets=[1]).axes[0]
        assert_allclose(ax.images[0].get_array() if generalize else ax.lines[0].get_ydata(), values)


def test_curves_take_a_colour_and_images_a_scale(example_tuning, make_trials):
    similarity, (X, y) = brain.compare(example_tuning), make_trials()
    for plot in (example_tuning.plot, example_tuning.plot_types, decode(X, y).plot):
        assert plot(color="black").axes[0].lines[0].get_color() == "black"
    lines = example_tuning.plot(color=["red", "green"]).axes[0].lines
    assert [line.get_color() for line in lines] == ["red", "green"] * 2
    matrix = decode(X, y, generalize=True)
    for plot in (similarity.plot, example_tuning.plot_heatmaps, matrix.plot):
        panel = plot(cmap="magma", vmin=0.2, vmax=0.9).axes[0]
        image = [*panel.images, *panel.collections][0]
        assert (image.get_cmap().name, image.get_clim()) == ("magma", (0.2, 0.9))
    assert matrix.plot(vmax=0.8).axes[0].images[0].get_clim() == pytest.approx((0.2, 0.8))


def test_a_test_of_evoked_responses_is_drawn_in_microvolts():
    data = np.random.default_rng(0).normal(3e-6, 1e-6, (8, 2, 10))
    info = mne.create_info(["Cz", "Pz"], 100, "eeg")
    result = stats.cluster_test(
        [mne.EvokedArray(one, info, verbose="error") for one in data], chance=0
    )
    panel, bar = result.plot().axes
    assert_allclose(panel.images[0].get_array(), 1e6 * data.mean(axis=0))
    assert bar.get_ylabel() == "Amplitude (µV)"
    assert list(result.axes) == ["channel", "time"]


def test_legends_and_marks_keep_off_the_data(example_tuning):
    test = brain.cascade_test(example_tuning, n_resamples=50, random_state=0)
    for figure in (brain.plot_distributions(example_tuning), example_tuning.plot(), test.plot()):
        figure.canvas.draw()
        extras = [a for ax in figure.axes for a in [ax.get_legend(), *ax.texts] if a is not None]
        assert extras
        for extra in extras:
            assert not any(extra.get_window_extent().overlaps(ax.bbox) for ax in figure.axes)
