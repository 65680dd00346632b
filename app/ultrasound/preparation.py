"""Saying so while new settings wait for their kernels to be compiled."""

from PySide6.QtCore import QTimer

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.live.frame import Picture

PREPARING = "Preparing the filter. The first time can take a minute."

_COMPILE_DELAY_MS = 600  # With the banner's own delay, longer than a large frame takes on a CPU.


class Preparation(Feature):
    """Shows a notice while new settings wait for their kernels to be compiled."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.banner = self.tab.solver_banner
        self._delay = QTimer(self, singleShot=True, interval=_COMPILE_DELAY_MS)
        self._delay.timeout.connect(self._announce)
        self.filter.changed.connect(self._await_picture)
        self.session.picture_ready.connect(self._note_picture)
        self.session.failed.connect(self.stop)
        self.session.source_changed.connect(self._follow_source)

    def stop(self) -> None:
        self._delay.stop()
        self.banner.end_busy()

    def _await_picture(self) -> None:
        if self.session.clip is not None and not self.session.pipeline.broken:
            self._delay.start()

    def _note_picture(self, picture: Picture) -> None:
        self.stop()
        if picture.settings != self.filter.settings:  # It was started before the change.
            self._await_picture()

    def _follow_source(self) -> None:
        if self.tab.banner.busy:
            self.stop()

    def _announce(self) -> None:
        if not self.tab.banner.busy:  # A source that is opening has its own message.
            self.banner.show_busy(PREPARING)
