"""Saying so while new settings wait for their kernels to be compiled."""

from PySide6.QtCore import QTimer

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.live.frame import Picture

PREPARING = "Preparing the filter. The first time can take a minute."

_PATIENCE_MS = 600  # With the banner's own, longer than a large frame takes on a CPU.


class Preparation(Feature):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.banner = workspace.tab.solver_banner
        self._delay = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._delay.timeout.connect(self._announce)
        workspace.filter.changed.connect(self._await_picture)
        workspace.session.picture_ready.connect(self._note_picture)
        workspace.session.failed.connect(self.stop)
        workspace.session.source_changed.connect(self._follow_source)

    def stop(self) -> None:
        self._delay.stop()
        self.banner.end_busy()

    def _await_picture(self) -> None:
        if self.workspace.session.clip is not None and not self.workspace.session.pipeline.broken:
            self._delay.start()

    def _note_picture(self, picture: Picture) -> None:
        self.stop()
        if picture.settings != self.workspace.filter.settings:  # It was under way before the change.
            self._await_picture()

    def _follow_source(self) -> None:
        if self.workspace.tab.banner.busy:
            self.stop()

    def _announce(self) -> None:
        if not self.workspace.tab.banner.busy:  # A source that is opening says so itself.
            self.banner.show_busy(PREPARING)
