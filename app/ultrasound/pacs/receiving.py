"""Starting and stopping the receiver, and showing its state."""

import functools
import socket
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QLabel, QLineEdit, QMainWindow

from echolume import pacs
from echolume.app.tab import Tab
from echolume.app.theme import set_tone, styled
from echolume.app.threads import Task
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.pacs.parts import Dialog, PathField, TlsFields, form, number_box
from echolume.app.ultrasound.study.feature import Browsing
from echolume.app.widgets.actions import dialog_buttons, make_action
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.layout import note, plain_tip
from echolume.errors import InputError
from echolume.folders import data_folder
from echolume.formats.file_errors import counted
from echolume.pacs.server import EVERY_INTERFACE, LOOPBACK, OWN_AE_TITLE, USUAL_PORT

_LISTING_DELAY_MS = 200  # Files that arrive together are listed together.
_PRIVATE = "Only programs on this computer can send. For a scanner, let other computers send."
_PUBLIC = (
    "Any computer that can reach this one can send files. "
    "On the scanner, enter this computer's address, and this port and AE title."
)

Start = Callable[..., pacs.Receiver]  # It takes the receiver's callbacks.


class ReceiveDialog(Dialog):
    """It remembers every choice but that of letting other computers send."""

    def __init__(self, tab: Tab, start: Callable[[Start], object]) -> None:
        super().__init__(tab, "Receive from a scanner", 520)
        self._preferences = tab.preferences
        self._start = start
        self.folder = PathField(tab.files, "Folder for what arrives", is_folder=True)
        self.ae_title = QLineEdit()
        self.port = number_box(1, 65535, USUAL_PORT)
        self.callers = QLineEdit(placeholderText="Any. Or AE titles, with commas between")
        self.public = QCheckBox("Let &other computers send")
        self.use_tls = QCheckBox("&Encrypt with TLS")
        self.tls = TlsFields(
            tab.files, ca="Only if senders need a certificate", certificate="This computer's"
        )
        self.reach = note()
        self._form = form(
            {
                "Store in &folder": self.folder,
                "Own &AE title": self.ae_title,
                "&Port": self.port,
                "&Senders": self.callers,
                "": self.use_tls,
                **self.tls.rows,
            }
        )
        self._form.addRow("", self.public)
        buttons, self.start_button = dialog_buttons(self, "Start")
        self.column.addLayout(self._form)
        self.column.addWidget(self.reach)
        self.column.addWidget(self.message, 1)
        self.column.addWidget(buttons)
        self._remembered = {
            "folder": (self.folder.edit, str(data_folder() / "Received")),
            "ae_title": (self.ae_title, OWN_AE_TITLE),
            "callers": (self.callers, ""),
            "certificate": (self.tls.certificate.edit, ""),
            "key": (self.tls.key.edit, ""),
            "ca": (self.tls.ca.edit, ""),
        }
        self._restore()
        self.public.toggled.connect(self._refresh)
        self.use_tls.toggled.connect(self._refresh)

    def open(self) -> None:
        self.public.setChecked(False)
        self.say("")
        self._refresh()
        super().open()

    def accept(self) -> None:
        """Start the receiver. The dialog stays until that has worked."""
        try:
            if not (folder := self.folder.path):
                raise InputError("a folder is needed")
            start = functools.partial(
                pacs.Receiver,
                folder,
                self.port.value(),
                host=EVERY_INTERFACE if self.public.isChecked() else LOOPBACK,
                ae_title=self.ae_title.text().strip(),
                callers=[title.strip() for title in self.callers.text().split(",") if title.strip()],
                tls=self.tls.tls if self.use_tls.isChecked() else None,
            )
        except InputError as error:
            self.show_failure(error)
            return
        self._remember()
        self.say("Starting…", "busy")
        self._start(start)

    def _refresh(self) -> None:
        self.tls.show(self._form, self.use_tls.isChecked())
        self.tell(self.reach, *((_PUBLIC, "warning") if self.public.isChecked() else (_PRIVATE, "")))

    def _restore(self) -> None:
        for name, (field, default) in self._remembered.items():
            field.setText(self._preferences.get(f"pacs/receiver_{name}", default))
        port = self._preferences.get("pacs/receiver_port", "")
        self.port.setValue(int(port) if port.isdecimal() and len(port) <= 5 else USUAL_PORT)
        self.use_tls.setChecked(self._preferences.get("pacs/receiver_tls", "") == "on")

    def _remember(self) -> None:
        for name, (field, _) in self._remembered.items():
            self._preferences.set(f"pacs/receiver_{name}", field.text())
        self._preferences.set("pacs/receiver_port", str(self.port.value()))
        self._preferences.set("pacs/receiver_tls", "on" if self.use_tls.isChecked() else "off")


class Receiving(Feature):
    _arrived = Signal(object)
    _troubled = Signal(str)

    def __init__(self, workspace: Workspace, browsing: Browsing) -> None:
        super().__init__(workspace)
        self.receiver: pacs.Receiver | None = None
        self.dialog: ReceiveDialog | None = None
        self.action = make_action(self.tab, "", self._toggle)
        self.label = styled(QLabel(self.tab.status, textFormat=Qt.TextFormat.PlainText), "quiet")
        self.banner = Banner()
        self.tab.banners.append(self.banner)
        self._browsing = browsing
        self._worker = self.tab.threads.worker("pacs-start")
        self._started: list[pacs.Receiver] = []
        self._received: set[Path] = set()
        self._unlisted: list[Path] = []
        self._listing = QTimer(self, singleShot=True, interval=_LISTING_DELAY_MS)
        self._listing.timeout.connect(self._list)
        self._arrived.connect(self._take, Qt.ConnectionType.QueuedConnection)
        self._troubled.connect(self._show_problem, Qt.ConnectionType.QueuedConnection)
        self._is_closing = False
        self._refresh()

    def unfinished_work(self) -> list[str]:
        if self.receiver and self.receiver.is_busy:
            return ["A file is arriving from a scanner, which would have to send it again."]
        return []

    def stop(self) -> None:
        self._is_closing = True
        self._listing.stop()
        for receiver in list(self._started):
            receiver.stop()

    def join(self) -> None:
        self._worker.join()
        for receiver in self._started:  # One may have started since `stop`.
            receiver.close()

    def _toggle(self) -> None:
        if self.receiver is not None:
            self.receiver.stop()
            self.receiver = None
            self._refresh()
            return
        if self.dialog is None:
            self.dialog = ReceiveDialog(self.tab, self._start)
            self.dialog.rejected.connect(self._worker.cancel)
            self._worker.failed.connect(self.dialog.show_failure)
        self.dialog.open()

    def _start(self, start: Start) -> None:
        def job(task: Task) -> pacs.Receiver:
            while self._started:
                self._started[-1].close()  # It may still hold the port.
                self._started.pop()
            self._started.append(start(on_file=self._arrived.emit, on_problem=self._troubled.emit))
            return self._started[-1]

        def show(receiver: pacs.Receiver) -> None:
            if task.cancelled.is_set():
                receiver.stop()
            else:
                self._show_started(receiver)

        if not self._worker.busy:
            task = self._worker.start(job, show)

    def _show_started(self, receiver: pacs.Receiver) -> None:
        self.receiver = receiver
        self._received = set()
        if self.dialog is not None:
            self.dialog.hide()
        if isinstance(window := self.tab.window(), QMainWindow):  # It goes on while other tabs are shown.
            window.statusBar().addPermanentWidget(self.label)
        self._refresh()

    def _take(self, arrival: pacs.Arrival) -> None:
        if self._is_closing:
            return
        self._received.add(arrival.path)
        self._unlisted.append(arrival.path)
        if not self._listing.isActive():
            self._listing.start()
        if arrival.note:
            self.banner.show_notice(f"{arrival.note}.")
        self._refresh()

    def _list(self) -> None:
        self._browsing.add_files(self._unlisted)
        self._unlisted = []

    def _show_problem(self, problem: str) -> None:
        self.banner.add_error(f"Receiving from {problem}.")

    def _refresh(self) -> None:
        receiver = self.receiver
        self.action.setText("Stop &Receiving" if receiver else "&Receive from a Scanner…")
        self.label.setVisible(receiver is not None)
        if receiver is not None:
            reach = "Receiving from the network" if receiver.is_public else "Receiving locally"
            self.label.setText(f"{reach} · {counted(len(self._received), 'file')}")
            host = socket.gethostname() if receiver.is_public else receiver.host
            security = "with TLS" if receiver.tls else "unencrypted"
            tip = f"{receiver.ae_title} at {host}, port {receiver.port}, {security}, into {receiver.folder}"
            self.label.setToolTip(plain_tip(tip))
            set_tone(self.label, "warning" if receiver.is_public else "good")
