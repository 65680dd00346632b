"""Reading raw lines for the window, and finding out what must be asked first. Nothing here uses Qt."""

import contextlib
import dataclasses
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from echolume.errors import InputError
from echolume.formats.file_errors import counted
from echolume.formats.lines.geometry import Geometry
from echolume.formats.lines.raw_lines import KINDS, RawLines
from echolume.formats.lines.reading import configs_beside, read_lines, variables_in
from echolume.scanlines.clip import BmodeClip
from echolume.scanlines.converter import BmodeConverter
from echolume.scanlines.settings import BmodeSettings

Fields = Mapping[str, float | str]  # Of `Geometry`.


@dataclass(frozen=True)
class Request:
    """A file, and what the user has said about it. `asked` is whether the dialog has been answered."""

    path: Path
    config: Path | None = None
    variable: str | None = None
    kind: str | None = None
    axes: str | None = None
    geometry: Fields = field(default_factory=dict)
    pixel_size: float | None = None
    asked: bool = False


@dataclass
class Reading:
    """What a file and its configuration say. If a request gives no clip, `problem` may say why."""

    request: Request
    variables: list[str] = field(default_factory=list)
    stated: Geometry = field(default_factory=Geometry)
    axes: dict[str, int] = field(default_factory=dict)  # The stored array's, with their sizes.
    summary: str = ""
    problem: str = ""


Opened = tuple[Reading, BmodeClip | None]


def open_lines(request: Request, settings: BmodeSettings, backend: str) -> Opened:
    """Return no clip if the user can supply what is missing, and raise `InputError` if not."""
    reading = Reading(request)
    with contextlib.suppress(InputError):  # Reading it will name the cause.
        reading.variables = variables_in(request.path)
    try:
        return reading, _open(reading, settings.changed(pixel_size=request.pixel_size), backend)
    except InputError as error:
        if not (request.asked or len(reading.variables) > 1 or reading.summary):
            raise
        reading.problem = str(error).replace(str(request.path), request.path.name)
        return reading, None


def _open(reading: Reading, settings: BmodeSettings, backend: str) -> BmodeClip | None:
    request = reading.request
    with contextlib.ExitStack() as cleanup:
        options = {"variable": request.variable, "kind": request.kind, "axes": request.axes}
        stated = cleanup.enter_context(read_lines(request.path, request.config, **options))
        reading.summary = describe(stated)
        sizes = {"frames": len(stated), "lines": stated.shape[0], "samples": stated.shape[1], "iq": 2}
        reading.axes = {role: sizes[role] for role in stated.axes}
        if stated.geometry.missing and not request.asked and (config := _config_beside(request.path)):
            reading.request = dataclasses.replace(request, config=config)
            stated = cleanup.enter_context(read_lines(request.path, config, **options))
            stated.notices += (f"Its geometry is taken from {config.name}, which lies beside it.",)
        reading.stated = stated.geometry
        lines = stated.with_geometry(**request.geometry)
        if lines.geometry.missing and not request.geometry:
            return None
        if lines.geometry.assumed:
            lines.notices += ("See File > Scan Geometry.",)
        clip = BmodeClip(BmodeConverter(lines, settings, backend=backend))
        # Saving may go on after the player has closed the clip, so the last user closes the file.
        weakref.finalize(lines, cleanup.pop_all().close)
        return clip


def describe(lines: RawLines) -> str:
    size = f"{lines.shape[0]:,} lines of {lines.shape[1]:,} samples"
    return f"{counted(len(lines), 'frame')} of {KINDS[lines.kind]}: {size}."


def _config_beside(path: Path) -> Path | None:
    """Return the PLUS configuration that is named after the file, or else is the only one in its folder."""
    found = configs_beside(path)
    stem = path.name.split(".")[0].lower()
    fitting = [each for each in found if each.stem.lower() in (stem, f"{stem}_config")] or found
    return fitting[0] if len(fitting) == 1 else None
