"""The Ultrasound tab's commands, which its menus, buttons and shortcuts share."""

import functools
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from echolume.app.theme import icon
from echolume.app.ultrasound.image_view import ImageView, ViewMode
from echolume.app.ultrasound.session import Session
from echolume.app.widgets.actions import fill_menu, make_action, make_exclusive, make_switch
from echolume.app.widgets.zoom import ZoomCommands

GESTURES = (
    ("Hold O", "Show the original"),
    ("Wheel", "Zoom at the pointer"),
    ("Drag", "Pan, or move the split"),
    ("Double-click", "Fit"),
    ("Arrows, Enter", "With a tool: aim, and set a point"),
)
_MODES = {
    ViewMode.FILTERED: ("&Filtered", "The filtered picture; hold O for the original"),
    ViewMode.ORIGINAL: ("&Original", "The picture as it came"),
    ViewMode.SIDE_BY_SIDE: ("Side &by Side", "The original beside the filtered picture"),
    ViewMode.SPLIT: ("&Split", "Original on the left, filtered on the right; drag the line"),
    ViewMode.DIFFERENCE: ("&Difference", "What the filter removes; mid-grey is no change"),
}


class PlaybackCommands:
    """The actions of a playback bar's buttons. Those of a clip that has a `name` have no keys."""

    def __init__(self, owner: QWidget, session: Session, name: str = "") -> None:
        def action(text: str, run: Callable[[], object], key: str) -> QAction:
            return make_action(owner, f"{text} ({name})", run) if name else make_action(owner, text, run, key)

        self._session = session
        self._icons = {False: icon("play"), True: icon("freeze")}
        self.freeze = action("&Freeze or Play", session.toggle_freeze, "Space")
        self.freeze.setShortcuts([])  # The key belongs to the menu's command, which acts on every clip.
        self.previous = action("&Previous Frame", lambda: session.step(-1), "Left")
        self.next = action("&Next Frame", lambda: session.step(1), "Right")
        first = action("Fi&rst Frame", lambda: session.seek(0), "Home")
        last = action("&Last Frame", lambda: session.seek(-1), "End")
        self.steps = (self.previous, self.next, first, last)
        self.previous.setIcon(icon("previous"))
        self.next.setIcon(icon("next"))
        session.state_changed.connect(self._show_state)
        self._show_state()

    def _show_state(self) -> None:
        self.freeze.setIcon(self._icons[self._session.playing])
        for action in (self.freeze, *self.steps):
            action.setEnabled(self._session.has_motion)


class Commands:
    """The actions of the View and Playback menus."""

    def __init__(self, owner: QWidget, session: Session, view: ImageView, panel: QWidget) -> None:
        self._sessions = [session]
        action = functools.partial(make_action, owner)
        self.modes = {
            mode: action(text, functools.partial(view.set_mode, mode), str(number), tip=tip)
            for number, (mode, (text, tip)) in enumerate(_MODES.items(), 1)
        }
        make_exclusive(owner, self.modes.values())
        self.modes[view.mode].setChecked(True)

        self.zoom = ZoomCommands(owner, view.zoom_by, view.fit, view.move_by)
        self.zoom.add_split(view.shift_split)
        for move in self.zoom.moves:  # On the Measure page, these keys nudge the shape.
            move.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            view.addAction(move)
        self.actual_size = action("&Actual Pixels", lambda: view.set_zoom(1), "0")
        self.actual_size.setIconText("1:1")
        self.smooth = make_switch(owner, "Interpolate When &Enlarged", view.set_smooth, on=True)
        self.controls = make_switch(owner, "&Controls", panel.setVisible, "C", on=True)
        self.patient = action("&Patient and Date", lambda: None, "I")
        self.ruler = action("Dept&h Ruler", lambda: None, "U")
        for switch in (self.patient, self.ruler):  # Each pane follows their `toggled`.
            switch.setCheckable(True)
            switch.setChecked(True)

        self.playback = PlaybackCommands(owner, session)
        self.freeze = action("&Freeze or Play", self._toggle_freeze, "Space")
        self.freeze.setAutoRepeat(False)
        session.state_changed.connect(self._enable_freeze)
        self._enable_freeze()

    def set_second_session(self, session: Session | None) -> None:
        """Have Space freeze and play another session with the first."""
        del self._sessions[1:]
        if session is not None:
            self._sessions.append(session)
            session.state_changed.connect(self._enable_freeze)
        self._enable_freeze()

    def fill_view_menu(self, menu: QMenu, tags: QAction) -> None:
        zoom = [*self.zoom.for_menu, self.actual_size, self.smooth]
        fill_menu(menu, self.modes.values(), zoom, [self.controls, self.patient, self.ruler, tags])

    def fill_playback_menu(self, menu: QMenu) -> None:
        menu.addActions([self.freeze, *self.playback.steps])

    def _enable_freeze(self) -> None:
        self.freeze.setEnabled(any(session.has_motion for session in self._sessions))

    def _toggle_freeze(self) -> None:
        """Freeze all that play. If none does, play all."""
        moving = [session for session in self._sessions if session.has_motion]
        for session in [session for session in moving if session.playing] or moving:
            session.toggle_freeze()
