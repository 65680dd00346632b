"""`classic` through `Despeckler`, beside OpenCV's filters and plain compiled loops."""

import functools
import itertools
import statistics
from time import perf_counter

import cv2
import numpy as np
from common import backends, median_ms, report, tissue
from plain_filter import plain_classic

from echolume import Despeckler, despeckle
from echolume.backends import get_backend

_STREAMED = 50


def _fresh_frame_ms(despeckler: Despeckler, frames: list[np.ndarray]) -> float:
    """Each frame lies in memory that has just been written, as after decoding."""
    times = []
    for frame in itertools.islice(itertools.cycle(frames), 200):
        fresh = frame.copy()
        started = perf_counter()
        despeckler(fresh)
        times.append(perf_counter() - started)
    return 1000 * statistics.median(times)


def _time_backend(backend: str, frames: list[np.ndarray], peers_ms: dict[str, float]) -> None:
    despeckler, turn = Despeckler("classic", backend=backend), itertools.cycle(frames)
    name = get_backend(backend).device_name()

    def show(what: str, milliseconds: float) -> None:
        ratio = "".join(f"  {time / milliseconds:6.0f}× {peer}" for peer, time in peers_ms.items())
        report(f"{name}{what}", f"{milliseconds:8.3f} ms{ratio}")

    axis = -1 if frames[0].ndim == 3 else None
    one_call = functools.partial(despeckle, preset="classic", channel_axis=axis, backend=backend)
    show(", despeckle()", median_ms(lambda: one_call(next(turn)), 0.3))
    if backend == "cpu":
        show("", median_ms(lambda: despeckler(next(turn))))
        return
    import cupy

    on_device, stream = (
        itertools.cycle([cupy.asarray(frame) for frame in frames]),
        cupy.cuda.get_current_stream(),
    )

    def stream_frames() -> None:
        for _ in despeckler.stream(itertools.islice(turn, _STREAMED)):
            pass

    show(
        ", on the device, waited for", median_ms(lambda: (despeckler(next(on_device)), stream.synchronize()))
    )
    show(", host to host", median_ms(lambda: despeckler(next(turn))))
    show(", host to host, a new array each call", _fresh_frame_ms(despeckler, frames))
    show(", host to host, streamed", median_ms(stream_frames) / _STREAMED)


def _time_peers(frame: np.ndarray) -> dict[str, float]:
    assert np.abs(plain_classic(frame).astype(int) - despeckle(frame, preset="classic")).max() <= 1
    peers = {
        "non-local means": lambda: cv2.fastNlMeansDenoising(frame, None, 10, 7, 21),
        "bilateral": lambda: cv2.bilateralFilter(frame, 9, 40, 3),
        "plain loops": lambda: plain_classic(frame),
    }
    times = {name: median_ms(peer) for name, peer in peers.items()}
    for name, time in times.items():
        report(name, f"{time:8.3f} ms")
    return times


def main() -> None:
    for side, kind in ((512, "uint8"), (512, "RGB"), (512, "uint16"), (1024, "uint8"), (2048, "uint8")):
        print(f"{side} × {side}, {kind}")
        frames, peers_ms = [tissue(side, index) for index in (0, 10, 20)], {}
        if kind == "RGB":
            frames = [np.dstack([frame] * 3) for frame in frames]
        elif kind == "uint16":
            frames = [frame * np.uint16(257) for frame in frames]
        elif side <= 1024:
            peers_ms = _time_peers(frames[0])
        for backend in backends():
            _time_backend(backend, frames, peers_ms)


if __name__ == "__main__":
    main()
