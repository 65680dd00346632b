"""The mask takes in all of the scan: its brightest echoes, its rim and its dark parts."""

import numpy as np
import pytest
from scipy import ndimage

from echolume import Clip, Despeckler, despeckle, despeckle_file, read_clip
from echolume.speckle.masks import find_mask, scan_region
from echolume.tissue.user_masks import Outline
from support.phantoms import lettering, scan_shape, speckle_over
from support.screens import SHAPE, glaring_scan, shadowed_scan, with_bright_rim

WHOLE_FRAME = Outline([(0, 0), (399, 0), (399, 299), (0, 299)], SHAPE)


def box_of(mask):
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max(), rows.max()])


@pytest.mark.parametrize("seed", range(4))
def test_echoes_that_clip_to_white_are_not_ink(backend, seed):
    frame, scan = glaring_scan(seed)
    assert find_mask(frame, preset="strong", backend=backend)[scan & (frame > 100)].all()


def test_within_an_outline_all_likely_ink_is_kept(backend):
    frame, _ = glaring_scan()
    assert not find_mask(frame, preset="strong", mask=WHOLE_FRAME, backend=backend)[frame > 200].all()


def test_ink_among_white_echoes_is_kept(backend):
    frame, _ = glaring_scan()
    ink = lettering(SHAPE, [(150, 110), (200, 180)]) > 0
    frame[ink] = 255
    np.testing.assert_array_equal(despeckle(frame, preset="strong", backend=backend)[ink], frame[ink])


@pytest.mark.parametrize("level", [200, 255])
@pytest.mark.parametrize(
    "mark",
    [
        np.ones((1, 150)),
        np.ones((2, 150)),
        np.ones((120, 1)),
        np.eye(100),
        np.ones((2, 2)),
        np.ones((12, 12)),
        np.eye(7) + np.eye(7)[::-1],
        np.tri(9),
    ],
    ids=["line", "thick line", "upright", "diagonal", "dot", "square", "cross", "arrow"],
)
def test_a_mark_that_stands_alone_is_kept(backend, mark, level):
    frame = scan_shape("rectangle") * speckle_over(np.full(SHAPE, -14.0), (1.0, 1.8))[0]
    drawn = np.zeros(SHAPE, bool)
    drawn[100 : 100 + len(mark), 120 : 120 + mark.shape[1]] = mark
    frame[drawn] = level
    result = despeckle(frame, preset="strong", backend=backend)
    np.testing.assert_array_equal(result[drawn], frame[drawn])


@pytest.mark.parametrize("level", [232, 255])
def test_a_bright_rim_is_filtered(backend, level):
    scan = scan_shape("convex")
    frame = with_bright_rim(scan * speckle_over(np.full(SHAPE, -2.0), (1.0, 1.8))[0], scan, level)
    mask = find_mask(frame, preset="strong", backend=backend)
    assert mask[frame == level].mean() > 0.99 and not mask[~scan].any()


@pytest.mark.parametrize("island", [-20, 2])
@pytest.mark.parametrize("kind", ["rectangle", "trapezoid", "sector", "convex"])
def test_a_dark_flank_is_part_of_the_scan(kind, island):
    frame, scan, ink = shadowed_scan(kind, island=island)
    region = scan_region(Clip("shadow", 1, lambda _: frame))
    assert region[scan].mean() > 0.97
    assert np.abs(box_of(region) - box_of(scan)).max() <= 4
    assert find_mask(frame, preset="strong")[scan & (frame > 30)].mean() > 0.999
    np.testing.assert_array_equal(despeckle(frame, preset="strong")[ink], frame[ink])


def test_a_fan_that_stands_on_its_apex_is_completed_too():
    frame, scan, _ = (plane[::-1] for plane in shadowed_scan("sector"))
    assert scan_region(Clip("shadow", 1, lambda _: frame))[scan].mean() > 0.97


@pytest.mark.parametrize("preset", ["balanced", "classic"])
def test_a_crop_holds_the_dark_flank(tmp_path, preset):
    frame, scan, _ = shadowed_scan("sector")
    np.save(tmp_path / "a.npy", frame)
    despeckle_file(tmp_path / "a.npy", tmp_path / "b.npy", preset=preset, crop=True)
    left, top, right, bottom = box_of(scan)
    assert np.load(tmp_path / "b.npy").shape[-2:] == pytest.approx((bottom - top, right - left), abs=6)


def test_a_real_convex_scan_keeps_no_islands_and_no_rim(backend, sample):
    with read_clip(sample("convex_bk.igs.mha")) as clip:
        frame = clip[0]
    for shown in (frame, frame[:, ::-1], frame[::-1]):
        despeckler = Despeckler("strong", threshold=10, backend=backend)
        result, fan = despeckler(shown), ndimage.binary_fill_holes(shown > 0)
        assert despeckler.last_mask()[shown > 100].all()
        np.testing.assert_array_equal(result[~fan], shown[~fan])


def test_a_real_sector_is_found_through_its_dark_parts(sample):
    with read_clip(sample("echo_doppler_cine_palette_rle")) as clip:
        region = scan_region(clip)
    assert box_of(region) == pytest.approx((73, 6, 527, 354), abs=4)
    assert region[255:305, 445:480].all()  # Faint echoes, far from any others.
