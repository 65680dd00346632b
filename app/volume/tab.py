"""The Volume tab: its parts, and how they are wired together."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QMenu, QStackedWidget, QTabWidget

from echolume.app.files import ALL_FILES
from echolume.app.tab import Tab
from echolume.app.volume.actions import GESTURES as RAYCAST_GESTURES
from echolume.app.volume.actions import Commands
from echolume.app.volume.bars import Captions, Toolbar, Transport, make_status_bar, show_status
from echolume.app.volume.crop.feature import Cropping
from echolume.app.volume.export.feature import Exporting
from echolume.app.volume.feature import Workspace
from echolume.app.volume.figures.feature import Figures
from echolume.app.volume.history import History
from echolume.app.volume.keep.feature import Keeping
from echolume.app.volume.measure.feature import Measuring
from echolume.app.volume.opening import Opening
from echolume.app.volume.raycast.panel import AppearancePanel
from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.saving import save_volume
from echolume.app.volume.segments.feature import Segmenting
from echolume.app.volume.session import Session
from echolume.app.volume.side_panel import SidePanel
from echolume.app.volume.slices.model import SliceModel
from echolume.app.volume.slices.view import GESTURES as SLICE_GESTURES
from echolume.app.volume.surfaces.feature import Surfaces
from echolume.app.volume.sweep.feature import Sweeping
from echolume.app.volume.tool_keys import GESTURES as TOOL_GESTURES
from echolume.app.volume.tool_keys import ToolKeys
from echolume.app.volume.view_grid import Arrangement, RaycastLink, ViewGrid
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.focus import make_focusable_view
from echolume.app.widgets.original_key import OriginalKeyFilter
from echolume.app.widgets.welcome import Welcome
from echolume.error_messages import explain
from echolume.formats.volume import Volume
from echolume.volume_view.flow_thread import FlowSnapshot
from echolume.volume_view.slices import share_file_and_grid
from echolume.volume_view.summary import VolumeSummary

_WITHOUT_3D = "The slices, smoothing and saving work without the 3D view."
_WELCOME = (
    "Remove a volume’s noise, and keep its edges",
    "NIfTI, NRRD, MetaImage, MRC, TIFF, DICOM, .npy or raw. A file or a folder can be dropped here.",
    "Try the Noisy Phantom",
    "Open a Volume…",
)


class VolumeTab(Tab):
    gestures = (("Hold O", "Show the original"), *SLICE_GESTURES, *RAYCAST_GESTURES, *TOOL_GESTURES)
    file_filters = (
        "NIfTI (*.nii *.nii.gz *.hdr)",
        "NRRD and MetaImage (*.nrrd *.nhdr *.mha *.mhd)",
        "MRC (*.mrc *.map *.rec *.mrc.gz *.map.gz)",
        "TIFF (*.tif *.tiff)",
        "DICOM (*.dcm *.dicom)",
        "Arrays and raw (*.npy *.raw *.bin *.dat *.vol)",
    )

    def build(self, backend: str) -> Iterator[None]:
        self.session = self.threads.add(Session(self, backend))
        self.slices = SliceModel(self)
        self.view = RaycastView()
        self.grid = ViewGrid(self.view, self.slices)
        self.welcome = Welcome(*_WELCOME)
        self._centre = QStackedWidget()
        yield
        self.panel = SidePanel(self.session, self.slices)
        yield
        self.pages = QTabWidget(self, documentMode=True)
        self.appearance = AppearancePanel(self.view)
        yield
        self.commands = Commands(self, self.session, self.slices, self.grid, self.pages)
        self.toolbar = Toolbar(self.commands)
        self.transport = Transport(self.commands, self.session)
        self.captions = Captions(self.slices)
        self.status = make_status_bar()
        self.opening = Opening(self)
        self.history = History(self)
        self._view_link = RaycastLink(self.view, self.session, self.slices, self.banner)
        self._preparing = False
        yield
        self.pages.addTab(self.panel, "Smooth")
        self.pages.addTab(self.appearance, "3D View")
        workspace = Workspace(
            tab=self,
            session=self.session,
            slices=self.slices,
            view=self.view,
            grid=self.grid,
            views=self._centre,
            pages=self.pages,
            opening=self.opening,
            history=self.history,
            backend=backend,
        )
        yield
        self.segmenting = Segmenting(workspace)
        yield
        self.surfaces = Surfaces(workspace, self.segmenting.model)
        self.exporting = Exporting(workspace, self.segmenting.model)
        self.segmenting.add_file_actions(self.exporting.actions)
        self.measuring = Measuring(workspace)
        self.sweeping = Sweeping(workspace)
        self.figures = Figures(workspace, self.segmenting.model)
        # After the features whose work it restores.
        self.keeping = Keeping(workspace, self.segmenting.model, self.measuring)
        self.cropping = Cropping(workspace, self.segmenting.model, self.measuring.model, self.keeping)
        self.features = workspace.features
        yield
        self._lay_out()
        self._wire()

    def open_path(self, path: Path) -> None:
        if self.exporting.handles(path):
            self.exporting.open_path(path)
        else:
            self.keeping.confirm_leaving(lambda: self.opening.open_path(path))

    def receive(self, item: object) -> None:
        self.keeping.confirm_leaving(lambda: self.sweeping.receive(item))

    def fill_examples(self, menu: QMenu) -> None:
        menu.addAction(make_action(self, "&Noisy Phantom", self._open_phantom))

    def fill_file_menu(self, menu: QMenu) -> None:
        action = functools.partial(make_action, self)
        menu.addAction(action("Open as Ra&w…", lambda: self._browse("Open as raw", self._open_raw)))
        menu.addSeparator()
        save = action("&Save…", lambda: save_volume(self, self.session, self._note_saved), "Ctrl+S")
        save.setEnabled(False)
        self.opened.connect(lambda: save.setEnabled(True))
        menu.addAction(save)
        self.figures.fill_menu(menu)
        menu.addSeparator()
        self.exporting.fill_menu(menu)
        self.sweeping.fill_menu(menu)

    def make_menus(self) -> list[QMenu]:
        titles = ("&View", "3&D", "S&lices", "&Smoothing", "Se&gments", "&Measure")
        view, menu_3d, slices, smoothing, segments, measure = menus = [QMenu(title, self) for title in titles]
        self.commands.fill_menus(view, menu_3d, slices, smoothing)
        self.cropping.fill_menu(slices)
        for menu in (segments, measure):
            self.history.fill_menu(menu)
        self.segmenting.fill_menu(segments)
        self.measuring.fill_menu(measure)
        self.keeping.fill_menu(view)
        self.sweeping.suspended += [slices, smoothing, segments, measure, self.transport]
        return menus

    def unfinished_work(self) -> list[str]:
        sentences = super().unfinished_work()
        for feature in self.features:
            sentences += feature.unfinished_work()
        return sentences

    def save_layout(self) -> None:
        super().save_layout()
        self.preferences.set("volume/comparison", self.slices.comparison.value)
        if not self.view.broken:  # Or a remote session would hide the 3D view in the next local one.
            self.preferences.set("volume/layout", self.grid.arrangement.value)
        self.preferences.set("volume/controls", "shown" if self.commands.controls.isChecked() else "hidden")
        self.preferences.set("volume/advanced", "shown" if self.panel.advanced.isChecked() else "hidden")

    def restore_layout(self) -> None:
        self.remember_sizes("volume/splitter", self)
        chosen = [self.preferences.get(f"volume/{key}", "") for key in ("comparison", "layout")]
        for choice, action in (*self.commands.comparisons.items(), *self.commands.arrangements.items()):
            if choice.value in chosen:
                action.trigger()
        if self.preferences.get("volume/controls", "") == "hidden":
            self.commands.controls.trigger()
        self.panel.advanced.setChecked(self.preferences.get("volume/advanced", "") == "shown")

    def stop(self) -> None:
        self._leave_volume()
        super().stop()
        self.view.release_gl()

    def _lay_out(self) -> None:
        self._centre.addWidget(self.welcome)
        self._centre.addWidget(self.grid)
        parts = (self.captions, self._centre, self.transport)
        self.lay_out(self.toolbar, *parts, view=self._centre, panel=self.pages)
        self.banner_stack.set_clearance(self.fontMetrics().height() + 8)  # For the slices' letters and scale.
        # A click on a view leaves the keys to the tab. Reached with Tab, the 3D view keeps the arrows.
        make_focusable_view(self._centre, "The volume’s views")
        self._centre.addActions(self.commands.paging)

    def _wire(self) -> None:
        self.opening.opened.connect(self._show_volume)
        self.files.abandoned.connect(self._update_toolbar)
        for signal in (self.session.changed, self.view.drawn):
            signal.connect(lambda: show_status(self.status, self.session, self.view))
        self.session.snapshot_ready.connect(self._show)
        self.session.changed.connect(self._announce_preparing)
        self.session.begun.connect(self._hide_failure)
        self.session.failed.connect(self.solver_banner.show_failure)
        for source in (self.session, self.view):
            source.noticed.connect(self.banner.show_notice)
        self.view.failed.connect(self._report_view_failure, Qt.ConnectionType.QueuedConnection)
        if self.view.problem:  # It was found between two steps of `build`.
            QTimer.singleShot(0, self, functools.partial(self._report_view_failure, self.view.problem))
        self.toolbar.choices.activated.connect(self._choose)
        self.files.reading_changed.connect(self.welcome.set_blank)
        self.welcome.example.clicked.connect(self.opening.open_phantom)
        self.welcome.browse.clicked.connect(lambda: self._browse("Open a volume", self.open_path))
        self.panel.entered.connect(self.setFocus)
        for view in self.grid.slices:
            view.hovered.connect(self.captions.set_hovered)
        ToolKeys(self._centre, self.slices, self.grid)
        OriginalKeyFilter(self, lambda held: self.slices.change(original_key_held=held))

    def _browse(self, title: str, use: Callable[[Path], None]) -> None:
        self.files.choose_input(title, use, (ALL_FILES, *self.file_filters))

    def _open_phantom(self) -> None:
        self.keeping.confirm_leaving(self.opening.open_phantom)

    def _open_raw(self, path: Path) -> None:
        self.keeping.confirm_leaving(lambda: self.opening.open_raw(path))

    def _choose(self, index: int) -> None:
        if self.session.volume and (path := self.session.volume.header.path):
            self.opening.open_path(path, index)

    def _show_volume(self, volume: Volume, summary: VolumeSummary, path: Path | None) -> None:
        previous = self.session.volume
        keep_position = previous is not None and share_file_and_grid(previous.header, volume.header)
        self._leave_volume()
        self.history.clear()
        self.clear_messages()
        if volume.header.notices:
            self.banner.show_notice(" ".join(volume.header.notices))
        self.session.open(volume, summary)
        self.captions.set_time(0)
        self._view_link.set_volume(summary, keep_position=keep_position)
        self.slices.set_volume(volume, summary, keep_position=keep_position)
        self._centre.setCurrentWidget(self.grid)
        self._update_toolbar()
        for feature in self.features:
            feature.show_volume(keep_position)
        self.opened.emit(volume.header.name, path)

    def _note_saved(self, volume: Volume, path: Path) -> None:
        self.keeping.follow_copy(volume, path)
        self.sweeping.note_saved(volume)

    def _leave_volume(self) -> None:
        if self.session.volume is not None:
            for feature in reversed(self.features):
                feature.leave_volume()

    def _update_toolbar(self) -> None:
        if self.session.volume is not None:
            self.toolbar.show_header(self.session.volume.header)

    def _show(self, snapshot: FlowSnapshot) -> None:
        self.slices.set_smoothed(snapshot.values)
        self.captions.set_time(snapshot.time)

    def _hide_failure(self) -> None:
        if not self._preparing:
            self.solver_banner.hide()

    def _announce_preparing(self) -> None:
        flow_thread = self.session.flow_thread
        preparing = bool(flow_thread and flow_thread.preparing and self.session.goal)
        if preparing and not self._preparing:
            self.solver_banner.show_busy("Preparing the solver…", self.session.pause)
        elif not preparing:
            self.solver_banner.end_busy()
        self._preparing = preparing

    def _report_view_failure(self, error: Exception) -> None:
        if not self.view.broken:
            self.banner.show_error(f"{explain(error, window=True).rstrip('.')}. {_WITHOUT_3D}")
        elif self.commands.arrangements[Arrangement.ONLY_3D].isEnabled():
            self.grid.arrange(Arrangement.SLICES)
            for choice in (Arrangement.ALL, Arrangement.ONLY_3D):
                self.commands.arrangements[choice].setEnabled(False)
            self.pages.setTabEnabled(self.pages.indexOf(self.appearance), False)
            self.banner.show_notice(f"{error} {_WITHOUT_3D}")
