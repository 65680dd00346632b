"""`echolume reconstruct`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from echolume.backends import get_backend
from echolume.cli.options import Backend, file_option, settings_from, with_flags_for
from echolume.cli.terminal import progress_bars, tell
from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed, printable
from echolume.formats.matrices.arrays import array_kind, holds_problem, read_arrays
from echolume.formats.staging import check_target
from echolume.parameters import parameters_of
from echolume.reconstruction import exports, rf_lines, source_image
from echolume.reconstruction.echoes import find_echoes
from echolume.reconstruction.images import restore
from echolume.reconstruction.problems import make_problem, problem_from
from echolume.reconstruction.settings import EchoSettings, ImageSettings, ProblemSettings, StopSettings
from echolume.reconstruction.signals import CELLS, draw_map, recover
from echolume.sparse.engine import Progress

_SIMULATION = {"separation", "noise", "seed"}
# The flags of each job: with an INPUT, and without.
_FLAGS = {
    "image": ({*parameters_of(ImageSettings), "mask", "frame"}, {*parameters_of(ImageSettings), "mask"}),
    "signals": (
        {*parameters_of(StopSettings), "dictionary"},
        {*parameters_of(StopSettings), *parameters_of(ProblemSettings)},
    ),
    "rf": (
        {*parameters_of(EchoSettings), "pulse"} - _SIMULATION,
        {*parameters_of(EchoSettings), "pulse"} - {"lines_in"},
    ),
    "map": (set(), {"matrix", "basis", "noise", "seed"}),
}


@with_flags_for(EchoSettings, "RF lines")
@with_flags_for(ImageSettings, "Images")
@with_flags_for(StopSettings, "Signals")
@with_flags_for(ProblemSettings, "Generated examples")
def reconstruct(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUTPUT", help=".csv, .npy, .npz or .mat; for an image, .png or .tif."
        ),
    ],
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[INPUT]", help="Measurements, a picture or RF lines. Without it, an example."
        ),
    ] = None,
    job: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help=f"One of {', '.join(_FLAGS)}. By default, INPUT and the flags tell."
        ),
    ] = None,
    dictionary: Annotated[
        Path | None, file_option("--dictionary", "An atom to a column, unless INPUT holds it.")
    ] = None,
    mask: Annotated[
        Path | None, file_option("--mask", "A picture that is white where pixels really are missing.")
    ] = None,
    frame: Annotated[
        int | None, typer.Option(metavar="N", help="The frame of a clip, counted from 1.")
    ] = None,
    pulse: Annotated[
        Path | None, file_option("--pulse", "A recorded pulse, at the lines' sampling rate.")
    ] = None,
    backend: Backend = "auto",
    **flags: Any,
) -> None:
    """Recover sparse signals, fill in a picture, or find the reflectors of RF lines, by OMP."""
    flags |= {"dictionary": dictionary, "mask": mask, "frame": frame, "pulse": pulse}
    given = {name for name, value in flags.items() if value is not None}
    job = job or _job_for(source, given)
    if job not in _FLAGS:
        raise InputError(f"--job must be one of {', '.join(_FLAGS)}, not {job!r}")
    if job == "map" and source:
        raise InputError("the map is of generated problems, and takes no INPUT")
    spare = given - _FLAGS[job][source is None] or (given & {"sampling", "keep", "seed"} if mask else set())
    if spare := spare or (given & {"frequency", "bandwidth"} if pulse else set()):
        case = "--mask" if mask else "--pulse" if pulse else "an INPUT" if source else "no INPUT"
        raise InputError(f"--{min(spare).replace('_', '-')} is of no use to the {job} job with {case}")
    check_target(
        output, exports.PICTURES if job == "image" else exports.TABLES, [source, dictionary, mask, pulse]
    )
    if backend != "auto":
        get_backend(backend)
    with _progress_bar() as progress:
        do = {"signals": _signals, "map": _map, "image": _image, "rf": _rf}[job]
        summary = do(source, output, flags, backend, progress)
    print(f"{printable(str(output))}: {summary}")


def _job_for(source: Path | None, given: set[str]) -> str:
    jobs = [
        job for job in ("signals", "image", "rf") if given & _FLAGS[job][source is None] - {"seed", "noise"}
    ]
    if jobs or source is None:
        return [*jobs, "signals"][0]
    with errors_prefixed(str(source)):
        kind = None if source.is_dir() else array_kind(source)
        if kind and holds_problem(source):
            return "signals"
        if kind in ("npy", "table"):
            raise InputError(
                "it may be measurements, a picture or RF lines; give --dictionary, --job image or --job rf"
            )
    return "rf" if kind == "mat" else "image"


@contextlib.contextmanager
def _progress_bar() -> Iterator[Progress]:
    with progress_bars(True) as bars:
        task = bars.add_task("Reconstructing", total=100)
        yield lambda done, total: bars.update(task, completed=100 * done // total)


def _tell_all(notices: tuple[str, ...]) -> None:
    for notice in notices:
        tell(notice)


def _signals(
    source: Path | None, output: Path, flags: dict[str, Any], backend: str, progress: Progress
) -> str:
    if source is None:
        problem = make_problem(settings_from(ProblemSettings, flags))
    else:
        measurements = read_arrays(source)
        problem = problem_from(
            read_arrays(flags["dictionary"]) if flags["dictionary"] else measurements, measurements
        )
    _tell_all(problem.notices)
    reconstruction = recover(problem, settings_from(StopSettings, flags), backend=backend, progress=progress)
    exports.write_reconstruction(output, reconstruction)
    counts, left = reconstruction.code.counts, reconstruction.code.residuals[-1]
    several = f"{len(counts):,} signals, at most " * (len(counts) > 1)
    summary = f"{several}{counts.max():,} atoms, residual {left.max():.3g}"
    if (truth := problem.truth) is not None and truth.any():
        summary += (
            f", error {np.linalg.norm(reconstruction.code.dense() - truth) / np.linalg.norm(truth):.3g}"
        )
    return summary


def _map(source: Path | None, output: Path, flags: dict[str, Any], backend: str, progress: Progress) -> str:
    for done, success in enumerate(draw_map(settings_from(ProblemSettings, flags), backend), 1):  # noqa: B007
        progress(done, CELLS)
    exports.write_map(output, success)
    return f"{success.mean():.0%} of the problems were recovered"


def _image(source: Path | None, output: Path, flags: dict[str, Any], backend: str, progress: Progress) -> str:
    settings, frame = settings_from(ImageSettings, flags), 1 if flags["frame"] is None else flags["frame"]
    original = source_image.read_source_image(source, frame - 1) if source else source_image.example_image()
    _tell_all(original.notices)
    missing = source_image.read_missing(flags["mask"], original) if flags["mask"] else None
    compare = missing is None or output.suffix.lower() in (".npz", ".mat")
    result = restore(original, settings, missing, backend=backend, progress=progress, compare=compare)
    exports.write_restoration(output, result)
    if missing is not None:
        return f"{np.count_nonzero(missing):,} pixels filled in"
    return "; ".join(
        f"{name} {it.psnr:.2f} dB, SSIM {it.ssim:.3f}"
        for name, it in zip(("OMP", "cubic"), result.scores.values(), strict=True)
    )


def _rf(source: Path | None, output: Path, flags: dict[str, Any], backend: str, progress: Progress) -> str:
    settings = settings_from(EchoSettings, flags)
    pulse = rf_lines.pulse_from(read_arrays(flags["pulse"])) if flags["pulse"] else None
    if source is None:
        lines, settings = rf_lines.simulate(settings, pulse)
    else:
        lines = rf_lines.lines_from(read_arrays(source), settings.lines_in)
        if not (settings.sampling_rate or lines.rate):
            raise InputError(
                f"{source}: it has neither a number named fs nor evenly spaced times with a unit, "
                "such as time_us; give its --sampling-rate in MHz"
            )
    _tell_all(lines.notices + rf_lines.rate_notices(lines, settings.sampling_rate))
    echoes = find_echoes(lines, settings, pulse, backend=backend, progress=progress)
    exports.write_echoes(output, echoes)
    band = f", {echoes.bandwidth:.0%} wide" if echoes.bandwidth else ""
    count = sum(len(places) for places, _ in echoes.reflectors)
    return f"{count:,} reflectors; the pulse is {echoes.frequency:.3g} MHz{band}"
