"""`echolume segment`."""

import threading
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from echolume.backends import get_backend
from echolume.cli.options import Backend, option, settings_from, with_flags_for
from echolume.cli.terminal import cancel_on_signal, print_message, progress_bars
from echolume.errors import Cancelled, InputError
from echolume.formats.file_errors import errors_prefixed, printable
from echolume.formats.meshes import SPACES
from echolume.formats.segmentation import Segmentation
from echolume.formats.volumes.reading import read_volume
from echolume.segmentation.api import grow_segment, threshold_segment
from echolume.segmentation.files import check_segmentation_output, write_segmentation
from echolume.segmentation.settings import LevelSetSettings

_SEED_HELP = "A voxel in the structure, counted from 0; I changes fastest in the file. It may be repeated."
_OUTPUT_HELP = (
    "A mask (.seg.nrrd, .nii.gz, .nrrd, .mha, .npy…) or a mesh (.stl, .ply, .obj). It may be repeated."
)
_THRESHOLD_HELP = (
    "Take the seed's island of these values, in place of growing a surface. An end may be empty."
)


@with_flags_for(LevelSetSettings, "The surface")
def segment(
    volume: Annotated[Path, typer.Argument(metavar="VOLUME", help="A volume's file, or a folder of slices.")],
    seeds: Annotated[list[str], option("I,J,K", _SEED_HELP, "--seed")],
    outputs: Annotated[list[Path], option("PATH", _OUTPUT_HELP, "--output", "-o")],
    threshold: Annotated[str | None, option("LOW,HIGH", _THRESHOLD_HELP)] = None,
    name: Annotated[str, option("TEXT", "The segment's name in a .seg.nrrd file.", "--name")] = "",
    space: Annotated[str, option("NAME", f"A mesh's coordinates: {' or '.join(SPACES)}.")] = "LPS",
    index: Annotated[
        int | None, option("N", "Which volume of a 4D file, or series of a folder, from 0.")
    ] = None,
    backend: Backend = "auto",
    **flags: object,
) -> None:
    """Grow a segment from a seed, save its mask or its surface, and print its volume."""
    settings = settings_from(LevelSetSettings, flags)
    points = [_seed(text) for text in seeds]
    ends = None if threshold is None else _ends(threshold)
    space = space.upper()
    if space not in SPACES:
        raise InputError(f"--space must be {' or '.join(SPACES)}, not {space!r}")
    get_backend(backend, prefer_gpu=False)
    source = read_volume(volume, index or 0)
    for output in outputs:
        check_segmentation_output(output, source.header)
    print_message(*(f"{volume}: {notice}" for notice in source.notices))
    if len(source.choices) > 1 and index is None:
        print_message(f"{volume}: it holds {len(source.choices)} volumes; taking the first. See --index")

    stop = threading.Event()

    def check_stop(*_: float) -> None:
        if stop.is_set():
            raise Cancelled("it was cancelled")

    with cancel_on_signal(stop) as caught:
        try:
            with progress_bars(True) as bars, errors_prefixed(str(volume)):
                bars.add_task(printable(volume.name), total=None)
                if ends is None:
                    result = grow_segment(source, points, settings, name, backend, check_stop)
                else:
                    result = threshold_segment(source, points, ends, settings, name)
                if not result.labels.any():
                    raise InputError(" ".join(result.notices))
            print_message(*(f"{volume}: {notice}" for notice in result.notices))
            for output in outputs:
                notices = write_segmentation(output, result, space=space, progress=check_stop)
                print_message(*(f"{output}: {notice}" for notice in notices))
                print(printable(str(output)))
        except Cancelled as stopped:
            print_message(str(stopped))
            raise typer.Exit(128 + max(caught, default=0)) from None
    print(_size(result))


def _seed(text: str) -> list[int]:
    try:
        i, j, k = map(int, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise InputError(f"--seed takes three whole numbers, such as 40,52,17, not {text!r}") from None
    return [i, j, k]


def _ends(text: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(","))
    except ValueError:
        raise InputError(f"--threshold takes LOW,HIGH, such as 300,2000, not {text!r}") from None
    return low, high


def _size(result: Segmentation) -> str:
    voxels = np.count_nonzero(result.labels)
    if not result.header.calibrated:
        return f"{voxels} voxels (the file gives no voxel size)"
    millilitres = voxels * result.header.voxel_millilitres
    return f"{millilitres:.5g} mL ({voxels} voxels)"
