"""Checking de-identified pictures before they are written, adding boxes, and choosing the key."""

import collections
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QListWidget,
    QVBoxLayout,
    QWidget,
)

from echolume.app.tab import Tab
from echolume.app.theme import set_tone
from echolume.app.ultrasound.review.box_view import HINT, BoxView
from echolume.app.ultrasound.review.preview import Preview, Refusal, Source, make_preview
from echolume.app.widgets.actions import dialog_buttons, push_button
from echolume.app.widgets.compile_notice import CompileNotice
from echolume.app.widgets.layout import fill_row, note
from echolume.app.widgets.slider import Slider
from echolume.batch.recipe import Recipe
from echolume.batch.summary import NOT_GUARANTEED
from echolume.deidentification.blanking import Box
from echolume.deidentification.key import Key, load_key
from echolume.error_messages import explain
from echolume.errors import InputError
from echolume.folders import data_folder

_KEY_TIP = (
    "With one key file, a patient gets the same pseudonym, UIDs and date shift in every run.\n"
    "It is made if it is missing. Without one, these copies match no others."
)
_REFUSED = QColor("#f08c8c")
_LIST_WIDTH = 200


@dataclass(frozen=True)
class Approval:
    """What the user chose. `boxes` are as in `Recipe`. Without a key file, the key is used only once."""

    boxes: Mapping[Path | None, Sequence[Box]]
    key_file: Path | None

    def applied_to(self, recipe: Recipe, output: Path | None = None) -> Recipe:
        """Return a recipe that de-identifies. It reads or makes the key file, never inside `output`."""
        return replace(recipe, key=self._key(output), boxes=self.boxes)

    def _key(self, output: Path | None) -> Key:
        if self.key_file is None:
            return Key.random()
        path = self.key_file.expanduser()
        if not path.is_absolute():
            raise InputError("Give the key file's whole path, or choose it.")
        return load_key(path, output)


class ReviewDialog(QDialog):
    """It is made once and opened again by `review`, because it owns a thread."""

    def __init__(self, tab: Tab, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check before writing")
        self._tab = tab
        self._runner = tab.threads.runner("review", "cpu")
        self._sources: list[Source] = []
        self._boxes: dict[Path | None, list[Box]] = collections.defaultdict(list)
        self._approved: Callable[[Approval], object] | None = None
        self.preview: Preview | None = None
        self.files = QListWidget()
        self.files.setUniformItemSizes(True)
        self.files.setAccessibleName("Files to check")
        self.files.setFixedWidth(_LIST_WIDTH)
        self.files.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.files.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view = BoxView()
        self.frame = Slider("Frame")
        self.frame_number = QLabel()
        self._frame_row = QWidget()
        fill_row(self._frame_row, self.frame, self.frame_number, growing=self.frame)
        policy = self._frame_row.sizePolicy()
        policy.setRetainSizeWhenHidden(True)  # So that the picture is as large for a still as for a cine.
        self._frame_row.setSizePolicy(policy)
        self.hint = note()
        self.show_removed = QCheckBox("&Show what is removed")
        self.every_file = QCheckBox("New boxes apply to &every file")
        self.use_key = QCheckBox("&Key file")
        self.use_key.setToolTip(_KEY_TIP)
        self.key_file = QLineEdit(tab.preferences.get("share/key", "") or str(data_folder() / "key.json"))
        self.key_file.setAccessibleName("Key file")
        self.key_file.setToolTip(_KEY_TIP)
        self._choose_key = push_button("C&hoose…", self._browse_for_key)
        buttons, self.write = dialog_buttons(self, "&Write")
        self._lay_out(buttons)
        self._connect_signals()
        self.use_key.setChecked(True)
        self.resize(QSize(1040, 700).boundedTo(self.screen().availableSize() - QSize(40, 80)))

    def review(self, sources: Sequence[Source], approved: Callable[[Approval], object]) -> None:
        """Show the sources, and call `approved` if the user chooses to write."""
        self._boxes.clear()
        self._approved = approved
        self.files.clear()
        self._sources = list(sources)
        # Scanners give every patient's files the same few names.
        self.files.addItems([f"{it.path.parent.name}/{it.name}" if it.path else it.name for it in sources])
        self.every_file.setChecked(False)
        for widget in (self.files, self.every_file):
            widget.setVisible(len(sources) > 1)
        self.write.setText("&Write" if len(sources) == 1 else f"&Write {len(sources):,} Files")
        self.files.setCurrentRow(0)
        self.open()

    def _lay_out(self, buttons: QWidget) -> None:
        caution = note()
        caution.setText(NOT_GUARANTEED)
        set_tone(caution, "warning")
        tools = QHBoxLayout()
        for tool in (self.view.add_button, self.view.remove_button, self.every_file):
            tools.addWidget(tool)
        tools.addStretch()
        tools.addWidget(self.show_removed)
        picture = QVBoxLayout()
        picture.addWidget(self.view, 1)
        picture.addWidget(self._frame_row)
        picture.addWidget(self.hint)
        middle = QHBoxLayout()
        middle.addWidget(self.files)
        middle.addLayout(picture, 1)
        key = QWidget()
        fill_row(key, self.use_key, self.key_file, self._choose_key, growing=self.key_file)
        layout = QVBoxLayout(self)
        layout.addLayout(middle, 1)
        layout.addLayout(tools)
        for widget in (key, caution, CompileNotice(), buttons):
            layout.addWidget(widget)

    def _connect_signals(self) -> None:
        self.files.currentRowChanged.connect(self._change_source)
        self.frame.valueChanged.connect(self._request_preview)
        self.show_removed.toggled.connect(self._show_preview)
        self.view.added.connect(self._add)
        self.view.replaced.connect(self._replace)
        self.use_key.toggled.connect(self._refresh)
        self.key_file.textChanged.connect(self._refresh)
        self._runner.produced.connect(self._take)
        self._runner.progressed.connect(self._show_progress)
        self._runner.failed.connect(lambda error: self._show_message(explain(error, window=True)))
        self.finished.connect(self._finish)

    @property
    def _source(self) -> Source | None:
        row = self.files.currentRow()
        return self._sources[row] if row in range(len(self._sources)) else None

    def _change_source(self) -> None:
        self._show_message("Looking for text…")
        self._runner.cancel()
        self.frame.setValue(0)
        self._request_preview()

    def _request_preview(self) -> None:
        if source := self._source:
            index = self.frame.value()
            blanking = self.preview.blanking if self.preview else None
            self._runner.request(lambda task, _: make_preview(source, index, blanking, task.progress))

    def _show_progress(self, done: int, total: int) -> None:
        if self.preview is None and self._runner.busy:
            self.view.show_message(f"Looking for text… {done / total:.0%}")

    def _show_message(self, text: str) -> None:
        self.preview = None
        self.view.show_message(text)
        self.hint.setText(" ")
        self._show_boxes()
        self._refresh()

    def _take(self, outcome: Preview | Refusal) -> None:
        if outcome.source is not self._source:
            return
        if isinstance(outcome, Refusal):
            self.files.currentItem().setForeground(_REFUSED)
            self._show_message(f"{outcome.source.name} will not be written: {outcome.cause}")
            return
        self.preview = outcome
        self.frame.setMaximum(outcome.frames - 1)
        widest = self.fontMetrics().horizontalAdvance(f"Frame {outcome.frames} of {outcome.frames}")
        self.frame_number.setMinimumWidth(widest)
        self.frame_number.setText(f"Frame {self.frame.value() + 1} of {outcome.frames}")
        self.hint.setText(" ".join([*outcome.blanking.notices, HINT]))
        set_tone(self.hint, "warning" if outcome.blanking.notices else "plain")
        self._show_preview()
        self._refresh()

    def _show_preview(self) -> None:
        if preview := self.preview:
            removed = self.show_removed.isChecked()
            pixels = preview.tinted if removed else preview.result
            self.view.show_picture(pixels, preview.aspect, see_through=removed)

    def _owners(self) -> list[Path | None]:
        """Return the keys of `_boxes` that apply to the source that is shown."""
        return list(dict.fromkeys([None, self._source.path if self._source else None]))

    def _show_boxes(self, selected: int | None = None) -> None:
        self.view.show_boxes([box for owner in self._owners() for box in self._boxes[owner]], selected)

    def _add(self, box: Box) -> None:
        owner = self._owners()[0 if self.every_file.isChecked() else -1]
        self._boxes[owner].append(box)
        before = 0 if owner is None else len(self._boxes[None])
        self._show_boxes(before + len(self._boxes[owner]) - 1)

    def _replace(self, index: int, box: Box | None) -> None:
        places = [(owner, place) for owner in self._owners() for place in range(len(self._boxes[owner]))]
        owner, place = places[index]
        self._boxes[owner][place : place + 1] = [box] if box else []
        self._show_boxes(index if box else None)

    def _refresh(self) -> None:
        shown = self.preview is not None
        keyed = self.use_key.isChecked()
        self._frame_row.setVisible(self.preview is not None and self.preview.frames > 1)
        self.key_file.setEnabled(keyed)
        self._choose_key.setEnabled(keyed)
        has_key = not keyed or bool(self.key_file.text().strip())
        self.write.setEnabled(has_key and (shown or len(self._sources) > 1))

    def _browse_for_key(self) -> None:
        def use(path: Path) -> None:
            self.key_file.setText(str(path))

        folder = Path(self.key_file.text()).parent
        self._tab.files.choose_input("Key file", use, ["Keys (*.json)"], folder=folder, parent=self)

    def _finish(self, accepted: int) -> None:
        approved = self._approved
        key_file = self.key_file.text().strip() if self.use_key.isChecked() else ""
        boxes = {owner: tuple(boxes) for owner, boxes in self._boxes.items() if boxes}
        self._approved = None  # Like the sources, it may keep a stream's frames alive.
        self._sources = []
        self._runner.cancel()
        self._show_message("")
        if accepted and approved:
            if key_file:
                self._tab.preferences.set("share/key", key_file)
            approved(Approval(boxes, Path(key_file) if key_file else None))
