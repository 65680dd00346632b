"""B-mode pictures from a file or an array of lines."""

import os
from collections.abc import Mapping
from typing import Any

from echolume.array_types import Array
from echolume.backends import on_host
from echolume.errors import InputError
from echolume.formats.file_errors import closed_on_error
from echolume.formats.lines.geometry import LIMITS, Geometry
from echolume.formats.lines.raw_lines import DYNAMIC_RANGE, RawLines
from echolume.formats.lines.reading import lines_from_array, read_lines
from echolume.formats.plus.config import PlusConfig
from echolume.scanlines.clip import BmodeClip
from echolume.scanlines.converter import BmodeConverter
from echolume.scanlines.settings import BmodeSettings


def bmode(
    lines: RawLines | str | os.PathLike[str] | Array,
    *,
    geometry: Geometry | Mapping[str, Any] | None = None,
    config: str | os.PathLike[str] | PlusConfig | None = None,
    variable: str | None = None,
    kind: str | None = None,
    axes: str | None = None,
    settings: BmodeSettings | None = None,
    white: float | None = None,
    backend: str = "auto",
    **changes: Any,
) -> BmodeClip:
    """Turn beamformed RF, IQ or pre-scan lines into a calibrated clip of uint8 pictures.

    Each frame is converted when it is asked for.

    Parameters
    ----------
    lines : RawLines, path-like or array
        A file that `read_lines` reads, or a NumPy or CuPy array of one frame or several: real for RF, and
        complex for IQ. Closing the clip closes a file, but not `RawLines`.
    geometry : Geometry or dict, optional
        Where the lines lie, such as `{"depth": 40, "width": 38}`. It replaces what the file says.
    config : path-like, optional
        A PLUS configuration. It gives the geometry, the picture's grid and the compression.
    variable, kind, axes : str, optional
        Which of a file's arrays to read, and what its values and its axes are, as for `read_lines`.
    settings : BmodeSettings, optional
    white : float, optional
        The envelope that is white at a gain of 0. By default, that of the clip's strongest echoes.
    backend : {"auto", "cpu", "cuda"}
    **changes
        Fields of `BmodeSettings`, such as `gain`, `dynamic_range`, `depth_gain` and `pixel_size`;
        and fields of `Geometry`, such as `depth` and `width`.

    Raises
    ------
    InputError
        If the lines cannot be read, or too little is known of their geometry.

    Examples
    --------
    >>> import numpy as np
    >>> rf = np.random.default_rng(0).normal(size=(128, 2000)) * np.cos(np.arange(2000))
    >>> clip = bmode(rf, kind="rf", depth=40, width=30, pixel_size=0.1)
    >>> clip[0].shape, clip.spacing
    ((400, 300), (0.1, 0.1))
    """
    given = {
        **_fields_of(geometry),
        **{name: changes.pop(name) for name in ("scan", *LIMITS) if name in changes},
    }
    settings = (settings or BmodeSettings()).changed(**changes)
    has_range = "dynamic_range" in changes or settings.dynamic_range != DYNAMIC_RANGE
    if has_range and settings.compression == "auto":  # PLUS's fourth root would not use it.
        settings = settings.changed(compression="decibels")
    if isinstance(lines, str | os.PathLike):
        opened = read_lines(lines, config, variable=variable, kind=kind, axes=axes, **given)
        with closed_on_error(opened.close):
            return BmodeClip(BmodeConverter(opened, settings, backend=backend, white=white), opened.close)
    if variable is not None:
        raise InputError("a variable goes with a file")
    if not isinstance(lines, RawLines):
        lines = lines_from_array(on_host(lines), config, kind=kind, axes=axes)
    elif config or kind or axes:
        raise InputError("RawLines have their configuration, kind and axes already; pass those to read_lines")
    return BmodeClip(BmodeConverter(lines.with_geometry(**given), settings, backend=backend, white=white))


def _fields_of(geometry: Geometry | Mapping[str, Any] | None) -> Mapping[str, Any]:
    if isinstance(geometry, Geometry):
        return geometry.known() | {"grid": geometry.grid}
    if geometry is not None and not isinstance(geometry, Mapping):
        raise InputError(
            f"geometry must be a Geometry or a dict of its fields, not {type(geometry).__name__}"
        )
    return geometry or {}
