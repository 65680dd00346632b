"""Which tabs suit a file or folder, judged by its headers."""

import os
from pathlib import Path

from echolume.errors import EcholumeError
from echolume.formats.clip import blamed_on
from echolume.formats.folder import is_frame
from echolume.formats.reading import recognise
from echolume.formats.spectra.reading import looks_like_spectrum
from echolume.formats.volumes.kinds import volume_kind

ULTRASOUND, VOLUME, SPECTRUM = "ultrasound", "volume", "spectrum"


def purposes(path: str | os.PathLike[str]) -> tuple[str, ...]:
    """Those of "ultrasound", "volume" and "spectrum" that suit, best first. None if it cannot be read."""
    try:
        with blamed_on(""):
            path = Path(path)
            if path.is_dir():
                return (
                    (ULTRASOUND, VOLUME) if any(is_frame(file, recognise) for file in path.iterdir()) else ()
                )
            kind = volume_kind(path)
            if kind in (None, "raw") and looks_like_spectrum(path):
                return (SPECTRUM,)
            if kind in ("nifti", "mrc", "raw"):
                return (VOLUME,)
            return (ULTRASOUND, VOLUME) if kind else ()
    except (EcholumeError, MemoryError):
        return ()
