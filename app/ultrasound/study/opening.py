"""Opening the study panel's rows, and stepping from clip to clip."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, cast

from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.study.model import StudyModel
from echolume.app.ultrasound.study.rows import Row
from echolume.formats import Clip, read_clip
from echolume.formats.file_errors import printable
from echolume.formats.tab_choice import VOLUME
from echolume.study.entry import VOLUMES, Kind


class _ClipTab(Protocol):
    def open_clip(self, name: str, load: Callable[[], Clip], path: Path | None = None) -> None: ...

    def open_path(self, path: Path) -> None: ...


class _Window(Protocol):
    def start(self, path: Path | None, tab: str | None = None) -> None: ...


class Opening:
    def __init__(self, workspace: Workspace, model: StudyModel) -> None:
        self._tab = workspace.tab
        self._session = workspace.session
        self._model = model
        # The clip last asked for. Steps start from it, so that one that does not open is passed over.
        self.position: Path | None = None

    def open_row(self, row: Row) -> None:
        entry = row.first
        name = printable(entry.path.name)
        if row.is_clip:
            self._play(entry.path)
        elif entry.kind in VOLUMES:
            cast(_Window, self._tab.window()).start(entry.path, VOLUME)
        elif entry.kind is Kind.MEASUREMENTS:
            self._tab.open_path(entry.path)
        elif entry.kind is Kind.DAMAGED:
            self._tab.banner.show_error(f"{printable(str(entry.path))}: {entry.cause}")
        else:
            self._tab.banner.show_notice(f"{name} holds no image to show.", temporary=True)

    def explain_row(self, row: Row | None) -> None:
        """Say how to open a row that a click only selects."""
        if row and row.kind in VOLUMES:
            self._tab.banner.show_notice("Double-click it to open it on the Volume tab.", temporary=True)
        elif row and row.kind is Kind.MEASUREMENTS:
            self._tab.banner.show_notice("Double-click it to open its measurements.", temporary=True)

    def explain_no_clip(self) -> None:
        """Say so, since the picture on show may be another patient's."""
        sentences = ["The list has no clip to play."]
        if any(row.kind in VOLUMES for row in self._model.file_rows()):
            sentences.append("Double-click a series to open it on the Volume tab.")
        if self._session.clip:
            sentences.append("What was open before is still shown.")
        self._tab.banner.show_notice(" ".join(sentences))

    def open_first(self) -> bool:
        """Open the first clip, and return whether there is one."""
        first = next((row for row in self._model.file_rows() if row.is_clip), None)
        if first:
            self.open_row(first)
        return first is not None

    def play_folder(self, folder: Path) -> None:
        self.position = None
        cast(_ClipTab, self._tab).open_clip(folder.name, lambda: read_clip(folder), folder)

    def step(self, direction: int) -> None:
        """Open the next clip that the search shows, or with -1 the previous one."""
        rows = list(self._model.file_rows())[::direction]
        if start := self._model.row_of(self.position):
            del rows[: rows.index(start) + 1]
        if row := next((row for row in rows if row.is_clip and self._model.is_shown(row)), None):
            self.open_row(row)
        else:
            side = "after" if direction > 0 else "before"
            self._tab.banner.show_notice(f"The list has no clip {side} this one.", temporary=True)

    def _play(self, path: Path) -> None:
        clip = self._session.clip
        is_open = clip is not None and clip.path == path and not self._tab.files.opener.busy
        is_opening = self.position == path and self._tab.files.opener.busy
        self.position = path
        if not (is_open or is_opening):
            cast(_ClipTab, self._tab).open_path(path)  # It may hold raw lines.
