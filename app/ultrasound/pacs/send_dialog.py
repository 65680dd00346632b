"""Saying what is about to be sent, and where."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from echolume import pacs
from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.ultrasound.pacs.parts import Dialog, form
from echolume.app.ultrasound.pacs.servers import ServerChoice, ServerList
from echolume.app.widgets.actions import dialog_buttons
from echolume.app.widgets.layout import note
from echolume.formats.file_errors import counted, one_line
from echolume.formats.memory import describe_bytes

if TYPE_CHECKING:
    from echolume.pacs.outgoing import Outgoing


def _privacy(outgoing: "Outgoing") -> tuple[str, str]:
    """Return what the headers say about the patient, and its tone."""
    count = len(outgoing.files)
    named = sum(not file.deidentified for file in outgoing.files)
    with_text = sum(file.has_burned_in_text for file in outgoing.files)
    if named:
        which = (
            "It is" if count == 1 else "They are" if named == count else f"Of these, {named:,} {_are(named)}"
        )
        return f"{which} not marked as de-identified: the patient's details go too.", "warning"
    marked = f"{'It is' if count == 1 else 'All are'} marked as de-identified"
    if with_text:
        return (
            f"{marked}, but {with_text:,} {_are(with_text)} also marked as having burned-in text.",
            "warning",
        )
    return f"{marked}.", "good"


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


class SendDialog(Dialog):
    def __init__(
        self, tab: Tab, servers: ServerList, send: Callable[[pacs.Server, "Outgoing"], object]
    ) -> None:
        super().__init__(tab, "Send to PACS", 520)
        self.worker = tab.threads.worker("pacs-check")
        self._servers = servers
        self._send = send
        self._outgoing: Outgoing | None = None
        self.choice = ServerChoice(servers)
        self.privacy = note()
        self.left_out = note()
        buttons, self.send_button = dialog_buttons(self, "Send")
        self.column.addLayout(form({"Se&rver": self.choice}))
        for label in (self.message, self.privacy, self.left_out):
            self.column.addWidget(label)
        self.column.addStretch()
        self.column.addWidget(buttons)
        self.choice.changed.connect(self._describe)
        self.worker.failed.connect(self.show_failure)
        self.finished.connect(self.worker.cancel)

    def open_for(self, paths: Sequence[Path]) -> None:
        def check(task: Task) -> None:
            from echolume.pacs.outgoing import gather

            task.post(self._take, gather(paths, task.cancelled))

        self.worker.cancel()
        self._take(None)
        self.say(f"Checking {counted(len(paths), 'file')}…", "busy")
        self.worker.start(check)
        self.open()
        self.choice.setFocus()  # Or Cancel would get it, and take Enter.

    def accept(self) -> None:
        if self._outgoing and self._outgoing.files and (server := self.choice.server):
            self._servers.use(server)
            self._send(server, self._outgoing)
            super().accept()

    def _take(self, outgoing: "Outgoing | None") -> None:
        self._outgoing = outgoing
        problems = outgoing.problems if outgoing else []
        self.privacy.setVisible(bool(outgoing and outgoing.files))
        self.left_out.setVisible(bool(problems))
        if outgoing and outgoing.files:
            self.tell(self.privacy, *_privacy(outgoing))
        if problems:
            lead = (
                "1 file cannot be sent:"
                if len(problems) == 1
                else f"{len(problems):,} files cannot be sent, such as"
            )
            self.tell(self.left_out, f"{lead} {one_line(problems[0])}.", "error")
        self._describe()

    def _describe(self) -> None:
        server = self.choice.server
        files = self._outgoing.files if self._outgoing else []
        self.send_button.setEnabled(bool(server and files))
        if self._outgoing is None:
            return
        if not files:
            self.say("There is nothing to send.")
        elif server is None:
            self.say("Click Servers… to add your PACS first.", "warning")
        else:
            size = describe_bytes(sum(file.size for file in files))
            security = "encrypted with TLS" if server.tls else "unencrypted"
            self.say(f"{counted(len(files), 'file')} ({size}) will go to {server}, {security}.")
