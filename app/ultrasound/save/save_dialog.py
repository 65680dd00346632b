"""The Save dialog, and the output options that it shares with the Batch dialog."""

import secrets

from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QSpinBox,
    QVBoxLayout,
)

from echolume.app.files import without_suffixes
from echolume.app.preferences import Preferences
from echolume.app.tab import Tab
from echolume.app.theme import set_tone, styled
from echolume.app.widgets.actions import dialog_buttons
from echolume.app.widgets.layout import note
from echolume.batch.recipe import Recipe
from echolume.formats import Clip
from echolume.formats.clips.writing import FORMATS, Format
from echolume.speckle.settings import SpeckleSettings, matching_preset

_NOT_DEIDENTIFIED = "Without De-identify, DICOM keeps the patient's details, and text in the picture stays."
_DEIDENTIFIED = (
    "The patient gets a pseudonym, dates are shifted, and text in the picture is blanked. "
    "You will see the result before it is written."
)
_POSES_LOST = "Only a PLUS or Slicer sequence keeps the probe's positions."
_RANGE = 2  # Its row among the choices of frames.


def describe_filter(settings: SpeckleSettings) -> str:
    preset = matching_preset(settings)
    return f"the {preset} preset" if preset else "your custom settings"


class OutputOptions:
    """A form's rows on the output. With a clip, the formats that cannot hold it are disabled."""

    def __init__(self, form: QFormLayout, preferences: Preferences, clip: Clip | None = None) -> None:
        self._form = form
        self._preferences = preferences
        self._only_deidentify = False
        self.format = QComboBox()
        self.help = styled(QLabel(), "quiet")
        model = QStandardItemModel(self.format)
        self.format.setModel(model)
        usable = [name for name, known in FORMATS.items() if clip is None or known.holds(clip)]
        for name, known in FORMATS.items():
            reason = f" (cannot hold {clip.dtype})" if clip and name not in usable else ""
            item = QStandardItem(known.label + reason)
            item.setData(name, Qt.ItemDataRole.UserRole)
            item.setEnabled(name in usable)
            model.appendRow(item)
        last = preferences.get("save/format", "dicom")
        self.format.setCurrentIndex(self.format.findData(last if last in usable else "tiff"))
        self.format.currentIndexChanged.connect(self._show_help)
        self._show_help()
        widths = [self.help.fontMetrics().horizontalAdvance(known.help) for known in FORMATS.values()]
        self.help.setMinimumWidth(max(widths) + 8)
        self.crop = QCheckBox("Crop to the scan &region")
        self.crop.setToolTip("Keep only the box around the scan. The scale is kept.")
        self.crop.setChecked(preferences.get("save/crop", "") == "yes")
        self.compress = QCheckBox("Compress without &loss")
        self.compress.setToolTip(
            "For DICOM, TIFF and sequences. Turn it off for a program that cannot read them."
        )
        self.compress.setChecked(preferences.get("save/compress", "") != "no")
        self.deidentify = QCheckBox("De-&identify")
        self.deidentify.setToolTip("Remove the patient's details, and the text in the picture.")
        self.privacy_note = note()
        self.deidentify.toggled.connect(self._show_privacy)
        self._show_privacy()
        form.addRow("For&mat", self.format)
        for widget in (self.help, self.crop, self.compress, self.deidentify):
            form.addRow("", widget)

    def only_deidentify(self) -> None:
        """Hide the choices that a plain de-identified copy does not have."""
        self._only_deidentify = True
        self.crop.setChecked(False)
        self.deidentify.setChecked(True)
        for widget in (self.format, self.help, self.crop, self.deidentify):
            self._form.setRowVisible(widget, False)

    def recipe(self, settings: SpeckleSettings, backend: str, *, filtered: bool) -> Recipe:
        """Return the recipe, without its de-identification, which the user has yet to approve."""
        return Recipe(settings, backend, self.crop.isChecked(), filtered, compress=self.compress.isChecked())

    def remember(self) -> None:
        self._preferences.set("save/compress", "yes" if self.compress.isChecked() else "no")
        if not self._only_deidentify:
            self._preferences.set("save/format", self.format.currentData())
            self._preferences.set("save/crop", "yes" if self.crop.isChecked() else "no")

    def _show_privacy(self) -> None:
        wanted = self.deidentify.isChecked()
        self.privacy_note.setText(_DEIDENTIFIED if wanted else _NOT_DEIDENTIFIED)
        set_tone(self.privacy_note, "plain" if wanted else "warning")

    def _show_help(self) -> None:
        self.help.setText(FORMATS[self.format.currentData()].help)


def file_stem(clip: Clip) -> str:
    """Return the start of a suggested file name. The name of a stream or a folder has no suffix to remove."""
    return without_suffixes(clip.name) if len(clip.files) == 1 else clip.name


class SaveDialog(QDialog):
    def __init__(self, tab: Tab, clip: Clip, index: int, settings: SpeckleSettings) -> None:
        super().__init__(tab)
        self.setWindowTitle("Save the clip")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._clip = clip
        self.frames = QComboBox()
        self.pixels = QComboBox()
        self.frames.addItem(f"The whole clip ({len(clip):,} frames)", None)
        self.frames.addItem(f"This frame ({index + 1:,})", index)
        self.frames.addItem("A range of frames", None)
        self.first = QSpinBox(minimum=1, maximum=len(clip), value=1)
        self.last = QSpinBox(minimum=1, maximum=len(clip), value=len(clip))
        self.first.setAccessibleName("First frame")
        self.last.setAccessibleName("Last frame")
        self.first.valueChanged.connect(self.last.setMinimum)
        span = QHBoxLayout()
        for widget in (self.first, QLabel("to"), self.last):
            span.addWidget(widget, isinstance(widget, QSpinBox))
        for box in (self.first, self.last):
            box.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.pixels.addItem(f"Filtered with {describe_filter(settings)}", True)
        self.pixels.addItem("Original, not filtered", False)
        self.pixels.setToolTip("Brightness, contrast and gamma change only the display, and are not saved.")
        form = QFormLayout()
        form.addRow("&Frames", self.frames)
        form.setRowVisible(self.frames, len(clip) > 1)
        form.addRow("From", span)
        form.setRowVisible(span, False)
        self.frames.currentIndexChanged.connect(lambda row: form.setRowVisible(span, row == _RANGE))
        form.addRow("&Pixels", self.pixels)
        self.output = OutputOptions(form, tab.preferences, clip)
        self.poses_note = note()
        self.poses_note.setText(_POSES_LOST)
        set_tone(self.poses_note, "warning")
        buttons, self.save = dialog_buttons(self, "&Save As…")
        self.accepted.connect(self.output.remember)
        layout = QVBoxLayout(self)
        layout.setSpacing(12)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        layout.addLayout(form)
        layout.addWidget(self.poses_note)
        layout.addWidget(self.output.privacy_note)
        layout.addWidget(buttons)
        self.output.format.currentIndexChanged.connect(self._follow_format)
        self._follow_format()

    @property
    def format(self) -> Format:
        return FORMATS[self.output.format.currentData()]

    @property
    def frame(self) -> int | None:
        return self.frames.currentData()

    @property
    def frame_range(self) -> slice | None:
        is_range = self.frames.currentIndex() == _RANGE
        return slice(self.first.value() - 1, self.last.value()) if is_range else None

    def _follow_format(self) -> None:
        clip = self._clip
        is_tracked = clip.poses is not None or bool(clip.tracking and clip.tracking.is_tracked)
        keeps_poses = is_tracked and self.format.holds_tracking
        self.poses_note.setVisible(is_tracked and not keeps_poses)
        self.output.crop.setEnabled(not keeps_poses)  # The probe's calibration is for the whole frame.
        if keeps_poses:
            self.output.crop.setChecked(False)

    def offered_name(self) -> str:
        number = "" if self.frame is None else f"_frame{self.frame + 1}"
        if frames := self.frame_range:
            number = f"_frames{frames.start + 1}-{frames.stop}"
        kind = "despeckled" if self.pixels.currentData() else "original"
        stem = (
            f"image-{secrets.token_hex(4)}" if self.output.deidentify.isChecked() else file_stem(self._clip)
        )
        return f"{stem}{number}_{kind}{self.format.suffixes[0]}"
