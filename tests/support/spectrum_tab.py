"""Driving the Spectrum tab as a user would."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog

from echolume.app.spectrum.cells import plain_number
from echolume.app.spectrum.view import SCREEN
from echolume.spectrum.efficiency import Efficiency, EfficiencyPoint
from support.window import NO_KEY, MouseDriver, pixels_of


class SpectrumDriver(MouseDriver):
    def __init__(self, window, qtbot):
        self.window, self.qtbot, self.tab = window, qtbot, window.show_tab("spectrum")
        self.session, self.chart, self.panel = self.tab.session, self.tab.chart, self.tab.panel
        self.view = self.chart.viewport()

    def wait(self):
        tab = self.tab
        workers = [tab.files.opener, tab.session.runner, tab.saver.worker, tab.calibrator.worker]
        workers += [tab.results.worker, tab.nuclide_commands.worker]
        self.wait_until(lambda: not any(worker.busy for worker in workers))

    def settle(self):
        self.wait()
        assert not self.error(), self.error()

    def open(self, path):
        self.tab.open_path(path)
        self.settle()

    def with_file(self, command, path):
        self.trigger(command)
        self.choose_file(path)
        self.refocus()
        self.wait()

    def type_into(self, field, text):
        field.setFocus()
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.keyClick(QApplication.activePopupWidget() or field, Qt.Key.Key_Return)
        self.idle(10)
        self.wait()

    def spot(self, channel):
        """Return a point low on the plot, clear of the labels."""
        point = self.chart.pixel_of(channel)
        point.setY(self.chart.main.vb.sceneBoundingRect().bottom() - 5)
        return point

    def click(self, channel, keys=NO_KEY):
        self.drag_on(self.view, self.spot(channel), self.spot(channel), keys=keys)
        self.wait()

    def answer(self, *texts):
        """Fill in the open dialog's first fields, and accept it. Return its complaint, if it stays open."""
        dialog = self.dialog(QDialog)
        for field, text in zip(dialog.fields.values(), texts, strict=False):
            field.clear()
            field.insert(text)
        problem = dialog.problem
        closed = []
        dialog.finished.connect(closed.append)
        dialog.accept()
        self.wait()
        if not closed:
            return problem.text()
        self.refocus()
        return ""

    def fill_tab(self):
        """Give the open spectrum a region, an overlay, an efficiency and a nuclide's lines."""
        tab = self.tab
        points = [EfficiencyPoint(energy=kev, efficiency=9 / kev, error=0.2 / kev) for kev in (50, 500, 2000)]
        tab.history.change("", tab.history.marks._replace(efficiency=Efficiency.fit(points)))
        tab.editor.sum_region(100, 140)
        tab.opening.use_overlay(self.session.request.spectrum)
        tab.view.restyle(nuclide="Am-241")
        self.trigger("Show the Nuclides")
        self.settle()

    def positions(self):
        return [peak.position for peak in self.session.peaks]

    def cells(self, column):
        model = self.tab.table.model()
        return [model.index(row, column).data() for row in range(model.rowCount())]

    def numbers(self, column):
        return [float(plain_number(cell)) for cell in self.cells(column)]

    def coloured(self, curve):
        """Return where the plot has pixels of a curve's hue."""
        pixels = pixels_of(self.chart.grab().toImage()).astype(float)
        colour = np.array(QColor(getattr(SCREEN, curve)).getRgb()[:3], float)
        along = pixels @ colour / (colour @ colour)
        return (along > 0.45) & (np.linalg.norm(pixels - along[..., None] * colour, axis=-1) < 22)
