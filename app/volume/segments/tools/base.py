"""What the tools share."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QPushButton, QWidget

from echolume.app.volume.segments.editor import Editor, Job
from echolume.app.volume.slices.layers import Slice, SliceTool
from echolume.app.widgets.actions import push_button
from echolume.app.widgets.focus import focus_by_tab
from echolume.app.widgets.layout import column, fill_column
from echolume.app.widgets.settings_form import ChoiceControl, NumberControl
from echolume.array_types import Array
from echolume.backends import get_backend, on_host
from echolume.gl_interop.frame_renderer import Box
from echolume.parameters import Choice, Number
from echolume.segmentation.boxes import holds, whole_box
from echolume.volume_view.slices import Voxel

_WORTH_A_GPU = 1 << 24  # Voxels.


class Tool(SliceTool):
    """A tool, with its `options` for the page. While it is set, it is also a layer over the slices."""

    text: str  # In the menu.
    icon: str
    key: str
    tip: str
    hint: str

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.model = editor.model
        self.slices = editor.slices
        self.options = QWidget()
        self._layout = fill_column(self.options)
        self._controls: QWidget | None = None

    def show_volume(self) -> None:
        """Fit the options to a volume on another grid."""

    def set_active(self, active: bool) -> None:
        """The tool has been taken up, or put away."""

    def paint(self, view: Slice, painter: QPainter, pane: Box) -> None:
        pass

    def click(self, voxel: Voxel) -> None:
        """Act on a voxel of the volume."""

    def press(self, view: Slice, point: QPointF, pane: Box) -> bool:
        voxel = view.voxel_at(point, pane)
        if holds(whole_box(self.editor.values.shape), voxel):
            self.click(voxel)
        return True

    def cancel(self) -> bool:
        return self.editor.cancel()

    def set_options(self, *controls: QWidget) -> None:
        """Show these in place of the earlier ones."""
        if self._controls:
            self._controls.hide()
            self._controls.deleteLater()
        self._controls = column(*controls, spacing=5)
        self._layout.addWidget(self._controls)

    def number_control(self, number: Number, value: float) -> NumberControl:
        control = NumberControl(number, fine=True)
        control.set_value(value)
        control.changed.connect(control.set_value)
        control.entered.connect(self.editor.workspace.tab.setFocus)
        return control

    def can_add_at(self, voxel: Voxel) -> bool:
        """Return whether a click here can add to the current segment. If not, say why."""
        owner = self.model.find(self.editor.owner_of(voxel))
        if not holds(self.editor.crop, voxel):
            self.editor.notify("That is outside the crop box. Widen the box on the 3D View page.")
        elif owner and owner.label != self.model.current:
            self.editor.notify(f"That belongs to “{owner.name}”, which keeps its voxels.")
        else:
            return True
        return False


def choice_control(label: str, help: str, **options: str) -> ChoiceControl:
    return ChoiceControl(Choice(label=label, help=help, options=options))


def panel_button(text: str, tip: str, run: Callable[[], object]) -> QPushButton:
    button = focus_by_tab(push_button(text, run))
    button.setToolTip(tip)
    return button


def on_best_device(job: Job, mask: np.ndarray, find: Callable[[Array], Array]) -> np.ndarray:
    """Look for islands on the GPU, if there is one and the mask is large enough to repay its start."""
    backend = get_backend(job.backend, prefer_gpu=mask.size > _WORTH_A_GPU)
    job.show_progress("Finding the islands…")
    return on_host(find(backend.asarray(mask)))
