"""`classic` through `Despeckler`, beside OpenCV's filters."""

import itertools

import cv2
import numpy as np
from common import backends, median_ms, report, tissue

from echolume import Despeckler
from echolume.backends import device_name

_STREAMED = 50


def _time_backend(backend: str, frames: list[np.ndarray], peer_ms: float | None) -> None:
    despeckler, turn = Despeckler("classic", backend=backend), itertools.cycle(frames)
    name = device_name(backend)

    def show(what: str, milliseconds: float) -> None:
        ratio = f"  {peer_ms / milliseconds:6.0f}× non-local means" if peer_ms else ""
        report(f"{name}{what}", f"{milliseconds:8.3f} ms{ratio}")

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
    show(", host to host, streamed", median_ms(stream_frames) / _STREAMED)


def main() -> None:
    for side, kind in ((512, "uint8"), (512, "RGB"), (512, "uint16"), (1024, "uint8"), (2048, "uint8")):
        print(f"{side} × {side}, {kind}")
        frames, peer_ms = [tissue(side, index) for index in (0, 10, 20)], None
        if kind == "RGB":
            frames = [np.dstack([frame] * 3) for frame in frames]
        elif kind == "uint16":
            frames = [frame * np.uint16(257) for frame in frames]
        elif side <= 1024:
            peer_ms = median_ms(lambda frame=frames[0]: cv2.fastNlMeansDenoising(frame, None, 10, 7, 21))
            report("OpenCV fastNlMeansDenoising(h=10, 7, 21)", f"{peer_ms:8.3f} ms")
            bilateral_ms = median_ms(lambda frame=frames[0]: cv2.bilateralFilter(frame, 9, 40, 3))
            report("OpenCV bilateralFilter(d=9)", f"{bilateral_ms:8.3f} ms")
        for backend in backends():
            _time_backend(backend, frames, peer_ms)


if __name__ == "__main__":
    main()
