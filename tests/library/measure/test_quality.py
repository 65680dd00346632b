"""PSNR and SSIM."""

import math

import numpy as np
import pytest

from echolume import InputError
from echolume.measure import psnr, ssim
from support.frames import speckled


def test_psnr_of_a_known_error():
    truth = np.full((300, 7), 100, np.uint8)
    image = truth.copy()
    image[::2], image[1::2] = 97, 104  # Below the truth too, where uint8 would wrap round.
    assert psnr(image, truth) == pytest.approx(10 * math.log10(255**2 / 12.5), rel=1e-12)
    assert psnr(image / 255, truth / 255, data_range=1) == pytest.approx(psnr(image, truth))
    assert psnr(truth, truth) == math.inf


@pytest.mark.parametrize("shape", [(11, 11), (40, 63), (266, 20), (267, 20), (600, 31)])
@pytest.mark.parametrize(("dtype", "span"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 255)])
def test_both_agree_with_scikit_image(shape, dtype, span):
    metrics = pytest.importorskip("skimage.metrics")
    image = speckled(shape, dtype)
    truth = 0.7 * image.astype(float) + 0.3 * speckled(shape, dtype, seed=1)
    peer = metrics.structural_similarity(
        image.astype(float), truth, data_range=span, gaussian_weights=True, use_sample_covariance=False
    )
    assert ssim(image, truth, data_range=span) == pytest.approx(peer, abs=1e-10)
    peer = metrics.peak_signal_noise_ratio(truth, image.astype(float), data_range=span)
    assert psnr(image, truth, data_range=span) == pytest.approx(peer, abs=1e-10)


def test_colour_counts_by_its_luma():
    colour = speckled((20, 30, 3))
    grey = colour @ [0.299, 0.587, 0.114]
    assert ssim(colour, grey) == pytest.approx(1)
    assert psnr(colour, grey + 1) == pytest.approx(20 * math.log10(255))


@pytest.mark.parametrize("score", [psnr, ssim])
@pytest.mark.parametrize(
    ("truth", "data_range", "cause"),
    [
        (np.zeros((20, 21)), 1, "21 × 20 pixels, but the frame has 20 × 20"),
        (np.zeros((20, 20)), None, "data_range"),
        (np.zeros((20, 20)), -1, "data_range"),
        (np.full((20, 20), np.nan), 1, "NaN"),
        (np.zeros((2, 20, 20)), 1, "a frame must be"),
        ("truth.png", 1, "integers or floats"),
    ],
)
def test_bad_input_is_explained(score, truth, data_range, cause):
    with pytest.raises(InputError, match=cause):
        score(np.zeros((20, 20)), truth, data_range=data_range)


def test_ssim_needs_room_for_its_window():
    with pytest.raises(InputError, match="11 × 11"):
        ssim(speckled((10, 50)), speckled((10, 50)))
