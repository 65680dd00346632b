"""What the user chooses for a picture or a movie of the views."""

import math
from dataclasses import dataclass

from echolume.app.widgets.screenshot import MAX_MOVIE_SIDE
from echolume.parameters import Choice, Number, Switch, check_fields, setting

MIN_SIDE = 100
MAX_SIDE = 8192
FRAME_RATE = 30
SIZES = {"720p": (1280, 720), "1080p": (1920, 1080), "2160p": (3840, 2160), "square": (2048, 2048)}
SLICES = ("first", "second", "third")
_UNSCALED_AREA = 960 * 540  # A larger figure has its text and lines enlarged in proportion.

_FORMAT = Choice(
    label="For&mat",
    help="PNG and TIFF are lossless. The movie turns the 3D view once, and can be played as a loop.",
    options={"png": "Picture (PNG)", "tiff": "Picture (TIFF)", "mp4": "Turning movie (MP4)"},
)
_VIEWS = Choice(
    label="&Views",
    help="Each view keeps its camera, zoom and comparison.",
    options={"layout": "As laid out", "3d": "3D view", **dict.fromkeys(SLICES, "Slice")},
)
_SIZE = Choice(
    label="Si&ze",
    help="The views are drawn anew at this size. They are never stretched.",
    options={
        "720p": "720p (1280 × 720)",
        "1080p": "1080p (1920 × 1080)",
        "2160p": "4K (3840 × 2160)",
        "square": "Square (2048 × 2048)",
        "custom": "Another size",
    },
)
_SECONDS = Number(
    label="&Length", help="The time of one turn.", unit="s", limits=(1, 120), useful=(1, 120), whole=True
)
_ANNOTATIONS = Switch(
    label="&Annotations",
    help="The crosshair, crop box, letters, titles and scale bar. Segments and measurements always stay.",
)


def _side(label: str) -> Number:
    help = f"From {MIN_SIDE} to {MAX_SIDE} pixels, or to {MAX_MOVIE_SIDE} for a movie."
    limits = (MIN_SIDE, MAX_SIDE)
    return Number(label=label, help=help, unit="px", limits=limits, useful=limits, whole=True)


@dataclass(frozen=True, kw_only=True)
class ViewOptions:
    """`width` and `height` count only if `size` is "custom". A movie always shows the 3D view."""

    format: str = setting("png", _FORMAT)
    views: str = setting("layout", _VIEWS)
    size: str = setting("1080p", _SIZE)
    width: int = setting(1920, _side("Width"))
    height: int = setting(1080, _side("Height"))
    seconds: int = setting(8, _SECONDS)
    annotations: bool = setting(True, _ANNOTATIONS)

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def is_movie(self) -> bool:
        return self.format == "mp4"

    @property
    def frames(self) -> int:
        return self.seconds * FRAME_RATE if self.is_movie else 1

    @property
    def pixels(self) -> tuple[int, int]:
        """The width and the height. Those of a movie must be even."""
        width, height = SIZES.get(self.size, (self.width, self.height))
        return (width + width % 2, height + height % 2) if self.is_movie else (width, height)

    @property
    def scale(self) -> float:
        """Pixels to a logical pixel, in which text and lines are measured."""
        return max(math.sqrt(math.prod(self.pixels) / _UNSCALED_AREA), 1)
