"""The bar at the top: the comparisons, what is open, and the layouts."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFrame, QHBoxLayout

from echolume.app.volume.actions import Commands
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.elided_label import ElidedLabel
from echolume.app.widgets.traits import focus_by_tab, styled
from echolume.formats.volume import VolumeHeader


class Toolbar(QFrame):
    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.setObjectName("bar")
        self.title, self.choices = styled(ElidedLabel(), "quiet"), focus_by_tab(QComboBox())
        self.title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.choices.setAccessibleName("Volume or series")
        self.choices.setToolTip("The volumes that this file or folder holds")
        self.choices.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.choices.setMaximumWidth(self.fontMetrics().averageCharWidth() * 34)
        self.choices.setMinimumWidth(self.fontMetrics().averageCharWidth() * 12)
        self.choices.setStyleSheet("combobox-popup: 0")  # A list that scrolls, for a thousand time points.
        self.choices.setMaxVisibleItems(20)
        self.choices.hide()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 4, 8, 4)
        layout.setSpacing(2)
        for action in commands.comparisons.values():
            layout.addWidget(action_button(action))
        layout.addWidget(self.title, 1)
        layout.addWidget(self.choices)
        layout.addSpacing(8)
        for action in commands.solid.toolbar_actions:
            layout.addWidget(styled(action_button(action), "outlined"))
        layout.addSpacing(12)
        for action in commands.arrangements.values():
            layout.addWidget(action_button(action))

    def describe(self, header: VolumeHeader) -> None:
        self.title.setText(header.name)
        self.choices.clear()
        self.choices.addItems(header.choices)
        self.choices.setCurrentIndex(header.index)
        self.choices.setVisible(bool(header.choices))
        self.choices.view().setMinimumWidth(self.choices.view().sizeHintForColumn(0) + 24)
