"""Where the samples of a frame of lines lie.

x runs across the picture to the right and z down it, in mm from the middle of the probe's face.
"""

import dataclasses
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

from echolume.errors import InputError
from echolume.formats.frame_limits import check_frame_size

SCANS = ("linear", "convex", "sector")
SOUND_SPEED = 1540.0
LIMITS = {
    "depth": (0.01, 2000.0, "mm"),
    "sample_spacing": (1e-5, 10.0, "mm"),
    "sampling_rate": (0.1, 10_000.0, "MHz"),
    "start_depth": (-100.0, 2000.0, "mm"),
    "delay": (-100.0, 3000.0, "µs"),
    "width": (0.01, 2000.0, "mm"),
    "pitch": (1e-4, 20.0, "mm"),
    "radius": (0.0, 2000.0, "mm"),
    "angle": (0.1, 360.0, "degrees"),
    "tilt": (-180.0, 180.0, "degrees"),
    "frequency": (0.01, 2000.0, "MHz"),
    "sound_speed": (100.0, 20_000.0, "m/s"),
}
_SHORTEST_USUAL = 0.5  # Millimetres.
_AGREEMENT = 0.02
# The fields in each group say the same thing in different ways.
_ALONG = ("depth", "sample_spacing", "sampling_rate")
_START = ("start_depth", "delay")
_ACROSS = ("width", "pitch", "angle")


class GeometryNeeded(InputError):
    """The lines cannot be placed. Of each group of `Geometry`'s fields in `missing`, one must be given."""

    def __init__(self, name: str, missing: tuple[tuple[str, ...], ...]) -> None:
        wanted = "; ".join(" or ".join(group) for group in missing)
        super().__init__(f"{name}: it does not say where its lines lie; give {wanted}")
        self.name = name
        self.missing = missing

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.name, self.missing)


@dataclass(frozen=True)
class Grid:
    """The pixels of a picture. Pairs are (row, column); `origin` is the first pixel's centre, (z, x)."""

    shape: tuple[int, int]
    spacing: tuple[float, float]
    origin: tuple[float, float]

    def __post_init__(self) -> None:
        check_frame_size(*self.shape)


@dataclass(frozen=True, kw_only=True)
class Scan:
    """The place of every sample.

    Sample `i` lies `start + i * sample_step` mm along its line, from the face. In a linear scan, line `j`
    runs straight down at x = `first_line + j * line_step` mm. In a fan, that sum is the line's angle from
    straight down, in radians, about the point (x, z) = (0, -`radius`). Both steps are positive.
    """

    is_fan: bool
    lines: int
    samples: int
    start: float
    sample_step: float
    first_line: float
    line_step: float
    radius: float = 0.0
    grid: Grid | None = None  # The picture that a PLUS configuration asks for.
    calibrated: bool = True  # False if a length is assumed. The picture must then not be measured.


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """What is known of a scan. What is not known is None.

    Attributes
    ----------
    scan : "linear", "convex" or "sector". If None, it follows from `radius` and `angle`, or `width`.
    depth : mm from the probe's face to the end of the lines.
    sample_spacing : mm from sample to sample, in place of `depth`.
    sampling_rate : MHz, in place of either. For IQ, it counts complex samples.
    start_depth : mm from the face to the first sample; 0 if neither it nor `delay` is known.
    delay : µs from the pulse to the first sample, in place of `start_depth`.
    width : mm along the face: the number of lines times `pitch`.
    pitch : mm from line to line along the face, in place of `width`.
    radius : mm, the curvature of a convex face. A sector's is 0 unless given.
    angle : degrees from a fan's first line to its last. A convex scan may give `width` or `pitch` instead.
    tilt : degrees from straight down to the middle of a fan, towards the last line.
    frequency : MHz, the pulse's centre.
    sound_speed : m/s; 1540 if not known.
    grid : the picture that a PLUS configuration asks for.
    assumed : the fields that the file does not give, and that a notice says were assumed.
    """

    scan: str | None = None
    depth: float | None = None
    sample_spacing: float | None = None
    sampling_rate: float | None = None
    start_depth: float | None = None
    delay: float | None = None
    width: float | None = None
    pitch: float | None = None
    radius: float | None = None
    angle: float | None = None
    tilt: float | None = None
    frequency: float | None = None
    sound_speed: float | None = None
    grid: Grid | None = None
    assumed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.scan not in (None, *SCANS):
            raise InputError(f"scan must be one of {', '.join(SCANS)}, not {self.scan!r}")
        for name, (low, high, unit) in LIMITS.items():
            if (value := getattr(self, name)) is None:
                continue
            if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
                raise InputError(f"{name} must be a number from {low:g} to {high:g} {unit}, not {value!r}")
            object.__setattr__(self, name, float(value))

    def known(self) -> dict[str, Any]:
        """Return the scan and the numbers that are not None, by name."""
        return {name: value for name in ("scan", *LIMITS) if (value := getattr(self, name)) is not None}

    def updated(self, **given: Any) -> Self:
        """Return this with the fields that are given and not None. Each displaces its alternatives."""
        if unknown := sorted(given.keys() - {"scan", "grid", *LIMITS}):
            raise InputError(f"the geometry has no field {unknown[0]!r}; it has scan, {', '.join(LIMITS)}")
        given = {name: value for name, value in given.items() if value is not None}
        stated = dataclasses.replace(self, **given)
        changes: dict[str, Any] = {}
        if "sound_speed" in given:  # Lengths along a line were times, before the file's writer scaled them.
            factor = given["sound_speed"] / (self.sound_speed or SOUND_SPEED)
            lengths = ("depth", "sample_spacing", "start_depth")
            changes = {name: value * factor for name in lengths if (value := getattr(self, name))}
        if "scan" not in given and given.keys() & {"radius", "angle"} and self.scan == "linear":
            changes["scan"] = None
        if given.get("scan") == "sector":
            changes["radius"] = None
        for group in (_ALONG[:2], _START, _ACROSS):
            if len(both := [name for name in group if name in given]) > 1:
                raise InputError(f"give either {both[0]} or {both[1]}, not both")
        for group in (_ALONG, _START, _ACROSS):
            if given.keys() & set(group):
                changes |= {name: None for name in group if name != "sampling_rate"}
        changes |= {name: getattr(stated, name) for name in given}
        assumed = tuple(name for name in self.assumed if name not in changes)
        return dataclasses.replace(self, **changes, assumed=assumed)

    @property
    def shape_of_scan(self) -> str | None:
        """`scan`, or else what the other fields imply."""
        if self.scan:
            return self.scan
        if self.radius:
            return "convex"
        if self.angle:
            return "sector"
        return "linear" if self.width or self.pitch else None

    @property
    def missing(self) -> tuple[tuple[str, ...], ...]:
        """The groups of fields of which one is still needed."""
        needs: dict[str | None, list[tuple[str, ...]]] = {
            "linear": [("width", "pitch")],
            "convex": [("radius",), ("angle", "pitch")],
            "sector": [("angle",)],
            None: [("width", "pitch", "angle")],
        }
        known = {name for name, value in self.known().items() if value}
        known |= {"depth"} if self.sample_spacing else set()
        known |= {"pitch"} if self.width else set()
        groups = [("depth", "sampling_rate"), *needs[self.shape_of_scan]]
        return tuple(group for group in groups if known.isdisjoint(group))

    def doubts(self, samples: int) -> list[str]:
        """Return notices on numbers that are not used, or that seem to be in other units."""
        scan = self.place(2, samples)
        notices = []
        if (length := scan.sample_step * samples) < _SHORTEST_USUAL:
            notices.append(f"Its lines are only {length:.2g} mm long. Lengths are in mm, not in metres.")
        if scan.is_fan and self.angle and self.angle <= math.pi:
            notices.append(f"Its fan is only {self.angle:.2g}° wide. Angles are in degrees, not in radians.")
        if not scan.is_fan and (unused := [name for name in ("radius", "tilt") if getattr(self, name)]):
            notices.append(f"A linear scan has no {' or '.join(unused)}, so that is not used.")
        if self.sampling_rate and (self.depth or self.sample_spacing):
            by_rate = dataclasses.replace(self, depth=None, sample_spacing=None).place(2, samples)
            if not math.isclose(by_rate.sample_step, scan.sample_step, rel_tol=_AGREEMENT):
                notices.append(
                    f"Its lines are taken to be {length:.4g} mm long, "
                    f"though its sampling rate would make them {by_rate.sample_step * samples:.4g} mm."
                )
        return notices

    def place(self, lines: int, samples: int, name: str = "the array") -> Scan:
        """Return the places of so many lines and samples. Raise `GeometryNeeded` if too little is known."""
        if self.missing:
            raise GeometryNeeded(name, self.missing)
        mm_per_microsecond = (self.sound_speed or SOUND_SPEED) / 2000  # There and back.
        start = (self.delay or 0.0) * mm_per_microsecond if self.start_depth is None else self.start_depth
        if self.depth is not None and self.depth <= start:
            raise InputError(f"{name}: the depth, {self.depth:g} mm, must be past the start, {start:g} mm")
        if self.depth is not None:
            sample_step = (self.depth - start) / samples
        else:
            sample_step = self.sample_spacing or mm_per_microsecond / (self.sampling_rate or math.nan)
        is_fan = self.shape_of_scan != "linear"
        radius = (self.radius or 0.0) if is_fan else 0.0
        line_step = self.pitch or (self.width or 0.0) / lines
        middle = 0.0
        if is_fan:
            line_step = math.radians(self.angle) / max(lines - 1, 1) if self.angle else line_step / radius
            middle = math.radians(self.tilt or 0.0)
            if (span := math.degrees(line_step * (lines - 1))) > 360.001:
                raise InputError(
                    f"{name}: with that pitch and radius, its lines would span {span:.0f} degrees"
                )
        return Scan(
            is_fan=is_fan,
            lines=lines,
            samples=samples,
            start=start,
            sample_step=sample_step,
            first_line=middle - line_step * (lines - 1) / 2,
            line_step=line_step,
            radius=radius,
            grid=self.grid,
            calibrated=not self.assumed,
        )
