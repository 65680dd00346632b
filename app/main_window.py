"""The window: menus, the tabs and the status bar."""

import functools
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QMainWindow, QMenu, QMessageBox, QTabWidget

from echolume.app.about import show_about, show_shortcuts
from echolume.app.preferences import Preferences
from echolume.app.ultrasound.actions import GESTURES
from echolume.app.ultrasound.tab import UltrasoundTab
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.file_chooser import choose_to_read

_FIRST_SIZE = QSize(1280, 800)
_FILE_FILTERS = (
    # DICOM files often have no extension, so this one comes first.
    "All files (*)",
    "DICOM (*.dcm *.dicom)",
    "Video (*.mp4 *.mov *.avi *.mkv *.webm *.wmv *.mpg)",
    "Pictures (*.png *.jpg *.jpeg *.bmp *.tif *.tiff)",
    "Arrays and sequences (*.npy *.npz *.mha *.mhd *.nrrd *.nhdr)",
)


class MainWindow(QMainWindow):
    def __init__(self, *, backend: str = "auto", preferences: Preferences | None = None) -> None:
        super().__init__()
        self._preferences = preferences or Preferences()
        self._quit_confirmed = False
        self.setWindowTitle("Echolume")
        self.setAcceptDrops(True)
        self.ultrasound = UltrasoundTab(backend, self._preferences)
        self.ultrasound.opened.connect(self._note_opened)
        tabs = QTabWidget(tabBarAutoHide=True, documentMode=True)
        tabs.addTab(self.ultrasound, "Ultrasound")
        tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Its bar is hidden, and Tab would get stuck on it.
        self.setCentralWidget(tabs)
        self.ultrasound.view.setFocus()
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().addPermanentWidget(self.ultrasound.status, 1)
        self._build_menus()
        if not self.restoreGeometry(self._preferences.get("geometry", QByteArray())):
            self.resize(_FIRST_SIZE.boundedTo(self.screen().availableSize() - QSize(40, 60)))
        self.ultrasound.restore_layout(self._preferences)

    def start(self, path: Path | None) -> None:
        if path is None:
            self.ultrasound.open_simulator()
        else:
            self.open_path(path)

    def open_path(self, path: Path) -> None:
        self.ultrasound.open_path(Path(path).absolute())

    def quit(self) -> None:
        """Close without asking about unfinished work."""
        self._quit_confirmed = True
        self.close()

    def wait_for_threads(self) -> None:
        """After closing: block until the work in progress has ended."""
        self.ultrasound.join()

    def _build_menus(self) -> None:
        action = functools.partial(make_action, self)
        file = self.menuBar().addMenu("&File")
        file.addAction(action("&Open…", lambda: self._choose(QFileDialog.FileMode.ExistingFile), "Ctrl+O"))
        file.addAction(
            action("Open &Folder…", lambda: self._choose(QFileDialog.FileMode.Directory), "Ctrl+Shift+O")
        )
        self.recent_menu = file.addMenu("Open &Recent")
        self._list_recent_files()
        self.examples_menu = file.addMenu("&Examples")
        self.examples_menu.addAction(action("&Simulated Scanner", self.ultrasound.open_simulator))
        self.examples_menu.addAction(action("&Heart Cine (from pydicom)", self.ultrasound.open_example_cine))
        file.addSeparator()
        self.ultrasound.saving.fill_menu(file)
        file.addSeparator()
        file.addAction(action("&Quit", self.close, "Ctrl+Q"))

        view, playback = self.menuBar().addMenu("&View"), self.menuBar().addMenu("&Playback")
        self.ultrasound.commands.fill_menus(view, playback)
        view.addAction(action("F&ull Screen", self._toggle_full_screen, "F11"))
        view.addSeparator()
        self.ultrasound.masking.fill_menu(view)

        live, measure = self.menuBar().addMenu("&Live"), self.menuBar().addMenu("&Measure")
        self.ultrasound.live.fill_menu(live)
        self.ultrasound.measuring.fill_menu(measure)

        help_menu = self.menuBar().addMenu("&Help")
        help_menu.addAction(
            action(
                "&Keyboard and Mouse", lambda: self._show_shortcuts(file, view, playback, live, measure), "F1"
            )
        )
        self.about_action = action("&About Echolume", lambda: show_about(self))
        self.about_action.setMenuRole(QAction.MenuRole.AboutRole)
        help_menu.addAction(self.about_action)

    def _show_shortcuts(self, *menus: QMenu) -> None:
        show_shortcuts(self, [action for menu in menus for action in menu.actions()], GESTURES)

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

    def _note_opened(self, name: str, path: Path | None) -> None:
        self.setWindowTitle(f"{name} — Echolume".replace("[*]", "[*][*]"))  # Qt's mark for unsaved changes.
        if path is not None:
            self._preferences.add_recent_file(path)
            self._list_recent_files()

    def _choose(self, mode: QFileDialog.FileMode) -> None:
        recent = self._preferences.recent_files()
        start, of_frames = recent[0].parent if recent else Path(), mode is QFileDialog.FileMode.Directory
        title, filters = ("Open a folder of frames", ()) if of_frames else ("Open", _FILE_FILTERS)
        choose_to_read(self, title, start, mode, lambda paths: self.open_path(paths[0]), filters)

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _confirm_quit(self, unfinished: str) -> None:
        box = QMessageBox(QMessageBox.Icon.Warning, "Quit Echolume?", unfinished, parent=self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.addButton("Quit Anyway", QMessageBox.ButtonRole.DestructiveRole).clicked.connect(self.quit)
        box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
        box.open()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        files = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if len(files) == 1:
            self.open_path(Path(files[0]))
        elif files:
            self.ultrasound.banner.show_error("Drop one file at a time, or the folder that holds the frames.")
        event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent) -> None:
        unfinished = " ".join(
            filter(None, (feature.unfinished_work() for feature in self.ultrasound.features))
        )
        if unfinished and not self._quit_confirmed:
            event.ignore()
            self._confirm_quit(unfinished)
            return
        self._preferences.set("geometry", self.saveGeometry())
        self.ultrasound.save_layout(self._preferences)
        self.ultrasound.stop()
        super().closeEvent(event)
