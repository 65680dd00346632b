"""The settings of a sweep."""

from dataclasses import dataclass

from echolume.parameters import Number, Switch, check_fields, setting

DEFAULT_SPACING = 0.5
DEFAULT_GAP = 5.0


@dataclass(frozen=True, kw_only=True)
class SweepSettings:
    spacing: float | None = setting(
        None,
        Number(
            label="Voxel size",
            help=f"The voxel's side. Unless given, it is the configuration's, or else {DEFAULT_SPACING} mm.",
            unit="mm",
            limits=(0.001, 100),
            useful=(0.1, 2),
            optional=True,
        ),
    )
    length: float | None = setting(
        None,
        Number(
            label="Length of the sweep",
            help="For frames without poses: how far the probe moved, straight and at a steady speed.",
            unit="mm",
            limits=(0.001, 10_000),
            useful=(10, 200),
            optional=True,
        ),
    )
    pixel_size: float | None = setting(
        None,
        Number(
            label="Pixel size",
            help="For frames without poses: a pixel's width, if the file does not give it.",
            unit="mm",
            limits=(0.0001, 100),
            useful=(0.02, 0.5),
            optional=True,
        ),
    )
    largest_gap: float | None = setting(
        None,
        Number(
            label="Largest gap to fill",
            help=f"Wider gaps between frames stay empty. Unless given, {DEFAULT_GAP:g} mm. 0 fills none.",
            unit="mm",
            limits=(0, 100),
            useful=(0, 10),
            optional=True,
        ),
    )
    scan_only: bool = setting(
        True,
        Switch(label="Leave out text and borders", help="Find the scan in the frames, and place only that."),
    )

    def __post_init__(self) -> None:
        check_fields(self)
