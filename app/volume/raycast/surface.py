"""The OpenGL surface of the 3D view. It works in short pieces, so that the window stays responsive."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator

from OpenGL import GL
from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QImage, QOffscreenSurface, QOpenGLContext

from echolume.app.volume.raycast.renderer import Part, Renderer, SegmentUploader, VolumeUploader
from echolume.app.widgets.gl_surface import GlSurface
from echolume.errors import BackendError
from echolume.gl_interop.overlays import Line, Sprite
from echolume.volume_view.packing import PackedVolume
from echolume.volume_view.rays import RenderState

_UPLOAD_SECONDS = 0.03
_SETTLE_MS = 120  # After the last change, before the full frame is begun.
_SLOW_SECONDS = 0.05
_MIN_SIDE = 256  # The least texture limit that OpenGL 3.3 allows.


@functools.cache
def _texture_limit() -> int:
    """Return the longest side of a 3D texture. It uses its own context, as a hidden widget has none."""
    surface = QOffscreenSurface()
    context = QOpenGLContext()
    surface.create()
    if not (context.create() and context.makeCurrent(surface)):
        return _MIN_SIDE
    side = int(GL.glGetIntegerv(GL.GL_MAX_3D_TEXTURE_SIZE))
    context.doneCurrent()
    return max(side, _MIN_SIDE)


class RaycastSurface(GlSurface):
    """Draws a draft at once after any change, and then a full frame off screen while idle."""

    packed_given = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.smoothed = VolumeUploader(self._lose_interop)
        self.original = VolumeUploader(self._lose_interop)
        self.segments = SegmentUploader()
        self.renderer: Renderer | None = None
        self._stale = True  # The displayed frame is of an earlier state.
        self._draft = False  # It is a draft, or of earlier voxels.
        self._bands: Iterator[None] | None = None
        self._last_drawn: PackedVolume | None = None
        self._failing = False
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._work_off_screen)

    @property
    def max_side(self) -> int:
        return _texture_limit()

    @property
    def settled(self) -> bool:
        """Whether the full frame of the newest volume has been drawn."""
        behind = self.segments.behind or any(uploader.behind for uploader in self._uploaders())
        return not (self._stale or self._draft or behind)

    def render_state(self) -> RenderState | None:
        raise NotImplementedError

    def parts(self) -> list[Part]:
        raise NotImplementedError

    def annotations(self, state: RenderState) -> tuple[list[Line], list[Sprite]]:
        raise NotImplementedError

    def show_packed(self, packed: PackedVolume) -> None:
        self.smoothed.wanted = packed
        self._failing = False
        self._work_soon()
        self.packed_given.emit()

    def set_original(self, packed: PackedVolume) -> None:
        self.original.wanted = packed
        self._work_soon()

    def redraw(self) -> None:
        """Call this when the render state or the parts have changed."""
        self._stale = True
        self._bands = None
        self._failing = False
        self.update()

    def screenshot(self) -> QImage:
        """Return the view at full quality, in device pixels."""
        if self.renderer is None:
            self.grabFramebuffer()  # This makes the context of a view that has not been shown.
        can_draw = self.make_current() and self.renderer and self.render_state() and self.smoothed.wanted
        while can_draw and not (self.settled or self._failing):
            self._guarded(self._work, math.inf)
        self.update()
        return self.grabFramebuffer().convertToFormat(QImage.Format.Format_RGB32)

    def set_up_gl(self) -> None:
        self.renderer = Renderer()
        self._stale = True
        self._failing = False
        QTimer.singleShot(_SETTLE_MS, self, self._compile_stretching)  # While the first volume is packed.

    def tear_down_gl(self, *, lost: bool) -> None:
        self._timer.stop()
        for uploader in (self.smoothed, self.original):
            uploader.release_gl(lost=lost)
        self.segments.restart()
        if self.renderer is not None and not lost:
            self.renderer.close()
        self.renderer = self._bands = None

    def resizeGL(self, width: int, height: int) -> None:
        self._stale = True
        self._bands = None

    def paintGL(self) -> None:
        GL.glClearColor(0, 0, 0, 1)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        if self._stale:
            self._guarded(self._work, _UPLOAD_SECONDS)
        elif not self.settled:
            self._work_soon()
        self._guarded(self._present)

    def _compile_stretching(self) -> None:
        if self.renderer is not None and self.make_current():
            with contextlib.suppress(BackendError):  # The first frame reports it.
                self.renderer.compile_stretching()

    def _uploaders(self) -> set[VolumeUploader]:
        return {self.smoothed, *(part.uploader for part in self.parts())}

    def _work_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start(0)

    def _work_off_screen(self) -> None:
        visible = self.isVisible() and not self.window().isMinimized()
        if self.renderer is not None and visible and self.make_current():
            earlier = self.renderer.shown
            self._guarded(self._work, _UPLOAD_SECONDS)
            if self.renderer is not None and self.renderer.shown is not earlier:
                self.update()

    def _guarded(self, work: Callable[..., None], *arguments: object) -> None:
        """Run `work` and report errors, which Qt would swallow. After one, wait until something changes."""
        state = self.render_state()
        if self.renderer is None or state is None or self.smoothed.wanted is None or self._failing:
            return
        try:
            work(self.renderer, state, *arguments)
        except Exception as error:
            self._failing = True
            self._bands = None
            self.report(error)

    def _work(self, renderer: Renderer, state: RenderState, upload_seconds: float) -> None:
        """Do one short piece of what is left, and set the timer for the next."""
        if self._bands is None:
            if self.settled:
                return
            self._draft = True
            deadline = time.perf_counter() + upload_seconds
            loaded = all(uploader.load(deadline) for uploader in self._uploaders())
            loaded = loaded and self.segments.load(renderer.raycaster.segments, deadline)
            if not (loaded and renderer.compile_ahead(state, self.parts()[0], deadline)):
                self._timer.start(0)
                return
            surface = self.device_size()
            size = renderer.budget.draft_size(*surface) if self._stale else surface
            self._bands = renderer.frame(state, self.parts(), surface, size, moving=self._stale)
        for _ in self._bands:
            if not self._stale:
                self._timer.start(0)
                return
        self._bands = None
        self._draft = self._stale
        self._stale = False
        if not self._draft:
            self.clear_failure()
        # Resting after a slow frame leaves the processor to the solver half of the time.
        rest = renderer.seconds if renderer.seconds > _SLOW_SECONDS else 0
        self._timer.start(_SETTLE_MS if self._draft else round(1000 * min(rest, 1)))
        if self.smoothed.loaded is not self._last_drawn:
            self._last_drawn = self.smoothed.loaded
            self.through_interop = self.smoothed.through_interop
            self.drawn.emit(self._last_drawn)

    def _present(self, renderer: Renderer, state: RenderState) -> None:
        if self._last_drawn is not None and renderer.shown.size[0]:
            renderer.shown.stretch_onto(self.defaultFramebufferObject(), *self.device_size())
            renderer.annotator.draw(self.device_size(), *self.annotations(state))

    def _clear(self) -> None:
        """Forget both volumes, and the segments."""
        self.segments.show(None)
        self.smoothed.clear()
        self.original.clear()
        self._last_drawn = None
        self.clear_failure()
        self.redraw()

    def _lose_interop(self, problem: str) -> None:
        if not self.interop_problem:
            self.interop_problem = problem
            self.interop_failed.emit()
