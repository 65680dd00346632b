"""The OpenGL surface of the 3D view. It decides what to draw when, so that the window keeps answering."""

import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from OpenGL import GL
from PySide6.QtCore import QTimer
from PySide6.QtGui import QImage, QOffscreenSurface, QOpenGLContext

from echolume.app.volume.raycast.renderer import Part, Renderer, Slot
from echolume.app.widgets.gl_surface import GlSurface
from echolume.gl_interop.overlays import Line, Stamp
from echolume.volume_view.packing import VolumePicture
from echolume.volume_view.rays import RenderState

_UPLOAD_SECONDS = 0.03
_SETTLE_MS = 120  # After the last change, before the full frame is begun.
_SLOW_SECONDS = 0.05
_LEAST_SIDE = 256  # What OpenGL 3.3 promises.


@functools.cache
def _texture_limit() -> int:
    """A hidden widget has no context yet, so one is made for asking."""
    surface, context = QOffscreenSurface(), QOpenGLContext()
    surface.create()
    if not (context.create() and context.makeCurrent(surface)):
        return _LEAST_SIDE
    side = int(GL.glGetIntegerv(GL.GL_MAX_3D_TEXTURE_SIZE))
    context.doneCurrent()
    return max(side, _LEAST_SIDE)


class RaycastSurface(GlSurface):
    """A change of the scene gets a draft at once. A full frame, or a new picture, is drawn out of sight."""

    def __init__(self) -> None:
        super().__init__()
        self.smoothed, self.original = Slot(self._lose_interop), Slot(self._lose_interop)
        self.renderer: Renderer | None = None
        self._stale = True  # The frame on show is of another scene.
        self._rough = False  # It is a draft, or of an earlier picture.
        self._bands: Iterator[None] | None = None
        self._announced: VolumePicture | None = None
        self._failing = False
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._work_unseen)

    @property
    def max_side(self) -> int:
        return _texture_limit()

    @property
    def settled(self) -> bool:
        """Whether the full frame of the newest picture has been drawn."""
        return not (self._stale or self._rough or any(slot.behind for slot in self._slots()))

    def render_state(self) -> RenderState | None:
        raise NotImplementedError

    def parts(self) -> list[Part]:
        raise NotImplementedError

    def annotations(self, render_state: RenderState) -> tuple[list[Line], list[Stamp]]:
        raise NotImplementedError

    def show_picture(self, picture: VolumePicture) -> None:
        self.smoothed.wanted, self._failing = picture, False
        self._work_soon()

    def set_original(self, picture: VolumePicture) -> None:
        self.original.wanted = picture
        self._work_soon()

    def redraw(self) -> None:
        """Call this when the scene or its parts have changed."""
        self._stale, self._bands, self._failing = True, None, False
        self.update()

    def screenshot(self) -> QImage:
        """The view at full quality, in device pixels."""
        if self.renderer is None:
            self.grabFramebuffer()  # This makes the context of a view that has not been shown.
        can_draw = self.make_current() and self.renderer and self.render_state() and self.smoothed.wanted
        while can_draw and not (self.settled or self._failing):
            self._guarded(self._work, math.inf)
        self.update()
        return self.grabFramebuffer().convertToFormat(QImage.Format.Format_RGB32)

    def set_up_gl(self) -> None:
        self.renderer, self._stale, self._failing = Renderer(), True, False

    def tear_down_gl(self, *, lost: bool) -> None:
        self._timer.stop()
        for slot in (self.smoothed, self.original):
            slot.release_gl(lost=lost)
        if self.renderer is not None and not lost:
            self.renderer.close()
        self.renderer = self._bands = None

    def resizeGL(self, width: int, height: int) -> None:
        self._stale, self._bands = True, None

    def paintGL(self) -> None:
        GL.glClearColor(0, 0, 0, 1)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        if self._stale:
            self._guarded(self._work, _UPLOAD_SECONDS)
        elif not self.settled:
            self._work_soon()
        self._guarded(self._present)

    def _slots(self) -> set[Slot]:
        return {self.smoothed, *(part.slot for part in self.parts())}

    def _work_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start(0)

    def _work_unseen(self) -> None:
        if (
            self.renderer is not None
            and self.isVisible()
            and not self.window().isMinimized()
            and self.make_current()
        ):
            earlier = self.renderer.shown
            self._guarded(self._work, _UPLOAD_SECONDS)
            if self.renderer is not None and self.renderer.shown is not earlier:
                self.update()

    def _guarded(self, work: Callable[..., None], *arguments: Any) -> None:
        """Qt would swallow an error. After one, nothing is tried until something changes."""
        render_state = self.render_state()
        if self.renderer is None or render_state is None or self.smoothed.wanted is None or self._failing:
            return
        try:
            work(self.renderer, render_state, *arguments)
        except Exception as error:
            self._failing, self._bands = True, None
            self.report(error)

    def _work(self, renderer: Renderer, render_state: RenderState, upload_seconds: float) -> None:
        """Do one short piece of what is left, and set the timer for the next."""
        if self._bands is None:
            if self.settled:
                return
            self._rough, deadline = True, time.perf_counter() + upload_seconds
            if not all(slot.load(deadline) for slot in self._slots()):
                self._timer.start(0)
                return
            surface = self.device_size()
            size = renderer.pacing.draft_size(*surface) if self._stale else surface
            self._bands = renderer.frame(render_state, self.parts(), surface, size, moving=self._stale)
        for _ in self._bands:
            if not self._stale:
                self._timer.start(0)
                return
        self._bands, self._stale, self._rough = None, False, self._stale
        if not self._rough:
            self.clear_failure()
        # Resting after a slow frame leaves the processor to the solver half of the time.
        rest = renderer.seconds if renderer.seconds > _SLOW_SECONDS else 0
        self._timer.start(_SETTLE_MS if self._rough else round(1000 * min(rest, 1)))
        if self.smoothed.loaded is not self._announced:
            self._announced, self.through_interop = self.smoothed.loaded, self.smoothed.through_interop
            self.drawn.emit(self._announced)

    def _present(self, renderer: Renderer, render_state: RenderState) -> None:
        if self._announced is not None and renderer.shown.size[0]:
            renderer.shown.stretch_onto(self.defaultFramebufferObject(), *self.device_size())
            renderer.annotator.draw(self.device_size(), *self.annotations(render_state))

    def _clear(self) -> None:
        """Forget the pictures."""
        self.smoothed.clear()
        self.original.clear()
        self._announced = None
        self.clear_failure()
        self.redraw()

    def _lose_interop(self, problem: str) -> None:
        if not self.interop_problem:
            self.interop_problem = problem
            self.interop_failed.emit()
