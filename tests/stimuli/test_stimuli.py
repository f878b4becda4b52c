import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import hilbert

from skneuro import stimuli


def spectrum(sound):
    return 2 * np.abs(np.fft.rfft(sound)) / len(sound)


def test_ultrasonic_tone_has_one_line_at_its_level():
    amplitude = stimuli.db_to_amplitude(60)
    lines = spectrum(stimuli.tone(40_000, 1, sfreq=100_000, amplitude=amplitude))
    assert_allclose(lines, 0.1 * (np.arange(len(lines)) == 40_000), atol=1e-9)
    assert stimuli.amplitude_to_db(amplitude) == pytest.approx(60)


def test_ramps_are_raised_cosines():
    sound = stimuli.tone(2000, 0.2, sfreq=16_000, ramp=0.05)
    assert_allclose(
        np.abs(hilbert(sound))[[0, 400, 1600, -401, -1]], [0, 0.5, 1, 0.5, 0], atol=1e-3
    )


def test_am_tone_has_sidebands_of_half_its_depth():
    sound = stimuli.am_tone(1000, 40, 1, sfreq=8000, depth=0.6, rms=0.2)
    lines = spectrum(sound)
    assert_allclose(lines[[960, 1040]] / lines[1000], 0.3)
    assert sound.std() == pytest.approx(0.2)


def test_am_noise_is_seeded_noise_times_the_envelope():
    carrier = np.random.default_rng(3).standard_normal(4000)
    expected = carrier * (1 - np.cos(2 * np.pi * 10 * np.arange(4000) / 8000))
    expected *= 0.05 / np.sqrt(np.mean(expected**2))
    assert_allclose(stimuli.am_noise(10, 0.5, sfreq=8000, rms=0.05, random_state=3), expected)


def test_clicks_do_not_drift():
    sound = stimuli.click_train(3, 10, sfreq=1000, amplitude=-2, width=0.002)
    onsets = np.round(np.arange(30) * 1000 / 3)
    assert_array_equal(np.flatnonzero(sound == -2), np.sort(np.r_[onsets, onsets + 1]))


def test_levels_of_a_batch_equal_single_calls():
    batch = np.random.default_rng(0).standard_normal((3, 50)) * [[1], [2], [3]]
    assert_allclose(stimuli.set_rms(batch, 0.3), [stimuli.set_rms(row, 0.3) for row in batch])
    assert stimuli.rms(np.full(9, 30_000, dtype=np.int16)) == 30_000


@pytest.mark.parametrize(("db_down", "sounding"), [(35, True), (45, False)])
def test_silence_is_40_db_below_the_loudest_part(db_down, sounding):
    sound = np.r_[np.ones(1000), np.full(1000, 10 ** (-db_down / 20))]
    frames = stimuli.sounding_frames(sound, sfreq=1000)
    assert frames[:1000].all()
    assert (frames[1050:1950] == sounding).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: stimuli.tone(10_000, 1, sfreq=16_000), "frequency reaches 10000 Hz.*Nyquist"),
        (lambda: stimuli.am_noise(600, 1, sfreq=1000), "rate reaches 600"),
        (lambda: stimuli.am_tone(450, 100, 1, sfreq=1000), r"frequency \+ rate reaches 550"),
        (lambda: stimuli.click_train(600, 1, sfreq=1000), "Nyquist"),
        (lambda: stimuli.click_train(100, 1, sfreq=1000, width=0.02), "merge"),
        (lambda: stimuli.tone(100, np.nan, sfreq=1000), "duration must be"),
        (lambda: stimuli.tone(100, 1e-9, sfreq=1000), "less than one sample"),
        (lambda: stimuli.tone(100, 1, sfreq=1000, ramp=0.6), "ramp"),
        (lambda: stimuli.am_noise(4, 1, sfreq=1000, depth=2), "depth"),
        (lambda: stimuli.set_rms(np.zeros(5), 1), "silent"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
