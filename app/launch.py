"""Starting the program."""

import ctypes
import os
import platform
import signal
import sys
import threading
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QObject, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtGui import QSurfaceFormat
from PySide6.QtWidgets import QApplication

from echolume.app.exception_hook import ExceptionHook
from echolume.app.garbage import GarbageCollector
from echolume.app.main_window import MainWindow
from echolume.app.preferences import Preferences
from echolume.app.theme import apply_theme, clear_style_cache_periodically
from echolume.live.address import Address

_FIRST_PAINT_MS = 20  # For painting to begin. Beside a thread that imports, it would take much longer.
_TRIM_INTERVAL_MS = 3000
_M_ARENA_MAX = -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def trim_heap() -> None:
    if _GLIBC is not None:
        _GLIBC.malloc_trim(ctypes.c_size_t(0))


def share_one_heap() -> None:
    """Call this before any thread starts, as one of Qt's does with the application.

    glibc would give threads heaps of their own. Trimming does not reach the free end of those, where up to
    64 MB each would stay resident.
    """
    if _GLIBC is not None:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def trim_heap_periodically(owner: QObject) -> None:
    """Return freed memory to the system every few seconds."""
    if _GLIBC is not None:
        timer = QTimer(owner, interval=_TRIM_INTERVAL_MS)
        timer.timeout.connect(lambda: threading.Thread(target=trim_heap, name="echolume-trim").start())
        timer.start()


def configure_qt() -> None:
    """Apply the settings that must precede the creation of the application."""
    QCoreApplication.setOrganizationName("Echolume")
    QCoreApplication.setApplicationName("Echolume")
    surface = QSurfaceFormat()
    surface.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    surface.setVersion(3, 3)
    surface.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    # AA_ShareOpenGLContexts stays off: with it, Qt never replaces the contexts that a reset has taken.
    surface.setOption(QSurfaceFormat.FormatOption.ResetNotification)
    QSurfaceFormat.setDefaultFormat(surface)
    # A frame passes through three threads. By default, each could wait 5 ms for the interpreter.
    sys.setswitchinterval(0.0005)
    # Between frames the filter's threads would spin, on the cores that decode and draw.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def _explain_failed_start(kind: QtMsgType, _: object, message: str) -> None:
    if kind == QtMsgType.QtFatalMsg:  # Qt would abort as soon as this returns.
        advice = "echolume: the window cannot open: Qt lacks a screen or a library; run `echolume doctor`"
        print(advice, file=sys.stderr, flush=True)
        os._exit(2)
    print(message, file=sys.stderr)


def create_application() -> QApplication:
    share_one_heap()
    configure_qt()
    earlier = qInstallMessageHandler(_explain_failed_start)
    application = QApplication(sys.argv[:1])
    qInstallMessageHandler(earlier)
    apply_theme(application)
    clear_style_cache_periodically(application)
    trim_heap_periodically(application)
    GarbageCollector(application)
    return application


def run_window(source: Path | Address | None, backend: str, tab: str | None = None) -> int:
    application = create_application()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Qt's loop would keep Python from seeing Ctrl+C.
    preferences = Preferences()
    window = MainWindow(backend=backend, preferences=preferences)

    def open_source() -> None:
        if isinstance(source, Address):
            window.ultrasound.live.connect_to(source)
        else:
            window.start(source, tab)

    with ExceptionHook(window.alerts.add_error):
        window.show()
        QTimer.singleShot(_FIRST_PAINT_MS, window, open_source)
        status = application.exec()
        window.wait_for_threads()
    preferences.flush()
    return status
