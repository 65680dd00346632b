"""The bar at the top: the comparisons, what is open, the layouts and zoom."""

from PySide6.QtWidgets import QComboBox

from echolume.app.volume.actions import Commands
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.toolbar import TabToolbar
from echolume.formats.volume import VolumeHeader


class Toolbar(TabToolbar):
    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.choices = focus_by_tab(QComboBox())
        self.choices.setAccessibleName("Volume or series")
        self.choices.setToolTip("The volumes that this file or folder holds")
        self.choices.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.choices.setMaximumWidth(self.fontMetrics().averageCharWidth() * 34)
        self.choices.setMinimumWidth(self.fontMetrics().averageCharWidth() * 18)
        self.choices.setStyleSheet("combobox-popup: 0")  # A list that scrolls, for a thousand time points.
        self.choices.setMaxVisibleItems(20)
        self.choices.hide()
        self.add_group(commands.comparisons.values())
        self.add_title()
        self.add_widget(self.choices)
        self.add_group([commands.solid.look_from], "outlined", optional=True)
        self.add_group(commands.arrangements.values(), optional=True)
        self.add_group(commands.zoom.buttons, optional=True)

    def describe(self, header: VolumeHeader) -> None:
        self.title.setText(header.name)
        self.choices.clear()
        self.choices.addItems(header.choices)
        self.choices.setCurrentIndex(header.index)
        self.choices.setVisible(bool(header.choices))
        self.choices.view().setMinimumWidth(self.choices.view().sizeHintForColumn(0) + 24)
