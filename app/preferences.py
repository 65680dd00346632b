"""What the window remembers between starts."""

import struct
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QByteArray, QObject, QSettings, Signal
from PySide6.QtWidgets import QSplitter

FORMAT_VERSION = 1
MAX_RECENT = 10

_MOST_PIXELS = 100_000
_MOST_LETTERS = 4096
_SPLITTER_HEAD = 12  # Bytes: Qt's marker, its version and the number of parts. Their sizes follow.
_DAMAGED = "Some of the window’s saved settings were damaged, so the usual ones are used in their place."
_NEWER = (
    "The window’s saved settings are from a newer Echolume. They are left as they are, and the usual ones "
    "are used."
)

Value = TypeVar("Value")


def _is_sound(value: object) -> bool:
    return not isinstance(value, str) or (len(value) <= _MOST_LETTERS and "\0" not in value)


class Preferences(QObject):
    """An INI file in the user's configuration folder. A damaged entry counts as absent.

    `problem` is a sentence for the user, once something could not be used.
    """

    problem_found = Signal(str)

    def __init__(self, file: Path | None = None) -> None:
        super().__init__()
        ini = QSettings.Format.IniFormat
        store = (
            QSettings(str(file), ini)
            if file
            else QSettings(ini, QSettings.Scope.UserScope, "Echolume", "window")
        )
        self.problem = ""
        self._store: QSettings | None = store
        self._values: dict[str, Any] = {}  # In place of a store that must not be written.
        version = self.get("version", str(FORMAT_VERSION))
        if version.isascii() and version.isdecimal() and int(version) > FORMAT_VERSION:
            self._store, self.problem = None, _NEWER
        elif version != str(FORMAT_VERSION) or store.status() is QSettings.Status.FormatError:
            self.note_damage()

    def get(self, key: str, default: Value) -> Value:
        value = self._read(key)
        if isinstance(value, type(default)) and _is_sound(value):
            return value
        if value is not None:
            self.note_damage(key)
        return default

    def set(self, key: str, value: object) -> None:
        if self._store is None:
            self._values[key] = value
        else:
            self._store.setValue("version", str(FORMAT_VERSION))
            self._store.setValue(key, value)

    def note_damage(self, key: str = "", problem: str = _DAMAGED) -> None:
        """The entry goes, so that the user is told only once."""
        if key:
            self._remove(key)
        self.set("version", str(FORMAT_VERSION))
        if not self.problem:
            self.problem = problem
            self.problem_found.emit(self.problem)

    def restore_splitter(self, key: str, splitter: QSplitter) -> None:
        """Only the sizes may differ. Qt would believe any orientation, handle width or count of parts."""
        saved, own = bytes(self.get(key, QByteArray()).data()), bytes(splitter.saveState().data())
        sizes = struct.Struct(f">{splitter.count()}i")
        end = _SPLITTER_HEAD + sizes.size
        if (saved[:_SPLITTER_HEAD], saved[end:]) == (own[:_SPLITTER_HEAD], own[end:]) and all(
            -1 <= size <= _MOST_PIXELS for size in sizes.unpack_from(saved, _SPLITTER_HEAD)
        ):
            splitter.restoreState(saved)
        elif saved:
            self.note_damage(key)

    def recent_files(self) -> list[Path]:
        names = self._read("recent")
        names = names if isinstance(names, list) else [names]  # An INI file gives a list of one as a string.
        return [
            Path(name) for name in names[:MAX_RECENT] if name and isinstance(name, str) and _is_sound(name)
        ]

    def add_recent_file(self, path: Path) -> None:
        others = [known for known in self.recent_files() if known != path]
        self.set("recent", [str(known) for known in [path, *others][:MAX_RECENT]])

    def clear_recent_files(self) -> None:
        self._remove("recent")

    def _read(self, key: str) -> object:
        if self._store is None:
            return self._values.get(key)
        try:
            return self._store.value(key)
        except Exception:  # An entry can name any of Qt's types, and some have no Python form.
            self.note_damage(key)
            return None

    def _remove(self, key: str) -> None:
        self._values.pop(key, None)
        if self._store is not None:
            self._store.remove(key)
