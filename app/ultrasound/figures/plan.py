"""All that is the same in every frame of a figure, and what the user should know about it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echolume.app.ultrasound.figures.layout import Layout, lay_out
from echolume.app.ultrasound.figures.options import FigureOptions
from echolume.app.ultrasound.figures.scale_bar import FigureScale, ScaleBar, figure_scale, place_scale_bar
from echolume.app.ultrasound.figures.source import Progress, Request, Source, SourceFrame
from echolume.app.ultrasound.image_view import Tone
from echolume.app.ultrasound.patient_line import SEPARATOR, patient_details
from echolume.deidentification.blanking import Blanking, Box
from echolume.formats import Clip
from echolume.measure.regions import trusted_regions
from echolume.speckle.settings import matching_preset

_HOW_TO_GO_ON = "To go on, keep the text under Patient, and cover what must go with Blank More."
_MEASUREMENT_MARGIN = 0.03  # Of the frame's width.


@dataclass(frozen=True, repr=False)  # Without a repr, no log can quote the patient.
class FigurePlan:
    """A figure, ready to be painted.

    Attributes
    ----------
    captions : for each pane, wordings from the longest to the shortest.
    patient : the line above the figure, or "".
    measurements : the indices of those to draw, on some frame or other.
    found : the blanking without the user's boxes, if one was asked for and found.
    blanking : all that is blanked.
    notes : sentences on what differs from what was asked for, or should be checked.
    refusal : why it must not be written, or "".
    """

    source: Source
    options: FigureOptions
    layout: Layout
    captions: tuple[tuple[str, ...], ...]
    patient: str
    scale_bar: ScaleBar | None
    measurements: tuple[int, ...]
    found: Blanking | None
    blanking: Blanking | None
    notes: tuple[str, ...]
    refusal: str

    @property
    def filters(self) -> bool:
        return any(self.options.filtered_panes)

    @property
    def selected(self) -> int | None:
        return self.source.selected if self.options.selection else None

    def measurements_on(self, frame: SourceFrame) -> list[int]:
        measurements = self.source.worksheet.measurements
        return [
            index
            for index in self.measurements
            if self.options.calipers == "every" or self.source.is_made_on(measurements[index], frame)
        ]


def plan_figure(request: Request, own: Clip, progress: Progress) -> FigurePlan:
    """Plan a figure. `own` is the reopened clip, and `progress` follows the search for burned-in text."""
    source, options, boxes, indices = request
    notes = []
    measurements = _measurements_to_draw(source, options)
    box = (0, 0, own.shape[1] - 1, own.shape[0] - 1)
    if options.crop and (scan := source.scan_box(own)):
        box = _widened(scan, source, measurements)
    elif options.crop:
        notes.append("No scan was found to crop to.")

    patient = SEPARATOR.join(patient_details(own)) if options.patient == "shown" else ""
    if options.patient == "shown" and not patient:
        notes.append("The clip names no patient.")

    scale = figure_scale(own, source.worksheet.calibration, box) if options.scale_bar else FigureScale(None)
    footer = scale.spacing is not None and scale.part is None
    layout = lay_out(options, box, own.aspect, header=bool(patient), footer=footer)
    scale_bar = place_scale_bar(scale, layout)
    if options.scale_bar and scale_bar is None:
        notes.append(f"There is no scale bar: {scale.reason or 'the picture is too small for one'}.")

    found = source.blanking(own, indices, progress) if options.patient == "hidden" else None
    refusal = ""
    if isinstance(found, str):
        refusal = f"The scanner's text cannot be blanked: {found.rstrip('.')}. {_HOW_TO_GO_ON}"
        found = None
    elif found is not None:
        notes += found.notices
    else:
        notes.append("The scanner's text stays in the picture, and may name the patient.")
    blanking = found
    if boxes:
        blanking = (found or Blanking(np.zeros(own.shape[:2], bool), source.value_range[0])).with_boxes(boxes)
    if source.tone != Tone():
        notes.append("The view's brightness, contrast and gamma are applied to every picture alike.")

    return FigurePlan(
        source=source,
        options=options,
        layout=layout,
        captions=tuple(_caption(source, filtered) for filtered in options.filtered_panes),
        patient=patient,
        scale_bar=scale_bar,
        measurements=measurements,
        found=found,
        blanking=blanking,
        notes=tuple(notes),
        refusal=refusal,
    )


def _measurements_to_draw(source: Source, options: FigureOptions) -> tuple[int, ...]:
    """Leave out the line of a calibration by hand, which is no finding, unless it is to be highlighted."""
    if options.calipers == "none":
        return ()
    return tuple(
        index
        for index, each in enumerate(source.worksheet.measurements)
        if each.known_length is None or (options.selection and index == source.selected)
    )


def _widened(scan: Box, source: Source, measurements: Sequence[int]) -> Box:
    """Widen a crop to hold the Doppler and M-mode traces, and the measurements that leave the scan."""
    rows, columns = source.clip.shape[:2]
    traces = [each.box for each in trusted_regions(source.clip) if each.layout in ("m-mode", "spectral")]
    corners = list(np.reshape([scan, *traces], (-1, 2)))
    margin = _MEASUREMENT_MARGIN * columns
    for index in measurements:
        outline = source.worksheet.measurements[index].shape.outline
        outside = outline[((outline < scan[:2]) | (outline > scan[2:])).any(axis=1)]
        corners += [*(outside - margin), *(outside + margin)]
    points = np.clip(np.rint(corners), 0, (columns - 1, rows - 1)).astype(int)
    left, top = points.min(axis=0).tolist()
    right, bottom = points.max(axis=0).tolist()
    return left, top, right, bottom


def _caption(source: Source, filtered: bool) -> tuple[str, ...]:
    if filtered:
        preset = matching_preset(source.settings) or "custom"
        return f"Processed: speckle reduced ({preset})", "Processed: speckle reduced", "Processed"
    if source.was_filtered_before():
        return "Processed earlier: speckle reduced", "Processed earlier"
    return ("Original",)
