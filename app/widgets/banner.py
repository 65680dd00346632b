"""A bar for messages and progress, which does not block the window as a dialog would."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QProgressBar, QPushButton, QSizePolicy

from echolume.app.theme import set_tone
from echolume.app.widgets.focus import focus_by_tab
from echolume.error_messages import explain

_DELAY_MS = 400  # Work that ends sooner is not announced.
_NOTICE_MS = 6000
_MOST_LINES = 3


class Banner(QFrame):
    """Shows an error, a notice or progress. Failed saves stay above those until they are dismissed."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.label = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._progress = QProgressBar(minimum=0, maximum=0, textVisible=False)
        self._progress.setFixedWidth(120)
        self.button = focus_by_tab(QPushButton())
        self.button.clicked.connect(self._on_button)
        self._cancel: Callable[[], None] | None = None
        self.busy = False
        self.text = ""  # The message, without the failed saves.
        self._permanent_error = ""
        self.save_failures: list[str] = []
        self._delay = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self._delay.timeout.connect(self.show)
        self._expiry = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self._expiry.timeout.connect(self.hide)
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(12, 6, 8, 6)
        self._row.addWidget(self.label, 1)
        self._row.addWidget(self._progress)
        self._row.addWidget(self.button)
        self.hide()

    def show_error(self, text: str, *, permanent: bool = False) -> None:
        """Show an error. A `permanent` one means that no work can succeed, so it replaces later progress."""
        if permanent:
            self._permanent_error = text
        self._set_content(text, busy=False, cancel=None)
        self._delay.stop()
        self.show()

    def show_failure(self, error: Exception, *, permanent: bool = False) -> None:
        self.show_error(explain(error, window=True), permanent=permanent)

    def show_save_failure(self, error: Exception) -> None:
        """Add a failed save. The progress of other work continues below it."""
        text = explain(error, window=True)
        others = [other for other in self.save_failures if other != text]
        self.save_failures = [*others, text][-_MOST_LINES:]
        if self.busy:
            self._set_content(self.text, busy=True, cancel=self._cancel)
        else:
            self._set_content("" if self.isHidden() else self.text, busy=False, cancel=None)
        self.show()

    def clear_save_failures(self) -> None:
        """Remove the failed saves, because the user is saving again."""
        if self.save_failures:
            self.save_failures = []
            self._set_content(self.text, busy=self.busy, cancel=self._cancel)
            self.setVisible(bool(self.text))

    def add_error(self, text: str) -> None:
        """Show an error below the messages that have not been dismissed."""
        self.show_notice(text)
        set_tone(self, "error")

    def hide(self) -> None:
        """Hide everything except the failed saves."""
        self._delay.stop()
        if self.save_failures:
            self._set_content("", busy=False, cancel=None)
        else:
            super().hide()

    def clear(self) -> None:
        """Remove the errors and notices. Progress, failed saves and a permanent error are still true."""
        if not self.busy and not (self._permanent_error and self._permanent_error in self.text):
            self.hide()

    def withdraw(self, text: str) -> None:
        """Remove one notice, and keep the others."""
        if text in self.text and not self.busy and not self.isHidden():
            tone = self.property("tone")
            lines = self.text.replace(text, "").splitlines()
            self._set_content("\n".join(filter(None, lines)), busy=False, cancel=None)
            set_tone(self, tone)
            if not self.text:
                self.hide()

    def show_busy(self, text: str, cancel: Callable[[], None] | None = None) -> None:
        if self._permanent_error:
            self.show_error(self._permanent_error)
            return
        self._set_content(text, busy=True, cancel=cancel)
        if self.isHidden() and not self._delay.isActive():
            self._delay.start()

    def set_progress(self, done: int, total: int) -> None:
        """Turn the busy bar into a measure of progress."""
        self._progress.setRange(0, total)
        self._progress.setValue(done)

    def show_notice(self, text: str, *, temporary: bool = False) -> None:
        """Show a notice below the messages that have not been dismissed. A `temporary` one hides itself."""
        waiting = not (self.isHidden() or self.busy or self._expiry.isActive())
        lines = [line for line in self.text.splitlines() if waiting and line != text]
        tone = self.property("tone") if lines else "notice"
        if len(lines) >= _MOST_LINES:
            del lines[1 if tone == "error" else 0]  # An error in the first line is kept.
        self._set_content("\n".join([*lines, text]), busy=False, cancel=None)
        set_tone(self, "error" if self.save_failures else tone)
        self._delay.stop()
        self.show()
        if temporary and not lines:
            self._expiry.start()

    def end_busy(self) -> None:
        """Hide the progress. A message that has replaced it stays."""
        if self.busy:
            self.busy = False
            self.hide()

    def _set_content(self, text: str, *, busy: bool, cancel: Callable[[], None] | None) -> None:
        self.text = text
        self.busy = busy
        self._cancel = cancel
        self._expiry.stop()
        self.label.setText("\n".join(filter(None, [*self.save_failures, text])))
        self._progress.setRange(0, 0)
        self._progress.setVisible(busy)
        self.button.setText("Cancel" if cancel else "Dismiss")
        set_tone(self, "busy" if busy and not self.save_failures else "error")

    def _on_button(self) -> None:
        cancel = self._cancel
        if cancel is None:
            self.save_failures = []
        self.hide()
        if cancel is not None:
            cancel()


class OfferBanner(Banner):
    """A notice with an extra button, `offer`, beside Dismiss."""

    def __init__(self, action_text: str) -> None:
        super().__init__()
        self.offer = focus_by_tab(QPushButton(action_text))
        self._row.insertWidget(1, self.offer)

    def show_offer(self, text: str) -> None:
        """Show a notice in place of the previous one."""
        self._set_content(text, busy=False, cancel=None)
        set_tone(self, "notice")
        self.show()
