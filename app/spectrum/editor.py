"""The user's changes to the peaks, and the regions that they sum."""

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QLineEdit

from echolume.app.spectrum.form_dialog import FormDialog, as_sentence, completer_for, number_in
from echolume.app.spectrum.history import History, Region
from echolume.app.spectrum.view import View
from echolume.app.tab import Tab
from echolume.errors import InputError
from echolume.spectrum.analysis import CalibratedPeak, Request
from echolume.spectrum.edits import MAX_EDITS, PeakEdits

_NEIGHBOUR = 3  # FWHMs.
_MOST_REGIONS = 200
_REGION_REACH = 1.3  # FWHMs to each side, which hold 99.8% of a Gaussian.


def is_renamed(request: Request, peak: CalibratedPeak) -> bool:
    return bool(request.names) and request.named(peak, "").names != request.names


class Editor(QObject):
    """Either peaks or a region are selected, never both."""

    region_selected = Signal()

    def __init__(self, tab: Tab, view: View, history: History) -> None:
        super().__init__(tab)
        self._tab = tab
        self._view = view
        self._session = view.session
        self._history = history
        self._region: Region | None = None
        self._session.selection_changed.connect(self._prefer_peaks)

    @property
    def regions(self) -> tuple[Region, ...]:
        return self._history.marks.regions

    @property
    def region(self) -> Region | None:
        return self._region if self._region in self.regions else None

    @property
    def peaks_to_merge(self) -> list[CalibratedPeak]:
        """The selected peaks, or else the one selected and its nearest neighbour, if that is near."""
        chosen = self._session.selected_peaks
        if len(chosen) != 1:
            return chosen
        (peak,) = chosen
        others = (other for other in self._session.peaks if other is not peak)
        nearest = min(others, key=lambda other: abs(other.position - peak.position), default=None)
        if nearest is None or abs(nearest.position - peak.position) > _NEIGHBOUR * peak.fwhm:
            return []
        return [peak, nearest]

    def add_peak(self, channel: float) -> None:
        low, high = self._session.settings.settings.channels or (0, self._session.channel_count - 1)
        if not low <= channel <= high:
            self._refuse("a peak can be added only within the range that is unfolded")
        elif self._has_room(1):
            marks = self._history.marks
            self._history.change("Adding a Peak", marks._replace(edits=marks.edits.add(channel)))
            self._session.select_channels([channel])

    def delete(self) -> None:
        """Delete the selected region or peaks."""
        marks = self._history.marks
        peaks = self._session.selected_peaks
        if self.region:
            rest = tuple(region for region in self.regions if region != self.region)
            self._history.change("Deleting a Region", marks._replace(regions=rest))
        elif peaks and self._has_room(len(peaks)):
            edits = marks.edits
            for peak in peaks:
                edits = edits.delete(peak.position)
            self._session.select(None)
            text = "Deleting a Peak" if len(peaks) == 1 else "Deleting Peaks"
            self._history.change(text, marks._replace(edits=edits))

    def merge(self) -> None:
        if (peaks := self.peaks_to_merge) and self._has_room(1):
            marks = self._history.marks
            edits = marks.edits.merge(peak.position for peak in peaks)
            self._history.change("Merging Peaks", marks._replace(edits=edits))
            self._session.select_channels([max(peaks, key=lambda peak: peak.area).position])

    def rename(self, peak: CalibratedPeak, text: str) -> None:
        if request := self._session.request:
            names = request.named(peak, text).names
            self._history.change("Renaming a Peak", self._history.marks._replace(names=names))

    def reset_peaks(self) -> None:
        marks = self._history.marks
        self._history.change("Restoring the Peaks", marks._replace(edits=PeakEdits(), names=()))

    def sum_region(self, low: float, high: float, instead_of: Region | None = None) -> None:
        region = round(low), round(high)
        regions = {other for other in self.regions if other != instead_of} | {region}
        if len(regions) > _MOST_REGIONS:
            self._refuse(f"there can be at most {_MOST_REGIONS} regions")
            return
        text = "Moving a Region" if instead_of else "Summing a Region"
        self._history.change(text, self._history.marks._replace(regions=tuple(sorted(regions))))
        self.select_region(region)

    def select_region(self, region: Region | None) -> None:
        if region:
            self._session.select(None)
        self._region = region
        self.region_selected.emit()

    def region_at(self, channel: float) -> Region | None:
        """Return the narrowest region that holds a channel."""
        holding = (region for region in self.regions if region[0] - 0.5 <= channel <= region[1] + 0.5)
        return min(holding, key=lambda region: region[1] - region[0], default=None)

    def ask_for_peak(self) -> None:
        text = "The peak is fitted near here, and stays in the table however weak it is."
        dialog = FormDialog(self._tab, "Add a peak", text, "Add")
        label = "Energy (keV)" if self._view.axis else "Channel"
        field = dialog.add_field(label, self._text_of(sum(self._view.span) / 2))

        def apply() -> None:
            self.add_peak(self._channel_in(field))

        dialog.ask(apply)

    def ask_for_name(self) -> None:
        if (peak := self._session.selected_peak) is None:
            return
        text = (
            "Type a nuclide, a line such as Co-60 1173, or any text. Leave it empty for the automatic name."
        )
        dialog = FormDialog(self._tab, "Rename the peak", text, "Rename")
        field = dialog.add_field("Name", str(peak.label))
        field.setCompleter(completer_for(field, map(str, peak.suggestions)))

        def apply() -> None:
            if field.text() != str(peak.label):
                self.rename(peak, field.text())

        dialog.ask(apply)

    def ask_for_region(self, instead_of: Region | None = None) -> None:
        """Offer the ends of the region to change, or else of the selected peaks, or of the visible range."""
        low, high = instead_of or (self._view.span[0] + 0.5, self._view.span[1] - 0.5)
        if instead_of is None and (peaks := self._session.selected_peaks):
            low = min(peak.position - _REGION_REACH * peak.fwhm for peak in peaks)
            high = max(peak.position + _REGION_REACH * peak.fwhm for peak in peaks)
        text = "The net counts are those above a straight line through the channels on both sides."
        dialog = FormDialog(self._tab, "Sum a region", text, "Sum")
        unit = "keV" if self._view.axis else "channel"
        last = self._session.channel_count - 1
        start = dialog.add_field(f"From ({unit})", self._text_of(round(max(low, 0))))
        end = dialog.add_field(f"To ({unit})", self._text_of(round(min(high, last))))

        def apply() -> None:
            low, high = sorted((self._channel_in(start), self._channel_in(end)))
            self.sum_region(low, high, instead_of)

        dialog.ask(apply)

    def _text_of(self, channel: float) -> str:
        return f"{self._view.x(channel):.2f}".rstrip("0").rstrip(".")

    def _channel_in(self, field: QLineEdit) -> float:
        value = number_in(field)
        last = self._session.channel_count - 1
        if not self._view.x(-0.5) <= value <= self._view.x(last + 0.5):
            field.setFocus()
            raise InputError(f"the spectrum runs from {self._text_of(0)} to {self._text_of(last)}")
        return min(max(float(self._view.channel(value)), 0), last)

    def _has_room(self, count: int) -> bool:
        fits = len(self._history.marks.edits.steps) + count <= MAX_EDITS
        if not fits:
            self._refuse(f"there can be at most {MAX_EDITS:,} edits")
        return fits

    def _refuse(self, reason: str) -> None:
        self._tab.banner.show_notice(as_sentence(reason), temporary=True)

    def _prefer_peaks(self) -> None:
        if self._region and self._session.selected is not None:
            self.select_region(None)
