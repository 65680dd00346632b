"""An OpenGL widget that says so when it cannot draw, and lets go of its textures in time."""

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QOpenGLContext, QShowEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QWidget

from echolume.errors import BackendError

_NO_OPENGL = "Pictures cannot be shown: OpenGL 3.3 is not available ({}). Run “echolume doctor” for help."


class GlSurface(QOpenGLWidget):
    drawn = Signal(object)  # A picture, the first time that it is drawn.
    interop_failed = Signal()
    failed = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.through_interop = False
        self.interop_problem = ""
        self.broken = False

    def set_up_gl(self) -> None:
        """Called with each new context current."""
        raise NotImplementedError

    def release_gl(self) -> None:
        """CUDA must let go of a texture while its context still exists."""
        raise NotImplementedError

    def for_layout(self) -> QWidget:
        """Itself, or a blank where there is no OpenGL: Qt would draw nothing in a window that held it."""
        shared = QOpenGLContext.globalShareContext()
        if shared is None or shared.isValid():
            return self
        QTimer.singleShot(0, self, lambda: self._give_up("no context could be made"))
        return QWidget()

    def device_size(self) -> tuple[int, int]:
        return (self.size() * self.devicePixelRatioF()).toTuple()  # type: ignore[return-value]

    def initializeGL(self) -> None:
        self.context().aboutToBeDestroyed.connect(self.release_gl)
        try:
            self.set_up_gl()
        except Exception as error:  # Qt would swallow it.
            self._give_up(str(error).partition("\n")[0][:120])

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        QTimer.singleShot(0, self, self._check_context)

    def _check_context(self) -> None:
        if self.isVisible() and not self.isValid():
            self._give_up("no context could be made")

    def _give_up(self, cause: str) -> None:
        self.broken = True
        self.failed.emit(BackendError(_NO_OPENGL.format(cause)))
