import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skneuro.viz import plot_evoked, plot_scalp_maps


@pytest.fixture
def evoked():
    names = ["Fp1", "Fp2", "C3", "C4", "Cz", "Pz", "O1", "O2"]
    data = 1e-6 * np.arange(1, 9)[:, None] * np.linspace(0, 1, 61)
    return mne.EvokedArray(data, mne.create_info(names, 100, "eeg"), tmin=-0.1)


def test_the_strongest_channels_are_drawn_whole(evoked):
    axes = plot_evoked({"a": evoked}).axes
    assert [ax.get_title() for ax in axes] == evoked.ch_names[2:]
    assert_allclose(axes[-1].lines[0].get_ydata(), 1e6 * evoked.data[-1])
    assert all(ax.get_ylim()[1] >= 8 for ax in axes)


def test_scalp_maps_need_positions_and_include_a_time(evoked):
    with pytest.raises(ValueError, match="no positions"):
        plot_scalp_maps({"a": evoked})
    figure = plot_scalp_maps({"b minus a": evoked.set_montage("spherical_1020")}, include=0.31)
    assert "0.310 s" in [ax.get_title() for ax in figure.axes]
    assert figure.axes[0].get_ylabel() == "b minus a"
