"""Showing the tissue mask, and drawing the scan region by hand."""

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.outline_layer import OutlineLayer, Point
from echolume.app.widgets.actions import make_action
from echolume.live.frame import Picture
from echolume.tissue.user_masks import Outline

_SHOW_TIP = "Tint what is left as it is"
_DRAW_TIP = "Outline the scan yourself"


def _frame_key(picture: Picture) -> tuple[object, ...]:
    """Return what a drawn outline is valid for. Freezing a stream does not change it."""
    return picture.frame.clip.name, picture.frame.pixels.shape[:2]


class Masking(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.show = make_action(self.tab, "Show Tissue &Mask", self._refresh, "M", tip=_SHOW_TIP)
        self.draw = make_action(self.tab, "D&raw Scan Region", self._toggle_drawing, "Shift+M", tip=_DRAW_TIP)
        for action, label in ((self.show, "Show"), (self.draw, "Draw")):
            action.setCheckable(True)
            action.setIconText(label)
        self._layer = OutlineLayer()
        self._layer.finished.connect(self._take_outline)
        self._included = False
        self._drawing_on: tuple[object, ...] = ()
        self.view.add_layer(self._layer)
        self.session.picture_ready.connect(self._check_frame)
        self.session.source_changed.connect(self._follow_source)
        self.filter.changed.connect(self._refresh)
        self._refresh()

    def _check_frame(self, picture: Picture) -> None:
        """Cancel drawing if the source has changed, and drop a mask that was made for another size."""
        if self._layer.drawing and _frame_key(picture) != self._drawing_on:
            self._layer.give_way()
        if not self.filter.settings.suits(picture.frame.pixels.shape) and not self.session.waiting:
            self.filter.change(mask="auto")
            notice = "The drawn mask was for another frame size, so it is automatic again."
            self.tab.banner.show_notice(notice)

    def _follow_source(self) -> None:
        if self.session.waiting:
            self._layer.give_way()

    def _toggle_drawing(self) -> None:
        # Until a stream's first frame arrives, a blank one is shown.
        if not self.draw.isChecked() or self.view.picture is None or self.session.waiting:
            self._take_outline(None)
            return
        self._drawing_on = _frame_key(self.view.picture)
        self._layer.show_points((), drawing=True)
        self.view.claim_input(self._layer)

    def _take_outline(self, points: tuple[Point, ...] | None) -> None:
        self.draw.setChecked(False)
        picture = self.view.picture
        if points and picture:
            self.show.setChecked(True)
            self.filter.change(mask=Outline(points, picture.frame.pixels.shape[:2]))
        self._refresh()

    def _refresh(self) -> None:
        mask, shown = self.filter.settings.mask, self.show.isChecked()
        self.show.setEnabled(mask != "off")
        if not self.draw.isChecked():
            self._layer.show_points(mask.points if shown and isinstance(mask, Outline) else ())
        if shown != self._included:
            self._included = shown
            self.session.pipeline.include_mask(shown)
