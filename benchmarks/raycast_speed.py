"""The 3D view: full-size frames off the screen, and the way of a volume and its segments into textures."""

import dataclasses
import itertools
import math
import time
from collections.abc import Iterator

import numpy as np
from common import backends, median_ms, report

from echolume.app.launch import create_application
from echolume.app.volume.raycast.renderer import Part, Renderer, SegmentUploader, VolumeUploader
from echolume.array_types import Array
from echolume.backends import CPU, CUDA
from echolume.formats.volume import Box, VolumeHeader
from echolume.volume_view.appearance import Appearance, Lighting, SegmentAppearance, SegmentUse
from echolume.volume_view.camera import initial_camera
from echolume.volume_view.packing import Packer
from echolume.volume_view.presets import initial_appearance
from echolume.volume_view.rays import Pane, RenderState
from echolume.volume_view.segment_field import SegmentField
from echolume.volume_view.summary import VolumeSummary, summarise_volume
from echolume.volume_view.transfer import Point, TransferFunction

_FILLING_ZOOM = 2.8  # The volume then covers the whole frame.


def _noisy_head(side: int) -> np.ndarray:
    """A bright shell around folded tissue, nearly touching the sides, with noise in every voxel."""
    random, volume = np.random.default_rng(1), np.empty((side,) * 3, np.float32)
    y, x = np.meshgrid(*[np.linspace(-1, 1, side, dtype=np.float32)] * 2, indexing="ij")
    folds = np.sin(17 * x) * np.sin(19 * y)
    for plane, z in zip(volume, x[0].tolist(), strict=True):
        radius = np.sqrt((x / 0.9) ** 2 + (y / 0.98) ** 2 + (z / 0.95) ** 2)
        plane[:] = np.select([radius < 0.9, radius < 1], [100 + 30 * folds * math.sin(15 * z), 200], 0)
        plane += 10 * random.standard_normal(plane.shape, np.float32)
    return volume


def _appearances(summary: VolumeSummary) -> Iterator[tuple[str, Appearance]]:
    first = initial_appearance(summary)

    def ramp(low: float, opacity: float) -> Appearance:
        points = (Point(low, 0, (0.8, 0.4, 0.2)), Point(low + 40, opacity, (1, 0.9, 0.8)))
        return dataclasses.replace(first, transfer=TransferFunction(points))

    yield "first view, dense", first
    yield "semi-transparent", ramp(50, 0.01)
    yield "fog: no skip or early end", ramp(-100, 0.004)
    yield "maximum intensity", dataclasses.replace(first, mode="maximum", window=(0, 300))
    yield "isosurface", dataclasses.replace(first, mode="isosurface")


def _frame_ms(
    renderer: Renderer,
    uploader: VolumeUploader,
    render_state: RenderState,
    size: tuple[int, int],
    *,
    moving: bool = True,
) -> float:
    """The camera orbits, since the way that rays cross the texture's memory matters."""
    parts, turns = [Part(uploader, Pane(0, *size), 0, size[0])], itertools.count()

    def draw() -> None:
        camera = render_state.camera.orbited(0.37 * next(turns), 0)
        list(
            renderer.frame(dataclasses.replace(render_state, camera=camera), parts, size, size, moving=moving)
        )

    return median_ms(draw, seconds=0.3)


def _time_frames(
    renderer: Renderer, uploader: VolumeUploader, summary: VolumeSummary, size: tuple[int, int]
) -> None:
    caster = renderer.raycaster
    cameras = {"whole": initial_camera(summary), "filling": initial_camera(summary).zoomed(_FILLING_ZOOM)}
    for (name, appearance), (framing, camera) in itertools.product(_appearances(summary), cameras.items()):
        render_state, times = RenderState(summary.space, camera, appearance, Lighting()), []
        for caster.skipping in (False, True):
            times.append(_frame_ms(renderer, uploader, render_state, size))
        still = _frame_ms(renderer, uploader, render_state, size, moving=False)
        figure = f"{times[1]:7.2f} ms, {1000 / times[1]:6.1f} fps; without skipping {times[0]:.2f} ms"
        report(f"{name}, {framing}", f"{figure}; at rest {still:.2f} ms")
    if caster.compute:
        caster.compute = False
        render_state = RenderState(summary.space, cameras["whole"], initial_appearance(summary), Lighting())
        report(
            "first view as a fragment shader", f"{_frame_ms(renderer, uploader, render_state, size):8.2f} ms"
        )


def _time_loading(
    renderer: Renderer, uploader: VolumeUploader, packer: Packer, values: Array, where: str
) -> None:
    packed = packer.pack(values)

    def load() -> None:
        uploader.wanted = dataclasses.replace(packed)
        uploader.load(math.inf)
        renderer.raycaster.finish()

    report(f"pack {values.dtype} on the {where}", f"{median_ms(lambda: packer.pack(values), 0.5):8.2f} ms")
    upload = median_ms(load, 0.5)
    report(
        f"into the texture {'through interop' if uploader.through_interop else 'from the host'}",
        f"{upload:8.2f} ms",
    )


def _time_segments(
    renderer: Renderer,
    uploader: VolumeUploader,
    summary: VolumeSummary,
    volume: np.ndarray,
    size: tuple[int, int],
) -> None:
    """The shell is one segment, and a ball within it another."""
    side = len(volume)
    labels = (volume > 175).astype(np.uint8)
    squares = (np.arange(side, dtype=np.int32) - side // 2) ** 2
    distances = squares[:, None, None] + squares[:, None] + squares
    field = SegmentField(labels.shape, (1, 1, 1))
    segments = SegmentUploader()

    def follow(reach: int) -> None:
        box = (slice(side // 2 - reach, side // 2 + reach),) * 3
        segments.show(field, field.update(labels, within=[box]))
        segments.load(renderer.raycaster.segments, math.inf)
        renderer.raycaster.finish()

    started = time.perf_counter()
    follow(side // 2)
    report("smooth and upload the shell", f"{1000 * (time.perf_counter() - started):8.2f} ms")
    for radius in (side // 64, side // 8):
        box = (slice(side // 2 - radius, side // 2 + radius),) * 3
        balls = itertools.cycle([2 * (distances[box] < reach**2) for reach in (radius - 1, radius)])

        def grow(box: Box = box, balls: Iterator[np.ndarray] = balls, radius: int = radius) -> None:
            labels[box] = next(balls)
            follow(radius)

        report(f"follow a ball of radius {radius} that grows", f"{median_ms(grow, 0.5):8.2f} ms")
    for (name, appearance), use in itertools.product(list(_appearances(summary))[:2], SegmentUse):
        shown = SegmentAppearance(((1, "#e6b45a"), (2, "#4fb3d9")), use)
        state = RenderState(summary.space, initial_camera(summary), appearance, Lighting(), shown)
        report(f"{name}, {use.name.lower()}", f"{_frame_ms(renderer, uploader, state, size):8.2f} ms")


def main() -> None:
    from OpenGL import GL  # Only now, so that the program has set it up.
    from PySide6.QtGui import QOffscreenSurface, QOpenGLContext

    _application = create_application()
    surface, context = QOffscreenSurface(), QOpenGLContext()
    surface.create()
    if not (context.create() and context.makeCurrent(surface)):
        raise SystemExit("no OpenGL context could be made")
    name = GL.glGetString(GL.GL_RENDERER).decode()
    side, size = (128, (640, 360)) if "llvmpipe" in name else (512, (1920, 1080))
    volume = _noisy_head(side)
    header = VolumeHeader(name="head", shape=(side, side, side), dtype=volume.dtype)
    renderer, uploader, summary = Renderer(), VolumeUploader(print), summarise_volume(volume, header)
    print(f"{side}³ at {size[0]} × {size[1]} on {name}")
    report("summary", f"{median_ms(lambda: summarise_volume(volume, header), 0.1):8.2f} ms")
    _time_loading(renderer, uploader, Packer(summary, CPU, side), volume, "CPU")
    if "cuda" in backends():
        import cupy

        _time_loading(
            renderer, uploader, Packer(summary, CUDA, side), cupy.asarray(volume).astype("d"), "GPU"
        )
    print(f"frames, as {'compute' if renderer.raycaster.compute else 'fragment'} shaders")
    _time_segments(renderer, uploader, summary, volume, size)
    _time_frames(renderer, uploader, summary, size)
    uploader.release_gl(lost=False)
    renderer.close()


if __name__ == "__main__":
    main()
