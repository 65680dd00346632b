"""OpenGL's slowest calls, which cannot be split, made ahead on a thread."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from OpenGL import GL
from PySide6.QtGui import QOffscreenSurface, QOpenGLContext

from echolume.compiling import cancellable, compiler_running

_WAIT_SECONDS = 0.005
_LOADING_SECONDS = 0.1  # Of the processor. A shader that takes longer was not in the cache.
_STORING_SECONDS = 0.1
_ATTEMPTS = 2


def fill_cache(draw: Callable[[], object]) -> None:
    """Draw until the shader comes from the driver's cache. Mesa writes that at the lowest priority."""
    for _ in range(_ATTEMPTS):
        started = time.thread_time()
        cancellable(compiler_running()(draw))()  # This counts as a wait, so a long one is announced.
        if time.thread_time() - started < _LOADING_SECONDS:
            return
        time.sleep(_STORING_SECONDS)


def in_background(work: Callable[[], object]) -> Iterator[None]:
    """Try `work` in a context that shares the current one's textures, and yield until it has ended.

    The work must be optional. It is left out off the GUI thread, and its errors are ignored: the caller's
    own calls then do it, and report them. Dropping the generator waits for the work.
    """
    on_gui_thread = threading.current_thread() is threading.main_thread()
    if not (on_gui_thread and QOpenGLContext.supportsThreadedOpenGL()):
        return
    shared = QOpenGLContext.currentContext()
    surface = QOffscreenSurface()
    surface.create()

    def run() -> None:
        context = QOpenGLContext()
        context.setShareContext(shared)
        if context.create() and context.areSharing(context, shared) and context.makeCurrent(surface):
            with contextlib.suppress(Exception):
                work()
            GL.glFinish()
            context.doneCurrent()

    thread = threading.Thread(target=run, name="echolume-opengl")
    try:
        thread.start()
    except RuntimeError:  # The system refused another thread.
        return
    try:
        while thread.is_alive():
            yield
            thread.join(_WAIT_SECONDS)
    finally:
        thread.join()
