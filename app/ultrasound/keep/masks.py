"""Making a drawn mask belong to the clip that it was drawn on."""

from PySide6.QtCore import QObject, QTimer, Signal

from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.measure.store import ClipRecord, MeasurementStore


class ClipMasks(QObject):
    """Copies the filter's drawn mask to the open clip's record, and back when that clip returns."""

    changed = Signal()  # The user has drawn, changed or discarded a mask.

    def __init__(self, workspace: Workspace, store: MeasurementStore) -> None:
        super().__init__(workspace.tab)
        self._filter = workspace.filter
        self._session = workspace.session
        self._owner: ClipRecord | None = None
        self._mask = self._filter.settings.mask  # As it was last seen.
        self._usual = "auto"  # For clips without a drawn one.
        self._filter.changed.connect(self._follow_filter)
        self._session.source_replaced.connect(self._leave)
        store.record_shown.connect(self._enter)

    def show_kept(self) -> None:
        """Apply the record's mask, which the database may have changed."""
        owner = self._owner
        if owner and (owner.mask or not isinstance(self._mask, str)):
            suits = owner.mask and owner.mask.shape == owner.clip.shape[:2]
            self._apply(owner.mask if suits else self._usual)

    def _apply(self, mask: object) -> None:
        self._mask = mask
        self._filter.change(mask=mask)

    def _leave(self) -> None:
        owner = self._owner
        self._owner = None
        if owner and not isinstance(self._mask, str):
            self._apply(self._usual)

    def _enter(self, record: ClipRecord) -> None:
        if self._session.waiting:  # The frame is a blank one, until the stream's first arrives.
            return
        self._owner = record
        # Settings with a mask were loaded before there was a clip, or a stream has changed its scale.
        if not record.mask and not isinstance(self._mask, str) and self._mask.shape == record.clip.shape[:2]:
            record.mask = self._mask
            self.changed.emit()
        elif record.mask:
            self.show_kept()

    def _follow_filter(self) -> None:
        earlier = self._mask
        mask = self._mask = self._filter.settings.mask
        owner = self._owner
        if mask == earlier:
            return
        if isinstance(mask, str):
            self._usual = mask
        if owner is None:
            return
        size = owner.clip.shape[:2]
        if not isinstance(mask, str) and mask.shape != size:
            return  # It came with settings for another frame size, and is about to be dropped.
        if isinstance(mask, str) and not isinstance(earlier, str) and earlier.shape != size:
            QTimer.singleShot(0, self, self.show_kept)
            return
        owner.mask = None if isinstance(mask, str) else mask
        self.changed.emit()
