import numpy as np
import pytest

from echolume.live.simulator import CYSTS, POINT_TARGETS, pixel_of, simulated_clip


@pytest.fixture(scope="module")
def clip():
    return simulated_clip()


def patch(frame, x, depth, reach):
    row, column = pixel_of(x, depth)
    return frame[row - reach : row + reach + 1, column - reach : column + reach + 1].astype(float)


def test_the_fan_shows_dark_cysts_and_bright_points_in_liver(clip):
    frame = clip[0]
    liver = patch(frame, -12, 56, 20).mean()
    assert frame[0].max() == frame[:200, :100].max() == 0
    assert 70 < liver < 140
    for cyst in CYSTS:
        assert patch(frame, cyst.x, cyst.depth, 5).mean() < liver / 4
    for target in POINT_TARGETS:
        assert patch(frame, *target, 3).max() > 2 * liver


def test_the_speckle_is_fully_developed(clip):
    """A Rayleigh envelope has a standard deviation of 5.57 dB, which interpolation lowers a little."""
    decibels = (patch(clip[0], -12, 56, 28) / 255) ** (1 / 1.35) * 52
    assert 4.2 < decibels.std() < 5.8


def test_speckle_moves_with_the_tissue_and_the_loop_has_no_seam(clip):
    def likeness(first, second):
        return np.corrcoef(*(patch(clip[index], -12, 56, 20).ravel() for index in (first, second)))[0, 1]

    assert likeness(25, 26) > 0.7  # Breath is held for a moment here.
    assert likeness(0, 25) < 0.3
    assert likeness(-1, 0) > 0.3
