"""What `echolume unfold` prints for each file, and the tables that it writes."""

import collections
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import typer

from echolume.cli.terminal import BAD_INPUT, print_message
from echolume.error_messages import explain
from echolume.errors import InputError
from echolume.formats.file_errors import counted, printable
from echolume.formats.tables.spreadsheet import write_rows
from echolume.spectrum import tables
from echolume.spectrum.activity import Activities
from echolume.spectrum.analysis import Analysis
from echolume.spectrum.identity import CONFIDENT
from echolume.spectrum.regions import RegionSum


@dataclass(frozen=True)
class Result:
    """All that was found in one file."""

    analysis: Analysis
    activities: Activities | None
    regions: list[RegionSum]


@dataclass(frozen=True, kw_only=True)
class Tables:
    """The tables to write."""

    peaks: Path
    curves: Path | None
    nuclides: Path | None
    regions: Path | None

    def write(self, inputs: list[Path], examine: Callable[[Path], Result]) -> tuple[bool, Result]:
        """Return whether every file succeeded, and the last result. Curves are streamed, to save memory."""
        names = collections.Counter(path.name for path in inputs)
        peaks: list[tables.Row] = []
        nuclides: list[tables.Row] = []
        regions: list[tables.Row] = []
        last: list[Result] = []
        done = 0

        def analyses() -> Iterator[tuple[Analysis, str]]:
            nonlocal done
            for path in inputs:
                try:
                    result = examine(path)
                except Exception as error:  # One file's failure must not stop the others.
                    print_message(
                        explain(error) if isinstance(error, InputError) else f"{path}: {explain(error)}"
                    )
                    continue
                for notice in dict.fromkeys(_notices(result)):
                    print_message(f"{path}: {notice}")
                for finding in _findings(result):
                    print(printable(f"{path}: {finding}"))
                title = str(path) if names[path.name] > 1 else path.name
                analysis = result.analysis
                peaks.extend(tables.peak_rows(analysis, title, result.activities))
                nuclides.extend(tables.nuclide_rows(analysis, title, result.activities))
                regions.extend(tables.region_rows(analysis.request, result.regions, title))
                last[:] = [result]
                done += 1
                yield analysis, title
            if not done:  # Earlier outputs stay as they are.
                raise typer.Exit(BAD_INPUT)

        if self.curves:
            curves = (row for analysis, title in analyses() for row in tables.curve_rows(analysis, title))
            write_rows(self.curves, tables.CURVE_COLUMNS, curves)
        else:
            for _ in analyses():
                pass
        for path, columns, rows, noun in (
            (self.nuclides, tables.NUCLIDE_COLUMNS, nuclides, "nuclide"),
            (self.regions, tables.REGION_COLUMNS, regions, "region"),
            (self.peaks, tables.PEAK_COLUMNS, peaks, "peak"),
        ):
            if path:
                write_rows(path, columns, rows)
                print(f"{printable(str(path))}: {counted(len(rows), noun)}")
        return done == len(inputs), last[0]


def _notices(result: Result) -> Iterator[str]:
    analysis = result.analysis
    request = analysis.request
    spectrum = request.spectrum
    yield from spectrum.notices + analysis.notices
    if request.background:
        own = request.background.notices
        yield from (f"Background {request.background.name}: {notice}" for notice in own)
    if spectrum.records and spectrum.record == 0:
        yield f"This is the first of {len(spectrum.records):,} records. Choose with --record."
    if request.axis is None:
        yield "It has no energy calibration, so energy_keV is empty. Give one with --calibration."
    if not analysis.peaks:
        yield "No peak was found."
    if result.activities:
        if not result.activities.efficiency.name:  # A loaded curve's were printed once, for all the files.
            yield from result.activities.efficiency.notices
        yield from result.activities.notices
    for region in result.regions:
        yield from region.notices


def _findings(result: Result) -> Iterator[str]:
    analysis = result.analysis
    if analysis.request.axis and not analysis.identification.nuclides:
        yield "no nuclide was identified"
    for nuclide in analysis.identification.nuclides:
        name = nuclide.name if nuclide.confidence >= CONFIDENT else f"possibly {nuclide.name}"
        text = f"{name}, confidence {nuclide.confidence:.2f}"
        if result.activities:
            activity = result.activities.nuclides[nuclide.name]
            text += ": " + f"{str(activity) or 'no activity:'} {activity.note}".rstrip()
        yield text
    for region in result.regions:
        text = f"channels {region.first} to {region.last}"
        if region.low_kev is not None:
            text += f" ({region.low_kev:.1f} to {region.high_kev:.1f} keV)"
        yield f"{text}: {region.gross:.0f} gross, {region.net:.0f} ± {region.net_error:.0f} net"
