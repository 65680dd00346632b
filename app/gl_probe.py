"""Tries OpenGL, and CUDA's access to it, for `echolume doctor`. Prints `key: value` lines."""

import sys

import numpy as np
from OpenGL import GL
from PySide6.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext

from echolume.app.launch import configure_qt
from echolume.gl_interop.cuda_link import InteropError
from echolume.gl_interop.frame_renderer import FrameRenderer


def _try_interop(renderer: FrameRenderer) -> str:
    import cupy

    layers = np.arange(32, dtype=np.uint8).reshape(2, 4, 4, 1)
    on_device = cupy.asarray(layers)
    cupy.cuda.get_current_stream().synchronize()
    try:
        renderer.load(on_device)
    except InteropError as error:
        return str(error)
    found = np.zeros_like(layers)
    GL.glGetTexImage(GL.GL_TEXTURE_2D_ARRAY, 0, GL.GL_RED, GL.GL_UNSIGNED_BYTE, found)
    return "works" if np.array_equal(found, layers) else "the texture did not receive the pixels"


def main() -> None:
    configure_qt()
    application = QGuiApplication(sys.argv[:1])
    surface = QOffscreenSurface()
    context = QOpenGLContext(application)
    surface.create()
    if not (context.create() and context.makeCurrent(surface)) or context.format().version() < (3, 3):
        print("problem: no OpenGL 3.3 context could be made")
        return
    renderer = FrameRenderer()
    name, version = (GL.glGetString(what).decode() for what in (GL.GL_RENDERER, GL.GL_VERSION))
    print(f"renderer: {name}, OpenGL {version}", flush=True)
    if "interop" in sys.argv:
        print(f"interop: {_try_interop(renderer)}")
    renderer.close()


if __name__ == "__main__":
    main()
