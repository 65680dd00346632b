"""Uploading volumes, and rendering frames of them: a quick draft, or a full frame in bands."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from echolume.app.volume.raycast.background import fill_cache, in_background
from echolume.app.volume.slices.model import Comparison
from echolume.array_types import Array
from echolume.backends import is_device_array, on_host
from echolume.formats.volume import Box
from echolume.gl_interop.cuda_link import InteropError
from echolume.gl_interop.overlays import Annotator
from echolume.gl_interop.raycaster import Raycaster, RenderTarget
from echolume.gl_interop.texture import SegmentTextures, VolumeTexture, VolumeTextures, is_software
from echolume.volume_view.packing import PackedVolume
from echolume.volume_view.rays import Pane, RenderState, picked_voxel, picking_rays, plan_rays
from echolume.volume_view.segment_field import SegmentField
from echolume.volume_view.slices import Voxel
from echolume.volume_view.timing import RenderBudget

Size = tuple[int, int]  # Width and height.
_LARGE_BYTES = 1 << 24
_compiled: set[tuple[object, ...]] = set()  # The shaders that the driver's cache should have.


def _ends_by(deadline: float, steps: Iterator[None]) -> bool:
    return all(time.perf_counter() <= deadline for _ in steps)


def _allocate_ahead(texture: VolumeTexture, texels: Array) -> Iterator[None]:
    if texels.nbytes >= _LARGE_BYTES and texels.shape != texture.shape and is_software():
        yield from in_background(lambda: texture.allocate(texels))


class VolumeUploader:
    """Uploads the `wanted` volume in pieces. A begun upload is finished first, or none might ever end."""

    def __init__(self, interop_failed: Callable[[str], object]) -> None:
        self.wanted: PackedVolume | None = None  # Kept in case the context has to be rebuilt.
        self.loaded: PackedVolume | None = None
        self.through_interop = False
        self.textures = VolumeTextures()
        self._interop_failed = interop_failed
        self._interop_works = True
        self._pieces: Iterator[None] | None = None

    @property
    def behind(self) -> bool:
        return self.wanted is not self.loaded

    def load(self, deadline: float) -> bool:
        """Upload until that `perf_counter` time, with the context current. Return whether it is complete."""
        if self._pieces is None and self.wanted is not None and self.behind:
            self.loaded = None
            self._pieces = self._fill(self.wanted)
        pieces, self._pieces = self._pieces, None  # After a failure, it starts again.
        for _ in pieces or ():
            if time.perf_counter() > deadline:
                self._pieces = pieces
                return False
        return True

    def clear(self) -> None:
        self.wanted = self.loaded = self._pieces = None

    def release_gl(self, *, lost: bool) -> None:
        self.loaded = self._pieces = None  # First, as this waits for an allocation.
        self.textures.close(lost=lost)

    def _fill(self, packed: PackedVolume) -> Iterator[None]:
        self.through_interop = self._interop_works and is_device_array(packed.codes)
        if self.through_interop:
            try:
                yield from self.textures.fill(packed.codes, packed.ranges)
            except InteropError as error:
                self.through_interop = self._interop_works = False
                self.textures.close()
                self._interop_failed(str(error))
        if not self.through_interop:
            yield from _allocate_ahead(self.textures.codes, packed.codes)
            yield from self.textures.fill(on_host(packed.codes), on_host(packed.ranges))
        self.loaded = packed


class SegmentUploader:
    """Uploads the `wanted` field whole, and after that only the boxes that change."""

    def __init__(self) -> None:
        self.wanted: SegmentField | None = None  # Kept in case the context has to be rebuilt.
        self._begun: SegmentField | None = None
        self._boxes: deque[Box] = deque()
        self._pieces: Iterator[None] | None = None

    @property
    def behind(self) -> bool:
        return self.wanted is not self._begun or bool(self._boxes) or self._pieces is not None

    def show(self, field: SegmentField | None, changed: Iterable[Box] = ()) -> None:
        self.wanted = field
        if field is self._begun:
            self._boxes.extend(changed)

    def load(self, textures: SegmentTextures, deadline: float) -> bool:
        """Upload until that `perf_counter` time, with the context current. Return whether it is complete."""
        if self.wanted is not self._begun:
            self.restart()
            self._begun = self.wanted
            textures.close()
        if self._pieces is None and self._begun is not None and (self._boxes or not textures.field.shape):
            self._pieces = self._fill(textures, self._begun)
        try:
            for _ in self._pieces or ():
                if time.perf_counter() > deadline:
                    return False
        except Exception:
            self.restart()
            raise
        self._pieces = None
        return True

    def restart(self) -> None:
        """Forget what was uploaded."""
        self._begun = self._pieces = None
        self._boxes.clear()

    def _fill(self, textures: SegmentTextures, field: SegmentField) -> Iterator[None]:
        pairs = ((textures.field, field.field), (textures.labels, field.labels))
        for texture, texels in pairs:
            if not texture.shape:
                yield from _allocate_ahead(texture, texels)
                yield from texture.fill(texels)
        while self._boxes:
            box = self._boxes.popleft()
            for texture, texels in pairs:
                texture.fill_box(texels, box)
            yield
        list(textures.ranges.fill(field.ranges))


class Part(NamedTuple):
    """A volume in its pane, of which the columns from `left` to `right` are visible."""

    uploader: VolumeUploader
    pane: Pane
    left: float
    right: float


def arrange_parts(
    original: VolumeUploader, smoothed: VolumeUploader, comparison: Comparison, split: float, size: Size
) -> list[Part]:
    """Return the parts of a surface from left to right. The original goes on the left."""
    width, height = size
    whole = Pane(0, width, height)
    original = original if original.wanted else smoothed
    if comparison is Comparison.SIDE_BY_SIDE:
        half = width // 2
        left, right = Pane(0, half, height), Pane(half, width - half, height)
        return [Part(original, left, 0, half), Part(smoothed, right, half, width)]
    if comparison is Comparison.SPLIT:
        column = round(split * width)
        return [Part(original, whole, 0, column), Part(smoothed, whole, column, width)]
    return [Part(original if comparison is Comparison.ORIGINAL else smoothed, whole, 0, width)]


class Renderer:
    """Draws frames off screen; `shown` is the last complete one. Every method needs the context current."""

    def __init__(self) -> None:
        self.raycaster = Raycaster()
        self.annotator = Annotator()
        self.budget = RenderBudget()
        self.shown = RenderTarget()
        self._spare = RenderTarget()
        self._probe = RenderTarget(exact=True)
        self.seconds = 0.0  # The time that `shown` took.
        self._software = is_software()
        self._variant: tuple[object, ...] = ()
        self._compiling: Iterator[None] = iter(())

    def compile_ahead(self, state: RenderState, part: Part, deadline: float) -> bool:
        """Have the shader compiled on a thread. Return whether that ended by the deadline."""
        if not _ends_by(deadline, self._compiling):  # This one may be for an earlier state.
            return False
        self._compiling = self._compile(state, part)
        return _ends_by(deadline, self._compiling)

    def compile_stretching(self) -> None:
        """Have software OpenGL compile the code that enlarges a draft. Mesa's cache does not keep that."""
        if self._software and not self.seconds:
            with contextlib.closing(RenderTarget()) as draft, contextlib.closing(RenderTarget()) as enlarged:
                draft.resize(3, 3)
                enlarged.resize(5, 5)
                draft.stretch_onto(enlarged.framebuffer, 5, 5)

    def frame(
        self, state: RenderState, parts: list[Part], surface: Size, size: Size, *, moving: bool
    ) -> Iterator[None]:
        """Draw the surface with `size` pixels. The generator yields between bands, and may be dropped."""
        width, height = size
        target = self._spare
        target.resize(width, height)
        scale = surface[0] / width, surface[1] / height
        plans = [
            (part, plan_rays(state, part.uploader.loaded, part.pane.to_screen, scale, moving))
            for part in parts
            if part.uploader.loaded
        ]
        for part, rays in plans:
            self.raycaster.prepare(part.uploader.textures, rays)  # Keep compilation out of the timing.
        seconds = 0.0
        rows = self.budget.band_rows(width)
        for bottom in range(0, height, rows):
            if bottom:
                yield
            started = time.perf_counter()
            for part, rays in plans:
                left, right = round(part.left / scale[0]), round(part.right / scale[0])
                region = (left, bottom, right, min(bottom + rows, height))
                self.raycaster.trace(target, region, part.uploader.textures, rays)
            self.raycaster.finish()
            seconds += time.perf_counter() - started
        self.budget.record_frame(width * height, seconds)
        self.shown, self._spare = target, self.shown
        self.seconds = seconds

    def pick(self, state: RenderState, part: Part, pixel: tuple[float, float]) -> Voxel | None:
        """Return the voxel that a pixel shows, if any. Pixels count from the bottom left."""
        if (packed := part.uploader.loaded) is None:
            return None
        self._probe.resize(1, 1)
        rays = picking_rays(state, packed, part.pane.to_screen, pixel)
        self.raycaster.trace(self._probe, (0, 0, 1, 1), part.uploader.textures, rays)
        found = self._probe.read()[0, 0]
        return picked_voxel(state.space, packed, found[:3]) if found[3] else None

    def close(self) -> None:
        self._compiling = iter(())
        for resource in (self.raycaster, self.annotator, self.shown, self._spare, self._probe):
            resource.close()

    def _compile(self, state: RenderState, part: Part) -> Iterator[None]:
        """Trace a ray in another context. This one then finds the machine code in the driver's cache."""
        assert part.uploader.loaded is not None
        rays = plan_rays(state, part.uploader.loaded, part.pane.to_screen, (1, 1), moving=True)
        # Mesa compiles again for textures of other sizes.
        variant = (*rays.macros.items(), part.uploader.loaded.codes.shape if self._software else ())
        segments = self.raycaster.segments

        def trace() -> None:
            with contextlib.closing(Raycaster()) as other:
                try:
                    other.segments = segments
                    other.prepare(part.uploader.textures, rays)
                finally:
                    other.segments = SegmentTextures()  # Closing must not free the borrowed ones.

        if self._software and variant != self._variant:
            self._variant = variant
            self.budget = RenderBudget()  # Another shader or volume can be many times slower.
        if variant not in _compiled:
            _compiled.add(variant)
            yield from in_background(lambda: fill_cache(trace))
