"""The choices that saving and batches share."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLabel

from echolume.app.preferences import Preferences
from echolume.app.theme import styled
from echolume.formats import Clip
from echolume.formats.clips.writing import FORMATS, NOT_DEIDENTIFIED
from echolume.speckle.settings import SpeckleSettings, matching_preset


def describe_filter(settings: SpeckleSettings) -> str:
    preset = matching_preset(settings)
    return f"the {preset} preset" if preset else "your custom settings"


def privacy_note() -> QLabel:
    note = QLabel(NOT_DEIDENTIFIED, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    note.setStyleSheet("color: #e6b45a")  # The theme's amber.
    return note


class OutputOptions:
    """The format and crop rows of a form. With a clip, the formats that cannot hold it are disabled."""

    def __init__(self, form: QFormLayout, preferences: Preferences, clip: Clip | None = None) -> None:
        self._preferences = preferences
        self.format, self.help = QComboBox(), styled(QLabel(), "quiet")
        model = QStandardItemModel(self.format)
        self.format.setModel(model)
        usable = [name for name, known in FORMATS.items() if clip is None or known.holds(clip)]
        for row, (name, known) in enumerate(FORMATS.items()):
            reason = f" (cannot hold {clip.dtype})" if clip and name not in usable else ""
            self.format.addItem(known.label + reason, name)
            model.item(row).setEnabled(name in usable)
        last = preferences.get("save/format", "dicom")
        self.format.setCurrentIndex(self.format.findData(last if last in usable else "tiff"))
        self.format.currentIndexChanged.connect(self._show_help)
        self._show_help()
        widths = [self.help.fontMetrics().horizontalAdvance(known.help) for known in FORMATS.values()]
        self.help.setMinimumWidth(max(widths) + 8)
        self.crop = QCheckBox("Crop to the scan &region")
        self.crop.setToolTip("Keep only the box around the scan. The scale is kept.")
        self.crop.setChecked(preferences.get("save/crop", "") == "yes")
        form.addRow("For&mat", self.format)
        form.addRow("", self.help)
        form.addRow("", self.crop)

    def remember(self) -> None:
        self._preferences.set("save/format", self.format.currentData())
        self._preferences.set("save/crop", "yes" if self.crop.isChecked() else "no")

    def _show_help(self) -> None:
        self.help.setText(FORMATS[self.format.currentData()].help)
