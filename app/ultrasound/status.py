"""The Ultrasound tab's part of the status bar."""

import functools
import time

from PySide6.QtWidgets import QHBoxLayout, QWidget

from echolume.app.ultrasound.picture_surface import PictureSurface
from echolume.app.ultrasound.session import Session
from echolume.app.widgets.layout import ElidedLabel
from echolume.app.widgets.status_bar import add_field, describe_route
from echolume.formats.clip import Clip, describe_frame
from echolume.live.timeline import UNTIMED_FRAME_RATE


def _describe(clip: Clip, by_hand: tuple[float, float] | None) -> str:
    parts = [describe_frame(clip.shape, clip.dtype)]
    if spacing := by_hand or clip.spacing:
        size = " × ".join(dict.fromkeys(f"{mm:.3g}" for mm in reversed(spacing)))
        parts.append(f"{size} mm/px, set by hand" if by_hand else f"{size} mm/px")
    else:
        parts.append("uncalibrated")
    if len(clip) > 1 and clip.times is None:
        parts.append(f"no timing, played at {UNTIMED_FRAME_RATE:g} fps")
    return " · ".join(parts)


class Status(QWidget):
    def __init__(self) -> None:
        super().__init__()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        self.clip = ElidedLabel()
        layout.addWidget(self.clip, 1)

        field = functools.partial(add_field, layout)
        self.device = field("The device that filters")
        self.route = field("")
        self.rate = field("Frames drawn each second", "00.0 fps")
        self.filter_time = field("Time to filter one frame", "filter 00.00 ms")
        self.dropped = field("Frames that were due and not drawn", "00 dropped")
        self.rejected = field("")
        self.rejected.hide()

    def refresh(self, session: Session, surface: PictureSurface, by_hand: tuple[float, float] | None) -> None:
        """`by_hand` is the spacing from a calibration by hand, if there is one."""
        stream = session.stream
        self.rejected.setVisible(bool(stream and stream.rejected))
        if stream is not None:
            self.rejected.setText(f"{stream.rejected} rejected")
            self.rejected.setToolTip(f"Frames that came damaged or unusable. The last: {stream.rejection}")
        if surface.picture is None:
            return
        statistics = session.statistics
        self.clip.setText(
            "No frame yet" if session.waiting else _describe(surface.picture.frame.clip, by_hand)
        )
        self.device.setText(session.pipeline.device)
        describe_route(self.route, surface)
        rate = statistics.frames_per_second(time.perf_counter()) if session.playing else 0
        self.rate.setText(f"{rate:.1f} fps" if rate else "– fps")
        seconds = statistics.filter_seconds()
        self.filter_time.setText(
            "" if seconds is None or session.waiting else f"filter {seconds * 1000:.2f} ms"
        )
        self.dropped.setText(f"{statistics.dropped} dropped")
