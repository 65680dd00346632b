"""What a batch ends with: its summary, and for de-identified outputs a contact sheet."""

import collections
import contextlib
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from echolume.batch.plan import contact_sheets_in
from echolume.batch.runner import Outcome
from echolume.deidentification.contact_sheet import ContactSheet
from echolume.errors import InputError
from echolume.formats import read_clip
from echolume.formats.memory import describe_bytes

NOT_GUARANTEED = (
    "De-identification is not guaranteed. Text inside the scan can be missed, and the picture itself or a "
    "rare finding can identify someone. The scanner's make and model, times of day and the intervals between "
    "dates stay. Look at every picture before you share it, and never share the key."
)
_MOST_CAUSES = 5
_CLIPS_AT_ONCE = 3
_COPY = re.compile(r"(image-[0-9a-f]{16}(?:-[0-9]+)?)(?:_[0-9]+)?(\.\w+)")


@dataclass(frozen=True)
class Summary:
    """`headline` is one sentence with the counts. `details` are sentences on sizes, time and causes."""

    headline: str
    details: list[str]

    @property
    def lines(self) -> list[str]:
        return [self.headline, *self.details]


def summarise(
    outcomes: Sequence[Outcome], seconds: float, *, planned: int = 0, deidentified: bool = False
) -> Summary:
    """Sum up a batch of `planned` jobs. Those without an outcome were not done, because it was stopped."""
    counts = collections.Counter(outcome.state for outcome in outcomes)
    parts = [f"{counts[state]:,} {state}" for state in ("written", "skipped", "failed") if counts[state]]
    if left := max(planned - len(outcomes), 0):
        parts.append(f"{left:,} not done")
    headline = f"{'Stopped' if left else 'Finished'}: {', '.join(parts) or 'nothing to do'}."
    written = [outcome for outcome in outcomes if outcome.state == "written"]
    details = [f"It took {_duration(seconds)}."]
    if written:
        read = describe_bytes(sum(outcome.bytes_read for outcome in written))
        wrote = describe_bytes(sum(outcome.bytes_written for outcome in written))
        details = [f"Read {read} and wrote {wrote} in {_duration(seconds)}."]
    causes = collections.Counter(it.cause.rstrip(".") for it in outcomes if it.error).most_common()
    details += [f"{count:,} failed: {cause}." for cause, count in causes[:_MOST_CAUSES]]
    if others := sum(count for _, count in causes[_MOST_CAUSES:]):
        details.append(f"{others:,} failed for other causes.")
    if deidentified and (written or counts["skipped"]):
        details.append(NOT_GUARANTEED)
    return Summary(headline, details)


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{seconds:.1f} s"
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def write_contact_sheet(
    outcomes: Sequence[Outcome], folder: Path, cancel: threading.Event | None = None
) -> list[Path]:
    """Write pages that show the outputs, as read back from their files. Return none if it is cancelled.

    If the folder has no pages, they show the copies of earlier runs too.
    """
    outputs = [outcome.paths for outcome in outcomes if outcome.paths]
    earlier = [] if not outputs or contact_sheets_in(folder) else _other_copies(folder, outputs)
    stop = cancel or threading.Event()
    sheet = ContactSheet()

    def frames(paths: list[Path]) -> Iterator[np.ndarray]:
        for path in paths:
            with read_clip(path) as clip:
                for frame in clip:
                    yield frame
                    if stop.is_set():
                        return

    def add(paths: list[Path]) -> None:
        if not stop.is_set():
            sheet.add(paths[0].relative_to(folder).as_posix(), frames(paths))

    with ThreadPoolExecutor(_CLIPS_AT_ONCE, "echolume-sheet") as pool:
        list(pool.map(add, outputs))
    for paths in earlier:
        with contextlib.suppress(InputError):  # One that was damaged since must not fail this run.
            add(paths)
    return [] if stop.is_set() else sheet.write(folder)


def _other_copies(folder: Path, outputs: list[list[Path]]) -> list[list[Path]]:
    """Return each de-identified copy's files, except for these outputs. A clip as PNG has several."""
    copies = collections.defaultdict(list)
    found = {*folder.glob("pictures-*/image-*"), *folder.glob("ANON-*/study-*/image-*")}
    for path in sorted(found.difference(*outputs)):
        if name := _COPY.fullmatch(path.name):
            copies[path.parent, name.groups()].append(path)
    return list(copies.values())
