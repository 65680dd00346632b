"""Seeing and redrawing the tissue mask."""

from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.outline_layer import OutlineLayer, Point
from echolume.app.widgets.actions import make_action
from echolume.live.frame import Picture
from echolume.tissue.user_masks import Outline


def _subject(picture: Picture) -> tuple[object, ...]:
    """Corners fit for as long as this stays. Freezing a stream does not change it."""
    return picture.frame.clip.name, picture.frame.pixels.shape[:2]


class Masking(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        tab = workspace.tab
        self.show = make_action(
            tab, "Show Tissue &Mask", self._refresh, "M", tip="Tint what is left as it is"
        )
        self.draw = make_action(
            tab, "D&raw Scan Region", self._toggle_drawing, "Shift+M", tip="Outline the scan yourself"
        )
        for action, brief in ((self.show, "Show"), (self.draw, "Draw")):
            action.setCheckable(True)
            action.setIconText(brief)
        self._layer = OutlineLayer()
        self._layer.finished.connect(self._take_outline)
        self._included = False
        self._drawing_on: tuple[object, ...] = ()
        workspace.view.add_layer(self._layer)
        workspace.session.picture_ready.connect(self._suit_frame)
        workspace.session.source_changed.connect(self._follow_source)
        workspace.filter.changed.connect(self._refresh)
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        menu.addActions([self.show, self.draw])

    def _suit_frame(self, picture: Picture) -> None:
        """A mask that was made for frames of another size gives way to the automatic one."""
        if self._layer.drawing and _subject(picture) != self._drawing_on:
            self._layer.give_way()
        settings = self.workspace.filter.settings
        if not settings.suits(picture.frame.pixels.shape) and not self.workspace.session.waiting:
            self.workspace.filter.change(mask="auto")
            self.workspace.tab.banner.show_notice(
                "The drawn mask was for another frame size, so it is automatic again."
            )

    def _follow_source(self) -> None:
        if self.workspace.session.waiting:
            self._layer.give_way()

    def _toggle_drawing(self) -> None:
        view = self.workspace.view
        # Until a stream's first frame comes, a blank one is on show.
        if not self.draw.isChecked() or view.picture is None or self.workspace.session.waiting:
            self._take_outline(None)
            return
        self._drawing_on = _subject(view.picture)
        self._layer.begin()
        view.claim_input(self._layer)

    def _take_outline(self, points: tuple[Point, ...] | None) -> None:
        self.draw.setChecked(False)
        picture = self.workspace.view.picture
        if points and picture:
            self.show.setChecked(True)
            self.workspace.filter.change(mask=Outline(points, picture.frame.pixels.shape[:2]))
        self._refresh()

    def _refresh(self) -> None:
        workspace = self.workspace
        mask, shown = workspace.filter.settings.mask, self.show.isChecked()
        self.show.setEnabled(mask != "off")
        if not self.draw.isChecked():
            self._layer.show_points(mask.points if shown and isinstance(mask, Outline) else ())
        if shown != self._included:
            self._included = shown
            workspace.session.pipeline.include_mask(shown)
