"""The Segment page of the side panel."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from echolume.app.theme import styled
from echolume.app.volume.segments.model import Masking, SegmentModel
from echolume.app.volume.segments.readout import Readout
from echolume.app.volume.segments.segment_list import SegmentList
from echolume.app.volume.segments.tools.base import Tool, choice_control
from echolume.app.widgets.actions import action_button
from echolume.app.widgets.layout import column, even_row, fill_row, heading, note, row
from echolume.app.widgets.panels import Page
from echolume.app.widgets.settings_form import SwitchControl
from echolume.parameters import Switch

_IDLE_HINT = "Start with Seed, or with Threshold for bone. The other tools correct the result."
_STYLE = "#tool { padding: 3px 0; font-size: 11px; } #small { padding: 3px 1px; }"


class SegmentPage(Page):
    """The tools come first, so that they stay in place whatever the number of segments."""

    def __init__(
        self,
        model: SegmentModel,
        segment_list: SegmentList,
        readout: Readout,
        tools: Mapping[Tool, QAction],
        edits: Sequence[QAction],
        history: Sequence[QAction],
    ) -> None:
        super().__init__()
        self._model = model
        self._tools = tools
        self.segment_list = segment_list
        self.readout = readout
        self.hint = note()
        self.masking = choice_control(
            "Render",
            "What the ticked segments do to the volume in the 3D view.",
            none="Everything",
            inside="Segments only",
            outside="All but them",
        )
        self.volume_shown = SwitchControl(
            Switch(label="Show the volume in 3D", help="Without it, the 3D view shows only the surfaces.")
        )
        self._files = column()
        options = column(*(tool.options for tool in tools))
        title = row(heading("SEGMENTS"), *map(_small_button, history))
        self.setStyleSheet(_STYLE)
        self.fill(
            [
                [_tool_row(list(tools.values())), self.hint, options],
                [column(title, segment_list, even_row(*map(_small_button, edits)), spacing=2), readout],
                [self.masking, self.volume_shown],
                [self._files],
            ],
            growing=(),
        )
        self.masking.changed.connect(lambda choice: model.change(masking=Masking(choice)))
        self.volume_shown.changed.connect(lambda shown: model.change(volume_shown=shown))
        model.changed.connect(self._refresh)
        self._refresh()
        self.show_tool(None)

    def show_tool(self, chosen: Tool | None) -> None:
        self.hint.setText(chosen.hint if chosen else _IDLE_HINT)
        for tool in self._tools:
            tool.options.setVisible(tool is chosen)

    def add_file_actions(self, actions: Sequence[QAction]) -> None:
        buttons = map(_small_button, actions)
        if layout := self._files.layout():
            layout.addWidget(heading("SAVE AND OPEN"))
            layout.addWidget(even_row(*buttons))

    def _refresh(self) -> None:
        self.masking.set_value(self._model.masking.value)
        self.volume_shown.set_value(self._model.volume_shown)
        for part in (self.readout, self.masking, self.volume_shown):
            part.setVisible(bool(self._model.segments))


def _small_button(action: QAction) -> QToolButton:
    button = styled(action_button(action), "small")
    if action.icon().isNull():
        button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    return button


def _tool_row(actions: Sequence[QAction]) -> QWidget:
    """Each button is as wide as its name needs, because equal ones would not fit."""
    tools = QWidget()
    layout = fill_row(tools, spacing=0)
    for action in actions:
        button = styled(action_button(action), "tool")
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        button.setIconSize(QSize(20, 20))
        button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        layout.addWidget(button, button.fontMetrics().horizontalAdvance(action.iconText()) + 10)
    return tools
