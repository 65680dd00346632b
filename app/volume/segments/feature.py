"""The Segment page and the Segments menu, and the choice of tool."""

import functools
from collections.abc import Sequence

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from echolume.app.theme import icon
from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.segments.editor import Editor
from echolume.app.volume.segments.model import Masking, SegmentModel
from echolume.app.volume.segments.overlay import SegmentLayer
from echolume.app.volume.segments.page import SegmentPage
from echolume.app.volume.segments.readout import Readout
from echolume.app.volume.segments.segment_list import SegmentList
from echolume.app.volume.segments.tools.base import Tool
from echolume.app.volume.segments.tools.brush import BrushTool, EraseTool
from echolume.app.volume.segments.tools.islands import IslandsTool
from echolume.app.volume.segments.tools.scissors import ScissorsTool
from echolume.app.volume.segments.tools.seed import SeedTool
from echolume.app.volume.segments.tools.threshold import ThresholdTool
from echolume.app.widgets.actions import fill_menu, make_action
from echolume.app.widgets.zoom import ARROWS


class Segmenting(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.model = SegmentModel(self, workspace.history)
        self.editor = Editor(workspace, self.model)
        self.seed = SeedTool(self.editor)
        self.threshold = ThresholdTool(self.editor)
        self.brush = BrushTool(self.editor)
        self.erase = EraseTool(self.editor)
        self.scissors = ScissorsTool(self.editor)
        self.islands = IslandsTool(self.editor)
        tools = (self.seed, self.threshold, self.brush, self.erase, self.scissors, self.islands)
        self.tools: dict[Tool, QAction] = {tool: self._make_tool_action(tool) for tool in tools}
        self._active: Tool | None = None
        segment_list = SegmentList(self.model)
        action = functools.partial(make_action, self.tab)
        self.add = action("&New Segment", self._add, "Shift+N")
        self.rename = action("Rena&me the Segment", self._rename)
        self.recolour = action("Co&lour the Segment…", segment_list.choose_colour)
        self.delete = action("&Delete the Segment", self.editor.delete)
        self.hide = action("Show or &Hide the Segment", self._toggle_hidden, "Shift+H")
        edits = (self.add, self.rename, self.recolour, self.delete)
        for edit, short in zip(edits, ("New", "Rename", "Colour", "Delete"), strict=True):
            edit.setIconText(short)
        segment_list.addActions([self.rename, self.recolour, self.delete])
        segment_list.delete_requested.connect(self.delete.trigger)
        self._moves = [
            action(f"Crosshair &{key.name[4:]}", functools.partial(self._move, *way), f"Ctrl+{key.name[4:]}")
            for key, way in ARROWS.items()
        ]
        history = (workspace.history.undo_action, workspace.history.redo_action)
        self.page = SegmentPage(self.model, segment_list, Readout(self.editor), self.tools, edits, history)
        workspace.pages.addTab(self.page, "Segment")
        self.slices.layers.append(SegmentLayer(self.model, self.slices))
        self.slices.tool_changed.connect(self._follow_tool)
        self.session.followed.connect(self._drop_segments)
        self.model.voxels_changed.connect(self.slices.changed)
        self.model.changed.connect(self.slices.changed)
        self.model.changed.connect(self._refresh)
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        moves = QMenu("Mo&ve the Crosshair", menu)
        moves.addActions(self._moves)
        edits = (self.add, self.rename, self.recolour, self.hide, self.delete)
        fill_menu(menu, [*self.tools.values(), moves.menuAction()], edits)

    def add_file_actions(self, actions: Sequence[QAction]) -> None:
        self.page.add_file_actions(actions)

    def leave_volume(self) -> None:
        self.editor.cancel()
        self.scissors.clear()

    def show_volume(self, same_grid: bool) -> None:
        assert self.session.volume is not None
        self.model.set_header(self.session.volume.header)
        if not same_grid:
            if self._active is not None:
                self.slices.set_tool(None)
            self.model.replace(None)
            self.model.change(masking=Masking.NONE, volume_shown=True)
            for tool in self.tools:
                tool.show_volume()

    def _make_tool_action(self, tool: Tool) -> QAction:
        action = make_action(self.tab, tool.text, lambda: self._toggle_tool(tool), tool.key, tip=tool.tip)
        action.setIcon(icon(tool.icon))
        action.setIconVisibleInMenu(False)
        action.setCheckable(True)
        action.setAutoRepeat(False)
        return action

    def _toggle_tool(self, tool: Tool) -> None:
        self.slices.set_tool(None if tool is self._active else tool)
        if self._active is not None:
            self._show_page()
            if not self.workspace.views.isAncestorOf(self.tab.focusWidget()):
                self.workspace.views.setFocus()  # Enter and Esc then go to the tool.

    def _follow_tool(self) -> None:
        chosen = self.slices.tool if isinstance(self.slices.tool, Tool) else None
        if self._active is not None:
            self.slices.layers.remove(self._active)
            self._active.set_active(False)
        self._active = chosen
        if chosen is not None:
            self.slices.layers.append(chosen)
            chosen.set_active(True)
        for tool, action in self.tools.items():
            action.setChecked(tool is chosen)
        self.page.show_tool(chosen)

    def _drop_segments(self) -> None:
        """A sweep that is being built changes its grid, which opened segments would no longer fit."""
        if self.model.segments:
            self.model.replace(None)
            self.editor.notify("The volume is still growing. Open the segments again once it has stopped.")

    def _show_page(self) -> None:
        self.workspace.pages.setCurrentWidget(self.page)

    def _add(self) -> None:
        self._show_page()
        self.model.add()

    def _rename(self) -> None:
        self._show_page()
        self.page.segment_list.start_renaming()

    def _toggle_hidden(self) -> None:
        self.model.change(hidden=self.model.hidden ^ {self.model.current})

    def _move(self, right: int, down: int) -> None:
        """Move the crosshair by a voxel within the active slice, as near to this way as its grid allows."""
        plane = self.workspace.grid.active.plane
        steps = plane.transform[:2, :2]
        along_columns, along_rows = (right, down) @ steps / np.linalg.norm(steps, axis=0)
        rows, columns = plane.own_axes
        axis, along = (rows, along_rows) if abs(along_rows) > abs(along_columns) else (columns, along_columns)
        voxel = list(self.slices.cursor)
        voxel[axis] += 1 if along > 0 else -1
        self.slices.set_cursor(voxel)

    def _refresh(self) -> None:
        has_volume = self.session.volume is not None
        for action in (*self.tools.values(), *self._moves):
            action.setEnabled(has_volume)
        self.add.setEnabled(has_volume and bool(self.model.free_labels))
        for action in (self.rename, self.recolour, self.delete, self.hide):
            action.setEnabled(bool(self.model.current))
