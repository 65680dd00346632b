"""`echolume smooth`."""

import contextlib
import dataclasses
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from echolume.cli.options import Backend, settings_from, with_flags_for
from echolume.cli.terminal import progress_bars, signals_setting, status_for, tell
from echolume.cluster.job import SmoothingJob
from echolume.cluster.settings import ClusterSettings
from echolume.error_messages import explain
from echolume.errors import Cancelled, InputError
from echolume.formats.file_errors import printable
from echolume.formats.volume import VolumeHeader, VolumeSource
from echolume.formats.volumes.raw import RAW_TYPES, LayoutNeeded, RawLayout
from echolume.formats.volumes.reading import open_volume
from echolume.ranks import Ranks
from echolume.volume.settings import FlowSettings, axis_weights

_RAW, _MPI = "Raw files", "Long runs and mpiexec"
_FORWARDING_SECONDS = 2


def _option(metavar: str, text: str, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


@with_flags_for(ClusterSettings, _MPI)
@with_flags_for(FlowSettings, "The flow")
def smooth(
    volume: Annotated[Path, typer.Argument(metavar="VOLUME", help="A volume's file, or a folder of slices.")],
    output: Annotated[
        Path, _option("PATH", "A .nii, .nii.gz, .nrrd, .mrc, .tif or .npy file.", None, "--output", "-o")
    ],
    index: Annotated[
        int | None, _option("N", "Which volume of a 4D file, or series of a folder, from 0.")
    ] = None,
    dtype: Annotated[
        str | None,
        _option(
            "NAME", "Such as float32. By default the input's, rounded and clipped.", None, "--type", "--dtype"
        ),
    ] = None,
    spacing: Annotated[
        tuple[float, float, float] | None, _option("X Y Z", "The voxel's size in mm, in place of the file's.")
    ] = None,
    raw_shape: Annotated[
        tuple[int, int, int] | None, _option("X Y Z", "Read bare voxels. X changes fastest.", _RAW)
    ] = None,
    raw_type: Annotated[str | None, _option("NAME", f"One of {', '.join(RAW_TYPES)}.", _RAW)] = None,
    raw_offset: Annotated[int, _option("N", "The bytes to skip first.", _RAW)] = 0,
    big_endian: Annotated[bool, _option("", "The high byte comes first.", _RAW, "--big-endian")] = False,
    split: Annotated[
        tuple[int, int, int] | None,
        _option("X Y Z", "The blocks along each axis. By default, the grid with the least to send.", _MPI),
    ] = None,
    resume: Annotated[
        bool, _option("", "Go on from the checkpoint, if there is one.", _MPI, "--resume")
    ] = False,
    backend: Backend = "auto",
    **flags: Any,
) -> None:
    """Smooth a volume by mean-curvature flow, keeping its geometry.

    Under mpiexec, each rank takes one block of it.
    """
    ranks, stop = Ranks(), threading.Event()

    def notify(notice: str) -> None:
        if ranks.rank == 0:
            tell(notice)

    def describe() -> SmoothingJob:
        return SmoothingJob(
            output=output,
            settings=settings_from(FlowSettings, flags),
            cluster=settings_from(ClusterSettings, flags),
            backend=backend,
            dtype=dtype,
            parts=split[::-1] if split else None,
            resume=resume,
        )

    with _ending_every_rank(ranks):
        job = ranks.agree(describe)
        raw = ranks.agree(lambda: _layout(raw_shape, raw_type, raw_offset, big_endian))
        with ranks.together(lambda: _open(volume, index or 0, raw, spacing)) as source:
            for notice in _notices(source.header, chosen=index is not None):
                notify(f"{volume}: {notice}")
            with signals_setting(stop) as caught, progress_bars(ranks.size == 1) as bars:
                task = bars.add_task(printable(volume.name), total=None)
                try:
                    job.run(
                        source,
                        ranks,
                        stop,
                        lambda n, total: bars.update(task, completed=n, total=total),
                        notify,
                    )
                except Cancelled as stopped:
                    notify(str(stopped))
                    raise typer.Exit(128 + ranks.most(max(caught, default=0))) from None
    if ranks.rank == 0:
        print(printable(str(output)))


@contextlib.contextmanager
def _ending_every_rank(ranks: Ranks) -> Iterator[None]:
    """A rank that fails alone would leave the others waiting for ever."""
    try:
        yield
    except typer.Exit:
        raise
    except BaseException as error:
        if ranks.size == 1:
            raise
        if not ranks.failed_together:
            tell(f"rank {ranks.rank} failed: {explain(error)}")
            sys.stderr.flush()
            # On an abort, mpiexec drops output that it has not yet forwarded, and MPI cannot wait for that.
            time.sleep(_FORWARDING_SECONDS)
            ranks.world.Abort(status_for(error))
        if ranks.rank == 0:
            tell(explain(error))
        raise typer.Exit(status_for(error)) from None


def _layout(shape: tuple[int, int, int] | None, name: str | None, offset: int, big: bool) -> RawLayout | None:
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
            flags = "perhaps --raw-shape {2} {1} {0}".format(*guess.shape) + f" --raw-type {guess.dtype.name}"
            flags += " --big-endian" * (guess.dtype.byteorder == ">")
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
