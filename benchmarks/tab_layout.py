"""The state of a tab that decides the sizes of its framebuffers and pictures."""

import shiboken6
from PySide6.QtWidgets import QSplitter, QTabWidget
from user_driver import Driver, idle

from echolume.app.widgets.panels import Expander


class TabLayout:
    """The current tab's pages, switches, view modes and splitters, as they are now."""

    def __init__(self, driver: Driver) -> None:
        tab = driver.window.tabs.current
        self._pages = {it: it.currentIndex() for it in tab.findChildren(QTabWidget)}
        self._switches = {it: it.isChecked() for it in driver.commands() if it.isCheckable()}
        self._expanders = {it: it.isChecked() for it in tab.findChildren(Expander)}
        self._sizes = {it: it.sizes() for it in (tab, *tab.findChildren(QSplitter))}

    def restore(self) -> None:
        """The tab must be on show, since a hidden view keeps its framebuffer."""
        for pages, index in self._pages.items():
            pages.setCurrentIndex(index)
        for switch, on in self._switches.items():
            if switch.isChecked() != on and (on or not switch.actionGroup()):
                switch.trigger()
        for expander, on in self._expanders.items():
            if shiboken6.isValid(expander):  # Some panels are rebuilt for each file.
                expander.setChecked(on)
        idle()
        for splitter, sizes in self._sizes.items():
            splitter.setSizes(sizes)
        idle()
