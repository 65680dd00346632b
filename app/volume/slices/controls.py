"""Window and level, as controls."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from echolume.app.volume.slices.model import SliceModel
from echolume.app.widgets.layout import fill_column
from echolume.app.widgets.settings_form import ChoiceControl, NumberControl
from echolume.parameters import Choice, Number

# Level and width in Hounsfield units.
_CT_WINDOWS = {"Brain": (40, 80), "Soft tissue": (40, 400), "Lung": (-600, 1500), "Bone": (400, 1800)}


class WindowControls(QWidget):
    """They are made anew for each volume, since their ranges are its own."""

    entered = Signal()

    def __init__(self, model: SliceModel) -> None:
        super().__init__()
        self._model = model
        self._windows: dict[str, tuple[float, float]] = {}
        self._controls: list[QWidget] = []
        self._layout = fill_column(self, spacing=6)
        self._build()
        self._show()
        model.volume_changed.connect(self._build)
        model.window_changed.connect(self._show)

    def _build(self) -> None:
        model, (low, high) = self._model, self._model.value_range
        self._windows = {"Automatic": model.first_window, "Full range": ((low + high) / 2, high - low)}
        if model.hounsfield:
            self._windows |= _CT_WINDOWS
        names = {name: name for name in self._windows}
        self.preset = ChoiceControl(Choice(label="Preset", help="A ready window and level.", options=names))
        self.preset.box.setPlaceholderText("Custom")
        width = Number(
            label="Window",
            help="The span of values from black to white. Or drag a slice sideways with the right button.",
            limits=model.width_limits,
            useful=((high - low) / 200, (high - low) * 2),
            logarithmic=True,
        )
        level = Number(
            label="Level",
            help="The value shown as mid-grey. Or drag a slice up and down with the right button.",
            limits=model.level_limits,
            useful=(low, high),
        )
        self.span, self.level = NumberControl(width, fine=True), NumberControl(level, fine=True)
        self.preset.changed.connect(lambda name: model.set_window(*self._windows[name]))
        self.span.changed.connect(lambda value: model.set_window(model.level, value))
        self.level.changed.connect(lambda value: model.set_window(value, model.width))
        for control in (self.span, self.level):
            control.entered.connect(self.entered)
        for old in self._controls:
            old.hide()
            old.deleteLater()
        self._controls = [self.preset, self.span, self.level]
        for new in self._controls:
            self._layout.addWidget(new)

    def _show(self) -> None:
        present = level, width = self._model.level, self._model.width
        self.preset.set_value(next((name for name, one in self._windows.items() if one == present), None))
        self.span.set_value(width)
        self.level.set_value(level)
