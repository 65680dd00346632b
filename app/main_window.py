"""The window: menus, the tabs and the status bar."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt, QTimer
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QMainWindow, QMenu

from echolume.app.about import show_about, show_shortcuts
from echolume.app.files import ALL_FILES
from echolume.app.keyboard import KeyboardFrame
from echolume.app.preferences import Preferences
from echolume.app.tab import Tab
from echolume.app.tab_list import TABS
from echolume.app.tab_widget import TabWidget
from echolume.app.threads import Opener
from echolume.app.ultrasound.tab import UltrasoundTab
from echolume.app.widgets.actions import fill_menu, make_action
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.compile_notice import CompileNotice
from echolume.app.widgets.question import ask
from echolume.formats.tab_choice import tabs_for

_FIRST_SIZE = QSize(1280, 800)
_GEOMETRY_HEAD = 4  # Bytes of Qt's marker. Qt also refuses a valid geometry, if the screen is very different.


class MainWindow(QMainWindow):
    def __init__(self, *, backend: str = "auto", preferences: Preferences | None = None) -> None:
        super().__init__()
        self._preferences = preferences or Preferences()
        self._quit_confirmed = False
        self._titles: dict[Tab | None, str] = {}
        self._menus: dict[Tab, list[QMenu]] = {}
        self._examples_menus: dict[Tab, QMenu] = {}
        self.alerts = Banner()  # For what belongs to no tab.
        self._router = Opener(self)
        self._router.failed.connect(self._show_routing_failure)
        self._routing_banner = self.alerts  # The one that last said "Opening".
        self.setAcceptDrops(True)
        self.tabs: TabWidget = TabWidget(backend, self._preferences)
        self._build_shared_menus()
        self.compile_notice = CompileNotice()
        self.tabs.setCornerWidget(self.compile_notice)
        self.tabs.created.connect(self._add_tab)
        self.tabs.shown.connect(self._on_tab_shown)
        self.tabs.waiting.connect(self._show_shared_menus)
        self.setCentralWidget(KeyboardFrame(self.alerts, self.tabs))
        self.statusBar().setSizeGripEnabled(False)
        first = self.show_tab("ultrasound")
        assert isinstance(first, UltrasoundTab)
        self.ultrasound = first
        self._restore_geometry()
        if self._preferences.problem:
            self.alerts.show_notice(self._preferences.problem)
        self._preferences.problem_found.connect(self.alerts.show_notice)

    def tab(self, name: str) -> Tab:
        return self.tabs.tab(name)

    def show_tab(self, name: str) -> Tab:
        return self.tabs.show_tab(name)

    def start(self, path: Path | None, tab: str | None = None) -> None:
        """Open a file on the named tab, or else on the one that best matches it."""
        if path is None:
            self.tabs.switch_to(tab or "ultrasound")
            if self.tabs.current_if_ready is self.ultrasound:
                self.ultrasound.open_simulator()
        elif tab is None:
            self._route(path, "", self.ultrasound)
        else:
            self.tabs.switch_to(tab, lambda shown: shown.open_path(Path(path).absolute()))

    def open_path(self, path: Path) -> None:
        """Open a file on the current tab, unless it is for another."""
        name = self.tabs.current_name
        self.tabs.when_ready(name, functools.partial(self._route, path, name))

    def quit(self) -> None:
        """Close without asking about unfinished work."""
        self._quit_confirmed = True
        self.close()

    def wait_for_threads(self) -> None:
        """After closing, block until the work in progress has ended."""
        self._router.join()
        self.tabs.join()
        for tab in self.tabs.existing:
            tab.join()

    def _restore_geometry(self) -> None:
        """Restore the size and position. Qt moves a window back from a screen that is gone."""
        saved = self._preferences.get("geometry", QByteArray())
        if self.restoreGeometry(saved):
            return
        if not saved.isEmpty() and not saved.startsWith(self.saveGeometry().left(_GEOMETRY_HEAD)):
            self._preferences.report_damage("geometry")
        self.resize(_FIRST_SIZE.boundedTo(self.screen().availableSize() - QSize(40, 60)))

    def _unfinished_work(self) -> list[str]:
        """Return what closing would lose, including failed saves whose message is on a hidden tab."""
        sentences = []
        for tab in self.tabs.existing:
            sentences += tab.unfinished_work()
            for banner in tab.banners:
                if not banner.isVisible():
                    sentences += banner.save_failures
        return sentences

    def _route(self, path: Path, preferred: str, current: Tab) -> None:
        """Find out which tabs can show a file, off the GUI thread, and open it on one of them."""
        path = Path(path).absolute()
        banner = current.banner
        if self._router.busy:  # This file takes the place of another, perhaps from another tab.
            self._routing_banner.end_busy()
        self._routing_banner = banner

        def open_on_tab(suitable: tuple[str, ...]) -> None:
            banner.end_busy()
            if preferred and (preferred in suitable or current.accepts(path, suitable)):
                name = preferred
            else:
                name = suitable[0] if suitable else self.tabs.current_name
            self.tabs.switch_to(name, lambda tab: tab.open_path(path))

        banner.show_busy(f"Opening {path.name}…", self._router.cancel)
        self._router.open(lambda _: tabs_for(path), open_on_tab)

    def _show_routing_failure(self, error: Exception) -> None:
        self._routing_banner.end_busy()
        self.tabs.when_ready(self.tabs.current_name, lambda tab: tab.banner.show_failure(error))

    def _build_shared_menus(self) -> None:
        action = functools.partial(make_action, self)
        self._open_actions = [
            action("&Open…", self._choose_file, "Ctrl+O"),
            action("Open &Folder…", self._choose_folder, "Ctrl+Shift+O"),
        ]
        self.recent_menu = QMenu("Open &Recent", self)
        self._list_recent_files()
        self._quit_action = action("&Quit", self.close, "Ctrl+Q")
        self._view_actions = [action("F&ull Screen", self._toggle_full_screen, "F11")]
        for number, (name, entry) in enumerate(TABS.items(), 1):
            show = functools.partial(self.tabs.switch_to, name)
            self._view_actions.append(action(f"{entry.title} Tab", show, f"Ctrl+{number}"))
        self._help_menu = QMenu("&Help", self)
        self._help_menu.addAction(action("&Keyboard and Mouse", self._show_shortcuts, "F1"))
        self.about_action = action("&About Echolume", lambda: show_about(self))
        self.about_action.setMenuRole(QAction.MenuRole.AboutRole)
        self._help_menu.addAction(self.about_action)
        self._shared_menus = [
            fill_menu(QMenu("&File", self), [self._quit_action]),
            fill_menu(QMenu("&View", self), self._view_actions),
            self._help_menu,
        ]

    @property
    def examples_menu(self) -> QMenu:
        return self._examples_menus[self.tabs.current]

    def _add_tab(self, tab: Tab) -> None:
        file = QMenu("&File", self)
        file.addActions(self._open_actions)
        file.addMenu(self.recent_menu)
        self._examples_menus[tab] = file.addMenu("&Examples")
        tab.fill_examples(self._examples_menus[tab])
        file.addSeparator()
        tab.fill_file_menu(file)
        file.addSeparator()
        file.addAction(self._quit_action)
        view, *others = tab.make_menus()
        view.addSeparator()
        view.addActions(self._view_actions)
        self._menus[tab] = [file, view, *others, self._help_menu]
        tab.opened.connect(functools.partial(self._record_opened, tab))
        tab.open_requested.connect(self._open_actions[0].trigger)
        tab.send_requested.connect(self._send)
        tab.fetch_requested.connect(lambda name: tab.receive(self.tab(name).current_item()))
        self.statusBar().addPermanentWidget(tab.status, 1)
        tab.status.hide()
        tab.restore_layout()

    def _send(self, name: str, item: object) -> None:
        self.tabs.switch_to(name, lambda tab: tab.receive(item))

    def _on_tab_shown(self, tab: Tab) -> None:
        self._show_bars(self._menus[tab])
        tab.banner_stack.add(self.alerts)
        tab.setFocus()

    def _show_shared_menus(self) -> None:
        """While the current tab loads, the last one's keys must not work."""
        self._show_bars(self._shared_menus)

    def _show_bars(self, menus: list[QMenu]) -> None:
        """Show these menus, and the current tab's status bar and title."""
        self.menuBar().clear()
        for menu in menus:
            self.menuBar().addMenu(menu)
        for tab in self.tabs.existing:
            tab.status.setVisible(tab is self.tabs.current_if_ready)
        self._show_title()

    def _show_shortcuts(self) -> None:
        name = self.tabs.current_name
        self.tabs.when_ready(name, lambda tab: show_shortcuts(self, self._menus[tab], tab.gestures))

    def _show_title(self) -> None:
        title = self._titles.get(self.tabs.current_if_ready, "Echolume")
        self.setWindowTitle(title.replace("[*]", "[*][*]"))  # Qt's mark for unsaved changes.

    def _list_recent_files(self) -> None:
        self.recent_menu.clear()
        recent = self._preferences.recent_files()
        for path in recent:
            # In a menu, & marks a mnemonic and a tab starts the shortcut's column.
            label = f"{path.name}  —  {path.parent.name}".replace("&", "&&").replace("\t", " ")
            self.recent_menu.addAction(label, functools.partial(self.open_path, path))
        self.recent_menu.addSeparator()
        self.recent_menu.addAction("Clear the List", self._clear_recent_files)
        self.recent_menu.setEnabled(bool(recent))

    def _clear_recent_files(self) -> None:
        self._preferences.clear_recent_files()
        self.recent_menu.setEnabled(False)

    def _record_opened(self, tab: Tab, name: str, path: Path | None) -> None:
        self._titles[tab] = f"{name} — Echolume"
        self._show_title()
        if path is not None:
            self._preferences.add_recent_file(path)
            self._list_recent_files()

    def _choose_file(self) -> None:
        tab = self.tabs.current
        tab.files.choose_input("Open", self.open_path, (ALL_FILES, *tab.file_filters))

    def _choose_folder(self) -> None:
        title = "Open a folder of studies, frames or slices"
        self.tabs.current.files.choose_input(title, self.open_path, mode=QFileDialog.FileMode.Directory)

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _confirm_quit(self, unfinished: str) -> None:
        answers: dict[str, Callable[[], object]] = {"Quit Anyway": self.quit}
        if self.ultrasound.keeping.unexported():
            answers["Export…"] = self._export_and_quit
        for tab in self.tabs.existing:
            # Importing the Spectrum tab to ask for its class would load it on every quit.
            calibrator = getattr(tab, "calibrator", None)
            if calibrator and calibrator.active.unsaved and calibrator.active.calibration:
                answers["Save Calibration…"] = self._save_calibration
        ask(self, "Quit Echolume?", unfinished, answers, destructive="Quit Anyway")

    def _export_and_quit(self) -> None:
        self.show_tab("ultrasound")  # Its banner shows the progress, or a failure.
        self.ultrasound.keeping.export_unkept(lambda: QTimer.singleShot(0, self, self.close))

    def _save_calibration(self) -> None:
        from echolume.app.spectrum.tab import SpectrumTab

        tab = self.show_tab("spectrum")
        assert isinstance(tab, SpectrumTab)
        tab.saving.save_calibration()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        files = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if len(files) == 1:
            self.open_path(Path(files[0]))
        elif files and self.tabs.current_if_ready is self.ultrasound:
            self.ultrasound.browsing.open_paths([Path(file) for file in files])
        elif files:
            advice = "Drop one file at a time, or the folder that holds them."
            self.tabs.when_ready(self.tabs.current_name, lambda tab: tab.banner.show_error(advice))
        event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent) -> None:
        unfinished = self._unfinished_work()
        if unfinished and not self._quit_confirmed:
            event.ignore()
            self._confirm_quit(" ".join(unfinished))
            return
        self._router.stop()
        with contextlib.ExitStack() as stopping:  # Whatever fails, no thread may be left to wait for ever.
            try:
                self.tabs.stop()
            finally:
                for tab in self.tabs.existing:
                    stopping.callback(tab.stop)
            self._preferences.set("geometry", self.saveGeometry())
            for tab in self.tabs.existing:
                tab.save_layout()
        super().closeEvent(event)
