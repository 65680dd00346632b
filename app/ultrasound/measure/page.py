"""The Measure page of the side panel."""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QScrollArea,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from echolume.app.theme import set_tone, styled
from echolume.app.ultrasound.measure import drawing, formatting
from echolume.app.ultrasound.measure.layer import MeasureLayer
from echolume.app.ultrasound.measure.readout import Readout
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.app.ultrasound.measure.tools import TOOL_HELP
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.focus import focus_by_tab, ignore_wheel_unless_focused
from echolume.app.widgets.layout import fill_column, fill_row, note
from echolume.measure import Annotation, Area

_NAME, _VALUE, _FRAME = range(3)
_MIN_ROWS, _MAX_ROWS = 3, 5
_LONGEST_NAME = 200
_TOOL_COLUMNS = 5
_IDLE_HINT = "Pick a tool and draw on the image, or select a measurement."
_STYLE = """
QLabel[tone="uncertain"] { color: #ff9d6b; }
#tool { padding: 3px 0; font-size: 11px; }
#occasional { background: #2a313a; }
#occasional:hover { background: #353e49; }
"""


class MeasurementList(QTreeWidget):
    """The list of a clip's measurements."""

    frame_requested = Signal()

    def __init__(self, store: MeasurementStore) -> None:
        super().__init__()
        self._store = store
        self._filling = False
        self.setHeaderLabels(["Name", "Value", "Frame"])
        self.setRootIsDecorated(False)
        self.setAccessibleName("Measurements")
        self.setToolTip("Double-click a name to change it, or a frame to go there")
        self.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        focus_by_tab(self)
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionsMovable(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        self.itemSelectionChanged.connect(self._select)
        self.itemChanged.connect(self._rename)
        self.doubleClicked.connect(self._activate)

    def refresh(self) -> None:
        worksheet = self._store.worksheet
        selected = self._store.selected
        rows = list(zip(worksheet.measurements, worksheet.sizes, strict=True)) if worksheet else []
        self._filling = True
        while self.topLevelItemCount() > len(rows):
            self.takeTopLevelItem(len(rows))
        for index, (measurement, size) in enumerate(rows):
            if (item := self.topLevelItem(index)) is None:
                item = QTreeWidgetItem(self)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)  # Slow: it lays out every row.
            frame = "live" if measurement.frame is None else measurement.frame + 1
            for column, text in enumerate((measurement.name, formatting.listed(measurement, size), frame)):
                item.setText(column, str(text))
            item.setForeground(_NAME, drawing.colour_of(measurement))
            item.setToolTip(_VALUE, formatting.scale(size))
        self.setCurrentIndex(QModelIndex() if selected is None else self.model().index(selected, _NAME))
        if selected is None:
            self.clearSelection()
        self._filling = False
        row = max(self.sizeHintForRow(0), self.fontMetrics().height() + 4)
        shown = min(max(len(rows), _MIN_ROWS), _MAX_ROWS)
        self.setFixedHeight(self.header().sizeHint().height() + shown * row + 2 * self.frameWidth())

    def start_renaming(self) -> None:
        if item := self.currentItem():
            self.editItem(item, _NAME)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier or event.key() == Qt.Key.Key_Period:
            event.ignore()  # These go on to nudge the shape.
        else:
            super().keyPressEvent(event)

    def _select(self) -> None:
        if not self._filling:
            self._store.select(next((index.row() for index in self.selectedIndexes()), None))

    def _rename(self, item: QTreeWidgetItem) -> None:
        if self._filling:
            return
        index = self.indexOfTopLevelItem(item)
        name = " ".join(item.text(_NAME).split())[:_LONGEST_NAME]
        if name and name != self._store.measurements[index].name:
            self._store.change("Rename", index, name=name)
        else:
            self.refresh()

    def _activate(self, index: QModelIndex) -> None:
        if index.column() == _NAME:
            self.start_renaming()
        else:
            self.frame_requested.emit()


class MeasurePage(QScrollArea):
    visibility_changed = Signal()

    def __init__(
        self,
        store: MeasurementStore,
        layer: MeasureLayer,
        tools: Iterable[QAction],
        edits: list[QAction],
        occasional: Iterable[QAction],
    ) -> None:
        """Lay the page out. The last of `edits` is aligned to the right. `occasional` hide if disabled."""
        super().__init__(widgetResizable=True)
        self._store = store
        self._layer = layer
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.measurement_list = MeasurementList(store)
        self.readout = Readout()
        self.details = styled(note(), "")
        self.scale = note()
        self.background = focus_by_tab(QComboBox())
        self.background.setAccessibleName("Background")
        self.background.setToolTip("The region that CNR and gCNR compare the selected one with")
        self.background.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.background.activated.connect(self._choose_background)
        ignore_wheel_unless_focused(self.background)

        tool_row = QGridLayout()
        for index, action in enumerate(tools):
            button = styled(action_button(action), "tool")
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.setIconSize(QSize(20, 20))
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            tool_row.addWidget(button, *divmod(index, _TOOL_COLUMNS))
            tool_row.setColumnStretch(index % _TOOL_COLUMNS, 1)
        edit_row = QHBoxLayout()
        for action in edits:
            edit_row.addWidget(action_button(action))
        edit_row.insertStretch(len(edits) - 1)
        self._occasional = {action: action_button(action) for action in occasional}
        occasional_row = QHBoxLayout()
        for button in self._occasional.values():
            occasional_row.addWidget(styled(button, "occasional"))
        occasional_row.addStretch()
        for row in (tool_row, edit_row):
            row.setSpacing(0)
        label = styled(QLabel("Background"), "quiet")
        label.setBuddy(self.background)
        self._background_row = QWidget()
        fill_row(self._background_row, label, self.background, spacing=5, growing=self.background)

        content = styled(QFrame(), "panel")
        content.setStyleSheet(_STYLE)
        layout = fill_column(content, spacing=5)
        layout.setContentsMargins(12, 8, 12, 6)
        layout.addLayout(tool_row)
        layout.addWidget(self.measurement_list)
        layout.addLayout(edit_row)
        layout.addWidget(self.details)
        layout.addWidget(self.scale)
        layout.addLayout(occasional_row)
        layout.addWidget(self._background_row)
        layout.addWidget(self.readout, 100)
        layout.addStretch(1)
        self.setWidget(content)

    def sizeHint(self) -> QSize:
        """Ask for the least size, so that the other pages decide the panel's width."""
        return self.minimumSizeHint()

    def refresh(self) -> None:
        worksheet = self._store.worksheet
        selected = self._store.selected
        current = self._store.current
        self.measurement_list.refresh()
        size = worksheet.sizes[selected] if worksheet and selected is not None else None
        self.readout.prepare(worksheet, current, size)
        if tool := self._layer.drawer.tool:
            self.details.setText(f"{TOOL_HELP[tool].hint} Arrows and Enter draw too, and Esc cancels.")
        else:
            self.details.setText(formatting.details(current, size) if current and size else _IDLE_HINT)
        measures = current is not None and not isinstance(current.shape, Annotation)
        self.scale.setText(formatting.scale(size) if size and measures else "")
        self.scale.setVisible(bool(self.scale.text()))
        set_tone(self.scale, "uncertain" if size and formatting.is_in_doubt(size) else "plain")
        for action, button in self._occasional.items():
            button.setVisible(action.isEnabled())
        self.background.clear()
        self.background.addItem("None")
        for index, each in enumerate(self._store.measurements):
            if isinstance(each.shape, Area):
                self.background.addItem(each.name, index)
                if each.background:
                    self.background.setCurrentIndex(self.background.count() - 1)
        self._background_row.setVisible(current is not None and isinstance(current.shape, Area))

    def _choose_background(self) -> None:
        chosen = self.background.currentData()
        self._store.discard_preview()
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
