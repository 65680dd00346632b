"""Editing the selected shape, with the mouse or the keys."""

import contextlib
from typing import NamedTuple

from PySide6.QtCore import QObject, QPointF, Signal

from echolume.app.ultrasound.layers import Placement
from echolume.app.ultrasound.measure.store import MeasurementStore
from echolume.app.widgets.calipers import REACH
from echolume.errors import InputError
from echolume.measure import Envelope, Polygon, Shape
from echolume.measure.shapes import Point

_MIN_DRAG = 3  # A click that moves by less than this only selects.


class _Grab(NamedTuple):
    shape: Shape
    position: QPointF
    point: Point


class ShapeEditor(QObject):
    """Edits the selected shape. A drag or a nudge moves the chosen handle, or else the whole shape."""

    changed = Signal()

    def __init__(self, store: MeasurementStore) -> None:
        super().__init__(store)
        self._store = store
        self._handle: int | None = None
        self._grab: _Grab | None = None
        store.interrupted.connect(self._reset)

    @property
    def handle_point(self) -> Point | None:
        current = self._store.current
        return current.shape.handles[self._handle] if current and self._handle is not None else None

    def grab(self, index: int, handle: int | None, position: QPointF, placement: Placement) -> None:
        self._store.select(index)
        self._grab = _Grab(self._store.measurements[index].shape, position, placement.to_frame(position))
        self._choose(handle)

    def drag(self, position: QPointF, placement: Placement) -> None:
        grab = self._grab
        if grab and (self._store.previewing or (position - grab.position).manhattanLength() >= _MIN_DRAG):
            x, y = placement.to_frame(position)
            self._shift(grab.shape, x - grab.point[0], y - grab.point[1])

    def release(self, position: QPointF, placement: Placement) -> None:
        self.drag(position, placement)
        if self._grab:
            self._grab = None
            self._commit("Move" if self._handle is None else "Edit")

    def nudge(self, dx: int, dy: int) -> None:
        if (current := self._store.current) and not self._grab:
            self._shift(current.shape, dx, dy)
            self._commit("Nudge", series=(self._store.selected, self._handle))

    def next_handle(self) -> None:
        if current := self._store.current:
            following = 0 if self._handle is None else self._handle + 1
            self._choose(following if following < len(current.shape.handles) else None)

    def toggle_corner(self, index: int, handle: int | None, position: QPointF, placement: Placement) -> None:
        """Remove a corner of a polygon or an envelope, or put one on an edge."""
        shape = self._store.measurements[index].shape
        point = placement.nearest_in_frame(position)
        corners = list(shape.points)
        edge, gap = shape.nearest_edge(point, placement.pixel_size)
        if not isinstance(shape, Polygon | Envelope) or gap > REACH:
            return
        if handle is None:
            corners.insert(edge + 1, point)
        else:
            del corners[handle]
        with contextlib.suppress(InputError):  # It would have too few corners, or too many.
            changed = type(shape)(corners)
            self._store.select(index)
            self._reset()
            self._store.preview(changed)
            self._store.commit("Add Corner" if handle is None else "Remove Corner")

    def _shift(self, shape: Shape, dx: float, dy: float) -> None:
        assert self._store.worksheet
        clip = self._store.worksheet.clip
        with contextlib.suppress(InputError):  # Refuse a move after which a known length could not calibrate.
            self._store.preview(shape.dragged(self._handle, dx, dy, clip.shape, clip.aspect))

    def _commit(self, text: str, series: object = None) -> None:
        handle = self._handle
        self._store.commit(text, series=series)
        self._choose(handle)

    def _choose(self, handle: int | None) -> None:
        self._handle = handle
        self.changed.emit()

    def _reset(self) -> None:
        self._grab = None
        self._handle = None
