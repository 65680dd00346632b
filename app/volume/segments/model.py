"""The open volume's segments, which the slices, the 3D view and the files share."""

import enum
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoStack

from echolume.app.volume.segments.edit import Edit
from echolume.errors import InputError
from echolume.formats.segmentation import COLOURS, MAX_SEGMENTS, Segment, Segmentation, default_segment
from echolume.formats.volume import VolumeHeader
from echolume.segmentation.boxes import enclosing
from echolume.segmentation.patches import Patch, copy_labels, toggle_all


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
    edit_ended = Signal()  # The edit from `begin` is complete, abandoned or undone.

    def __init__(self, parent: QObject, history: QUndoStack | None = None) -> None:
        super().__init__(parent)
        self.segmentation: Segmentation | None = None
        self.current = 0  # The label that the tools act on.
        self.hidden: frozenset[int] = frozenset()  # Labels that are not drawn.
        self.masking = Masking.NONE
        self.volume_shown = True  # Whether the 3D view renders the volume as well as the surfaces.
        self.revision = 0  # Counts the changes of the labels.
        self.source = object()  # Differs once `replace` has given the labels another meaning.
        self.reserved: frozenset[int] = frozenset()  # Labels that new segments must not take.
        self._history = QUndoStack(self) if history is None else history
        self._header: VolumeHeader | None = None
        self._edit: Edit | None = None
        self._owns_labels = False
        self._lent: weakref.ref[np.ndarray] | None = None

    @property
    def segments(self) -> tuple[Segment, ...]:
        return self.segmentation.segments if self.segmentation else ()

    @property
    def editing(self) -> bool:
        """Whether the labels hold an unfinished edit, such as a surface that is still growing."""
        return self._edit is not None

    @property
    def free_labels(self) -> set[int]:
        return set(range(1, MAX_SEGMENTS + 1)) - {segment.label for segment in self.segments} - self.reserved

    def find(self, label: int) -> Segment | None:
        return next((segment for segment in self.segments if segment.label == label), None)

    def colour_of(self, label: int) -> str:
        """Return a segment's colour. Without such a segment, it is the first one's."""
        segment = self.find(label)
        return segment.colour if segment else COLOURS[0]

    def set_header(self, header: VolumeHeader) -> None:
        """Name the volume that new segments belong to. Any present ones must be on its grid."""
        self._header = header
        if self.segmentation is not None:
            self.segmentation = replace(self.segmentation, header=header)

    def replace(self, segmentation: Segmentation | None, *, undoable: bool = False) -> None:
        """Take these segments in place of all the present ones. If not `undoable`, the history is emptied."""
        self.abandon_edit()
        other = segmentation if segmentation and segmentation.segments else None
        other_source = object()

        def swap() -> None:
            nonlocal other, other_source
            previous = self.segmentation
            self.source, other_source = other_source, self.source
            self._take(other)
            other = previous

        if undoable:
            edit = Edit(self._history, "Replace Segments", self._end)
            edit.do(swap, swap)
            edit.commit()
        else:
            if other is not None or self.segmentation is not None:
                self._history.clear()
            swap()

    def snapshot(self) -> Segmentation | None:
        """Return the segments as they are now, with read-only labels. Later edits leave it alone.

        It costs nothing, but an edit must copy the labels while any part of a snapshot is still held.
        """
        if self.segmentation is None:
            return None
        labels = self._lent() if self._lent else None
        if labels is None:
            # Through a memoryview, so that slices keep this array alive and not only the original.
            labels = np.asarray(self.segmentation.labels.data.toreadonly())
            self._lent = weakref.ref(labels)
        return replace(self.segmentation, labels=labels)

    def change(self, **attributes: object) -> None:
        """Set `current`, `hidden`, `masking` or `volume_shown`."""
        for name, value in attributes.items():
            setattr(self, name, value)
        self.changed.emit()

    def add(self) -> None:
        """Add an empty segment, and make it the current one."""
        segment = self._next_segment()
        edit = Edit(self._history, "Add Segment", self._end)
        edit.do(lambda: self._insert(segment), lambda: self._drop(segment.label))
        edit.commit()

    def restyle(self, new: Segment) -> None:
        """Give the segment of this label another name or colour."""
        old = self.find(new.label)
        if old is not None and old != new:
            edit = Edit(self._history, "Recolour" if old.name == new.name else "Rename", self._end)
            edit.do(lambda: self._update(new), lambda: self._update(old))
            edit.commit()

    def begin(self, text: str, label: int) -> int:
        """Start an edit of a segment's voxels, and return its label. Without such a segment, one is added.

        Only one such edit is under way at a time. It ends with `commit_edit` or `abandon_edit`, or when
        the user undoes it.
        """
        self.abandon_edit()
        segment = self.find(label) or self._next_segment()
        self._edit = Edit(self._history, text, self._end)
        if self.find(label) is None:
            self._edit.do(lambda: self._insert(segment), lambda: self._drop(segment.label), counts=False)
        elif label in self.hidden:  # Or the edit could not be seen.
            self.change(hidden=self.hidden - {label})
        return segment.label

    def apply(self, patches: Sequence[Patch]) -> None:
        """Add to the edit under way."""
        assert self._edit is not None
        if patches:
            self._edit.do(lambda: self._toggle(patches), lambda: self._toggle(patches))

    def remove(self, label: int) -> None:
        """As a part of the edit under way, take a segment that has no voxels from the list."""
        assert self._edit is not None
        if segment := self.find(label):
            index = self.segments.index(segment)
            self._edit.do(lambda: self._drop(label), lambda: self._insert(segment, index))

    def commit_edit(self) -> None:
        if self._edit is not None:
            self._edit.commit()

    def abandon_edit(self) -> None:
        """Take back the edit under way, if there is one."""
        if self._edit is not None:
            self._edit.abandon()

    def _end(self, edit: Edit, changed: bool) -> None:
        if edit is self._edit:
            self._edit = None
            self.edit_ended.emit()
        if changed:
            self.edited.emit()

    def _next_segment(self) -> Segment:
        if not self.free_labels:
            raise InputError(f"a volume can have at most {MAX_SEGMENTS} segments")
        return default_segment(min(self.free_labels))

    def _take(self, segmentation: Segmentation | None) -> None:
        self.segmentation = segmentation
        self._owns_labels = False
        self._lent = None
        self.revision += 1
        self.current = segmentation.segments[0].label if segmentation else 0
        self.hidden = frozenset()
        self.voxels_changed.emit(None)
        self.changed.emit()

    def _insert(self, segment: Segment, index: int = MAX_SEGMENTS) -> None:
        if self.segmentation is None:
            assert self._header is not None
            self.segmentation = Segmentation(np.zeros(self._header.shape, np.uint8), (), self._header)
            self._owns_labels = True
        self.current = segment.label
        self._set_segments([*self.segments[:index], segment, *self.segments[index:]])

    def _drop(self, label: int) -> None:
        others = [segment for segment in self.segments if segment.label != label]
        if not others:
            self._take(None)
            return
        self.hidden -= {label}
        if self.current == label:
            self.current = others[-1].label
        self._set_segments(others)

    def _update(self, new: Segment) -> None:
        self._set_segments(new if old.label == new.label else old for old in self.segments)

    def _set_segments(self, segments: Iterable[Segment]) -> None:
        if self.segmentation is not None:
            self.segmentation = replace(self.segmentation, segments=tuple(segments))
            self.changed.emit()

    def _toggle(self, patches: Sequence[Patch]) -> None:
        assert self.segmentation is not None
        labels = self.segmentation.labels
        if not self._owns_labels or (self._lent and self._lent() is not None):
            labels = copy_labels(labels)
        self._owns_labels = True
        self._lent = None
        toggle_all(labels, patches)
        self.segmentation = replace(self.segmentation, labels=labels, notices=())
        self.revision += 1
        self.voxels_changed.emit(enclosing(patch.box for patch in patches))
