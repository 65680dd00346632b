"""What the user chooses for a figure, and the text in which the window remembers it."""

from dataclasses import dataclass
from typing import Self

from echolume.app.widgets.options import options_from_text, options_to_text
from echolume.app.widgets.screenshot import MAX_MOVIE_SIDE
from echolume.formats.frame_limits import MAX_SIDE
from echolume.parameters import Choice, Number, Switch, check_fields, setting

MIN_WIDTH = 200
_PRINTED_MM = {"column": 85, "page": 175}
_SCREENS = {"1080p": (1920, 1080), "720p": (1280, 720)}
_USUAL_DPI = 300

_FORMAT = Choice(
    label="For&mat",
    help="PNG and TIFF are lossless, and state their resolution. MP4 plays at the clip's own speed.",
    options={"png": "Picture (PNG)", "tiff": "Picture (TIFF)", "mp4": "Movie (MP4)"},
)
_LAYOUT = Choice(
    label="&Layout",
    help="Each picture is labelled as original or processed.",
    options={
        "side-by-side": "Before and after, side by side",
        "stacked": "Before and after, stacked",
        "filtered": "Filtered",
        "original": "Original",
    },
)
_SIZE = Choice(
    label="Si&ze",
    help="The picture is never stretched.",
    options={
        "column": "Journal column (85 mm)",
        "page": "Journal page (175 mm)",
        "1080p": "1080p (1920 × 1080)",
        "720p": "720p (1280 × 720)",
        "source": "The clip's own pixels",
        "custom": "Another width",
    },
)
_WIDTH = Number(
    label="&Width",
    help=f"From {MIN_WIDTH} to {MAX_SIDE} pixels, or to {MAX_MOVIE_SIDE} for a movie.",
    unit="px",
    limits=(MIN_WIDTH, MAX_SIDE),
    useful=(MIN_WIDTH, MAX_SIDE),
    whole=True,
)
_DPI = Number(
    label="Resolution",
    help="Pixels to the inch in print. Most journals ask for 300 or more.",
    unit="dpi",
    limits=(72, 1200),
    useful=(72, 1200),
    whole=True,
)
_CALIPERS = Choice(
    label="C&alipers",
    help="Measurements, arrows and text.",
    options={"own": "On the frame they were made on", "every": "On every frame", "none": "Left out"},
)
_PATIENT = Choice(
    label="&Patient",
    help="Every figure starts without the patient.",
    options={
        "hidden": "Hidden, and the scanner's text blanked",
        "unblanked": "Not added, but the scanner's text kept",
        "shown": "Shown, with the date",
    },
)


@dataclass(frozen=True, kw_only=True)
class FigureOptions:
    """`width` counts only if `size` is "custom"."""

    format: str = setting("png", _FORMAT)
    layout: str = setting("side-by-side", _LAYOUT)
    size: str = setting("page", _SIZE)
    width: int = setting(1600, _WIDTH)
    dpi: int = setting(_USUAL_DPI, _DPI)
    crop: bool = setting(True, Switch(label="C&rop to the scan", help="Keep only the box around the scan."))
    scale_bar: bool = setting(True, Switch(label="Scale &bar", help="It needs a scale that can be trusted."))
    calipers: str = setting("own", _CALIPERS)
    selection: bool = setting(
        False,
        Switch(label="&Highlight the selected one", help="Draw it as the view does, with its handles."),
    )
    patient: str = setting("hidden", _PATIENT)

    def __post_init__(self) -> None:
        check_fields(self)

    @property
    def is_movie(self) -> bool:
        return self.format == "mp4"

    @property
    def filtered_panes(self) -> tuple[bool, ...]:
        """For each pane in reading order, whether it is filtered."""
        return {"original": (False,), "filtered": (True,)}.get(self.layout, (False, True))

    @property
    def used_dpi(self) -> int:
        """The resolution that sizes go by. A movie has none to choose."""
        return _USUAL_DPI if self.is_movie else self.dpi

    @property
    def canvas(self) -> tuple[int | None, int | None]:
        """The width and height in pixels. Each is None if it follows from the picture."""
        if self.size in _PRINTED_MM:
            return round(_PRINTED_MM[self.size] / 25.4 * self.used_dpi), None
        return _SCREENS.get(self.size) or (self.width if self.size == "custom" else None, None)

    def to_text(self) -> str:
        """Return the choices to remember. That of showing the patient is never among them."""
        return options_to_text(self, without=["patient"])

    @classmethod
    def from_text(cls, text: str) -> Self:
        return options_from_text(cls, text, without=["patient"])
