"""The Volume tab's commands, which its menus, buttons and shortcuts share."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QWidget

from echolume.app.theme import icon
from echolume.app.volume.raycast.view import ZOOM_STEP, RaycastView
from echolume.app.volume.session import Session
from echolume.app.volume.slices.model import Comparison, SliceModel
from echolume.app.volume.view_grid import Arrangement, ViewGrid
from echolume.app.widgets.actions import fill_menu, make_action, make_exclusive, make_switch
from echolume.app.widgets.zoom import ZoomCommands
from echolume.volume_view.appearance import MODES

GESTURES = (
    ("Drag in 3D", "Orbit, or move the split"),
    ("Shift+drag in 3D", "Pan; so does the middle button"),
    ("Ctrl+drag in 3D", "Roll"),
    ("Wheel in 3D", "Zoom; so does a right drag"),
    ("Double-click in 3D", "Move the slices to that point"),
    ("Arrows in 3D", "Orbit, once Tab has reached it"),
)
# The key, the view's name on a patient, on a sweep, and on any other volume.
_VIEWS = {
    "anterior": ("Shift+A", "&Anterior", "&Front", "From +Y"),
    "posterior": ("Shift+P", "&Posterior", "&Back", "From −Y"),
    "left": ("Shift+L", "&Left", "&Right Side", "From −X"),
    "right": ("Shift+R", "&Right", "&Left Side", "From +X"),
    "superior": ("Shift+S", "&Superior", "&Skin", "From +Z"),
    "inferior": ("Shift+I", "&Inferior", "&Depth", "From −Z"),
}
_COMPARISONS = {
    Comparison.SMOOTHED: ("S&moothed", "The smoothed volume; hold O for the original"),
    Comparison.ORIGINAL: ("&Original", "The volume before smoothing"),
    Comparison.SIDE_BY_SIDE: ("Side &by Side", "The original beside the smoothed volume"),
    Comparison.SPLIT: ("&Split", "Original on the left, smoothed on the right; drag the line"),
    Comparison.DIFFERENCE: ("&Difference", "What smoothing removes, in the slices; mid-grey is no change"),
}
_DESPECKLED_COMPARISONS = {
    Comparison.SMOOTHED: (
        "Desp&eckled",
        "From the despeckled frames, with any smoothing; hold O for the original",
    ),
    Comparison.ORIGINAL: ("&Original", "The volume from the frames as they came"),
    Comparison.SIDE_BY_SIDE: ("Side &by Side", "The original beside the despeckled volume"),
    Comparison.SPLIT: ("&Split", "Original on the left, despeckled on the right; drag the line"),
    Comparison.DIFFERENCE: ("&Difference", "What has been removed, in the slices; mid-grey is no change"),
}
_ARRANGEMENTS = {
    Arrangement.ALL: ("3D &and Slices", "F5"),
    Arrangement.ONLY_3D: ("&3D", "F6"),
    Arrangement.SLICES: ("S&lices", "F7"),
}
_PAGE = 10


class ViewCommands:
    """The actions of the 3D menu."""

    def __init__(self, owner: QWidget, view: RaycastView) -> None:
        self._view = view
        action = partial(make_action, owner)
        self.modes = {
            mode: action(f"&{label.title()}", partial(view.appearance.change, mode=mode), key)
            for key, (mode, label) in zip("678", MODES.items(), strict=True)
        }
        self.views = {
            name: action(label, partial(self._look_from, name), key)
            for name, (key, label, *_) in _VIEWS.items()
        }
        self.reset = action(
            "Reset 3D &View", view.reset_camera, "Shift+V", tip="Go back to the first 3D view"
        )
        self.zoom_in = action("Zoom 3D I&n", lambda: view.zoom_by(ZOOM_STEP), "Ctrl++", "Ctrl+=")
        self.zoom_out = action("Zoom 3D &Out", lambda: view.zoom_by(1 / ZOOM_STEP), "Ctrl+-")
        self.perspective = make_switch(owner, "&Perspective", lambda on: view.camera.change(perspective=on))
        self.perspective.setToolTip("Nearer things look larger; without it, sizes can be compared")
        make_exclusive(owner, self.modes.values())
        self._view_menu = QMenu("&Look From", owner)
        self._view_menu.addActions(list(self.views.values()))
        self.look_from = action("Look From", self._show_view_menu, tip="Turn the volume to a standard view")
        for signal in (view.volume_changed, view.appearance.changed, view.camera.changed):
            signal.connect(lambda *_: self._refresh())
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        others = [self._view_menu.menuAction(), self.zoom_in, self.zoom_out, self.reset, self.perspective]
        fill_menu(menu, self.modes.values(), others)

    def _look_from(self, name: str) -> None:
        axes = self._view.summary.header.probe_axes if self._view.summary else None
        self._view.move_camera(self._view.camera.settings.seen_from(name, axes))

    def _show_view_menu(self) -> None:
        """Open the list of views under the button."""
        for button in self.look_from.associatedObjects():
            if isinstance(button, QWidget) and button.isVisible():
                self._view_menu.popup(button.mapToGlobal(button.rect().bottomLeft()))

    def _refresh(self) -> None:
        summary = self._view.summary
        others = (self.zoom_in, self.zoom_out, self.perspective, self.look_from, self.reset)
        for action in (*self.modes.values(), *self.views.values(), *others):
            action.setEnabled(summary is not None)
        self.perspective.setChecked(self._view.camera.settings.perspective)
        if summary is not None:
            self.modes[self._view.appearance.settings.mode].setChecked(True)
            is_sweep = summary.header.probe_axes is not None
            for name, (_, anatomical, of_sweep, plain) in _VIEWS.items():
                other = of_sweep if is_sweep else plain
                self.views[name].setText(anatomical if summary.header.oriented else other)


class Commands:
    """All the tab's actions."""

    def __init__(
        self, owner: QWidget, session: Session, slices: SliceModel, grid: ViewGrid, panel: QWidget
    ) -> None:
        self._session = session
        self._slices = slices
        self._grid = grid
        action = partial(make_action, owner)
        switch = partial(make_switch, owner)
        self.commands_3d = ViewCommands(owner, grid.view_3d)
        self.comparisons = {
            choice: action(text, partial(slices.change, comparison=choice), key, tip=tip)
            for key, (choice, (text, tip)) in zip("12345", _COMPARISONS.items(), strict=True)
        }
        self.arrangements = {
            choice: action(text, partial(grid.arrange, choice), key)
            for choice, (text, key) in _ARRANGEMENTS.items()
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
        self._enlarge = action("&Enlarge the Slice, or Go Back", grid.toggle_enlarged, "F8")
        self.zoom = ZoomCommands(owner, grid.zoom, grid.fit, grid.move_by)
        self.zoom.add_split(grid.shift_split)

        self.run = action("&Run or Pause", session.toggle, "Space")
        self.previous = action("Step &Back", lambda: session.seek(session.step - 1), "Left")
        self.next = action("Step &On", lambda: session.seek(session.step + 1), "Right")
        self.reset = action("Reset to the &Start", session.reset, "Home")
        finish = action("Jump to the &End", session.finish, "End")
        self._cancel = action("&Cancel", session.pause, "Esc")
        self._playback = [self.run, self.previous, self.next, self.reset, finish]
        for command, name in ((self.previous, "previous"), (self.next, "next"), (self.reset, "undo")):
            command.setIcon(icon(name))
        self.run.setAutoRepeat(False)
        self._run_icons = {False: icon("play"), True: icon("freeze")}
        self._stoppable = True
        session.changed.connect(self._refresh)
        slices.volume_changed.connect(self._name_comparisons)
        grid.rearranged.connect(lambda: self.arrangements[grid.arrangement].setChecked(True))
        self._refresh()

    def fill_menus(self, view: QMenu, menu_3d: QMenu, slices: QMenu, smoothing: QMenu) -> None:
        self.commands_3d.fill_menu(menu_3d)
        choices = (self.comparisons.values(), self.arrangements.values())
        fill_menu(view, *choices, self.zoom.for_menu, [self.controls])
        fill_menu(slices, self.paging, [self._enlarge], [self.crosshair, self.interpolate])
        fill_menu(smoothing, [self.run, self._cancel], self._playback[1:])

    def _name_comparisons(self) -> None:
        volume = self._slices.volume
        names = _COMPARISONS if volume is None or volume.raw is None else _DESPECKLED_COMPARISONS
        for choice, (text, tip) in names.items():
            action = self.comparisons[choice]
            action.setText(text)
            action.setToolTip(f"{tip} ({action.shortcut().toString()})")

    def _page(self, count: int) -> None:
        self._slices.page(self._grid.active.plane, count)

    def _refresh(self) -> None:
        if self._stoppable != self._session.stoppable:
            self._stoppable = self._session.stoppable
            self.run.setIcon(self._run_icons[self._stoppable])
        self._cancel.setEnabled(self._session.stoppable)
        for action in (*self._playback, *self.paging, self._enlarge, *self.zoom.all):
            action.setEnabled(self._session.volume is not None)
