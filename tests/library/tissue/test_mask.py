"""What counts as tissue, and what the filter leaves alone."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from echolume import Clip, Despeckler, Region, despeckle, read_clip
from echolume.speckle.masks import find_mask, scan_region
from echolume.tissue.user_masks import Outline
from support.phantoms import lettering, scan_shape, speckle_over

SHAPE = (300, 400)
KINDS = ["rectangle", "trapezoid", "sector", "convex"]


def tissue(seed=0, decibels=-8.0):
    return speckle_over(np.full(SHAPE, decibels), (1.0, 1.8), seed)[0]


def screen(kind="convex", seed=0, background=0, inside=()):
    """A scan with labels and a grey bar beside it. Returns the frame, the scan and the ink."""
    scan, ink = scan_shape(kind), lettering(SHAPE, [(4, 4), (330, 4), (4, 255), *inside]) > 0
    frame = np.where(scan, tissue(seed), background).astype(np.uint8)
    frame[60:188, 385:397] = np.arange(255, 0, -2)[:, None]
    frame[ink] = 255
    return frame, scan, ink


def inner(mask, pixels=4):
    return ndimage.binary_erosion(mask, np.ones((3, 3)), pixels)


def compressed(frame, quality):
    Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


@pytest.mark.parametrize("background", [0, 16, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_the_scan_is_found_and_nothing_else_changes(backend, kind, background):
    frame, scan, _ = screen(kind, background=background)
    mask = find_mask(frame, backend=backend)
    assert not mask[~scan].any()
    assert mask[inner(scan)].mean() > 0.995
    for preset in ("light", "balanced", "strong", "flat"):
        np.testing.assert_array_equal(despeckle(frame, preset=preset, backend=backend)[~scan], frame[~scan])


@pytest.mark.parametrize("kind", KINDS)
def test_the_scan_is_found_through_compression_and_noise(kind):
    frame, scan, _ = screen(kind, background=8)
    noise = np.random.default_rng(0).normal(0, 1, SHAPE)
    for spoilt in (
        compressed(frame, 75),
        *((frame + gain * noise).clip(0, 255).astype("B") for gain in (1.2, 3.5)),
    ):
        mask = find_mask(spoilt)
        assert not mask[inner(~scan, 2)].any()
        assert mask[inner(scan)].mean() > 0.99


def test_bright_speckle_of_single_pixels_is_tissue():
    _, scan, ink = screen()
    gain = np.where(np.arange(SHAPE[0])[:, None] < 150, 20, 90)
    frame = (scan * gain * np.random.default_rng(0).rayleigh(1, SHAPE) + 255 * ink).clip(0, 255).astype("B")
    mask = find_mask(frame)
    assert mask[inner(scan)].mean() > 0.97 and not mask[~scan].any()


def test_two_scans_side_by_side_keep_the_label_between_them():
    scan = np.zeros(SHAPE, bool)
    scan[40:260, 10:150] = scan[40:260, 250:390] = True
    frame = np.maximum(scan * tissue(), 150 * lettering(SHAPE, [(170, 130)], smooth=True)).astype(np.uint8)
    mask = find_mask(frame)
    assert mask[inner(scan)].all() and not mask[~scan].any()


@pytest.mark.parametrize("preset", ["balanced", "flat"])
@pytest.mark.parametrize("kind", KINDS)
def test_there_is_no_dark_rim(backend, kind, preset):
    frame, scan, _ = screen(kind)
    result = despeckle(frame, preset=preset, backend=backend)
    rim = inner(scan, 1) & ~inner(scan, 4)
    assert result[rim].mean() == pytest.approx(result[inner(scan, 12)].mean(), abs=2)
    assert result[rim].std() < 0.8 * frame[rim].std()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_text_and_calipers_on_tissue_stay_bit_for_bit(backend, dtype):
    frame, scan, ink = screen(inside=[(150, 120), (210, 190)])
    frame = frame * dtype({np.uint8: 1, np.uint16: 257, np.float32: 1 / 255}[dtype])
    result = despeckle(frame, preset="strong", backend=backend)
    np.testing.assert_array_equal(result[ink], frame[ink])
    assert (result != frame)[inner(scan) & inner(~ink)].mean() > 0.9


@pytest.mark.parametrize(("level", "smooth"), [(0, False), (215, False), (255, True)])
def test_other_inks_are_kept(backend, level, smooth):
    ink = lettering(SHAPE, [(130, 110), (200, 180)], size=15, smooth=smooth)
    ink[ndimage.label(ink > 0, np.ones((3, 3)))[0] * (ndimage.uniform_filter(ink, 3) < 0.12) > 0] = (
        0  # No lone dots.
    )
    frame = np.rint(scan_shape("convex") * tissue(decibels=-3) * (1 - ink) + level * ink).astype(np.uint8)
    assert find_mask(frame, backend=backend)[ink > 0.5].mean() < (0.02 if level else 0.1)


def test_doppler_over_most_of_the_scan_is_no_tint():
    grey, scan, _ = screen()
    frame, flow = np.dstack([grey] * 3), scan & (np.arange(SHAPE[0])[:, None] > 95)
    power = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 16, SHAPE), 5)[..., None]
    frame[flow] = (power * [50, 45, 0] + [150, 60, 10]).clip(0, 255)[flow]
    mask = find_mask(frame)
    assert not mask[flow].any() and mask[inner(scan & ~flow)].mean() > 0.99


def test_a_faint_picture_is_not_taken_for_background():
    frame = np.random.default_rng(0).normal(20, 2, SHAPE).astype(np.uint8)
    assert despeckle(frame).std() < 0.7 * frame.std()


@pytest.mark.parametrize(("size", "quality"), [(13, None), (22, None), (16, 85)])
def test_smoothed_and_compressed_text_is_kept(size, quality):
    ink = lettering(SHAPE, [(130, 110), (200, 180)], size=size, smooth=True)
    frame = np.rint(scan_shape("convex") * tissue(decibels=-16) * (1 - ink) + 235 * ink).astype(np.uint8)
    frame = compressed(frame, quality) if quality else frame
    assert find_mask(frame)[ink > 0.2].mean() < 0.01


def doppler_screen(colour):
    frame, scan, _ = screen()
    frame = np.dstack([frame] * 3)
    painted = np.zeros(SHAPE, bool)
    painted[150:190, 170:230] = painted[220, 100:300] = True  # Flow, and a trace across the scan.
    frame[painted] = colour
    return frame, scan, painted


def test_nothing_diffuses_out_of_doppler(backend):
    (red, _, painted), (blue, _, _) = doppler_screen((250, 220, 0)), doppler_screen((0, 0, 120))
    results = [
        despeckle(frame, preset="flat", scale="fixed", channel_axis=2, backend=backend)
        for frame in (red, blue)
    ]
    for frame, result in zip((red, blue), results, strict=True):
        np.testing.assert_array_equal(result[painted], frame[painted])
    np.testing.assert_array_equal(results[0][~painted], results[1][~painted])
    assert (results[0] != red).mean() > 0.2


TINTS = {
    "sepia": lambda grey: grey * [1.15, 0.95, 0.7],
    "curved": lambda grey: 255 * (grey / 255) ** np.array([0.7, 1, 1.5]),
    "ice": lambda grey: grey * [0.6, 0.9, 1.0],
    "grabber": lambda grey: grey * [0.96, 1, 0.94] + [4, 6, 11],
}


@pytest.mark.parametrize("name", TINTS)
def test_tinted_grey_is_tissue_and_keeps_its_tint(backend, name):
    def tinted(grey):
        return np.rint(TINTS[name](grey[..., None].astype(float))).clip(0, 255).astype(np.uint8)

    grey, scan, painted = doppler_screen(0)
    frame = tinted(grey[..., 0])
    frame[painted] = (200, 30, 20)
    result, plain = despeckle(frame, channel_axis=2, backend=backend), inner(scan & ~painted)
    np.testing.assert_array_equal(result[painted | ~scan], frame[painted | ~scan])
    assert find_mask(frame, backend=backend)[plain].mean() > 0.99
    assert (result[plain].std(axis=0) < 0.7 * frame[plain].std(axis=0)).all()
    palette = tinted(np.arange(256)).astype(int)
    assert np.abs(result[plain][::20, None] - palette).max(axis=2).min(axis=1).max() <= 3


def test_compressed_sepia_is_still_tissue():
    grey, scan, _ = screen()
    assert (
        find_mask(compressed((grey[..., None] * [1, 0.82, 0.6]).astype("B"), 85))[inner(scan)].mean() > 0.995
    )


@given(st.integers(1, 90), st.integers(1, 90), st.integers(0, 40), st.booleans(), st.integers(0, 99))
def test_any_small_picture_can_be_surveyed(rows, columns, border, colour, seed):
    frame = np.pad(
        np.random.default_rng(seed).integers(seed + 1, size=(rows, columns), dtype=np.uint8), border
    )
    frame = np.dstack([frame, frame, frame // 2]) if colour else frame
    despeckler = Despeckler(persistence=0.5)
    for shown in (frame, frame[::-1] // 2, frame):
        result = despeckler(shown)
        np.testing.assert_array_equal(result[~despeckler.last_mask()], shown[~despeckler.last_mask()])
        assert result.max() <= frame.max() + 4


def test_dicom_regions_keep_the_filter_off_a_spectrum():
    frame = np.pad(tissue()[20:-20, 20:-20], 20)

    def region(box, layout):
        return Region(box, layout, 1, ("cm", "cm"), (0.1, 0.1), True)

    regions = [region((0, 0, 399, 299), "2d"), region((0, 170, 399, 299), "spectral")]
    result = next(Despeckler().filter_clip(Clip("duplex", 1, lambda _: frame, regions=regions)))
    np.testing.assert_array_equal(result[170:], frame[170:])
    assert (result != frame)[30:160, 30:370].mean() > 0.9


def test_the_mask_can_be_given_drawn_or_turned_off(backend):
    frame, scan, ink = screen(inside=[(150, 120)])
    wanted = np.zeros(SHAPE, bool)
    wanted[100:200, 140:260] = True
    np.testing.assert_array_equal(find_mask(frame, mask=wanted, backend=backend), wanted)
    changed = despeckle(frame, mask=wanted, backend=backend) != frame
    assert not changed[~wanted].any() and changed[ink & wanted].any()

    drawn = find_mask(
        frame, mask=Outline([(140, 100), (259, 100), (259, 199), (140, 199)], SHAPE), backend=backend
    )
    assert not drawn[~wanted | ink].any() and drawn[wanted & inner(~ink)].all()
    for off in ("off", False, None):
        assert find_mask(frame, mask=off, backend=backend).all()
    assert (despeckle(frame, mask="off", backend=backend) != frame)[~scan].any()


def test_a_loose_outline_leaves_the_background_black():
    frame, scan, _ = screen()
    result = despeckle(frame, preset="flat", mask=Outline([(5, 45), (375, 45), (375, 280), (5, 280)], SHAPE))
    np.testing.assert_array_equal(result[~scan], frame[~scan])


def test_dark_specks_in_tissue_that_moves_into_a_hollow_are_filtered(backend):
    frames = np.array([frame for frame, _ in beating(6)])
    frames[5, 160:180:4, 172:186:4] = 0
    assert despeckle(frames, backend=backend)[5, 160:180:4, 172:186:4].min() > 25


def beating(count):
    """A sector with a black chamber that opens onto its side, and a trace that runs below."""
    y, x = np.indices(SHAPE)
    for index in range(count):
        frame, scan, _ = screen("sector", seed=index)
        frame[np.hypot(y - 170, x - 140) < 40 + 15 * np.sin(index)] = 0
        frame[np.rint(282 + 8 * np.sin(np.arange(100, 380) / 9 + index)).astype(int), np.arange(100, 380)] = (
            220
        )
        yield frame, scan


@pytest.mark.parametrize("as_clip", [True, False])
def test_the_mask_does_not_flicker(backend, as_clip):
    frames, scans = map(np.array, zip(*beating(14), strict=True))
    despeckler, masks = Despeckler(backend=backend), []
    for frame in frames:
        if as_clip:
            list(despeckler.filter_clip(Clip("heart", 14, frames.__getitem__), [frame]))
        else:
            despeckler(frame)
        masks.append(despeckler.last_mask())
    assert not np.any(masks, axis=0)[~scans[0]].any()
    for frame, mask in zip(frames, masks, strict=True):
        assert mask[inner(scans[0]) & (frame > 40)].mean() > 0.995


def test_a_stream_follows_a_change_of_scene(backend):
    despeckler = Despeckler(backend=backend)
    despeckler(np.zeros(SHAPE, np.uint8))
    for kind in ("sector", "rectangle", "convex"):
        frame, scan, _ = screen(kind)
        despeckler(frame)
        assert despeckler.last_mask()[inner(scan)].mean() > 0.995
        assert despeckler.last_mask()[~scan].mean() < 0.001  # A sliver of a like scan may stay.
    despeckler(grey := np.dstack([frame] * 3))
    despeckler((grey * [1, 0.85, 0.6]).astype(np.uint8))
    assert despeckler.last_mask()[inner(scan)].mean() > 0.99


def test_a_stream_is_surveyed_seldom(monkeypatch):
    from echolume.tissue import stream_analysis

    calls, analyse = [], stream_analysis.analyse_tissue
    monkeypatch.setattr(stream_analysis, "analyse_tissue", lambda *given: calls.append(1) or analyse(*given))
    frames = [frame for frame, _ in beating(14)]
    despeckler = Despeckler()
    list(despeckler.stream(frames * 2))
    settled = len(calls)
    list(despeckler.stream(frames))
    assert 1 <= settled == len(calls) <= 6


@pytest.mark.gpu
@pytest.mark.parametrize("colour", [False, True])
def test_frames_on_the_gpu_are_watched_just_as_on_the_host(colour):
    import cupy

    frames = [frame for frame, _ in beating(8)] + [screen(kind)[0] for kind in KINDS] + [screen()[0] // 2]
    if colour:
        frames = [
            (frame[..., None] * [1, 1, 1 - 0.4 * (index > 9)]).astype("B")
            for index, frame in enumerate(frames)
        ]
    on_host, on_device = Despeckler(backend="cuda"), Despeckler(backend="cuda")
    for frame in frames:
        mirrored = cupy.asarray(frame[:, ::-1].copy())[:, ::-1]  # So that it has to go by the strides.
        np.testing.assert_array_equal(on_device(mirrored).get(), on_host(frame))


def test_a_frame_can_be_filtered_in_place():
    frame, *_ = screen(inside=[(150, 120)])
    expected = despeckle(frame)
    np.testing.assert_array_equal(Despeckler()(frame, out=frame), expected)


# (left, top, right, bottom) boxes, model-labelled: what was drawn on the picture, and plain tissue.
SAMPLES = {
    "thyroid_ybrfull_rle.dcm": ([(0, 0, 640, 46), (490, 0, 640, 480), (0, 0, 84, 480)], (120, 80, 460, 300)),
    "muscle_linear.png": ([(0, 0, 800, 58), (0, 0, 105, 600), (695, 0, 800, 600)], (130, 180, 670, 480)),
    "echo_mono_jpegll.dcm": (
        [(0, 0, 1024, 120), (0, 680, 1024, 768), (0, 0, 130, 768)],
        (380, 300, 480, 440),
    ),
    "echo_cine_ybr422_jpeg.dcm": (
        # The fan's dark right corner reaches column 296, between the two boxes that start at 285.
        [(0, 220, 320, 240), (285, 0, 320, 138), (297, 0, 320, 240), (285, 162, 320, 240), (0, 0, 50, 50)],
        (145, 50, 190, 80),
    ),
    "echo_doppler_cine_palette_rle": (
        [(0, 0, 100, 270), (530, 0, 600, 190), (0, 362, 600, 430)],
        (290, 25, 312, 55),
    ),
    "node_power_doppler_j2k.dcm": ([(0, 0, 640, 104), (0, 345, 640, 480)], (60, 302, 580, 330)),
    "phantom_cysts_2083px.dcm": ([(0, 0, 370, 1455), (1730, 0, 2083, 1455)], (400, 700, 1680, 1380)),
    "elbow_ybr422_raw.dcm": ([(0, 0, 184, 555), (0, 0, 800, 74)], (260, 100, 740, 280)),
    "ob_palette_rle.dcm": ([(0, 0, 800, 60), (0, 0, 118, 600)], (400, 105, 520, 130)),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_screens_keep_their_text_and_colour(backend, sample, name):
    kept, (left, top, right, bottom) = SAMPLES[name]
    with read_clip(sample(name)) as clip:
        assert scan_region(clip)[top:bottom, left:right].all()
        for frame, result in zip(clip, Despeckler(backend=backend).filter_clip(clip), strict=True):
            changed = np.atleast_3d(result != frame).any(axis=2)
            assert changed[top:bottom, left:right].mean() > 0.5
            assert not any(changed[y0:y1, x0:x1].any() for x0, y0, x1, y1 in kept)
            assert not changed[np.ptp(np.atleast_3d(frame), axis=2) > 30].any()


@pytest.mark.parametrize("name", ["thyroid_ybrfull_rle.dcm", "muscle_linear.png", "phantom_cysts_2083px.dcm"])
def test_real_screens_are_read_through_a_grabber_and_compression(sample, name):
    kept, (left, top, right, bottom) = SAMPLES[name]
    with read_clip(sample(name)) as clip:
        frame = clip[0][..., 1]
    grabbed = (16 + 0.86 * frame + np.random.default_rng(0).normal(0, 1.5, frame.shape)).astype(np.uint8)
    for spoilt in (grabbed, compressed(grabbed, 80), compressed(frame, 60)):
        mask = find_mask(spoilt)
        assert mask[top:bottom, left:right].mean() > 0.97
        assert all(mask[y0:y1, x0:x1].mean() < 0.02 for x0, y0, x1, y1 in kept)


@pytest.mark.parametrize(
    ("name", "box", "ink"),
    [
        ("thyroid_ybrfull_rle.dcm", (110, 365, 155, 390), lambda grey: grey > 120),
        ("echo_mono_jpegll.dcm", (610, 300, 710, 450), lambda grey: grey == 255),
        ("node_power_doppler_j2k.dcm", (80, 140, 560, 300), lambda grey: grey == 255),
        ("ob_palette_rle.dcm", (450, 280, 510, 310), lambda grey: grey > 20),
    ],
)
def test_real_ink_within_the_scan_is_kept(sample, name, box, ink):
    with read_clip(sample(name)) as clip:
        frame, result = np.atleast_3d(clip[0]), np.atleast_3d(next(Despeckler("flat").filter_clip(clip)))
    part = np.s_[box[1] : box[3], box[0] : box[2]]
    inked = ink(frame[part].min(axis=2))
    assert inked.sum() > 20
    np.testing.assert_array_equal(result[part][inked], frame[part][inked])


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name in SAMPLES if "cysts" not in name])
def test_the_back_ends_find_the_same_mask_and_pixels(sample, name):
    outcomes = []
    with read_clip(sample(name)) as clip:
        for backend in ("cpu", "cuda"):
            despeckler = Despeckler(backend=backend, precision="float64", persistence=0.7)
            outcomes.append((list(despeckler.filter_clip(clip)), despeckler.last_mask()))
    for on_cpu, on_gpu in zip(*outcomes, strict=True):
        np.testing.assert_array_equal(on_gpu, on_cpu)
