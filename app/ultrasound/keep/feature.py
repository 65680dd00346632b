"""Saving measurements as they are made."""

from PySide6.QtWidgets import QMenu

from echolume.app.ultrasound.feature import Feature, Workspace
from echolume.app.ultrasound.measure.feature import Measuring


class Keeping(Feature):  # SKELETON
    def __init__(self, workspace: Workspace, measuring: Measuring) -> None:
        super().__init__(workspace)
        self.store = measuring.store

    def fill_menu(self, menu: QMenu) -> None:
        pass

    def unfinished_work(self) -> list[str]:
        unsaved = [each for each in self.store.records if each.worksheet.measurements != each.exported]
        names = ", ".join(record.clip.name for record in unsaved[:3])
        if len(unsaved) > 3:
            names += " and others"
        return [f"The measurements on {names} have not been exported."] if unsaved else []
