"""The Ultrasound tab: its parts, and how they are wired together."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QHideEvent, QShowEvent
from PySide6.QtWidgets import QLabel, QMenu, QTabWidget

from echolume.app.tab import Tab
from echolume.app.theme import styled
from echolume.app.ultrasound.actions import GESTURES, Commands
from echolume.app.ultrasound.compare.feature import Comparing
from echolume.app.ultrasound.details.feature import Details
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.figures.feature import Figures
from echolume.app.ultrasound.image_view import ImageView
from echolume.app.ultrasound.keep.feature import Keeping
from echolume.app.ultrasound.lines.feature import Lines
from echolume.app.ultrasound.live.feature import Live
from echolume.app.ultrasound.live.marks import StreamBadge
from echolume.app.ultrasound.masking import Masking
from echolume.app.ultrasound.measure.feature import Measuring
from echolume.app.ultrasound.pacs.feature import Pacs
from echolume.app.ultrasound.pane import Pane, PaneRow
from echolume.app.ultrasound.save.feature import Saving
from echolume.app.ultrasound.save.sharing import Sharing
from echolume.app.ultrasound.session import Session, load_and_check
from echolume.app.ultrasound.side_panel import SidePanel, load_last_settings, store_last_settings
from echolume.app.ultrasound.speed_notices import PREPARING, SlowFilterOffer
from echolume.app.ultrasound.status import make_status_bar, show_status
from echolume.app.ultrasound.study.feature import Browsing
from echolume.app.ultrasound.sweep.feature import Sending
from echolume.app.widgets.actions import fill_menu, make_action
from echolume.app.widgets.layout import fill_column
from echolume.app.widgets.original_key import OriginalKeyFilter
from echolume.app.widgets.toolbar import TabToolbar
from echolume.app.widgets.welcome import Welcome
from echolume.formats import Clip, read_clip
from echolume.live.frame import Frame

_STATUS_INTERVAL_MS = 250
_WELCOME_TEXTS = (
    "Take the speckle out of ultrasound",
    "DICOM, video, pictures or PLUS sequences. A file can be dropped here. For a scanner, see the Live menu.",
    "Try the Simulated Scanner",
    "Open a Clip…",
)


def _simulated_scanner() -> Clip:
    from echolume.live.simulator import simulated_clip

    return simulated_clip()


def _example_cine() -> Clip:
    import pydicom.examples

    return read_clip(pydicom.examples.get_path("ybr_color"))


class UltrasoundTab(Tab):
    gestures = GESTURES
    file_filters = (
        "DICOM (*.dcm *.dicom)",
        "Video (*.mp4 *.mov *.avi *.mkv *.webm *.wmv *.mpg)",
        "Pictures (*.png *.jpg *.jpeg *.bmp *.tif *.tiff)",
        "Arrays and sequences (*.npy *.npz *.mha *.mhd *.nrrd *.nhdr *.nii *.nii.gz)",
        "Raw lines (*.mha *.mhd *.nrrd *.raw *.tar *.mat *.npy *.npz)",
    )

    def build(self, backend: str) -> Iterator[None]:
        settings = load_last_settings(self.preferences)
        self.session = self.threads.add(Session(self, settings, backend))
        self.view = ImageView()
        self.panel = SidePanel(settings)
        self.pages = QTabWidget(self, documentMode=True)
        self.pages.addTab(self.panel, "Filter")
        self.commands = Commands(self, self.session, self.view, self.pages)
        self.pane = Pane(self.session, self.view, self.commands.playback, self.commands)
        self.panes = PaneRow(self.pane)
        self.playback_bar = self.pane.playback_bar
        self.captions = self.pane.captions
        self.status = make_status_bar()
        self.toolbar = TabToolbar()
        self.welcome = Welcome(*_WELCOME_TEXTS)
        self.title = self.toolbar.title
        self.zoom_label = styled(QLabel(alignment=Qt.AlignmentFlag.AlignCenter), "quiet")
        self._status_timer = QTimer(self, interval=_STATUS_INTERVAL_MS)
        workspace = Workspace(
            tab=self,
            session=self.session,
            view=self.view,
            pages=self.pages,
            buttons=self.playback_bar.buttons,
            filter=self.panel.filter,
            captions=self.captions,
            backend=backend,
            commands=self.commands,
            panes=self.panes,
            play=self._play,
        )
        self.lines = Lines(workspace)
        self.masking = Masking(workspace)
        self.measuring = Measuring(workspace, self.open_clip)
        self.keeping = Keeping(workspace, self.measuring)
        self.saving = Saving(workspace, self.measuring)
        self.figures = Figures(workspace, self.measuring)
        self.sending = Sending(workspace, self.measuring)
        self.browsing = Browsing(workspace)
        self.comparing = Comparing(workspace, self.browsing)
        self.sharing = Sharing(workspace, self.browsing)
        self.pacs = Pacs(workspace, self.browsing)
        badge = StreamBadge()
        self.playback_bar.add_badge(badge)
        self.live = Live(workspace, badge)  # Last, so that nothing covers its marks.
        self.details = Details(workspace)
        self.slow_filter_offer = SlowFilterOffer(workspace)
        self.comparing.follow(self.measuring)
        self.panel.add_mask_actions(self.masking.show, self.masking.draw)
        self.features = workspace.features
        self._lay_out()
        self._connect_signals()
        self._status_timer.start()
        yield  # One step is enough, since the window is not yet shown.

    def open_path(self, path: Path) -> None:
        """Play a clip, unless a feature opens such a path: a folder of studies, or a report."""

        def read(_: object) -> Clip | Feature:
            feature = next((feature for feature in self.features if feature.handles(path)), None)
            return feature or load_and_check(lambda: read_clip(path))

        def show(result: Clip | Feature) -> None:
            if isinstance(result, Feature):
                result.open_path(path)
            else:
                self._play(result, path)

        def discard(result: Clip | Feature) -> None:
            if isinstance(result, Clip):
                result.close()

        self.files.open(path.name, read, show, discard)

    def open_clip(
        self, name: str, load: Callable[[], Clip], path: Path | None = None, frozen_on: int | None = None
    ) -> None:
        """Call `load` off the GUI thread, and play its clip or show one of its frames."""
        play = functools.partial(self._play, path=path, frozen_on=frozen_on)
        self.files.open(name, lambda _: load_and_check(load), play, Clip.close)

    def current_item(self) -> Frame | None:
        """Return the frame that is shown."""
        return self.view.picture.frame if self.view.picture else None

    def open_simulator(self) -> None:
        self.open_clip("the simulated scanner", _simulated_scanner)

    def open_example_cine(self) -> None:
        self.open_clip("the example", _example_cine)

    def fill_examples(self, menu: QMenu) -> None:
        menu.addAction(make_action(self, "&Simulated Scanner", self.open_simulator))
        menu.addAction(make_action(self, "&Heart Cine (from pydicom)", self.open_example_cine))

    def fill_file_menu(self, menu: QMenu) -> None:
        self.lines.fill_menu(menu)
        self.saving.fill_menu(menu)
        self.figures.fill_menu(menu)
        menu.addSeparator()
        self.saving.add_settings_commands(menu)
        menu.addSeparator()
        self.sending.fill_menu(menu)
        menu.addAction(make_action(self, "Send Frame to O&MP Tab", self._send_frame))

    def make_menus(self) -> list[QMenu]:
        menus = [QMenu(title, self) for title in ("&View", "&Playback", "&Study", "&Live", "&Measure")]
        view, playback, study, live, measure = menus
        self.commands.fill_view_menu(view, self.details.action)
        fill_menu(view, [self.masking.show, self.masking.draw])
        self.commands.fill_playback_menu(playback)
        self.browsing.fill_menu(study)
        self.comparing.fill_menu(study)
        self.sharing.fill_menu(study)
        self.pacs.fill_menu(study)
        self.live.fill_menu(live)
        self.measuring.fill_menu(measure)
        self.keeping.fill_menu(measure)
        return menus

    def unfinished_work(self) -> list[str]:
        sentences = super().unfinished_work()
        for feature in self.features:
            sentences += feature.unfinished_work()
        return sentences

    def save_layout(self) -> None:
        super().save_layout()
        self.preferences.set("ultrasound/view", self.view.mode.value)
        shown = {name: switch.isChecked() for name, switch in self._switches().items()}
        for name, on in (shown | {"advanced": self.panel.advanced.isChecked()}).items():
            self.preferences.set(f"ultrasound/{name}", "shown" if on else "hidden")
        store_last_settings(self.preferences, self.panel.filter.settings)

    def restore_layout(self) -> None:
        self.remember_sizes("ultrasound/splitter", self)
        for mode, action in self.commands.modes.items():
            if mode.value == self.preferences.get("ultrasound/view", ""):
                action.trigger()
        for name, switch in self._switches().items():
            if self.preferences.get(f"ultrasound/{name}", "") == "hidden":
                switch.trigger()
        self.panel.advanced.setChecked(self.preferences.get("ultrasound/advanced", "") == "shown")

    def stop(self) -> None:
        self._status_timer.stop()
        super().stop()
        self.view.release_gl()

    def _switches(self) -> dict[str, QAction]:
        """Return the switches that are remembered, and that start on."""
        commands = self.commands
        return {"controls": commands.controls, "patient": commands.patient, "ruler": commands.ruler}

    def _send_frame(self) -> None:
        self.send_requested.emit("omp", self.current_item())

    def _lay_out(self) -> None:
        zoom = self.commands.zoom
        self.zoom_label.setFixedWidth(self.fontMetrics().horizontalAdvance("6400%") + 4)
        self.toolbar.add_group(self.commands.modes.values())
        self.toolbar.add_title()
        self.toolbar.add_group([self.commands.actual_size], optional=True)
        self.toolbar.add_group([zoom.zoom_out, self.zoom_label, zoom.zoom_in, zoom.fit], optional=True)

        view = self.pane.surface
        self.lay_out(self.toolbar, self.panes, view=view, panel=self.pages, left=self.browsing.panel)
        fill_column(view, self.welcome)  # Over the view, which must be visible to get its OpenGL context.
        self.welcome.hide()

    def _connect_signals(self) -> None:
        session = self.session
        view = self.view
        for failed in (view.failed, *(feature.failed for feature in self.features)):
            failed.connect(self._report, Qt.ConnectionType.QueuedConnection)
        session.failed.connect(self._report)
        session.source_replaced.connect(self.clear_messages)
        session.noticed.connect(self.banner.show_notice, Qt.ConnectionType.QueuedConnection)
        view.noticed.connect(self.banner.show_notice)
        self.opened.connect(lambda name, _: self.title.setText(name))
        session.picture_ready.connect(self.pane.show_picture)
        OriginalKeyFilter(self, view.set_original_key_held)
        view.changed.connect(self._show_zoom)
        view.clip_changed.connect(self._follow_clip)
        self.measuring.store.changed.connect(self._update_ruler)
        self.masking.draw.toggled.connect(self._uncover_hint)
        self.panel.filter.changed.connect(session.pipeline.change_settings)
        self.panel.tone.changed.connect(view.set_tone)
        for form in self.panel.forms:
            form.entered.connect(view.setFocus)
        session.picture_ready.connect(self._offer_welcome)
        self._status_timer.timeout.connect(self._refresh_status)
        self.welcome.example.clicked.connect(self.open_simulator)
        self.welcome.browse.clicked.connect(self.open_requested)

    def _play(self, clip: Clip, path: Path | None, frozen_on: int | None = None) -> None:
        self.banner.show_busy(PREPARING)
        self.view.hide_picture()
        self.playback_bar.set_clip(clip)
        self.session.open(clip, frozen_on)
        if clip.notices:
            self.banner.show_notice(" ".join(clip.notices))
        self.opened.emit(clip.name, path)

    def _follow_clip(self) -> None:
        self._update_ruler()
        if (clip := self.view.clip) is not None:
            self.title.setText(clip.name)
            if not self.files.opener.busy:
                self.banner.end_busy()

    def _update_ruler(self) -> None:
        self.pane.ruler.set_source(self.view.clip, self.measuring.hand_spacing())

    def _uncover_hint(self, drawing: bool) -> None:
        """Keep the banners off the hint that is shown while the scan region is drawn."""
        self.banner_stack.set_clearance(4 * self.fontMetrics().height() if drawing else 0)

    def _refresh_status(self) -> None:
        show_status(self.status, self.session, self.view, self.measuring.hand_spacing())
        self.pane.describe_playback(from_timer=True)
        self._offer_welcome()

    def _offer_welcome(self) -> None:
        empty = self.session.clip is None and self.session.stream is None
        self.welcome.setVisible(empty and not self.files.opener.busy)

    def _show_zoom(self) -> None:
        if self.view.picture is not None:
            self.zoom_label.setText(f"{self.view.zoom:.0%}")

    def _report(self, error: Exception) -> None:
        self.banner.show_failure(error, permanent=self.view.broken or self.session.pipeline.broken)

    def showEvent(self, event: QShowEvent) -> None:
        self.session.statistics.ignore_gap()
        self.session.resume()
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        # A hidden clip that is not served would only slow other tabs. Qt also hides the tab before `build`.
        if hasattr(self, "live") and self.live.serving.relay is None:
            self.session.suspend()
        super().hideEvent(event)
