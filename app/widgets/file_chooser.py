"""File dialogs that leave the window running."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget


def choose_to_read(
    parent: QWidget,
    title: str,
    folder: Path,
    mode: QFileDialog.FileMode,
    chosen: Callable[[list[Path]], object],
    filters: Sequence[str] = (),
) -> None:
    dialog = _dialog(parent, title, folder, filters)
    dialog.setFileMode(mode)
    dialog.filesSelected.connect(lambda names: chosen([Path(name) for name in names]))
    dialog.open()


def choose_to_write(
    parent: QWidget, title: str, offer: Path, kind: str, chosen: Callable[[Path], object]
) -> None:
    """The dialog asks before it gives the name of a file that exists."""
    dialog = _dialog(parent, title, offer.parent, [f"{kind} (*{offer.suffix})"])
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(offer.suffix)
    dialog.selectFile(offer.name)
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    dialog.open()


def _dialog(parent: QWidget, title: str, folder: Path, filters: Sequence[str]) -> QFileDialog:
    dialog = QFileDialog(parent, title, str(folder), ";;".join(filters))
    dialog.finished.connect(dialog.deleteLater)
    return dialog
