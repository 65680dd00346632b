"""The PACS commands, and how their dialogs are wired together. Each dialog is made on first use."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMenu

from echolume import pacs
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.pacs.parts import Dialog
from echolume.app.ultrasound.pacs.receiving import Receiving
from echolume.app.ultrasound.pacs.search_dialog import SearchDialog
from echolume.app.ultrasound.pacs.send_dialog import SendDialog
from echolume.app.ultrasound.pacs.servers import ServerList, ServersDialog
from echolume.app.ultrasound.pacs.transfers import Transfers
from echolume.app.ultrasound.study.feature import Browsing
from echolume.app.widgets.actions import fill_menu, make_action

if TYPE_CHECKING:
    from echolume.pacs.outgoing import Outgoing


class Pacs(Feature):
    def __init__(self, workspace: Workspace, browsing: Browsing) -> None:
        super().__init__(workspace)
        self.servers = ServerList(self.tab)
        self.transfers = Transfers(self.tab)
        self.receiving = Receiving(workspace, browsing)
        self._browsing = browsing
        self._front: Dialog | None = None  # The dialog that last asked for the servers.
        send = make_action(self.tab, "S&end to PACS…", self._open_send)
        self._actions = [
            make_action(self.tab, "Get from P&ACS…", self._open_search),
            send,
            self.receiving.action,
            make_action(self.tab, "Mana&ge PACS Servers…", self._open_servers),
        ]
        browsing.add_row_action(send)
        self.servers.edit_requested.connect(self._open_servers)
        self.servers.worker.failed.connect(self._show_failure)

    def fill_menu(self, menu: QMenu) -> None:
        fill_menu(menu, self._actions)

    def unfinished_work(self) -> list[str]:
        return ["A transfer with the PACS would be left incomplete."] if self.transfers.worker.busy else []

    @functools.cached_property
    def servers_dialog(self) -> ServersDialog:
        return ServersDialog(self.tab, self.servers)

    @functools.cached_property
    def search_dialog(self) -> SearchDialog:
        return SearchDialog(self.tab, self.servers, self._get)

    @functools.cached_property
    def send_dialog(self) -> SendDialog:
        return SendDialog(self.tab, self.servers, self._send)

    def _open_servers(self) -> None:
        self._load_servers(self.servers_dialog)
        self.servers_dialog.say("")
        self.servers_dialog.open()

    def _open_search(self) -> None:
        self._load_servers(self.search_dialog)
        self.search_dialog.open()

    def _open_send(self) -> None:
        if paths := self._browsing.selected_files():
            self._load_servers(self.send_dialog)
            self.send_dialog.open_for(paths)
        else:
            self.tab.banner.show_notice("To send, open a DICOM file, or select rows in the study panel.")

    def _load_servers(self, dialog: Dialog) -> None:
        self._front = dialog
        self.servers.reload()

    def _show_failure(self, error: Exception) -> None:
        if self._front is not None and self._front.isVisible():
            self._front.show_failure(error)
        else:
            self.failed.emit(error)

    def _get(self, server: pacs.Server, studies: list[pacs.Study], folder: Path) -> None:
        def show(transfer: pacs.Transfer) -> None:
            if transfer.paths:
                self._browsing.add_files(transfer.paths, reveal=True)

        self.transfers.start(
            f"Getting from {server}",
            lambda cancel, progress: pacs.get(server, studies, folder, cancel=cancel, progress=progress),
            show,
        )

    def _send(self, server: pacs.Server, files: "Outgoing") -> None:
        self.transfers.start(
            f"Sending to {server}",
            lambda cancel, progress: pacs.send(server, files, cancel=cancel, progress=progress),
        )
