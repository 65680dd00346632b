"""Measurements as one CSV table, with a row for each."""

import collections
import contextlib
import dataclasses
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from echolume.errors import InputError
from echolume.formats.clip import Clip
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.signatures import recognise
from echolume.formats.tables.spreadsheet import write_rows
from echolume.measure.scale import Size
from echolume.measure.worksheet import Measurement, Worksheet, clip_of
from echolume.speckle.despeckler import Despeckler
from echolume.speckle.engine import REMEMBERED_FRAMES
from echolume.speckle.settings import DEFAULT_PRESET, SpeckleSettings, matching_preset
from echolume.speckle.settings_file import settings_to_json

VERSION = 1
_LENGTHS = ("length", "perimeter", "major_axis", "minor_axis")
_FIGURES = ("mean", "std", "snr", "cnr", "gcnr", "psnr", "ssim")
COLUMNS = (
    *("file", "name", "shape", "frame", *_LENGTHS, "length_unit", "area", "area_unit"),
    *("scale_source", "mm_per_pixel_x", "mm_per_pixel_y", "note", "points", "pixels", "background"),
    *(f"{figure}_{when}" for figure in _FIGURES for when in ("before", "after")),
    *("preset", "settings", "version"),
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

    write_rows(path, COLUMNS, rows())


def _rows(worksheet: Worksheet, settings: SpeckleSettings, backend: str) -> Iterator[Row]:
    if mask_replaced := not settings.suits(
        worksheet.clip.shape
    ):  # One table may hold clips of several sizes.
        settings = settings.changed(mask="auto")
    shared: Row = {
        "file": worksheet.title or worksheet.clip.name,
        "preset": matching_preset(settings) or "custom",
        "settings": settings_to_json(settings),
        "version": VERSION,
    }
    filtered_for: object = None
    for measurement, size in zip(worksheet.measurements, worksheet.sizes, strict=True):
        if filtered_for != (frame := (measurement.frame, id(measurement.pixels))):
            filtered_for = frame
            images = _images(measurement, worksheet, Despeckler(settings, backend=backend))
            scores = {when: worksheet.truth_figures(image) for when, image in images.items()}
        row = shared | _geometry(measurement, size, mask_replaced)
        for when, image in images.items():
            figures = worksheet.region_figures(measurement, image) | scores[when]
            row["pixels"] = figures.pop("count", None)
            row |= {f"{name}_{when}": value for name, value in figures.items()}
        if worksheet.background and "cnr_before" in row:
            row["background"] = worksheet.background.name
        yield row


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
    notes = {
        scale.description if scale.spacing else f"in pixels: {scale.description}": True,
        "this is the known length": measurement.known_length,
        "this is the background": measurement.background,
        "it crosses itself, so it has no area": size.crosses_itself,
        "the given mask is for another frame size, so the automatic one was used": mask_replaced,
    }
    down, across = scale.spacing or (None, None)
    return {name: value for name, value in dataclasses.asdict(size).items() if name in COLUMNS} | {
        "name": measurement.name,
        "shape": measurement.shape.kind,
        "frame": None if measurement.frame is None else measurement.frame + 1,
        "length_unit": size.unit,
        "area_unit": None if size.area is None else f"{size.unit}²",
        "scale_source": scale.source,
        "mm_per_pixel_x": across,
        "mm_per_pixel_y": down,
        "note": "; ".join(note for note, applies in notes.items() if applies),
        "points": " ".join(f"({round(x, 3):.10g}, {round(y, 3):.10g})" for x, y in measurement.shape.points),
    }
