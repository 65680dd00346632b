"""The records of a spectrum file, and choosing or summing them."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from numbers import Integral

import numpy as np

from echolume.errors import InputError
from echolume.formats.header_fields import positive
from echolume.formats.spectra.calibrations import Terms, bounds_of, first_usable, polynomial_widths
from echolume.formats.spectrum import Spectrum, check_channel_count, rebinned

FOREGROUND, BACKGROUND, OTHER = range(3)
MOST_COUNTS = 1e30  # Far past any measurement. Sums of their squares must stay finite.
_MOST_WORDS = 1 << 20
KEV_IN = {"ev": 1e-3, "kev": 1.0, "mev": 1e3}


@dataclass(frozen=True, eq=False)
class Record:
    """One of a file's spectra, read on demand as there may be thousands. A group shares a background."""

    label: str
    read: Callable[[], Spectrum]
    kind: int = FOREGROUND
    group: object = None


def single_record(
    counts: np.ndarray,
    first_channel: int,
    stored: Mapping[str, Callable[[np.ndarray], np.ndarray | None]],
    live: float | None,
    real: float | None,
    widths: Terms = (),
    start: datetime | None = None,
    title: str = "",
) -> list[Record]:
    """Return the records of a file of one spectrum. Each `stored` calibration turns channels into keV."""
    notices: list[str] = []
    bounds = bounds_of(first_channel, len(counts), notices)
    edges = first_usable({name: partial(to_kev, bounds) for name, to_kev in stored.items()}, notices)
    fwhm = polynomial_widths(widths, bounds)
    spectrum = Spectrum(
        counts=counts,
        edges=edges,
        fwhm=fwhm,
        live_time=live,
        real_time=real,
        start=start,
        title=title,
        notices=tuple(notices),
    )
    return [Record("", lambda: spectrum)]


def choose(records: Sequence[Record], wanted: int | str) -> Spectrum:
    """Read the wanted record. Measurements are numbered first, so that 0 is never just the background."""
    if not records:
        raise InputError("it holds no gamma spectrum")
    records = sorted(records, key=lambda record: record.kind)
    backgrounds = [index for index, record in enumerate(records) if record.kind == BACKGROUND]
    if wanted == "background":
        if not backgrounds:
            raise InputError("it holds no background record")
        wanted = backgrounds[0]
    if wanted == "sum":
        chosen = records[0]
        spectrum = _sum([record for record in records if record.kind == chosen.kind])
    elif isinstance(wanted, Integral) and not isinstance(wanted, bool) and 0 <= int(wanted) < len(records):
        wanted = int(wanted)
        chosen = records[wanted]
        spectrum = _checked(chosen.read())
    else:
        held = f"0 to {len(records) - 1}, or sum" if len(records) > 1 else "only record 0"
        raise InputError(f"it has no record {wanted!r}: it has {held}")
    if not spectrum.counts.any():
        where = f" in record {wanted}" if len(records) > 1 else ""
        raise InputError(f"every channel{where} holds zero counts")
    own = [index for index in backgrounds if records[index].group == chosen.group] or backgrounds
    return dataclasses.replace(
        spectrum,
        records=tuple(record.label for record in records) if len(records) > 1 else (),
        record=wanted,
        background_record=own[0] if own and chosen.kind != BACKGROUND else None,
    )


def counts_from_text(text: str) -> np.ndarray:
    """Parse counts between white space. A non-number is an error, as skipping it would shift the rest."""
    words = text.split(maxsplit=_MOST_WORDS)
    check_channel_count(len(words))
    counts = np.empty(len(words))
    for channel, word in enumerate(words):
        try:
            counts[channel] = float(word)
        except ValueError:
            raise InputError(f"channel {channel} holds {word[:20]!r}, which is no number") from None
    check_counts(counts)
    return counts


def single_precision_seconds(time: float) -> float | None:
    """Return a float32 time by its shortest decimal: 811.2, and not 811.2000122."""
    return positive(str(np.float32(time)))


def start_from_text(text: str) -> datetime | None:
    """Parse a start time: in ISO's order, or with the month first as SPE and MCA have it."""
    text = " ".join(text[:80].split())
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text)
    for day in ("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%b-%Y"):
        for clock in (" %H:%M:%S", " %I:%M:%S %p", " %H:%M", ""):
            with contextlib.suppress(ValueError):
                return datetime.strptime(text, day + clock)
    return None


def check_counts(counts: np.ndarray, place: Callable[[int], str] = "channel {}".format) -> None:
    check_channel_count(len(counts))
    for wrong, rule, advice in (
        (~np.isfinite(counts), "must be finite", ""),
        (counts < 0, "cannot be negative", "; give the gross spectrum, and its background apart"),
        (counts > MOST_COUNTS, f"cannot pass {MOST_COUNTS:g}", ""),
    ):
        if wrong.any():
            first = int(wrong.argmax())
            others = int(wrong.sum()) - 1
            also = f" (and {others:,} more)" if others else ""
            raise InputError(f"counts {rule}, and {place(first)} holds {counts[first]:g}{also}{advice}")


def _checked(spectrum: Spectrum) -> Spectrum:
    check_counts(spectrum.counts)
    notices = list(spectrum.notices)
    edges = first_usable({"": lambda: spectrum.edges}, notices)
    live, real = spectrum.live_time, spectrum.real_time
    if live and real and live > 1.01 * real:
        notices.append(f"The live time, {live:g} s, is longer than the real time, {real:g} s. Check both.")
    return dataclasses.replace(spectrum, edges=edges, notices=tuple(notices))


def _sum(records: Sequence[Record]) -> Spectrum:
    first = _checked(records[0].read())
    counts = first.counts.copy()
    notices = dict.fromkeys(first.notices)
    live = [first.live_time]
    real = [first.real_time]
    for record in records[1:]:
        part = _checked(record.read())
        notices |= dict.fromkeys(part.notices)
        if first.edges is not None and part.edges is not None and not np.array_equal(first.edges, part.edges):
            # The end channels take what lies beyond them, so that no count is lost.
            counts += rebinned(part.counts, part.edges, np.r_[-np.inf, first.edges[1:-1], np.inf])
            notices["The records' calibrations differ, so they were rebinned to the first one's."] = None
        elif len(part.counts) == len(counts):
            counts += part.counts
            if (first.edges is None) != (part.edges is None):
                notices["Only some records have an energy calibration, so they were added by channel."] = None
        else:
            raise InputError(
                f"records of {len(counts):,} and {len(part.counts):,} channels cannot be summed "
                "without energy calibrations; choose one record"
            )
        live.append(part.live_time)
        real.append(part.real_time)
    return dataclasses.replace(
        first, counts=counts, live_time=_total(live), real_time=_total(real), notices=tuple(notices)
    )


def _total(times: Sequence[float | None]) -> float | None:
    return None if None in times else sum(time or 0 for time in times)
