"""The Ultrasound tab: its parts, and how they are wired together."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QLabel, QMenu, QTabWidget, QVBoxLayout, QWidget

from echolume.app.preferences import Preferences
from echolume.app.tab import Tab
from echolume.app.theme import styled
from echolume.app.ultrasound.actions import GESTURES, Commands
from echolume.app.ultrasound.captions import Captions
from echolume.app.ultrasound.clips import example_cine, ready_to_play, simulated_scanner
from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.hand_scale import hand_spacing, with_spacing
from echolume.app.ultrasound.image_view import ImageView
from echolume.app.ultrasound.keeping_up import KeepingUp
from echolume.app.ultrasound.last_settings import recall_settings, remember_settings
from echolume.app.ultrasound.live.feature import Live
from echolume.app.ultrasound.masking import Masking
from echolume.app.ultrasound.measure.feature import Measuring
from echolume.app.ultrasound.preparation import PREPARING, Preparation
from echolume.app.ultrasound.save.feature import Saving
from echolume.app.ultrasound.session import Session
from echolume.app.ultrasound.side_panel import SidePanel
from echolume.app.ultrasound.status import Status
from echolume.app.ultrasound.transport import Transport
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.banner import Banner
from echolume.app.widgets.opener import Opener
from echolume.app.widgets.original_key import PeekKey
from echolume.app.widgets.toolbar import ToolStrip
from echolume.app.widgets.welcome import Welcome
from echolume.formats import Clip, read_clip
from echolume.live.frame import Picture

_STATUS_INTERVAL_MS = 250
_WELCOME = (
    "Take the speckle out of ultrasound",
    "DICOM, video, pictures or PLUS sequences. A file can be dropped here. For a scanner, see the Live menu.",
    "Try the Simulated Scanner",
    "Open a Clip…",
)


class UltrasoundTab(Tab):
    clip_sent = Signal(object)  # For the Volume tab.

    gestures = GESTURES
    file_filters = (
        "DICOM (*.dcm *.dicom)",
        "Video (*.mp4 *.mov *.avi *.mkv *.webm *.wmv *.mpg)",
        "Pictures (*.png *.jpg *.jpeg *.bmp *.tif *.tiff)",
        "Arrays and sequences (*.npy *.npz *.mha *.mhd *.nrrd *.nhdr *.nii *.nii.gz)",
    )

    def __init__(self, backend: str, preferences: Preferences) -> None:
        super().__init__()
        settings = recall_settings(preferences)
        self.session = Session(self, settings, backend)
        self.view = ImageView()
        self.panel = SidePanel(settings)
        self.pages = QTabWidget(documentMode=True)
        self.pages.addTab(self.panel, "Filter")
        self.commands = Commands(self, self.session, self.view, self.pages)
        self.transport = Transport(self.commands)
        self.captions, self.banner = Captions(), Banner()
        self.status: Status = Status()
        self.toolbar, self.welcome = ToolStrip(), Welcome(*_WELCOME)
        self.title, self.zoom_label = self.toolbar.title, styled(QLabel(), "quiet")
        self._opener = Opener(self, Clip.close)
        self._status_timer = QTimer(self, interval=_STATUS_INTERVAL_MS)
        parts = (self.session, self.view, self.banner, self.pages, self.transport.buttons, self.panel.filter)
        workspace = Workspace(self, *parts, self.captions, preferences, backend)
        self.masking, self.measuring = Masking(workspace), Measuring(workspace)
        self.saving = Saving(workspace, self._hand_spacing)
        self.live = Live(workspace)  # Last, so that nothing covers its marks.
        self.preparation = Preparation(workspace)
        self.keeping_up = KeepingUp(workspace)
        self.panel.add_mask_actions(self.masking.show, self.masking.draw)
        self.features = (
            self.masking,
            self.measuring,
            self.saving,
            self.live,
            self.preparation,
            self.keeping_up,
        )
        self._lay_out()
        self._wire()
        self._status_timer.start()

    def open_path(self, path: Path) -> None:
        self.open_clip(path.name, lambda: read_clip(path), path)

    def open_simulator(self) -> None:
        self.open_clip("the simulated scanner", simulated_scanner, None)

    def open_example_cine(self) -> None:
        self.open_clip("the example", example_cine, None)

    def fill_examples(self, menu: QMenu) -> None:
        menu.addAction(make_action(self, "&Simulated Scanner", self.open_simulator))
        menu.addAction(make_action(self, "&Heart Cine (from pydicom)", self.open_example_cine))

    def fill_file_menu(self, menu: QMenu) -> None:
        self.saving.fill_menu(menu)
        menu.addSeparator()
        menu.addAction(make_action(self, "Send to Vol&ume Tab", self._send_clip))
        menu.addAction(make_action(self, "Send Frame to O&MP Tab", self.frame_wanted.emit))

    def make_menus(self) -> list[QMenu]:
        menus = [QMenu(title, self) for title in ("&View", "&Playback", "&Live", "&Measure")]
        view, playback, live, measure = menus
        self.commands.fill_menus(view, playback)
        view.addSeparator()
        self.masking.fill_menu(view)
        self.live.fill_menu(live)
        self.measuring.fill_menu(measure)
        return menus

    def unfinished_work(self) -> str:
        return " ".join(filter(None, (feature.unfinished_work() for feature in self.features)))

    def save_layout(self, preferences: Preferences) -> None:
        preferences.set("ultrasound/splitter", self.saveState())
        preferences.set("ultrasound/view", self.view.mode.value)
        preferences.set("ultrasound/controls", "shown" if self.commands.controls.isChecked() else "hidden")
        preferences.set("ultrasound/advanced", "shown" if self.panel.advanced.isChecked() else "hidden")
        remember_settings(preferences, self.panel.filter.settings)

    def restore_layout(self, preferences: Preferences) -> None:
        preferences.restore_splitter("ultrasound/splitter", self)
        for mode, action in self.commands.modes.items():
            if mode.value == preferences.get("ultrasound/view", ""):
                action.trigger()
        if preferences.get("ultrasound/controls", "") == "hidden":
            self.commands.controls.trigger()
        self.panel.advanced.setChecked(preferences.get("ultrasound/advanced", "") == "shown")

    def stop(self) -> None:
        self._status_timer.stop()
        self._opener.cancel()
        for feature in self.features:
            feature.stop()
        self.session.stop()
        self.view.release_gl()

    def join(self) -> None:
        for feature in self.features:
            feature.join()
        self.session.join()
        self._opener.join()

    def _hand_spacing(self) -> tuple[float, float] | None:
        return hand_spacing(self.session, self.measuring.store)

    def _send_clip(self) -> None:
        clip = self.session.clip_to_save()
        if clip is None or len(clip) < 2:
            self.banner.show_error("A volume needs a clip of two frames or more.")
            return
        self.clip_sent.emit(with_spacing(clip, self._hand_spacing()))

    def _lay_out(self) -> None:
        toolbar, zoom = self.toolbar, self.commands.zoom
        self.zoom_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.zoom_label.setFixedWidth(self.fontMetrics().horizontalAdvance("6400%") + 4)
        toolbar.add_group(self.commands.modes.values())
        toolbar.add_title()
        toolbar.add_group([self.commands.actual_size], spare=True)
        toolbar.add_group([zoom.zoom_out, self.zoom_label, zoom.zoom_in, zoom.fit], spare=True)

        stage = QWidget()
        layout = QVBoxLayout(stage)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        view = self.view.for_layout()
        banners = (self.banner, self.saving.banner, self.preparation.banner, self.keeping_up.banner)
        for part in (toolbar, *banners, self.captions, view, self.transport):
            layout.addWidget(part, int(part is view))
        cover = QVBoxLayout(view)  # Over the view, which must be on show to get its OpenGL context.
        cover.setContentsMargins(0, 0, 0, 0)
        cover.addWidget(self.welcome)
        self.welcome.hide()
        self.setFocusProxy(view)
        self.addWidget(stage)
        self.addWidget(self.pages)
        self.setStretchFactor(0, 1)

    def _wire(self) -> None:
        session, view, scrubber = self.session, self.view, self.transport.scrubber
        for source in (self._opener, session, view, *self.features):
            source.failed.connect(self._report, Qt.ConnectionType.QueuedConnection)
        for teller in (session, view):
            teller.noticed.connect(self.banner.show_notice)
        session.picture_ready.connect(self._show)
        session.state_changed.connect(self._show_playback)
        view.frameSwapped.connect(session.pipeline.wake, Qt.ConnectionType.SingleShotConnection)
        view.drawn.connect(session.note_drawn)
        PeekKey(self, view.set_peeking)
        view.changed.connect(self._describe_view)
        view.interop_failed.connect(session.pipeline.deliver_on_host)
        self.panel.filter.changed.connect(session.pipeline.change_settings)
        self.panel.tone.changed.connect(view.set_tone)
        for form in self.panel.forms:
            form.entered.connect(view.setFocus)
        scrubber.valueChanged.connect(session.seek)
        scrubber.sliderPressed.connect(lambda: session.seek(scrubber.value()))
        self.transport.speed.currentIndexChanged.connect(
            lambda: session.set_speed(self.transport.speed.currentData())
        )
        self._status_timer.timeout.connect(lambda: self.status.refresh(session, view, self._hand_spacing()))
        self._status_timer.timeout.connect(lambda: self._describe_playback(slow=True))
        for signal in (self._status_timer.timeout, session.picture_ready):
            signal.connect(self._offer_welcome)
        self.welcome.example.clicked.connect(self.open_simulator)
        self.welcome.browse.clicked.connect(self.file_wanted)

    def open_clip(self, name: str, load: Callable[[], Clip], path: Path | None) -> None:
        self.banner.show_busy(f"Opening {name}…", self._opener.cancel)
        self._opener.open(lambda _: ready_to_play(load), lambda clip: self._play(clip, path))

    def _play(self, clip: Clip, path: Path | None) -> None:
        self.banner.show_busy(PREPARING)
        self.view.withhold_picture()
        self.title.setText(clip.name)
        self.transport.set_clip(clip)
        self.session.open(clip)
        if clip.notices:
            self.banner.show_notice(" ".join(clip.notices))
        self.opened.emit(clip.name, path)

    def _show(self, picture: Picture) -> None:
        earlier, clip = self.view.picture, picture.frame.clip
        self.view.show_picture(picture)
        self.transport.set_position(picture.frame, self.session.index)
        self._describe_playback()
        if earlier is None or earlier.frame.clip is not clip:
            self.title.setText(clip.name)
            self._describe_view()
            if not self._opener.busy:
                self.banner.end_busy()
        elif earlier.settings != picture.settings or len(earlier.layers) != len(picture.layers):
            self._describe_view()

    def _offer_welcome(self) -> None:
        empty = self.session.clip is None and self.session.stream is None
        self.welcome.setVisible(empty and not self._opener.busy)

    def _describe_view(self) -> None:
        if (picture := self.view.picture) is not None:
            self.captions.describe(self.view.contents, picture.settings, tinted=len(picture.layers) > 2)
            self.zoom_label.setText(f"{self.view.zoom:.0%}")

    def _show_playback(self) -> None:
        self.commands.show_playback(playing=self.session.playing, possible=self.session.has_motion)
        self._describe_playback()

    def _describe_playback(self, *, slow: bool = False) -> None:
        """Seeking is announced only by the timer, so that a quick step does not make the caption flicker."""
        session = self.session
        if session.playing or not session.has_motion:
            self.captions.state.setText("")  # Unlike clear(), this lays nothing out if it is empty already.
        elif slow or not session.seeking:
            self.captions.state.setText("SEEKING…" if session.seeking else "FROZEN")

    def _report(self, error: Exception) -> None:
        self.banner.show_failure(error, lasting=self.view.broken or self.session.pipeline.broken)

    def showEvent(self, event: QShowEvent) -> None:
        self.session.statistics.overlook_gap()
        self.session.wake()
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        if self.live.serving.relay is None:  # Unseen and unserved, a clip would only slow the other tabs.
            self.session.rest()
        super().hideEvent(event)
