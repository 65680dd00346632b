"""The captions above the image, and the tab's part of the status bar."""

import time

from echolume.app.ultrasound.picture_surface import PictureSurface
from echolume.app.ultrasound.session import Session
from echolume.app.widgets.status_bar import Field, StatusBar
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
    statistics = session.statistics
    rate = statistics.frames_per_second(time.perf_counter()) if session.playing else 0
    seconds = statistics.filter_seconds()
    bar.summary.setText("No frame yet" if session.waiting else _describe(surface.picture.frame.clip, by_hand))
    bar.show_route(surface)
    bar.set_fields(
        device=session.pipeline.device,
        rate=f"{rate:.1f} fps" if rate else "– fps",
        filter_time="" if seconds is None or session.waiting else f"filter {seconds * 1000:.2f} ms",
        dropped=f"{statistics.dropped} dropped",
    )
