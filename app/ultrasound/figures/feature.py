"""The command that makes a figure or a movie."""

from pathlib import Path

from PySide6.QtWidgets import QMenu

from echolume.app.threads import Task
from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.figures.dialog import FigureDialog
from echolume.app.ultrasound.figures.options import FigureOptions
from echolume.app.ultrasound.figures.source import Source
from echolume.app.ultrasound.figures.writing import write_figure
from echolume.app.ultrasound.measure.feature import Measuring
from echolume.app.ultrasound.side_panel import SidePanel
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.screenshot import SUFFIXES
from echolume.batch.export import Saved
from echolume.errors import InputError
from echolume.formats import Clip
from echolume.measure import Worksheet

_KEY = "figure/options"


class Figures(Feature):
    def __init__(self, workspace: Workspace, measuring: Measuring) -> None:
        super().__init__(workspace)
        self._store = measuring.store
        self.saver = self.tab.add_saver()
        self.previews = self.tab.threads.runner("figure", workspace.backend)

    def fill_menu(self, menu: QMenu) -> None:
        menu.addAction(make_action(self.tab, "Fi&gure or Movie…", self._show_dialog, "Ctrl+Shift+F"))

    def stop(self) -> None:
        for dialog in self.tab.findChildren(FigureDialog):
            dialog.close()

    def _show_dialog(self) -> None:
        session = self.session
        clip = session.clip_to_save()
        if clip is None:
            self.failed.emit(InputError("There is nothing to make a figure of. Open a file first."))
            return
        if session.playing and clip is session.clip:  # So that the view stays on the figure's frame.
            session.toggle_freeze()
        source = self._source(clip)
        dialog = FigureDialog(
            self.tab, self.previews, source, session.index % len(clip), self._last_options()
        )
        dialog.accepted.connect(lambda: self._ask_where(dialog))
        dialog.open()

    def _source(self, clip: Clip) -> Source:
        panel = self.workspace.pages.findChild(SidePanel)
        assert panel is not None
        store = self._store
        source = Source(clip, self.filter.settings, panel.tone.settings, Worksheet(clip))
        # Until a new source's first frame is shown, the store still holds the previous source's record.
        if store.record and store.frame and store.frame.clip is self.session.clip:
            source.worksheet, source.selected = store.record.state
        return source

    def _last_options(self) -> FigureOptions:
        if text := self.tab.preferences.get(_KEY, ""):
            try:
                return FigureOptions.from_text(text)
            except InputError:
                self.tab.preferences.report_damage(_KEY)
        return FigureOptions()

    def _ask_where(self, dialog: FigureDialog) -> None:
        request = dialog.request
        options = request.options
        self.tab.preferences.set(_KEY, options.to_text())

        def write(target: Path, task: Task) -> Saved:
            return write_figure(request, target, self.workspace.backend, task.progress)

        self.saver.save(
            "Save the movie" if options.is_movie else "Save the figure",
            dialog.offered_name(),
            write,
            inputs=request.source.clip.files,
            kind=options.format.upper(),
            suffixes=SUFFIXES[options.format],
        )
