"""Making frames of a scene: a quick draft, or a full one in bands."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from echolume.app.volume.raycast.slot import Slot
from echolume.gl_interop.annotator import Annotator
from echolume.gl_interop.canvas import Canvas
from echolume.gl_interop.raycaster import Raycaster
from echolume.volume_view.pacing import Pacing
from echolume.volume_view.rays import Pane, RenderState, picked_voxel, picking_rays, plan_rays


class Part(NamedTuple):
    """A picture in its pane, of which the columns from `left` to `right` are on show."""

    slot: Slot
    pane: Pane
    left: float
    right: float


class Renderer:
    """`shown` is always a whole frame. Every method needs the context current."""

    def __init__(self) -> None:
        self.raycaster, self.annotator, self.pacing = Raycaster(), Annotator(), Pacing()
        self.shown, self._spare, self._probe = Canvas(), Canvas(), Canvas(exact=True)
        self.seconds = 0.0  # What the frame on show took.

    def frame(
        self,
        render_state: RenderState,
        parts: Sequence[Part],
        surface: tuple[int, int],
        size: tuple[int, int],
        *,
        moving: bool,
    ) -> Iterator[None]:
        """Draw the surface with `size` pixels. It pauses between bands, and may be dropped there."""
        (width, height), canvas = size, self._spare
        canvas.resize(width, height)
        scale = surface[0] / width, surface[1] / height
        plans = [
            (part, plan_rays(render_state, part.slot.loaded, part.pane.to_screen, scale, moving=moving))
            for part in parts
            if part.slot.loaded
        ]
        for _, rays in plans:
            self.raycaster.prepare(rays)  # Compiling a shader says nothing about its speed.
        seconds, rows = 0.0, self.pacing.band_rows(width)
        for bottom in range(0, height, rows):
            if bottom:
                yield
            started = time.perf_counter()
            for part, rays in plans:
                region = (
                    round(part.left / scale[0]),
                    bottom,
                    round(part.right / scale[0]),
                    min(bottom + rows, height),
                )
                self.raycaster.trace(canvas, region, part.slot.textures, rays)
            self.raycaster.finish()
            seconds += time.perf_counter() - started
        self.pacing.note(width * height, seconds)
        self.shown, self._spare, self.seconds = canvas, self.shown, seconds

    def pick(
        self, render_state: RenderState, part: Part, pixel: tuple[float, float]
    ) -> tuple[int, int, int] | None:
        """The (k, j, i) of the voxel that a pixel shows, counted from the bottom left."""
        if (picture := part.slot.loaded) is None:
            return None
        self._probe.resize(1, 1)
        rays = picking_rays(render_state, picture, part.pane.to_screen, pixel)
        self.raycaster.trace(self._probe, (0, 0, 1, 1), part.slot.textures, rays)
        found: np.ndarray = self._probe.read()[0, 0]
        return picked_voxel(render_state.stage, picture, found[:3]) if found[3] else None

    def close(self) -> None:
        for resource in (self.raycaster, self.annotator, self.shown, self._spare, self._probe):
            resource.close()
