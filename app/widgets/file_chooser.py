"""File dialogs that leave the window running."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QFileDialog, QTreeView, QWidget

from echolume.errors import InputError

_SIZE = QSize(860, 520)
_COLUMN_WIDTHS = (320, 90, 130, 150)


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
    _show(dialog)


def choose_to_write(
    parent: QWidget,
    title: str,
    offer: Path,
    kind: str,
    chosen: Callable[[Path], object],
    suffixes: Sequence[str] = (),
) -> None:
    """The dialog asks before it gives the name of a file that exists."""
    suffixes = suffixes or [offer.suffix]
    dialog = _dialog(parent, title, offer.parent, [f"{kind} (*{' *'.join(suffixes)})"])
    if sys.platform == "linux":  # The desktops' dialogs ask about the name before it gets its suffix.
        dialog.setOption(QFileDialog.Option.DontUseNativeDialog)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffixes[0])
    dialog.selectFile(offer.name)
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    _show(dialog)


def with_ending(chosen: Path, suffixes: tuple[str, ...]) -> Path:
    """Add the first suffix to a name that has none of them. The dialog has not asked about that name."""
    if chosen.name.lower().endswith(suffixes):
        return chosen
    target = chosen.with_name(chosen.name + suffixes[0])
    if os.path.lexists(target):
        raise InputError(f"{target}: it exists already; choose another name")
    return target


def safe_name(text: str) -> str:
    """Without the characters that some file system forbids."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", text)


def _dialog(parent: QWidget, title: str, folder: Path, filters: Sequence[str]) -> QFileDialog:
    dialog = QFileDialog(parent, title, str(folder), ";;".join(filters))
    dialog.finished.connect(dialog.deleteLater)
    return dialog


def _show(dialog: QFileDialog) -> None:
    dialog.open()
    if files := dialog.findChild(QTreeView, "treeView"):  # Qt's own dialog, which starts too small to read.
        dialog.resize(_SIZE.boundedTo(dialog.screen().availableSize() * 0.85))
        for column, width in enumerate(_COLUMN_WIDTHS):
            files.setColumnWidth(column, width)
