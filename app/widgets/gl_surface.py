"""An OpenGL widget that reports when it cannot draw, and survives the loss of its context."""

import functools

from PySide6.QtCore import QCoreApplication, QEvent, QTimer, Signal
from PySide6.QtGui import QHideEvent, QOpenGLContext, QShowEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QWidget

from echolume.errors import BackendError
from echolume.gl_interop.errors import ContextLost, clear_gl_errors
from echolume.gpu_memory_errors import clear_tracebacks

_NO_OPENGL = "Pictures cannot be shown: OpenGL 3.3 is not available ({}). Run “echolume doctor” for help."
_RESTORED = "The graphics driver was reset. The picture has been drawn again, and nothing is lost."
_CHECK_INTERVAL_MS = 1000


@functools.cache
def _has_opengl() -> bool:
    return QOpenGLContext().create()


class GlSurface(QOpenGLWidget):
    """Base class of the OpenGL views. A subclass keeps what it needs to fill a replacement context."""

    drawn = Signal(object)  # A picture, the first time that it is drawn.
    interop_failed = Signal()
    failed = Signal(object)
    noticed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.through_interop = False
        self.interop_problem = ""
        self.broken = False
        self.problem: BackendError | None = None  # Why it is broken.
        self._was_reset = False
        self._reported = ""
        # A reset shows only when the context is used, and a frozen picture does not use it.
        self._check_timer = QTimer(self, interval=_CHECK_INTERVAL_MS)
        self._check_timer.timeout.connect(self._check_context)

    def set_up_gl(self) -> None:
        """Create the OpenGL objects. Each new context is current for this call."""
        raise NotImplementedError

    def tear_down_gl(self, *, lost: bool) -> None:
        """Free the OpenGL objects with the context current. If it is `lost`, free only what CUDA holds."""
        raise NotImplementedError

    def release_gl(self) -> None:
        """Free the OpenGL objects now, because CUDA must release a texture while its context exists."""
        if self.context() is None:
            return
        lost = not self.make_current()
        self.tear_down_gl(lost=lost)
        if not lost:
            self.doneCurrent()

    def make_current(self) -> bool:
        """Make the context current, and return whether OpenGL may be called."""
        if (context := self.context()) is None:
            return False
        if context.isValid():  # Some of Qt's platforms forget a loss at the next attempt.
            self.makeCurrent()
        self._was_reset |= not context.isValid()
        return context.isValid()

    def report(self, error: Exception) -> None:
        """Emit `failed` once, and not again with each paint. The context must be current."""
        clear_tracebacks(error)
        clear_gl_errors()
        if isinstance(error, ContextLost):
            self._was_reset = True
        elif repr(error) != self._reported:
            self._reported = repr(error)
            self.failed.emit(error)

    def clear_failure(self) -> None:
        """Let the same failure be reported again, after a new picture or a successful paint."""
        self._reported = ""

    def for_layout(self) -> QWidget:
        """Return this widget, or a blank one without OpenGL, where it would blank the whole window."""
        if _has_opengl():
            return self
        QTimer.singleShot(0, self, lambda: self._mark_broken("no context could be made"))
        return QWidget()

    def device_size(self) -> tuple[int, int]:
        size = self.size() * self.devicePixelRatioF()
        return size.width(), size.height()

    def initializeGL(self) -> None:
        self.context().aboutToBeDestroyed.connect(self.release_gl)
        was_reset = self._was_reset
        self._was_reset = False
        try:
            self.set_up_gl()
        except Exception as error:  # Qt would swallow it.
            self._mark_broken(str(error).partition("\n")[0][:120])
            return
        self.update()
        if was_reset:
            QTimer.singleShot(0, self, lambda: self.noticed.emit(_RESTORED))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self.make_current():  # In replacing another surface's lost context, Qt makes a bad call in this.
            clear_gl_errors()
        QTimer.singleShot(0, self, self._check_context)
        self._check_timer.start()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._check_timer.stop()

    def _check_context(self) -> None:
        if self.broken or not self.isVisible():
            return
        if not self._was_reset and not self.isValid():
            self._mark_broken("no context could be made")
        elif not self.make_current() or self._was_reset:
            self._replace_context()

    def _replace_context(self) -> None:
        """Have Qt make a new context. Each check tries again until the driver is back."""
        self.window().repaint()  # Qt finds the window's own context lost, and replaces all in the window.
        if self._was_reset:
            for kind in (QEvent.Type.WindowAboutToChangeInternal, QEvent.Type.WindowChangeInternal):
                QCoreApplication.sendEvent(self, QEvent(kind))

    def _mark_broken(self, cause: str) -> None:
        self.broken = True
        self.problem = BackendError(_NO_OPENGL.format(cause))
        self.failed.emit(self.problem)
