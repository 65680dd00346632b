"""Showing two clips at the same millimetres per screen pixel."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from echolume.app.ultrasound.image_view import ImageView
from echolume.app.widgets.actions import make_switch
from echolume.formats.frame_scale import Spacing

HandSpacing = Callable[[], Spacing | None]


class SameScale(QObject):
    """While it is on, zooming either view zooms the other. Fitted views get a scale that fits both."""

    problem_changed = Signal(str)  # Why the scales differ although the switch is on, or "".

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self.switch = make_switch(owner, "Sa&me Scale", lambda _: self.match())
        self.switch.setToolTip("Show both clips at the same millimetres per screen pixel")
        self._views: dict[ImageView, HandSpacing] = {}
        self._matching = False

    def add(self, view: ImageView, by_hand: HandSpacing) -> None:
        self._views[view] = by_hand
        view.changed.connect(lambda: self.match(view))

    def remove(self, view: ImageView) -> None:
        del self._views[view]
        self.match()

    def match(self, leader: ImageView | None = None) -> None:
        """Give the other view the scale of `leader`, which by default is the one that was added first."""
        if self._matching:
            return
        views = sorted(self._views, key=lambda view: view is not leader)
        clips = {view: view.clip for view in views if view.clip}
        if len(clips) < len(views):
            return
        spacings = {view: self._views[view]() or clip.spacing for view, clip in clips.items()}
        lacking = " and ".join(sorted(clips[view].name for view in views if not spacings[view]))
        wanted = self.switch.isChecked() and len(views) > 1
        self.problem_changed.emit(f"Scales differ: none is known for {lacking}" if wanted and lacking else "")
        self._matching = True
        try:
            if wanted and not lacking:
                _impose({view: min(spacing) for view, spacing in spacings.items() if spacing})
            else:
                _release(views)
        finally:
            self._matching = False


def _impose(sides: dict[ImageView, float]) -> None:
    """`sides` are the millimetres along a pixel's shorter side, which a zoom counts. The first view leads."""
    leader = next(iter(sides))
    fitted = leader.viewport.fitted
    if fitted:
        millimetres = max(side / view.fitting_zoom for view, side in sides.items())
    else:
        millimetres = sides[leader] / leader.zoom
    for view, side in sides.items():
        before = view.frame_boxes()
        view.viewport.impose_zoom(side / millimetres, fitted=fitted)
        if view.frame_boxes() != before:
            view.refresh()


def _release(views: list[ImageView]) -> None:
    for view in views:
        if view.viewport.fitted_zoom is not None:
            view.viewport.fitted_zoom = None
            view.refresh()
