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
        frame = speckle_over(np.zeros(SHAPE), width, seed)[0]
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
    monkeypatch.setattr("echolume.gpu.graphs.FRAMES_WITHOUT_GRAPH", 0)
    for (frame, mask), result in zip(cases, lone, strict=True):
        assert (result != frame).any()
        np.testing.assert_array_equal(result, Despeckler(preset, mask=mask, backend="cuda")(frame))


def test_a_kept_graph_never_serves_other_launches(monkeypatch):
    choices = [
        {"preset": preset, **change}
        for preset in ("balanced", "flat", "natural")
        for change in ({}, {"strength": 0.7}, {"sharpen": 0.5}, {"value_range": (20, 230)}, {"mask": "off"})
    ]
    choices += [{"preset": "balanced", **change} for change in ({"iterations": 2}, {"threshold": 9})]
    cases = list(scans(3))
    order = [(index, case) for index in range(len(choices)) for case in range(len(cases))]

    def filtered(index, case):
        frame, mask = cases[case]
        return despeckle(frame, channel_axis=-1, backend="cuda", **{"mask": mask} | choices[index])

    monkeypatch.setattr("echolume.gpu.graphs.FRAMES_WITHOUT_GRAPH", len(order))
    wanted = {pair: filtered(*pair) for pair in order}
    monkeypatch.setattr("echolume.gpu.graphs.FRAMES_WITHOUT_GRAPH", 0)
    for pair in order + sorted(order, key=lambda pair: pair[::-1]):
        np.testing.assert_array_equal(filtered(*pair), wanted[pair], err_msg=str(pair))


@pytest.mark.parametrize("preset", ["balanced", "natural"])
def test_lone_frames_of_one_scanner_share_a_graph(monkeypatch, preset):
    from echolume.gpu import graphs, speckle, stages

    frames = [speckle_over(np.zeros(SHAPE), (0.7, 0.5), seed)[0] for seed in range(13)]
    despeckle(np.eye(9), backend="cuda")  # The next call gets new buffers.
    wanted = despeckle(frames[-1], preset=preset, backend="cuda")
    for frame in frames[: graphs.FRAMES_WITHOUT_GRAPH + speckle.SLOTS]:
        despeckle(frame, preset=preset, backend="cuda")
    monkeypatch.delattr(stages.Stages, "launch")
    np.testing.assert_array_equal(despeckle(frames[-1], preset=preset, backend="cuda"), wanted)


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

    from echolume.gpu import graphs, speckle

    cases = list(scans(1))
    despeckle(np.eye(9), backend="cuda")  # So that no earlier test's frames count towards a graph.
    monkeypatch.setattr(graphs, "FRAMES_WITHOUT_GRAPH", speckle.SLOTS + len(cases))
    for _ in range(speckle.SLOTS):
        despeckle(cases[0][0], preset=preset, mask=cases[0][1], backend="cuda")
    monkeypatch.delattr(graphs, "_capture")
    monkeypatch.delattr(cupy.cuda, "PinnedMemory")
    monkeypatch.delattr(cupy.cuda.runtime, "hostRegister")
    with cupy.cuda.using_allocator(lambda size: pytest.fail(f"{size} bytes were allocated")):
        for frame, mask in cases:
            despeckle(frame, preset=preset, mask=mask, backend="cuda")
