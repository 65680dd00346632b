"""A strip for messages, which never blocks the window as a dialog would."""

from collections.abc import Callable
from typing import cast

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QProgressBar, QPushButton, QSizePolicy

from echolume.app.failures import explain
from echolume.app.theme import set_tone
from echolume.app.widgets.focus import focus_by_tab

_PATIENCE_MS = 400  # Work that ends sooner is not announced.
_NOTICE_MS = 6000
_MOST_LINES = 3


class Banner(QFrame):
    """`losses` tell of work that was not saved. They stay above other messages until they are dismissed."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.label = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._progress = QProgressBar(minimum=0, maximum=0, textVisible=False)
        self._progress.setFixedWidth(120)
        self.button = focus_by_tab(QPushButton())
        self.button.clicked.connect(self._dismiss)
        self._cancel: Callable[[], None] | None = None
        self._busy = False
        self._lasting_error = self._text = ""
        self.losses: list[str] = []
        self._delay = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._delay.timeout.connect(self.show)
        self._expiry = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self._expiry.timeout.connect(self.hide)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(12, 6, 8, 6)
        layout.addWidget(self.label, 1)
        layout.addWidget(self._progress)
        layout.addWidget(self.button)
        self.hide()

    @property
    def busy(self) -> bool:
        return self._busy

    def show_error(self, text: str, *, lasting: bool = False) -> None:
        """A lasting error means that no work can succeed, so it comes back in place of progress."""
        if lasting:
            self._lasting_error = text
        self._fill(text, busy=False, cancel=None)
        self._delay.stop()
        self.show()

    def show_failure(self, error: Exception, *, lasting: bool = False) -> None:
        self.show_error(explain(error), lasting=lasting)

    def show_loss(self, error: Exception) -> None:
        """A save has failed. The progress of other work goes on below it."""
        text = explain(error)
        self.losses = [*(other for other in self.losses if other != text), text][-_MOST_LINES:]
        stays = self._busy or not self.isHidden()
        self._fill(self._text * stays, busy=self._busy, cancel=self._cancel if self._busy else None)
        self.show()

    def forget_losses(self) -> None:
        """The user is saving again."""
        if self.losses:
            self.losses = []
            self._fill(self._text, busy=self._busy, cancel=self._cancel)
            self.setVisible(bool(self._text))

    def add_error(self, text: str) -> None:
        """Below the messages that wait for an answer."""
        self.show_notice(text)
        set_tone(self, "error")

    def hide(self) -> None:
        """All but the losses."""
        if self.losses:
            self._fill("", busy=False, cancel=None)
        else:
            super().hide()

    def show_busy(self, text: str, cancel: Callable[[], None] | None = None) -> None:
        if self._lasting_error:
            self.show_error(self._lasting_error)
            return
        self._fill(text, busy=True, cancel=cancel)
        if self.isHidden() and not self._delay.isActive():
            self._delay.start()

    def set_progress(self, done: int, total: int) -> None:
        """Turn the busy bar into a measure of progress."""
        self._progress.setRange(0, total)
        self._progress.setValue(done)

    def show_notice(self, text: str, *, passing: bool = False) -> None:
        """A passing notice needs no answer, and goes by itself. Messages that wait for one stay above it."""
        waiting = not (self.isHidden() or self._busy or self._expiry.isActive())
        lines = [line for line in self._text.splitlines() if waiting and line != text]
        tone = self.property("tone") if lines else "notice"
        if len(lines) >= _MOST_LINES:
            del lines[int(tone == "error")]
        self._fill("\n".join([*lines, text]), busy=False, cancel=None)
        set_tone(self, "error" if self.losses else tone)
        self._delay.stop()
        self.show()
        if passing and not lines:
            self._expiry.start()

    def end_busy(self) -> None:
        """An error that came in the meantime stays."""
        if self._busy:
            self._busy = False
            self._delay.stop()
            self.hide()

    def _fill(self, text: str, *, busy: bool, cancel: Callable[[], None] | None) -> None:
        self._text, self._busy, self._cancel = text, busy, cancel
        self._expiry.stop()
        self.label.setText("\n".join(filter(None, [*self.losses, text])))
        self._progress.setRange(0, 0)
        self._progress.setVisible(busy)
        self.button.setText("Cancel" if cancel else "Dismiss")
        set_tone(self, "busy" if busy and not self.losses else "error")

    def _dismiss(self) -> None:
        cancel = self._cancel
        if cancel is None:
            self.losses = []
        self.hide()
        if cancel is not None:
            cancel()


class OfferBanner(Banner):
    """A notice with a remedy: `offer` is a button beside Dismiss."""

    def __init__(self, remedy: str) -> None:
        super().__init__()
        self.offer = focus_by_tab(QPushButton(remedy))
        cast(QHBoxLayout, self.layout()).insertWidget(1, self.offer)

    def show_offer(self, text: str) -> None:
        """In place of the one before."""
        self._fill(text, busy=False, cancel=None)
        set_tone(self, "notice")
        self.show()
