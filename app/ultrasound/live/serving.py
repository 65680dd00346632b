"""Serving the filtered stream from the window."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLabel

from echolume.app.theme import styled
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.live.dialogs import ServeDialog
from echolume.app.widgets.actions import make_action
from echolume.formats.file_errors import counted
from echolume.live.address import LOOPBACK, SERVING_PORT

if TYPE_CHECKING:
    from echolume.live.server import IgtlServer, Relay

_PORT_KEY = "live/serving_port"


class Serving(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.relay: Relay | None = None
        self._stopped: list[IgtlServer] = []
        self.action = make_action(self.tab, "", self._toggle)
        self.label = styled(QLabel(), "quiet")
        workspace.buttons.addWidget(self.label)
        self.refresh()

    def serve(self, port: int, host: str = LOOPBACK) -> None:
        from echolume.live.server import IgtlServer, Relay

        self.stop()
        self.relay = Relay(IgtlServer(port, host), self.session.is_playing)
        self.session.pipeline.listen(self.relay)
        self.tab.preferences.set(_PORT_KEY, str(self.relay.server.port))
        self.refresh()

    def stop(self) -> None:
        if self.relay is not None:
            self.session.pipeline.stop_listening(self.relay)
            self.relay.server.stop()
            self._stopped.append(self.relay.server)
            self.relay = None
        self.refresh()

    def join(self) -> None:
        for server in self._stopped:
            server.join()

    def refresh(self) -> None:
        self.action.setText("Stop &Serving" if self.relay else "&Serve the Filtered Stream…")
        self.label.setVisible(self.relay is not None)
        if self.relay is not None:
            server = self.relay.server
            reach = "Serving" if server.host == LOOPBACK else "Serving the network"
            self.label.setText(f"{reach} · {counted(server.clients, 'client')}")
            self.label.setToolTip(f"The filtered frames go out by OpenIGTLink on {server.host}:{server.port}")

    def _toggle(self) -> None:
        if self.relay is not None:
            self.stop()
            return
        last = self.tab.preferences.get(_PORT_KEY, "")
        port = int(last) if last.isdecimal() and len(last) <= 5 else SERVING_PORT
        ServeDialog(self.tab, port, self.serve).open()
