"""A batch on the terminal: a line for each file, and progress bars."""

import collections
import sys
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from echolume.batch.runner import Outcome

_NAMES_LISTED = 3


def tell(message: str) -> None:
    # One write, so that the lines of several ranks do not mix.
    sys.stderr.write(f"echolume: {_printable(message)}\n")


def tell_passed_over(paths: list[Path]) -> None:
    if paths:
        more = f" and {len(paths) - _NAMES_LISTED} more" if len(paths) > _NAMES_LISTED else ""
        tell(f"passed over what is no picture: {', '.join(map(str, paths[:_NAMES_LISTED]))}{more}")


def _printable(text: str) -> str:
    """A file's name may hold line breaks, a terminal's codes or bytes that are not text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


class Report:
    """Outputs are named on standard output, and all else on standard error. Bars need a terminal."""

    def __init__(self, files: int, *, bars: bool) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        console = Console(stderr=True)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            disable=not (bars and console.is_terminal),
        )
        self._files = self._bars.add_task("Files", total=files, visible=files > 1)
        self._frames = self._bars.add_task("", visible=False)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def show_frames(self, source: Path, done: int, total: int) -> None:
        if done == 1:
            self._bars.reset(self._frames, description=_printable(source.name), visible=total > 1)
        self._bars.update(self._frames, completed=done, total=total)

    def show_outcome(self, outcome: Outcome) -> None:
        self.counts[outcome.state] += 1
        self._bars.advance(self._files)
        for notice in outcome.notices:
            tell(f"{outcome.source}: {notice}")
        if outcome.error:
            tell(outcome.error)
            return
        first, *others = outcome.paths
        names = f"{first} to {others[-1].name}" if others else str(first)
        sys.stdout.write(f"{_printable(names)}{' (skipped: done already)' * (outcome.state == 'skipped')}\n")
        sys.stdout.flush()
