"""`echolume reconstruct`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from echolume.backends import get_backend
from echolume.cli.options import Backend, option, settings_from, with_flags_for
from echolume.cli.terminal import print_message, progress_bars
from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed, printable
from echolume.formats.matrices.arrays import array_kind, holds_problem, read_arrays
from echolume.formats.staging import check_target
from echolume.parameters import parameters_of
from echolume.reconstruction import exports, rf_lines
from echolume.reconstruction.echoes import find_echoes
from echolume.reconstruction.images import restore
from echolume.reconstruction.problems import make_problem, problem_from
from echolume.reconstruction.settings import EchoSettings, ImageSettings, ProblemSettings, StopSettings
from echolume.reconstruction.signals import MAP_CELLS, Reconstruction, phase_map, recover
from echolume.reconstruction.source_image import example_image, read_image, read_mask
from echolume.sparse.engine import Progress

_MOST_CHECKED = 200  # Signals, for atoms that are too alike.


class _Request(NamedTuple):
    source: Path | None
    output: Path
    extra_file: Path | None  # The job's dictionary, mask or pulse.
    frame: int
    flags: dict[str, object]
    backend: str


def _run_signals(request: _Request, progress: Progress) -> str:
    if request.source is None:
        problem = make_problem(settings_from(ProblemSettings, request.flags))
    else:
        measurements = read_arrays(request.source)
        dictionary = read_arrays(request.extra_file) if request.extra_file else measurements
        problem = problem_from(dictionary, measurements)
    print_message(*problem.notices)
    stop = settings_from(StopSettings, request.flags)
    reconstruction = recover(problem, stop, backend=request.backend, progress=progress)
    exports.write_reconstruction(request.output, reconstruction)
    _warn_of_alike_atoms(reconstruction)
    code = reconstruction.code
    summary = f"{code.counts.max():,} atoms, residual {code.residuals[-1].max():.3g}"
    if len(code.counts) > 1:
        summary = f"{len(code.counts):,} signals, at most {summary}"
    if (truth := problem.truth) is not None and truth.any():
        summary += f", error {np.linalg.norm(code.dense() - truth) / np.linalg.norm(truth):.3g}"
    return summary


def _warn_of_alike_atoms(reconstruction: Reconstruction) -> None:
    total = len(reconstruction.code.counts)
    checked = range(0, total, math.ceil(total / _MOST_CHECKED))
    if not (doubts := reconstruction.doubts(checked)):
        return
    first = doubts[0].signal
    warning = reconstruction.warning([doubt for doubt in doubts if doubt.signal == first])
    if total > 1:
        names = reconstruction.problem.signal_names
        count = len({doubt.signal for doubt in doubts})
        example = (names and names[first]) or f"signal {first}"
        warning = f"In {count:,} of the {len(checked):,} signals checked, such as {example}: {warning}"
    print_message(warning)


def _run_map(request: _Request, progress: Progress) -> str:
    settings = settings_from(ProblemSettings, request.flags)
    for done, success in enumerate(phase_map(settings, request.backend), 1):  # noqa: B007
        progress(done, MAP_CELLS)
    exports.write_map(request.output, success)
    return f"{success.mean():.0%} of the problems were recovered"


def _run_image(request: _Request, progress: Progress) -> str:
    settings = settings_from(ImageSettings, request.flags)
    original = read_image(request.source, request.frame - 1) if request.source else example_image()
    print_message(*original.notices)
    if request.flags["grey"]:
        original = original.in_grey()
    missing = read_mask(request.extra_file, original) if request.extra_file else None
    compare = missing is None or request.output.suffix.lower() in (".npz", ".mat")
    result = restore(original, settings, missing, backend=request.backend, progress=progress, compare=compare)
    exports.write_restoration(request.output, result)
    if missing is not None:
        return f"{np.count_nonzero(missing):,} pixels filled in"
    omp, cubic = result.scores["omp"], result.scores["cubic"]
    return f"OMP {omp.psnr:.2f} dB, SSIM {omp.ssim:.3f}; cubic {cubic.psnr:.2f} dB, SSIM {cubic.ssim:.3f}"


def _run_rf(request: _Request, progress: Progress) -> str:
    settings = settings_from(EchoSettings, request.flags)
    pulse = rf_lines.pulse_from(read_arrays(request.extra_file)) if request.extra_file else None
    if request.source is None:
        lines, settings = rf_lines.simulate(settings, pulse)
    else:
        arrays = rf_lines.read_line_arrays(request.source, request.frame - 1)
        lines = rf_lines.lines_from(arrays, settings.lines_in)
        if not (settings.sampling_rate or lines.rate):
            raise InputError(
                f"{request.source}: it has neither a number named fs nor evenly spaced times with a unit, "
                "such as time_us; give its --sampling-rate in MHz"
            )
    print_message(*lines.notices, *rf_lines.rate_notices(lines, settings.sampling_rate))
    echoes = find_echoes(lines, settings, pulse, backend=request.backend, progress=progress)
    exports.write_echoes(request.output, echoes)
    if count := np.count_nonzero(echoes.cancelling):
        print_message(
            f"Echoes that their neighbours mostly cancel: {count:,}. Do not trust their magnitudes."
        )
    band = f", {echoes.bandwidth:.0%} wide" if echoes.bandwidth else ""
    pulse_text = f"{echoes.frequency:.3g} MHz{band}"
    if lines.is_iq and not band:
        pulse_text = f"{echoes.pulse.width / echoes.rate:.3g} µs long"
    return f"{len(echoes):,} reflectors; the pulse is {pulse_text}; depths are for {echoes.sound_speed:g} m/s"


class _Job(NamedTuple):
    run: Callable[[_Request, Progress], str]  # Writes the output, and returns a summary.
    input_flags: set[str]  # The flags that apply with an INPUT.
    example_flags: set[str]  # Those that apply without one.

    def flags(self, source: Path | None) -> set[str]:
        return self.input_flags if source else self.example_flags


_IMAGE_FLAGS = {*parameters_of(ImageSettings), "mask"}
_STOP_FLAGS = {*parameters_of(StopSettings)}
_PROBLEM_FLAGS = {*parameters_of(ProblemSettings)}
_RF_FLAGS = {*parameters_of(EchoSettings), "pulse"}
_JOBS = {
    "image": _Job(_run_image, _IMAGE_FLAGS | {"frame", "grey"}, _IMAGE_FLAGS),
    "signals": _Job(_run_signals, _STOP_FLAGS | {"dictionary"}, _STOP_FLAGS | _PROBLEM_FLAGS),
    "rf": _Job(_run_rf, _RF_FLAGS - {"separation", "noise", "seed"} | {"frame"}, _RF_FLAGS - {"lines_in"}),
    "map": _Job(_run_map, set(), {"matrix", "basis", "noise", "seed"}),
}
_INPUT_HELP = "Measurements, a picture or RF lines. Without it, an example is used."
_JOB_HELP = f"One of {', '.join(_JOBS)}. By default, INPUT and the flags decide."


@with_flags_for(EchoSettings, "RF lines")
@with_flags_for(ImageSettings, "Images")
@with_flags_for(StopSettings, "Signals")
@with_flags_for(ProblemSettings, "Generated examples")
def reconstruct(
    output: Annotated[
        Path, option("OUTPUT", ".csv, .npy, .npz or .mat; for an image, .png or .tif.", "--output", "-o")
    ],
    source: Annotated[Path | None, typer.Argument(metavar="[INPUT]", help=_INPUT_HELP)] = None,
    job: Annotated[str | None, option("NAME", _JOB_HELP)] = None,
    dictionary: Annotated[Path | None, option("FILE", "One atom per column, unless INPUT holds it.")] = None,
    mask: Annotated[Path | None, option("FILE", "A picture in which the missing pixels are white.")] = None,
    frame: Annotated[
        int | None, option("N", "The frame of a clip or of a scanner's lines, counted from 1.")
    ] = None,
    pulse: Annotated[Path | None, option("FILE", "A recorded pulse, at the lines' sampling rate.")] = None,
    grey: Annotated[bool, option("", "Take a colour picture as grey.", "--grey")] = False,
    backend: Backend = "auto",
    **flags: object,
) -> None:
    """Recover sparse signals, fill in a picture, or find the reflectors of RF lines, by OMP."""
    flags |= {"dictionary": dictionary, "mask": mask, "frame": frame, "pulse": pulse, "grey": grey or None}
    given = {name for name, value in flags.items() if value is not None}
    job = job or _guess_job(source, given)
    _check_flags(job, source, given)
    extra_file = dictionary or mask or pulse  # The check leaves at most one.
    suffixes = exports.PICTURE_SUFFIXES if job == "image" else exports.TABLE_SUFFIXES
    check_target(output, suffixes, [source, extra_file])
    if backend != "auto":
        get_backend(backend)
    request = _Request(source, output, extra_file, 1 if frame is None else frame, flags, backend)
    run = _JOBS[job].run
    with progress_bars(True) as bars:
        task = bars.add_task("Reconstructing", total=100)
        summary = run(request, lambda done, total: bars.update(task, completed=100 * done // total))
    print(f"{printable(str(output))}: {summary}")


def _guess_job(source: Path | None, given: set[str]) -> str:
    for job in ("signals", "image", "rf"):
        if (given - {"seed", "noise", "frame"}) & _JOBS[job].flags(source):
            return job
    if "frame" in given and source:
        return "image"
    if source is None:
        return "signals"
    with errors_prefixed(str(source)):
        kind = None if source.is_dir() else array_kind(source)
        if kind and holds_problem(source):
            return "signals"
        if kind in ("npy", "table"):
            raise InputError(
                "it may be measurements, a picture or RF lines; give --dictionary, --job image or --job rf"
            )
    return "rf" if kind == "mat" else "image"


def _check_flags(job: str, source: Path | None, given: set[str]) -> None:
    """Raise `InputError` if the job is unknown, or a flag that is `given` would have no effect."""
    if job not in _JOBS:
        raise InputError(f"--job must be one of {', '.join(_JOBS)}, not {job!r}")
    if job == "map" and source:
        raise InputError("the map is of generated problems, and takes no INPUT")
    unused = given - _JOBS[job].flags(source)
    case = "an INPUT" if source else "no INPUT"
    for file, replaced in (("mask", {"sampling", "keep", "seed"}), ("pulse", {"frequency", "bandwidth"})):
        if file in given and not unused:
            unused = given & replaced
            case = f"--{file}"
    if unused:
        raise InputError(f"--{min(unused).replace('_', '-')} is of no use to the {job} job with {case}")
