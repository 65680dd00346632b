"""What a long day's work leaves in memory."""

import gc
import os
import platform
import subprocess
import sys
import weakref

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from echolume.app.omp.fit_view import FitView
from echolume.app.omp.signals_view import MapPlot, SignalsView
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.formats import Clip
from echolume.live.frame import Frame
from echolume.measure import Distance
from support.heap import heap_bytes

needs_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")


def count_alive(references):
    gc.collect()
    return sum(reference() is not None for reference in references)


def blank_clip(name):
    return Clip(name, 1, lambda _: np.zeros((8, 8), np.uint8))


def measure_and_delete(store, clip, grey):
    """Return a weak reference to the copy of the frame that the measurement held."""
    store.show(Frame(np.full((8, 8), grey, np.uint8), clip, 0, None, 0, 0.0), None)
    store.preview(Distance((1, 1), (5, 5)), new=True)
    store.commit("Distance")
    pixels = weakref.ref(store.current.pixels)
    store.delete_selected()
    return pixels


def test_deleted_measurements_hold_their_frames_for_a_hundred_steps_only(qapp):
    store, clip = MeasurementStore(None), blank_clip("cine")
    frames = [measure_and_delete(store, clip, grey) for grey in range(200)]
    assert count_alive(frames) == 50
    for _ in range(99):
        store.undo()
    assert store.measurements[0].pixels[0, 0] == 150


def test_only_the_last_clips_without_measurements_are_held_for_their_history(qapp):
    store = MeasurementStore(None)
    measure_and_delete(store, blank_clip("measured"), 0)
    store.undo()
    frames = [measure_and_delete(store, blank_clip(f"clip {number}"), number) for number in range(40)]
    assert (
        count_alive(frames) == count_alive(frames[-12:]) == 12
    )  # Ten, the one just left, and the one shown.
    (measured,) = store.records
    assert measured.undo_stack and measured.redo_stack


def test_a_measured_still_is_held_once(qapp):
    store = MeasurementStore(None)
    pixels = measure_and_delete(store, blank_clip("still"), 7)
    assert np.shares_memory(pixels(), store.record.clip[0])


FREED_ON_A_THREAD = """
import threading, psutil
from echolume.app.launch import create_application, trim_heap

def use_memory():
    for _ in range(2):  # After the first, glibc takes blocks of this size from its heap.
        block = b"x" * 30_000_000
        del block

application = create_application()
before = psutil.Process().memory_info().rss
for _ in range(3):  # Threads take the heaps in turn.
    thread = threading.Thread(target=use_memory)
    thread.start()
    thread.join()
trim_heap()
print(psutil.Process().memory_info().rss - before)
"""


@needs_glibc
def test_what_a_worker_has_freed_goes_back_to_the_system(qapp):
    kept = subprocess.check_output([sys.executable, "-c", FREED_ON_A_THREAD], timeout=300)
    assert int(kept) < 10_000_000


DELETED_CONTROLS = """
import shiboken6
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QSpinBox, QWidget
from echolume.app import launch, theme
from support.heap import heap_bytes

def make_and_delete(count):
    panel = QWidget()
    for _ in range(count):
        QSpinBox(panel)
    panel.ensurePolished()
    shiboken6.delete(panel)
    loop = QEventLoop()
    QTimer.singleShot(20, loop.quit)
    loop.exec()
    loop.processEvents()
    return heap_bytes()

theme._STYLE_CACHE_MS = 1
application = launch.create_application()
before = make_and_delete(10)
print((make_and_delete(1000) - before) // 1000)
"""


@needs_glibc
def test_deleted_controls_leave_no_style_rules():
    offscreen = os.environ | {"QT_QPA_PLATFORM": "offscreen", "PYTHONPATH": os.pathsep.join(sys.path)}
    bytes_each = subprocess.check_output([sys.executable, "-c", DELETED_CONTROLS], env=offscreen, timeout=300)
    assert int(bytes_each) < 500  # Qt's entry takes 1,000.


@needs_glibc
def test_arranging_the_plots_again_leaves_no_layout_items(qtbot):
    view = SignalsView(FitView(), MapPlot())
    qtbot.addWidget(view)
    growth = []
    for _ in range(3):
        before = heap_bytes()
        for _ in range(100):
            view.show_map(None)
        growth.append(heap_bytes() - before)
    assert min(growth) < 100 * 96  # Each of the five items takes 96 bytes.


def test_dots_that_were_clicked_on_are_freed_with_the_next_data(qtbot):
    view = SignalsView(FitView(), MapPlot())
    qtbot.addWidget(view)
    view.resize(800, 600)
    with qtbot.waitExposed(view):
        view.show()
    plot, dots = view.coefficients, view.found.heads
    dots.setData([0, 1, 2], [0, 1, 2])
    plot.setRange(xRange=(0, 2), yRange=(0, 2))
    place = plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(1, 1)))
    with qtbot.waitSignal(plot.scene().sigMouseClicked):
        qtbot.mouseClick(plot.viewport(), Qt.MouseButton.LeftButton, pos=place)
    data = weakref.ref(dots.data)
    dots.setData([5], [5])
    assert count_alive([data]) == 0
