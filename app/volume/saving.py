"""Saving the volume on show, and screenshots."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PySide6.QtGui import QImage

from echolume.app.tab import Tab
from echolume.app.threads import Task
from echolume.app.volume.save_dialog import SaveDialog
from echolume.app.volume.session import Session
from echolume.app.widgets.screenshot import write_png
from echolume.backends import on_host
from echolume.batch.export import Saved
from echolume.formats.volume import VolumeHeader
from echolume.formats.volumes.writing import VOLUME_FORMATS, write_slabs
from echolume.volume_view.flow_snapshot import FlowSnapshot

_SUFFIXES = tuple(suffix for known in VOLUME_FORMATS for suffix in known.suffixes)


def _stem(header: VolumeHeader) -> str:
    stem = re.sub(r"(?i)(\.[a-z]\w{1,3})?(\.gz)?$", "", header.name, count=1)
    return f"{stem}_{header.index + 1}" if header.choices else stem


def save_volume(tab: Tab, session: Session) -> None:
    """Ask for a format and a name, and save the step that is shown."""
    if session.volume is None or session.snapshot is None:
        return
    header = session.volume.header
    snapshot = session.snapshot
    session.hold()  # So that the views keep showing what is saved.
    dialog = SaveDialog(tab, header, snapshot.time, tab.preferences)

    def choose_name() -> None:
        suffixes = dialog.format.suffixes
        tab.saver.save(
            "Save the volume",
            f"{_stem(header)}_{'smoothed' if snapshot.step else 'original'}{suffixes[0]}",
            functools.partial(_write_volume, header, snapshot, dialog.types.currentData()),
            inputs=header.files,
            kind=dialog.format.label,
            suffixes=suffixes,
            other_suffixes=_SUFFIXES,
        )

    dialog.accepted.connect(choose_name)
    dialog.open()


def save_screenshot(tab: Tab, header: VolumeHeader, picture: QImage) -> None:
    name = f"{_stem(header)}_view.png"
    tab.saver.save("Save a screenshot", name, lambda path, _: write_png(picture, path), inputs=header.files)


def _write_volume(
    header: VolumeHeader, snapshot: FlowSnapshot, dtype: str | None, target: Path, task: Task
) -> Saved:
    def planes() -> Iterator[np.ndarray]:
        for k in range(header.shape[0]):
            task.progress(k, header.shape[0])
            yield on_host(snapshot.values[k : k + 1])

    return Saved([target], list(write_slabs(target, header, planes(), dtype=dtype, record=snapshot.record())))
