"""What the mask, the fitted presets and persistence cost against `classic`, and what a lone call costs.

Usage: presets_speed.py [presets] [lone]. With ECHOLUME_SAMPLES set, `lone` times scanners' frames too.
"""

import functools
import itertools
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import backends, median_ms, report, tissue
from PIL import Image, ImageDraw
from scipy import ndimage

from echolume import Despeckler, despeckle, read_clip
from echolume.backends import get_backend
from echolume.live.simulator import simulated_clip
from echolume.speckle.settings import preset_names

_VARIANTS = {
    "classic": {"preset": "classic"},
    "balanced": {"preset": "balanced"},
    "balanced with persistence": {"preset": "balanced", "persistence": 0.6},
    "flat": {"preset": "flat"},
}
_SAMPLES = ("echo_cine_ybr422_jpeg.dcm", "thyroid_ybrfull_rle.dcm", "bone_L14.igs.mha", "eye_clarius.mp4")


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


def _lone_scenes() -> dict[str, list[np.ndarray]]:
    scenes = {name: frames for name, frames in _scenes().items() if len(frames[0]) == 512}
    marked = [Image.fromarray(frame) for frame in scenes.pop("512 × 512, a fan")]
    for picture in marked:
        draw = ImageDraw.Draw(picture)
        draw.multiline_text((4, 4), "C5-2\n3.5 MHz\nGain 52\nD 14 cm", 220)
        draw.text((280, 330), "D1 2.41 cm", 255)
        for x, y in ((210, 300), (270, 320)):
            draw.line([(x - 5, y), (x + 5, y), (x, y), (x, y - 5), (x, y + 5)], 255)
    scenes["512 × 512, a fan with text and calipers"] = [np.array(picture) for picture in marked]
    if folder := os.environ.get("ECHOLUME_SAMPLES"):
        for name in _SAMPLES:
            with read_clip(Path(folder, "ultrasound", name)) as clip:
                frames = [clip[index] for index in range(min(len(clip), 3))]
            scenes[f"{frames[0].shape[1]} × {frames[0].shape[0]}, {name}"] = frames
    return scenes


def _ms_for_each(work: Callable[[np.ndarray], object], frames: list[np.ndarray]) -> float:
    turn = itertools.cycle(frames)
    for _ in range(10):  # The GPU makes a graph only for frames that keep coming.
        work(next(turn))
    return median_ms(lambda: work(next(turn)), 0.2)


def time_lone_calls() -> None:
    for scene, frames in _lone_scenes().items():
        print(f"{scene}: despeckle() alone, against a Despeckler")
        channel_axis = -1 if frames[0].ndim == 3 else None
        for backend, preset in itertools.product(backends(), preset_names()):
            alone = functools.partial(despeckle, preset=preset, backend=backend, channel_axis=channel_axis)
            lone, repeated = (
                _ms_for_each(work, frames) for work in (alone, Despeckler(preset, backend=backend))
            )
            figure = f"{lone:8.3f} ms  {lone / repeated:5.2f}× {repeated:.3f} ms"
            report(f"{get_backend(backend).device_name()}: {preset}", figure)


def time_presets() -> None:
    for scene, frames in _scenes().items():
        print(scene)
        for backend in backends():
            _time_variants(get_backend(backend).device_name(), backend, frames)
            if backend == "cuda":
                import cupy

                wait = cupy.cuda.get_current_stream().synchronize
                _time_variants("on the device", backend, [cupy.asarray(frame) for frame in frames], wait)


if __name__ == "__main__":
    parts = {"presets": time_presets, "lone": time_lone_calls}
    for part in sys.argv[1:] or parts:
        parts[part]()
