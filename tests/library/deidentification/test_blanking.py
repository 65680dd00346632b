"""Blanking, on screens whose tissue and glyphs are known pixel for pixel."""

import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

from echolume.deidentification import network
from echolume.deidentification.blanking import find_blanking
from echolume.errors import Cancelled, InputError
from echolume.formats import Region, read_clip
from support import burned_text as made
from support.burned_text import burn, clip_of, compressed

NAME = "MUSTERMANN^ERIKA"


def mask_of(*frames, **details):
    return find_blanking(clip_of(*frames, **details)).mask


def near(glyphs, reach):
    return ndimage.maximum_filter(glyphs, 2 * reach + 1)


@pytest.mark.parametrize("make", [made.sector, made.dual, made.colour_flow, made.spectral, made.m_mode])
@pytest.mark.parametrize("with_regions", [True, False])
def test_tissue_colour_and_traces_stay_bit_for_bit_and_the_name_goes(make, with_regions):
    clean, kept, regions = make(seed=3)
    pixels, glyphs = burn(clean, NAME, (8, 4))
    blanked = find_blanking(clip_of(pixels, regions=regions if with_regions else ())).apply(pixels)
    assert not blanked[near(glyphs, 2)].any()
    visible = kept & (clean.max(axis=-1) > (0 if with_regions else 24))
    assert np.array_equal(blanked[visible], clean[visible])


@pytest.mark.parametrize(
    ("style", "quality"),
    [
        ({"size": 12}, 0),
        ({"size": 14, "smooth": False}, 0),
        ({"colour": (180, 180, 180)}, 0),
        ({"colour": (0, 0, 0)}, 0),
        ({"colour": (255, 235, 40)}, 40),
        ({"colour": (40, 230, 240)}, 75),
        ({"outline": 1}, 60),
        ({"size": 40}, 90),
    ],
)
def test_a_name_over_tissue_goes_with_its_halo_and_little_else(style, quality):
    clean, kept, _ = made.screen_of(made.rectangle(60, 40, 580, 440))
    pixels, glyphs = burn(clean, NAME, (110, 200), **style)
    pixels = compressed(pixels, quality) if quality else pixels
    blanking = find_blanking(clip_of(pixels))
    assert blanking.mask[near(glyphs, 2)].all()
    far = kept & ~near(glyphs, 2 * style.get("size", 16))
    assert np.array_equal(blanking.apply(pixels)[far], pixels[far])
    assert "Text lay over the scan" in blanking.notices[0]


def test_the_peaks_of_a_spectrum_stay_where_a_fan_fitted_round_it_would_cut_them():
    pixels = made.spectral(seed=2718).pixels
    assert not mask_of(pixels)[pixels[..., 0] > 24].any()


def test_letters_far_larger_than_usual_go():
    pixels, glyphs = burn(made.speckle(), "Li Wei", (120, 150), size=90)
    assert mask_of(pixels)[glyphs].all()


@pytest.mark.parametrize(
    "inside", [made.fan(), made.rectangle(100, 0, 540, 420), made.rectangle(0, 0, 639, 479)]
)
@pytest.mark.parametrize("quality", [0, 60])
def test_a_banner_that_touches_the_scan_goes_whole(inside, quality):
    pixels = made.screen_of(inside).pixels
    pixels[:60] = (85, 90, 105)
    pixels = burn(pixels, NAME, (240, 34))[0]
    mask = mask_of(compressed(pixels, quality) if quality else pixels)
    assert mask[:55].all()
    assert mask[62:][inside[62:]].mean() < 0.002


def test_a_region_is_no_reason_to_keep_text_or_to_lose_tissue():
    clean, kept, _ = made.screen_of(made.fan())
    pixels, glyphs = burn(clean, NAME, (30, 60))
    for box, layout in (
        ((0, 0, 639, 479), "2d"),
        ((250, 20, 400, 250), "2d"),
        ((0, 40, 220, 100), "waveform"),
    ):
        mask = mask_of(pixels, regions=[Region(box, layout, 1, ("cm", "cm"), (0.1, 0.1), True)])
        assert mask[glyphs].all()
        assert mask[kept].mean() < 1e-4


def test_an_underlined_name_is_no_trace():
    pixels = made.colour_flow().pixels
    pixels, glyphs = burn(pixels, "Li Wei", (200, 446), colour=(0, 200, 60))
    assert mask_of(pixels)[glyphs].all()


@pytest.mark.parametrize("colour", [(255, 255, 255), (0, 0, 0)])
def test_a_name_on_one_frame_of_a_cine_goes(colour):
    inside = made.rectangle(200, 100, 460, 300)
    frames = [made.screen_of(inside, seed).pixels[60:340, 120:540] for seed in range(12)]
    frames[4], glyphs = burn(frames[4], NAME, (120, 130), colour=colour)  # The outline comes from others.
    mask = mask_of(*frames)
    assert mask[glyphs].all()
    assert not mask[inside[60:340, 120:540] & ~near(glyphs, 32)].any()


def test_a_name_on_a_few_frames_of_a_video_goes(tmp_path):
    av = pytest.importorskip("av")
    with av.open(tmp_path / "clip.mp4", "w") as video:
        stream = video.add_stream("libx264", 25, {"crf": "30"}, width=320, height=240)
        for number in range(8):
            frame = made.as_rgb(made.speckle((260, 320))[number : number + 240])
            if number in (3, 4):
                frame, glyphs = burn(frame, NAME, (60, 100), size=13, colour=(255, 235, 40))
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        video.mux(stream.encode())
    with read_clip(tmp_path / "clip.mp4") as clip:
        mask = find_blanking(clip).mask
    assert mask[near(glyphs, 2)].all()
    assert not mask[~near(glyphs, 32)].any()


def test_a_name_that_fades_in_on_a_still_scan_goes():
    clean = made.screen_of(made.fan()).pixels
    named, glyphs = burn(clean, "Li Wei", (290, 250))
    shares = np.linspace(0, 1, 33)
    assert mask_of(*((clean + share * (named - clean.astype(float))).astype(np.uint8) for share in shares))[
        glyphs
    ].all()


def test_a_picture_that_is_all_scan_is_left_as_it_is():
    blanking = find_blanking(clip_of(made.speckle()))
    assert not blanking.mask.any()
    assert blanking.notices == ()


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros(made.SHAPE, np.uint8),
        lambda: np.full((*made.SHAPE, 3), 200, np.uint8),
        lambda: np.zeros((1, 1), np.float32),
        made.page,
        lambda: compressed(made.page(), 40),
        lambda: made.page((20, 30, 60), made.WHITE),
        lambda: burn(np.zeros(made.SHAPE, np.uint8), NAME, (200, 200))[0],
    ],
)
def test_what_is_no_scan_is_refused(make):
    with pytest.raises(InputError, match="no ultrasound scan was found"):
        mask_of(make())


@pytest.mark.parametrize("grey", [False, True])
def test_a_portrait_is_refused_even_as_one_frame_among_scans(grey):
    portrait = pytest.importorskip("skimage.data").astronaut()[:480]
    portrait = made.as_rgb(portrait[..., 1]) if grey else portrait
    with pytest.raises(InputError, match="photograph"):
        mask_of(portrait)
    scan = made.as_rgb(made.speckle((480, 512)))
    with pytest.raises(InputError, match="frame 2 looks like a photograph"):
        mask_of(scan, portrait, scan)


@pytest.mark.parametrize(("dtype", "black", "step"), [("u2", 0, 16), ("i2", -1000, 8), ("f4", -60, 0.25)])
def test_other_pixel_types_are_filled_with_their_own_black(dtype, black, step):
    clean, kept, _ = made.screen_of(made.fan())
    pixels, glyphs = burn(clean, NAME, (8, 4))
    frame = (pixels[..., 0].astype(float) * step + black).astype(dtype)
    before = frame.copy()
    blanked = find_blanking(clip_of(frame)).apply(frame)
    assert blanked.dtype == frame.dtype
    assert (blanked[glyphs] == black).all()
    assert np.array_equal(blanked[kept], before[kept])
    assert np.array_equal(frame, before)


def test_boxes_are_inclusive_and_leave_the_first_blanking_alone():
    frame = made.speckle((120, 160))
    plain = find_blanking(clip_of(frame))
    boxes = [(10, 20, 12, 21), (-5, 110, 3, 500)]
    expected = np.zeros(frame.shape, bool)
    expected[20:22, 10:13] = True
    expected[110:, :4] = True
    assert np.array_equal(plain.with_boxes(boxes).mask, expected)
    assert np.array_equal(find_blanking(clip_of(frame), boxes).mask, expected)
    assert not plain.mask.any()
    with pytest.raises(InputError, match="160 × 120 pixels, not 160 × 60"):
        plain.apply(frame[:60])


@pytest.mark.parametrize(
    "box", [(5, 5, 4, 9), (160, 0, 170, 9), (-9, -9, -1, 5), (1, 2, 3), (0.5, 0, 3, 3), None]
)
def test_a_bad_box_is_refused_before_any_work(box):
    with pytest.raises(InputError, match="box"):
        find_blanking(clip_of(made.speckle((120, 160))), [box], lambda *_: pytest.fail("work began"))


def test_progress_counts_the_frames_and_can_cancel():
    clip = clip_of(*[made.speckle((120, 160))] * 3)
    seen = []
    find_blanking(clip, progress=lambda *counts: seen.append(counts))
    assert seen == [(0, 3), (1, 3), (2, 3), (3, 3)]

    def cancel(done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        find_blanking(clip, progress=cancel)


def test_memory_does_not_grow_with_the_frames():
    frame = made.speckle((120, 160))
    mask_of(frame)
    peaks = []
    for count in (10, 200):
        tracemalloc.start()
        mask_of(*[frame] * count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 20 * frame.size


def test_the_network_agrees_with_scipy_in_double_precision():
    pixels = burn(made.speckle((48, 64)), "Li", (20, 15), colour=(255, 235, 40))[0]
    weights = network._weights()
    red, green, blue = pixels.transpose(2, 0, 1) / 64
    values = np.stack([0.299 * red + 0.587 * green + 0.114 * blue, (red - green) / 2, (blue - green) / 2])
    for number, layer in enumerate(network.LAYERS):
        span = (layer.size - 1) * layer.dilation + 1
        kernels = np.zeros((span, span, len(values), layer.channels))
        kernels[:: layer.dilation, :: layer.dilation] = weights[f"weights{number}"]
        sums = [
            sum(
                ndimage.correlate(plane, kernel, mode="constant", origin=span % 2 - 1)
                for plane, kernel in zip(values, output, strict=True)
            )
            for output in kernels.transpose(3, 2, 0, 1)
        ]
        result = np.array(sums)[:, :: layer.stride, :: layer.stride] + weights[f"bias{number}"][:, None, None]
        values = np.maximum(result, 0) + (values if layer.residual else 0)
    logits = np.tensordot(weights["head"], values, (0, 0)) + weights["head_bias"][:, None, None]
    np.testing.assert_allclose(network.scores_of(pixels), 1 / (1 + np.exp(-logits)), atol=1e-4)
