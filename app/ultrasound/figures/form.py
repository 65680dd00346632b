"""The dialog's controls: the options, and the frames."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLabel, QPushButton, QSlider, QWidget

from echolume.app.ultrasound.figures.options import FigureOptions
from echolume.app.ultrasound.figures.source import Source
from echolume.app.widgets.layout import even_row, fill_row
from echolume.app.widgets.number_box import NumberBox
from echolume.parameters import Choice, Number, Switch, parameters_of


def _whole_number_box(name: str, low: float, high: float, value: int) -> NumberBox:
    box = NumberBox()
    box.setDecimals(0)
    box.setRange(low, high)
    box.setValue(value)
    box.setAccessibleName(name)
    return box


class FrameChooser(QWidget):
    """The frame that the preview shows, which is also the one that a picture is made of."""

    def __init__(self, count: int, index: int) -> None:
        super().__init__()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(1, count)
        self.slider.setValue(index + 1)
        self.slider.setAccessibleName("Frame")
        self.number = _whole_number_box("Frame number", 1, count, index + 1)
        label = QLabel("&Frame")
        label.setBuddy(self.number)
        fill_row(self, label, self.slider, self.number, spacing=8, growing=self.slider)
        self.slider.valueChanged.connect(self.number.setValue)
        self.number.valueChanged.connect(lambda value: self.slider.setValue(round(value)))

    @property
    def index(self) -> int:
        return self.slider.value() - 1


class OptionsForm(QWidget):
    changed = Signal()
    range_end_moved = Signal(int)  # To this frame, counted from 1.

    def __init__(self, options: FigureOptions, source: Source) -> None:
        super().__init__()
        count = len(source.clip)
        self._source = source
        self._parameters = parameters_of(options)
        self.choices: dict[str, QComboBox] = {}
        self.numbers: dict[str, NumberBox] = {}
        self.switches: dict[str, QCheckBox] = {}
        for name in self._parameters:
            self._make_control(name, options).setToolTip(self._parameters[name].help)
        if count == 1:
            formats = self.choices["format"]
            formats.setCurrentIndex(0 if options.is_movie else formats.currentIndex())
            formats.removeItem(formats.findData("mp4"))
        self.first = _whole_number_box("First frame", 1, count, 1)
        self.last = _whole_number_box("Last frame", 1, count, count)
        self._range = QWidget()
        fill_row(self._range, self.first, QLabel("to"), self.last, spacing=8).addStretch()
        self.blank_more = QPushButton("Bla&nk More…", autoDefault=False)
        self.blank_more.setToolTip("Draw boxes over text that is still in the picture.")
        self._form = QFormLayout(self)
        self._lay_out()
        self._connect_signals()
        self._show_relevant()

    @property
    def options(self) -> FigureOptions:
        values = {name: box.currentData() for name, box in self.choices.items()}
        values |= {name: round(box.value()) for name, box in self.numbers.items()}
        values |= {name: box.isChecked() for name, box in self.switches.items()}
        return FigureOptions(**values)

    @property
    def movie_frames(self) -> range:
        return range(round(self.first.value()) - 1, round(self.last.value()))

    def show_width(self, width: int) -> None:
        """Show the width that a preset gives, without leaving the preset."""
        box = self.numbers["width"]
        if self.options.size != "custom" and box.value() != width:
            with QSignalBlocker(box):
                box.setValue(width)

    def _make_control(self, name: str, options: FigureOptions) -> QWidget:
        parameter = self._parameters[name]
        value = getattr(options, name)
        if isinstance(parameter, Choice):
            choice = self.choices[name] = QComboBox()
            for key, text in parameter.options.items():
                choice.addItem(text, key)
            choice.setCurrentIndex(choice.findData(value))
            return choice
        if isinstance(parameter, Number):
            number = _whole_number_box(parameter.label.replace("&", ""), *parameter.limits, value)
            number.setSuffix(f" {parameter.unit}")
            self.numbers[name] = number
            return number
        assert isinstance(parameter, Switch)
        switch = self.switches[name] = QCheckBox(parameter.label)
        switch.setChecked(value)
        return switch

    def _lay_out(self) -> None:
        form = self._form
        form.setContentsMargins(0, 0, 0, 0)

        def add_choice(name: str) -> None:
            form.addRow(self._parameters[name].label, self.choices[name])

        def add_row(text: str, row: QWidget, buddy: QWidget) -> None:
            label = QLabel(text)
            label.setBuddy(buddy)
            form.addRow(label, row)

        add_choice("format")
        add_row("Fram&es", self._range, self.first)
        add_choice("layout")
        add_choice("size")
        add_row(self._parameters["width"].label, even_row(*self.numbers.values()), self.numbers["width"])
        form.addRow("", even_row(self.switches["crop"], self.switches["scale_bar"]))
        add_choice("calipers")
        form.addRow("", self.switches["selection"])
        add_choice("patient")
        form.addRow("", self.blank_more)

    def _connect_signals(self) -> None:
        size = self.choices["size"]
        self.numbers["width"].valueChanged.connect(lambda: size.setCurrentIndex(size.findData("custom")))
        self.first.valueChanged.connect(lambda value: self.last.setValue(max(value, self.last.value())))
        self.last.valueChanged.connect(lambda value: self.first.setValue(min(value, self.first.value())))
        for end in (self.first, self.last):
            end.valueChanged.connect(lambda value: self.range_end_moved.emit(round(value)))
        self.changed.connect(self._show_relevant)
        for choice in self.choices.values():
            choice.currentIndexChanged.connect(self.changed)
        for number in (*self.numbers.values(), self.first, self.last):
            number.valueChanged.connect(self.changed)
        for switch in self.switches.values():
            switch.toggled.connect(self.changed)

    def _show_relevant(self) -> None:
        options = self.options
        self._form.setRowVisible(self._range, options.is_movie)
        self.numbers["dpi"].setVisible(not options.is_movie)
        self.choices["calipers"].setEnabled(bool(self._source.worksheet.measurements))
        self.switches["selection"].setEnabled(
            self._source.selected is not None and options.calipers != "none"
        )
