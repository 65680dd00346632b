"""An OpenGL widget that says so when it cannot draw, and outlives its context."""

import functools

from PySide6.QtCore import QCoreApplication, QEvent, QTimer, Signal
from PySide6.QtGui import QHideEvent, QOpenGLContext, QShowEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QWidget

from echolume.errors import BackendError
from echolume.gl_interop.status import ContextLost, forget_gl_errors
from echolume.gpu_memory_errors import clear_tracebacks

_NO_OPENGL = "Pictures cannot be shown: OpenGL 3.3 is not available ({}). Run “echolume doctor” for help."
_RESTORED = "The graphics driver was reset. The picture has been drawn again, and nothing is lost."
_WATCH_INTERVAL_MS = 1000


@functools.cache
def _has_opengl() -> bool:
    return QOpenGLContext().create()


class GlSurface(QOpenGLWidget):
    """A subclass keeps whatever it needs to fill a new context: Qt or the driver may take the old one."""

    drawn = Signal(object)  # A picture, the first time that it is drawn.
    interop_failed = Signal()
    failed = Signal(object)
    noticed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.through_interop = False
        self.interop_problem = ""
        self.broken = False
        self._was_reset = False
        self._reported = ""
        # A reset shows only when the context is used, and a frozen picture does not use it.
        self._watch = QTimer(self, interval=_WATCH_INTERVAL_MS)
        self._watch.timeout.connect(self._check_context)

    def set_up_gl(self) -> None:
        """Called with each new context current."""
        raise NotImplementedError

    def tear_down_gl(self, *, lost: bool) -> None:
        """Called with the context current, unless it is `lost`. Then only CUDA has anything to let go of."""
        raise NotImplementedError

    def release_gl(self) -> None:
        """CUDA must let go of a texture while its context still exists."""
        if self.context() is None:
            return
        lost = not self.make_current()
        self.tear_down_gl(lost=lost)
        if not lost:
            self.doneCurrent()

    def make_current(self) -> bool:
        """Whether OpenGL may be called now."""
        if (context := self.context()) is None:
            return False
        if context.isValid():  # Some of Qt's platforms forget a loss at the next attempt.
            self.makeCurrent()
        self._was_reset |= not context.isValid()
        return context.isValid()

    def report(self, error: Exception) -> None:
        """With the context current. A failure is told once, and not again with each paint."""
        clear_tracebacks(error)
        forget_gl_errors()
        if isinstance(error, ContextLost):
            self._was_reset = True
        elif repr(error) != self._reported:
            self._reported = repr(error)
            self.failed.emit(error)

    def forget_failure(self) -> None:
        """There is something new to show, or the old has been drawn after all."""
        self._reported = ""

    def for_layout(self) -> QWidget:
        """Itself, or a blank where there is no OpenGL: Qt would draw nothing in a window that held it."""
        if _has_opengl():
            return self
        QTimer.singleShot(0, self, lambda: self._give_up("no context could be made"))
        return QWidget()

    def device_size(self) -> tuple[int, int]:
        return (self.size() * self.devicePixelRatioF()).toTuple()  # type: ignore[return-value]

    def initializeGL(self) -> None:
        self.context().aboutToBeDestroyed.connect(self.release_gl)
        was_reset, self._was_reset = self._was_reset, False
        try:
            self.set_up_gl()
        except Exception as error:  # Qt would swallow it.
            self._give_up(str(error).partition("\n")[0][:120])
            return
        self.update()
        if was_reset:
            QTimer.singleShot(0, self, lambda: self.noticed.emit(_RESTORED))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self.make_current():  # In replacing another surface's lost context, Qt makes a bad call in this.
            forget_gl_errors()
        QTimer.singleShot(0, self, self._check_context)
        self._watch.start()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._watch.stop()

    def _check_context(self) -> None:
        if self.broken or not self.isVisible():
            return
        if not self._was_reset and not self.isValid():
            self._give_up("no context could be made")
        elif not self.make_current() or self._was_reset:
            self._replace_context()

    def _replace_context(self) -> None:
        """While the driver is still away, this is tried again at each check."""
        self.window().repaint()  # Qt finds the window's own context lost, and replaces all in the window.
        if self._was_reset:
            for kind in (QEvent.Type.WindowAboutToChangeInternal, QEvent.Type.WindowChangeInternal):
                QCoreApplication.sendEvent(self, QEvent(kind))

    def _give_up(self, cause: str) -> None:
        self.broken = True
        self.failed.emit(BackendError(_NO_OPENGL.format(cause)))
