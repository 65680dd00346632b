"""The dialog's controls."""

import dataclasses
from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QLabel, QWidget

from echolume.app.volume.figures.options import MAX_SIDE, SIZES, SLICES, ViewOptions
from echolume.app.widgets.layout import fill_row
from echolume.app.widgets.options import OptionControls
from echolume.app.widgets.screenshot import MAX_MOVIE_SIDE


class ViewForm(OptionControls):
    def __init__(self, options: ViewOptions, slice_names: Sequence[str], *, has_3d: bool) -> None:
        if not has_3d and (options.is_movie or options.views == "3d"):
            options = dataclasses.replace(options, format="png", views="layout")
        super().__init__(options)
        formats = self.choices["format"]
        views = self.choices["views"]
        for key, name in zip(SLICES, slice_names, strict=True):
            views.setItemText(views.findData(key), f"{name} slice")
        if not has_3d:
            formats.removeItem(formats.findData("mp4"))
            views.removeItem(views.findData("3d"))
        self._sides = (self.numbers["width"], self.numbers["height"])
        self._lay_out()
        self._show_relevant()
        size = self.choices["size"]
        for box in self._sides:
            box.valueChanged.connect(lambda: size.setCurrentIndex(size.findData("custom")))
        self.changed.connect(self._show_relevant)
        self.connect_controls()

    @property
    def options(self) -> ViewOptions:
        return self.read(ViewOptions)

    def _lay_out(self) -> None:
        width, height = self._sides
        sides = QWidget()
        row = fill_row(sides, width, QLabel("×"), height, spacing=6)
        for box in self._sides:
            row.setStretchFactor(box, 1)
        for name in ("format", "views", "size"):
            self.add_choice(name)
        self.add_row("&Pixels", sides, width)
        self.rows.addRow(self.parameters["seconds"].label, self.numbers["seconds"])
        self.rows.addRow("", self.switches["annotations"])

    def _show_relevant(self) -> None:
        options = self.options
        self.rows.setRowVisible(self.choices["views"], not options.is_movie)
        self.rows.setRowVisible(self.numbers["seconds"], options.is_movie)
        sides = SIZES.get(options.size, (options.width, options.height))
        for box, side in zip(self._sides, sides, strict=True):
            with QSignalBlocker(box):
                box.setMaximum(MAX_MOVIE_SIDE if options.is_movie else MAX_SIDE)
                if box.value() != side:
                    box.setValue(side)
