"""`echolume unfold`."""

import collections
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from echolume.backends import get_backend
from echolume.cli.options import Backend, file_option, with_flags_for
from echolume.cli.terminal import BAD_INPUT, print_message
from echolume.error_messages import explain
from echolume.errors import InputError
from echolume.formats import read_response, read_spectrum
from echolume.formats.file_errors import counted, printable
from echolume.formats.tables.spreadsheet import write_rows
from echolume.spectrum import tables, width_text
from echolume.spectrum.analysis import Analysis, NoScale, NoWidths, Request, analyse
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.settings_file import load_calibration, load_unfold_settings, save_unfold_settings

_OWN = "own"
_REMEDIES: dict[type, str] = {
    NoWidths: "; give it with --fwhm, as in --fwhm 12 for channels or --fwhm 7% at 662 keV",
    NoScale: "; give the ratio of the live times with --background-scale",
}


@with_flags_for(UnfoldSettings)
def unfold(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="SPECTRUM...", help="SPE, CHN, SPC, CNF, IEC, N42, MCA, TKA, XML, JSON or a table."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PEAKS.csv", help="Gets a row for each peak.")
    ],
    curves: Annotated[
        Path | None, file_option("--curves", "A CSV table with a row for each channel.")
    ] = None,
    record: Annotated[
        str, typer.Option(metavar="N", help="Which record of each file, counted from 0; or sum.")
    ] = "0",
    fwhm: Annotated[
        list[str] | None,
        typer.Option(metavar="WIDTH", help=f"{width_text.HELP} Unless given, it is estimated."),
    ] = None,
    response: Annotated[
        Path | None, file_option("--response", "Your detector's matrix, channels × lines, as .npy or CSV.")
    ] = None,
    background: Annotated[
        Path | None,
        file_option("--background", f"A background spectrum, or {_OWN} for each file's own record."),
    ] = None,
    background_scale: Annotated[
        float | None,
        typer.Option(metavar="X", help="In place of the spectrum's live time over the background's."),
    ] = None,
    calibration: Annotated[
        Path | None, file_option("--calibration", "A calibration saved from the window.")
    ] = None,
    energies: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="The range to unfold, in keV.")
    ] = None,
    settings_file: Annotated[
        Path | None, file_option("--settings", "Saved settings, which flags then change.")
    ] = None,
    settings_copy: Annotated[
        Path | None, file_option("--save-settings", "Write the settings as JSON.")
    ] = None,
    backend: Backend = "auto",
    **changes: Any,
) -> None:
    """Unfold gamma spectra into their lines, and list the peaks.

    A file that cannot be used is reported, and the rest are done.
    """
    for clash, problem in (
        (fwhm and response, "--fwhm and --response each give the peaks' shape; use one"),
        (energies and changes["channels"], "--energies and --channels each give the range; use one"),
        (background_scale is not None and not background, "--background-scale needs --background"),
        (curves and curves.resolve() == output.resolve(), "--curves and --output need different names"),
    ):
        if clash:
            raise InputError(problem)
    for path, suffix in ((output, ".csv"), (curves, ".csv"), (settings_copy, ".json")):
        if path:
            tables.check_output(path, [suffix], [*inputs, response, background, calibration, settings_file])
    settings, widths = load_unfold_settings(settings_file) if settings_file else (UnfoldSettings(), "")
    settings = settings.changed(**{name: value for name, value in changes.items() if value is not None})
    widths = " ".join(fwhm) if fwhm else widths
    width_text.parse_widths(widths)  # Raises if it is invalid.
    if backend != "auto":
        get_backend(backend)
    loaded_calibration = load_calibration(calibration) if calibration else None
    matrix = read_response(response) if response else None
    shared_background = read_spectrum(background) if background and str(background) != _OWN else None

    def analyse_file(path: Path) -> Analysis:
        spectrum = read_spectrum(path, int(record) if record.isdecimal() else record.lower())
        file_background = shared_background
        if background and shared_background is None:
            file_background = read_spectrum(path, spectrum.background_record or "background")
        try:
            request = Request(
                spectrum=spectrum,
                settings=settings,
                calibration=loaded_calibration,
                fwhm=widths,
                response=matrix,
                background=file_background,
                background_scale=background_scale,
            )
            return analyse(request.between(*energies) if energies else request, backend=backend)
        except InputError as error:
            raise InputError(f"{path}: {error}{_REMEDIES.get(type(error), '')}") from error

    done = _write_tables(list(dict.fromkeys(inputs)), analyse_file, output, curves)
    if settings_copy:
        save_unfold_settings(settings, widths, settings_copy)
    raise typer.Exit(0 if done else BAD_INPUT)


def _write_tables(
    inputs: list[Path], analyse_file: Callable[[Path], Analysis], output: Path, curves: Path | None
) -> bool:
    """Write the tables, and return whether every file succeeded. Curves are streamed, to save memory."""
    names = collections.Counter(path.name for path in inputs)
    peaks: list[tables.Row] = []
    done = 0

    def analyses() -> Iterator[tuple[Analysis, str]]:
        nonlocal done
        for path in inputs:
            try:
                analysis = analyse_file(path)
            except Exception as error:  # One file's failure must not stop the others.
                print_message(
                    explain(error) if isinstance(error, InputError) else f"{path}: {explain(error)}"
                )
                continue
            for notice in _notices(analysis):
                print_message(f"{path}: {notice}")
            title = str(path) if names[path.name] > 1 else path.name
            peaks.extend(tables.peak_rows(analysis, title))
            done += 1
            yield analysis, title
        if not done:  # Earlier outputs stay as they are.
            raise typer.Exit(BAD_INPUT)

    if curves:
        rows = (row for analysis, title in analyses() for row in tables.curve_rows(analysis, title))
        write_rows(curves, tables.CURVE_COLUMNS, rows)
    else:
        for _ in analyses():
            pass
    write_rows(output, tables.PEAK_COLUMNS, peaks)
    print(f"{printable(str(output))}: {counted(len(peaks), 'peak')}")
    return done == len(inputs)


def _notices(analysis: Analysis) -> Iterator[str]:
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
