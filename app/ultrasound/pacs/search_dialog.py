"""Searching a PACS, and choosing the studies to get."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialogButtonBox, QHBoxLayout, QLineEdit, QTreeWidget, QTreeWidgetItem

from echolume import pacs
from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.ultrasound.pacs.parts import Dialog, PathField, form
from echolume.app.ultrasound.pacs.servers import ServerChoice, ServerList
from echolume.app.widgets.actions import push_button
from echolume.app.widgets.layout import plain_tip, row
from echolume.errors import InputError
from echolume.folders import data_folder
from echolume.formats.file_errors import printable
from echolume.formats.identity import parse_date

_FOLDER_KEY = "pacs/get_folder"
_COLUMNS = ("Patient", "ID", "Born", "Date", "Modality", "Files", "Description")
_DATE = _COLUMNS.index("Date")
_FILES = _COLUMNS.index("Files")
_WIDEST_COLUMN = 220
_SIZE = QSize(820, 520)
_STUDY = Qt.ItemDataRole.UserRole


def _row_for(study: pacs.Study, number: int) -> QTreeWidgetItem:
    identity = study.identity
    texts = (
        identity.display_name,
        identity.patient_id,
        str(parse_date(identity.birth_date) or identity.birth_date),
        study.date_text,
        " ".join(study.modalities),
        "",
        identity.study_description,
    )
    item = QTreeWidgetItem([printable(text) for text in texts])
    for column, text in enumerate(texts):
        item.setToolTip(column, plain_tip(text))
    item.setData(_FILES, Qt.ItemDataRole.DisplayRole, study.files)  # A number sorts as one.
    item.setData(0, _STUDY, number)
    return item


class SearchDialog(Dialog):
    """It keeps its results when it is closed, so that the user can come back for another study."""

    def __init__(
        self, tab: Tab, servers: ServerList, get: Callable[[pacs.Server, list[pacs.Study], Path], object]
    ) -> None:
        super().__init__(tab, "Get from PACS", 600)
        self.worker = tab.threads.worker("pacs-search")
        self._preferences = tab.preferences
        self._servers = servers
        self._get = get
        self._studies: list[pacs.Study] = []
        self.choice = ServerChoice(servers)
        self.name = QLineEdit(placeholderText="Family name, given name")
        self.patient_id = QLineEdit()
        self.accession = QLineEdit()
        self.date = QLineEdit(placeholderText="today, 25 Mar 2024, 2024-03")
        self.date.setToolTip("A day, a month or a year; last 7 days; or a range: 2024-01-01 to 2024-03-25")
        self.description = QLineEdit()
        self.modality = QLineEdit(placeholderText="Any. US is ultrasound")
        self.search_button = push_button("&Search", self._search_or_stop)
        self.results = QTreeWidget()
        self.results.setRootIsDecorated(False)
        self.results.setUniformRowHeights(True)
        self.results.setAccessibleName("Studies")
        self.results.setHeaderLabels(_COLUMNS)
        self.results.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.results.setSortingEnabled(True)
        self.results.sortByColumn(_DATE, Qt.SortOrder.DescendingOrder)
        self.folder = PathField(tab.files, "Folder for the studies", is_folder=True)
        self.folder.set_path(self._preferences.get(_FOLDER_KEY, "") or data_folder() / "From PACS")
        self.get_button = push_button("&Get", self._get_selected)
        self._lay_out()
        self.choice.changed.connect(self._start_again)
        self.results.itemSelectionChanged.connect(self._enable_buttons)
        self.results.itemDoubleClicked.connect(self._get_selected)
        self.worker.failed.connect(self.show_failure)
        self.worker.started.connect(self._enable_buttons)
        self.worker.idle.connect(self._end_search)
        self.finished.connect(self.worker.cancel)
        self._start_again()

    def _lay_out(self) -> None:
        self.column.addLayout(form({"Se&rver": self.choice}))
        filters = QHBoxLayout()
        self.column.addLayout(filters)
        filters.addLayout(
            form({"&Name": self.name, "Patient &ID": self.patient_id, "&Accession": self.accession})
        )
        filters.addLayout(
            form({"&Date": self.date, "D&escription": self.description, "&Modality": self.modality})
        )
        self.column.addWidget(row(self.message, self.search_button))
        self.column.addWidget(self.results, 1)
        self.column.addLayout(form({"Store in &folder": self.folder}))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.addButton(self.get_button, QDialogButtonBox.ButtonRole.ActionRole)
        buttons.rejected.connect(self.reject)
        self.column.addWidget(buttons)
        for field in (self.name, self.patient_id, self.accession, self.date, self.description, self.modality):
            field.textEdited.connect(lambda: self.search_button.setDefault(True))
        self.resize(self.screen().availableSize().boundedTo(self.sizeHint().expandedTo(_SIZE)) * 0.95)
        self.name.setFocus()

    def _start_again(self) -> None:
        """The results belong to the server that gave them."""
        self.worker.cancel()
        self._show(pacs.Found([], []))
        if self.choice.server:
            self.say("Fill in what you know, and click Search.")
        else:
            self.say("Click Servers… to add your PACS first.", "warning")

    def _enable_buttons(self) -> None:
        is_chosen = bool(self.results.selectedItems())
        self.search_button.setText("&Stop" if self.worker.busy else "&Search")
        self.search_button.setEnabled(self.choice.server is not None)
        self.get_button.setEnabled(is_chosen)
        (self.get_button if is_chosen else self.search_button).setDefault(True)

    def _search_or_stop(self) -> None:
        if self.worker.busy:
            self.worker.cancel()
            return
        if not (server := self.choice.server):
            return
        self._show(pacs.Found([], []))
        try:
            query = pacs.Query(
                patient_name=self.name.text(),
                patient_id=self.patient_id.text(),
                accession=self.accession.text(),
                date=self.date.text(),
                description=self.description.text(),
                modality=self.modality.text(),
            )
        except InputError as error:
            self.show_failure(error)
            return

        def job(task: Task) -> None:
            task.post(self._show, pacs.find(server, query, cancel=task.cancelled))

        self._servers.use(server)
        self.say(f"Searching {server}…", "busy")
        self.worker.start(job)

    def _end_search(self) -> None:
        self._enable_buttons()
        if self.message.property("tone") == "busy":
            self.say("The search was stopped.")

    def _show(self, found: pacs.Found) -> None:
        self.results.clear()
        self._studies = found.studies
        self.results.addTopLevelItems([_row_for(study, number) for number, study in enumerate(found.studies)])
        for column in range(len(_COLUMNS) - 1):
            self.results.resizeColumnToContents(column)
            self.results.setColumnWidth(column, min(self.results.columnWidth(column) + 12, _WIDEST_COLUMN))
        count = len(found.studies)
        if found.problems:
            self.say(" ".join(f"{problem}." for problem in found.problems), "warning")
        elif count > 1:
            self.say(f"{count:,} studies match. Select those you want, and click Get.")
        else:
            self.say("1 study matches. Select it, and click Get." if count else "No study matches.")
        self._enable_buttons()

    def _get_selected(self) -> None:
        studies = [self._studies[item.data(0, _STUDY)] for item in self.results.selectedItems()]
        if not (folder := self.folder.path):
            self.say("Choose a folder for the studies.", "error")
        elif studies and (server := self.choice.server):
            self._preferences.set(_FOLDER_KEY, str(folder))
            self._get(server, studies, folder)
            self.accept()
