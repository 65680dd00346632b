"""As what to save the volume on show."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFormLayout,
    QLabel,
    QLayout,
    QVBoxLayout,
    QWidget,
)

from echolume.app.preferences import Preferences
from echolume.app.theme import styled
from echolume.app.widgets.actions import dialog_buttons
from echolume.formats.volume import VolumeHeader
from echolume.formats.volumes.writing import VOLUME_FORMATS, VolumeFormat

_REMEMBERED = "volume/format"


class SaveDialog(QDialog):
    def __init__(self, parent: QWidget, header: VolumeHeader, time: float, preferences: Preferences) -> None:
        super().__init__(parent)
        self.setWindowTitle("Save the volume")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._own_type = (header.dtype if header.stored_dtype is None else header.stored_dtype).name
        self.formats, self.types = QComboBox(), QComboBox()
        self.types.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        for known in VOLUME_FORMATS:
            self.formats.addItem(f"{known.label} ({known.suffixes[0]})", known.label)
        own = (known.label for known in VOLUME_FORMATS if header.name.lower().endswith(known.suffixes))
        self.formats.setCurrentIndex(
            max(0, self.formats.findData(next(own, preferences.get(_REMEMBERED, ""))))
        )
        self.formats.currentIndexChanged.connect(self._list_types)
        self._list_types()
        self.content = QLabel(f"Smoothed to time {time:.4g}" if time else "The original, not smoothed")
        form = QFormLayout()
        form.addRow("Voxels", self.content)
        form.addRow("For&mat", self.formats)
        form.addRow("&Type", self.types)
        buttons, self.save = dialog_buttons(self, "&Save As…")
        self.accepted.connect(lambda: preferences.set(_REMEMBERED, self.format.label))
        layout = QVBoxLayout(self)
        layout.setSpacing(12)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        layout.addLayout(form)
        layout.addWidget(styled(QLabel("The geometry is kept. Integers are rounded and clipped."), "quiet"))
        layout.addWidget(buttons)

    @property
    def format(self) -> VolumeFormat:
        return VOLUME_FORMATS[self.formats.currentIndex()]

    def _list_types(self) -> None:
        chosen, types = self.types.currentData(), self.format.types
        self.types.clear()
        self.types.addItem(
            f"As the input ({self._own_type})" if self._own_type in types else "Nearest to the input's"
        )
        for name in types:
            self.types.addItem(name, name)
        self.types.setCurrentIndex(max(0, self.types.findData(chosen)))
