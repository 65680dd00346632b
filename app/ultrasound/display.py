"""How a picture is shown. None of this changes the filter's result."""

import enum
from dataclasses import dataclass

from echolume.gl_interop.frame_renderer import Content
from echolume.parameters import Number, check_fields, setting


class ViewMode(enum.Enum):
    FILTERED = "filtered"
    ORIGINAL = "original"
    SIDE_BY_SIDE = "side-by-side"
    SPLIT = "split"
    DIFFERENCE = "difference"

    @property
    def contents(self) -> tuple[Content, ...]:
        """What is shown, from left to right."""
        if self in (ViewMode.SIDE_BY_SIDE, ViewMode.SPLIT):
            return Content.ORIGINAL, Content.FILTERED
        return (Content[self.name],)


@dataclass(frozen=True, kw_only=True)
class Tone:
    """Display adjustments. They do not change the filter's result."""

    brightness: float = setting(
        0.0,
        Number(
            label="Brightness",
            help="Lifts or lowers every grey on the screen by a share of white.",
            limits=(-0.5, 0.5),
            useful=(-0.5, 0.5),
            shown_as_percent=True,
        ),
    )
    contrast: float = setting(
        1.0,
        Number(
            label="Contrast",
            help="Spreads the greys on the screen away from mid-grey.",
            unit="×",
            limits=(0.25, 4),
            useful=(0.25, 4),
            logarithmic=True,
        ),
    )
    gamma: float = setting(
        1.0,
        Number(
            label="Gamma",
            help="Above 1, weak echoes come up; below 1, they sink. Black and white stay.",
            limits=(0.25, 4),
            useful=(0.25, 4),
            logarithmic=True,
        ),
    )

    def __post_init__(self) -> None:
        check_fields(self)
