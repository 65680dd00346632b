"""Drawing boxes over text that was not blanked."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QHBoxLayout, QVBoxLayout, QWidget

from echolume.app.ultrasound.review.box_view import HINT, BoxView
from echolume.app.widgets.actions import dialog_buttons
from echolume.app.widgets.layout import note
from echolume.deidentification.blanking import Box


class BoxesDialog(QDialog):
    """Edits `view.boxes` over a whole frame in RGB."""

    def __init__(self, parent: QWidget, frame: np.ndarray, aspect: float, boxes: Sequence[Box]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Blank more")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.view = BoxView()
        self.view.show_picture(frame, aspect, see_through=False)
        self.view.show_boxes(list(boxes))
        self.view.added.connect(lambda box: self._replace(len(self.view.boxes), box))
        self.view.replaced.connect(self._replace)
        buttons, _ = dialog_buttons(self, "&Blank")
        tools = QHBoxLayout()
        tools.addWidget(self.view.add_button)
        tools.addWidget(self.view.remove_button)
        tools.addWidget(buttons, 1)
        help_line = note()
        help_line.setText(f"{HINT} It is blanked in every frame.")
        layout = QVBoxLayout(self)
        layout.addWidget(self.view, 1)
        layout.addWidget(help_line)
        layout.addLayout(tools)
        self.resize(parent.size() * 0.9)

    def _replace(self, index: int, box: Box | None) -> None:
        boxes = list(self.view.boxes)
        boxes[index : index + 1] = [box] if box else []
        self.view.show_boxes(boxes, index if box else None)
