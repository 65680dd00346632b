"""The Volume tab's part of the status bar."""

from PySide6.QtWidgets import QHBoxLayout, QWidget

from echolume.app.volume.raycast.view import RaycastView
from echolume.app.volume.session import Session
from echolume.app.volume.slices.marks import length_unit
from echolume.app.widgets.layout import ElidedLabel
from echolume.app.widgets.status_bar import add_field, describe_route
from echolume.formats.volume import VolumeHeader


def _describe(header: VolumeHeader) -> str:
    parts = [f"{' × '.join(map(str, header.shape[::-1]))} {header.dtype}"]
    if header.calibrated:
        size, unit = length_unit(min(header.spacing) * 50)
        parts.append(f"{' × '.join(f'{mm / size:.3g}' for mm in header.spacing[::-1])} {unit}")
    else:
        parts.append("uncalibrated")
    return " · ".join(parts + ["orientation unknown"] * (not header.oriented))


class Status(QWidget):
    def __init__(self, session: Session, view: RaycastView) -> None:
        super().__init__()
        self._session, self._view = session, view
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        self.volume = ElidedLabel()
        layout.addWidget(self.volume, 1)
        self.device = add_field(layout, "The device that smooths")
        self.route = add_field(layout, "")
        self.step_time = add_field(layout, "Time to compute one step", "000.0 ms a step")
        session.changed.connect(self._refresh)
        view.drawn.connect(self._refresh)

    def _refresh(self) -> None:
        volume, flow_thread = self._session.volume, self._session.flow_thread
        if volume is None or flow_thread is None:
            return
        self.volume.setText(_describe(volume.header))
        self.device.setText(flow_thread.device)
        milliseconds = flow_thread.step_seconds * 1000
        self.step_time.setText(f"{milliseconds:,.{1 + (milliseconds < 10)}f} ms a step" * bool(milliseconds))
        self.step_time.setVisible(bool(milliseconds))
        smoothed = bool(self._session.snapshot and self._session.snapshot.step)
        self.route.setVisible(smoothed and self._view.isVisible())  # The original always comes from the host.
        describe_route(self.route, self._view)
