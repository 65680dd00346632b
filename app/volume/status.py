"""The Volume tab's part of the status bar."""

from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.session import Session
from echolume.app.volume.slices.marks import length_unit
from echolume.app.widgets.status_bar import Field, StatusBar
from echolume.formats.volume import VolumeHeader


def _describe(header: VolumeHeader) -> str:
    parts = [f"{' × '.join(map(str, header.shape[::-1]))} {header.dtype}"]
    if header.calibrated:
        size, unit = length_unit(min(header.spacing) * 50)
        parts.append(f"{' × '.join(f'{mm / size:.3g}' for mm in header.spacing[::-1])} {unit}")
    else:
        parts.append("uncalibrated")
    return " · ".join(parts + ["orientation unknown"] * (not header.oriented))


def make_status_bar() -> StatusBar:
    return StatusBar(
        device=Field("The device that smooths"),
        route=Field(),
        step_time=Field("Time to compute one step", "000.0 ms a step"),
    )


def show_status(bar: StatusBar, session: Session, view: RaycastView) -> None:
    if session.volume is None or session.flow_thread is None:
        return
    bar.summary.setText(_describe(session.volume.header))
    milliseconds = session.flow_thread.step_seconds * 1000
    decimals = 2 if milliseconds < 10 else 1
    bar.set_fields(device=session.flow_thread.device, step_time=f"{milliseconds:,.{decimals}f} ms a step")
    bar.fields["step_time"].setVisible(milliseconds > 0)
    smoothed = bool(session.snapshot and session.snapshot.step)
    bar.fields["route"].setVisible(smoothed and view.isVisible())  # The original always comes from the host.
    bar.show_route(view)
