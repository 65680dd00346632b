"""Saving the volume on show, and screenshots."""

import functools
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QWidget

from echolume.app.preferences import Preferences
from echolume.app.volume.save_dialog import SaveDialog
from echolume.app.volume.session import Session
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.file_chooser import choose_to_write, safe_name, with_ending
from echolume.app.widgets.screenshot import write_snapshot
from echolume.app.widgets.worker import Worker
from echolume.backends import on_host
from echolume.errors import Cancelled, InputError
from echolume.formats.staging import clear_litter
from echolume.formats.volume import VolumeHeader
from echolume.formats.volumes.writing import VOLUME_FORMATS, write_slabs
from echolume.volume_view.flow_snapshot import FlowSnapshot

_SUFFIXES = tuple(suffix for known in VOLUME_FORMATS for suffix in known.suffixes)


def _stem(header: VolumeHeader) -> str:
    stem = re.sub(r"(?i)(\.[a-z]\w{1,3})?(\.gz)?$", "", header.name, count=1)
    return safe_name(stem) + f"_{header.index + 1}" * bool(header.choices)


class Saving(QObject):
    """Its banner is its own, so that opening a file neither hides the progress nor takes over Cancel."""

    def __init__(self, tab: QWidget, session: Session, preferences: Preferences) -> None:
        super().__init__(tab)
        self._tab, self._session, self._preferences = tab, session, preferences
        self.banner = Banner()
        self._folder: Path | None = None
        self.worker = Worker(self, "save")
        self.worker.failed.connect(self.banner.show_loss)
        self.worker.idle.connect(self.banner.end_busy)

    def save_volume(self) -> None:
        volume, snapshot = self._session.volume, self._session.snapshot
        if volume is None or snapshot is None:
            return
        self._session.hold()  # So that what is saved stays in sight.
        header = volume.header
        dialog = SaveDialog(self._tab, header, snapshot.time, self._preferences)

        def ask_where() -> None:
            known = dialog.format
            write = functools.partial(self._write, header, snapshot, dialog.types.currentData())
            name = f"{_stem(header)}_{'smoothed' if snapshot.step else 'original'}"
            self._ask_where("Save the volume", name, known.label, known.suffixes, _SUFFIXES, write)

        dialog.accepted.connect(ask_where)
        dialog.open()

    def save_screenshot(self, picture: QImage) -> None:
        if self._session.volume is None:
            return
        header = self._session.volume.header

        def write(target: Path, _: threading.Event) -> tuple[str, ...]:
            if target.exists() and any(file.exists() and target.samefile(file) for file in header.files):
                raise InputError(f"{target}: it is an input, and is never overwritten; choose another name")
            write_snapshot(picture, target)
            return ()

        self._ask_where("Save a screenshot", f"{_stem(header)}_view", "PNG", (".png",), (), write)

    def _ask_where(
        self,
        title: str,
        name: str,
        kind: str,
        suffixes: tuple[str, ...],
        also_allowed: tuple[str, ...],
        write: Callable[[Path, threading.Event], tuple[str, ...]],
    ) -> None:
        def job(chosen: Path, cancel: threading.Event) -> tuple[Path, tuple[str, ...]]:
            self.worker.post(self.banner.show_busy, f"Saving {chosen.name}…", cancel.set)
            target = with_ending(chosen, suffixes + also_allowed)
            clear_litter(target.parent)
            return target, write(target, cancel)

        def start(chosen: Path) -> None:
            self._folder = chosen.parent
            self.banner.forget_losses()
            self.worker.start(functools.partial(job, chosen), lambda saved: self._announce(*saved))

        recent = self._preferences.recent_files()
        folder = self._folder or (recent[0].parent if recent else Path.home())
        choose_to_write(self._tab, title, folder / (name + suffixes[0]), kind, start, suffixes)

    def _write(
        self,
        header: VolumeHeader,
        snapshot: FlowSnapshot,
        dtype: str | None,
        target: Path,
        cancel: threading.Event,
    ) -> tuple[str, ...]:
        def planes() -> Iterator[np.ndarray]:
            for k in range(header.shape[0]):
                if cancel.is_set():
                    raise Cancelled("it was cancelled")
                self.worker.post(self.banner.set_progress, k, header.shape[0])
                yield on_host(snapshot.values[k : k + 1])

        return write_slabs(target, header, planes(), dtype=dtype, record=snapshot.record())

    def _announce(self, path: Path, notices: tuple[str, ...]) -> None:
        text = " ".join([f"Saved {path.name} in {path.parent}.", *notices])
        self.banner.show_notice(text, passing=not notices)
