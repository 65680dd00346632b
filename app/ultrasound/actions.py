"""The Ultrasound tab's commands, which its menus, buttons and shortcuts share."""

import functools

from PySide6.QtCore import Qt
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


class Commands:
    """The actions of the View and Playback menus."""

    def __init__(self, owner: QWidget, session: Session, view: ImageView, panel: QWidget) -> None:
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

        self.freeze = action("&Freeze or Play", session.toggle_freeze, "Space")
        self.previous = action("&Previous Frame", lambda: session.step(-1), "Left")
        self.next = action("&Next Frame", lambda: session.step(1), "Right")
        self.first = action("Fi&rst Frame", lambda: session.seek(0), "Home")
        self.last = action("&Last Frame", lambda: session.seek(-1), "End")
        self.playback = (self.freeze, self.previous, self.next, self.first, self.last)
        self.previous.setIcon(icon("previous"))
        self.next.setIcon(icon("next"))
        self.freeze.setAutoRepeat(False)
        self.show_playback(playing=False, possible=False)

    def show_playback(self, *, playing: bool, possible: bool) -> None:
        self.freeze.setIcon(icon("freeze" if playing else "play"))
        for action in self.playback:
            action.setEnabled(possible)

    def fill_view_menu(self, menu: QMenu) -> None:
        zoom = [*self.zoom.for_menu, self.actual_size, self.smooth]
        fill_menu(menu, self.modes.values(), zoom, [self.controls])
