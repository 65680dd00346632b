"""What the tab offers before it has a volume."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QVBoxLayout

from echolume.app.widgets.traits import focus_by_tab, styled

_FORMATS = "NIfTI, NRRD, MetaImage, MRC, TIFF, DICOM, .npy or raw. A file or a folder can be dropped here."


class Welcome(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("welcome")
        self.phantom = styled(focus_by_tab(QPushButton("Try the Noisy Phantom")), "primary")
        self.browse = focus_by_tab(QPushButton("Open a Volume…"))
        self.browse.setFixedHeight(self.phantom.sizeHint().height())
        headline = QLabel("Remove a volume’s noise, and keep its edges")
        font = headline.font()
        font.setPointSizeF(font.pointSizeF() * 1.5)
        headline.setFont(font)
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(self.phantom)
        buttons.addWidget(self.browse)
        buttons.addStretch()
        layout = QVBoxLayout(self)
        layout.setSpacing(16)
        layout.addStretch()
        for label in (headline, styled(QLabel(_FORMATS), "quiet")):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            label.setWordWrap(True)
            layout.addWidget(label)
        layout.addLayout(buttons)
        layout.addStretch()
