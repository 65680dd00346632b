"""What the PACS dialogs share."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from echolume.app.files import Files
from echolume.app.theme import set_tone
from echolume.app.widgets.actions import push_button
from echolume.app.widgets.layout import fill_row, note
from echolume.error_messages import explain
from echolume.errors import EcholumeError, InputError
from echolume.pacs import Tls


def number_box(lowest: int, highest: int, value: int, suffix: str = "") -> QSpinBox:
    box = QSpinBox(minimum=lowest, maximum=highest, value=value, suffix=suffix)
    box.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
    return box


def form(rows: Mapping[str, QWidget]) -> QFormLayout:
    layout = QFormLayout(fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for label, field in rows.items():
        layout.addRow(label, field)
    return layout


def sentence(error: Exception) -> str:
    """Word an error. One that starts with a server's or a file's name keeps its first letter."""
    text = explain(error, window=True)
    if not isinstance(error, EcholumeError):
        return text
    is_clause = isinstance(error, InputError) and text.startswith(("a ", "an ", "the ", "it ", "no "))
    return f"{text[:1].upper() if is_clause else text[:1]}{text[1:]}."


class Dialog(QDialog):
    """A dialog with a line of `message`, for progress, results and errors."""

    def __init__(self, parent: QWidget, title: str, width: int) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(width)
        self.message = note()
        self.column = QVBoxLayout(self)
        self.column.setSpacing(10)

    def say(self, text: str, tone: str = "") -> None:
        self.tell(self.message, text, tone)

    def tell(self, label: QLabel, text: str, tone: str = "") -> None:
        label.setText(text)
        set_tone(label, tone)
        self.make_room()

    def show_failure(self, error: Exception) -> None:
        self.say(sentence(error), "error")

    def make_room(self) -> None:
        """Qt does not enlarge a window for wrapped text."""
        if self.isVisible():
            self.column.activate()
            self.resize(self.width(), max(self.height(), self.column.minimumHeightForWidth(self.width())))


class PathField(QWidget):
    """A path that is typed or chosen."""

    def __init__(self, files: Files, name: str, placeholder: str = "", *, is_folder: bool = False) -> None:
        super().__init__()
        self._files = files
        self._name = name
        self._mode = QFileDialog.FileMode.Directory if is_folder else QFileDialog.FileMode.ExistingFile
        self.edit = QLineEdit(placeholderText=placeholder)
        self.edit.setAccessibleName(name)
        choose = push_button("Choose…", self._choose)
        choose.setAccessibleName(f"Choose: {name}")
        fill_row(self, self.edit, choose, spacing=4, growing=self.edit)
        self.setFocusProxy(self.edit)

    @property
    def path(self) -> Path | None:
        text = self.edit.text().strip()
        if text[:2] in ("~", "~/"):
            return Path.home() / text[2:]
        return Path(text).absolute() if text else None

    def set_path(self, path: Path | str | None) -> None:
        self.edit.setText(str(path or ""))

    def _choose(self) -> None:
        start = self.path.parent if self.path else Path.home()
        self._files.choose_input(
            self._name, self.set_path, mode=self._mode, folder=start, parent=self.window()
        )


class TlsFields:
    """The three files of a TLS connection, as rows of a form that show only while TLS is on."""

    def __init__(self, files: Files, *, ca: str, certificate: str) -> None:
        self.certificate = PathField(files, "Certificate", certificate)
        self.key = PathField(files, "Private key", "In the certificate's file")
        self.ca = PathField(files, "CA file", ca)
        self.rows = {"Cert&ificate": self.certificate, "Private &key": self.key, "CA fi&le": self.ca}

    @property
    def tls(self) -> Tls:
        return Tls(self.ca.path, self.certificate.path, self.key.path)

    def set_tls(self, tls: Tls) -> None:
        self.ca.set_path(tls.ca)
        self.certificate.set_path(tls.certificate)
        self.key.set_path(tls.key)

    def show(self, layout: QFormLayout, shown: bool) -> None:
        for field in self.rows.values():
            layout.setRowVisible(field, shown)
