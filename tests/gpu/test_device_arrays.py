"""CuPy arrays, streams and memory."""

import gc
import os

import numpy as np
import pytest

from echolume import BackendError, Despeckler, InputError, despeckle, inpaint, omp, smooth_volume, unfold
from support.frames import speckled, stack
from support.reference import assert_same_pixels, reference

pytestmark = pytest.mark.gpu


@pytest.fixture
def cupy():
    import cupy

    return cupy


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32])
@pytest.mark.parametrize("shape", [(1, 1), (45, 67), (45, 67, 3)])
def test_a_device_frame_gives_a_device_result(cupy, backend, shape, dtype):
    frame = speckled(shape, dtype)
    result = Despeckler("classic", backend=backend)(cupy.asarray(frame))
    assert isinstance(result, cupy.ndarray)
    assert_same_pixels(result.get(), reference(frame))


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("view", [lambda a: a[::2, 1::3], lambda a: a[::-1], lambda a: a.swapaxes(0, 1)])
def test_device_views_are_read_by_their_strides(cupy, view, channels):
    frame = speckled((90, 120, *channels))
    assert_same_pixels(Despeckler("classic")(view(cupy.asarray(frame))).get(), reference(view(frame)))


def test_a_device_stack_with_channels_first(cupy):
    frames = np.moveaxis(stack(5, (24, 34, 3), np.float64), 3, 1)
    result = despeckle(cupy.asarray(frames), channel_axis=1)
    np.testing.assert_allclose(result.get(), despeckle(frames, channel_axis=1, backend="cpu"), atol=1e-9)


def test_nan_on_the_device_is_refused(cupy):
    with pytest.raises(InputError, match="NaN"):
        despeckle(cupy.array([[1, np.nan, 3]]))


def test_frames_may_come_from_the_host_and_from_several_streams(cupy):
    frames, filtering = stack(12, (500, 700)), Despeckler("classic")
    on_device = cupy.asarray(frames)
    cupy.cuda.Device().synchronize()
    streams, results = [cupy.cuda.Stream(non_blocking=True) for _ in range(3)], []
    for index, frame in enumerate(frames):
        with streams[index % 3]:
            results.append(filtering(frame if index % 4 == 3 else on_device[index]))
    cupy.cuda.Device().synchronize()
    for frame, result in zip(frames, results, strict=True):
        assert_same_pixels(cupy.asnumpy(result), reference(frame))


@pytest.mark.parametrize("on_device", [False, True])
def test_a_warm_filter_allocates_nothing_and_launches_only_its_graph(cupy, monkeypatch, on_device):
    from echolume.gpu import diffusion, graphs, speckle, staging

    frame = cupy.asarray(speckled((64, 64))) if on_device else speckled((64, 64))
    filtering, out = Despeckler("classic"), frame.copy()
    for _ in range(graphs.FRAMES_WITHOUT_GRAPH + speckle.SLOTS):
        filtering(frame, out=out)
    monkeypatch.delattr(diffusion.GradientDiffusion, "launch")
    monkeypatch.delattr(speckle, "pinned_array")
    monkeypatch.delattr(staging, "pinned_array")
    out[...] = 0
    with cupy.cuda.using_allocator(lambda size: pytest.fail(f"{size} bytes were allocated")):
        for _ in range(10):
            filtering(frame, out=out)
    assert_same_pixels(cupy.asnumpy(out), reference(cupy.asnumpy(frame)))


def test_upload_slots_are_write_combined(cupy):
    from cuda.bindings import runtime

    from echolume.gpu.memory import pinned_array

    slot = pinned_array((16, 128), np.dtype(np.uint8), write_combined=True)
    assert runtime.cudaHostGetFlags(slot.ctypes.data)[1] & runtime.cudaHostAllocWriteCombined


def test_running_out_of_memory_is_explained_and_survived(cupy):
    filtering, pool = Despeckler("classic"), cupy.cuda.MemoryPool()
    pool.set_limit(size=32 << 20)
    with cupy.cuda.using_allocator(pool.malloc), pytest.raises(BackendError, match="4000 × 3000"):
        filtering(np.zeros((3000, 4000), np.uint8))
    assert_same_pixels(filtering(speckled((20, 20))), reference(speckled((20, 20))))


def test_results_that_are_kept_are_never_overwritten():
    frames, filtering = stack(12, (700, 640)), Despeckler("classic")
    corners = []
    for index, frame in enumerate(frames):
        result = filtering(frame)
        if index % 3:
            corners.append((index, result[-40:].T[-50:].T))  # Only a view of a view lives on.
    del filtering, result
    gc.collect()
    for index, corner in corners:
        assert_same_pixels(corner, reference(frames[index])[-40:, -50:])


def test_a_dropped_result_may_still_be_on_its_way_to_the_gpu(cupy):
    frames, filtering = stack(6, (64, 64)), Despeckler("classic")
    filtering(frames[0])
    uploaded, busy = cupy.empty(frames.shape, frames.dtype), cupy.ones((6000, 6000))
    busy @ busy
    for frame, target in zip(frames, uploaded, strict=True):
        target.set(filtering(frame))
    for frame, result in zip(frames, uploaded.get(), strict=True):
        assert_same_pixels(result, reference(frame))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_read_a_result():
    result = Despeckler("classic")(np.full((64, 64), 37, np.uint8))
    if not (child := os.fork()):
        os._exit(int(result[9, 9]))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 37


@pytest.mark.parametrize(
    "work",
    [
        lambda: despeckle(np.zeros((700, 900)), backend="cuda"),
        lambda: smooth_volume(np.random.default_rng(0).random((70, 70, 70)), backend="cuda"),
        lambda: unfold(np.ones((300, 1000)), fwhm=9, iterations=2, continuum=False, backend="cuda").lines,
        lambda: omp(np.eye(64), np.ones((64, 5000)), sparsity=2, backend="cuda"),
        lambda: inpaint(speckled((200, 200)), speckled((200, 200), seed=1) > 30, backend="cuda"),
    ],
)
def test_every_method_explains_a_full_gpu(cupy, work):
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(size=1 << 20)
    with cupy.cuda.using_allocator(pool.malloc), pytest.raises(BackendError, match="GPU"):
        work()
    assert np.isfinite(work()).all()
