"""Files of floats in which some pixels have no value."""

import numpy as np
import pytest

import echolume

FAN = np.hypot(*np.ogrid[-32:32, -32:32]) < 28
DECIBELS = 20 * np.log10(np.random.default_rng(0).rayleigh(size=(3, 64, 64))).astype(np.float32)


@pytest.mark.parametrize("missing", [-np.inf, np.nan, np.inf, np.finfo(np.float32).min])
def test_a_surround_without_values_is_read_as_one_black(tmp_path, missing):
    np.save(tmp_path / "a.npy", np.where(FAN, DECIBELS, missing))
    with echolume.read_clip(tmp_path / "a.npy") as clip:
        np.testing.assert_array_equal(list(clip), np.where(FAN, DECIBELS, DECIBELS[0][FAN].min()))
        assert len(clip.notices) == 1 and "read as black" in clip.notices[0]


def test_within_the_picture_only_minus_infinity_is_black(tmp_path):
    frames = DECIBELS.copy()
    frames[:, 30, 30] = -np.inf, -np.inf, np.nan
    np.save(tmp_path / "a.npy", frames)
    with echolume.read_clip(tmp_path / "a.npy") as clip:
        assert clip[1][30, 30] == DECIBELS[0].min()
        with pytest.raises(echolume.InputError, match="frame 3: its picture holds NaN"):
            clip[2]
