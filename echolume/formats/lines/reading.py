"""Opening a file of lines, with its format's module."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from echolume.errors import InputError
from echolume.formats.file_errors import check_is_path, check_not_empty, closed_on_error, errors_prefixed
from echolume.formats.lines import arrays, clarius, sequences
from echolume.formats.lines.layout import FIXED_AXES, find_layout
from echolume.formats.lines.plus_scan import brightness_scale, plus_geometry
from echolume.formats.lines.raw_lines import NOT_CALIBRATED, RawLines, check_kind
from echolume.formats.matrices.arrays import array_kind
from echolume.formats.plus.calibration import read_calibration
from echolume.formats.plus.config import PlusConfig, configs_in, read_config
from echolume.formats.signatures import find_companion, recognise


def read_lines(
    path: str | os.PathLike[str],
    config: str | os.PathLike[str] | PlusConfig | None = None,
    *,
    variable: str | None = None,
    kind: str | None = None,
    axes: str | Sequence[str] | None = None,
    **geometry: Any,
) -> RawLines:
    """Open beamformed RF, IQ, envelope or pre-scan lines. Frames are read when they are asked for.

    It opens even if the geometry is not complete. `RawLines.scan` then raises `GeometryNeeded`.

    Parameters
    ----------
    path : path-like
        A PLUS sequence or an ITK image (MetaImage or NRRD), a Clarius raw file, .mat, .npy or .npz.
    config : path-like, optional
        A PLUS configuration, whose RfProcessing element gives the geometry and the picture's grid.
    variable : str, optional
        The array to read from a .mat or .npz file; or "rf", "iq" or "env" from a Clarius package.
    kind : {"rf", "iq", "envelope", "brightness"}, optional
        What the values are. By default the header says, or else the values do.
    axes : str, optional
        What the array's axes are, in order, as in "samples,lines,frames". By default the values decide.
    **geometry
        Fields of `Geometry`, such as `depth`, `width`, `radius` and `angle`. They replace the file's.

    Raises
    ------
    InputError
        With the file's name and the cause, if it is missing, cut short, foreign or too large.
    """
    check_is_path(path)
    check_kind(kind)
    plus = None if config is None else read_config(config)
    with errors_prefixed(os.fspath(path)):
        whole = Path(path).absolute()
        lines = _open(whole, variable, kind, axes)
    lines.path = whole
    lines.files = tuple(dict.fromkeys((whole, *lines.files)))
    with closed_on_error(lines.close):
        if plus:
            _apply_config(lines, plus)
        return lines.with_geometry(**geometry)


def lines_from_array(
    values: np.ndarray,
    config: str | os.PathLike[str] | PlusConfig | None = None,
    *,
    kind: str | None = None,
    axes: str | Sequence[str] | None = None,
    **geometry: Any,
) -> RawLines:
    """Return the lines in an array of one frame or several. The arguments are those of `read_lines`.

    Examples
    --------
    >>> lines_from_array(np.ones((900, 128), complex), depth=45, width=32).scan.line_step
    0.25
    """
    check_kind(kind)
    values = np.asarray(values)
    layout = find_layout(values, kind, axes)
    lines = RawLines(
        "the array",
        layout.size("frames"),
        lambda index: layout.frame(values, index),
        kind=layout.kind,
        axes=layout.roles,
        notices=layout.notices,
    )
    if config is not None:
        _apply_config(lines, read_config(config))
    return lines.with_geometry(**geometry)


def variables_in(path: Path) -> list[str]:
    """Return what `read_lines` accepts as the `variable` of this file."""
    with errors_prefixed(os.fspath(path)):
        if clarius.is_clarius(path):
            return list(clarius.variables_in(path))
        return arrays.variables_in(path) if array_kind(path) in ("npz", "mat") else []


def configs_beside(path: Path) -> list[Path]:
    """Return the PLUS configurations in a file's folder that describe a scan."""
    return [config.path for config in configs_in(path.parent) if config.elements("ScanConversion")]


def _open(path: Path, variable: str | None, kind: str | None, axes: str | Sequence[str] | None) -> RawLines:
    if path.is_dir():
        raise InputError("it is a folder; choose one file of lines")
    check_not_empty(path)
    is_clarius = clarius.is_clarius(path)
    has_variables = clarius.variables_in(path) if is_clarius else array_kind(path) in ("npz", "mat")
    if variable is not None and not has_variables:
        raise InputError(f"it holds one unnamed array, so there is no variable {variable!r}")
    if is_clarius:
        if axes is not None:
            raise InputError(FIXED_AXES)
        return clarius.open_lines(path, variable, kind)
    if array_kind(path) in ("npy", "npz", "mat"):
        return arrays.open_lines(path, variable, kind, axes)
    if (file_kind := recognise(path)) in ("metaimage", "nrrd"):
        return sequences.open_lines(path, file_kind, kind, axes)
    if path.suffix.lower() == ".yml" and (raw := find_companion(path, ".raw")):
        raise InputError(f"it only describes the lines; open {raw.name}")
    advice = "; if a .mhd or .nhdr file describes it, open that" if path.suffix.lower() == ".raw" else ""
    raise InputError(f"it is not MetaImage, NRRD, a Clarius raw file, .mat, .npy or .npz{advice}")


def _apply_config(lines: RawLines, config: PlusConfig) -> None:
    lines.files += (config.path.absolute(),)
    if lines.tracking:
        lines.tracking = dataclasses.replace(lines.tracking, applied=read_calibration(config))
    with errors_prefixed(os.fspath(config.path)):
        lines.brightness_scale = brightness_scale(config)
        found = plus_geometry(config, lines.shape[0])
    if found is None:
        lines.notices += (f"{config.path.name} has no ScanConversion element, so it gives no geometry.",)
        return
    geometry, is_reversed = found
    lines.geometry = geometry.updated(frequency=lines.geometry.frequency)
    lines.notices = tuple(notice for notice in lines.notices if not notice.endswith(NOT_CALIBRATED))
    if is_reversed:
        lines.reverse()
