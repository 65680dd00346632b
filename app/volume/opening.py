"""Opening a volume from a file, a clip or the phantom, and the dialog for a file without a header."""

import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QLabel, QWidget

from echolume.app.tab import Tab
from echolume.app.theme import set_tone, styled
from echolume.app.threads import Task
from echolume.app.widgets.actions import dialog_buttons, make_action
from echolume.app.widgets.layout import ElidedLabel, even_row, note
from echolume.app.widgets.number_box import NumberBox
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.clips.reading import reopen
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.volume import Volume
from echolume.formats.volumes.raw import RAW_TYPES, LayoutNeeded, RawLayout
from echolume.formats.volumes.reading import layout_needed, read_volume
from echolume.formats.volumes.stack import volume_from_clip
from echolume.volume_view.summary import VolumeSummary, summarise_volume

_LONGEST_SIDE = 10_000_000


def _box(name: str, lowest: float, highest: float, value: float, figures: int = 0) -> NumberBox:
    box = NumberBox(figures)
    if not figures:
        box.setDecimals(0)
    box.setRange(lowest, highest)
    box.setValue(value)
    box.setAccessibleName(name)
    box.setMinimumWidth(80)
    return box


class RawDialog(QDialog):
    """Asks for the layout of a file of `size` bytes. It lists axes as x, y, z, as people usually do."""

    def __init__(self, parent: QWidget, name: str, size: int, guess: RawLayout | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Open a raw volume")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._size = size
        start = guess or RawLayout((1, 1, 1), "uint8")
        self.sides: list[NumberBox] = []
        self.steps: list[NumberBox] = []
        spacing = start.spacing or (0, 0, 0)
        for axis, side, step in zip("xyz", start.shape[::-1], spacing[::-1], strict=True):
            self.sides.append(_box(f"Voxels along {axis}", 1, _LONGEST_SIDE, side))
            self.steps.append(_box(f"Spacing along {axis}", 0, 1e6, step, 6))
            self.steps[-1].setToolTip("Leave all three at 0 if the spacing is not known.")
        self.offset = _box("Bytes to skip", 0, size, start.offset)
        self.kind = QComboBox()
        self.kind.addItems(RAW_TYPES)
        self.kind.setCurrentText(start.dtype.name)
        self.order = QComboBox()
        self.order.addItem("Little endian", "<")
        self.order.addItem("Big endian", ">")
        self.order.setCurrentIndex(int(start.dtype.str[0] == ">"))
        self.fit_message = note()
        self.fit_message.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.fit_message.setAlignment(Qt.AlignmentFlag.AlignTop)
        buttons, self.confirm = dialog_buttons(self, "&Open")
        self.addAction(make_action(self, "Cancel", self.reject, "Esc"))  # A number box would swallow Esc.
        self._lay_out(name, "These values are a guess." if guess else "Enter its layout.", buttons)
        for box in (*self.sides, *self.steps, self.offset):
            box.setKeyboardTracking(True)
            box.valueChanged.connect(self._validate)
        self.kind.currentIndexChanged.connect(self._validate)
        self._validate()
        self.sides[0].setFocus()
        self.sides[0].selectAll()

    def raw_layout(self) -> RawLayout:
        x, y, z = (round(box.value()) for box in self.sides)
        dx, dy, dz = (box.value() for box in self.steps)
        dtype = np.dtype(self.kind.currentText()).newbyteorder(self.order.currentData())
        spacing = (dz, dy, dx) if dx or dy or dz else None
        return RawLayout((z, y, x), dtype, round(self.offset.value()), spacing)

    def _lay_out(self, name: str, advice: str, buttons: QWidget) -> None:
        title = ElidedLabel()
        title.setText(name)
        form = QFormLayout(self, verticalSpacing=8)
        form.addRow(title)
        form.addRow(styled(QLabel(f"It has no header. {advice} x changes fastest in the file."), "quiet"))
        form.addRow("Voxels along x, y, z", even_row(*self.sides))
        form.addRow("&Type", self.kind)
        form.addRow("&Byte order", self.order)
        form.addRow("Bytes to &skip", self.offset)
        form.addRow("Spacing in mm, or 0", even_row(*self.steps))
        form.addRow(self.fit_message)
        form.addRow(buttons)

    def _validate(self) -> None:
        self.order.setEnabled(np.dtype(self.kind.currentText()).itemsize > 1)
        try:
            tone, text = self._compare_with_file(self.raw_layout())
        except InputError as error:
            tone = "error"
            text = f"{str(error).capitalize()}."
        self.fit_message.setText(text)
        set_tone(self.fit_message, tone)
        self.confirm.setEnabled(tone != "error")

    def _compare_with_file(self, layout: RawLayout) -> tuple[str, str]:
        """Return the tone and the text of a message on how well the layout fits the file's size."""
        spare = self._size - layout.file_size
        if not spare:
            return "good", f"This fits the file's {self._size:,} bytes exactly."
        planes, rest = divmod(self._size - layout.offset, math.prod(layout.shape[1:]) * layout.dtype.itemsize)
        plausible = 1 < planes < min(layout.shape[1:]) * 100 and not rest
        hint = f" z = {planes} would fit exactly." if plausible else ""
        if spare < 0:
            return "error", f"This needs {layout.file_size:,} bytes, and the file has {self._size:,}.{hint}"
        return "warning", f"This leaves {spare:,} of the file's {self._size:,} bytes unread.{hint}"


class Opening(QObject):
    """Reads volumes off the GUI thread. The latest request wins, and a failed one changes nothing."""

    opened = Signal(object, object, object)  # The volume, its summary, and its path if it has one.

    def __init__(self, tab: Tab) -> None:
        super().__init__(tab)
        self._tab = tab
        self._layouts: dict[Path, RawLayout] = {}  # The user's last entry, so that it can be corrected.

    def open_path(self, path: Path, index: int = 0, raw: RawLayout | None = None) -> None:
        self._open(path.name, lambda task: read_volume(path, index, raw=raw, progress=task.progress), path)

    def open_raw(self, path: Path) -> None:
        """Ask for a layout, whatever the file seems to be."""

        def load(_: Task) -> Volume:
            with errors_prefixed(os.fspath(path)):
                needed = layout_needed(path, path.name)
            raise needed

        self._open(path.name, load, path)

    def open_clip(self, clip: Clip) -> None:
        def load(task: Task) -> Volume:
            with reopen(clip) as own:  # The player's copy is in use, and closes when another file opens.
                return volume_from_clip(own, task.progress)

        self._open(clip.name, load, None)

    def open_built(self, name: str, build: Callable[[Task], Volume]) -> None:
        self._open(name, build, None)

    def open_phantom(self) -> None:
        def load(_: Task) -> Volume:
            from echolume.volume.phantom import noisy_phantom

            return noisy_phantom()

        self._open("the phantom", load, None)

    def _open(self, name: str, load: Callable[[Task], Volume], path: Path | None) -> None:
        def load_and_summarise(task: Task) -> tuple[Volume, VolumeSummary] | LayoutNeeded:
            try:
                volume = load(task)
            except LayoutNeeded as needed:
                return needed.with_traceback(None)
            with errors_prefixed(name):
                return volume, summarise_volume(volume.data, volume.header)

        def done(outcome: tuple[Volume, VolumeSummary] | LayoutNeeded) -> None:
            if not isinstance(outcome, LayoutNeeded):
                self.opened.emit(*outcome, path)
            elif path is not None:
                self._ask_layout(path, outcome.size, outcome.guess)

        self._tab.files.open(name, load_and_summarise, done)

    def _ask_layout(self, path: Path, size: int, guess: RawLayout | None) -> None:
        dialog = RawDialog(self._tab, path.name, size, self._layouts.get(path, guess))

        def read() -> None:
            self._layouts[path] = dialog.raw_layout()
            self.open_path(path, raw=self._layouts[path])

        dialog.accepted.connect(read)
        dialog.open()
