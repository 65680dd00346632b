"""The tab bar, which makes each tab when it is first needed.

A tab's code is imported on a thread, and its widgets are then made in steps, between the window's events.
"""

import contextlib
import pkgutil
from collections.abc import Callable, Generator
from dataclasses import dataclass, field

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QLabel, QStackedWidget, QTabWidget

from echolume.app.preferences import Preferences
from echolume.app.tab import Tab
from echolume.app.tab_list import TABS
from echolume.app.theme import styled
from echolume.app.threads import Opener
from echolume.error_messages import explain

_PAUSE_MS = 5  # Between steps. With none, Qt could take several before it painted or read the mouse.

Use = Callable[[Tab], object]


@dataclass
class _Unfinished:
    steps: Generator[None, None, Tab]
    uses: list[Use] = field(default_factory=list)
    started: bool = False


def _import_tab(name: str) -> None:
    with contextlib.suppress(Exception):  # The first step tries again, and reports a failure.
        pkgutil.resolve_name(TABS[name].class_path)


class TabWidget(QTabWidget):
    created = Signal(object)
    shown = Signal(object)
    waiting = Signal()  # The current tab is not ready. `shown` follows when it is.

    def __init__(self, backend: str, preferences: Preferences) -> None:
        super().__init__(documentMode=True)
        self._backend = backend
        self._preferences = preferences
        self._tabs: dict[str, Tab] = {}
        self._unfinished: dict[str, _Unfinished] = {}
        self._importer = Opener(self)
        self._pages = {name: QStackedWidget() for name in TABS}
        self._notes: dict[str, QLabel] = {}
        for name, entry in TABS.items():
            note = QLabel(alignment=Qt.AlignmentFlag.AlignCenter, textFormat=Qt.TextFormat.PlainText)
            note.setWordWrap(True)
            self._notes[name] = styled(note, "quiet")
            self._pages[name].addWidget(note)
            self.addTab(self._pages[name], entry.title)
        self.tabBar().setObjectName("sections")
        self.currentChanged.connect(self._follow_current)

    @property
    def current_name(self) -> str:
        return list(TABS)[self.currentIndex()]

    @property
    def current(self) -> Tab:
        return self.tab(self.current_name)

    @property
    def current_if_ready(self) -> Tab | None:
        return self._tabs.get(self.current_name)

    @property
    def existing(self) -> list[Tab]:
        return list(self._tabs.values())

    def tab(self, name: str) -> Tab:
        """Return a tab. If it is not ready, the window stalls while it is made."""
        while name not in self._tabs:
            self._take_step(name)
        return self._tabs[name]

    def show_tab(self, name: str) -> Tab:
        """As `tab`, and make it the current one."""
        tab = self.tab(name)
        self.setCurrentIndex(list(TABS).index(name))
        return tab

    def switch_to(self, name: str, use: Use = lambda _: None) -> None:
        """Make a tab the current one without a stall, and `use` it when it is ready."""
        self.setCurrentIndex(list(TABS).index(name))
        self.when_ready(name, use)

    def when_ready(self, name: str, use: Use) -> None:
        if name in self._tabs:
            use(self._tabs[name])
            return
        if name not in self._unfinished:
            self._notes[name].setText(f"Loading the {TABS[name].title} tab…")
            self._unfinished[name] = _Unfinished(self._build(name))
            self._importer.start(lambda _: _import_tab(name), lambda _: self._continue(name))
        self._unfinished[name].uses.append(use)

    def focus_view(self) -> None:
        if tab := self.current_if_ready:
            tab.setFocus()

    def stop(self) -> None:
        """Make no more tabs. One that is half made is finished, so that it can be stopped like the others."""
        self._importer.stop()
        for name, unfinished in list(self._unfinished.items()):
            unfinished.uses.clear()
            if unfinished.started:
                self.tab(name)
        self._unfinished.clear()

    def join(self) -> None:
        self._importer.join()

    def _continue(self, name: str) -> None:
        if name in self._unfinished:
            self._take_step(name)
            QTimer.singleShot(_PAUSE_MS, self, lambda: self._continue(name))

    def _take_step(self, name: str) -> None:
        if name not in self._unfinished:
            self._unfinished[name] = _Unfinished(self._build(name))
        unfinished = self._unfinished[name]
        unfinished.started = True
        try:
            next(unfinished.steps)
        except StopIteration as finished:
            del self._unfinished[name]
            self._add(name, finished.value)
            for use in unfinished.uses:
                use(finished.value)
        except Exception as error:
            del self._unfinished[name]  # The next click tries again.
            self._notes[name].setText(explain(error, window=True))
            raise

    def _build(self, name: str) -> Generator[None, None, Tab]:
        tab: Tab = pkgutil.resolve_name(TABS[name].class_path)(self._preferences)
        self._pages[name].addWidget(tab)  # While it is empty: Qt restyles all within a widget that is moved.
        try:
            yield from tab.build(self._backend)
        except Exception:
            tab.threads.stop()
            tab.deleteLater()  # Or the timers of its finished parts would run on.
            raise
        yield  # Its menus and its first showing are a step of their own.
        return tab

    def _add(self, name: str, tab: Tab) -> None:
        self._tabs[name] = tab
        self.created.emit(tab)
        self._pages[name].setCurrentWidget(tab)
        if name == self.current_name:
            self._follow_current()

    def _follow_current(self) -> None:
        if (tab := self.current_if_ready) is None:
            self.waiting.emit()
            self.when_ready(self.current_name, lambda _: None)
            return
        by_arrows = self.tabBar().hasFocus()
        self.shown.emit(tab)
        if by_arrows:
            self.tabBar().setFocus()
