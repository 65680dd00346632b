"""The dialog's controls: the options, and the frames."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QLabel, QPushButton, QSlider, QWidget

from echolume.app.ultrasound.figures.options import FigureOptions
from echolume.app.ultrasound.figures.source import Source
from echolume.app.widgets.layout import even_row, fill_row
from echolume.app.widgets.options import OptionControls, whole_number_box

_USUAL_SIZES = {False: "page", True: "1080p"}  # By whether it is a movie.


class FrameChooser(QWidget):
    """The frame that the preview shows, which is also the one that a picture is made of."""

    def __init__(self, count: int, index: int) -> None:
        super().__init__()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(1, count)
        self.slider.setValue(index + 1)
        self.slider.setAccessibleName("Frame")
        self.number = whole_number_box("Frame number", 1, count, index + 1)
        label = QLabel("&Frame")
        label.setBuddy(self.number)
        fill_row(self, label, self.slider, self.number, spacing=8, growing=self.slider)
        self.slider.valueChanged.connect(self.number.setValue)
        self.number.valueChanged.connect(lambda value: self.slider.setValue(round(value)))

    @property
    def index(self) -> int:
        return self.slider.value() - 1


class OptionsForm(OptionControls):
    range_end_moved = Signal(int)  # To this frame, counted from 1.

    def __init__(self, options: FigureOptions, source: Source) -> None:
        super().__init__(options)
        count = len(source.clip)
        self._source = source
        if count == 1:
            formats = self.choices["format"]
            formats.setCurrentIndex(0 if options.is_movie else formats.currentIndex())
            formats.removeItem(formats.findData("mp4"))
        self._was_movie = self.options.is_movie
        self.first = whole_number_box("First frame", 1, count, 1)
        self.last = whole_number_box("Last frame", 1, count, count)
        self._range = QWidget()
        fill_row(self._range, self.first, QLabel("to"), self.last, spacing=8).addStretch()
        self.blank_more = QPushButton("Bla&nk More…", autoDefault=False)
        self.blank_more.setToolTip("Draw boxes over text that is still in the picture.")
        self._lay_out()
        self._connect_signals()
        self._show_relevant()

    @property
    def options(self) -> FigureOptions:
        return self.read(FigureOptions)

    @property
    def movie_frames(self) -> range:
        return range(round(self.first.value()) - 1, round(self.last.value()))

    def show_width(self, width: int) -> None:
        """Show the width that a preset gives, without leaving the preset."""
        box = self.numbers["width"]
        if self.options.size != "custom" and box.value() != width:
            with QSignalBlocker(box):
                box.setValue(width)

    def _lay_out(self) -> None:
        self.add_choice("format")
        self.add_row("Fram&es", self._range, self.first)
        self.add_choice("layout")
        self.add_choice("size")
        self.add_row(self.parameters["width"].label, even_row(*self.numbers.values()), self.numbers["width"])
        self.rows.addRow("", even_row(self.switches["crop"], self.switches["scale_bar"]))
        self.add_choice("calipers")
        self.rows.addRow("", self.switches["selection"])
        self.add_choice("patient")
        self.rows.addRow("", self.blank_more)

    def _connect_signals(self) -> None:
        size = self.choices["size"]
        self.numbers["width"].valueChanged.connect(lambda: size.setCurrentIndex(size.findData("custom")))
        self.choices["format"].currentIndexChanged.connect(self._suit_size_to_format)
        self.first.valueChanged.connect(lambda value: self.last.setValue(max(value, self.last.value())))
        self.last.valueChanged.connect(lambda value: self.first.setValue(min(value, self.first.value())))
        for end in (self.first, self.last):
            end.valueChanged.connect(lambda value: self.range_end_moved.emit(round(value)))
            end.valueChanged.connect(self.changed)
        self.changed.connect(self._show_relevant)
        self.connect_controls()

    def _suit_size_to_format(self) -> None:
        """A movie is for a screen, and a picture for print, unless the user has chosen another size."""
        options = self.options
        if options.is_movie != self._was_movie and options.size == _USUAL_SIZES[self._was_movie]:
            size = self.choices["size"]
            size.setCurrentIndex(size.findData(_USUAL_SIZES[options.is_movie]))
        self._was_movie = options.is_movie

    def _show_relevant(self) -> None:
        options = self.options
        self.rows.setRowVisible(self._range, options.is_movie)
        self.numbers["dpi"].setVisible(not options.is_movie)
        self.choices["calipers"].setEnabled(bool(self._source.worksheet.measurements))
        self.switches["selection"].setEnabled(
            self._source.selected is not None and options.calipers != "none"
        )
