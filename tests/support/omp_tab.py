"""Driving the OMP tab as a user would."""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor

from support.window import MouseDriver, pixels_of


class OmpDriver(MouseDriver):
    def __init__(self, window, qtbot):
        self.window = window
        self.qtbot = qtbot
        self.tab = window.show_tab("omp")
        self.view = self.tab
        self.signals = self.tab.signals
        self.images = self.tab.images
        self.rf = self.tab.rf

    def wait(self):
        parts = [
            self.tab.files.opener,
            self.tab.saver.worker,
            *(runner for job in self.tab.jobs for runner in job.runners),
        ]
        self.idle(10)
        self.wait_until(lambda: not any(part.busy for part in parts))

    def settle(self):
        self.wait()
        assert not self.error(), self.error()

    def open(self, path):
        self.tab.open_path(path)
        self.settle()

    def set(self, **values):
        for name, value in values.items():
            control = self.tab.job.controls[name]
            if isinstance(value, str):
                control.box.setCurrentText(value)
            else:
                self.type_number(control, str(value))
        self.wait()

    def answer(self, path):
        self.choose_file(path)
        self.refocus()
        self.wait()

    def export(self, path, command="Save…"):
        self.trigger(command)
        self.answer(path)

    def spot(self, plot, x, y):
        return plot.getViewBox().mapViewToScene(QPointF(x, y))

    def has_colour(self, plot, x, y, colour):
        """Return whether the screen has this colour at a point of a plot."""
        screen = pixels_of(plot.grab().toImage())  # First, since painting settles the plot's range.
        point = self.spot(plot, x, y)
        pixel = screen[int(point.y()), int(point.x())]
        return np.abs(pixel - np.array(QColor(colour).getRgb()[:3])).max() < 30

    def grey_at(self, panel, pixels):
        """Return what the screen shows in the middle of each of a picture's pixels."""
        screen, box = pixels_of(self.images.view.grab().toImage()), self.images.view.picture_box(panel)
        places = (np.asarray(pixels) + 0.5) / self.images.original.size * (box.height, box.width)
        return screen[(box.top + places[:, 0]).astype(int), (box.left + places[:, 1]).astype(int)]
