"""What the mask, the fitted presets and persistence cost, against `classic`."""

import itertools

import numpy as np
from common import backends, median_ms, report, tissue
from scipy import ndimage

from echolume import Despeckler, despeckle
from echolume.backends import get_backend
from echolume.live.simulator import simulated_clip

_VARIANTS = {
    "classic": {"preset": "classic"},
    "balanced": {"preset": "balanced"},
    "balanced with persistence": {"preset": "balanced", "persistence": 0.6},
    "flat": {"preset": "flat"},
}


def _scenes() -> dict[str, list[np.ndarray]]:
    clip = simulated_clip()
    fans = [clip[index][44:556, 144:656].copy() for index in range(3)]
    doppler = [np.dstack([frame] * 3) for frame in fans]
    for frame in doppler:
        frame[200:260, 200:300, 1:] //= 4
    return {
        "512 × 512, all tissue": [tissue(512, index) for index in range(3)],
        "512 × 512, a fan": fans,
        "512 × 512, a fan with colour Doppler": doppler,
        "2048 × 2048, a fan with coarse speckle": [ndimage.zoom(frame, 4, order=1) for frame in fans],
    }


def _time_variants(where: str, backend: str, frames: list, wait: object = lambda: None) -> None:
    times = {}
    for name, settings in _VARIANTS.items():
        despeckler, turn = Despeckler(backend=backend, **settings), itertools.cycle(frames)
        times[name] = median_ms(lambda work=despeckler, turn=turn: (work(next(turn)), wait()), 0.3)
        report(f"{where}: {name}", f"{times[name]:8.3f} ms  {times[name] / times['classic']:5.2f}× classic")


def main() -> None:
    for scene, frames in _scenes().items():
        print(scene)
        for backend in backends():
            _time_variants(get_backend(backend).device_name(), backend, frames)
            if backend == "cuda":
                import cupy

                wait = cupy.cuda.get_current_stream().synchronize
                _time_variants("on the device", backend, [cupy.asarray(frame) for frame in frames], wait)
        options = {"channel_axis": 2 if frames[0].ndim == 3 else None, "backend": backends()[-1]}
        classic, balanced = (
            median_ms(lambda p=preset, f=frames[0], o=options: despeckle(f, preset=p, **o), 0.3)
            for preset in ("classic", "balanced")
        )
        report(
            "balanced through despeckle(), tissue analysis included",
            f"{balanced:8.3f} ms  {balanced / classic:5.2f}× classic",
        )


if __name__ == "__main__":
    main()
