"""Measuring in the real window as a user would. Points are (x, y) in the frame."""

import csv

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from echolume.app.ultrasound.measure.dialogs import LengthDialog


class Measurer:
    def __init__(self, app):
        self.app, self.feature = app, app.tab.measuring
        self.store, self.page = self.feature.store, self.feature.page
        self.pane = 0

    def on_screen(self, point):
        return self.app.view.placements()[self.pane].to_screen(*point)

    def mouse(self, kind, point, button=Qt.MouseButton.LeftButton):
        place, view = self.on_screen(point), self.app.view
        event = QMouseEvent(kind, place, place, button, button, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(view, event)

    def hover(self, point):
        self.mouse(QEvent.Type.MouseMove, point, Qt.MouseButton.NoButton)

    def drag(self, *points, release=True):
        self.mouse(QEvent.Type.MouseButtonPress, points[0])
        for point in points[1:]:
            self.mouse(QEvent.Type.MouseMove, point)
        if release:
            self.mouse(QEvent.Type.MouseButtonRelease, points[-1])

    def click(self, *points):
        for point in points:
            self.hover(point)
            self.drag(point)

    def double_click(self, point):
        self.click(point)
        self.mouse(QEvent.Type.MouseButtonDblClick, point)
        self.mouse(QEvent.Type.MouseButtonRelease, point)

    def draw(self, key, *points):
        self.app.press(key)
        self.drag(*points)

    def box(self, left, top, right, bottom):
        """A polygon around the pixels `[top:bottom, left:right]`."""
        self.app.press("P")
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        self.click(*((x - 0.5, y - 0.5) for x, y in corners))
        self.app.press("Return")

    def back_to_window(self):
        self.app.window.activateWindow()
        self.app.wait_until(self.app.window.isActiveWindow)

    def type_length(self, text):
        box = self.app.dialog(LengthDialog).length
        QTest.keyClicks(box, text)
        QTest.keyClick(box, Qt.Key.Key_Return)
        self.back_to_window()

    def choose_file(self, action, path):
        action.trigger()
        self.app.choose_file(path)
        self.back_to_window()

    def export(self, path, action=None):
        self.choose_file(action or self.feature.export, path)
        self.app.wait_until(lambda: not self.feature.exporter.saver.worker.busy)
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def choose_background(self, name):
        box = self.page.background
        box.setCurrentText(name)
        box.activated.emit(box.currentIndex())

    def rows(self):
        """The list: each measurement's name, size and frame."""
        tree = self.page.measurement_list
        items = map(tree.topLevelItem, range(tree.topLevelItemCount()))
        return [tuple(item.text(column) for column in range(3)) for item in items]

    def sizes(self):
        return [size for _, size, _ in self.rows()]

    def figures(self, name):
        """A row of the readout: before and after."""
        return [label.text() for label in self.page.readout.rows[name][1:] if label.isVisible()]
