"""What became of the files of a transfer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from echolume.formats.file_errors import counted
from echolume.pacs.server import Server

Progress = Callable[[float, int], object]  # Files done, with a fraction of the next, and files in all or 0.


@dataclass(frozen=True)
class Arrival:
    """A file that is safely on disk.

    Attributes
    ----------
    repeated : the same file was there already.
    conflicting : a different file with the same UID was there, and both are kept.
    """

    path: Path
    instance_uid: str = field(repr=False)
    repeated: bool = False
    conflicting: bool = False

    @property
    def note(self) -> str:
        return f"{self.path}: a different file has the same UID; both are kept" if self.conflicting else ""


@dataclass
class Transfer:
    """The result of `get` or `send`. Check `complete`: a partial transfer raises nothing.

    Attributes
    ----------
    paths : the files that are on disk, or that the server has confirmed.
    total : the files that should have been, as far as that is known.
    problems : a line for each failure.
    notes : what else the user should know, such as that a file went uncompressed, or a server's warning.
    """

    server: Server
    sending: bool
    total: int = 0
    paths: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cancelled: bool = False

    @property
    def complete(self) -> bool:
        return not (self.problems or self.cancelled)

    @property
    def summary(self) -> str:
        done = len(self.paths)
        count = counted(done, "file") if done >= self.total else f"{done:,} of {counted(self.total, 'file')}"
        text = f"Sent {count} to {self.server}" if self.sending else f"Got {count} from {self.server}"
        if self.cancelled:
            return f"Cancelled. {text}."
        return f"{text}, with {counted(len(self.problems), 'problem')}." if self.problems else f"{text}."
