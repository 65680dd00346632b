"""The soak's samples, and how much each count has grown."""

import collections
import json
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from common import report
from memory_parts import count_types, memory_parts, signatures
from PySide6.QtWidgets import QWidget
from vitals import Vitals, take_vitals

_HOUR = 3600
_SAMPLES_AN_END = 5
_ALLOWED = Vitals(resident_mb=10, gpu_mb=60, threads=3, qt_objects=40, gl_objects=4, gl_programs=12)
_ALLOWED_EARLY = _ALLOWED._replace(resident_mb=60)  # Within an hour of the first pass, caches still fill.
_COLUMNS = {
    "mapped files, MB": "files_mb",
    "heaps and stacks, MB": "heaps_mb",
    "malloc: in use, MB": "malloc_mb",
    "Python's small blocks": "py_blocks",
}


class _Sample(NamedTuple):
    seconds: float
    counts: dict[str, float]
    types_file: Path  # Kept in memory, the counts of every type would pass for a leak.

    @property
    def types(self) -> collections.Counter[str]:
        return collections.Counter(json.loads(self.types_file.read_text()))


def _median(samples: list[_Sample], name: str) -> float:
    return statistics.median(sample.counts[name] for sample in samples)


def _report_change(before: list[_Sample], after: list[_Sample], *, all_rows: bool = True) -> None:
    for name in after[0].counts:
        old, new = _median(before, name), _median(after, name)
        if all_rows or abs(new - old) >= 0.1:
            report(name, f"{new - old:+,.1f} ({old:,.1f} to {new:,.1f})")
    grown = after[len(after) // 2].types - before[len(before) // 2].types
    print(
        "  most grown:", ", ".join(f"{name} +{count:,}" for name, count in grown.most_common(12)), flush=True
    )


class Record:
    def __init__(self, window: QWidget, folder: Path) -> None:
        self._folder = folder
        self._window = window
        self._started = time.monotonic()
        self._samples: list[_Sample] = []
        self._signatures: set[str] | None = None  # Known once the first pass is over.
        print("  minute", *(f"{name:>11}" for name in (*Vitals._fields, *_COLUMNS.values())))

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def sample(self) -> None:
        vitals = take_vitals(self._window)
        counts = vitals._asdict() | memory_parts()
        types_file = self._folder / f"types {self.seconds}.json"
        types_file.write_text(json.dumps(count_types()))
        self._samples.append(_Sample(self.seconds, counts, types_file))
        shown = (*vitals, *(counts.get(name, 0) for name in _COLUMNS))
        print(f"  {self.seconds / 60:6.1f}", *(f"{count:11,.0f}" for count in shown), flush=True)
        if self._signatures is not None:
            for signature in sorted(signatures() - self._signatures):
                print(f"  new kernel: {signature[:200]}", flush=True)
                self._signatures.add(signature)

    def end_first_pass(self) -> None:
        print(f"The first pass, which is not judged, took {self.seconds / 60:.1f} minutes:")
        self.report_last_change()
        del self._samples[:-1]
        self._signatures = signatures()

    def report_last_change(self) -> None:
        _report_change(self._samples[-2:-1], self._samples[-1:], all_rows=False)

    def judge(self) -> list[str]:
        """Compare the medians of the last samples with those of as many, at least an hour earlier.

        A shorter run starts from its first samples. Return what has grown too much.
        """
        samples = self._samples
        if len(samples) < 2 * _SAMPLES_AN_END:
            report("growth", "not judged in so short a run")
            return []
        groups = [
            samples[first : first + _SAMPLES_AN_END] for first in range(len(samples) - _SAMPLES_AN_END + 1)
        ]
        after = groups[-1]

        def age(group: list[_Sample]) -> float:
            return after[_SAMPLES_AN_END // 2].seconds - group[_SAMPLES_AN_END // 2].seconds

        before = next((group for group in reversed(groups) if age(group) >= _HOUR), groups[0])
        print(
            f"Growth over the last {age(before) / 60:.0f} minutes, in medians of {_SAMPLES_AN_END} samples:"
        )
        _report_change(before, after)
        allowed = _ALLOWED if age(before) >= _HOUR else _ALLOWED_EARLY
        # The system may drop pages of files, which would hide growth in the rest.
        limits = allowed._asdict() | {"heaps and stacks, MB": allowed.resident_mb}
        return [
            f"{name} grew from {_median(before, name):g} to {_median(after, name):g}"
            for name, most in limits.items()
            if name in after[0].counts and _median(after, name) - _median(before, name) > most
        ]
