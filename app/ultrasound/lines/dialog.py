"""Asking what a file of raw lines holds, and where the lines lie."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QDialog, QFormLayout, QLineEdit, QVBoxLayout, QWidget

from echolume.app.files import ALL_FILES, Files
from echolume.app.theme import set_tone
from echolume.app.ultrasound.lines.opening import Fields, Reading
from echolume.app.widgets.actions import dialog_buttons, push_button
from echolume.app.widgets.layout import ElidedLabel, note, plain_tip, row
from echolume.errors import InputError
from echolume.formats.lines.geometry import LIMITS, SOUND_SPEED
from echolume.formats.lines.raw_lines import KINDS
from echolume.parameters import Number, parameters_of
from echolume.scanlines.settings import BmodeSettings

_SCANS = {"linear": "Linear", "convex": "Convex", "sector": "Sector (phased array)"}
_LABELS = {
    "depth": "Depth",
    "sampling_rate": "Sampling frequency",
    "sample_spacing": "Sample spacing",
    "start_depth": "Start depth",
    "delay": "Start time",
    "width": "Width",
    "pitch": "Line pitch",
    "angle": "Angle",
    "radius": "Radius",
    "sound_speed": "Speed of sound",
    "pixel_size": "Pixel size",
}
_ACROSS = {"linear": ("width", "pitch"), "convex": ("angle", "pitch", "width"), "sector": ("angle",)}
_NEEDED = "needed"


def _limits(name: str) -> tuple[float, float, str]:
    if isinstance(setting := parameters_of(BmodeSettings).get(name), Number):
        return (*setting.limits, setting.unit)
    return LIMITS[name]


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _list_of(options: Mapping[str | None, str], current: str | None) -> QComboBox:
    box = QComboBox()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for value, label in options.items():
        box.addItem(label, value)
    box.setCurrentIndex(max(box.findData(current), 0))
    return box


class Quantity:
    """A number that may be left empty, and a list of the ways in which it can be given."""

    def __init__(self, title: str, placeholder: str, tip: str, values: Fields) -> None:
        self._values = values
        self.way = QComboBox()
        self.way.setAccessibleName(f"{title}: what is given")
        self.way.setMinimumWidth(self.way.fontMetrics().horizontalAdvance("Sampling frequency, MHz") + 44)
        self.number = QLineEdit(placeholderText=placeholder)
        self.number.setAccessibleName(title)
        self.number.setToolTip(plain_tip(tip))
        self.number.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.way.currentIndexChanged.connect(self._show_value)

    def offer(self, *names: str) -> None:
        self.way.clear()
        for name in names:
            self.way.addItem(f"{_LABELS[name]}, {_limits(name)[2]}", name)
        known = [name for name in self._values if name in names]
        self.way.setCurrentIndex(names.index(known[0]) if known else 0)

    def entry(self) -> dict[str, float]:
        """Return the number by its name, or nothing if it is empty and may be."""
        name = self.way.currentData()
        text = self.number.text().strip()
        if not text and self.number.placeholderText() != _NEEDED:
            return {}
        low, high, unit = _limits(name)
        try:
            if low <= (value := float(text.removesuffix(unit).replace(",", "."))) <= high:
                return {name: value}
        except ValueError:
            pass
        self.number.setFocus()
        self.number.selectAll()
        raise InputError(f"{_LABELS[name]} must be a number from {low:g} to {high:g} {unit}")

    def _show_value(self) -> None:
        value = self._values.get(self.way.currentData())
        self.number.setText("" if value is None else f"{value:.6g}")


class GeometryDialog(QDialog):
    """Shows what the file says, and fills the rest from the user's last entry."""

    answered = Signal(object)  # A `Request`.

    def __init__(self, parent: QWidget, files: Files, reading: Reading, last: Fields) -> None:
        super().__init__(parent)
        self.setWindowTitle("Scan geometry")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._files = files
        self._reading = reading
        request = reading.request
        stated = reading.stated
        trusted = {name: value for name, value in stated.known().items() if name not in stated.assumed}
        self._stated = trusted
        values = dict(request.geometry)  # It comes first, so that the user's way of giving a length is shown.
        fits = stated.shape_of_scan in (None, last.get("scan"))
        remembered = last if fits and (stated.missing or stated.assumed) else {}
        for known in (trusted, remembered):
            values |= {name: value for name, value in known.items() if name not in values}
        if request.pixel_size:
            values["pixel_size"] = request.pixel_size
        self._remembered = values.keys() - trusted.keys() - request.geometry.keys()
        scan = request.geometry.get("scan") or stated.shape_of_scan or values.get("scan")
        self.scan = _list_of(dict(_SCANS.items()), str(scan))
        self.along = Quantity("Along the lines", _NEEDED, "For IQ, a sample is one pair of I and Q", values)
        across = "assumed" if stated.assumed else _NEEDED
        self.across = Quantity(
            "Across the lines", across, "The size of the whole scan, or the step from line to line", values
        )
        self.radius = Quantity("Radius", _NEEDED, "The curvature of the probe’s face", values)
        self.start = Quantity("Start", "0", "From the probe’s face to the first sample", values)
        self.speed = Quantity("Speed of sound", f"{SOUND_SPEED:g}", "It turns times into depths", values)
        self.pixel = Quantity("Pixel size", "automatic", "The side of a pixel of the picture", values)
        self.along.offer("depth", "sampling_rate", "sample_spacing")
        self.radius.offer("radius")
        self.start.offer("start_depth", "delay")
        self.speed.offer("sound_speed")
        self.pixel.offer("pixel_size")
        self.variable = _list_of({None: "Automatic"} | {it: it for it in reading.variables}, request.variable)
        kinds = {kind: _capitalised(label) for kind, label in KINDS.items()}
        self.kind = _list_of({None: "Automatic"} | kinds, request.kind)
        self.axes = _list_of(self._orders(), request.axes)
        self.problem = note()
        self._rows = QFormLayout(fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._lay_out()
        self.scan.currentIndexChanged.connect(self._follow_scan)
        self.variable.activated.connect(lambda: self._read_again())
        self._follow_scan()
        if not reading.summary:  # It could not be read, so what it says of its geometry is not known yet.
            for index in range(self._first_geometry_row, self._rows.rowCount()):
                self._rows.setRowVisible(index, False)
        self._show_problem(reading.problem)
        first = self.variable if len(reading.variables) > 1 else self.kind
        (self.scan if reading.summary else first).setFocus()

    def accept(self) -> None:
        if not self._reading.summary:
            self._read_again()
            return
        try:
            self._read_again(geometry=self._geometry(), pixel_size=self.pixel.entry().get("pixel_size"))
        except InputError as error:
            self._show_problem(str(error))

    def _orders(self) -> dict[str | None, str]:
        """Return each way in which the stored array's axes may be read."""
        roles = self._reading.axes
        orders: dict[str | None, str] = {None: "Automatic"}
        for order in itertools.permutations(roles):
            sized = list(zip(order, roles.values(), strict=True))
            if all(size == 2 for role, size in sized if role == "iq"):
                words = ("I and Q" if role == "iq" else f"{size:,} {role}" for role, size in sized)
                orders[",".join(order)] = " × ".join(words)
        return orders

    def _lay_out(self) -> None:
        reading = self._reading
        request = reading.request
        intro = note()
        sentences = [request.path.name, reading.summary]
        if reading.summary and (reading.stated.missing or reading.stated.assumed):
            sentences.append("Give the scan’s true size: every measurement depends on it.")
            if self._remembered:
                sentences.append("Your last entry is filled in. Check that it fits this file.")
        intro.setText("\n".join(filter(None, sentences)))
        config = ElidedLabel()
        config.setText(request.config.name if request.config else "None")
        config.setToolTip(plain_tip(config.text()))
        config.setMinimumWidth(min(config.sizeHint().width(), 30 * self.fontMetrics().averageCharWidth()))
        self.choose = push_button("Choose…", self._choose_config)
        self.remove = push_button("Remove", lambda: self._read_again(config=None))
        self.choose.setAccessibleName("Choose a PLUS configuration")
        self.remove.setAccessibleName("Remove the PLUS configuration")
        rows = self._rows
        rows.addRow("PLUS configuration", row(config, self.choose, self.remove))
        rows.addRow("&Variable", self.variable)
        rows.addRow("&Kind of values", self.kind)
        rows.addRow("&Axes", self.axes)
        self._first_geometry_row = rows.rowCount()
        rows.addRow("&Shape", self.scan)
        widgets: list[QWidget] = [self.choose, self.remove, self.variable, self.kind, self.axes, self.scan]
        for each in (self.along, self.across, self.radius, self.start, self.speed, self.pixel):
            if each.way.count() == 1:
                rows.addRow(each.way.currentText(), each.number)
            else:
                rows.addRow(each.way, each.number)
                widgets.append(each.way)
            widgets.append(each.number)
        self.remove.setVisible(request.config is not None)
        rows.setRowVisible(self.variable, len(reading.variables) > 1)
        rows.setRowVisible(self.axes, bool(reading.axes))
        set_tone(self.problem, "error")
        layout = QVBoxLayout(self)
        layout.setSpacing(12)
        layout.addWidget(intro)
        layout.addLayout(rows)
        layout.addWidget(self.problem)
        layout.addStretch()
        layout.addWidget(dialog_buttons(self, "Show")[0])
        self.setMinimumWidth(self.fontMetrics().averageCharWidth() * 76)
        for first, second in itertools.pairwise(widgets):
            self.setTabOrder(first, second)

    def _follow_scan(self) -> None:
        self.across.offer(*_ACROSS[self.scan.currentData()])
        self._rows.setRowVisible(self.radius.number, self.scan.currentData() == "convex")

    def _show_problem(self, text: str) -> None:
        self.problem.setText(f"{text.rstrip('.')}." if text else "")
        self.problem.setVisible(bool(text))

    def _geometry(self) -> Fields:
        """Return what differs from the file's own geometry, which so keeps its digits."""
        scan = self.scan.currentData()
        given: dict[str, float | str] = {}
        if scan != self._reading.stated.shape_of_scan:
            given = {"scan": scan, "radius": 0.0} if scan == "sector" else {"scan": scan}
        radius = [self.radius] if scan == "convex" else []
        for quantity in (self.along, self.across, *radius, self.start, self.speed):
            for name, value in quantity.entry().items():
                in_use = next((other for other in self._stated if quantity.way.findData(other) >= 0), None)
                if name != in_use or f"{value:.6g}" != f"{self._stated[name]:.6g}":
                    given[name] = value
        return given

    def _choose_config(self) -> None:
        self._files.choose_input(
            "Choose a PLUS configuration",
            lambda path: self._read_again(config=path, geometry={}),
            ("PLUS configuration (*.xml)", ALL_FILES),
            folder=self._reading.request.path.parent,
            parent=self,
        )

    def _read_again(self, **changes: Any) -> None:
        """Close, and have the file read anew. The dialog comes back if something is still missing."""
        choices = {name: getattr(self, name).currentData() for name in ("variable", "kind", "axes")}
        if choices["variable"] != self._reading.request.variable:  # They were another array's.
            choices |= {"kind": None, "axes": None}
        request = dataclasses.replace(self._reading.request, asked=True, **choices, **changes)
        super().accept()
        self.answered.emit(request)
