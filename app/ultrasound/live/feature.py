"""Connecting to scanners and capture cards, and what goes with a stream: marks, recording and serving."""

import functools
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.live.dialogs import CaptureDialog, ConnectDialog
from echolume.app.ultrasound.live.marks import MarkLayer, StreamBadge, mark_for
from echolume.app.ultrasound.live.recording import Recording
from echolume.app.ultrasound.live.serving import Serving
from echolume.app.ultrasound.speed_notices import PREPARING
from echolume.app.widgets.actions import fill_menu, make_action
from echolume.errors import InputError
from echolume.formats.plus.calibration import read_calibration
from echolume.formats.tracking import Calibration
from echolume.live.address import LOOPBACK, Address
from echolume.live.capture import capture_devices
from echolume.live.frame import Picture
from echolume.live.stream import Stream

_ADDRESS_KEY = "live/address"
_REFRESH_MS = 100


class Live(Feature):
    _devices_listed = Signal(object)

    def __init__(self, workspace: Workspace, badge: StreamBadge) -> None:
        super().__init__(workspace)
        session = self.session
        self._badge = badge
        self.layer = MarkLayer()
        self.view.add_layer(self.layer)
        self.serving = Serving(workspace)
        self.recording = Recording(workspace)
        self._device_lister = self.tab.threads.opener()  # A driver can hang, as a file can.
        self._device_lister.failed.connect(self._devices_listed)
        self._config_opener = self.tab.threads.opener()
        self._config_opener.failed.connect(self.failed)
        self._shown_notices: set[str] = set()

        action = functools.partial(make_action, self.tab)
        self.connect_action = action("&Connect to a Scanner…", self._ask_address, "Ctrl+L")
        self.capture_action = action("C&apture from a Card or Camera…", self._ask_device)
        self.disconnect_action = action("&Disconnect", session.close_stream)
        self.calibration_action = action("Pro&be Calibration…", self._ask_calibration)
        self.replay_action = action("Re&play the Last Seconds", session.toggle_replay, "Shift+Space")
        self.replay_action.setAutoRepeat(False)

        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self._refresh)
        self._timer.start()
        session.state_changed.connect(self._refresh)
        session.picture_ready.connect(self._update_mark)
        session.picture_ready.connect(self._show_notices)
        self._refresh()

    def connect_to(self, address: Address) -> None:
        from echolume.live.igtl_stream import IgtlStream

        self.tab.preferences.set(_ADDRESS_KEY, str(address))
        self.open_stream(IgtlStream(address))

    def open_stream(self, stream: Stream) -> None:
        self.tab.files.cancel()  # A file that is still opening would replace the stream.
        self._shown_notices.clear()
        self.tab.banner.show_busy(PREPARING)
        self.session.open_stream(stream)
        self.tab.opened.emit(stream.name, None)

    def fill_menu(self, menu: QMenu) -> None:
        sources = [self.connect_action, self.capture_action, self.calibration_action, self.disconnect_action]
        recording = [self.replay_action, self.recording.action, self.recording.folder_action]
        fill_menu(menu, sources, recording, [self.serving.action])

    def stop(self) -> None:
        self._timer.stop()

    def _refresh(self) -> None:
        session = self.session
        self.disconnect_action.setEnabled(session.stream is not None)
        self.calibration_action.setEnabled(session.stream is not None)
        self.replay_action.setEnabled(session.stream is not None and session.has_motion)
        self._update_mark(self.view.picture)
        self.serving.refresh()
        self.recording.refresh()

    def _update_mark(self, picture: Picture | None) -> None:
        mark = mark_for(self.session, picture)
        self.layer.show_mark(mark)
        self._badge.show_state(mark.state if mark else None)

    def _show_notices(self, picture: Picture) -> None:
        """Show each of a stream's notices once, although every frame carries them."""
        if picture.frame.live:
            for notice in set(picture.frame.clip.notices) - self._shown_notices:
                self._shown_notices.add(notice)
                self.tab.banner.show_notice(notice)

    def _ask_address(self) -> None:
        try:
            last = Address.parse(self.tab.preferences.get(_ADDRESS_KEY, ""))
        except InputError:
            last = Address(LOOPBACK)
        stream = self.session.stream
        ConnectDialog(self.tab, last, stream.devices if stream else (), self.connect_to).open()

    def _ask_calibration(self) -> None:
        stream = self.session.stream

        def read(path: Path) -> Calibration:
            calibration = read_calibration(path)
            if not calibration.transforms:
                raise InputError(f"{path}: it has no transforms in its CoordinateDefinitions")
            return calibration

        def use(path: Path, calibration: Calibration) -> None:
            if stream is not None:
                stream.calibration = calibration
                self.tab.banner.show_notice(
                    f"The stream now has the calibration of {path.name}.", temporary=True
                )

        def load(path: Path) -> None:
            self._config_opener.open(lambda _: read(path), functools.partial(use, path))

        self.tab.files.choose_input("Choose the probe's calibration", load, ("PLUS configuration (*.xml)",))

    def _ask_device(self) -> None:
        dialog = CaptureDialog(self.tab, self.open_stream)
        self._devices_listed.connect(dialog.list_devices, Qt.ConnectionType.SingleShotConnection)
        dialog.open()
        self._device_lister.open(lambda _: capture_devices(), self._devices_listed.emit)
