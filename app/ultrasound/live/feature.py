"""Connecting to scanners and capture cards, and what goes with a stream: marks, recording and serving."""

import functools
import threading
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.live.dialogs import CaptureDialog, ConnectDialog
from echolume.app.ultrasound.live.marks import MarkLayer, mark_for
from echolume.app.ultrasound.live.recording import Recording
from echolume.app.ultrasound.live.serving import Serving
from echolume.app.ultrasound.preparation import PREPARING
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.opener import Opener
from echolume.errors import InputError
from echolume.live.address import LOOPBACK, Address
from echolume.live.capture import capture_devices
from echolume.live.frame import Picture
from echolume.live.stream import Stream

if TYPE_CHECKING:
    from echolume.app.ultrasound.tab import UltrasoundTab

_ADDRESS_KEY = "live/address"
_WATCH_INTERVAL_MS = 100
_STUCK_DRIVER_SECONDS = 2.0


class Live(Feature):
    _devices_listed = Signal(object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        session, self._tab = workspace.session, cast("UltrasoundTab", workspace.tab)
        self.layer = MarkLayer()
        workspace.view.add_layer(self.layer)
        self.serving, self.recording = self._parts = Serving(workspace), Recording(workspace)
        self.recording.failed.connect(self.failed)
        self._listing: threading.Thread | None = None
        self._told: set[str] = set()

        action = functools.partial(make_action, workspace.tab)
        self.connect_action = action("&Connect to a Scanner…", self._ask_address, "Ctrl+L")
        self.capture_action = action("C&apture from a Card or Camera…", self._ask_device)
        self.disconnect_action = action("&Disconnect", session.close_stream)
        self.replay_action = action("Re&play the Last Seconds", session.toggle_replay, "Shift+Space")
        self.replay_action.setAutoRepeat(False)

        self._timer = QTimer(self, interval=_WATCH_INTERVAL_MS)
        self._timer.timeout.connect(self._refresh)
        self._timer.start()
        session.state_changed.connect(self._refresh)
        session.picture_ready.connect(self._mark)
        session.picture_ready.connect(self._tell_notices)
        self._refresh()

    def connect_to(self, address: Address) -> None:
        from echolume.live.igtl_stream import IgtlStream

        self.workspace.preferences.set(_ADDRESS_KEY, str(address))
        self.open_stream(IgtlStream(address))

    def open_stream(self, stream: Stream) -> None:
        for opener in self._tab.findChildren(Opener):  # A file that is still opening would replace it.
            opener.cancel()
        self._told.clear()
        self.workspace.banner.show_busy(PREPARING)
        self.workspace.session.open_stream(stream)
        self._tab.title.setText(stream.name)
        self._tab.opened.emit(stream.name, None)

    def fill_menu(self, menu: QMenu) -> None:
        menu.addActions([self.connect_action, self.capture_action, self.disconnect_action])
        menu.addSeparator()
        menu.addAction(self.replay_action)
        self.recording.fill_menu(menu)
        menu.addSeparator()
        self.serving.fill_menu(menu)

    def unfinished_work(self) -> str:
        return self.recording.unfinished_work()

    def stop(self) -> None:
        self._timer.stop()
        for part in self._parts:
            part.stop()

    def join(self) -> None:
        for part in self._parts:
            part.join()
        if self._listing is not None:
            self._listing.join(_STUCK_DRIVER_SECONDS)

    def _refresh(self) -> None:
        session = self.workspace.session
        self.disconnect_action.setEnabled(session.stream is not None)
        self.replay_action.setEnabled(session.stream is not None and session.has_motion)
        self._mark(self.workspace.view.picture)
        for part in self._parts:
            part.refresh()

    def _mark(self, picture: Picture | None) -> None:
        mark = mark_for(self.workspace.session, picture)
        self.layer.show_mark(mark)
        self._tab.transport.badge.show_state(mark.state if mark else None)

    def _tell_notices(self, picture: Picture) -> None:
        """Each once for a stream, though every frame carries them."""
        if picture.frame.live:
            for notice in set(picture.frame.clip.notices) - self._told:
                self._told.add(notice)
                self.workspace.banner.show_notice(notice)

    def _ask_address(self) -> None:
        try:
            last = Address.parse(self.workspace.preferences.get(_ADDRESS_KEY, ""))
        except InputError:
            last = Address(LOOPBACK)
        stream = self.workspace.session.stream
        ConnectDialog(self._tab, last, stream.devices if stream else (), self.connect_to).open()

    def _ask_device(self) -> None:
        dialog = CaptureDialog(self._tab, self.open_stream)
        self._devices_listed.connect(dialog.list_devices, Qt.ConnectionType.SingleShotConnection)
        dialog.open()
        self._listing = threading.Thread(target=self._list_devices, name="echolume-devices", daemon=True)
        self._listing.start()

    def _list_devices(self) -> None:
        try:
            self._devices_listed.emit(capture_devices())
        except Exception as error:
            self._devices_listed.emit(error)
