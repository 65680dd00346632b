"""The bar at the top: the comparisons, what is open, the layouts and zoom."""

from echolume.app.volume.actions import Commands
from echolume.app.widgets.toolbar import TabToolbar
from echolume.formats.volume import VolumeHeader


class Toolbar(TabToolbar):
    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.add_group(commands.comparisons.values())
        self.add_title()
        self.choices = self.add_list(
            "Volume or series", "The volumes that this file or folder holds", (18, 34)
        )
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
