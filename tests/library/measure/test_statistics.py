"""The figures of regions and lines, and the phantom, against exact values."""

import math

import numpy as np
import pytest
from scipy import ndimage

from echolume import InputError
from echolume.measure import (
    Distance,
    Ellipse,
    cnr,
    gcnr,
    histograms,
    line_profile,
    region_statistics,
    speckle_phantom,
)
from support.frames import speckled


def test_exact_figures():
    figures = region_statistics(np.array([2, 4, 4, 4, 5, 5, 7, 9], np.uint8))
    assert (figures.count, figures.mean, figures.std, figures.snr) == (8, 5, 2, 2.5)
    assert cnr([7, 13], [26, 34]) == cnr([26, 34], [7, 13]) == 4
    assert gcnr([0, 1, 2, 3], [3, 255]) == 0.75
    assert (gcnr([0, 254], [1, 255]), gcnr([1, 2], [2, 1, 1, 2]), gcnr([3e30], [3e30])) == (1, 0, 0)


def test_rayleigh_speckle_has_its_textbook_figures():
    dark, bright = np.random.default_rng(0).rayleigh([[1], [2]], (2, 400_000))
    assert region_statistics(dark).snr == pytest.approx(1.913, abs=0.01)
    assert gcnr(dark, bright) == pytest.approx(4 ** (-1 / 3) - 4 ** (-4 / 3), abs=0.005)


def test_flat_and_empty_regions():
    assert region_statistics([0.1] * 7).snr == cnr([1], [2]) == math.inf
    assert math.isnan(region_statistics([0, 0]).snr) and math.isnan(cnr([1], [1]))
    with pytest.raises(InputError, match="no pixels"):
        region_statistics(Ellipse.around((-50, -50), (5, 5)).values(speckled((9, 9))))
    with pytest.raises(InputError, match="bins"):
        gcnr([1], [2], bins=0)


@pytest.mark.parametrize("levels", [1, 5, 64, 65, 150, 256, 4096])
def test_a_histogram_of_whole_numbers_has_no_comb(levels):
    edges, (shares,) = histograms(np.arange(levels) + 3)
    assert len(edges) <= 65 and shares.sum() == pytest.approx(1)
    assert len(set(shares[:-1])) <= 1 and shares.all()


def test_a_profile_is_bilinear_from_end_to_end():
    image = speckled((40, 50))
    np.testing.assert_allclose(line_profile(image, Distance((49, 39), (0, 39))), image[39, ::-1])
    profile = line_profile(image, Distance((3.3, 30.1), (44.8, 2.6)))
    places = np.linspace((30.1, 3.3), (2.6, 44.8), 51).T
    np.testing.assert_allclose(profile, ndimage.map_coordinates(image.astype(float), places, order=1))
    assert np.isnan(line_profile(image, Distance((-2, 0), (1, 0)))).tolist() == [True, True, False, False]


def test_the_phantoms_truth_is_the_mean_of_its_speckle():
    clips = [speckle_phantom(seed) for seed in range(6)]
    mean, truth = np.mean([clip[0] for clip in clips], axis=0), clips[0].truth
    for x in (80, 200, 320, 440, 560):
        disc = Ellipse.around((x, 95), (46, 46)).mask(truth.shape)
        assert mean[disc].mean() == pytest.approx(truth[disc].mean(), abs=1.5)
    assert truth[95, 560] - truth[150, 560] == pytest.approx(36, abs=0.1)  # 9 dB.
    background = clips[0][0][:40].astype(float)
    assert background.std() == pytest.approx(4 * 5.57, rel=0.05)  # Fully developed speckle, in dB.
    assert np.corrcoef(background[:, 1:].ravel(), background[:, :-1].ravel())[0, 1] > 0.7


@pytest.mark.gpu
def test_device_arrays_are_measured_too():
    import cupy

    image, disc = speckled((40, 50)), Ellipse.around((20, 20), (9, 9))
    assert region_statistics(disc.values(cupy.asarray(image))) == region_statistics(disc.values(image))
