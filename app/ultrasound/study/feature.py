"""The study panel's commands, and how its parts are wired together."""

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSplitter

from echolume.app.theme import icon
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.study.listing import Listing
from echolume.app.ultrasound.study.opening import Opening
from echolume.app.ultrasound.study.panel import StudyPanel
from echolume.app.ultrasound.study.rows import Row
from echolume.app.widgets.actions import fill_menu, make_action, make_switch
from echolume.formats.file_errors import counted
from echolume.formats.folder_sample import holds_one_clip, sample_folder
from echolume.formats.listing import is_dicomdir
from echolume.study.entry import IndexEntry
from echolume.study.grouping import list_order
from echolume.study.index import index_paths, write_index


class Browsing(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        threads = self.tab.threads
        action = functools.partial(make_action, self.tab)
        self.show_panel = make_switch(self.tab, "Study &Panel", self._toggle_panel, "F9")
        hide = action("Hide the Study Panel", self.show_panel.trigger, tip="Hide the study panel (F9)")
        hide.setIcon(icon("chevron-left"))
        self.panel = StudyPanel(threads.opener(), hide)
        self.panel.hide()
        self.model = self.panel.model
        self.opening = Opening(workspace, self.model)
        self.listing = Listing(self, workspace, self.panel, self.opening)
        self.next_clip = action("&Next Clip", lambda: self.opening.step(1), "PgDown")
        self.previous_clip = action("Pre&vious Clip", lambda: self.opening.step(-1), "PgUp")
        self.find_action = action("&Find in the Studies", self._focus_search, "Ctrl+F")
        self.play_folder = action("Play Folder as One Clip", self._play_folder)
        self.save_list = action("&Save the List…", self._save_list)
        self.row_menu = QMenu(self.panel)
        self._open_row = action("Open", self._open_current_row)
        self.row_menu.addActions([self._open_row, self.play_folder])
        self.row_menu.addSeparator()
        self._adder = threads.worker("index")
        self._sources_followed = 0
        self._has_width = False
        self._connect_signals()
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        steps = [self.next_clip, self.previous_clip]
        fill_menu(menu, [self.show_panel, self.find_action, *steps], [self.play_folder, self.save_list])
        menu.addSeparator()

    def handles(self, path: Path) -> bool:
        """Take a DICOMDIR, and any folder but one of numbered pictures alone, which the player takes."""
        if not os.path.isdir(path):  # noqa: PTH112  Path.is_dir can raise.
            return is_dicomdir(path)
        with contextlib.suppress(OSError):  # Listing it reports the error.
            sample = sample_folder(path)
            return bool(sample.dicom or sample.subfolders) or not holds_one_clip(sample)
        return True

    def open_path(self, path: Path) -> None:
        self.listing.list_folder(path, opens_first=True)

    def open_paths(self, paths: Sequence[Path]) -> None:
        """List several files and folders in place of what is listed, and open the first clip."""
        self.listing.list_paths(paths)

    def selected_files(self) -> list[Path]:
        """Return the readable files under the selected rows, or else the open clip's.

        Files that the search leaves out are not selected, and a hidden panel has no selection.
        """
        if selected := set([] if self.panel.isHidden() else self.panel.tree.selected_rows()):
            rows = {row for heading in selected for row in heading.file_rows() if self.model.is_shown(row)}
            return [path for row in self.model.file_rows() if row in rows for path in row.readable_files()]
        clip = self.session.clip
        if clip is None or clip.path is None:
            return []
        return [clip.path] if clip.path in clip.files else list(clip.files)  # Those of a folder of frames.

    def add_files(self, paths: Sequence[Path], *, reveal: bool = False) -> None:
        """List these files too, and show the panel. With `reveal`, scroll to the first."""
        own = [Path(path).absolute() for path in paths]
        self._adder.start(
            lambda task: list(index_paths(own, progress=lambda _: task.check())),
            lambda entries: self._add_received(entries, reveal),
        )

    def add_row_action(self, action: QAction) -> None:
        """Offer a command on the selected rows, in the panel's context menu."""
        self.row_menu.addAction(action)

    def stop(self) -> None:
        self.listing.cancel()

    def _connect_signals(self) -> None:
        tree = self.panel.tree
        tree.row_chosen.connect(self.opening.open_row)
        tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        tree.customContextMenuRequested.connect(self._show_row_menu)
        tree.selectionModel().currentChanged.connect(lambda: self._enable_commands())
        tree.clicked.connect(lambda index: self.opening.explain_row(self.model.row_at(index)))
        self.panel.stop_button.clicked.connect(self.listing.cancel)
        self.listing.changed.connect(self._refresh)
        self.listing.panel_needed.connect(lambda: self._set_panel_shown(True))
        self._adder.failed.connect(self.failed)
        self.session.source_changed.connect(self._follow_source)

    def _add_received(self, entries: list[IndexEntry], reveal: bool) -> None:
        if entries:
            self._set_panel_shown(True)
            self.panel.add(entries)
            if reveal:
                self.panel.reveal(min(entries, key=list_order).path)
            self._refresh()

    def _open_current_row(self) -> None:
        if row := self.model.row_at(self.panel.tree.currentIndex()):
            self.opening.open_row(row)

    def _row_of_open_clip(self) -> Row | None:
        clip = self.session.clip
        return self.model.row_of(clip.path) if clip else None

    def _follow_source(self) -> None:
        """Mark the clip that has opened. The selection follows, so that no command acts on an earlier one."""
        if self._sources_followed == self.session.sources_opened:
            return
        self._sources_followed = self.session.sources_opened
        clip = self.session.clip
        self.opening.position = clip.path if clip else None
        row = self._row_of_open_clip()
        self.panel.mark_open(row)
        if row and self.listing.source:  # Or its own clips would push it out of the recent files.
            self.tab.preferences.add_recent_file(self.listing.source)
        self._enable_commands()

    def _refresh(self) -> None:
        if (row := self._row_of_open_clip()) is not self.panel.open_row:
            self.panel.mark_open(row)
        self.panel.show_status(reading=self.listing.busy)
        self._enable_commands()

    def _enable_commands(self) -> None:
        for action in (self.next_clip, self.previous_clip, self.save_list):
            action.setEnabled(self.model.file_count > 0)
        self.play_folder.setEnabled(self._folder_to_play() is not None)

    def _folder_to_play(self) -> Path | None:
        """Return the folder of the current row's files, or else that of the open clip."""
        row = None if self.panel.isHidden() else self.model.row_at(self.panel.tree.currentIndex())
        if row:
            return row.first.path.parent
        clip = self.session.clip
        return clip.path.parent if clip and clip.path and clip.path in clip.files else None

    def _play_folder(self) -> None:
        if folder := self._folder_to_play():
            self.opening.play_folder(folder)

    def _save_list(self) -> None:
        entries = [
            entry for row in self.model.file_rows() if self.model.is_shown(row) for entry in row.entries
        ]
        contents = f"a list of {counted(len(entries), 'file')}"
        self.tab.saver.save(
            "Save the list", "studies.csv", lambda path, _: write_index(path, entries), contents=contents
        )

    def _show_row_menu(self, point: QPoint) -> None:
        tree = self.panel.tree
        if row := self.model.row_at(tree.currentIndex()):
            self._open_row.setEnabled(row.kind is not None)
            self.row_menu.popup(tree.viewport().mapToGlobal(point))

    def _toggle_panel(self, shown: bool) -> None:
        """Show or hide the panel. If nothing is listed yet, it lists the open clip's folder."""
        self._set_panel_shown(shown)
        clip = self.session.clip
        if not shown:
            self.view.setFocus()
        elif clip and clip.path and not (self.model.file_count or self.listing.busy):
            self.listing.list_folder(
                clip.path.parent if clip.path in clip.files else clip.path, opens_first=False
            )

    def _set_panel_shown(self, shown: bool) -> None:
        self.show_panel.setChecked(shown)
        self.panel.setVisible(shown)
        splitter = self.panel.parentWidget()
        if shown and not self._has_width and isinstance(splitter, QSplitter):
            self._has_width = True
            self.tab.remember_sizes("ultrasound/studies", splitter)

    def _focus_search(self) -> None:
        if self.panel.isHidden():
            self._toggle_panel(True)
        self.panel.search.setFocus(Qt.FocusReason.ShortcutFocusReason)
        self.panel.search.selectAll()
