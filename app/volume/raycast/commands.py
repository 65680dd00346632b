"""The 3D view's commands, which its menu, buttons and shortcuts share."""

import functools

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from echolume.app.volume.raycast.view import ZOOM_STEP, RaycastView
from echolume.app.widgets.actions import make_action, make_exclusive
from echolume.volume_view.appearance import MODES

GESTURES = (
    ("Drag in 3D", "Orbit, or move the split"),
    ("Shift+drag in 3D", "Pan; so does the middle button"),
    ("Ctrl+drag in 3D", "Roll"),
    ("Wheel in 3D", "Zoom; so does a right drag"),
    ("Double-click in 3D", "Bring the slices to that place"),
    ("Arrows in 3D", "Orbit, once Tab has reached it"),
)
# The key, the view's name on a patient, and its name on any other volume.
_VIEWS = {
    "anterior": ("A", "&Anterior", "From +Y"),
    "posterior": ("P", "&Posterior", "From −Y"),
    "left": ("L", "&Left", "From −X"),
    "right": ("Shift+L", "&Right", "From +X"),
    "superior": ("S", "&Superior", "From +Z"),
    "inferior": ("I", "&Inferior", "From −Z"),
}
_MODE_KEYS = {"composite": "6", "maximum": "7", "isosurface": "8"}


class ViewCommands:
    def __init__(self, owner: QWidget, view: RaycastView) -> None:
        self._view = view
        action = functools.partial(make_action, owner)
        self.modes = {
            mode: action(f"&{label.title()}", functools.partial(self._set_mode, mode), _MODE_KEYS[mode])
            for mode, label in MODES.items()
        }
        self.views = {
            name: action(label, functools.partial(self._look_from, name), key)
            for name, (key, label, _) in _VIEWS.items()
        }
        self.reset = action("Reset 3D &View", view.reset_camera, "V", tip="Go back to the first 3D view")
        self.zoom_in = action("Zoom 3D I&n", lambda: view.zoom_by(ZOOM_STEP), "Ctrl++", "Ctrl+=")
        self.zoom_out = action("Zoom 3D &Out", lambda: view.zoom_by(1 / ZOOM_STEP), "Ctrl+-")
        self.perspective: QAction = action(
            "&Perspective",
            lambda: view.camera.change(perspective=self.perspective.isChecked()),
            tip="Nearer things look larger; without it, sizes can be compared",
        )
        make_exclusive(owner, self.modes.values())
        self.perspective.setCheckable(True)
        self._view_menu = QMenu("&Look From", owner)
        self._view_menu.addActions(list(self.views.values()))
        self.look_from = action("Look From", self._offer_views, tip="Turn the volume to a standard view")
        for signal in (view.volume_changed, view.appearance.changed, view.camera.changed):
            signal.connect(lambda *_: self._refresh())
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        menu.addActions(list(self.modes.values()))
        menu.addSeparator()
        menu.addMenu(self._view_menu)
        menu.addActions([self.zoom_in, self.zoom_out, self.reset, self.perspective])

    def _set_mode(self, mode: str) -> None:
        self._view.appearance.change(mode=mode)

    def _look_from(self, name: str) -> None:
        self._view.move_camera(self._view.camera.settings.seen_from(name))

    def _offer_views(self) -> None:
        """The list opens under the button."""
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
            for name, (_, anatomical, plain) in _VIEWS.items():
                self.views[name].setText(anatomical if summary.header.oriented else plain)
