"""The folder for what Echolume keeps, hidden folders, and the test of whether a folder can be written.

`tempfile` will not do on Windows. It retries for ever in a forbidden folder, and it gives its folders an
access list for their owner alone, which a file keeps when it is moved out.
"""

import os
import secrets
from pathlib import Path

HIDDEN_PREFIX = ".echolume-"


def data_folder() -> Path:
    """Return ECHOLUME_DATA_DIR if that is set, or else the user's data folder. It may not exist yet."""
    if folder := os.environ.get("ECHOLUME_DATA_DIR"):
        return Path(folder)
    import platformdirs

    return platformdirs.user_data_path("Echolume", appauthor=False)


def make_hidden_folder(parent: Path) -> Path:
    """A new, empty folder that inherits its parent's permissions."""
    folder = parent / f"{HIDDEN_PREFIX}{secrets.token_hex(4)}"
    folder.mkdir()
    return folder


def check_writable(folder: Path) -> None:
    """Raise the `OSError` that making a file there would. `os.access` does not read access lists."""
    probe = folder / f"{HIDDEN_PREFIX}{secrets.token_hex(4)}"
    probe.touch(exist_ok=False)
    probe.unlink()
