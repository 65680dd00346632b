"""The tab bar, which makes each tab when it is first needed."""

import pkgutil

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QTabWidget

from echolume.app.preferences import Preferences
from echolume.app.tab import Tab
from echolume.app.tab_list import TABS


class TabWidget(QTabWidget):
    created = Signal(object)
    shown = Signal(object)

    def __init__(self, backend: str, preferences: Preferences) -> None:
        super().__init__(documentMode=True)
        self._backend = backend
        self._preferences = preferences
        self._tabs: dict[str, Tab] = {}
        self._pages = {name: QStackedWidget() for name in TABS}
        for name, entry in TABS.items():
            self.addTab(self._pages[name], entry.title)
        self.tabBar().setObjectName("sections")
        self.currentChanged.connect(self._emit_shown)

    @property
    def current_name(self) -> str:
        return list(TABS)[self.currentIndex()]

    @property
    def current(self) -> Tab:
        return self.tab(self.current_name)

    @property
    def existing(self) -> list[Tab]:
        return list(self._tabs.values())

    def tab(self, name: str) -> Tab:
        if name not in self._tabs:
            tab_class = pkgutil.resolve_name(TABS[name].class_path)
            tab = self._tabs[name] = tab_class(self._backend, self._preferences)
            self._pages[name].addWidget(tab)
            self.created.emit(tab)
        return self._tabs[name]

    def show_tab(self, name: str) -> Tab:
        if name == self.current_name and name not in self._tabs:  # The first tab causes no `currentChanged`.
            self.shown.emit(self.current)
        self.setCurrentIndex(list(TABS).index(name))
        return self.tab(name)

    def focus_view(self) -> None:
        if tab := self._tabs.get(self.current_name):
            tab.setFocus()

    def _emit_shown(self) -> None:
        by_arrows = self.tabBar().hasFocus()
        self.shown.emit(self.current)
        if by_arrows:
            self.tabBar().setFocus()
