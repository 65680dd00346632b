"""The line above the image that says what is on show. It covers no part of the picture."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel

from echolume.app.theme import set_tone
from echolume.gl_interop.frame_renderer import DIFFERENCE_GAIN, Content
from echolume.speckle.settings import SpeckleSettings, matching_preset


class Captions(QFrame):
    """The line above the image that names what is shown. It covers no part of the picture."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("captions")
        self.left, self.state, self.right = QLabel(), QLabel(), QLabel()
        self.right.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        set_tone(self.state, "frozen")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 6, 12, 4)
        for label, stretch in ((self.left, 1), (self.state, 0), (self.right, 1)):
            layout.addWidget(label, stretch)

    def describe(self, contents: tuple[Content, ...], settings: SpeckleSettings, *, tinted: bool) -> None:
        preset = matching_preset(settings) or "custom"
        original = ["ORIGINAL"]
        filtered = ["PROCESSED", preset]
        if not isinstance(settings.mask, str):
            filtered.append("drawn mask")
        elif settings.mask == "off" and preset != "classic":
            filtered.append("no mask")
        if settings.persistence:
            filtered.append("persistence")
        if tinted:
            caption = filtered if Content.FILTERED in contents else original
            caption.append("blue tint: unfiltered")
        texts = {
            Content.ORIGINAL: " · ".join(original),
            Content.FILTERED: " · ".join(filtered),
            Content.DIFFERENCE: f"PROCESSED · what {preset} removes, ×{DIFFERENCE_GAIN}",
        }
        self.right.clear()
        for label, content in zip((self.left, self.right), contents, strict=False):
            label.setText(texts[content])
            set_tone(label, "plain" if content is Content.ORIGINAL else "processed")
