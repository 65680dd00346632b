"""Distances and angles on the slices."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu

from echolume.app.theme import icon
from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.measure.layer import MeasureLayer
from echolume.app.volume.measure.model import MeasurementModel
from echolume.app.volume.measure.page import MeasurePage
from echolume.app.volume.measure.tools import DrawingTool, PointHandles
from echolume.app.volume.saving import file_stem
from echolume.app.widgets.actions import fill_menu, make_action, make_switch
from echolume.formats.file_errors import counted
from echolume.volume_view.measurements import write_measurements

_IDLE_HINT = "Pick a tool and draw on a slice. Drag a point to move it."
_HINTS = {
    "Distance": "Drag from end to end, or click both ends. They may be in different slices.",
    "Angle": "Click the end of one arm, the corner, and the end of the other.",
}
_KEYS_HINT = "Enter clicks at the crosshair, and Esc cancels."


class Measuring(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.model = MeasurementModel(self, workspace.history)
        self.layer = MeasureLayer(self.model, self.slices)
        self._tools = {
            kind: DrawingTool(self.model, self.slices, kind, count)
            for kind, count in (("Distance", 2), ("Angle", 3))
        }
        self._make_actions()
        history = workspace.history
        edits = (history.undo_action, history.redo_action, self.delete)
        self.page = MeasurePage(self.model, list(self.tool_actions.values()), edits, self.export)
        self.page.measurement_list.addActions([self.rename, self.delete])
        self.page.measurement_list.chosen.connect(self._go_to)
        workspace.pages.addTab(self.page, "Measure")
        workspace.views.addActions([self.rename, self.delete])
        self.slices.layers.append(self.layer)
        workspace.view.layers.append(self.layer)
        self.slices.handles.insert(0, PointHandles(self.model, self.slices, self.layer))
        self.model.shown_changed.connect(self._refresh)
        self.slices.tool_changed.connect(self._follow_tool)
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        edits = [self.select_next, self.rename, self.delete, self.delete_all]
        fill_menu(menu, self.tool_actions.values(), edits, [self.show], [self.export])

    def show_volume(self, same_grid: bool) -> None:
        if self.slices.tool in self._tools.values():
            self.slices.set_tool(None)
        self.model.replace(self.model.measurements if same_grid else ())

    def _make_actions(self) -> None:
        action = functools.partial(make_action, self.tab)
        self.tool_actions = {}
        for kind, tip in (("Distance", "Measure a length"), ("Angle", "Measure an angle")):
            tool_action = action(f"&{kind}", functools.partial(self._toggle, kind), kind[0], tip=tip)
            tool_action.setCheckable(True)
            tool_action.setAutoRepeat(False)
            tool_action.setIcon(icon(kind.lower()))
            tool_action.setIconVisibleInMenu(False)
            self.tool_actions[kind] = tool_action
        self.select_next = action("Select &Next", self._select_next, "N")
        self.rename = action("Rena&me", self._rename, "F2")
        self.delete = action("De&lete", self._delete, "Delete", tip="Delete the selected measurement")
        self.delete.setIcon(icon("delete"))
        self.delete.setIconVisibleInMenu(False)
        for each in (self.rename, self.delete):  # The list of segments has these keys too.
            each.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        self.delete_all = action("Dele&te All", lambda: self.model.edit("Delete All", (), None))
        self.show = make_switch(self.tab, "&Show Measurements", self._set_shown, "L", on=True)
        self.export = action("E&xport as CSV…", self._export, "Ctrl+E", tip="Write the table as CSV")
        self.export.setIconText("Export CSV…")

    def _toggle(self, kind: str) -> None:
        tool = self._tools[kind]
        self.slices.set_tool(None if self.slices.tool is tool else tool)
        if self.slices.tool is tool:
            self.show.setChecked(True)
            self._set_shown(True)
            self.workspace.pages.setCurrentWidget(self.page)
            self.tab.setFocus()

    def _follow_tool(self) -> None:
        for tool in self._tools.values():
            tool.cancel()

    def _set_shown(self, shown: bool) -> None:
        self.layer.shown = shown
        self._refresh()

    def _go_to(self, index: int) -> None:
        self.model.select(index)
        self.slices.set_cursor(self.model.measurements[index].points[0])

    def _select_next(self) -> None:
        selected = self.model.selected
        self._go_to(0 if selected is None else (selected + 1) % len(self.model.measurements))

    def _rename(self) -> None:
        self.workspace.pages.setCurrentWidget(self.page)
        self.page.measurement_list.start_renaming()

    def _delete(self) -> None:
        if self.model.selected is not None:
            self.model.edit("Delete", self.model.with_one(self.model.selected), None)

    def _export(self) -> None:
        assert self.session.volume is not None
        header = self.session.volume.header
        measurements = self.model.measurements
        self.tab.saver.save(
            "Export the measurements",
            f"{file_stem(header)}_measurements.csv",
            lambda path, _: write_measurements(path, header, measurements),
            inputs=header.files,
            contents=counted(len(measurements), "measurement"),
        )

    def _refresh(self) -> None:
        volume = self.session.volume
        self.page.hint.setText(_IDLE_HINT)
        for kind, tool_action in self.tool_actions.items():
            tool_action.setEnabled(volume is not None)
            tool_action.setChecked(self.slices.tool is self._tools[kind])
            if tool_action.isChecked():
                self.page.hint.setText(f"{_HINTS[kind]} {_KEYS_HINT}")
        for each in (self.rename, self.delete):
            each.setEnabled(self.model.selected is not None)
        for each in (self.select_next, self.delete_all, self.export):
            each.setEnabled(bool(self.model.measurements))
        if volume is not None:
            self.page.measurement_list.refresh(volume.header)
            for view in self.workspace.grid.slices:
                view.update()
            self.workspace.view.update()
