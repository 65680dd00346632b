"""A batch on the terminal: a line for each file, and progress bars."""

import collections
import sys
from pathlib import Path
from typing import Self

from echolume.batch.runner import Outcome
from echolume.cli.terminal import progress_bars, tell
from echolume.formats.file_errors import printable

_NAMES_LISTED = 3


def tell_passed_over(paths: list[Path]) -> None:
    if paths:
        more = f" and {len(paths) - _NAMES_LISTED} more" if len(paths) > _NAMES_LISTED else ""
        tell(f"passed over what is no picture: {', '.join(map(str, paths[:_NAMES_LISTED]))}{more}")


class Report:
    """Outputs are named on standard output, and all else on standard error. Bars need a terminal."""

    def __init__(self, files: int, *, bars: bool) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self._bars = progress_bars(bars)
        self._files = self._bars.add_task("Files", total=files, visible=files > 1)
        self._frames = self._bars.add_task("", visible=False)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def show_frames(self, source: Path, done: int, total: int) -> None:
        if done == 1:
            self._bars.reset(self._frames, description=printable(source.name), visible=total > 1)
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
        sys.stdout.write(f"{printable(names)}{' (skipped: done already)' * (outcome.state == 'skipped')}\n")
        sys.stdout.flush()
