"""`echolume smooth`."""

import contextlib
import dataclasses
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from echolume.cli.options import Backend, option, settings_from, with_flags_for
from echolume.cli.terminal import cancel_on_signal, exit_status, print_message, progress_bars
from echolume.cluster.job import SmoothingJob
from echolume.cluster.settings import ClusterSettings
from echolume.compiling import cancelled_when
from echolume.error_messages import explain
from echolume.errors import Cancelled, InputError
from echolume.formats.file_errors import printable
from echolume.formats.volume import VolumeHeader, VolumeSource
from echolume.formats.volumes.raw import RAW_TYPES, LayoutNeeded, RawLayout
from echolume.formats.volumes.reading import open_volume
from echolume.ranks import Ranks
from echolume.volume.settings import FlowSettings, axis_weights

_RAW = "Raw files"
_MPI = "Long runs and mpiexec"
_SPLIT_HELP = "The blocks along each axis. By default, the grid with the least to send."
_FORWARDING_SECONDS = 2

_Triple = tuple[int, int, int]


@with_flags_for(ClusterSettings, _MPI)
@with_flags_for(FlowSettings, "The flow")
def smooth(
    volume: Annotated[Path, typer.Argument(metavar="VOLUME", help="A volume's file, or a folder of slices.")],
    output: Annotated[
        Path, option("PATH", "A .nii, .nii.gz, .nrrd, .mha, .mrc, .tif or .npy file.", "--output", "-o")
    ],
    index: Annotated[
        int | None, option("N", "Which volume of a 4D file, or series of a folder, from 0.")
    ] = None,
    dtype: Annotated[
        str | None,
        option("NAME", "Such as float32. By default the input's, rounded and clipped.", "--type", "--dtype"),
    ] = None,
    spacing: Annotated[
        tuple[float, float, float] | None, option("X Y Z", "The voxel's size in mm, in place of the file's.")
    ] = None,
    raw_shape: Annotated[
        _Triple | None, option("X Y Z", "Read bare voxels. X changes fastest.", panel=_RAW)
    ] = None,
    raw_type: Annotated[str | None, option("NAME", f"One of {', '.join(RAW_TYPES)}.", panel=_RAW)] = None,
    raw_offset: Annotated[int, option("N", "The bytes to skip first.", panel=_RAW)] = 0,
    big_endian: Annotated[bool, option("", "The high byte comes first.", "--big-endian", panel=_RAW)] = False,
    split: Annotated[_Triple | None, option("X Y Z", _SPLIT_HELP, panel=_MPI)] = None,
    resume: Annotated[bool, option("", "Continue from any checkpoint.", "--resume", panel=_MPI)] = False,
    backend: Backend = "auto",
    **flags: object,
) -> None:
    """Smooth a volume by mean-curvature flow, keeping its geometry.

    Under mpiexec, each rank takes one block of it.
    """
    ranks = Ranks()
    stop = threading.Event()

    def notify(notice: str) -> None:
        if ranks.rank == 0:
            print_message(notice)

    def make_job() -> SmoothingJob:
        return SmoothingJob(
            output=output,
            settings=settings_from(FlowSettings, flags),
            cluster=settings_from(ClusterSettings, flags),
            backend=backend,
            dtype=dtype,
            parts=split[::-1] if split else None,
            resume=resume,
        )

    with _abort_on_failure(ranks):
        job = ranks.agree(make_job)
        raw = ranks.agree(lambda: _raw_layout(raw_shape, raw_type, raw_offset, big_endian))
        with ranks.together(lambda: _open(volume, index or 0, raw, spacing)) as source:
            for notice in _notices(source.header, chosen=index is not None):
                notify(f"{volume}: {notice}")
            with cancel_on_signal(stop) as caught, progress_bars(ranks.size == 1) as bars:
                task = bars.add_task(printable(volume.name), total=None)

                def progress(done: int, total: int) -> None:
                    bars.update(task, completed=done, total=total)

                def may_leave_compiler() -> bool:
                    """Several ranks must stop together, and finished steps may be worth a checkpoint."""
                    return stop.is_set() and ranks.size == 1 and not bars.tasks[0].completed

                try:
                    with cancelled_when(may_leave_compiler):
                        job.run(source, ranks, stop, progress, notify)
                except Cancelled as stopped:
                    notify(str(stopped))
                    raise typer.Exit(128 + ranks.most(max(caught, default=0))) from None
    if ranks.rank == 0:
        print(printable(str(output)))


@contextlib.contextmanager
def _abort_on_failure(ranks: Ranks) -> Iterator[None]:
    """End every rank if one fails, since the others would wait for it for ever."""
    try:
        yield
    except typer.Exit:
        raise
    except BaseException as error:
        if ranks.size == 1:
            raise
        if not ranks.failed_together:
            print_message(f"rank {ranks.rank} failed: {explain(error)}")
            sys.stderr.flush()
            # On an abort, mpiexec drops output that it has not yet forwarded, and MPI cannot wait for that.
            time.sleep(_FORWARDING_SECONDS)
            ranks.world.Abort(exit_status(error))
        if ranks.rank == 0:
            print_message(explain(error))
        raise typer.Exit(exit_status(error)) from None


def _raw_layout(shape: _Triple | None, name: str | None, offset: int, big: bool) -> RawLayout | None:
    if not (shape or name or offset or big):
        return None
    if not (shape and name):
        raise InputError("a raw file needs both --raw-shape and --raw-type")
    layout = RawLayout(shape[::-1], name, offset)
    return dataclasses.replace(layout, dtype=layout.dtype.newbyteorder(">")) if big else layout


def _open(path: Path, index: int, raw: RawLayout | None, spacing: tuple[float, ...] | None) -> VolumeSource:
    if spacing:
        axis_weights(spacing)
    try:
        source = open_volume(path, index, raw=raw)
    except LayoutNeeded as needed:
        flags = "--raw-shape X Y Z --raw-type NAME"
        if guess := needed.guess:
            depth, rows, columns = guess.shape
            flags = f"perhaps --raw-shape {columns} {rows} {depth} --raw-type {guess.dtype.name}"
            if guess.dtype.byteorder == ">":
                flags += " --big-endian"
        raise InputError(f"{needed}: {flags}") from None
    if not spacing:
        return source
    stretch = [wanted / stated for wanted, stated in zip(spacing, source.header.spacing[::-1], strict=True)]
    header = dataclasses.replace(source.header, affine=source.header.affine * [*stretch, 1], calibrated=True)
    return dataclasses.replace(source, header=header)


def _notices(header: VolumeHeader, *, chosen: bool) -> Iterator[str]:
    yield from header.notices
    if len(header.choices) > 1 and not chosen:
        yield f"it holds {len(header.choices)} volumes; taking the first ({header.choices[0]}). See --index"
