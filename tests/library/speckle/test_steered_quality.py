"""What the shipped weights achieve. benchmarks/quality.py gives the figures, and tunes the peers."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from echolume import despeckle, read_clip
from support.phantoms import layers, neck, point_contrast, psnr, speckle_over
from support.steered_reference import assert_close_pixels
from support.tissue_scores import contrast_kept, look_error, scan_psnr, shift_change

PROBES = ("coarse", "compound", "convex", "linear")
# The PSNR of non-local means, tuned for each frame.
TUNED_PEER = {
    "glands": (27.44, 32.15, 28.58, 27.92),
    "head": (27.50, 33.68, 29.22, 28.80),
    "muscle": (28.78, 35.39, 31.03, 30.20),
    "vessels": (30.09, 36.69, 32.34, 31.96),
}


@pytest.fixture
def clean(backend):
    return functools.partial(despeckle, preset="clean", mask="off", backend=backend)


def arrays(name):
    path = Path(os.environ.get("ECHOLUME_SAMPLES", ""), f"{name}.npz")
    if not path.exists():
        pytest.skip("needs the samples: set ECHOLUME_SAMPLES to their folder")
    return dict(np.load(path))


@pytest.mark.parametrize("scene", TUNED_PEER)
def test_clean_leads_tuned_non_local_means_on_every_tissue_frame(clean, scene):
    for probe, peer in zip(PROBES, TUNED_PEER[scene], strict=True):
        sample = arrays(f"tissue/{scene}_{probe}")
        assert scan_psnr(clean(sample["noisy"]), sample) > peer + 0.4, probe


def test_cleans_mean_over_the_tissue_frames(clean):
    names = (f"tissue/{scene}_{probe}" for scene in TUNED_PEER for probe in PROBES)
    assert np.mean([scan_psnr(clean(sample["noisy"]), sample) for sample in map(arrays, names)]) > 32.49


@pytest.mark.parametrize("name", ["fine", "coarse"])
def test_clean_leads_flat_on_discs(clean, name):
    sample = arrays(f"phantoms/{name}")
    flat = despeckle(sample["noisy"], preset="flat")
    assert psnr(clean(sample["noisy"]), sample["truth"]) > psnr(flat, sample["truth"]) + 1


@pytest.mark.parametrize(("name", "limit"), [("prostate_phantom", 790), ("mouse_liver", 515)])
def test_one_real_look_comes_close_to_the_other(clean, name, limit):
    first, second = arrays("tissue/looks")[name]
    assert (look_error(clean(first), second) + look_error(clean(second), first)) / 2 < limit


def test_plain_speckle_becomes_plain(clean):
    for name, frame in arrays("tissue/plain").items():
        assert clean(frame).std() <= 0.12 * frame.std(), name


def test_faint_nodules_and_specks_stay(clean):
    sample = arrays("tissue/faint")
    result = clean(sample["noisy"])
    assert contrast_kept(result, sample, "nodules") >= 0.75
    assert contrast_kept(result, sample, "specks") >= 0.8


@pytest.mark.parametrize(
    "name", ["muscle_linear.png", "thyroid_ybrfull_rle.dcm", "bone_L14.igs.mha", "convex_bk.igs.mha"]
)
def test_a_shifted_real_frame_gives_the_shifted_result(clean, sample, name):
    with read_clip(sample(name)) as clip:
        assert shift_change(clean, np.atleast_3d(clip[0])[..., 0]) <= 1.2


def test_clean_smooths_the_ragged_rim_of_a_real_fan(backend, sample):
    """This scanner ends each line with a sample of level 232."""
    with read_clip(sample("convex_bk.igs.mha")) as clip:
        frame = clip[0]
    depth = ndimage.distance_transform_cdt(ndimage.binary_fill_holes(frame > 0), "taxicab")
    rim = (frame == 232) & (depth <= 2)
    inwards = tuple(ndimage.distance_transform_edt(depth <= 4, return_indices=True)[1])
    before, after = (
        (picture.astype(float) - picture[inwards])[rim].mean()
        for picture in (frame, despeckle(frame, preset="clean", backend=backend))
    )
    assert abs(after) < 0.2 * before


@pytest.mark.gpu
@pytest.mark.parametrize("preset", ["clean", "natural"])
@pytest.mark.parametrize(
    "name", ["convex_bk.igs.mha", "thyroid_ybrfull_rle.dcm", "echo_cine_ybr422_jpeg.dcm"]
)
def test_the_back_ends_agree_on_real_frames(sample, name, preset):
    with read_clip(sample(name)) as clip:
        frame = np.atleast_3d(clip[0])[..., 0]
    assert_close_pixels(*(despeckle(frame, preset=preset, backend=backend) for backend in ("cuda", "cpu")))


@pytest.mark.parametrize("layout", [neck, layers])
@pytest.mark.parametrize("width", [(0.7, 1.2), (1.4, 2.7)])
def test_clean_leads_flat_on_oblique_fibres(clean, layout, width):
    noisy, truth, points = layout(width, seed=5)
    result = clean(noisy)
    assert psnr(result, truth) > psnr(despeckle(noisy, preset="flat"), truth) + 1
    assert point_contrast(result, truth, points) > 0.8 * point_contrast(noisy, truth, points)


@pytest.mark.parametrize("angle", [0, 20, 45, 70, 135])
def test_a_leaflet_stays_whole_at_any_angle(clean, angle):
    y, x = np.indices((160, 160)) - 80
    across = y * np.cos(np.radians(angle)) - x * np.sin(np.radians(angle))
    noisy, truth = speckle_over(np.where(abs(across) < 1.5, -6.0, -22), (0.8, 1.5), seed=angle)
    middle, blood = (abs(across) < 0.5) & (np.hypot(y, x) < 70), np.median(truth)
    assert ((clean(noisy)[middle] - blood) / (truth[middle] - blood)).min() > 0.5


@pytest.mark.parametrize("width", [(0.7, 1.2), (1.4, 2.7)])
def test_natural_keeps_some_texture_and_is_as_sharp_as_the_original(backend, width):
    """The mean of many frames shows an edge without its speckle."""
    decibels = np.where(np.indices((96, 256))[0] < 48, 0.0, -20)
    frames = np.array([speckle_over(decibels, width, seed)[0] for seed in range(6)])
    results = despeckle(frames, preset="natural", mask="off", backend=backend)
    before, after = (
        -np.diff(ndimage.uniform_filter1d(part.mean((0, 2)), 2)).min() for part in (frames, results)
    )
    assert after >= before
    assert 0.3 < results[:, :36].std() / frames[:, :36].std() < 0.5
