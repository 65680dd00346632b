"""Making a drawn mask belong to the clip that it was drawn on."""

from PySide6.QtCore import QObject, QTimer, Signal

from echolume.app.ultrasound.feature import Workspace
from echolume.app.ultrasound.measure.store import ClipRecord, MeasurementStore
from echolume.tissue.user_masks import Mask


class ClipMasks(QObject):
    """Copies the filter's drawn mask to the open clip's record, and back when that clip returns.

    Choosing the automatic mask discards it. Turning the mask off, as the classic preset does, does not.
    """

    changed = Signal()  # The user has drawn, changed or discarded a mask.

    def __init__(self, workspace: Workspace, store: MeasurementStore) -> None:
        super().__init__(workspace.tab)
        self._filter = workspace.filter
        self._session = workspace.session
        self._owner: ClipRecord | None = None
        self._owners_mask: Mask | None = None  # As it was last seen.
        self._filters_mask: Mask = self._filter.settings.mask  # Likewise.
        self._undrawn = self._filter.settings  # The last settings without a drawn mask.
        self._filter.changed.connect(self._follow_filter)
        self._session.source_replaced.connect(self._leave)
        store.record_shown.connect(self._enter)

    def show_kept(self) -> None:
        """Apply the record's mask if the database has changed it."""
        if self._owner and self._owner.mask != self._owners_mask:
            self._apply()

    def _apply(self) -> None:
        """Give the filter the owner's mask, or else one that is not drawn."""
        owner = self._owner
        self._owners_mask = owner.mask if owner else None
        if owner and owner.mask and owner.mask.shape == owner.clip.shape[:2]:
            self._filters_mask = owner.mask
        elif not isinstance(self._filters_mask, str):
            was_off = self._filter.settings.changed(mask="off") == self._undrawn
            self._filters_mask = "off" if was_off else "auto"
        self._filter.change(mask=self._filters_mask)

    def _leave(self) -> None:
        if self._owner:
            self._owner = None
            self._apply()

    def _enter(self, record: ClipRecord) -> None:
        if self._session.waiting:  # The frame is a blank one, until the stream's first arrives.
            return
        self._owner = record
        self._owners_mask = None
        mask = self._filters_mask
        # Settings with a mask were loaded before there was a clip, or a stream has changed its scale.
        if not record.mask and not isinstance(mask, str) and mask.shape == record.clip.shape[:2]:
            record.mask = mask
            self.changed.emit()
        self.show_kept()

    def _follow_filter(self) -> None:
        earlier = self._filters_mask
        mask = self._filter.settings.mask
        self._filters_mask = mask
        owner = self._owner
        if isinstance(mask, str):
            self._undrawn = self._filter.settings
        if owner is None or mask in (earlier, "off"):
            return
        if mask == "auto" and owner.mask not in (None, earlier):
            # It was off, or settings for another frame size have just been dropped.
            QTimer.singleShot(0, self, self._apply)
        elif isinstance(mask, str) or mask.shape == owner.clip.shape[:2]:
            owner.mask = None if isinstance(mask, str) else mask
            self._owners_mask = owner.mask
            self.changed.emit()
