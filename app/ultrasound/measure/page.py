"""The Measure page of the side panel."""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtWidgets import QComboBox, QFrame, QHBoxLayout, QLabel, QScrollArea, QSizePolicy, QVBoxLayout

from echolume.app.theme import set_tone, styled
from echolume.app.ultrasound.measure import wording
from echolume.app.ultrasound.measure.layer import MeasureLayer
from echolume.app.ultrasound.measure.listing import Listing
from echolume.app.ultrasound.measure.readout import Readout
from echolume.app.ultrasound.measure.sketch import Tool
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import note
from echolume.measure import Area

_HINTS = {
    Tool.DISTANCE: "Drag from end to end, or click both ends.",
    Tool.ELLIPSE: "Drag along one axis, then set the width by its side handles.",
    Tool.POLYGON: "Click each corner, or trace. Enter or a double-click closes it.",
    Tool.CALIBRATE: "Drag along something whose length you know, such as the depth scale.",
    None: "Pick a tool and draw on the image, or select a measurement.",
}
_STYLE = """
QLabel[tone="uncertain"] { color: #ff9d6b; }
#tool { padding: 3px 0; }
"""


class Page(QScrollArea):
    visibility_changed = Signal()

    def __init__(
        self, store: MeasurementStore, layer: MeasureLayer, tools: Iterable[QAction], edits: list[QAction]
    ) -> None:
        """Lay the page out. The last of `edits` is aligned to the right."""
        super().__init__(widgetResizable=True)
        self._store, self._layer = store, layer
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.listing, self.readout = Listing(store), Readout()
        self.details = styled(note(), "")
        self.scale = note()
        self.background = focus_by_tab(QComboBox())
        self.background.setAccessibleName("Background")
        self.background.setToolTip("The region that CNR and gCNR compare the selected one with")
        self.background.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.background.activated.connect(self._choose_background)
        ignore_wheel_unless_focused(self.background)
        self._background_label = styled(QLabel("Background"), "quiet")
        self._background_label.setBuddy(self.background)

        tool_row = QHBoxLayout()
        for action in tools:
            button = styled(action_button(action), "tool")
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.setIconSize(QSize(20, 20))
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            tool_row.addWidget(button, 1)
        edit_row = QHBoxLayout()
        for action in edits:
            edit_row.addWidget(action_button(action))
        edit_row.insertStretch(len(edits) - 1)
        for row in (tool_row, edit_row):
            row.setSpacing(0)
        background_row = QHBoxLayout()
        background_row.addWidget(self._background_label)
        background_row.addWidget(self.background, 1)

        content = styled(QFrame(), "panel")
        content.setStyleSheet(_STYLE)
        layout = QVBoxLayout(content)
        layout.setContentsMargins(12, 8, 12, 6)
        layout.setSpacing(5)
        layout.addLayout(tool_row)
        layout.addWidget(self.listing)
        layout.addLayout(edit_row)
        layout.addWidget(self.details)
        layout.addWidget(self.scale)
        layout.addLayout(background_row)
        layout.addWidget(self.readout, 100)
        layout.addStretch(1)
        self.setWidget(content)

    def sizeHint(self) -> QSize:
        """Ask for the least size, so that the other pages decide the panel's width."""
        return self.minimumSizeHint()

    def refresh(self) -> None:
        sheet, selected, tool = self._store.sheet, self._store.selected, self._layer.sketch.tool
        current = self._store.current
        self.listing.refresh()
        self.readout.prepare(sheet, current)
        size = sheet.sizes[selected] if sheet and selected is not None else None
        if tool:
            self.details.setText(f"{_HINTS[tool]} Arrows and Enter draw too, and Esc cancels.")
        else:
            self.details.setText(wording.details(current, size) if current and size else _HINTS[None])
        self.scale.setVisible(size is not None)
        if size:
            self.scale.setText(wording.scale(size))
            set_tone(self.scale, "uncertain" if size.scale.source in ("hand", "none") else "plain")
        self.background.clear()
        self.background.addItem("None")
        for index, each in enumerate(self._store.measurements):
            if isinstance(each.shape, Area):
                self.background.addItem(each.name, index)
                if each.background:
                    self.background.setCurrentIndex(self.background.count() - 1)
        for part in (self._background_label, self.background):
            part.setVisible(current is not None and isinstance(current.shape, Area))

    def _choose_background(self) -> None:
        chosen = self.background.currentData()
        self._store.withdraw()
        for index, each in enumerate(self._store.measurements):
            if index == chosen and not each.background:
                self._store.change("Background", index, background=True)
            elif chosen is None and each.background:
                self._store.change("Background", index, background=False)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self.visibility_changed.emit()
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self._layer.key(event):
            super().keyPressEvent(event)
