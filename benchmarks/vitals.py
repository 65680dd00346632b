"""What a running window holds: memory, threads, and Qt's and OpenGL's objects."""

import gc
import sys
from typing import NamedTuple

import psutil
from PySide6.QtCore import QObject
from PySide6.QtGui import QPixmapCache
from PySide6.QtWidgets import QApplication, QWidget

from echolume.app.launch import trim_heap
from echolume.app.theme import clear_style_cache
from echolume.app.widgets.gl_surface import GlSurface

_NAMES_BEYOND = 4096  # A driver that uses names again may hand out a low one while higher ones live.


class Vitals(NamedTuple):
    resident_mb: float
    gpu_mb: int
    threads: int
    qt_objects: int
    gl_objects: int  # Textures, buffers, framebuffers, renderbuffers and vertex arrays.
    gl_programs: int  # With their shaders. A variant is compiled when it is first needed, and kept.


def take_vitals(window: QWidget) -> Vitals:
    QPixmapCache.clear()  # It holds up to 10 MB, and Qt empties it when it is idle.
    clear_style_cache(QApplication.instance())  # As the program does every few minutes.
    gc.collect()
    trim_heap()  # As the program does every few seconds.
    process, objects, programs = psutil.Process(), 0, 0
    surfaces = [surface for surface in window.findChildren(GlSurface) if surface.context()]
    for surface in surfaces:
        surface.make_current()
        objects += _count("Framebuffer") + _count("VertexArray")
        if surface is surfaces[0]:  # The window's contexts share the other kinds.
            objects += _count("Texture") + _count("Buffer") + _count("Renderbuffer")
            programs = _count_programs()
    resident, qt_objects = process.memory_info().rss, _count_descendants(window)
    return Vitals(
        resident / 10**6, _gpu_bytes() // 10**6, process.num_threads(), qt_objects, objects, programs
    )


def _count_descendants(parent: QObject) -> int:
    """`findChildren` would leak: PySide keeps its wrapper of each object found for as long as the window."""
    return sum(1 + _count_descendants(child) for child in parent.children())


def _count(kind: str) -> int:
    """Ask the driver about every name up to the next that it would give."""
    from OpenGL import GL  # Only now, so that the program has set it up.

    newest = int(getattr(GL, f"glGen{kind}s")(1))
    getattr(GL, f"glDelete{kind}s")(1, [newest])
    return sum(map(bool, map(getattr(GL, f"glIs{kind}"), range(1, newest + _NAMES_BEYOND))))


def _count_programs() -> int:
    from OpenGL import GL

    newest = int(GL.glCreateProgram())
    GL.glDeleteProgram(newest)
    return sum(bool(GL.glIsProgram(name) or GL.glIsShader(name)) for name in range(1, newest + _NAMES_BEYOND))


def _gpu_bytes() -> int:
    """All that is in use on the card, without the blocks that CuPy keeps for later."""
    cupy = sys.modules.get("cupy")
    if cupy is None or not cupy.is_available():
        return 0
    free, total = cupy.cuda.runtime.memGetInfo()
    return total - free - cupy.get_default_memory_pool().free_bytes()
