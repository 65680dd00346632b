"""The OpenGL surface that uploads the newest picture. A subclass draws it."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtOpenGLWidgets import QOpenGLWidget

from echolume.app.widgets.gl_surface import GlSurface
from echolume.gl_interop.cuda_link import InteropError
from echolume.gl_interop.frame_renderer import FrameRenderer
from echolume.live.frame import Picture


class PictureSurface(GlSurface):
    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self._renderer: FrameRenderer | None = None
        self._loaded: Picture | None = None
        self._last_drawn: Picture | None = None
        self._hidden = False
        self._paint_due = False
        self._drawn_ahead = False
        self.setUpdateBehavior(QOpenGLWidget.UpdateBehavior.PartialUpdate)  # Keep what is drawn ahead.
        # Switching contexts takes half a millisecond, which is better spent between frames.
        self.frameSwapped.connect(self.make_current, Qt.ConnectionType.QueuedConnection)

    def show_picture(self, picture: Picture) -> None:
        """Show a picture. It is kept until the next one, in case the context has to be rebuilt."""
        if self.picture is not None:
            self.picture.release()
        self.picture = picture
        self._hidden = False
        # Qt repaints other widgets before it calls paintGL. Drawing now lets the GPU work meanwhile.
        ahead = not self._paint_due and self._renderer is not None and not self.window().isMinimized()
        self.redraw()
        if ahead and self.make_current():
            self._render()
            self._drawn_ahead = True

    def hide_picture(self) -> None:
        """Show black until the next picture, which is of another clip and may come late or never."""
        self._hidden = True
        self.clear_failure()
        self.redraw()

    def redraw(self) -> None:
        """Call this when anything that `draw` uses has changed."""
        self._paint_due = True
        self._drawn_ahead = False
        self.update()

    def draw(self, renderer: FrameRenderer) -> None:
        raise NotImplementedError

    def set_up_gl(self) -> None:
        self._renderer = FrameRenderer()

    def tear_down_gl(self, *, lost: bool) -> None:
        if self._renderer is not None:
            self._renderer.close(lost=lost)
        self._renderer = None
        self._loaded = None
        self._paint_due = False
        self._drawn_ahead = False

    def resizeGL(self, width: int, height: int) -> None:
        self._drawn_ahead = False

    def paintGL(self) -> None:
        if not self._drawn_ahead:
            self._render()
        self._paint_due = False
        self._drawn_ahead = False

    def _render(self) -> None:
        renderer = self._renderer
        picture = None if self._hidden else self.picture
        if renderer is None:
            return
        fresh = picture is not self._loaded
        try:
            # Loading comes first: any OpenGL work before it would cost the GPU two more context switches.
            loaded = picture is not None and (not fresh or self._load(renderer, picture))
            renderer.begin(*self.device_size())
            if loaded:
                self.draw(renderer)
            renderer.end()
        except Exception as error:
            renderer.clear()  # What was there may be of another clip.
            self._loaded = None
            self.report(error)
            return
        if loaded:
            self.clear_failure()
        if loaded and picture is not self._last_drawn:
            self._last_drawn = picture
            self.drawn.emit(picture)

    def _load(self, renderer: FrameRenderer, picture: Picture) -> bool:
        try:
            renderer.load(picture.layers)
        except InteropError as error:
            self.interop_problem = str(error)
            self.interop_failed.emit()
            return False
        self._loaded = picture
        self.through_interop = not isinstance(picture.layers, np.ndarray)
        return True
