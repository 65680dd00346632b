"""A folder of stills as one clip."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip, errors_prefixed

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


def _is_candidate(path: Path) -> bool:
    return not path.name.startswith(".") and path.name.upper() != "DICOMDIR" and path.is_file()


def is_frame(path: Path, recognise: Callable[[Path], str | None]) -> bool:
    if not _is_candidate(path):
        return False
    return path.suffix.lower() in _FRAME_SUFFIXES or recognise(path) in _FRAME_FORMATS


def damaged_among(others: list[Path], frames: list[Path]) -> list[Path]:
    """Of files that cannot be recognised, those named like the frames, or empty and with their suffix."""
    names = {(path.parent, _without_numbers(path.name)) for path in frames}
    endings = {(path.parent, ending) for path in frames for ending in ("", _ending(path))}
    return [
        path
        for path in others
        if (path.parent, _without_numbers(path.name)) in names
        or ((path.parent, _ending(path)) in endings and path.stat().st_size == 0)
    ]


def _without_numbers(name: str) -> str:
    return re.sub(r"[0-9]+(\.[0-9]+)*", "0", name.casefold())


def _ending(path: Path) -> str:
    """The last number of a UID is no suffix."""
    return path.suffix.lower().strip(".0123456789")


def _check_one_study(paths: list[Path], recognise: Callable[[Path], str | None]) -> list[str]:
    """Only DICOM says whose picture it is. Return notices."""
    kinds = {}
    for path in paths:
        with contextlib.suppress(OSError):  # It is reported when its frame is reached.
            kinds[path] = recognise(path)
    dicoms = [path for path, kind in kinds.items() if kind == "dicom"]
    if not dicoms:
        return []
    from echolume.formats.dicom.identity import read_study_key

    studies: dict[bytes, Path] = {}
    for path in dicoms:
        with errors_prefixed(path.name):
            studies.setdefault(read_study_key(path), path)
        if len(studies) > 1:
            one, other = (first.name for first in studies.values())
            raise InputError(
                f"{one} and {other} are from different patients or different studies, and are never joined "
                "into one clip; open each on its own, or give each study a folder"
            )
    if any(kind not in ("dicom", None) for kind in kinds.values()):
        return ["Some of its pictures are not DICOM, so nothing shows that they are of the same patient."]
    return []


def open_folder(
    folder: Path, recognise: Callable[[Path], str | None], open_file: Callable[[Path], Clip]
) -> Clip:
    def decode(index: int) -> np.ndarray:
        with errors_prefixed(paths[index].name), open_file(paths[index]) as still:
            if len(still) > 1:
                raise InputError(f"it is a clip of {len(still)} frames; open it on its own")
            if _scale(still) != _scale(first):
                raise InputError("its scale or bit depth is not the first frame's; open it on its own")
            if index and (new := [notice for notice in still.notices if notice not in clip.notices]):
                clip.notices += tuple(new)
            return still[0]

    files = sorted((path for path in folder.iterdir() if _is_candidate(path)), key=natural_order)
    paths = [path for path in files if is_frame(path, recognise)]
    if not paths:
        raise InputError("the folder holds no pictures")
    with errors_prefixed(paths[0].name):
        first = open_file(paths[0])
    first.close()
    notices = [*first.notices, *_check_one_study(paths, recognise)]
    if damaged := damaged_among(sorted(set(files).difference(paths)), paths):
        notices.append(f"Files left out as empty or damaged: {len(damaged):,}.")
    clip = Clip(
        folder.name,
        len(paths),
        decode,
        spacing=first.spacing,
        aspect=first.aspect,
        regions=first.regions,
        value_range=first.stated_range,
        lossy="jpeg" if any(path.suffix.lower() in (".jpg", ".jpeg") for path in paths) else first.lossy,
        files=paths,
        notices=notices,
    )
    return clip
