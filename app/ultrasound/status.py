"""The captions above the image, and the tab's part of the status bar."""

import time

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel

from echolume.app.theme import set_tone
from echolume.app.ultrasound.picture_surface import PictureSurface
from echolume.app.ultrasound.session import Session
from echolume.app.widgets.layout import ElidedLabel
from echolume.app.widgets.status_bar import Field, StatusBar, duration_text
from echolume.formats.clip import Clip, describe_frame
from echolume.gl_interop.frame_renderer import DIFFERENCE_GAIN, Content
from echolume.live.player import UNTIMED_FRAME_RATE
from echolume.measure.regions import has_calibrated_trace
from echolume.speckle.settings import SpeckleSettings, matching_preset


def _describe(clip: Clip, by_hand: tuple[float, float] | None) -> str:
    parts = [describe_frame(clip.shape, clip.dtype)]
    if spacing := by_hand or clip.spacing:
        size = " × ".join(dict.fromkeys(f"{mm:.3g}" for mm in reversed(spacing)))
        parts.append(f"{size} mm/px, set by hand" if by_hand else f"{size} mm/px")
    else:
        parts.append("calibrated trace" if has_calibrated_trace(clip) else "uncalibrated")
    if len(clip) > 1 and clip.times is None:
        parts.append(f"no timing, played at {UNTIMED_FRAME_RATE:g} fps")
    return " · ".join(parts)


def make_status_bar() -> StatusBar:
    bar = StatusBar(
        device=Field("The device that filters"),
        route=Field(),
        rate=Field("Frames drawn each second", "00.0 fps"),
        filter_time=Field("Time to filter one frame", "filter 00.00 ms"),
        dropped=Field("Frames that were due and not drawn", "00 dropped"),
        rejected=Field(),
    )
    bar.fields["rejected"].hide()
    return bar


def show_status(
    bar: StatusBar, session: Session, surface: PictureSurface, by_hand: tuple[float, float] | None
) -> None:
    """Fill the status bar. `by_hand` is the spacing from a calibration by hand, if there is one."""
    stream = session.stream
    rejected = bar.fields["rejected"]
    rejected.setVisible(bool(stream and stream.rejected))
    if stream is not None:
        rejected.setText(f"{stream.rejected} rejected")
        rejected.setToolTip(f"Frames that came damaged or unusable. The last: {stream.rejection}")
    if surface.picture is None:
        return
    clip = session.clip or surface.picture.frame.clip  # The picture may still be of the clip before.
    statistics = session.statistics
    rate = statistics.frames_per_second(time.perf_counter()) if session.playing else 0
    seconds = statistics.filter_seconds()
    bar.summary.setText(
        "No frame yet"
        if session.waiting
        else _describe(clip, by_hand if clip is surface.picture.frame.clip else None)
    )
    bar.show_route(surface)
    bar.set_fields(
        device=session.pipeline.device,
        rate=f"{rate:.1f} fps" if rate else "– fps",
        filter_time="" if seconds is None or session.waiting else f"filter {duration_text(seconds)}",
        dropped=f"{statistics.dropped} dropped",
    )


class Captions(QFrame):
    """The line above the image that names what is shown. It covers no part of the picture."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("captions")
        self.left = ElidedLabel(Qt.TextElideMode.ElideRight)  # A long caption must not widen the view.
        self.state = QLabel()
        self.right = ElidedLabel(Qt.TextElideMode.ElideRight)
        self.right.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        set_tone(self.state, "frozen")
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(12, 6, 12, 4)
        for label, stretch in ((self.left, 1), (self.state, 0), (self.right, 1)):
            self._row.addWidget(label, stretch)

    def describe(self, contents: tuple[Content, ...], settings: SpeckleSettings, *, tinted: bool) -> None:
        preset = matching_preset(settings) or "custom"
        original = ["ORIGINAL"]
        filtered = ["PROCESSED", preset]
        if not isinstance(settings.mask, str):
            filtered.append("drawn mask")
        elif settings.mask == "off" and preset != "classic":
            filtered.append("no mask")
        if settings.persistence:
            filtered.append("persistence")
        if tinted:
            caption = filtered if Content.FILTERED in contents else original
            caption.append("blue tint: unfiltered")
        texts = {
            Content.ORIGINAL: " · ".join(original),
            Content.FILTERED: " · ".join(filtered),
            Content.DIFFERENCE: f"PROCESSED · what {preset} removes, ×{DIFFERENCE_GAIN}",
        }
        self.right.clear()
        for label, content in zip((self.left, self.right), contents, strict=False):
            label.setText(texts[content])
            set_tone(label, "plain" if content is Content.ORIGINAL else "processed")
        self._share_width()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._share_width()

    def _share_width(self) -> None:
        """Keep the state in the middle, unless a single caption needs the room."""
        needed = self.left.sizeHint().width() + self.state.fontMetrics().horizontalAdvance("SEEKING…")
        crowded = not self.right.text() and 2 * needed > self.width()
        self._row.setStretchFactor(self.right, 0 if crowded else 1)
        self.right.setVisible(not crowded)
