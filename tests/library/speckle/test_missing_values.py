"""NaN, infinity and placeholders in arrays, and arrays that carry their own mask."""

import numpy as np
import pytest

from echolume import Clip, Despeckler, InputError, despeckle
from echolume.measure import psnr, ssim
from support.frames import speckled

DOUBLE_MAX, SINGLE_MAX = np.finfo(np.float64).max, float(np.finfo(np.float32).max)
MISSING = [np.nan, np.inf, -np.inf, -DOUBLE_MAX, DOUBLE_MAX, -SINGLE_MAX]
ROWS, COLUMNS = np.indices((160, 200))
FAN = (abs(COLUMNS - 100) < 0.7 * ROWS) & (np.hypot(ROWS, COLUMNS - 100) < 150)


@pytest.fixture
def decibels():
    return speckled(FAN.shape, np.float64) / 255 * 60 - 60


def roughness(picture):
    return np.diff(picture[80:120, 70:130]).std(dtype=float)


@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.parametrize("preset", ["balanced", "natural"])
def test_missing_values_outside_a_given_mask_change_nothing(backend, decibels, missing, preset):
    mask = FAN & (np.random.default_rng(0).random(FAN.shape) > 0.01)
    image = np.where(mask, decibels, missing)
    result, expected = (
        despeckle(frame, preset=preset, mask=mask, backend=backend)
        for frame in (image, np.where(mask, decibels, decibels[mask].min()))
    )
    np.testing.assert_array_equal(result, np.where(mask, expected, missing))
    assert roughness(np.where(mask, result, expected)) < roughness(np.where(mask, decibels, expected))


@pytest.mark.parametrize("missing", [np.nan, -np.inf])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_fan_in_a_missing_surround_is_found_and_filtered(backend, decibels, missing, dtype):
    images = np.where(FAN, [decibels, decibels[:, ::-1]], missing).astype(dtype)
    results = despeckle(images, backend=backend)
    expected = despeckle(np.where(FAN, images, images[:, FAN].min()), backend=backend)
    np.testing.assert_array_equal(results, np.where(FAN, expected, images))
    assert roughness(results[0]) < 0.7 * roughness(images[0])


def test_a_despeckler_keeps_them_in_colour_and_in_place(backend, decibels):
    frame = np.dstack([decibels] * 3)
    frame[~FAN, 1] = np.nan
    before, despeckler = frame.copy(), Despeckler(mask=FAN, backend=backend)
    assert despeckler(frame, out=frame) is frame
    np.testing.assert_array_equal(frame[~FAN], before[~FAN])
    assert np.isfinite(frame[FAN]).all() and roughness(frame[..., 1]) < 0.7 * roughness(decibels)


@pytest.mark.gpu
def test_a_device_array_keeps_them(decibels):
    import cupy

    image = np.where(FAN, decibels, -np.inf).astype(np.float32)
    np.testing.assert_array_equal(despeckle(cupy.asarray(image)).get(), despeckle(image, backend="cuda"))


@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.parametrize("mask", ["auto", "off", FAN], ids=["auto", "off", "given"])
def test_among_the_pixels_to_filter_they_are_refused(decibels, missing, mask):
    decibels[100, 90] = missing
    with pytest.raises(InputError, match=r"NaN, infinite or huge .* row 100, column 90"):
        despeckle(decibels, mask=mask)


def test_the_advice_works(decibels):
    decibels[100, 90] = -np.inf
    with pytest.raises(InputError, match=r"-60 in decibels; .* mask=numpy.isfinite\(image\) for one"):
        despeckle(decibels)
    for result in (despeckle(decibels, mask=np.isfinite(decibels)), despeckle(np.fmax(decibels, -60))):
        assert roughness(np.fmax(result, -60)) < 0.7 * roughness(np.fmax(decibels, -60))


def test_one_mask_leaves_out_the_gaps_of_every_frame(decibels):
    stack = np.stack([decibels] * 2)
    stack[0, 100, 90] = stack[1, 20, 30] = -np.inf
    result = despeckle(stack, mask=np.isfinite(stack).all(axis=0))
    assert (np.isfinite(result) == np.isfinite(stack)).all()
    assert roughness(result[1]) < 0.7 * roughness(decibels)


def test_a_clip_refuses_a_placeholder(decibels):
    decibels[9, 9] = np.inf
    with pytest.raises(InputError, match="placeholder"):
        Clip("a", 1, lambda _: np.nan_to_num(decibels))


@pytest.mark.parametrize("far", [-99999, 1e20])
def test_a_far_value_that_turns_the_filter_off_is_named(decibels, far):
    assert not Clip("a", 1, lambda _: decibels).notices
    decibels[3, 3] = far
    for filter_ in (despeckle, Despeckler()):
        with pytest.warns(UserWarning, match="the filter hardly acts") as caught:
            filter_(decibels)
        assert [warning.filename for warning in caught] == [__file__]
    assert "the filter hardly acts" in Clip("a", 1, lambda _: decibels).notices[0]


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_a_masked_array_is_filtered_under_its_mask(dtype):
    frame = speckled(FAN.shape, dtype)
    image = np.ma.masked_equal(np.where(FAN, frame, dtype(-9999)), -9999)
    result = despeckle(image)
    expected = despeckle(np.where(FAN, frame, frame[FAN].min()), mask=FAN)
    assert (result.mask == ~FAN).all() and result.dtype == dtype
    np.testing.assert_array_equal(result.data, np.where(FAN, expected, -9999))
    with pytest.raises(InputError, match="same mask"):
        despeckle(np.ma.stack([image, image[::-1]]))
    with pytest.raises(InputError, match="masked entries"):
        Despeckler()(image)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_is_an_image(decibels):
    np.testing.assert_array_equal(despeckle(np.asmatrix(decibels)), despeckle(decibels))


@pytest.mark.parametrize("score", [psnr, ssim])
def test_scores_take_missing_values_outside_their_mask(decibels, score):
    truth, left = np.roll(decibels, 1, 0), COLUMNS < 120
    expected = score(decibels[:, :120], truth[:, :120], data_range=60)
    assert score(np.where(left, decibels, np.nan), truth, data_range=60, mask=left) == pytest.approx(expected)
