"""Turning single frames of lines into pictures."""

import copy
import math
from typing import Any, Self

import numpy as np

from echolume.array_types import Array
from echolume.backends import CPU, Backend, backend_of, get_backend, is_device_array
from echolume.contract.scanlines import Greys, Sampling
from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.lines.raw_lines import KINDS, RawLines
from echolume.scanlines.envelope import envelope_of, find_decimation
from echolume.scanlines.greys import compression_of, find_white, plan_greys
from echolume.scanlines.grid import choose_grid, line_spacing, places_of
from echolume.scanlines.settings import BmodeSettings

_CELLS_PER_WINDOW = 2
_AVERAGING_FOR_PLUS = 0.5
_BYTES_PER_PIXEL = 12


class BmodeConverter:
    """Converts any number of frames that are like those of `lines`. Several threads may use it at once.

    Parameters
    ----------
    lines : RawLines
        They give the geometry and the kind of sample, and their strongest echoes give `white`.
    settings : BmodeSettings, optional
    backend : {"auto", "cpu", "cuda"}
    white : float, optional
        The envelope that is white at a gain of 0. Give one clip's to another to compare their greys.
    **changes
        Fields of `BmodeSettings`.

    Attributes
    ----------
    grid : the picture's `shape`, its `spacing` in mm, and the `origin` of its pixels.
    inside : True at the pixels that the lines cover.

    Examples
    --------
    >>> from echolume.formats.lines.reading import lines_from_array
    >>> lines = lines_from_array(np.ones((64, 400), complex), depth=40, width=20)
    >>> convert = BmodeConverter(lines, pixel_size=0.2, gain=-20)
    >>> picture = convert(lines[0])
    >>> picture.shape, int(picture[100, 50])
    ((200, 100), 170)
    """

    def __init__(
        self,
        lines: RawLines,
        settings: BmodeSettings | None = None,
        *,
        backend: str = "auto",
        white: float | None = None,
        **changes: Any,
    ) -> None:
        if not isinstance(lines, RawLines):
            raise InputError("lines must come from read_lines or lines_from_array")
        if white is not None and not 0 < white < math.inf:
            raise InputError(f"white must be a positive number, not {white!r}")
        self.lines = lines
        self.settings = (settings or BmodeSettings()).changed(**changes)
        self.backend = get_backend(backend)
        self.scan = lines.scan
        with errors_prefixed(lines.name):
            self._lay_out()
        self._decimation = find_decimation(lines)
        self.white = white or (
            1.0 if lines.value_range else find_white(lines, self.backend, self._decimation)
        )
        self._greys: dict[int | None, Greys] = {}  # By device, as the samplings are.

    @property
    def compression(self) -> str:
        """The one in use: "decibels", "root", or "none" for lines that are compressed already."""
        return compression_of(self.settings, self.lines)

    def __call__(self, frame: Array) -> Array:
        """Return the uint8 picture of a (lines, samples) frame: CuPy's for CuPy's, and else NumPy's."""
        frame = frame if is_device_array(frame) else np.asarray(frame)
        return backend_of(frame).asarray(self.on_device(frame, self.backend))

    def on_device(self, frame: Array, backend: Backend) -> Array:
        """Return a frame's picture in a back end's memory. A GPU's work is queued, and not awaited."""
        lines = self.lines
        if frame.shape != lines.shape or frame.dtype.kind not in ("c" if lines.kind == "iq" else "uif"):
            raise InputError(
                f"a frame must be {lines.shape[0]} lines × {lines.shape[1]} samples of {KINDS[lines.kind]}, "
                f"not {frame.shape} of {frame.dtype}"
            )
        device = backend.device_number()
        if device not in self._greys:
            self._prepare(backend, device)
        envelope = envelope_of(frame, lines.kind, backend, self._decimation)
        if self.compression == "root":  # Averaging the roots keeps the mean grey that PLUS shows.
            envelope = backend.xp.sqrt(backend.xp.sqrt(backend.xp.abs(envelope)))
        return backend.scanlines().scan_convert(envelope, self._samplings[device], self._greys[device])

    def changed(self, settings: BmodeSettings | None = None, **changes: Any) -> Self:
        """Return a converter with other settings and the same white. Only the greys change quickly."""
        other = copy.copy(self)
        other.settings = (settings or self.settings).changed(**changes)
        other._greys = {}
        sizes = (self.settings.pixel_size, self.settings.averaging)
        if (other.settings.pixel_size, other.settings.averaging) != sizes:
            other._lay_out()
        return other

    def _lay_out(self) -> None:
        scan = self.scan
        self.grid = choose_grid(scan, self.settings.pixel_size)
        rows, columns = self.grid.shape
        CPU.check_fits(_BYTES_PER_PIXEL * rows * columns, f"a picture of {columns} × {rows} pixels")
        averaging = self.settings.averaging
        if averaging is None:
            averaging = _AVERAGING_FOR_PLUS if self.grid == scan.grid else 1.0
        down, across = (averaging * side for side in self.grid.spacing)
        if scan.is_fan:  # Its lines run in every direction.
            down = across = min(down, across)
        length = max(down / scan.sample_step, 1.0)
        stride = max(length / max(averaging, 1.0) / _CELLS_PER_WINDOW, 1.0)
        cells = np.arange(math.ceil((scan.samples - 1) / stride) + 1)
        self._depths = scan.start + np.minimum(cells * stride, scan.samples - 1) * scan.sample_step
        widths = np.clip(across / line_spacing(scan, self._depths), 1, 2 * scan.lines).astype(np.float32)
        places = places_of(self.grid, scan)
        self.inside = places[..., 0] >= 0
        if not self.inside.any():
            raise InputError(
                "no pixel of the picture lies on its lines; check the geometry and the pixel size"
            )
        places[..., 1] /= stride
        self._samplings: dict[int | None, Sampling] = {None: Sampling(stride, length, widths, places)}

    def _prepare(self, backend: Backend, device: int | None) -> None:
        """Put the tables on the device. They are stored last, because another stream may then read them."""
        sampling = self._samplings.get(device)
        if sampling is None:
            host = self._samplings[None]
            sampling = host._replace(widths=backend.asarray(host.widths), places=backend.asarray(host.places))
        logarithmic, factors, offsets = plan_greys(self.settings, self.lines, self.white, self._depths)
        greys = Greys(logarithmic, backend.asarray(factors), backend.asarray(offsets))
        backend.synchronize()
        self._samplings.setdefault(device, sampling)
        self._greys.setdefault(device, greys)
