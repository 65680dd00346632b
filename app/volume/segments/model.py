"""The open volume's segments, which the slices, the 3D view and the files share."""

import enum

from PySide6.QtCore import QObject, Signal

from echolume.formats.segmentation import Segmentation


class Masking(enum.StrEnum):
    """What the visible segments do to the rendering of the volume itself."""

    NONE = "none"
    INSIDE = "inside"  # Only their voxels are rendered.
    OUTSIDE = "outside"  # Their voxels are left out.


class SegmentModel(QObject):
    """`segmentation` is None until there is a segment. Only the GUI thread writes to its labels.

    Another thread that needs them to stand still, to save or to measure, takes a `snapshot`.
    """

    # The labels have changed within this `Box`; None is anywhere. Also emitted while a surface grows.
    voxels_changed = Signal(object)
    changed = Signal()  # The list of segments, a name or a colour, or any attribute below.
    edited = Signal()  # A change by the user is complete, and worth keeping.

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.segmentation: Segmentation | None = None
        self.current = 0  # The label that the tools act on.
        self.hidden: frozenset[int] = frozenset()  # Labels that are not drawn.
        self.masking = Masking.NONE
        self.volume_shown = True  # Whether the 3D view renders the volume as well as the surfaces.

    def replace(self, segmentation: Segmentation | None, *, undoable: bool = False) -> None:
        """Take these segments in place of all the present ones."""
        self.segmentation = segmentation  # SKELETON: undo.
        self.current = segmentation.segments[0].label if segmentation and segmentation.segments else 0
        self.hidden = frozenset()
        self.voxels_changed.emit(None)
        self.changed.emit()

    def snapshot(self) -> Segmentation | None:
        """Return the segments as they are now. Later edits leave it alone."""
        return self.segmentation  # SKELETON: copy the labels on the next write, or so.

    def change(self, **attributes: object) -> None:
        """Set `current`, `hidden`, `masking` or `volume_shown`."""
        for name, value in attributes.items():
            setattr(self, name, value)
        self.changed.emit()
