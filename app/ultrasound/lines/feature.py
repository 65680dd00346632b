"""Opening raw lines, and the controls that turn them into a picture."""

import dataclasses
import json
import weakref
from pathlib import Path

from PySide6.QtWidgets import QMenu

from echolume.app.files import ALL_FILES
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.lines.dialog import GeometryDialog
from echolume.app.ultrasound.lines.opening import Fields, Opened, Reading, Request, open_lines
from echolume.app.ultrasound.lines.page import BmodePage
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.settings_form import SettingsModel
from echolume.formats.lines.geometry import Geometry
from echolume.formats.lines.raw_lines import RawLines
from echolume.formats.lines.recognition import holds_lines
from echolume.scanlines.clip import BmodeClip
from echolume.scanlines.settings import BmodeSettings

_KEY = "ultrasound/geometry"
_FILTER = "Raw lines (*.mha *.mhd *.nrrd *.nhdr *.raw *.tar *.mat *.npy *.npz)"


class Lines(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.model = SettingsModel(self, BmodeSettings())  # Its pixel size stays None: each file has its own.
        self.page: BmodePage | None = None  # It is made when raw lines are first shown.
        self._readings: weakref.WeakKeyDictionary[RawLines, Reading] = weakref.WeakKeyDictionary()
        tip = "Change the scan’s shape and size, the pixel size, or the PLUS configuration"
        self.geometry = make_action(self.tab, "Scan Geometr&y…", self._ask_again, tip=tip)
        self.geometry.setIconText("Geometry…")
        self.geometry.setEnabled(False)
        self.model.changed.connect(self._adjust)
        self.session.source_changed.connect(self._follow_source)

    @property
    def clip(self) -> BmodeClip | None:
        return self.session.clip if isinstance(self.session.clip, BmodeClip) else None

    def fill_menu(self, menu: QMenu) -> None:
        menu.addAction(make_action(self.tab, "Open Ra&w Lines…", self._choose_file))
        menu.addAction(self.geometry)
        menu.addSeparator()

    def handles(self, path: Path) -> bool:
        return holds_lines(path)

    def open_path(self, path: Path) -> None:
        self._open(Request(path))

    def stop(self) -> None:
        for dialog in self.tab.findChildren(GeometryDialog):
            dialog.close()

    def _choose_file(self) -> None:
        """Open a file as lines even if it could be a picture, as an array of envelopes can."""
        self.tab.files.choose_input("Open raw lines", self.open_path, (_FILTER, ALL_FILES))

    def _open(self, request: Request) -> None:
        settings = self.model.settings
        backend = self.workspace.backend
        self.tab.files.open(request.path.name, lambda _: open_lines(request, settings, backend), self._show)

    def _show(self, opened: Opened) -> None:
        reading, clip = opened
        if clip is None:
            self._ask(reading)
            return
        if reading.request.geometry:
            entry = {"scan": clip.converter.lines.geometry.shape_of_scan, **reading.request.geometry}
            self.tab.preferences.set(_KEY, json.dumps(entry))
        self._readings[clip.converter.lines] = reading
        shown = self.clip
        stays_frozen = shown and shown.files[0] == clip.files[0] and reading.request.asked
        stays_frozen = stays_frozen and not self.session.playing and self.session.index < len(clip)
        self.workspace.play(clip, reading.request.path, self.session.index if stays_frozen else None)

    def _ask_again(self) -> None:
        if self.clip:
            self._ask(self._readings[self.clip.converter.lines])

    def _ask(self, reading: Reading) -> None:
        self.stop()
        dialog = GeometryDialog(self.tab, self.tab.files, reading, self._last_entry())
        dialog.answered.connect(self._open)
        dialog.open()

    def _last_entry(self) -> Fields:
        try:
            return Geometry().updated(**json.loads(self.tab.preferences.get(_KEY, "{}"))).known()
        except (AttributeError, TypeError, ValueError):
            self.tab.preferences.report_damage(_KEY)
            return {}

    def _follow_source(self) -> None:
        pages = self.workspace.pages
        clip = self.clip
        self.geometry.setEnabled(clip is not None)
        if clip is None:
            if self.page is not None and (index := pages.indexOf(self.page)) >= 0:
                if pages.currentIndex() == index:
                    pages.setCurrentIndex(0)
                pages.removeTab(index)
            return
        if self.page is None:
            self.page = BmodePage(self.model, self.geometry)
            self.page.entered.connect(self.view.setFocus)
        if pages.indexOf(self.page) < 0:
            pages.setCurrentIndex(pages.addTab(self.page, "B-mode"))
        self.model.set_settings(dataclasses.replace(clip.settings, pixel_size=None))
        self.page.describe(clip.converter)

    def _adjust(self, settings: BmodeSettings) -> None:
        clip = self.clip
        if clip and self.page:
            clip.adjust(settings.changed(pixel_size=clip.settings.pixel_size))
            self.page.describe(clip.converter)
            self.session.pipeline.refresh()
