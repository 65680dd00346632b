"""The Measure page of the side panel."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QModelIndex, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from echolume.app.theme import styled
from echolume.app.volume.measure.layer import value_text
from echolume.app.volume.measure.model import MeasurementModel
from echolume.app.widgets import calipers
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.layout import even_row, note, row
from echolume.app.widgets.panels import ScrollPanel
from echolume.formats.volume import VolumeHeader

_NAME, _VALUE = range(2)
_LONGEST_NAME = 200


class MeasurementList(QTreeWidget):
    chosen = Signal(int)  # By the user, who then wants to see it.

    def __init__(self, model: MeasurementModel) -> None:
        super().__init__()
        self._model = model
        self.setHeaderLabels(["Name", "Value"])
        self.setRootIsDecorated(False)
        self.setAccessibleName("Measurements")
        self.setToolTip("Click one to go to its slice. Double-click it to change its name.")
        self.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        focus_by_tab(self)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        self.header().setSectionResizeMode(_VALUE, QHeaderView.ResizeMode.ResizeToContents)
        self.itemSelectionChanged.connect(self._choose)
        self.clicked.connect(self._choose)
        self.itemChanged.connect(self._rename)
        self.doubleClicked.connect(self.start_renaming)

    def refresh(self, header: VolumeHeader) -> None:
        measurements = self._model.shown[: len(self._model.measurements)]
        selected = self._model.selected
        with QSignalBlocker(self):
            while self.topLevelItemCount() > len(measurements):
                self.takeTopLevelItem(len(measurements))
            for index, measurement in enumerate(measurements):
                if (item := self.topLevelItem(index)) is None:
                    item = QTreeWidgetItem(self)
                    item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
                    item.setForeground(_NAME, calipers.PLAIN)
                item.setText(_NAME, measurement.name)
                item.setText(_VALUE, value_text(measurement, header))
            self.setCurrentIndex(QModelIndex() if selected is None else self.model().index(selected, _NAME))

    def start_renaming(self) -> None:
        if item := self.currentItem():
            self.editItem(item, _NAME)

    def _choose(self) -> None:
        if indexes := self.selectedIndexes():
            self.chosen.emit(indexes[0].row())

    def _rename(self, item: QTreeWidgetItem) -> None:
        index = self.indexOfTopLevelItem(item)
        measurement = self._model.measurements[index]
        name = " ".join(item.text(_NAME).split())[:_LONGEST_NAME] or measurement.name
        self._model.edit("Rename", self._model.with_one(index, replace(measurement, name=name)), index)


class MeasurePage(ScrollPanel):
    def __init__(
        self, model: MeasurementModel, tools: Sequence[QAction], edits: Sequence[QAction], export: QAction
    ) -> None:
        super().__init__()
        self.measurement_list = MeasurementList(model)
        self.hint = note()
        buttons = [styled(action_button(action), "tool") for action in tools]
        for button in buttons:
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
            button.setSizePolicy(button.sizePolicy().Policy.Ignored, button.sizePolicy().Policy.Fixed)
        self.column.addWidget(even_row(*buttons))
        self.column.addWidget(self.hint)
        self.column.addWidget(self.measurement_list, 1)
        self.column.addWidget(row(QWidget(), *map(action_button, (*edits, export))))
