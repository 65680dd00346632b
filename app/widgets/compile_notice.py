"""The notice that work is waiting for a compiler."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QProgressBar

from echolume import compiling

_REFRESH_MS = 200
_TIP = (
    "<p>Each method is compiled for this computer when it is first used, and kept for later. "
    "You can cancel or quit meanwhile.</p>"
)


class CompileNotice(QFrame):
    """Shows itself while any job waits for a compiler. It has its own place, so it hides no banner."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setToolTip(_TIP)
        self.label = QLabel(compiling.NOTICE)
        bar = QProgressBar(minimum=0, maximum=0, textVisible=False)
        bar.setFixedWidth(60)
        row = QHBoxLayout(self)
        row.setContentsMargins(12, 4, 12, 4)
        row.addWidget(self.label, 1)
        row.addWidget(bar)
        self.hide()
        timer = QTimer(self, interval=_REFRESH_MS)
        timer.timeout.connect(self._refresh)
        timer.start()

    def _refresh(self) -> None:
        self.setVisible(compiling.notice_is_due())
