"""`echolume unfold`."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from echolume.backends import get_backend
from echolume.cli.options import Backend, file_option, option, with_flags_for
from echolume.cli.terminal import BAD_INPUT, print_message, progress_bars
from echolume.cli.unfold_places import Places
from echolume.cli.unfold_report import Result, Tables
from echolume.errors import InputError
from echolume.formats import Spectrum, read_response, read_spectrum
from echolume.formats.file_errors import printable
from echolume.formats.spectra.writing import SPECTRUM_SUFFIXES
from echolume.spectrum import tables, width_text
from echolume.spectrum.activity import NOT_CORRECTED, NoLiveTime, NoStart, activities, fit_efficiency
from echolume.spectrum.analysis import Analysis, NoWidths, Request, analyse
from echolume.spectrum.background import NoScale
from echolume.spectrum.efficiency_file import load_efficiency, save_efficiency
from echolume.spectrum.known_source import KnownSource, as_datetime
from echolume.spectrum.saving import write_spectrum
from echolume.spectrum.settings import UnfoldSettings
from echolume.spectrum.settings_file import load_calibration, load_unfold_settings, save_unfold_settings

_OWN = "own"
_REMEDIES: dict[type, str] = {
    NoWidths: "; give it with --fwhm, as in --fwhm 12 for channels or --fwhm 7% at 662 keV",
    NoScale: "; give the ratio of the live times with --background-scale",
    NoLiveTime: "; give it with --live-time",
    NoStart: "; give it with --start",
}
_PEAKS = "Your own peaks and regions"
_ACTIVITY = "Activity"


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
    nuclides: Annotated[
        Path | None, file_option("--nuclides", "A CSV table with a row for each nuclide.")
    ] = None,
    spectrum_copy: Annotated[
        Path | None, file_option("--save-spectrum", "Write the calibrated spectrum, as .n42 or .spe.")
    ] = None,
    add_peak: Annotated[
        list[str] | None, option("PLACE", "Add a peak, as at 662keV or 331ch.", panel=_PEAKS)
    ] = None,
    delete_peak: Annotated[list[str] | None, option("PLACE", "Delete the peak there.", panel=_PEAKS)] = None,
    merge_peaks: Annotated[
        list[str] | None,
        option("RANGE", "Make one peak of those in a range, as in 620-700keV.", panel=_PEAKS),
    ] = None,
    name_peak: Annotated[
        list[str] | None, option("PLACE=NAME", "Name a peak, as in 662keV=Cs-137.", panel=_PEAKS)
    ] = None,
    region: Annotated[
        list[str] | None, option("RANGE", "Sum a region, as in 620-700keV or 310-350ch.", panel=_PEAKS)
    ] = None,
    side_channels: Annotated[
        int | None,
        option("N", "The channels on each side of a region that give its continuum.", panel=_PEAKS),
    ] = None,
    regions: Annotated[
        Path | None, option("FILE", "A CSV table with a row for each region.", panel=_PEAKS)
    ] = None,
    efficiency: Annotated[
        Path | None,
        option("FILE", "An efficiency curve, as JSON or CSV. It gives activities.", panel=_ACTIVITY),
    ] = None,
    source: Annotated[
        list[str] | None,
        option(
            "TEXT",
            'Fit the curve to a source in this spectrum, as in "Eu-152 37 kBq 3% 2020-01-31". '
            "Its points are added to those of --efficiency.",
            panel=_ACTIVITY,
        ),
    ] = None,
    efficiency_degree: Annotated[
        int | None, option("N", "Of the fitted curve. Unless given, the points decide.", panel=_ACTIVITY)
    ] = None,
    efficiency_copy: Annotated[
        Path | None, option("FILE", "Write the curve as JSON.", "--save-efficiency", panel=_ACTIVITY)
    ] = None,
    live_time: Annotated[
        float | None, option("SECONDS", "In place of the file's live time.", panel=_ACTIVITY)
    ] = None,
    start: Annotated[
        str | None, option("DATE", "When the measurement began, in place of the file's.", panel=_ACTIVITY)
    ] = None,
    backend: Backend = "auto",
    **changes: Any,
) -> None:
    """Unfold gamma spectra into their lines, and list the peaks and the nuclides.

    A file that cannot be used is reported, and the rest are done.
    """
    inputs = list(dict.fromkeys(inputs))
    outputs = {
        "--output": (output, [".csv"]),
        "--curves": (curves, [".csv"]),
        "--nuclides": (nuclides, [".csv"]),
        "--regions": (regions, [".csv"]),
        "--save-settings": (settings_copy, [".json"]),
        "--save-efficiency": (efficiency_copy, [".json"]),
        "--save-spectrum": (spectrum_copy, list(SPECTRUM_SUFFIXES)),
    }
    for_one = {"--source": source, "--save-spectrum": spectrum_copy, "--start": start}
    for clash, problem in (
        (fwhm and response, "--fwhm and --response each give the peaks' shape; use one"),
        (energies and changes["channels"], "--energies and --channels each give the range; use one"),
        (background_scale is not None and not background, "--background-scale needs --background"),
        (
            (regions or side_channels is not None) and not region,
            "--regions and --side-channels need --region",
        ),
        (efficiency_copy and not (source or efficiency), "--save-efficiency needs --source or --efficiency"),
        (efficiency_degree is not None and not source, "--efficiency-degree needs --source"),
        (live_time is not None and not 0 < live_time < math.inf, "--live-time must be above 0 seconds"),
        *(
            (given and len(inputs) > 1, f"{flag} is for one spectrum at a time")
            for flag, given in for_one.items()
        ),
    ):
        if clash:
            raise InputError(problem)
    _check_outputs(outputs, [*inputs, response, background, calibration, settings_file, efficiency])
    settings, widths = load_unfold_settings(settings_file) if settings_file else (UnfoldSettings(), "")
    settings = settings.changed(**{name: value for name, value in changes.items() if value is not None})
    widths = " ".join(fwhm) if fwhm else widths
    width_text.parse_widths(widths)  # Raises if it is invalid.
    places = Places.parse(add_peak or [], delete_peak or [], merge_peaks or [], name_peak or [], region or [])
    sources = [KnownSource.from_text(text) for text in source or []]
    began = as_datetime(start)
    if backend != "auto":
        get_backend(backend)
    loaded_calibration = load_calibration(calibration) if calibration else None
    loaded_curve = load_efficiency(efficiency) if efficiency else None
    for notice in loaded_curve.notices if loaded_curve else ():
        print_message(f"{efficiency}: {notice}")
    matrix = read_response(response) if response else None
    shared_background = read_spectrum(background) if background and str(background) != _OWN else None

    def analyse_again(request: Request, earlier: Analysis | None) -> Analysis:
        return analyse(request, backend=backend, earlier=earlier)

    def examine(spectrum: Spectrum, file_background: Spectrum | None) -> Result:
        request = Request(
            spectrum=spectrum,
            settings=settings,
            calibration=loaded_calibration,
            fwhm=widths,
            response=matrix,
            background=file_background,
            background_scale=background_scale,
        )
        analysis = analyse_again(request.between(*energies) if energies else request, None)
        analysis = places.edit(analysis, analyse_again)
        sums = list(places.sums(analysis, side_channels))
        curve = loaded_curve
        if sources:
            curve = fit_efficiency(analysis, sources, earlier=loaded_curve, degree=efficiency_degree)
        return Result(analysis, activities(analysis, curve) if curve else None, sums)

    def examine_file(path: Path) -> Result:
        spectrum = read_spectrum(path, int(record) if record.isdecimal() else record.lower())
        spectrum = dataclasses.replace(
            spectrum, live_time=live_time or spectrum.live_time, start=began or spectrum.start
        )
        file_background = shared_background
        if background and shared_background is None:
            file_background = read_spectrum(path, spectrum.background_record or "background")
        try:
            with progress_bars(True) as bars:
                bars.add_task(printable(path.name), total=None)
                return examine(spectrum, file_background)
        except InputError as error:
            raise InputError(f"{path}: {error}{_REMEDIES.get(type(error), '')}") from error

    wanted = Tables(peaks=output, curves=curves, nuclides=nuclides, regions=regions)
    done, last = wanted.write(inputs, examine_file)
    if settings_copy:
        save_unfold_settings(settings, widths, settings_copy)
    if last.activities:
        print(NOT_CORRECTED)
        if efficiency_copy:
            save_efficiency(last.activities.efficiency, efficiency_copy)
            print(printable(f"{efficiency_copy}: {last.activities.efficiency}"))
    if spectrum_copy:
        spectrum = last.analysis.request.spectrum
        for notice in write_spectrum(spectrum_copy, spectrum, calibration=loaded_calibration):
            print_message(f"{spectrum_copy}: {notice}")
    raise typer.Exit(0 if done else BAD_INPUT)


def _check_outputs(outputs: dict[str, tuple[Path | None, list[str]]], inputs: list[Path | None]) -> None:
    flags: dict[Path, str] = {}
    for flag, (path, suffixes) in outputs.items():
        if path:
            if (other := flags.setdefault(path.resolve(), flag)) != flag:
                raise InputError(f"{flag} and {other} need different names")
            tables.check_output(path, suffixes, inputs)
