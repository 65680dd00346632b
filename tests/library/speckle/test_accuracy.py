"""Both back ends against the float64 reference and exact solutions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echolume import despeckle, read_clip
from support.frames import speckled
from support.reference import DIFFUSIVITIES, assert_same_pixels, reference

SHAPES = [(1, 1), (1, 2), (2, 1), (3, 3), (1, 77), (77, 1), (8, 8), (9, 7), (32, 32), (33, 65), (257, 130)]
LONG_LINES = [(5, 3640), (3640, 5), (3, 8192), (8192, 3), (1030, 70), (2083, 37), (19, 4100)]
REAL_FRAMES = [
    "convex_bk.igs.mha",
    "bone_L14.igs.mha",
    "echo_mono_jpegll.dcm",
    "thyroid_ybrfull_rle.dcm",
    "echo_doppler_cine_palette_rle",
    "phantom_cysts_2083px.dcm",
]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", SHAPES + LONG_LINES, ids=str)
def test_integer_frames_match_the_reference(backend, shape, dtype):
    frame = speckled(shape, dtype)
    assert_same_pixels(despeckle(frame, preset="classic", backend=backend), reference(frame))


@pytest.mark.parametrize("shape", SHAPES + LONG_LINES, ids=str)
def test_double_frames_match_the_reference(backend, shape):
    frame = speckled(shape, np.float64)
    result = despeckle(frame, preset="classic", backend=backend)
    np.testing.assert_allclose(result, reference(frame), rtol=0, atol=1e-10)


def test_single_frames_match_the_reference(backend):
    frame = speckled((200, 300), np.float32)
    error = np.abs(despeckle(frame, preset="classic", backend=backend) - reference(frame))
    assert error.max() < 1
    assert np.median(error) < 1e-4


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.uint32, np.int64, ">u2"])
def test_other_integer_types_keep_their_type(backend, dtype):
    frame = speckled((40, 50), dtype)
    assert_same_pixels(despeckle(frame, preset="classic", backend=backend), reference(frame))


@pytest.mark.parametrize("name", REAL_FRAMES)
def test_real_frames_match_the_reference(backend, sample, name):
    with read_clip(sample(name)) as clip:
        frame = clip[len(clip) // 2]
    result = despeckle(frame, preset="classic", channel_axis=2 if frame.ndim == 3 else None, backend=backend)
    assert_same_pixels(result, reference(frame))


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[::2, 1::3],
        lambda a: a[::-1, ::-1],
        lambda a: a.T,
        lambda a: np.broadcast_to(a[0], a.shape),
    ],
    ids=["strided", "reversed", "transposed", "broadcast"],
)
def test_views_are_read_by_their_strides(backend, view):
    frame = view(speckled((90, 120)))
    assert_same_pixels(despeckle(frame, preset="classic", backend=backend), reference(frame.copy()))


@given(
    shape=st.tuples(st.integers(1, 100), st.integers(1, 100)),
    settings=st.fixed_dictionaries(
        {
            "iterations": st.integers(1, 5),
            "step": st.floats(0.01, 100),
            "threshold": st.floats(0.5, 50),
            "window": st.sampled_from([1, 3, 5, 9, 31]),
            "blend": st.floats(0, 1),
            "fill": st.sampled_from([0, 0, 0.4, 1]),
            "diffusivity": st.sampled_from(list(DIFFUSIVITIES)),
            "smoothing": st.sampled_from(["box", "gaussian"]),
            "conductance": st.sampled_from(["shared", "per-axis"]),
        }
    ),
    colour=st.booleans(),
    masked=st.booleans(),
)
def test_any_settings_match_the_reference(backend, shape, settings, colour, masked):
    frame = speckled(shape + (3,) * colour, np.float64)
    if masked:
        settings["mask"] = speckled(shape, seed=1) > 20
    settings["value_range"] = (0, 256.1)  # So that no clipped pixel puts a gradient exactly on a half.
    result = despeckle(
        frame, preset="classic", channel_axis=2 if colour else None, backend=backend, **settings
    )
    np.testing.assert_allclose(result, reference(frame, **settings), rtol=0, atol=1e-9)


def test_a_cosine_decays_at_the_exact_rate(backend):
    """With every conductance at 1, a cosine along x is an eigenvector of the scheme."""
    wave = np.cos(np.pi * 3 * (np.arange(96) + 0.5) / 96)
    result = despeckle(np.tile(wave, (5, 1)), preset="classic", threshold=1e9, step=7, backend=backend)
    factor = (1 + 1 / (1 + 2 * 7 * (2 - 2 * np.cos(np.pi * 3 / 96)))) / 2
    np.testing.assert_allclose(result, np.tile(wave * factor**4, (5, 1)), atol=1e-12)


@pytest.mark.parametrize("step", [1e-6, 0.1, 20, 1e4, 1e9])
@pytest.mark.parametrize("diffusivity", DIFFUSIVITIES)
def test_single_precision_keeps_the_mean_and_the_extremes_at_any_step(backend, step, diffusivity):
    frame = speckled((70, 300), np.float32)
    result = despeckle(frame, preset="classic", step=step, diffusivity=diffusivity, backend=backend)
    assert result.mean(dtype=float) == pytest.approx(frame.mean(dtype=float), abs=1e-3)
    assert frame.min() - 1e-4 <= result.min() <= result.max() <= frame.max() + 1e-4


@pytest.mark.parametrize("value", [np.uint8(0), np.uint8(255), np.uint16(40000), np.float32(0.1), -1e300])
def test_a_flat_frame_stays_exactly_flat(backend, value):
    frame = np.full((40, 45), value)
    np.testing.assert_array_equal(despeckle(frame, backend=backend), frame)


@pytest.mark.parametrize("scale", [1e-35, 1e33])
def test_extreme_ranges_do_not_overflow(backend, scale):
    frame = speckled((30, 30), np.float32) * np.float32(scale)
    np.testing.assert_allclose(
        despeckle(frame, preset="classic", backend=backend), reference(frame), rtol=1e-5
    )


def test_values_far_outside_the_range_count_as_edges(backend):
    frame = np.zeros((20, 20))
    frame[:, 10:] = 1e6
    result = despeckle(
        frame, preset="classic", value_range=(0, 1), diffusivity="exponential", backend=backend
    )
    np.testing.assert_allclose(result, frame, atol=1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float64])
@pytest.mark.parametrize(
    "make",
    [
        lambda dtype: speckled((301, 517), dtype),
        lambda dtype: speckled((64, 3640, 3), dtype),
        # A slope of a quarter puts every gradient exactly on a half.
        lambda dtype: np.tile(np.arange(1021) / 4, (40, 1)).astype(dtype),
        lambda dtype: np.tile(np.arange(1021), (40, 1)).astype(dtype),
        lambda dtype: np.kron([[0, 1], [1, 0]], np.full((20, 20), 101)).astype(dtype),
    ],
    ids=["speckle", "colour", "ramp", "steep ramp", "checkers"],
)
def test_in_double_precision_the_back_ends_agree(make, dtype):
    frame = make(dtype)
    options = {"preset": "classic", "precision": "float64", "channel_axis": 2 if frame.ndim == 3 else None}
    on_cpu, on_gpu = (despeckle(frame, backend=backend, **options) for backend in ("cpu", "cuda"))
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=0, atol=1e-9)


@pytest.mark.gpu
@pytest.mark.parametrize("name", REAL_FRAMES)
def test_in_double_precision_the_back_ends_agree_on_real_frames(sample, name):
    with read_clip(sample(name)) as clip:
        frame = clip[0]
    options = {"preset": "classic", "precision": "float64", "channel_axis": 2 if frame.ndim == 3 else None}
    np.testing.assert_array_equal(
        *(despeckle(frame, backend=backend, **options) for backend in ("cpu", "cuda"))
    )


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_the_largest_frame(backend, precision):
    """Mirrored copies of a tile diffuse just as the tile does between its mirrored borders."""
    tile = speckled((256, 256))
    frame = np.pad(tile, (0, 8192 - 256), mode="symmetric")
    expected = np.pad(reference(tile), (0, 8192 - 256), mode="symmetric")
    result = despeckle(frame, preset="classic", precision=precision, backend=backend)
    assert np.count_nonzero(result != expected) <= frame.size // 1000
    assert (np.maximum(result, expected) - np.minimum(result, expected)).max() <= 1
