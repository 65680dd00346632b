"""Growing a surface from a seed, against the masks that the phantoms were made from."""

import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

import echolume
from echolume import InputError, Volume
from echolume.backends import CPU, get_backend
from echolume.contract.level_set import Field, Motion
from echolume.segmentation.api import segment
from echolume.segmentation.growth import Growth
from echolume.segmentation.noise import estimate_noise, gaussian_weights
from echolume.segmentation.settings import LevelSetSettings
from support.nodules import dice, nodule

NODULES = {
    "envelope": {},
    "intensity": {"scale": "intensity", "random": 1},
    "8-bit": {"scale": "log", "random": 2},
    "sharp contrast": {"scale": "log", "sharp": True, "random": 3},
    "small, in white speckle": {"pulse": (0, 0, 0), "radii": (3, 3, 3)},
    "thick slices": {"shape": (32, 96, 96), "spacing": (1, 0.5, 0.3), "radii": (9, 12, 8)},
    "lobed": {"lobes": 0.2, "pulse": (0.5, 0.7, 1), "radii": (7, 7, 7)},
    "seed near the edge": {"seed_at": (0, 0.6, 0.6), "scale": "log"},
    "attenuated": {"attenuation": 20, "scale": "log"},
    "cut by the border": {"offset": (10, 8, 0)},
    "bright": {"decibels": 10, "radii": (8, 8, 8)},
    "anechoic": {"decibels": -40, "scale": "log"},
}


def grown(case, backend, data=None, **options):
    data = case.data if data is None else data
    return segment(data, case.seed, spacing=case.spacing, backend=backend, **options).labels > 0


def assert_matches(mask, truth):
    assert dice(mask, truth) >= 0.95
    assert mask.sum() == pytest.approx(truth.sum(), rel=0.05)


def finished(growth):
    while growth.advance():
        pass
    patch = growth.patch()
    return patch.box, patch.mask


@pytest.mark.parametrize("name", NODULES)
def test_one_seed_finds_a_nodule(backend, name):
    case = nodule(**NODULES[name])
    assert_matches(grown(case, backend), case.truth)


@pytest.mark.parametrize("scale", ["envelope", "log"])
@pytest.mark.parametrize("sharp", [False, True])
def test_coarse_speckle_biases_the_volume_of_neither_a_blurred_nor_a_sharp_edge(backend, scale, sharp):
    options = {"shape": (40, 60, 60), "radii": (5, 5, 5), "pulse": (1.2, 1.2, 1.2)}
    cases = [nodule(**options, scale=scale, sharp=sharp, random=n) for n in range(4)]
    errors = [grown(case, backend).sum() / case.truth.sum() - 1 for case in cases]
    assert np.sqrt(np.mean(np.square(errors))) < 0.03


def test_a_nodule_of_few_speckles_gets_a_notice(backend):
    case = nodule(radii=(3.3, 3.3, 3.3), pulse=(1.4, 1.4, 1.4))
    with pytest.warns(UserWarning, match="few speckles wide"):
        assert dice(grown(case, backend), case.truth) > 0.8


def test_a_seed_on_the_brightest_speckle(backend):
    case = nodule()
    inner = np.where(ndimage.binary_erosion(case.truth, iterations=3), case.data, 0)
    seed = np.unravel_index(inner.argmax(), inner.shape)[::-1]
    assert_matches(segment(case.data, seed, spacing=case.spacing, backend=backend).labels > 0, case.truth)


def test_smoothed_speckle(backend):
    case = nodule(radii=(8, 8, 8))
    assert_matches(grown(case, backend, ndimage.gaussian_filter(case.data, 1.2)), case.truth)


def test_the_zeros_outside_a_sweep_are_not_a_dark_structure(backend):
    case = nodule(scale="log")
    outside = np.broadcast_to(0.3 * np.arange(80)[:, None] + np.arange(80) < 38, case.data.shape)
    assert_matches(grown(case, backend, np.where(outside, 0, case.data)), case.truth & ~outside)


def test_voxels_without_values_are_left_out(backend):
    case = nodule()
    missing = np.random.default_rng(0).random(case.data.shape) < 0.05
    missing[case.seed[::-1]] = False
    mask = grown(case, backend, np.where(missing, np.nan, case.data))
    assert not mask[missing].any()
    assert_matches(mask, case.truth & ~missing)


@pytest.mark.parametrize("dtype", [bool, "u1", ">i2", "f2", "f8"])
@pytest.mark.parametrize("dark", [False, True])
def test_a_clean_shape_is_exact(backend, dtype, dark):
    truth = np.zeros((30, 30, 70), bool)
    truth[5:15, 5:15, 4:10] = True
    truth[9:11, 9:11, 10:65] = True
    data = (truth != dark).astype(dtype)
    np.testing.assert_array_equal(segment(data, (7, 10, 10), backend=backend).labels, truth)


def test_several_seeds_make_one_segment(backend):
    data = np.zeros((20, 20, 90))
    data[5:15, 5:15, 4:10] = data[5:15, 5:15, 70:80] = data[5:15, 5:15, 40:50] = 1
    result = segment(data, [(7, 10, 10), (75, 10, 10)], name="Both", backend=backend)
    assert result.labels.sum(axis=(0, 1))[[7, 45, 75]].tolist() == [100, 0, 100]
    assert result.segments[0].name == "Both"


def test_a_single_slice(backend):
    case = nodule(pulse=(0, 0, 0))
    i, j, k = case.seed
    labels = segment(case.data[k : k + 1], (i, j, 0), spacing=case.spacing, backend=backend).labels
    assert dice(labels > 0, case.truth[k : k + 1]) > 0.95


def test_both_back_ends_give_the_same_mask(backend):
    if backend == "cpu":
        pytest.skip("compares the GPU with the CPU")
    case = nodule(scale="log", lobes=0.15, attenuation=8)
    assert np.count_nonzero(grown(case, backend) != grown(case, "cpu")) <= 3


def test_a_leak_stops_at_the_limit_and_says_so(backend):
    case = nodule()
    with pytest.warns(UserWarning, match="leaked, and was stopped at the limit of 0.3 mL"):
        result = segment(case.data, case.seed, spacing=case.spacing, max_volume=0.3, backend=backend)
    assert "leaked" in result.notices[0]
    assert 0.29 < result.labels.sum() * np.prod(case.spacing) / 1000 <= 0.3


@pytest.mark.parametrize(("start", "words"), [(36, "stopped at the limit"), (60, "may have leaked")])
def test_a_leak_through_a_channel_is_reported(backend, start, words):
    k, j, i = np.ogrid[:40, :40, :96]
    dark = ((k - 20) ** 2 + (j - 20) ** 2 + (i - 16) ** 2 < 100) | (i > start)
    dark |= ((k - 20) ** 2 + (j - 20) ** 2 < 25) & (i > 16)
    data = np.random.default_rng(0).rayleigh(np.where(dark, 0.316, 1))
    with pytest.warns(UserWarning, match=words):
        assert segment(data, (16, 20, 20), backend=backend).labels.mean() <= 0.5


@pytest.mark.parametrize("scale", ["envelope", "log"])
@pytest.mark.parametrize("pulse", [(0, 0, 0), (0.7, 1, 2)])
def test_plain_speckle_has_no_edge(backend, scale, pulse):
    with pytest.warns(UserWarning, match="No edge was found"):
        assert not grown(nodule(decibels=0, scale=scale, pulse=pulse, attenuation=6), backend).any()


def test_a_collapse_is_reported(backend):
    data = np.random.default_rng(0).normal(0, 0.05, (30, 30, 30))
    data[14:17, 14:17, 14:17] += 1
    with pytest.warns(UserWarning, match="collapsed"):
        assert not segment(data, (15, 15, 15), tolerance=0.1, backend=backend).labels.any()


def test_the_surface_stays_out_of_other_segments(backend):
    case = nodule()
    wall = np.zeros(case.data.shape, np.uint8)
    wall[:, :, 44] = 2
    volume = Volume.from_array(case.data, spacing=case.spacing)
    box, held = finished(Growth(volume, [case.seed], LevelSetSettings(), get_backend(backend), wall))
    mask = np.zeros(wall.shape, bool)
    mask[box] = held
    assert not mask[:, :, 44:].any()
    assert_matches(mask[:, :, :44], case.truth[:, :, :44])
    with pytest.raises(InputError, match="44,1,2 is in another segment"):
        Growth(volume, [(44, 1, 2)], LevelSetSettings(), CPU, wall)


def test_memory_follows_the_structure():
    data = np.zeros((400, 400, 400), np.uint8)
    data[200:210, 200:210, 200:210] = 9
    arguments = Volume.from_array(data), [(205, 205, 205)], LevelSetSettings(), CPU
    finished(Growth(*arguments))
    tracemalloc.start()
    try:
        assert finished(Growth(*arguments))[1].sum() == 1000
        assert tracemalloc.get_traced_memory()[1] < data.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"seed": (6, 0, 0)}, "6,0,0 is outside the volume, whose I,J,K run from 0,0,0 to 5,4,3"),
        ({"seed": (-1, 0, 0)}, "outside the volume"),
        ({"seed": (3, 2, 1)}, "no value"),
        ({"seed": (1, 2)}, "three numbers"),
        ({"seed": "middle"}, "three numbers"),
        ({"seed": (0, 0, 0), "threshold": (2, 3)}, "value 1, which is outside the threshold"),
        ({"seed": (0, 0, 0), "threshold": (0, 3), "smoothness": 2}, "not to a threshold"),
        ({"seed": (0, 0, 0), "tolerance": 1}, "tolerance must be"),
    ],
)
def test_bad_input(options, words):
    data = np.ones((4, 5, 6))
    data[1, 2, 3] = np.nan
    with pytest.raises(InputError, match=words):
        segment(data, **options)


@pytest.mark.parametrize(("scale", "law"), [("envelope",) * 2, ("intensity",) * 2, ("log",) * 2])
def test_the_noise_is_recognised(scale, law):
    case = nodule(scale=scale, pulse=(0.7, 1, 1.6))
    noise = estimate_noise(case.data, case.seed[::-1], zeros_are_data=False)
    assert noise.law == law
    assert noise.grain == pytest.approx((0.7, 1, 1.6), rel=0.15)


def test_the_blur_is_scipys(backend):
    device = get_backend(backend)
    values = np.random.default_rng(0).random((5, 19, 33), np.float32)
    weights = gaussian_weights(2.2)
    for axis in range(3):
        blurred = device.level_set().blur(device.asarray(values), weights, axis)
        np.testing.assert_allclose(CPU.asarray(blurred), ndimage.convolve1d(values, weights, axis), atol=1e-6)


def test_curvature_is_in_millimetres(backend):
    """A ball grows under a force above 2 × stiffness / radius, and shrinks under less."""
    device = get_backend(backend)
    spacing = (2.0, 1.0, 1.0)
    k, j, i = np.ogrid[-12:12, -24:24, -24:24]
    depth = np.clip(12 - np.sqrt((2 * k) ** 2 + j**2 + i**2), -3.5, 3.5).astype(np.float32)
    blocks = np.ascontiguousarray(np.argwhere(np.ones((3, 6, 6))), np.int32)
    changes = []
    for force in (0.8 * 2 / 12, 1.4 * 2 / 12):
        arrays = depth.copy(), depth.copy(), depth, np.full_like(depth, force), np.ones(depth.shape, np.uint8)
        field = Field(*map(device.asarray, arrays))
        motion = Motion(
            edge=0,
            ceiling=9,
            half_contrast=1,
            slope=(0, 0, 0),
            spacing=spacing,
            stiffness=1,
            pace=0.5,
            band=3.5,
        )
        device.level_set().move(field, blocks, motion, 150)
        held = np.argwhere(CPU.asarray(field.distance) > 0) * spacing
        assert held.std(axis=0) == pytest.approx([held.std(axis=0).mean()] * 3, rel=0.08)
        changes.append(len(held) / (depth > 0).sum() - 1)
    assert changes[0] < -0.1
    assert changes[1] > 0.1


def test_the_spines_bone_without_the_slab_above(backend, sample):
    volume = echolume.read_volume(sample("spine_volume.mha"))
    for seed in [(53, 46, 42), (85, 50, 45), (83, 60, 46)]:
        labels = segment(volume, seed, backend=backend).labels
        assert not labels[:30].any()
        assert labels[42, 46, 53] and labels[45, 41, 85] and labels[45, 68, 74]
        assert 4000 < labels.sum() < 7000


def test_a_ventricle(backend, sample):
    volume = echolume.read_volume(sample("../volumes/t1_head.nii.gz"))
    mask = segment(volume, (84, 135, 110), backend=backend).labels > 0
    assert 5 < mask.sum() * np.prod(volume.spacing) / 1000 < 25
    assert volume.data[mask].mean() < 60
