"""The tables under the plot. The regions get a page once there is one."""

import functools

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QTabWidget, QTreeView

from echolume.app.spectrum.edit_actions import EditCommands
from echolume.app.spectrum.editor import Editor
from echolume.app.spectrum.peak_table import PeakTable
from echolume.app.spectrum.region_table import RegionTable
from echolume.app.spectrum.view import View


class Tables(QTabWidget):
    def __init__(self, view: View, editor: Editor, commands: EditCommands) -> None:
        super().__init__(documentMode=True)
        self.peaks = PeakTable(view.session, view.results)
        self.regions = RegionTable(view.results, editor)
        self._view = view
        self._editor = editor
        self._commands = commands
        self.addTab(self.peaks, "Peaks")
        self.addTab(self.regions, "Regions")
        self.tabBar().setStyleSheet("QTabBar::tab { padding: 3px 14px; }")
        for table in (self.peaks, self.regions):
            table.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
            table.customContextMenuRequested.connect(functools.partial(self._show_menu, table))
        for signal in (view.results.changed, view.session.selection_changed, editor.region_selected):
            signal.connect(self._refresh)
        self.currentChanged.connect(self._drop_hidden_selection)
        self._refresh()

    def copy(self) -> None:
        (self.regions if self.currentWidget() is self.regions else self.peaks).copy()

    def _refresh(self) -> None:
        """Show the table that holds the selection."""
        self.tabBar().setVisible(bool(self._editor.regions))
        if self._editor.region:
            self.setCurrentWidget(self.regions)
        elif self._view.session.selected is not None or not self._editor.regions:
            self.setCurrentWidget(self.peaks)

    def _drop_hidden_selection(self) -> None:
        if self.currentWidget() is self.regions:
            self._view.session.select(None)
        else:
            self._editor.select_region(None)

    def _show_menu(self, table: QTreeView, place: QPoint) -> None:
        self._commands.context_menu(None).popup(table.viewport().mapToGlobal(place))
