"""The analysis equals its plain reference, to the last bit."""

import io

import numba
import numpy as np
import pytest
from PIL import Image

from echolume import read_clip
from echolume.cpu.compile import read_only
from echolume.tissue.analysis import analyse_tissue
from echolume.tissue.bits import Bits
from echolume.tissue.first_use import later_kernels
from echolume.tissue.levels import levels_of
from echolume.tissue.speckle_cells import find_tissue_cells
from echolume.tissue.user_masks import Outline, PixelMask
from support import screens
from support.frames import speckled
from support.phantoms import lettering
from support.tissue_reference import analysis as reference
from support.tissue_reference.morphology import cell_sums
from support.tissue_reference.speckle_cells import tissue_cells


def assert_same(frames, mask="auto", regions=(), value_range=(0, 255)):
    frames = [np.atleast_3d(frame) for frame in frames]
    found = analyse_tissue([levels_of(frame, value_range) for frame in frames], mask, regions)
    levels = [reference.levels_of(frame, value_range) for frame in frames]
    expected = reference.analyse_tissue(levels, mask, regions)
    np.testing.assert_array_equal(found.region.margin, expected.region.margin, strict=True)
    np.testing.assert_array_equal(found.tint.curve, expected.tint.curve, strict=True)
    assert found.region.background == expected.region.background
    assert found.tint.tolerance == expected.tint.tolerance
    assert (found.grain, found.ink) == (expected.grain, expected.ink)


def compressed(frame):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "JPEG", quality=70)
    return np.asarray(Image.open(file))


def sepia(frame):
    return (frame[..., None] * [1, 0.85, 0.6]).astype(np.uint8)


def with_doppler(frame):
    colour = np.dstack([frame, frame, frame, np.full_like(frame, 255)])
    colour[120:170, 150:220, 1:3] //= 4
    return colour


def grabbed(frame):
    return (frame * 0.8 + np.random.default_rng(0).normal(14, 2, frame.shape)).astype(np.uint8)


CHANGES = {
    "plain": np.asarray,
    "inverted": np.flipud,
    "cut": lambda frame: frame[:230, 90:311],
    "two scans": lambda frame: np.hstack([frame[:, ::2]] * 2),
    "compressed": compressed,
    "grabbed": grabbed,
    "sepia": sepia,
    "compressed sepia": lambda frame: compressed(sepia(frame)),
    "Doppler": with_doppler,
}


@pytest.fixture(scope="module")
def scans():
    return [screens.shadowed_scan("convex")[0], screens.glaring_scan()[0]]


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_screen(scans, change):
    for frame in scans:
        assert_same([change(frame)])


def test_several_frames_other_types_and_given_masks(scans):
    frame = scans[0]
    assert_same(scans)
    assert_same([frame * np.float32(3.7) - 100], value_range=(-100, 850))
    assert_same([frame], "off")
    assert_same([frame], Outline(((20, 10), (390, 40), (200, 290)), frame.shape))
    assert_same([frame], PixelMask.of(frame > 30))


@pytest.mark.parametrize("cell", [16, 17])
def test_the_large_cells_of_a_huge_frame_do_not_overflow(scans, cell):
    frame = scans[0].copy()
    frame[:40, :40] = 255
    frame, everywhere = read_only(frame), np.ones(frame.shape, bool)
    cells = find_tissue_cells([frame], [frame], frame, 0, Bits.of(everywhere), cell)
    assert cells.tissue.any()
    np.testing.assert_array_equal(cells.tissue.pixels(), tissue_cells([frame], [frame], 0, everywhere, cell))
    np.testing.assert_array_equal(cells.brightness, cell_sums(frame, cell))


def test_the_second_process_compiles_what_the_analysis_calls(scans):
    frame = scans[0].copy()
    frame[lettering(frame.shape, [(2, 2)]) > 0] = 200
    analyse_tissue([levels_of(frame[..., None], (0, 255))], "auto")
    for kernel, arguments in later_kernels().items():
        assert kernel.signatures == [tuple(map(numba.typeof, arguments))], kernel


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (24, 24), (65, 64), (150, 130)])
def test_bare_tissue_and_a_blank_frame(shape):
    assert_same([speckled(shape)])
    assert_same([np.zeros((*shape, 3), np.uint8)])


@pytest.mark.parametrize("seed", range(30))
def test_a_random_fan_or_trapezoid(seed):
    random = np.random.default_rng(seed)
    height, width = shape = tuple(int(side) for side in random.integers(30, 200, 2))
    y, x = np.indices(shape)
    apex = random.integers(-height, height // 4)
    slope = random.choice([0, 0.1, 0.25, 0.5, 1, random.random()])
    scan = (np.abs(x - width // 2) <= slope * (y - apex) + seed % 2 * width // 6) & (y > 3)
    depth = np.hypot(y - apex, x - width // 2) + apex if seed % 3 else y
    scan &= (depth > height * random.uniform(0, 0.2)) & (depth < height * random.uniform(0.8, 1.1))
    frame = (scan * speckled(shape, seed=seed) * np.exp(-y / height * random.uniform(0, 4))).astype(np.uint8)
    frame[lettering(shape, [(2, 2)]) > 0] = 200
    assert_same([frame])


@pytest.mark.parametrize(
    "name",
    ["convex_bk.igs.mha", "echo_cine_ybr422_jpeg.dcm", "ob_palette_rle.dcm", "thyroid_ybrfull_rle.dcm"],
)
def test_a_scanner(sample, name):
    with read_clip(sample(name)) as clip:
        assert_same([clip[index] for index in {0, len(clip) - 1}], regions=clip.regions)
