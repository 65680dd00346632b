"""Send to Volume Tab."""

from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.measure.feature import Measuring
from echolume.app.ultrasound.sweep.dialog import SweepDialog
from echolume.app.widgets.actions import make_action


class Sending(Feature):
    def __init__(self, workspace: Workspace, measuring: Measuring) -> None:
        super().__init__(workspace)
        self._measuring = measuring
        self._filter = workspace.filter
        self.checker = self.tab.threads.opener()  # It reads configurations, and plans.

    def fill_menu(self, menu: QMenu) -> None:
        menu.addAction(make_action(self.tab, "Send to Vol&ume Tab", self._ask))

    def _ask(self) -> None:
        clip = self.session.clip_to_save()
        is_tracked = bool(clip and clip.tracking and clip.tracking.is_tracked)
        stream = self.session.stream if self.session.live and is_tracked else None
        if clip is None or (len(clip) < 2 and stream is None):
            self.tab.banner.show_error("A volume needs a clip of two frames or more.")
            return
        clip = self._measuring.with_hand_spacing(clip)
        dialog = SweepDialog(self.tab, self.checker, clip, stream, self._filter.settings)
        if stream and self._filter.settings.method == "steered" and self.session.pipeline.backend == "cpu":
            dialog.despeckle.setChecked(False)  # It seldom keeps up there, and dropped frames leave gaps.
        dialog.accepted.connect(lambda: self.tab.send_requested.emit("volume", dialog.request()))
        dialog.open()
