"""Saving the B-mode pictures of a file of lines."""

import dataclasses
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from echolume.batch.export import JobControl, Saved, export
from echolume.batch.recipe import Recipe
from echolume.formats.clip_output import Excerpt, Record
from echolume.formats.clips.writing import format_of
from echolume.formats.file_errors import check_is_path
from echolume.formats.lines.geometry import Geometry
from echolume.formats.lines.reading import read_lines
from echolume.formats.plus.config import PlusConfig
from echolume.formats.staging import remove_abandoned_staging
from echolume.gpu_memory_errors import with_cpu_fallback
from echolume.scanlines.api import bmode
from echolume.scanlines.converter import BmodeConverter
from echolume.scanlines.settings import BmodeSettings
from echolume.speckle.settings import SpeckleSettings


@dataclass(frozen=True)
class _BmodeRecipe(Recipe):
    """Saves pictures as they are, and records how they were made from lines."""

    description: str = ""

    def record(self, excerpt: Excerpt, fingerprint: str) -> Record:
        record = super().record(excerpt, fingerprint)
        return dataclasses.replace(record, summary=f"B-mode made by {record.software} ({self.description}).")


def bmode_file(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    config: str | os.PathLike[str] | PlusConfig | None = None,
    geometry: Geometry | Mapping[str, Any] | None = None,
    variable: str | None = None,
    kind: str | None = None,
    axes: str | None = None,
    settings: BmodeSettings | None = None,
    white: float | None = None,
    backend: str = "auto",
    progress: Callable[[int, int], object] | None = None,
    cancel: threading.Event | None = None,
    compress: bool = True,
    **changes: Any,
) -> Saved:
    """Turn a file of RF, IQ or pre-scan lines into a file of pictures, which is written atomically.

    Parameters
    ----------
    source, config, variable, kind, axes
        As for `read_lines`.
    output : path-like
        Its extension decides the format, as for `despeckle_file`.
    geometry, settings, white, backend, **changes
        As for `bmode`.
    progress : callable, optional
        Gets the number of frames written, and their total.
    cancel : threading.Event, optional
        Setting it raises `Cancelled`, and nothing is written.
    compress : bool
        Compress DICOM, TIFF and sequences without loss.

    Returns
    -------
    Saved
        `.paths`, and `.notices` on what was assumed or could not be carried over.

    Raises
    ------
    GeometryNeeded
        If too little is known of where the lines lie. It is an `InputError`, as are all other refusals.
    """
    check_is_path(output)
    target = Path(output)
    format_of(target)
    control = JobControl(progress or (lambda *_: None), cancel or threading.Event())
    warnings: list[str] = []

    def save_on(device: str) -> Saved:
        with bmode(
            lines, geometry=geometry, settings=settings, white=white, backend=device, **changes
        ) as clip:
            description = _describe(clip.converter)
            recipe = _BmodeRecipe(
                SpeckleSettings(), filtered=False, compress=compress, description=description
            )
            return export(clip, target, recipe, control)

    with read_lines(source, config, variable=variable, kind=kind, axes=axes) as lines:
        remove_abandoned_staging(target.parent)
        saved = with_cpu_fallback(save_on, backend, warnings.append)
    return Saved(saved.paths, [*warnings, *saved.notices])


def _describe(converter: BmodeConverter) -> str:
    """List all that decides the pixels, by the names of the arguments."""
    lines = converter.lines
    used = {
        "kind": lines.kind,
        **dataclasses.asdict(converter.settings),
        "pixel_size": converter.grid.spacing[0],
        "white": converter.white,
        "brightness_scale": lines.brightness_scale,
        **lines.geometry.known(),
        "assumed": " ".join(lines.geometry.assumed) or None,
    }
    known = {name: value for name, value in used.items() if value is not None}
    return ", ".join(
        f"{name}={value if isinstance(value, str) else f'{value:.7g}'}" for name, value in known.items()
    )
