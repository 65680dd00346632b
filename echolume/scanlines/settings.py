"""The settings that turn lines into a B-mode picture."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

from echolume.errors import InputError
from echolume.formats.lines.raw_lines import DYNAMIC_RANGE
from echolume.parameters import Choice, Number, check_fields, parameters_of, setting

_band = functools.partial(Number, unit="dB", limits=(-60, 60), useful=(-20, 20))


@dataclass(frozen=True, kw_only=True)
class BmodeSettings:
    """How bright each echo is shown, and how large a pixel is."""

    gain: float = setting(
        0.0,
        Number(
            label="Gain",
            help="Brightens or darkens every echo. At 0, the clip's strongest echoes are white.",
            unit="dB",
            limits=(-100, 100),
            useful=(-30, 30),
        ),
    )
    dynamic_range: float = setting(
        DYNAMIC_RANGE,
        Number(
            label="Dynamic range",
            help="How far below white an echo turns black. Less gives more contrast.",
            unit="dB",
            limits=(5, 150),
            useful=(20, 100),
        ),
    )
    depth_gain: float = setting(
        0.0,
        Number(
            label="Gain by depth",
            help="Makes up for attenuation. Soft tissue takes about 1 dB/cm for each MHz, there and back.",
            unit="dB/cm",
            limits=(-100, 100),
            useful=(-5, 15),
        ),
    )
    near_gain: float = setting(0.0, _band(label="Near", help="More gain at the start of the lines."))
    middle_gain: float = setting(0.0, _band(label="Middle", help="More gain half way along the lines."))
    far_gain: float = setting(0.0, _band(label="Far", help="More gain at the end of the lines."))
    compression: str = setting(
        "auto",
        Choice(
            label="Compression",
            help="Decibels, or the envelope's fourth root, as PLUS shows it. "
            "Automatic is decibels unless a PLUS configuration asks for the root.",
            options={"auto": "Automatic", "decibels": "Decibels", "root": "Fourth root"},
        ),
    )
    pixel_size: float | None = setting(
        None,
        Number(
            label="Pixel size",
            help="The side of a pixel. By default it is PLUS's, or gives a picture of about 512 rows.",
            unit="mm",
            limits=(0.0001, 10),
            useful=(0.01, 1),
            logarithmic=True,
            optional=True,
        ),
    )
    averaging: float | None = setting(
        None,
        Number(
            label="Averaging",
            help="Over how many pixels echoes are averaged, so that they do not alias. By default 1; or 0.5 "
            "on PLUS's grid, to stay close to PLUS, which has 0.",
            unit="px",
            limits=(0, 4),
            useful=(0, 2),
            optional=True,
        ),
    )

    def __post_init__(self) -> None:
        check_fields(self)

    def changed(self, **changes: Any) -> Self:
        known = parameters_of(self)
        if unknown := [name for name in changes if name not in known]:
            raise InputError(f"{unknown[0]} is not a B-mode setting; they are {', '.join(known)}")
        return dataclasses.replace(self, **changes)
