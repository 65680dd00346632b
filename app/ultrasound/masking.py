"""Seeing and redrawing the tissue mask."""

from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.outline_layer import OutlineLayer, Point
from echolume.app.widgets.actions import make_action
from echolume.live.frame import Picture
from echolume.tissue.marks import Outline


class Masking(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        tab = workspace.tab
        self.show = make_action(
            tab, "Show &Tissue Mask", self._refresh, "M", tip="Tint what is left as it is"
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
        workspace.view.add_layer(self._layer)
        workspace.session.picture_ready.connect(self._suit_frame)
        workspace.filter.changed.connect(self._refresh)
        self._refresh()

    def fill_menu(self, menu: QMenu) -> None:
        menu.addActions([self.show, self.draw])

    def _suit_frame(self, picture: Picture) -> None:
        """A mask that was made for frames of another size gives way to the automatic one."""
        settings = self.workspace.filter.settings
        if not settings.suits(picture.frame.pixels.shape) and not self.workspace.session.waiting:
            self.workspace.filter.change(mask="auto")
            self.workspace.banner.show_notice(
                "The drawn mask was for another frame size, so it is automatic again."
            )

    def _toggle_drawing(self) -> None:
        if not self.draw.isChecked() or self.workspace.view.picture is None:
            self._take_outline(None)
            return
        self._layer.begin()
        self.workspace.view.raise_layer(self._layer)
        self.workspace.view.setFocus()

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
