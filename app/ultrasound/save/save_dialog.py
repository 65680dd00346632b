"""The Save dialog, and the output options that it shares with the Batch dialog."""

from pathlib import PurePath

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QLayout, QVBoxLayout

from echolume.app.tab import Tab
from echolume.app.ultrasound.save.output_options import OutputOptions, describe_filter, privacy_note
from echolume.app.widgets.actions import dialog_buttons
from echolume.formats import Clip
from echolume.formats.clips.writing import FORMATS, Format
from echolume.speckle.settings import SpeckleSettings


def file_stem(clip: Clip) -> str:
    """Return the start of a suggested file name. The name of a stream or a folder has no suffix to remove."""
    return PurePath(clip.name).stem if len(clip.files) == 1 else clip.name


class SaveDialog(QDialog):
    def __init__(self, tab: Tab, clip: Clip, index: int, settings: SpeckleSettings) -> None:
        super().__init__(tab)
        self.setWindowTitle("Save")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._clip = clip
        self.frames, self.pixels = QComboBox(), QComboBox()
        self.frames.addItem(f"The whole clip ({len(clip):,} frames)", None)
        self.frames.addItem(f"This frame ({index + 1:,})", index)
        self.pixels.addItem(f"Filtered with {describe_filter(settings)}", True)
        self.pixels.addItem("Original, not filtered", False)
        self.pixels.setToolTip("Brightness, contrast and gamma change only the display, and are not saved.")
        form = QFormLayout()
        form.addRow("&Frames", self.frames)
        form.setRowVisible(self.frames, len(clip) > 1)
        form.addRow("&Pixels", self.pixels)
        self.output = OutputOptions(form, tab.preferences, clip)
        buttons, self.save = dialog_buttons(self, "&Save As…")
        self.accepted.connect(self.output.remember)
        layout = QVBoxLayout(self)
        layout.setSpacing(12)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        layout.addLayout(form)
        layout.addWidget(privacy_note())
        layout.addWidget(buttons)

    @property
    def format(self) -> Format:
        return FORMATS[self.output.format.currentData()]

    @property
    def frame(self) -> int | None:
        return self.frames.currentData()

    def offered_name(self) -> str:
        number = "" if self.frame is None else f"_frame{self.frame + 1}"
        kind = "despeckled" if self.pixels.currentData() else "original"
        return f"{file_stem(self._clip)}{number}_{kind}{self.format.suffixes[0]}"
