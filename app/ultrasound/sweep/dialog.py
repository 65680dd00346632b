"""The dialog that asks how a clip or a stream becomes a volume."""

import enum
import functools
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QFormLayout, QLabel, QWidget

from echolume.app.tab import Tab
from echolume.app.theme import set_tone
from echolume.app.threads import Opener
from echolume.app.widgets.actions import dialog_buttons, push_button
from echolume.app.widgets.layout import ElidedLabel, note, plain_tip, row
from echolume.app.widgets.number_box import NumberBox
from echolume.error_messages import explain
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.formats.file_errors import counted
from echolume.formats.plus.calibration import apply_config, why_no_poses
from echolume.formats.plus.config import PlusConfig, read_config
from echolume.freehand.layout import Layout
from echolume.freehand.nearby import calibrations_beside, likeliest
from echolume.freehand.plan import plan_sweep
from echolume.freehand.plus_options import read_options
from echolume.freehand.request import SweepRequest
from echolume.freehand.settings import DEFAULT_GAP, DEFAULT_SPACING, SweepSettings
from echolume.live.stream import Stream
from echolume.parameters import Number, parameters_of
from echolume.speckle.settings import SpeckleSettings, matching_preset

_WIDTH = 480
_DESPECKLE_KEY = "sweep/despeckle"
_STACKED = "The frames become slices just as they are. Their distance is not a length."


class Placing(enum.Enum):
    LIVE = "By their poses, as they arrive"
    POSES = "By their poses"
    STRAIGHT = "Evenly along a straight sweep"
    STACK = "Stacked in time"


def _box(name: str, value: float = 0) -> NumberBox:
    """A setting's box. It starts at 0 if the user must type it."""
    parameter = parameters_of(SweepSettings)[name]
    assert isinstance(parameter, Number)
    box = NumberBox(4)
    box.setRange(0, parameter.limits[1])
    box.setValue(value)
    box.setSuffix(" mm")
    box.setKeyboardTracking(True)
    box.setAccessibleName(parameter.label)
    box.setToolTip(plain_tip(parameter.help))
    return box


class SweepDialog(QDialog):
    """`clip` is the open one, or the last seconds of `stream`, which is given only if it is tracked."""

    def __init__(
        self, tab: Tab, checker: Opener, clip: Clip, stream: Stream | None, filtering: SpeckleSettings
    ) -> None:
        super().__init__(tab)
        self.setWindowTitle("Make a volume")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._tab = tab
        self._checker = checker
        self._clip = clip
        self._stream = stream
        self._filtering = filtering
        self._configs: list[PlusConfig | None] = [None]  # One for each entry of `calibration`.
        self._typed: set[str] = set()
        self.placing = QComboBox()
        is_tracked = clip.poses is not None or bool(clip.tracking and clip.tracking.is_tracked)
        offered = {Placing.LIVE: stream is not None, Placing.POSES: is_tracked and stream is None}
        self.placing.addItems([choice.value for choice in Placing if offered.get(choice, True)])
        self.calibration = QComboBox()
        self.calibration.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        own = f"The {'stream' if stream else 'sequence'}’s own"
        self.calibration.addItem(own if clip.poses is not None else "None chosen")
        self.choose = push_button("C&hoose…", self._browse)
        self.boxes = {
            "length": _box("length"),
            "pixel_size": _box("pixel_size"),
            "spacing": _box("spacing", DEFAULT_SPACING),
            "largest_gap": _box("largest_gap", DEFAULT_GAP),
        }
        self.scan_only = QCheckBox("Leave out &text and borders")
        self.scan_only.setChecked(True)
        preset = matching_preset(filtering)
        self.despeckle = QCheckBox(f"&Despeckle first ({preset.title() if preset else 'your settings'})")
        self.despeckle.setToolTip(
            "With this tab’s filter. The Volume tab then compares it with the original."
        )
        self.despeckle.setChecked(tab.preferences.get(_DESPECKLE_KEY, "") != "no")
        self.outcome = note()
        self.outcome.setMinimumHeight(4 * self.fontMetrics().lineSpacing())
        self.outcome.setAlignment(Qt.AlignmentFlag.AlignTop)
        buttons, self.confirm = dialog_buttons(self, "&Make")
        self._lay_out(buttons)
        self._wire()
        self._check()
        if is_tracked:
            self.placing.setFocus()
            self.confirm.setEnabled(False)
            self._checker.open(lambda _: calibrations_beside(clip), self._offer)
        else:
            self.boxes["length"].setFocus()
            self.boxes["length"].selectAll()

    @property
    def _placing(self) -> Placing:
        return Placing(self.placing.currentText())

    def request(self) -> SweepRequest | Clip:
        """Return what the Volume tab is to receive."""
        if self._placing is Placing.STACK:
            return self._clip
        straight = self._placing is Placing.STRAIGHT
        numbers = {name: self.boxes[name].value() for name in self._typed}
        if not straight:
            numbers.pop("length", None)
            numbers.pop("pixel_size", None)
        return SweepRequest(
            self._stream if self._stream and self._placing is Placing.LIVE else self._clip,
            SweepSettings(scan_only=self.scan_only.isChecked(), **numbers),
            None if straight else self._configs[self.calibration.currentIndex()],
            self._filtering if self.despeckle.isChecked() else None,
        )

    def _lay_out(self, buttons: QWidget) -> None:
        title = ElidedLabel()
        title.setText(self._clip.name)
        self._calibration_row = row(self.calibration, self.choose)
        calibration = QLabel("Probe &calibration")
        calibration.setBuddy(self.calibration)
        form = self._form = QFormLayout(self, verticalSpacing=8)
        form.addRow(title)
        form.addRow("Place the &frames", self.placing)
        form.addRow(calibration, self._calibration_row)
        labels = ("&Length of the sweep", "Width of a &pixel", "&Voxel size", "Fill &gaps up to")
        for label, box in zip(labels, self.boxes.values(), strict=True):
            form.addRow(label, box)
        for widget in (self.scan_only, self.despeckle, self.outcome, buttons):
            form.addRow(widget)
        self.setMinimumWidth(_WIDTH)

    def _wire(self) -> None:
        self.placing.currentIndexChanged.connect(self._check)
        self.calibration.currentIndexChanged.connect(self._check)
        for name, box in self.boxes.items():
            box.valueChanged.connect(functools.partial(self._note_typed, name))
        self._checker.failed.connect(self._show_failure)
        self.finished.connect(self._checker.cancel)
        self.despeckle.clicked.connect(
            lambda on: self._tab.preferences.set(_DESPECKLE_KEY, "yes" if on else "no")
        )

    def _note_typed(self, name: str, _: float) -> None:
        self._typed.add(name)
        self._check()

    def _browse(self) -> None:
        def read(path: Path) -> None:
            self.confirm.setEnabled(False)
            self._checker.open(lambda _: read_config(path), self._select)

        folder = self._clip.files[0].parent if self._clip.files else None
        filters = ("PLUS configuration (*.xml)",)
        self._tab.files.choose_input(
            "Choose the probe’s calibration", read, filters, folder=folder, parent=self
        )

    def _offer(self, configs: list[PlusConfig]) -> None:
        for config in configs:
            self._add(config)
        if best := likeliest(configs, self._clip):
            self._select(best)
        else:
            self._check()

    def _add(self, config: PlusConfig) -> None:
        self._configs.append(config)
        self.calibration.addItem(config.path.name)

    def _select(self, config: PlusConfig) -> None:
        if config not in self._configs:
            self._add(config)
        self.calibration.setCurrentIndex(self._configs.index(config))

    def _check(self) -> None:
        """Show the rows that apply, and find out off this thread what they would give."""
        placing = self._placing
        straight = placing is Placing.STRAIGHT
        self._form.setRowVisible(self._calibration_row, placing in (Placing.LIVE, Placing.POSES))
        self._form.setRowVisible(self.boxes["length"], straight)
        self._form.setRowVisible(self.boxes["pixel_size"], straight and self._clip.spacing is None)
        for widget in (self.boxes["spacing"], self.boxes["largest_gap"], self.scan_only, self.despeckle):
            widget.setEnabled(placing is not Placing.STACK)
        self.confirm.setText("&Start" if placing is Placing.LIVE else "&Make")
        self._checker.cancel()
        if placing is Placing.STACK:
            self._say(_STACKED, "plain", ready=True)
        elif straight and not self.boxes["length"].value():
            self._say("Type how far the probe moved. A straight, steady sweep is then assumed.", "plain")
        elif straight and not (self._clip.spacing or self.boxes["pixel_size"].value()):
            self._say(
                "The clip has no scale. Type the width of a pixel, or calibrate it by hand first.", "plain"
            )
        else:
            self._plan()

    def _plan(self) -> None:
        try:
            request = self.request()
        except InputError:
            self._say("A length or a size is too small.", "error")
            return
        assert isinstance(request, SweepRequest)
        self._checker.open(lambda _: _describe(request, self._clip), lambda found: self._show_plan(*found))

    def _show_plan(self, text: str, layout: Layout) -> None:
        for name, value in (("spacing", float(layout.spacing.min())), ("largest_gap", layout.largest_gap)):
            if name not in self._typed:
                with QSignalBlocker(self.boxes[name]):
                    self.boxes[name].setValue(value)
        self._say(text, "plain", ready=True)

    def _show_failure(self, error: Exception) -> None:
        self._say(explain(error, window=True), "error")

    def _say(self, text: str, tone: str, *, ready: bool = False) -> None:
        self.outcome.setText(text)
        set_tone(self.outcome, tone)
        self.confirm.setEnabled(ready)


def _describe(request: SweepRequest, clip: Clip) -> tuple[str, Layout]:
    """Say what the request would give, or raise why it cannot be met. No frame is read."""
    if request.config:
        clip = apply_config(clip.borrowed(), request.config)
    if clip.poses is None and request.settings.length is None:
        raise InputError(f"{why_no_poses(clip)}. Choose the PLUS configuration that it was recorded with")
    options = read_options(request.config)
    if isinstance(request.source, Stream):
        layout = Layout(clip.shape, request.settings, options)
        grid = options.fixed_grid(layout.spacing)
        size = f"has {_by(grid.size)} voxels" if grid else "grows as you sweep"
        return f"The volume {size}. Click Stop on the Volume tab when you are done.", layout
    plan = plan_sweep(clip, request.settings, options)
    lengths = np.ceil(plan.grid.spacing * plan.grid.size).astype(int).tolist()
    text = f"{_by(plan.grid.size)} voxels, {_by(lengths)} mm, from {counted(len(plan.indices), 'frame')}."
    if skipped := len(clip) - len(plan.indices):
        text += f" Skipped for want of a valid pose: {skipped:,}."
    return " ".join([text, *plan.notices]), plan.layout


def _by(numbers: tuple[int, ...] | list[int]) -> str:
    return " × ".join(f"{number:,}" for number in numbers)
