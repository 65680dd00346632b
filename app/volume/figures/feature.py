"""Saving the views as a picture or a turning movie."""

import dataclasses
import functools

from PySide6.QtGui import QOffscreenSurface
from PySide6.QtWidgets import QMenu

from echolume.app.volume.feature import Feature, Workspace
from echolume.app.volume.figures.canvas import Canvas, paint_canvas, paint_canvas_in_steps
from echolume.app.volume.figures.dialog import ViewDialog
from echolume.app.volume.figures.form import ViewForm
from echolume.app.volume.figures.options import ViewOptions
from echolume.app.volume.figures.scene import Scene
from echolume.app.volume.figures.writing import Figure, preview, write_figure
from echolume.app.volume.saving import file_stem
from echolume.app.volume.segments.model import SegmentModel
from echolume.app.volume.surfaces.link import segment_appearance
from echolume.app.widgets.actions import make_action
from echolume.app.widgets.options import options_from_text, options_to_text
from echolume.app.widgets.screenshot import SUFFIXES
from echolume.errors import InputError

_KEY = "volume/figure"


class Figures(Feature):
    def __init__(self, workspace: Workspace, segments: SegmentModel) -> None:
        super().__init__(workspace)
        self._segments = segments
        self.saver = self.tab.add_saver()  # A movie must not delay other saves.
        self.previews = self.tab.threads.runner("figure", workspace.backend)
        # One for each thread that draws.
        self._preview_surface = QOffscreenSurface(None, self)
        self._saving_surface = QOffscreenSurface(None, self)
        self._action = make_action(self.tab, "Save &View…", self._show_dialog, "Ctrl+Shift+S")
        self._action.setEnabled(False)

    def fill_menu(self, menu: QMenu) -> None:
        menu.addAction(self._action)

    def show_volume(self, same_grid: bool) -> None:
        self._action.setEnabled(True)

    def leave_volume(self) -> None:
        for dialog in self.tab.findChildren(ViewDialog):
            dialog.close()

    def _show_dialog(self) -> None:
        self.session.hold()  # So that the views keep showing what is saved.
        has_3d = not self.workspace.view.broken
        if has_3d:
            self._preview_surface.create()
            self._saving_surface.create()
        form = ViewForm(self._last_options(), [plane.name for plane in self.slices.planes], has_3d=has_3d)
        scene = self._scene()

        def request_preview(options: ViewOptions) -> None:
            figure = Figure(options, paint_canvas(self.workspace.grid, options, preview=True), scene)
            self.previews.request(lambda task, _: preview(figure, self._preview_surface, task), at_once=True)

        dialog = ViewDialog(self.tab, form, self.previews, request_preview)
        dialog.accepted.connect(lambda: self._paint(form.options))
        dialog.open()

    def _scene(self) -> Scene:
        view = self.workspace.view
        state = view.render_state()
        volume = self.session.volume
        snapshot = self.session.snapshot
        assert state and view.summary and volume and snapshot
        segments = segment_appearance(self._segments)
        return Scene(
            state=dataclasses.replace(state, segments=segments),
            summary=view.summary,
            volume=volume,
            snapshot=snapshot,
            max_side=view.max_side,
            comparison=view.comparison,
            split=view.split,
            marks=view.marks(),
            segmentation=self._segments.snapshot() if segments else None,
            hidden=self._segments.hidden,
        )

    def _last_options(self) -> ViewOptions:
        if text := self.tab.preferences.get(_KEY, ""):
            try:
                return options_from_text(ViewOptions, text)
            except InputError:
                self.tab.preferences.report_damage(_KEY)
        return ViewOptions()

    def _paint(self, options: ViewOptions) -> None:
        self.tab.preferences.set(_KEY, options_to_text(options))
        paint_canvas_in_steps(self.workspace.grid, options, functools.partial(self._ask_where, options))

    def _ask_where(self, options: ViewOptions, canvas: Canvas) -> None:
        # A new scene, of the same moment as the slices: a surface may have grown since the preview.
        figure = Figure(options, canvas, self._scene())
        header = figure.scene.summary.header
        suffixes = SUFFIXES[options.format]
        self.saver.save(
            "Save the movie" if options.is_movie else "Save the view",
            f"{file_stem(header)}_view{suffixes[0]}",
            functools.partial(write_figure, figure, self._saving_surface),
            inputs=header.files,
            kind=options.format.upper(),
            suffixes=suffixes,
        )
