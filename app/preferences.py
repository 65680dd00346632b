"""What the window remembers between starts."""

import os
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QByteArray, QObject, QSettings, Signal
from PySide6.QtWidgets import QSplitter, QWidget

FORMAT_VERSION = 1
MAX_RECENT = 10

_MOST_PIXELS = 100_000
_MOST_CHARACTERS = 4096
_DAMAGED = "Some of the window’s saved settings were damaged, so the usual ones are used in their place."
_NEWER = (
    "The window’s saved settings are from a newer Echolume. They are left as they are, and the usual ones "
    "are used."
)

Value = TypeVar("Value")


def _is_valid(value: object) -> bool:
    return not isinstance(value, str) or (len(value) <= _MOST_CHARACTERS and "\0" not in value)


def _sizes_in_state(state: QByteArray, model: QSplitter) -> list[int]:
    """Return the sizes in Qt's saved state of a splitter like `model`, or [] if it is not such a state.

    Qt restores it into a scratch splitter, because it would accept any orientation or handle width.
    """
    scratch = QSplitter(model.orientation(), handleWidth=model.handleWidth())
    scratch.resize(10 * _MOST_PIXELS, 10 * _MOST_PIXELS)
    for _ in range(model.count()):
        scratch.addWidget(QWidget())
    # Qt allocates for as many parts as a state claims. So it must start as all of this splitter's states do.
    unsized = bytes(scratch.saveState().data())
    scratch.setSizes([1] * model.count())
    sized = bytes(scratch.saveState().data())
    header = bytes(os.path.commonprefix([unsized, sized]) or b"")  # noqa: RUF071  These are not paths.
    scratch.addWidget(QWidget())  # This takes the remaining room, so that the other parts are not scaled.
    scratch.setStretchFactor(model.count(), 1)
    if not (state.startsWith(header) and scratch.restoreState(state)):
        return []
    if (scratch.orientation(), scratch.handleWidth()) != (model.orientation(), model.handleWidth()):
        return []
    return scratch.sizes()[:-1]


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
        self._values: dict[str, object] = {}  # In place of a store that must not be written.
        version = self.get("version", str(FORMAT_VERSION))
        if version.isascii() and version.isdecimal() and int(version) > FORMAT_VERSION:
            self._store = None
            self.problem = _NEWER
        elif version != str(FORMAT_VERSION) or store.status() is QSettings.Status.FormatError:
            self.report_damage()
        recent = self.recent_files()
        self.input_folder = (
            recent[0].parent if recent else None
        )  # Where the last input was. It is not stored.

    def get(self, key: str, default: Value) -> Value:
        value = self._read(key)
        if isinstance(value, type(default)) and _is_valid(value):
            return value
        if value is not None:
            self.report_damage(key)
        return default

    def set(self, key: str, value: object) -> None:
        if self._store is None:
            self._values[key] = value
        else:
            self._store.setValue("version", str(FORMAT_VERSION))
            self._store.setValue(key, value)

    def flush(self) -> None:
        """Write the changes now. Qt would do so from its event loop, or as Python ends."""
        if self._store is not None:
            self._store.sync()

    def report_damage(self, key: str = "", problem: str = _DAMAGED) -> None:
        """Set `problem`, and remove the damaged entry so that it is reported only once."""
        if key:
            self._remove(key)
        self.set("version", str(FORMAT_VERSION))
        if not self.problem:
            self.problem = problem
            self.problem_found.emit(self.problem)

    def splitter_sizes(self, key: str, splitter: QSplitter) -> list[int]:
        """Return the stored sizes of a splitter's parts, or [] if there are none.

        They are plain numbers under `key` + "_sizes". The first release stored Qt's state under `key` itself.
        """
        if text := self.get(f"{key}_sizes", ""):
            key = f"{key}_sizes"
            try:
                sizes = [int(word) for word in text.split()]
            except ValueError:
                sizes = []
        elif not (state := self.get(key, QByteArray())).isEmpty():
            sizes = _sizes_in_state(state, splitter)
        else:
            return []
        if len(sizes) != splitter.count() or not all(0 <= size <= _MOST_PIXELS for size in sizes):
            self.report_damage(key)
            return []
        return sizes if any(sizes) else []  # A splitter that was never shown has no sizes.

    def set_splitter_sizes(self, key: str, sizes: list[int]) -> None:
        self.set(f"{key}_sizes", " ".join(map(str, sizes)))

    def recent_files(self) -> list[Path]:
        names = self._read("recent")
        names = names if isinstance(names, list) else [names]  # An INI file gives a list of one as a string.
        return [
            Path(name) for name in names[:MAX_RECENT] if name and isinstance(name, str) and _is_valid(name)
        ]

    def add_recent_file(self, path: Path) -> None:
        self.input_folder = path.parent
        others = [known for known in self.recent_files() if known != path]
        self.set("recent", [str(known) for known in [path, *others][:MAX_RECENT]])

    def clear_recent_files(self) -> None:
        self.input_folder = None
        self._remove("recent")

    def _read(self, key: str) -> object:
        if self._store is None:
            return self._values.get(key)
        try:
            return self._store.value(key)
        except Exception:  # An entry can name any of Qt's types, and some have no Python form.
            self.report_damage(key)
            return None

    def _remove(self, key: str) -> None:
        self._values.pop(key, None)
        if self._store is not None:
            self._store.remove(key)
