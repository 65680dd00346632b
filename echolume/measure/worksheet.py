"""A clip's measurements, and their figures and curves on a frame."""

import dataclasses
import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from echolume.formats import Clip
from echolume.measure.quality import SSIM_WINDOW, check_same_size, psnr, ssim
from echolume.measure.scale import Calibration, Size, size_of
from echolume.measure.shapes import Area, Distance, Shape, line_profile
from echolume.measure.statistics import cnr, gcnr, histograms, region_statistics


def clip_of(pixels: np.ndarray, like: Clip) -> Clip:
    """Return a still with another clip's name, scale and range. It keeps no file or cine buffer alive."""
    names = ("spacing", "aspect", "regions", "value_range", "identity")
    details = {name: getattr(like, name) for name in names}
    return Clip(like.name, 1, lambda _: pixels, **details)


@dataclass(frozen=True)
class Measurement:
    """A named shape.

    Attributes
    ----------
    frame : the index of the frame that it was made on, or None for a live frame, which has none.
    background : whether this is the region that CNR and gCNR compare the others with.
    known_length : a distance's true length in mm, which then calibrates the whole worksheet.
    pixels : that frame itself, where the clip may not be able to give it again.
    text : what a text annotation or an arrow says.
    """

    name: str
    shape: Shape
    frame: int | None = 0
    background: bool = False
    known_length: float | None = None
    pixels: np.ndarray | None = field(default=None, compare=False, repr=False)
    text: str = ""

    def values(self, image: np.ndarray) -> np.ndarray:
        """Return the greys that it encloses. A distance has none."""
        return self.shape.values(image) if isinstance(self.shape, Area) else np.empty(0)


@dataclass(frozen=True, eq=False)
class Worksheet:
    """The measurements of one clip. It is immutable: an edit returns a new worksheet.

    Attributes
    ----------
    truth : the picture that the frames would be without speckle, if it is known.
    title : what a table calls the clip, if not by its name.
    source : where a table reads frames, if `clip` is only a placeholder for the real one.
    """

    clip: Clip
    measurements: tuple[Measurement, ...] = ()
    truth: np.ndarray | None = None
    title: str = ""
    source: Clip | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "measurements", tuple(self.measurements))
        if self.calibration:
            self.calibration.spacing(self.clip)  # Refuses a line that cannot calibrate.
        if self.truth is not None:
            check_same_size(self.clip.shape, self.truth.shape)

    @property
    def calibration(self) -> Calibration | None:
        for each in self.measurements:
            if each.known_length is not None and isinstance(each.shape, Distance):
                return Calibration(each.shape, each.known_length)
        return None

    @property
    def background(self) -> Measurement | None:
        return next((each for each in self.measurements if each.background), None)

    @functools.cached_property
    def sizes(self) -> tuple[Size, ...]:
        """The size of each measurement."""
        calibration = self.calibration
        return tuple(size_of(each.shape, self.clip, calibration) for each in self.measurements)

    def changed(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def with_measurement(self, index: int, new: Measurement | None) -> Self:
        """Replace, append or (with None) remove a measurement. It takes over the roles that it claims."""

        def demoted(other: Measurement) -> Measurement:
            return dataclasses.replace(
                other,
                background=other.background and not (new and new.background),
                known_length=None if new and new.known_length is not None else other.known_length,
            )

        measurements = [demoted(other) for other in self.measurements]
        measurements[index : index + 1] = [new] if new else []
        worksheet = self.changed(measurements=measurements)
        calibration = worksheet.calibration
        if new and calibration == self.calibration:  # Each step of a drag then measures only one shape.
            size = size_of(new.shape, self.clip, calibration)
            vars(worksheet)["sizes"] = (*self.sizes[:index], size, *self.sizes[index + 1 :])
        return worksheet

    def background_values(self, measurement: Measurement, image: np.ndarray) -> np.ndarray:
        """Return the values that a measurement is compared with. The background itself has none."""
        background = self.background
        return background.values(image) if background and not measurement.background else np.empty(0)

    def region_figures(self, measurement: Measurement, image: np.ndarray) -> dict[str, float]:
        """Return those of count, mean, std, snr, cnr and gcnr that a measurement has on this frame."""
        values = measurement.values(image)
        if not values.size:
            return {}
        figures = dataclasses.asdict(region_statistics(values))
        if (background := self.background_values(measurement, image)).size:
            figures |= {"cnr": cnr(values, background), "gcnr": gcnr(values, background)}
        return figures

    def truth_figures(self, image: np.ndarray) -> dict[str, float]:
        """Return the whole frame's psnr and ssim, if the truth is known."""
        if self.truth is None:
            return {}
        black, white = self.clip.value_range
        scores = (psnr, ssim) if min(image.shape[:2]) >= SSIM_WINDOW else (psnr,)
        return {score.__name__: score(image, self.truth, data_range=white - black) for score in scores}


class Curves(NamedTuple):
    """A region's histograms, or the profiles along a distance.

    `ys` has a curve for each image, and then one for the background in each, if there is a background.
    A profile's `x` is in `unit`. A histogram has no unit: `x` is its bins' edges, and `ys` percentages.
    """

    x: np.ndarray
    ys: list[np.ndarray]
    unit: str | None = None


def curves_of(worksheet: Worksheet, index: int, *images: np.ndarray) -> Curves | None:
    """Return the curves to plot for a measurement, or None for a trace's distance or an empty region."""
    measurement = worksheet.measurements[index]
    if isinstance(measurement.shape, Distance):
        size = worksheet.sizes[index]
        if size.trace:  # Its axes have different units, so there is no distance to plot against.
            return None
        profiles = [line_profile(image, measurement.shape) for image in images]
        return Curves(np.linspace(0, size.length or 0, len(profiles[0])), profiles, size.unit)
    regions = [measurement.values(image) for image in images]
    if not regions[0].size:
        return None
    backgrounds = [worksheet.background_values(measurement, image) for image in images]
    regions += [values for values in backgrounds if values.size]
    if images[0].dtype.kind != "f":  # Bins finer than the colours' levels would leave gaps.
        regions = [values.round() for values in regions]
    edges, fractions = histograms(*regions)
    return Curves(edges, [100 * fraction for fraction in fractions])
