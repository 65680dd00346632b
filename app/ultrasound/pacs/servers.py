"""The saved servers in the window: their list, the box that picks one, and the dialog that edits them."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialogButtonBox, QLineEdit, QWidget

from echolume import pacs
from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.ultrasound.pacs.parts import Dialog, TlsFields, form, number_box
from echolume.app.widgets.actions import push_button
from echolume.app.widgets.layout import fill_row, row
from echolume.errors import InputError
from echolume.pacs.server import LONGEST_TIMEOUT, OWN_AE_TITLE, USUAL_TIMEOUT

_LAST_KEY = "pacs/server"
_STANDARD_PORT = 104


class ServerList(QObject):
    """The saved servers, read and written off the GUI thread."""

    changed = Signal()
    edit_requested = Signal()

    def __init__(self, tab: Tab) -> None:
        super().__init__(tab)
        self.servers: list[pacs.Server] = []
        self.worker = tab.threads.worker("pacs-servers")
        self._preferences = tab.preferences

    @property
    def last_used(self) -> str:
        return self._preferences.get(_LAST_KEY, "")

    def use(self, server: pacs.Server) -> None:
        self._preferences.set(_LAST_KEY, server.name)

    def reload(
        self, change: Callable[[], object] = lambda: None, done: Callable[[], object] = lambda: None
    ) -> None:
        """Make a change, if any, and read the list, which a command may have changed too."""

        def job(_: Task) -> list[pacs.Server]:
            change()
            return pacs.saved_servers()

        def show(servers: list[pacs.Server]) -> None:
            self.servers = servers
            done()
            self.changed.emit()

        self.worker.start(job, show)


class ServerChoice(QWidget):
    """A box of the saved servers, and a button that edits them."""

    changed = Signal()

    def __init__(self, servers: ServerList) -> None:
        super().__init__()
        self._servers = servers
        self.box = QComboBox(placeholderText="No server is saved yet")
        self.box.setAccessibleName("Server")
        self.box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.edit_button = push_button("Ser&vers…", servers.edit_requested.emit)
        fill_row(self, self.box, self.edit_button, spacing=4, growing=self.box)
        self.setFocusProxy(self.box)
        self._shown: list[pacs.Server] = []
        self._fill()
        servers.changed.connect(self._fill)
        self.box.currentIndexChanged.connect(self.changed)

    @property
    def server(self) -> pacs.Server | None:
        index = self.box.currentIndex()
        return self._shown[index] if index >= 0 else None

    def _fill(self) -> None:
        if self._shown != self._servers.servers:
            self.box.blockSignals(True)
            self._shown = list(self._servers.servers)
            names = [server.name for server in self._shown]
            self.box.clear()
            self.box.addItems([str(server) for server in self._shown])
            last = self._servers.last_used
            self.box.setCurrentIndex(names.index(last) if last in names else 0)
            self.box.blockSignals(False)
            self.changed.emit()


class ServersDialog(Dialog):
    def __init__(self, tab: Tab, servers: ServerList) -> None:
        super().__init__(tab, "PACS servers", 520)
        self._servers = servers
        self._tester = tab.threads.worker("pacs-test")
        self._shown: pacs.Server | None = None
        self.box = QComboBox(placeholderText="New server")
        self.box.setAccessibleName("Saved server")
        self.box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.new_button = push_button("Ne&w", self._start_new)
        self.remove_button = push_button("&Remove", self._remove)
        self.name = QLineEdit(placeholderText="What you call it")
        self.ae_title = QLineEdit(placeholderText="The server's DICOM name")
        self.host = QLineEdit(placeholderText="Its name or IP address")
        self.port = number_box(1, 65535, _STANDARD_PORT)
        self.calling_ae = QLineEdit()
        self.calling_ae.setToolTip("The name under which the server lists this computer")
        self.timeout = number_box(1, LONGEST_TIMEOUT, round(USUAL_TIMEOUT), " s")
        self.timeout.setToolTip("How long the server may stay silent")
        self.use_tls = QCheckBox("&Encrypt with TLS")
        self.tls = TlsFields(
            tab.files, ca="The system's authorities", certificate="This computer's, if the server asks"
        )
        choice = row(self.box, self.new_button, self.remove_button)
        choice.setFocusProxy(self.box)
        self._form = form(
            {
                "Ser&ver": choice,
                "&Name": self.name,
                "&AE title": self.ae_title,
                "&Host": self.host,
                "&Port": self.port,
                "&Own AE title": self.calling_ae,
                "Ti&meout": self.timeout,
                "": self.use_tls,
                **self.tls.rows,
            }
        )
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.test_button = push_button("&Test", self._test)
        self.save_button = push_button("&Save", self._save)
        for one in (self.test_button, self.save_button):
            buttons.addButton(one, QDialogButtonBox.ButtonRole.ActionRole)
        self.column.addLayout(self._form)
        self.column.addWidget(self.message, 1)
        self.column.addWidget(buttons)
        self.save_button.setDefault(True)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self._tester.cancel)
        self.use_tls.toggled.connect(self._show_tls)
        self.box.activated.connect(self._pick)
        servers.changed.connect(self._fill)
        self._tester.failed.connect(self.show_failure)
        self._tester.idle.connect(self._end_test)
        self._show(None)
        self._fill()

    def _fill(self) -> None:
        """List the servers. What the user is typing stays."""
        servers = self._servers.servers
        if self._shown is None and not (self.name.text() or self.ae_title.text() or self.host.text()):
            last = (server for server in servers if server.name == self._servers.last_used)
            self._show(next(last, servers[0] if servers else None))
        self.box.clear()
        self.box.addItems([server.name for server in servers])
        self.box.setCurrentIndex(servers.index(self._shown) if self._shown in servers else -1)

    def _pick(self, index: int) -> None:
        self._tester.cancel()
        self._show(self._servers.servers[index] if index >= 0 else None)
        self.say("")

    def _start_new(self) -> None:
        self.box.setCurrentIndex(-1)
        self._pick(-1)
        self.name.setFocus()

    def _show(self, server: pacs.Server | None) -> None:
        self._shown = server
        self.name.setText(server.name if server else "")
        self.ae_title.setText(server.ae_title if server else "")
        self.host.setText(server.host if server else "")
        self.port.setValue(server.port if server else _STANDARD_PORT)
        self.calling_ae.setText(server.calling_ae if server else OWN_AE_TITLE)
        self.timeout.setValue(round(server.timeout if server else USUAL_TIMEOUT))
        self.tls.set_tls((server and server.tls) or pacs.Tls())
        self.use_tls.setChecked(bool(server and server.tls))
        self.remove_button.setEnabled(server is not None)
        self._show_tls()

    def _show_tls(self) -> None:
        self.tls.show(self._form, self.use_tls.isChecked())

    def _typed(self) -> pacs.Server | None:
        try:
            if not (self.ae_title.text().strip() and self.host.text().strip()):
                raise InputError("the server's AE title and host are needed; its administrator knows them")
            return pacs.Server(
                self.ae_title.text().strip(),
                self.host.text().strip().strip("[]"),
                self.port.value(),
                name=self.name.text().strip() or self.ae_title.text().strip(),
                calling_ae=self.calling_ae.text().strip(),
                tls=self.tls.tls if self.use_tls.isChecked() else None,
                timeout=self.timeout.value(),
            )
        except InputError as error:
            self.show_failure(error)
            return None

    def _test(self) -> None:
        if self._tester.busy:
            self._tester.cancel()
        elif server := self._typed():
            self.say(f"Calling {server}…", "busy")
            self.test_button.setText("S&top")
            self._tester.start(
                lambda task: pacs.echo(server, cancel=task.cancelled),
                lambda _: self.say(f"{server} answers.", "good"),
            )

    def _end_test(self) -> None:
        self.test_button.setText("&Test")
        if self.message.property("tone") == "busy":
            self.say("")

    def _save(self) -> None:
        if not (server := self._typed()):
            return
        old_name = self._shown.name if self._shown else ""
        others = (other.name.casefold() for other in self._servers.servers if other.name != old_name)
        if server.name.casefold() in others:
            self.say(f"Another server is called {server.name}. Choose another name.", "error")
            return

        def write() -> None:
            if server.tls:
                server.tls.context()  # A wrong file is reported now, and not at the first use.
            pacs.save_server(server, replacing=old_name)

        def announce() -> None:
            self._servers.use(server)
            self._show(server)
            self.say(f"Saved {server}.", "good")

        self._servers.reload(write, announce)

    def _remove(self) -> None:
        if not (server := self._shown):
            return

        def announce() -> None:
            self._shown = None
            self.remove_button.setEnabled(False)
            self.say(f"Removed {server.name}. To undo that, click Save.")

        self._servers.reload(lambda: pacs.remove_server(server.name), announce)
