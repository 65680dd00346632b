"""The line above the image that says what is on show. It covers no part of the picture."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel

from echolume.app.theme import set_tone
from echolume.gl_interop.frame_renderer import DIFFERENCE_GAIN, Content
from echolume.speckle.settings import SpeckleSettings, matching_preset


class Captions(QFrame):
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

    def describe(
        self, contents: tuple[Content, ...], settings: SpeckleSettings, *, tinted: bool = False
    ) -> None:
        filtering = matching_preset(settings) or "custom"
        extras = " · drawn mask" * (not isinstance(settings.mask, str))
        extras += " · no mask" * (settings.mask == "off" and filtering != "classic")
        extras += " · persistence" * bool(settings.persistence)
        tint = " · blue tint: unfiltered" * tinted
        texts = {
            Content.ORIGINAL: "ORIGINAL" + tint * (Content.FILTERED not in contents),
            Content.FILTERED: f"PROCESSED · {filtering}{extras}{tint}",
            Content.DIFFERENCE: f"PROCESSED · what {filtering} removes, ×{DIFFERENCE_GAIN}",
        }
        self.right.clear()
        for label, content in zip((self.left, self.right), contents, strict=False):
            label.setText(texts[content])
            set_tone(label, "plain" if content is Content.ORIGINAL else "processed")
