"""A lone frame brings a plan of its own, and meets the buffers of the frame before."""

import numpy as np
import pytest

from echolume import Despeckler, despeckle
from support.phantoms import speckle_over

pytestmark = pytest.mark.gpu
SHAPE = (150, 203)


def scans(channels):
    """Frames with their masks, which differ in their box, their grain and their tint."""
    boxes = [np.s_[40:90, 50:120], np.s_[:, :], np.s_[70:, 100:], np.s_[3:80, :64], np.s_[20:140, 17:190]]
    widths = [(0.7, 0.5), (1.2, 0.7), (3.2, 1.8), (0.7, 0.5), (2.2, 1.1)]
    for seed, (box, width) in enumerate(zip(boxes, widths, strict=True)):
        frame = np.asarray(speckle_over(np.zeros(SHAPE), width, seed)[0], np.uint8)
        if channels == 3:
            frame = (frame[..., None] * ((1, 0.8, 0.5) if seed % 2 else (1, 1, 1))).astype(np.uint8)
        mask = np.zeros(SHAPE, bool)
        mask[box] = True
        yield frame, mask


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("preset", ["balanced", "flat", "natural"])
def test_kept_buffers_and_no_graph_give_the_pixels_of_new_buffers_and_a_graph(monkeypatch, preset, channels):
    axis = -1 if channels == 3 else None
    cases = list(scans(channels))
    lone = [
        despeckle(frame, preset=preset, mask=mask, channel_axis=axis, backend="cuda") for frame, mask in cases
    ]
    monkeypatch.setattr("echolume.gpu.speckle.FRAMES_WITHOUT_GRAPH", 0)
    for (frame, mask), result in zip(cases, lone, strict=True):
        assert (result != frame).any()
        np.testing.assert_array_equal(result, Despeckler(preset, mask=mask, backend="cuda")(frame))


def test_persistence_sees_nothing_of_an_earlier_box():
    (frame, mask), (whole, _), *_ = scans(1)
    frames = np.stack([np.roll(frame, shift // 2, 0) + np.uint8(shift) for shift in range(6)])
    options = {"preset": "clean", "persistence": 0.8, "backend": "cuda"}
    results = []
    for earlier in (whole, 255 - whole):
        despeckle(earlier, mask="off", **options)
        results.append(despeckle(frames, mask=mask, **options))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("preset", ["balanced", "flat", "natural"])
def test_a_lone_frame_allocates_nothing_and_captures_no_graph(monkeypatch, preset):
    import cupy

    from echolume.gpu import speckle

    cases = list(scans(1))
    for _ in range(speckle.SLOTS):
        despeckle(cases[0][0], preset=preset, mask=cases[0][1], backend="cuda")
    monkeypatch.delattr(speckle.FrameFilter, "_capture")
    monkeypatch.delattr(cupy.cuda, "PinnedMemory")
    monkeypatch.delattr(cupy.cuda.runtime, "hostRegister")
    with cupy.cuda.using_allocator(lambda size: pytest.fail(f"{size} bytes were allocated")):
        for frame, mask in cases:
            despeckle(frame, preset=preset, mask=mask, backend="cuda")
