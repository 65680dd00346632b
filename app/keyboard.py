"""The keys that work alike on every tab: Tab, Space, Enter and Esc."""

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QVBoxLayout, QWidget

from echolume.app.tab_widget import TabBook
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.focus import FocusRing, needs_key, tab_stops


class KeyboardFrame(QWidget):
    """It holds the window's content, so the keys that nothing within takes come to it."""

    def __init__(self, alerts: Banner, tabs: TabBook) -> None:
        super().__init__()
        self._tabs, self._ring = tabs, FocusRing(self)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(alerts)
        layout.addWidget(tabs, 1)

    def focusNextPrevChild(self, forwards: bool) -> bool:
        stops, present = list(tab_stops(self)), self.focusWidget()
        if present not in stops:  # It has just been hidden or disabled.
            self._tabs.focus_view()
            return True
        following = stops[(stops.index(present) + (1 if forwards else -1)) % len(stops)]
        following.setFocus(Qt.FocusReason.TabFocusReason if forwards else Qt.FocusReason.BacktabFocusReason)
        if following.property("ringed"):
            self._ring.surround(following)
        return True

    def event(self, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and event.modifiers() in (Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.KeypadModifier)
            and needs_key(self.focusWidget(), event.key())
        ):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        focused = self.focusWidget()
        if event.key() == Qt.Key.Key_Escape and not event.isAutoRepeat():
            self._back_out()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(focused, QAbstractButton):
            focused.click()
        else:
            super().keyPressEvent(event)

    def _back_out(self) -> None:
        """From a control to the view; and from there, cancel or dismiss what the top banner says."""
        banners = [banner for banner in self.findChildren(Banner) if banner.isVisible()]
        if not self._tabs.current.hasFocus():
            self._tabs.focus_view()
        elif banners:
            min(banners, key=lambda banner: banner.mapTo(self, QPoint()).y()).button.click()
