"""A frame's scale: the spacing of its pixels, and its DICOM ultrasound regions."""

from dataclasses import dataclass

from echolume.formats.header_fields import positive

# Beyond these, a header's number is damage or a placeholder.
_MOST_ASPECT = 1e3
_MOST_MM = 1e9
Spacing = tuple[float, float]  # Millimetres from row to row, and from column to column.


def plausible_aspect(aspect: float | None) -> float | None:
    return aspect if aspect and 1 / _MOST_ASPECT <= aspect <= _MOST_ASPECT else None


def plausible_spacing(spacing: Spacing | None) -> Spacing | None:
    if spacing and all(1 / _MOST_MM <= step <= _MOST_MM for step in spacing):
        return spacing if plausible_aspect(spacing[0] / spacing[1]) else None
    return None


@dataclass(frozen=True)
class Region:
    """One of a DICOM file's ultrasound regions. Pairs are (row, column), as for arrays.

    Attributes
    ----------
    box : (left, top, right, bottom) in pixels, inclusive, as the file gives it.
    layout : "2d", "m-mode", "spectral", "waveform", "graphics" or "none".
    data_type : DICOM's Region Data Type code: 1 is tissue, 2 colour flow.
    units : such as "cm", "s" or "cm/s"; "" where there are none.
    deltas : the step from one pixel to the next, in `units`.
    fits : whether the box lies in the frame. If not, the picture was resized and the deltas are stale.
    reference_pixel : in the frame's pixels, and perhaps outside it; None if the file gives none. Its row is
        a spectrum's baseline, or the face of the transducer.
    reference_values : the values at that pixel, in `units`.
    sweeps : whether new data overwrites old from left to right, so that time jumps at the sweep line.
    sweep_column : where that line is; None if the file does not say, or if it moves, as in a cine.
    """

    box: tuple[int, int, int, int]
    layout: str
    data_type: int
    units: tuple[str, str]
    deltas: tuple[float, float]
    fits: bool
    reference_pixel: tuple[int, int] | None = None
    reference_values: tuple[float, float] = (0.0, 0.0)
    sweeps: bool = False
    sweep_column: int | None = None

    @property
    def shows_resizing(self) -> bool:
        """Whether it is an image that is too large for the frame. All the frame's regions are then stale."""
        return not self.fits and (self.units == ("cm", "cm") or self.layout in ("m-mode", "spectral"))

    @property
    def spacing(self) -> tuple[float, float] | None:
        """Millimetres per pixel, if both axes are lengths that can be trusted."""
        row, column = (positive(abs(delta) * 10) for delta in self.deltas)
        measured = self.fits and self.units == ("cm", "cm")
        return plausible_spacing((row, column)) if measured and row and column else None
