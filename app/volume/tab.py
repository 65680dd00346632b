"""The Volume tab: its parts, and how they are wired together."""

import functools
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMenu, QStackedWidget, QTabWidget, QVBoxLayout, QWidget

from echolume.app.failures import explain
from echolume.app.preferences import Preferences
from echolume.app.tab import Tab
from echolume.app.volume.actions import Commands
from echolume.app.volume.captions import Captions
from echolume.app.volume.opening import Opening
from echolume.app.volume.raycast.commands import GESTURES as SOLID_GESTURES
from echolume.app.volume.raycast.panel import AppearancePanel
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.saving import Saving
from echolume.app.volume.session import Session
from echolume.app.volume.side_panel import SidePanel
from echolume.app.volume.slices.model import SliceModel
from echolume.app.volume.slices.view import GESTURES as SLICE_GESTURES
from echolume.app.volume.solid import SolidLink
from echolume.app.volume.stage import Arrangement, Stage
from echolume.app.volume.status import Status
from echolume.app.volume.toolbar import Toolbar
from echolume.app.volume.transport import Transport
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.file_chooser import choose_to_read
from echolume.app.widgets.focus import as_view
from echolume.app.widgets.original_key import PeekKey
from echolume.app.widgets.screenshot import take_snapshot
from echolume.app.widgets.welcome import Welcome
from echolume.formats import Clip
from echolume.formats.volume import Volume
from echolume.volume_view.flow_snapshot import FlowSnapshot
from echolume.volume_view.slices import are_siblings
from echolume.volume_view.summary import VolumeSummary

_WITHOUT_3D = "The slices, smoothing and saving work without the 3D view."
_WELCOME = (
    "Remove a volume’s noise, and keep its edges",
    "NIfTI, NRRD, MetaImage, MRC, TIFF, DICOM, .npy or raw. A file or a folder can be dropped here.",
    "Try the Noisy Phantom",
    "Open a Volume…",
)


class VolumeTab(Tab):
    gestures = (("Hold O", "Show the original"), *SLICE_GESTURES, *SOLID_GESTURES)
    file_filters = (
        "NIfTI (*.nii *.nii.gz *.hdr)",
        "NRRD and MetaImage (*.nrrd *.nhdr *.mha *.mhd)",
        "MRC (*.mrc *.map *.rec *.mrc.gz *.map.gz)",
        "TIFF (*.tif *.tiff)",
        "DICOM (*.dcm *.dicom)",
        "Arrays and raw (*.npy *.raw *.bin *.dat *.vol)",
    )

    def __init__(self, backend: str, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        self.session, self.slices, self.view = Session(self, backend), SliceModel(self), RaycastView()
        self.stage, self.welcome, self._centre = (
            Stage(self.view, self.slices),
            Welcome(*_WELCOME),
            QStackedWidget(),
        )
        self.panel, self.pages = SidePanel(self.session, self.slices), QTabWidget(documentMode=True)
        self.appearance = AppearancePanel(self.view)
        self.commands = Commands(self, self.session, self.slices, self.stage, self.pages)
        self.toolbar, self.transport = Toolbar(self.commands), Transport(self.commands, self.session)
        self.banner, self.solver_banner = Banner(), Banner()
        self.captions, self.status = Captions(self.slices), Status(self.session, self.view)
        self.opening, self.saving = Opening(self, self.banner), Saving(self, self.session, preferences)
        self._solid = SolidLink(self.view, self.session, self.slices, self.banner)
        self._preparing = False
        self._lay_out()
        self._wire()

    def open_path(self, path: Path) -> None:
        self.opening.open_path(path)

    def open_clip(self, clip: Clip) -> None:
        """As a stack of its frames. The clip stays the caller's."""
        self.opening.open_clip(clip)

    def fill_examples(self, menu: QMenu) -> None:
        menu.addAction(make_action(self, "&Noisy Phantom", self.opening.open_phantom))

    def fill_file_menu(self, menu: QMenu) -> None:
        action = functools.partial(make_action, self)
        menu.addAction(action("Open as Ra&w…", lambda: self._browse("Open as raw", self.opening.open_raw)))
        menu.addSeparator()
        for command in (
            action("&Save…", self.saving.save_volume, "Ctrl+S"),
            action("Save &View…", self._save_view, "Ctrl+Shift+S"),
        ):
            command.setEnabled(False)
            self.opened.connect(functools.partial(lambda command, *_: command.setEnabled(True), command))
            menu.addAction(command)

    def make_menus(self) -> list[QMenu]:
        menus = [QMenu(title, self) for title in ("&View", "3&D", "S&lices", "&Smoothing")]
        self.commands.fill_menus(*menus)
        return menus

    def unfinished_work(self) -> str:
        return "A volume is being saved, and would be lost." * self.saving.worker.busy

    def save_layout(self, preferences: Preferences) -> None:
        preferences.set("volume/splitter", self.saveState())
        preferences.set("volume/comparison", self.slices.comparison.value)
        if not self.view.broken:  # Or a remote session would take the 3D view from the next local one.
            preferences.set("volume/layout", self.stage.arrangement.value)
        preferences.set("volume/controls", "shown" if self.commands.controls.isChecked() else "hidden")
        preferences.set("volume/advanced", "shown" if self.panel.advanced.isChecked() else "hidden")

    def restore_layout(self, preferences: Preferences) -> None:
        preferences.restore_splitter("volume/splitter", self)
        chosen = [preferences.get(f"volume/{key}", "") for key in ("comparison", "layout")]
        for way, action in (*self.commands.comparisons.items(), *self.commands.arrangements.items()):
            if way.value in chosen:
                action.trigger()
        if preferences.get("volume/controls", "") == "hidden":
            self.commands.controls.trigger()
        self.panel.advanced.setChecked(preferences.get("volume/advanced", "") == "shown")

    def stop(self) -> None:
        self.opening.cancel()
        self.saving.worker.stop()
        self.session.stop()
        self.view.release_gl()

    def join(self) -> None:
        self.saving.worker.join()
        self.session.join()
        self.opening.join()

    def _lay_out(self) -> None:
        self._centre.addWidget(self.welcome)
        self._centre.addWidget(self.stage)
        self.pages.addTab(self.panel, "Smooth")
        self.pages.addTab(self.appearance, "3D View")
        column = QWidget()
        layout = QVBoxLayout(column)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        banners = (self.banner, self.solver_banner, self.saving.banner)
        for part in (self.toolbar, *banners, self.captions, self._centre, self.transport):
            layout.addWidget(part, int(part is self._centre))
        self.addWidget(column)
        self.addWidget(self.pages)
        self.setStretchFactor(0, 1)
        # A click on a view leaves the keys to the tab. Reached with Tab, the 3D view keeps the arrows.
        as_view(self._centre, "The volume’s views")
        self._centre.addActions(self.commands.paging)
        self.setFocusProxy(self._centre)

    def _wire(self) -> None:
        self.opening.opened.connect(self._take_volume)
        self.opening.abandoned.connect(self._describe_volume)
        self.session.snapshot_ready.connect(self._show)
        self.session.changed.connect(self._announce_preparing)
        self.session.begun.connect(self._forget_failure)
        self.session.failed.connect(self.solver_banner.show_failure)
        for teller in (self.session, self.view):
            teller.noticed.connect(self.banner.show_notice)
        self.view.failed.connect(self._report_view, Qt.ConnectionType.QueuedConnection)
        self.toolbar.choices.activated.connect(self._choose)
        self.welcome.example.clicked.connect(self.opening.open_phantom)
        self.welcome.browse.clicked.connect(lambda: self._browse("Open a volume", self.open_path))
        self.panel.entered.connect(self.setFocus)
        for view in self.stage.slices:
            view.hovered.connect(self.captions.set_hovered)
        PeekKey(self, lambda held: self.slices.change(peeking=held))

    def _browse(self, title: str, use: Callable[[Path], None]) -> None:
        recent, filters = self._preferences.recent_files(), ("All files (*)", *self.file_filters)
        start, mode = recent[0].parent if recent else Path(), QFileDialog.FileMode.ExistingFile
        choose_to_read(self, title, start, mode, lambda paths: use(paths[0]), filters)

    def _choose(self, index: int) -> None:
        if self.session.volume and (path := self.session.volume.header.path):
            self.opening.open_path(path, index)

    def _take_volume(self, volume: Volume, summary: VolumeSummary, path: Path | None) -> None:
        keep_place = self.session.volume is not None and are_siblings(
            self.session.volume.header, volume.header
        )
        self._forget_failure()
        if volume.header.notices:
            self.banner.show_notice(" ".join(volume.header.notices))
        self.session.open(volume, summary)
        self.captions.set_snapshot(None)
        self._solid.set_volume(summary, keep_place=keep_place)
        self.slices.set_volume(volume, summary, keep_place=keep_place)
        self._centre.setCurrentWidget(self.stage)
        self._describe_volume()
        self.opened.emit(volume.header.name, path)

    def _describe_volume(self) -> None:
        if self.session.volume is not None:
            self.toolbar.describe(self.session.volume.header)

    def _show(self, snapshot: FlowSnapshot) -> None:
        self.slices.set_smoothed(snapshot.values)
        self.captions.set_snapshot(snapshot)

    def _forget_failure(self) -> None:
        if not self._preparing:
            self.solver_banner.hide()

    def _announce_preparing(self) -> None:
        flow_thread = self.session.flow_thread
        preparing = bool(flow_thread and flow_thread.preparing and self.session.goal)
        if preparing and not self._preparing:
            text = "Preparing the solver. The first time can take half a minute."
            self.solver_banner.show_busy(text, self.session.pause)
        elif not preparing:
            self.solver_banner.end_busy()
        self._preparing = preparing

    def _report_view(self, error: Exception) -> None:
        if not self.view.broken:
            self.banner.show_error(f"{explain(error).rstrip('.')}. {_WITHOUT_3D}")
        elif self.commands.arrangements[Arrangement.SOLID].isEnabled():
            self.stage.arrange(Arrangement.SLICES)
            for way in (Arrangement.ALL, Arrangement.SOLID):
                self.commands.arrangements[way].setEnabled(False)
            self.pages.setTabEnabled(self.pages.indexOf(self.appearance), False)
            self.banner.show_notice(f"{error} {_WITHOUT_3D}")

    def _save_view(self) -> None:
        self.saving.save_screenshot(take_snapshot(self.stage.picture(), self.captions))
