"""What the 3D view shows, and drawing that on a worker thread, in an OpenGL context of its own."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from PySide6.QtGui import QOffscreenSurface, QOpenGLContext

from echolume.app.volume.raycast import overlay
from echolume.app.volume.raycast.renderer import (
    Part,
    Renderer,
    SegmentUploader,
    Size,
    VolumeUploader,
    arrange_parts,
)
from echolume.app.volume.slices import marks
from echolume.app.volume.slices.model import Comparison
from echolume.array_types import Array
from echolume.backends import CPU
from echolume.errors import BackendError
from echolume.formats.segmentation import Segmentation
from echolume.formats.volume import Volume
from echolume.gl_interop.overlays import Sprite
from echolume.volume_view.flow_thread import FlowSnapshot
from echolume.volume_view.packing import PackedVolume, Packer
from echolume.volume_view.rays import RenderState
from echolume.volume_view.segment_field import SegmentField
from echolume.volume_view.slices import content_labels
from echolume.volume_view.summary import VolumeSummary

_MARGIN = 6  # Logical pixels.
_TRIAL_SIZE = (96, 96)

Check = Callable[[], object]  # It raises to cancel.


@dataclass(eq=False)
class Scene:
    """The 3D view at one moment. Nothing that the user does later changes it."""

    state: RenderState
    summary: VolumeSummary
    volume: Volume
    snapshot: FlowSnapshot
    max_side: int
    comparison: Comparison
    split: float
    marks: overlay.Marks
    segmentation: Segmentation | None
    hidden: frozenset[int]
    _field: SegmentField | None = None

    @functools.cached_property
    def packed(self) -> PackedVolume:
        return self.snapshot.packed or self._pack(self.snapshot.values)

    @functools.cached_property
    def packed_original(self) -> PackedVolume:
        return self.snapshot.original or self._pack(self.volume.original)

    def field(self, check: Check) -> SegmentField | None:
        if self._field is None and self.segmentation is not None:
            field = SegmentField(self.segmentation.labels.shape, self.packed.factors)
            field.update(self.segmentation.labels, self.hidden, check=check)
            self._field = field
        return self._field

    def _pack(self, values: Array) -> PackedVolume:
        """Pack what a hidden view has not asked for."""
        return Packer(self.summary, CPU, self.max_side).pack(values)


class SceneRenderer:
    """Draws a scene at one size. `scale` enlarges text and lines. Make it with `rendering`."""

    def __init__(self, scene: Scene, size: Size, scale: float, annotated: bool, check: Check) -> None:
        self._scene = scene
        self._size = size
        self._scale = scale
        self._check = check
        self._marks = scene.marks._replace(grip=False, guides=annotated)
        self._uploaders = [VolumeUploader(lambda problem: None) for _ in range(2)]
        self._renderer = Renderer()

    def draw(self, angle: float = 0.0) -> np.ndarray:
        """Return RGB, with the volume turned about the screen's vertical axis by an angle in radians."""
        renderer = self._renderer
        state = self._scene.state
        state = dataclasses.replace(state, camera=state.camera.orbited(angle, 0))
        if not renderer.seconds:  # Time a small frame first, so that the bands are not needlessly thin.
            list(renderer.frame(state, self._parts, self._size, _TRIAL_SIZE, moving=False))
        for _ in renderer.frame(state, self._parts, self._size, self._size, moving=False):
            self._check()
        lines, sprites = overlay.annotations(state, self._parts, self._scale, self._marks)
        renderer.shown.bind()
        renderer.annotator.draw(self._size, lines, sprites + self._captions())
        renderer.raycaster.finish()
        return renderer.shown.read()[..., :3]

    def close(self) -> None:
        for uploader in self._uploaders:
            uploader.release_gl(lost=False)
        self._renderer.close()

    @functools.cached_property
    def _parts(self) -> list[Part]:
        scene = self._scene
        original, smoothed = self._uploaders
        smoothed.wanted = scene.packed
        if scene.snapshot.values is not scene.volume.original and scene.comparison is not Comparison.SMOOTHED:
            original.wanted = scene.packed_original
        parts = arrange_parts(original, smoothed, scene.comparison, scene.split, self._size)
        for part in parts:
            self._check()
            part.uploader.load(math.inf)
        segments = SegmentUploader()
        segments.show(scene.field(self._check))
        segments.load(self._renderer.raycaster.segments, math.inf)
        return parts

    def _captions(self) -> list[Sprite]:
        """Name the parts of a comparison, at the top of each."""
        if len(self._parts) < 2 or not self._marks.guides:
            return []
        labels = content_labels(self._scene.volume, smoothed=bool(self._scene.snapshot.step))
        margin = round(_MARGIN * self._scale)
        sprites = []
        for part, text in zip(self._parts, labels, strict=True):
            colour = marks.PLAIN if text == "Original" else marks.PROCESSED
            pixels = overlay.label_pixels(text, colour, self._scale)
            sprites.append(Sprite(round(part.left) + margin, self._size[1] - margin - len(pixels), pixels))
        return sprites


@contextlib.contextmanager
def rendering(
    scene: Scene, surface: QOffscreenSurface, size: Size, scale: float, annotated: bool, check: Check
) -> Iterator[SceneRenderer]:
    """Make a context on this thread. The GUI thread made the `surface`, and no other thread is using it."""
    context = QOpenGLContext()
    if not (context.create() and context.makeCurrent(surface)):
        raise BackendError("the 3D view cannot be drawn, because no OpenGL context could be made")
    try:
        with contextlib.closing(SceneRenderer(scene, size, scale, annotated, check)) as renderer:
            yield renderer
    finally:
        context.doneCurrent()
