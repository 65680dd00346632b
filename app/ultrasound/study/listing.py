"""Filling the study panel from a folder, and opening its first clip."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.study.opening import Opening
from echolume.app.ultrasound.study.panel import StudyPanel
from echolume.app.ultrasound.study.scanner import Scanner, Search
from echolume.error_messages import explain
from echolume.formats.file_errors import errors_prefixed, printable
from echolume.formats.folder_sample import holds_one_clip, sample_folder
from echolume.formats.listing import is_dicomdir, natural_order
from echolume.study.entry import IndexEntry
from echolume.study.index import Progress, index_folder, index_paths

_FIRST_CLIP_MS = 1500  # A small folder is listed whole by then, so that its first clip is the top row.
_CANCELLED = "Reading was cancelled, so the list is incomplete."


@dataclass
class _Request:
    source: Path | None  # The folder or the DICOMDIR; None for dropped files.
    root: Path
    opens_first: bool
    sources_opened: int
    is_one_clip: bool = False  # The search's thread sets it, before its first entry.
    has_rows: bool = False


class Listing(QObject):
    """What is listed stays until a new search has found something, so that a wrong folder loses nothing."""

    changed = Signal()
    panel_needed = Signal()

    def __init__(self, parent: QObject, workspace: Workspace, panel: StudyPanel, opening: Opening) -> None:
        super().__init__(parent)
        self.source: Path | None = None  # The folder or the DICOMDIR that is listed.
        self._tab = workspace.tab
        self._session = workspace.session
        self._panel = panel
        self._opening = opening
        self._request = _Request(None, Path(), opens_first=False, sources_opened=0)
        self._scanner = Scanner(self, self._tab.threads.opener())
        self._first_clip = QTimer(self, singleShot=True, interval=_FIRST_CLIP_MS)
        self._scanner.found.connect(self._add)
        self._scanner.ended.connect(self._finish)
        self._first_clip.timeout.connect(self._open_first)

    @property
    def busy(self) -> bool:
        return self._scanner.busy

    def list_folder(self, path: Path, *, opens_first: bool) -> None:
        root = path.parent if is_dicomdir(path) else path
        request = _Request(path, root, opens_first, self._session.sources_opened)

        def search(progress: Progress) -> Iterator[IndexEntry]:
            entries = index_folder(path, progress=progress)
            if opens_first and path == root:
                with errors_prefixed(str(path)):
                    request.is_one_clip = holds_one_clip(sample_folder(path))
            return entries

        self._start(request, search)

    def list_paths(self, paths: Sequence[Path]) -> None:
        ordered = sorted(paths, key=natural_order)
        request = _Request(None, ordered[0].parent, True, self._session.sources_opened)
        self._start(request, lambda progress: index_paths(ordered, progress=progress))

    def cancel(self) -> None:
        if self.busy and self._request.has_rows:
            self._panel.problem = _CANCELLED
        self._scanner.cancel()
        self._first_clip.stop()
        self.changed.emit()

    def _start(self, request: _Request, search: Search) -> None:
        self.cancel()
        if request.opens_first:
            self._tab.files.cancel()  # The latest thing that the user opened wins.
            self._tab.banner.end_busy()
        self._request = request
        self._scanner.start(search)
        self._first_clip.start()
        self.changed.emit()

    def _add(self, entries: Iterator[IndexEntry]) -> None:
        request = self._request
        if not request.has_rows:
            request.has_rows = True
            self.source = request.source
            self._panel.clear(request.root)
            self.panel_needed.emit()
        self._panel.add(entries)
        self.changed.emit()
        if not self._first_clip.isActive():
            self._open_first()

    def _finish(self, error: Exception | None) -> None:
        request = self._request
        self._first_clip.stop()
        if request.has_rows:
            self._open_first()
            if request.opens_first:
                self._opening.explain_no_clip()
            self._panel.problem = explain(error, window=True) if error else ""
        elif error:
            self._tab.banner.show_failure(error)
        elif request.source:
            self._tab.banner.show_error(f"{printable(str(request.source))}: the folder holds no pictures")
        else:
            self._tab.banner.show_error("None of the files that were dropped is DICOM, a picture or a video.")
        self.changed.emit()

    def _starts_in(self, folder: Path) -> bool:
        """It does not if patients lie below numbered pictures, such as their contact sheets."""
        return next(self._panel.model.file_rows()).first.path.parent == folder

    def _open_first(self) -> None:
        """Open the first clip of a new list, unless the user has opened something meanwhile."""
        request = self._request
        if not request.has_rows:
            self.panel_needed.emit()  # The search is slow, and the panel has its progress and Cancel.
        elif request.sources_opened != self._session.sources_opened or self._tab.files.opener.busy:
            request.opens_first = False
        elif request.opens_first and request.is_one_clip and self._starts_in(request.root):
            request.opens_first = False
            self._opening.play_folder(request.root)
        elif request.opens_first:
            request.opens_first = not self._opening.open_first()
