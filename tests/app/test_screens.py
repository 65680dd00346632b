"""The window on a small screen, and at 200%."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QPoint, QRect, QSize
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QLabel,
    QScrollArea,
)

from echolume.app.omp.images_view import ImagesView, Panel, image_of
from echolume.app.widgets.layout import ElidedLabel
from support.tour import controls_of, dialogs, pages
from support.volume_tab import VolumeDriver
from support.window import pixels_of

# What a title bar and a task bar leave of 1366 × 768, and of 1920 × 1080 at 200%.
LAPTOP, DOUBLED = QSize(1366, 700), QSize(960, 472)


def is_cut(widget):
    """Whether it is smaller than its text needs, or reaches past what holds it. A page may scroll down."""
    needed = widget.minimumSizeHint()
    if isinstance(widget, QLabel) and widget.wordWrap():
        needed = QSize(0, widget.heightForWidth(widget.width()))
    elif isinstance(widget, QAbstractSpinBox):
        needed.setWidth(widget.fontMetrics().horizontalAdvance(widget.text()) + 16)
    elif isinstance(widget, QComboBox | ElidedLabel):
        needed.setWidth(0)
    elif isinstance(widget, QAbstractButton) and widget.objectName() == "tool":
        needed.setWidth(widget.fontMetrics().horizontalAdvance(widget.text()))
    elif not isinstance(widget, QLabel | QAbstractButton):
        needed = QSize()
    holder, scrolls = widget, False
    while not holder.isWindow():
        holder = holder.parentWidget()
        place = QRect(widget.mapTo(holder, QPoint()), widget.size())
        scrolls = scrolls or isinstance(holder.parentWidget(), QScrollArea)
        if scrolls:
            place.moveTop(0)
            place.setHeight(1)
        if not holder.rect().contains(place):
            return True
    return widget.width() < needed.width() or widget.height() < needed.height()


def cut_parts(window):
    for _ in range(5):  # A label may just have been given its text. Each round reaches one layout further up.
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
    labels = [
        it for it in window.findChildren(QLabel) if it.isVisible() and it.text() and it.window() is window
    ]
    return [
        (part, part.accessibleName() or getattr(part, "text", str)())
        for part in (*controls_of(window), *labels)
        if is_cut(part)
    ]


@pytest.fixture
def small(make_window):
    ui = make_window()
    size = LAPTOP if ui.window.devicePixelRatio() == 1 else DOUBLED
    ui.window.resize(size)
    return ui, size


def test_every_page_fits(small, tmp_path):
    (ui, size), faults, panels = small, [], set()
    for page in pages(ui, tmp_path):
        assert ui.window.size() == size, page
        faults += [(page, *part) for part in cut_parts(ui.window)]
        panels.add(ui.window.tabs.current.widget(1).width())
    assert not faults
    assert max(panels) - min(panels) <= 20


def test_every_dialog_fits(small, tmp_path):
    (ui, _), faults = small, []
    room = ui.window.screen().availableSize().boundedTo(LAPTOP)
    for dialog in dialogs(ui, tmp_path):
        assert dialog.size().boundedTo(room) == dialog.size(), dialog.windowTitle()
        faults += [(dialog.windowTitle(), *part) for part in cut_parts(dialog)]
    assert not faults


def stripes(rows, columns):
    return np.tile(np.arange(columns) % 2 * 255, (rows, 1)).astype(np.uint8)


def assert_each_stripe_is_drawn(row, count):
    """Drawn at half the resolution and then enlarged, they would blur or merge."""
    assert len(np.unique(row)) == 2
    assert np.count_nonzero(np.diff(row.astype(int))) >= count - 4


def test_slices_and_the_3d_view_use_every_pixel_of_the_screen(small, qtbot, tmp_path):
    ui = VolumeDriver(small[0].window, qtbot)
    np.save(tmp_path / "cube.npy", np.zeros((2, 2, 2)) + np.arange(2))
    ui.open(tmp_path / "cube.npy")
    ratio, view = ui.window.devicePixelRatio(), ui.axial
    assert ui.pixels_3d().shape[:2] == (ui.view.height() * ratio, ui.view.width() * ratio)
    count = int(0.8 * view.width() * ratio)
    np.save(tmp_path / "stripes.npy", np.stack([stripes(40, count)] * 2))
    ui.open(tmp_path / "stripes.npy")
    ui.press("H")
    assert_each_stripe_is_drawn(ui.pixels(view)[int(view.height() * ratio / 2), 2:-2, 0], count)


def test_a_reduced_reconstruction_is_averaged(themed, qtbot):
    view = ImagesView()
    qtbot.addWidget(view)
    view.resize(300, 200)
    view.show_panels((Panel("", "", image_of(stripes(900, 1500))),), (900, 1500), 1)
    ratio, box = view.devicePixelRatio(), view.picture_box(0)
    row = pixels_of(view.grab().toImage())[round((box.top + box.height / 2) * ratio), :, 0]
    inside = row[round((box.left + 2) * ratio) : round((box.left + box.width - 2) * ratio)]
    assert np.abs(inside - 127.5).max() < 30


def test_all_that_holds_at_200_percent(themed):
    others = "not 200_percent"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:xvfb", "-p", "no:cacheprovider", "-k", others]
    environment = os.environ | {"QT_SCALE_FACTOR": "2"}
    outcome = subprocess.run([*command, __file__], env=environment, capture_output=True, text=True)
    assert outcome.returncode == 0 and "4 passed" in outcome.stdout, outcome.stdout
