"""The presets that fit the speckle, strength, and persistence."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from echolume import Despeckler, SpeckleSettings, despeckle
from echolume.speckle.settings import matching_preset, preset_names, with_preset
from echolume.tissue.analysis import analyse_tissue
from echolume.tissue.levels import Levels
from support.frames import stack
from support.phantoms import Phantom, layers, organs, phantom, point_contrast, psnr, speckle_over
from support.reference import assert_same_pixels, persist, reference


def grain_of(frame):
    return analyse_tissue([Levels(frame, None)], "auto").grain


@pytest.mark.parametrize("width", [(1.5, 1.5), (1.5, 4), (3, 2), (5, 10)])
def test_the_grain_is_measured(width):
    """Fully developed speckle has a standard deviation of 5.57 dB."""
    grain = grain_of(speckle_over(np.zeros((600, 600)), width)[0])
    assert grain.contrast == pytest.approx(5.57 * 255 / 60, rel=0.12)
    assert np.divide(grain.width, width) == pytest.approx(1.4, rel=0.15)


@pytest.mark.parametrize("preset", ["balanced", "flat"])
def test_a_preset_matches_the_reference_at_its_grain(backend, preset):
    frame = phantom((1.3, 2.6), side=256).noisy
    frame[100, 50:90] = 255
    despeckler = Despeckler(preset, backend=backend, precision="float64")
    result, chosen = despeckler(frame), despeckler.settings
    names = (
        "iterations",
        "step",
        "threshold",
        "window",
        "blend",
        "fill",
        "diffusivity",
        "smoothing",
        "conductance",
    )
    settings = {name: getattr(chosen, name) for name in names}
    assert not despeckler.last_mask().all()
    assert_same_pixels(
        result, reference(frame, mask=despeckler.last_mask(), grain=grain_of(frame), **settings)
    )


@pytest.mark.parametrize("preset", ["light", "balanced", "strong"])
def test_a_preset_looks_alike_at_any_size_and_gain(backend, preset):
    def share_left(frame):
        return despeckle(frame, preset=preset, backend=backend).std() / frame.std()

    frame = speckle_over(np.zeros((200, 200)), (1.3, 2))[0]
    enlarged = ndimage.zoom(frame.astype(float), 4).clip(0, 255).astype(np.uint8)
    assert [share_left(enlarged), share_left(frame // 3 + 20)] == pytest.approx(
        [share_left(frame)] * 2, rel=0.12
    )


def test_strength_runs_from_the_original_through_the_presets(backend):
    frame = speckle_over(np.zeros((150, 150)), (1, 2))[0]
    results = [despeckle(frame, strength=strength, backend=backend) for strength in (0, 0.3, 0.6, 1, 1.5, 2)]
    np.testing.assert_array_equal(results[0], frame)
    np.testing.assert_array_equal(results[2], despeckle(frame, preset="light", backend=backend))
    np.testing.assert_array_equal(results[4], despeckle(frame, preset="strong", backend=backend))
    assert (np.diff(np.std(results, axis=(1, 2))) < -0.5).all()


@pytest.mark.parametrize("preset", ["light", "balanced", "strong", "flat"])
@pytest.mark.parametrize("width", [(0.7, 1.2), (1.1, 2.2), (2.5, 5)])
def test_cysts_stay_dark_and_no_dots_are_invented(preset, width):
    y, x = np.indices((400, 400))
    radius = np.hypot(y - 100, x - 100)
    frame = speckle_over(np.where(radius < 12 * width[1], -25.0, 0), width, seed=3)[0]
    result, cyst = despeckle(frame, preset=preset), radius < 8 * width[1]
    assert result[cyst].mean() < frame[cyst].mean() + 6
    plain = result[(radius > 20 * width[1]) & (np.maximum(abs(y - 200), abs(x - 200)) < 185)]
    # The brightest spot is within the texture that is left, or fainter than ordinary speckle was.
    assert plain.max() - np.median(plain) < max(5.5 * plain.std(), frame[200:].std())


@pytest.mark.parametrize(("name", "tuned_peer"), [("fine", 34.57), ("coarse", 32.80)])
def test_flat_beats_tuned_non_local_means_on_the_phantoms(backend, name, tuned_peer):
    path = Path(os.environ.get("ECHOLUME_SAMPLES", ""), "phantoms", f"{name}.npz")
    if not path.exists():
        pytest.skip("needs the samples: set ECHOLUME_SAMPLES to their folder")
    noisy, truth, points = Phantom(**np.load(path))
    result = despeckle(noisy, preset="flat", backend=backend)
    assert psnr(result, truth) > tuned_peer + 0.5
    assert point_contrast(result, truth, points) >= 0.45


@pytest.mark.parametrize("width", [(0.8, 1.4), (0.9, 1.7), (1.0, 2.0)])
def test_flat_holds_at_widths_between(width):
    noisy, truth, points = phantom(width, seed=11)
    result = despeckle(noisy, preset="flat")
    assert psnr(result, truth) > 34
    assert point_contrast(result, truth, points) >= 0.45


def test_presets_keep_the_users_mask_and_persistence():
    for name in preset_names():
        assert matching_preset(SpeckleSettings.from_preset(name)) == name
    mine = SpeckleSettings.from_preset(mask=np.eye(3, dtype=bool), persistence=0.5)
    assert with_preset(mine, "strong") == mine.changed(strength=1.5)
    assert with_preset(mine, "classic") == SpeckleSettings()
    assert with_preset(SpeckleSettings(), "balanced") == SpeckleSettings.from_preset()


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (45, 70)])
def test_persistence_matches_the_reference(backend, shape):
    frames = stack(6, shape, np.float64) / 2
    options = {"preset": "classic", "value_range": (0, 255), "blend": 0.3, "backend": backend}
    result = despeckle(np.stack([frames] * 2), persistence=0.8, **options)
    np.testing.assert_allclose(result, [persist(frames, 0.8, 0.3)] * 2, rtol=0, atol=1e-9)


def test_persistence_calms_still_tissue_and_leaves_no_ghost_of_a_valve(backend):
    y, x = np.indices((200, 240))
    valves = [(abs(y - 60 - 9 * index - (x - 60) / 5) < 2.5) & (abs(x - 60) < 35) for index in range(8)]
    frames = np.array(
        [
            speckle_over(np.where(x > 120, 0, -22) + 32.0 * valve, (1, 1.8), seed)[0]
            for seed, valve in enumerate(valves)
        ]
    )
    plain, steadied = (
        despeckle(frames, persistence=weight, backend=backend).astype(float) for weight in (0, 1)
    )
    assert steadied[-1, :, 130:].std() < 0.7 * plain[-1, :, 130:].std()
    for index in range(3, 8):
        was = np.any(valves[index - 3 : index], axis=0)
        assert abs((steadied - plain)[index][was].mean()) < 1
        np.testing.assert_allclose(steadied[index][valves[index]], plain[index][valves[index]], atol=1)


def test_frames_can_be_forgotten(backend):
    first, second = stack(2, (40, 50)) // 4
    despeckler = Despeckler("classic", persistence=1, backend=backend)
    alone = despeckler(second)
    despeckler(first)
    assert (despeckler(second) != alone).any()
    despeckler.forget_frames()
    np.testing.assert_array_equal(despeckler(second), alone)


@pytest.mark.parametrize(
    ("picture", "tuned_peer"),
    [
        (lambda: layers((1.1, 2.2), 9), 32.02),
        (lambda: organs((1.8, 3.2), 10), 34.30),
        (lambda: phantom((1.8, 3.2), 10, shading=6), 31.33),
    ],
)
def test_flat_leads_on_gradual_shading(backend, picture, tuned_peer):
    """The peer is OpenCV's non-local means, as benchmarks/peers.py tunes it."""
    noisy, truth, points = picture()
    result = despeckle(noisy, preset="flat", backend=backend)
    assert psnr(result, truth) > tuned_peer + 0.5
    assert point_contrast(result, truth, points) >= 0.45


@pytest.mark.parametrize("value_range", [None, (-200, 300)])
def test_filling_nulls_keeps_the_brightness_and_leaves_black_black(backend, value_range):
    frame = speckle_over(np.zeros((256, 256)), (1, 2))[0]
    frame[:, :80] = 0
    result = despeckle(frame, preset="flat", mask="off", value_range=value_range, backend=backend)
    assert result[:, 150:].mean() == pytest.approx(frame[:, 150:].mean(), abs=0.5)
    assert result[:, :70].max() <= 1
