"""Choosing, opening and saving files, without blocking the window."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, QSize, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFileDialog, QTreeView, QWidget

from echolume.app.preferences import Preferences
from echolume.app.threads import Opener, Task, Worker
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.screenshot import SOFTWARE, SUFFIXES, rgb_of, write_picture
from echolume.batch.export import Saved
from echolume.errors import InputError
from echolume.formats.clip_output import Record
from echolume.formats.staging import check_target, remove_abandoned_staging

ALL_FILES = "All files (*)"  # It is listed first, because DICOM files often have no extension.

_DIALOG_SIZE = QSize(860, 520)
_COLUMN_WIDTHS = (320, 90, 130, 150)

Content = TypeVar("Content")


class Files(QObject):
    """A tab's file dialogs, the folders that they start in, and its reading of files."""

    abandoned = Signal()  # Reading failed or was cancelled.
    reading_changed = Signal(bool)

    def __init__(self, tab: QWidget, preferences: Preferences, opener: Opener, banner: Banner) -> None:
        super().__init__(tab)
        self.opener = opener
        self._tab = tab
        self._preferences = preferences
        self._banner = banner
        self._output_folder: Path | None = None
        opener.progressed.connect(banner.set_progress)
        opener.failed.connect(banner.show_failure)
        opener.failed.connect(self.abandoned)
        for signal in (opener.started, opener.idle, self.abandoned):
            signal.connect(lambda: self.reading_changed.emit(opener.busy))

    @property
    def output_folder(self) -> Path:
        """The folder of the tab's last save, or else that of the last input."""
        return self._output_folder or self._preferences.input_folder or Path.home()

    def open(
        self,
        name: str,
        read: Callable[[Task], Content],
        done: Callable[[Content], object],
        discard: Callable[[Content], object] = lambda _: None,
    ) -> None:
        """Call `read` off the GUI thread, with progress and Cancel in the banner. See `Opener.open`."""
        message = f"Opening {name}…"

        def deliver(content: Content) -> None:
            try:
                done(content)
            finally:
                if self._banner.text == message:  # `done` may have announced further work.
                    self._banner.end_busy()

        self._banner.show_busy(message, self.cancel)
        self.opener.open(read, deliver, discard)

    def cancel(self) -> None:
        self.opener.cancel()
        self.abandoned.emit()

    def choose_input(
        self,
        title: str,
        chosen: Callable[[Path], object],
        filters: Sequence[str] = (),
        *,
        mode: QFileDialog.FileMode = QFileDialog.FileMode.ExistingFile,
        folder: Path | None = None,
        parent: QWidget | None = None,
    ) -> None:
        """Ask for existing files or a folder, and call `chosen` with each.

        Without `folder`, the dialog starts in the folder of the last input, and the choice updates that.
        """

        def accept(names: list[str]) -> None:
            for path in map(Path, names):
                if folder is None:
                    self._preferences.input_folder = path.parent
                chosen(path)

        start = folder or self._preferences.input_folder or Path()
        dialog = QFileDialog(parent or self._tab, title, str(start), ";;".join(filters))
        dialog.setFileMode(mode)
        dialog.filesSelected.connect(accept)
        _show_dialog(dialog)

    def choose_output(
        self,
        title: str,
        suggestion: Path,
        kind: str,
        suffixes: Sequence[str],
        chosen: Callable[[Path], object],
    ) -> None:
        """Ask for a name to write to. The dialog asks before it accepts the name of an existing file."""

        def accept(name: str) -> None:
            self._output_folder = Path(name).parent
            chosen(Path(name))

        dialog = QFileDialog(self._tab, title, str(suggestion.parent), f"{kind} (*{' *'.join(suffixes)})")
        if sys.platform == "linux":  # The desktops' dialogs ask about the name before it gets its suffix.
            dialog.setOption(QFileDialog.Option.DontUseNativeDialog)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffixes[0])
        dialog.selectFile(suggestion.name)
        dialog.fileSelected.connect(accept)
        _show_dialog(dialog)


class Saver:
    """Asks for a name, guards the inputs, writes off the GUI thread, and announces the result.

    It has its own banner, so that opening a file neither hides the progress nor takes over Cancel.
    """

    def __init__(self, files: Files, worker: Worker, banner: Banner) -> None:
        self.worker = worker
        self.banner = banner
        self._files = files
        self._announced: set[str] = set()
        worker.progressed.connect(banner.set_progress)
        worker.failed.connect(banner.show_save_failure)
        worker.idle.connect(banner.end_busy)

    def save(
        self,
        title: str,
        name: str,
        write: Callable[[Path, Task], Saved | None],
        *,
        inputs: Sequence[Path | None] = (),
        kind: str = "",
        suffixes: tuple[str, ...] = (),
        other_suffixes: tuple[str, ...] = (),
        folder: Path | None = None,
        contents: str = "",
        done: Callable[[], object] = lambda: None,
    ) -> None:
        """Show a save dialog that suggests `name`, and write the chosen file.

        Parameters
        ----------
        write : runs off the GUI thread. It returns `Saved` if it has notices, or wrote several files.
        inputs : files that must not be overwritten.
        kind, suffixes : the dialog's filter. By default, they come from the suffix of `name`.
        other_suffixes : are accepted too, if the user types one.
        folder : where the dialog starts. By default, `Files.output_folder`.
        contents : describes what was saved, in the announcement.
        done : is called on the GUI thread once the file is written.
        """
        suffixes = suffixes or (Path(name).suffix,)

        def job(chosen: Path, task: Task) -> Saved:
            task.post(self.banner.show_busy, f"Saving {chosen.name}…", task.cancelled.set)
            target = _with_suffix(chosen, suffixes + other_suffixes)
            check_target(target, [target.suffix.lower()], inputs)
            remove_abandoned_staging(target.parent)
            return write(target, task) or Saved([target], [])

        def finish(saved: Saved) -> None:
            done()
            self._announce(saved, contents)

        def start(chosen: Path) -> None:
            self.banner.clear_save_failures()
            self.worker.start(lambda task: job(chosen, task), finish)

        suggestion = (folder or self._files.output_folder) / _safe_file_name(name)
        self._files.choose_output(title, suggestion, kind or suffixes[0][1:].upper(), suffixes, start)

    def save_view(
        self,
        picture: QImage,
        stem: str,
        inputs: Sequence[Path | None],
        check: Callable[[Path], object] = lambda _: None,
    ) -> None:
        """Ask for a name, and write a view as PNG or TIFF. `check` may refuse it, off the GUI thread."""

        def write(target: Path, _: Task) -> None:
            check(target)
            record = Record(SOFTWARE, f"A view, drawn by {SOFTWARE}.")
            write_picture(rgb_of(picture), target, record, tiff=target.suffix.lower() != ".png")

        suffixes = SUFFIXES["png"] + SUFFIXES["tiff"]
        self.save(
            "Save the view", f"{stem}_view.png", write, inputs=inputs, kind="PNG or TIFF", suffixes=suffixes
        )

    def clear_announcements(self) -> None:
        """Remove the notices of finished saves, which would be read as being about the next file."""
        while self._announced:
            self.banner.withdraw(self._announced.pop())

    def _announce(self, saved: Saved, contents: str) -> None:
        first, *others = saved.paths
        names = f"{first.name} to {others[-1].name}" if others else first.name
        if contents:
            names = f"{contents} as {names}"
        text = " ".join([f"Saved {names} in {first.parent}.", *saved.notices])
        self._announced.add(text)
        self.banner.show_notice(text, temporary=not saved.notices)


def refuse_existing(path: Path) -> None:
    """Raise `InputError` if something exists under a name that the dialog has not asked about."""
    if os.path.lexists(path):
        raise InputError(f"{path}: it exists already; choose another name")


def without_suffixes(name: str) -> str:
    """Return the start of a suggested file name. The numbers of a UID or of an address are no suffix."""
    return re.sub(r"(?i)(\.igs|\.se[gq])?(\.[a-z]\w{1,4})?(\.gz)?$", "", name, count=1)


def _with_suffix(chosen: Path, suffixes: tuple[str, ...]) -> Path:
    """Add the first suffix to a name that has none of them."""
    if chosen.name.lower().endswith(suffixes):
        return chosen
    target = chosen.with_name(chosen.name + suffixes[0])
    refuse_existing(target)
    return target


def _safe_file_name(text: str) -> str:
    """Replace the characters that some file system forbids."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]+', "_", text)


def _show_dialog(dialog: QFileDialog) -> None:
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
    if files := dialog.findChild(QTreeView, "treeView"):  # Qt's own dialog, which starts too small to read.
        dialog.resize(_DIALOG_SIZE.boundedTo(dialog.screen().availableSize() * 0.85))
        for column, width in enumerate(_COLUMN_WIDTHS):
            files.setColumnWidth(column, width)
