"""Making frames of a scene: a quick draft, or a full one in bands."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from echolume.backends import is_device_array, on_host
from echolume.gl_interop.cuda_link import InteropError
from echolume.gl_interop.overlays import Annotator
from echolume.gl_interop.raycaster import Canvas, Raycaster
from echolume.gl_interop.texture import VolumeTextures
from echolume.volume_view.packing import VolumePicture
from echolume.volume_view.rays import Pane, RenderState, picked_voxel, picking_rays, plan_rays
from echolume.volume_view.timing import Pacing


class Slot:
    """The newest picture is `wanted`. One that is half loaded is finished first, or none might ever be."""

    def __init__(self, interop_failed: Callable[[str], object]) -> None:
        self.wanted: VolumePicture | None = None  # Kept in case the context has to be rebuilt.
        self.loaded: VolumePicture | None = None
        self.through_interop = False
        self.textures = VolumeTextures()
        self._interop_failed = interop_failed
        self._interop_works = True
        self._pieces: Iterator[None] | None = None

    @property
    def behind(self) -> bool:
        return self.wanted is not self.loaded

    def load(self, deadline: float) -> bool:
        """Go on until that `perf_counter` time, with the context current. Return whether it is whole."""
        if self._pieces is None and self.wanted is not None and self.behind:
            self.loaded, self._pieces = None, self._fill(self.wanted)
        pieces, self._pieces = self._pieces, None  # After a failure, it starts again.
        for _ in pieces or ():
            if time.perf_counter() > deadline:
                self._pieces = pieces
                return False
        return True

    def clear(self) -> None:
        self.wanted = self.loaded = self._pieces = None

    def release_gl(self, *, lost: bool) -> None:
        self.textures.close(lost=lost)
        self.loaded = self._pieces = None

    def _fill(self, picture: VolumePicture) -> Iterator[None]:
        self.through_interop = self._interop_works and is_device_array(picture.codes)
        if self.through_interop:
            try:
                yield from self.textures.fill(picture.codes, picture.ranges)
            except InteropError as error:
                self.through_interop = self._interop_works = False
                self.textures.close()
                self._interop_failed(str(error))
        if not self.through_interop:
            yield from self.textures.fill(on_host(picture.codes), on_host(picture.ranges))
        self.loaded = picture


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
