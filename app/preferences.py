"""What the window remembers between starts."""

from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QSettings

FORMAT_VERSION = 1
MAX_RECENT = 10

Value = TypeVar("Value")


class Preferences:
    """An INI file in the user's configuration folder. A damaged entry counts as absent."""

    def __init__(self, file: Path | None = None) -> None:
        ini = QSettings.Format.IniFormat
        self._store = (
            QSettings(str(file), ini)
            if file
            else QSettings(ini, QSettings.Scope.UserScope, "Echolume", "window")
        )

    def get(self, key: str, default: Value) -> Value:
        value = self._store.value(key)
        return value if isinstance(value, type(default)) else default

    def set(self, key: str, value: object) -> None:
        self._store.setValue("version", FORMAT_VERSION)
        self._store.setValue(key, value)

    def recent_files(self) -> list[Path]:
        # An INI file gives a list of one back as a string.
        names = self.get("recent", list[str]()) or [self.get("recent", "")]
        return [Path(name) for name in names if name and isinstance(name, str)]

    def add_recent_file(self, path: Path) -> None:
        others = [known for known in self.recent_files() if known != path]
        self.set("recent", [str(known) for known in [path, *others][:MAX_RECENT]])

    def clear_recent_files(self) -> None:
        self._store.remove("recent")
