"""The Volume tab's commands, which its menus, buttons and shortcuts share."""

import functools

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from echolume.app.theme import icon
from echolume.app.volume.comparison import Comparison
from echolume.app.volume.raycast.commands import ViewCommands
from echolume.app.volume.session import Session
from echolume.app.volume.slices.model import SliceModel
from echolume.app.volume.stage import Arrangement, Stage
from echolume.app.widgets.actions import fill_menu, make_action, make_exclusive, make_switch
from echolume.app.widgets.zoom import ZoomCommands

_COMPARISONS = {
    Comparison.SMOOTHED: ("S&moothed", "The smoothed volume; hold O for the original"),
    Comparison.ORIGINAL: ("&Original", "The volume as it came"),
    Comparison.SIDE_BY_SIDE: ("Side &by Side", "The original beside the smoothed volume"),
    Comparison.SPLIT: ("&Split", "Original on the left, smoothed on the right; drag the line"),
    Comparison.DIFFERENCE: ("&Difference", "What smoothing removes, in the slices; mid-grey is no change"),
}
_ARRANGEMENTS = {
    Arrangement.ALL: ("3D &and Slices", "F5"),
    Arrangement.SOLID: ("&3D", "F6"),
    Arrangement.SLICES: ("S&lices", "F7"),
}
_PAGE = 10


class Commands:
    def __init__(
        self, owner: QWidget, session: Session, slices: SliceModel, stage: Stage, panel: QWidget
    ) -> None:
        self._session, self._slices, self._stage = session, slices, stage
        action, switch = functools.partial(make_action, owner), functools.partial(make_switch, owner)
        self.solid = ViewCommands(owner, stage.solid)
        self.comparisons = {
            way: action(text, functools.partial(slices.change, comparison=way), key, tip=tip)
            for key, (way, (text, tip)) in zip("12345", _COMPARISONS.items(), strict=True)
        }
        self.comparisons[Comparison.DIFFERENCE].setShortcuts([QKeySequence("5"), QKeySequence("D")])
        self.arrangements = {
            way: action(text, functools.partial(stage.arrange, way), key)
            for way, (text, key) in _ARRANGEMENTS.items()
        }
        self.arrangements[Arrangement.ALL].setIconText("Both")
        for choices in (list(self.comparisons.values()), list(self.arrangements.values())):
            make_exclusive(owner, choices)
            choices[0].setChecked(True)
        self.controls = switch("&Controls", panel.setVisible, "C", on=True)
        self.crosshair = switch("Cross&hair", lambda on: slices.change(crosshair=on), "H", on=True)
        self.interpolate = switch("&Interpolate When Enlarged", lambda on: slices.change(interpolated=on))
        self.paging = [
            action("&Next Slice", lambda: self._page(1), "Up"),
            action("&Previous Slice", lambda: self._page(-1), "Down"),
            action("Ten Slices &On", lambda: self._page(_PAGE), "PgUp"),
            action("Ten Slices &Back", lambda: self._page(-_PAGE), "PgDown"),
        ]
        for command in self.paging:  # Lists and number boxes need these keys too.
            command.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        self._enlarge = action("&Enlarge the Slice, or Go Back", stage.toggle_enlarged, "F8")
        self.zoom = ZoomCommands(owner, stage.zoom, stage.fit, stage.move_by)
        self.zoom.add_split(stage.shift_split)

        self.run = action("&Run or Pause", session.toggle, "Space")
        self.previous = action("Step &Back", lambda: session.seek(session.step - 1), "Left")
        self.next = action("Step &On", lambda: session.seek(session.step + 1), "Right")
        self.reset = action("Reset to the &Start", session.reset, "Home", "R")
        self.finish = action("Jump to the &End", session.finish, "End")
        self._cancel = action("&Cancel", session.pause, "Esc")
        self._playback = [self.run, self.previous, self.next, self.reset, self.finish]
        for command, name in ((self.previous, "previous"), (self.next, "next"), (self.reset, "undo")):
            command.setIcon(icon(name))
        self.run.setAutoRepeat(False)
        self._run_icons, self._stoppable = (icon("play"), icon("freeze")), True
        session.changed.connect(self._refresh)
        stage.rearranged.connect(lambda: self.arrangements[stage.arrangement].setChecked(True))
        self._refresh()

    def fill_menus(self, view: QMenu, solid: QMenu, slices: QMenu, smoothing: QMenu) -> None:
        self.solid.fill_menu(solid)
        fill_menu(
            view, self.comparisons.values(), self.arrangements.values(), self.zoom.for_menu, [self.controls]
        )
        fill_menu(slices, self.paging, [self._enlarge], [self.crosshair, self.interpolate])
        fill_menu(smoothing, [self.run, self._cancel], self._playback[1:])

    def _page(self, count: int) -> None:
        self._slices.page(self._stage.active.plane, count)

    def _refresh(self) -> None:
        if self._stoppable != self._session.stoppable:
            self._stoppable = not self._stoppable
            self.run.setIcon(self._run_icons[self._stoppable])
        self._cancel.setEnabled(self._session.stoppable)
        for action in (*self._playback, *self.paging, self._enlarge, *self.zoom.all):
            action.setEnabled(self._session.volume is not None)
