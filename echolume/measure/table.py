"""Measurements as one CSV table, with a row for each."""

import collections
import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.identity import DicomIdentity
from echolume.formats.signatures import recognise
from echolume.formats.tables.spreadsheet import write_rows
from echolume.measure.entries import Frames
from echolume.measure.fingerprint import fingerprint_of, measured_clip
from echolume.measure.quantity import quantities
from echolume.measure.scale import Size
from echolume.measure.shapes import Area, Distance, Shape
from echolume.measure.worksheet import Measurement, Worksheet, clip_of
from echolume.speckle.despeckler import Despeckler
from echolume.speckle.engine import REMEMBERED_FRAMES
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings, matching_preset
from echolume.speckle.settings_file import settings_to_json

VERSION = 2
IS_KNOWN_LENGTH = "this is the known length"
IS_BACKGROUND = "this is the background"
_POINTS_IN_CELL = 1500  # A spreadsheet's cell holds 32,767 characters, and a point takes up to 21.
_UID = re.compile(r"[012](\.\d+){3,}|2\.25\.\d{5,}")
_LENGTHS = ("length", "perimeter", "major_axis", "minor_axis")
_FIGURES = ("mean", "std", "snr", "cnr", "gcnr", "psnr", "ssim")
_QUANTITIES = (
    "angle",
    "depth",
    "velocity",
    "dx",
    "dy",
    "slope",
    "peak_velocity",
    "end_diastolic_velocity",
    "vti",
)
COLUMNS = (
    *("file", "name", "shape", "frame", *_LENGTHS, "length_unit", "area", "area_unit"),
    *("scale_source", "mm_per_pixel_x", "mm_per_pixel_y", "note", "points", "pixels", "background"),
    *(f"{figure}_{when}" for figure in _FIGURES for when in ("before", "after")),
    *("preset", "settings", "version"),
    *("patient_name", "patient_id", "study_date", "study_uid", "series_uid", "instance_uid"),
    *(column for name in _QUANTITIES for column in (name, f"{name}_unit")),
    *("resistive_index", "text", "known_length", "clip_fingerprint", "frame_fingerprint"),
)

Row = dict[str, object]


def write_csv(
    path: str | os.PathLike[str],
    sheets: Worksheet | Iterable[Worksheet],
    *,
    preset: str | SpeckleSettings = DEFAULT_PRESET,
    backend: str = "auto",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Write a row for each measurement. The file is written atomically.

    Statistics are those of the frame that a measurement was made on, before and after the filter.
    `progress` is called after each row, and may raise to cancel.
    """
    path = Path(path)
    sheets = [sheets] if isinstance(sheets, Worksheet) else list(sheets)
    settings = SpeckleSettings.from_preset(preset)
    total = sum(len(worksheet.measurements) for worksheet in sheets)
    with errors_prefixed(os.fspath(path)):
        if path.suffix.lower() != ".csv":
            raise InputError("the table's name must end in .csv")
        if path.is_file() and recognise(path):
            raise InputError("it holds pictures, and is not replaced; choose another name")

    def rows() -> Iterator[Row]:
        tables = (_rows(worksheet, settings, backend) for worksheet in sheets)
        for done, row in enumerate(itertools.chain.from_iterable(tables), 1):
            yield row
            progress(done, total)

    cells = [list(_points(each.shape)) for worksheet in sheets for each in worksheet.measurements]
    more_points = max(cells, key=len)[1:] if cells else []
    write_rows(path, [*COLUMNS, *more_points], rows())


def text_of_cell(cell: str) -> str:
    """Return a cell's text without the apostrophe that writing may have put in front."""
    return cell.removeprefix("'")


def _text_cell(text: str) -> str:
    """Double a text's own first apostrophe, so that `text_of_cell` gives it back."""
    return f"'{text}" if text.startswith("'") else text


def _rows(worksheet: Worksheet, settings: SpeckleSettings, backend: str) -> Iterator[Row]:
    if mask_replaced := not settings.suits(
        worksheet.clip.shape
    ):  # One table may hold clips of several sizes.
        settings = settings.changed(mask="auto")
    clip = measured_clip(worksheet)
    shared: Row = _identity(clip.identity or DicomIdentity()) | {
        "file": _text_cell(worksheet.title or worksheet.clip.name),
        "clip_fingerprint": fingerprint_of(clip),
        "preset": matching_preset(settings) or "custom",
        "settings": settings_to_json(settings),
        "version": VERSION,
    }
    filtered_for: object = None
    for entry, size in zip(Frames(clip).entries(worksheet.measurements), worksheet.sizes, strict=True):
        measurement = entry.measurement
        if filtered_for != (frame := (measurement.frame, id(measurement.pixels))):
            filtered_for = frame
            images = _images(measurement, worksheet, Despeckler(settings, backend=backend))
            scores = {when: worksheet.truth_figures(image) for when, image in images.items()}
        row = shared | _geometry(measurement, size, mask_replaced)
        row["frame_fingerprint"] = entry.frame_fingerprint
        for when, image in images.items():
            figures = worksheet.region_figures(measurement, image) | scores[when]
            row["pixels"] = figures.pop("count", None)
            row |= {f"{name}_{when}": value for name, value in figures.items()}
        if worksheet.background and "cnr_before" in row:
            row["background"] = _text_cell(worksheet.background.name)
        yield row


def _identity(who: DicomIdentity) -> Row:
    row: Row = {
        "patient_name": _text_cell(who.display_name),
        "patient_id": _text_cell(who.patient_id),
        "study_date": who.date,
    }
    for column in ("study_uid", "series_uid", "instance_uid"):
        uid = getattr(who, column)
        # No spreadsheet takes a UID for a number, so it needs no apostrophe, which only a str would get.
        row[column] = collections.UserString(uid) if _UID.fullmatch(uid) else uid
    return row


def _images(measurement: Measurement, worksheet: Worksheet, despeckler: Despeckler) -> dict[str, np.ndarray]:
    """Return a measurement's frame before and after filtering: within its clip if it is still there."""
    clip = worksheet.source or worksheet.clip
    index = measurement.frame
    frame = measurement.pixels
    if frame is None:
        if index is None or index not in range(len(clip)):
            raise InputError(f"{measurement.name}: {clip.name} has no frame of index {index}")
        frame = clip[index]
    if index is not None and any(np.array_equal(frame, stored) for stored in _readable(clip, [index])):
        run = itertools.chain(_readable(clip, range(index)[-REMEMBERED_FRAMES:]), [frame])
    else:
        clip = clip_of(frame, worksheet.clip)
        run = itertools.chain([frame])
    return {"before": frame, "after": collections.deque(despeckler.filter_clip(clip, run), maxlen=1)[0]}


def _readable(clip: Clip, indices: Iterable[int]) -> Iterator[np.ndarray]:
    for index in indices:
        with contextlib.suppress(InputError, IndexError):
            yield clip[index]


def _geometry(measurement: Measurement, size: Size, mask_replaced: bool) -> Row:
    scale = size.scale
    has_lengths = isinstance(measurement.shape, Distance | Area)
    notes = {
        scale.description if scale.spacing else f"in pixels: {scale.description}": has_lengths,
        IS_KNOWN_LENGTH: measurement.known_length,
        IS_BACKGROUND: measurement.background,
        "it crosses itself, so it has no area": size.crosses_itself,
        "the given mask is for another frame size, so the automatic one was used": mask_replaced,
    }
    on_axes = f"its axes are those of {size.trace.description}" if size.trace else ""
    sentences = [*(note for note, applies in notes.items() if applies), on_axes, size.note]
    down, across = scale.spacing or (None, None)
    row: Row = {name: getattr(size, name) for name in (*_LENGTHS, "area")}
    for quantity in quantities(size):
        row[quantity.key] = quantity.value
        if quantity.key in _QUANTITIES:
            row[f"{quantity.key}_unit"] = quantity.unit
    return (
        row
        | _points(measurement.shape)
        | {
            "name": _text_cell(measurement.name),
            "shape": measurement.shape.kind,
            "frame": None if measurement.frame is None else measurement.frame + 1,
            "length_unit": size.unit if has_lengths else None,
            "area_unit": None if size.area is None else f"{size.unit}²",
            "scale_source": scale.source,
            "mm_per_pixel_x": across,
            "mm_per_pixel_y": down,
            "note": "; ".join(filter(None, sentences)),
            "text": _text_cell(measurement.text),
            # With its unit it is text, which no spreadsheet rounds or reads with another decimal mark.
            "known_length": f"{float(measurement.known_length)!r} mm" if measurement.known_length else None,
        }
    )


def _points(shape: Shape) -> Row:
    """Return the cell `points`, and `points_2` and so on if one cell cannot hold them all."""
    points = [f"({round(x, 3):.10g}, {round(y, 3):.10g})" for x, y in shape.points]
    cells = [points[start : start + _POINTS_IN_CELL] for start in range(0, len(points), _POINTS_IN_CELL)]
    names = itertools.chain(["points"], (f"points_{number}" for number in itertools.count(2)))
    return {name: " ".join(cell) for name, cell in zip(names, cells, strict=False)}
