"""What `despeckle` and `Despeckler` promise beyond their arithmetic."""

import doctest
import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from echolume import BackendError, Despeckler, InputError, SpeckleSettings, despeckle
from echolume.formats.clips import reading
from echolume.gpu.device import GpuStatus
from echolume.speckle import despeckler, masks
from support.frames import speckled, stack
from support.reference import assert_same_pixels, reference


@pytest.mark.parametrize("module", [despeckler, masks, reading])
def test_docstring_examples(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted and not outcome.failed


def test_balanced_is_the_default():
    assert Despeckler().settings == SpeckleSettings.from_preset("balanced") != SpeckleSettings()


def test_the_input_is_left_alone(backend):
    frame = speckled((50, 60))
    kept = frame.copy()
    result = despeckle(frame, backend=backend)
    np.testing.assert_array_equal(frame, kept)
    assert not np.shares_memory(result, frame)
    assert result.flags.writeable


def test_a_stack_is_filtered_frame_by_frame_on_one_scale(backend):
    frames = stack(6, dtype=np.uint16) // np.arange(1, 7, dtype=np.uint16)[:, None, None]
    results = despeckle(frames.reshape(2, 3, 24, 34), preset="classic", backend=backend)
    assert results.shape == (2, 3, 24, 34)
    for frame, result in zip(frames, results.reshape(frames.shape), strict=True):
        assert_same_pixels(result, reference(frame, (frames.min(), frames.max())))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_colour_differences_and_alpha_are_kept(backend, dtype):
    frame = speckled((40, 50, 4), dtype)
    result = despeckle(frame, preset="classic", blend=0.25, channel_axis=-1, backend=backend)
    np.testing.assert_array_equal(np.diff(result[..., :3].astype(int)), np.diff(frame[..., :3].astype(int)))
    np.testing.assert_array_equal(result[..., 3], frame[..., 3])
    assert_same_pixels(result[..., :3], reference(frame[..., :3], blend=0.25))


def test_grey_stored_as_rgb_gives_the_grey_result(backend):
    grey = speckled((40, 50))
    result = despeckle(np.stack([grey] * 3), channel_axis=0, backend=backend)
    np.testing.assert_array_equal(result, np.stack([despeckle(grey, backend=backend)] * 3))


def test_colour_without_channel_axis_is_warned_about():
    with pytest.warns(UserWarning, match="channel_axis=-1"):
        despeckle(speckled((32, 32, 3)))


def test_a_stream_keeps_the_range_of_its_first_frame_with_contrast(backend):
    first, dim = speckled((30, 40), np.uint16), speckled((30, 40), np.uint16, seed=1) // 8
    filtering = Despeckler("classic", backend=backend)
    filtering(np.zeros_like(first))
    filtering(first)
    assert_same_pixels(filtering(dim), reference(dim, (first.min(), first.max())))


def test_shapes_types_and_settings_may_change_between_frames(backend):
    filtering, results = Despeckler("classic", backend=backend), []
    for seed, (shape, threshold) in enumerate(
        [((30, 40), 4), ((30, 40), 9), ((50, 20, 3), 9), ((30, 40), 4)] * 2
    ):
        filtering.settings = filtering.settings.changed(threshold=threshold)
        frame = speckled(shape, seed=seed)
        results.append((filtering(frame), reference(frame, threshold=threshold)))
    for result, expected in results:  # Checked last: a later frame must not change an earlier result.
        assert_same_pixels(result, expected)


def test_stream_gives_every_frame_in_order_though_the_source_reuses_its_buffer(backend):
    frames = stack(11, (300, 400))

    def source():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[...] = frame
            yield buffer

    results = list(Despeckler("classic", backend=backend).stream(source()))
    for frame, result in zip(frames, results, strict=True):
        assert_same_pixels(result, reference(frame))


def test_out_receives_the_result(backend):
    frame, out = speckled((30, 40)), np.zeros((30, 40), np.uint8)
    assert Despeckler("classic", backend=backend)(frame, out=out) is out
    assert_same_pixels(out, reference(frame))
    with pytest.raises(InputError, match="out must be"):
        Despeckler(backend=backend)(frame, out=out.T)


@pytest.mark.parametrize("shared", [True, False])
def test_threads_may_filter_at_once(backend, shared):
    frames, filtering = stack(12, (200, 210)), Despeckler("classic", backend=backend)
    alone = functools.partial(despeckle, preset="classic", backend=backend)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(filtering if shared else alone, frames))
    np.testing.assert_array_equal(results, alone(frames))


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.zeros(5), {}, "rows and columns"),
        (np.zeros((0, 4)), {}, "empty"),
        (np.zeros((0, 4, 4)), {}, "no frames"),
        (np.zeros((4, 4), complex), {}, "complex"),
        ("scan.dcm", {}, "integers or floats"),
        ([[1, 2], [3]], {}, "not an array"),
        (np.array([[1, np.nan]]), {}, "NaN"),
        (np.array([[1, np.inf]]), {"value_range": (0, 1)}, "infinite"),
        (np.broadcast_to(np.uint8(0), (100_000, 100_000)), {}, "limit of 8192"),
        (np.zeros((4, 4, 5)), {"channel_axis": 2}, "3 or 4 channels"),
        (np.zeros((4, 4, 3)), {"channel_axis": 3}, "not an axis"),
        (np.zeros((4, 4)), {"preset": "best"}, "light, balanced, strong, flat, classic"),
        (np.zeros((4, 4)), {"backend": "opencl"}, "auto, cpu, cuda"),
        (np.zeros((4, 4)), {"treshold": 3}, "unknown setting 'treshold'"),
        (np.zeros((4, 4)), {"window": 4}, "odd"),
        (np.zeros((4, 4)), {"iterations": 2.5}, "whole number"),
        (np.zeros((4, 4)), {"step": float("nan")}, "step must be"),
        (np.zeros((4, 4)), {"blend": 25}, "from 0 to 1"),
        (np.zeros((4, 4)), {"diffusivity": "linear"}, "rational"),
        (np.zeros((4, 4)), {"value_range": (5, 5)}, "lower first"),
        (np.zeros((4, 4)), {"mask": np.ones((4, 5), bool)}, "frames of 5 × 4 pixels, not 4 × 4"),
        (np.zeros((4, 4)), {"mask": np.ones((4, 4))}, "array of booleans"),
        (np.zeros((4, 4)), {"mask": "fan"}, "auto, off"),
    ],
)
def test_bad_input_names_its_cause(image, options, cause):
    with pytest.raises(InputError, match=cause):
        despeckle(image, **options)


def test_numpy_numbers_become_plain_settings():
    settings = SpeckleSettings(iterations=np.int64(3), step=np.float32(2), value_range=np.array([0, 9]))
    assert repr((settings.iterations, settings.step, settings.value_range)) == "(3, 2.0, (0.0, 9.0))"


def test_cuda_without_a_gpu_is_an_error_and_auto_is_not(monkeypatch):
    monkeypatch.setattr(
        "echolume.backends.probe_gpu", lambda: GpuStatus(problem="No driver.", remedy="Get one.")
    )
    with pytest.raises(BackendError, match=r"No driver\. Get one\."):
        Despeckler(backend="cuda")
    assert Despeckler().backend == "cpu"


def test_one_call_leaves_nothing_to_the_next(backend):
    """`despeckle` keeps its buffers between calls."""
    first, second = stack(2, (60, 70), np.uint16)
    second //= 2
    for options in ({"persistence": 1}, {"persistence": 1, "mask": first > 9000, "fill": 1}, {}):
        despeckle(first, preset="classic", backend=backend, **options)
        result = despeckle(second, preset="classic", backend=backend, persistence=1)
        assert_same_pixels(result, reference(second))
    kept = result.copy()
    despeckle(first, preset="classic", backend=backend)
    np.testing.assert_array_equal(result, kept)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", ["classic", "balanced"])
def test_nan_is_refused_with_a_given_range_too(preset):
    with pytest.raises(InputError, match="NaN"):
        despeckle(np.full((40, 40), np.nan), preset=preset, value_range=(0, 1))
