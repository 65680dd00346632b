"""Carrying a calibration by hand from the measurements to whatever else uses the clip's scale."""

from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.app.ultrasound.session import Session
from echolume.formats import Clip


def hand_spacing(session: Session, store: MeasurementStore) -> tuple[float, float] | None:
    """(row, column) in mm, if the open clip or stream has been calibrated by hand."""
    sheet = store.record.sheet if store.record else None
    if sheet is None or sheet.calibration is None or store.frame is None:
        return None
    # Until a new source's first frame is on show, the notebook is still about the one before.
    is_on_show = store.frame.clip is session.clip or (session.stream is not None and not session.waiting)
    return sheet.calibration.spacing(sheet.clip) if is_on_show else None


def with_spacing(clip: Clip, spacing: tuple[float, float] | None) -> Clip:
    """A clip to `reopen`. The session's own keeps its file's scale, for when the calibration is removed."""
    if spacing is None:
        return clip
    calibrated = clip.borrowed()
    calibrated.spacing = spacing
    return calibrated
