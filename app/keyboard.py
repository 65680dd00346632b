"""The keys that work alike on every tab: Tab, Space, Enter and Esc."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QWidget

from echolume.app.tab_widget import TabWidget
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.focus import FocusRing, handles_key, tab_stops
from echolume.app.widgets.layout import fill_column


class KeyboardFrame(QWidget):
    """The parent of the window's content, which gets the keys that no child handles."""

    def __init__(self, alerts: Banner, tabs: TabWidget) -> None:
        super().__init__()
        self._alerts = alerts
        self._tabs = tabs
        self._ring = FocusRing(self)
        fill_column(self, tabs)

    def focusNextPrevChild(self, forwards: bool) -> bool:
        stops = list(tab_stops(self))
        focused = self.focusWidget()
        if focused not in stops:  # It has just been hidden or disabled.
            self._tabs.focus_view()
            return True
        following = stops[(stops.index(focused) + (1 if forwards else -1)) % len(stops)]
        following.setFocus(Qt.FocusReason.TabFocusReason if forwards else Qt.FocusReason.BacktabFocusReason)
        if following.property("needs_focus_ring"):
            self._ring.surround(following)
        return True

    def event(self, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and event.modifiers() in (Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.KeypadModifier)
            and handles_key(self.focusWidget(), event.key())
        ):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        focused = self.focusWidget()
        if event.key() == Qt.Key.Key_Escape and not event.isAutoRepeat():
            self._escape()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(focused, QAbstractButton):
            focused.click()
        else:
            super().keyPressEvent(event)

    def _escape(self) -> None:
        """Move the focus to the view. If it is there already, cancel or dismiss the top banner."""
        if (tab := self._tabs.current_if_ready) is None:
            return
        banners = [banner for banner in (self._alerts, *tab.banners) if banner.isVisible()]
        if not tab.hasFocus():
            self._tabs.focus_view()
        elif banners:
            banners[0].button.click()
