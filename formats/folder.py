"""A folder of stills as one clip."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, blamed_on

# A file with such a name is a frame even when it is damaged, so that none is skipped in silence.
_FRAME_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".dcm", ".npy"}
_FRAME_FORMATS = {"dicom", "still", "tiff", "npy", "metaimage", "nrrd"}


def natural_order(path: Path) -> tuple[list[str | int], str]:
    # The suffix counts too: DICOM files are often named by a UID, whose last number is no suffix.
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _scale(still: Clip) -> tuple[object, ...]:
    spacing = still.spacing and [f"{mm:.4g}" for mm in still.spacing]
    return spacing, round(still.aspect, 3), still.stated_range or (still.dtype == np.uint8 and (0, 255))


def is_frame(path: Path, recognise: Callable[[Path], str | None]) -> bool:
    if path.name.startswith(".") or path.name.upper() == "DICOMDIR" or not path.is_file():
        return False
    return path.suffix.lower() in _FRAME_SUFFIXES or recognise(path) in _FRAME_FORMATS


def open_folder(
    folder: Path, recognise: Callable[[Path], str | None], open_file: Callable[[Path], Clip]
) -> Clip:
    def decode(index: int) -> np.ndarray:
        with blamed_on(paths[index].name), open_file(paths[index]) as still:
            if len(still) > 1:
                raise InputError(f"it is a clip of {len(still)} frames; open it on its own")
            if _scale(still) != _scale(first):
                raise InputError("its scale or bit depth is not the first frame's; open it on its own")
            return still[0]

    paths = sorted((path for path in folder.iterdir() if is_frame(path, recognise)), key=natural_order)
    if not paths:
        raise InputError("the folder holds no pictures")
    with blamed_on(paths[0].name):
        first = open_file(paths[0])
    first.close()
    return Clip(
        folder.name,
        len(paths),
        decode,
        spacing=first.spacing,
        aspect=first.aspect,
        regions=first.regions,
        value_range=first.stated_range,
        lossy="jpeg" if any(path.suffix.lower() in (".jpg", ".jpeg") for path in paths) else first.lossy,
        files=paths,
    )
