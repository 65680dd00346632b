"""All that is the same in every frame of a figure, and what the user should know about it."""

from dataclasses import dataclass

from echolume.app.ultrasound.figures.layout import Layout, lay_out
from echolume.app.ultrasound.figures.options import FigureOptions
from echolume.app.ultrasound.figures.scale_bar import FigureScale, ScaleBar, figure_scale, place_scale_bar
from echolume.app.ultrasound.figures.source import Progress, Source, SourceFrame
from echolume.app.ultrasound.image_view import Tone
from echolume.deidentification.blanking import Blanking
from echolume.formats import Clip
from echolume.speckle.settings import matching_preset


@dataclass(frozen=True, repr=False)  # Without a repr, no log can quote the patient.
class FigurePlan:
    """A figure, ready to be painted.

    Attributes
    ----------
    captions : for each pane, wordings from the longest to the shortest.
    patient : the line above the figure, or "".
    notes : sentences on what differs from what was asked for, or should be checked.
    refusal : why it must not be written, or "".
    """

    source: Source
    options: FigureOptions
    layout: Layout
    captions: tuple[tuple[str, ...], ...]
    patient: str
    scale_bar: ScaleBar | None
    blanking: Blanking | None
    notes: tuple[str, ...]
    refusal: str

    @property
    def filters(self) -> bool:
        return any(self.options.filtered_panes)

    @property
    def selected(self) -> int | None:
        return self.source.selected if self.options.selection else None

    @property
    def wanted_measurements(self) -> list[int]:
        """The indices of those to draw. The line of a calibration by hand is a tool, and not a finding."""
        if self.options.calipers == "none":
            return []
        measurements = enumerate(self.source.worksheet.measurements)
        return [index for index, each in measurements if each.known_length is None or index == self.selected]

    def measurements_on(self, frame: SourceFrame) -> list[int]:
        measurements = self.source.worksheet.measurements
        return [
            index
            for index in self.wanted_measurements
            if self.options.calipers == "every" or self.source.is_made_on(measurements[index], frame)
        ]


def plan_figure(source: Source, own: Clip, options: FigureOptions, progress: Progress) -> FigurePlan:
    """Plan a figure. `own` is the reopened clip, and `progress` follows the search for burned-in text."""
    notes = []
    box = source.scan_box(own) if options.crop else None
    if options.crop and box is None:
        notes.append("No scan was found to crop to.")
    box = box or (0, 0, own.shape[1] - 1, own.shape[0] - 1)

    patient = _patient_line(own) if options.patient == "shown" else ""
    if options.patient == "shown" and not patient:
        notes.append("The clip names no patient.")

    scale = figure_scale(own, source.worksheet.calibration, box) if options.scale_bar else FigureScale(None)
    footer = scale.spacing is not None and scale.part is None
    layout = lay_out(options, box, own.aspect, header=bool(patient), footer=footer)
    scale_bar = place_scale_bar(scale, layout)
    if options.scale_bar and scale_bar is None:
        notes.append(f"There is no scale bar: {scale.reason or 'the picture is too small for one'}.")

    blanking = source.blanking(own, progress) if options.patient == "hidden" else None
    refusal = ""
    if isinstance(blanking, str):
        refusal = (
            f"The scanner's text cannot be blanked: {blanking}. "
            "To go on with the text in the picture, keep it under Patient."
        )
        blanking = None
    elif blanking is not None:
        notes += blanking.notices
    else:
        notes.append("The scanner's text stays in the picture, and may name the patient.")
    if source.tone != Tone():
        notes.append("The view's brightness, contrast and gamma are applied to every picture alike.")

    captions = tuple(_caption(source, filtered) for filtered in options.filtered_panes)
    return FigurePlan(source, options, layout, captions, patient, scale_bar, blanking, tuple(notes), refusal)


def _caption(source: Source, filtered: bool) -> tuple[str, ...]:
    if filtered:
        preset = matching_preset(source.settings) or "custom"
        return f"Processed: speckle reduced ({preset})", "Processed: speckle reduced", "Processed"
    if source.was_filtered_before():
        return "Processed earlier: speckle reduced", "Processed earlier"
    return ("Original",)


def _patient_line(clip: Clip) -> str:
    if (identity := clip.identity) is None:
        return ""
    date = identity.date.isoformat() if identity.date else identity.study_date
    parts = (identity.display_name, identity.patient_id and f"ID {identity.patient_id}", date)
    return " · ".join(" ".join(part.split()) for part in parts if part)
