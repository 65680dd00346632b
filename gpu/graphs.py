"""Deciding when launches are worth a CUDA graph, and keeping the graphs of the latest few."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TypeVar

import cupy

Slot = TypeVar("Slot")

# Capturing takes as long as several frames do without a graph, and some launches serve a single frame.
FRAMES_WITHOUT_GRAPH = 6
_MOST_KEPT = 16


@dataclass
class _Entry:
    frames: int = 0
    graphs: dict[Hashable, cupy.cuda.Graph] = field(default_factory=dict)  # By slot.


class GraphCache:
    """No graph may be running during `select` or `clear`."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._current = _Entry()

    def select(self, key: Hashable) -> None:
        """Equal keys must mean the same kernels, grids and arguments."""
        self._current = self._entries.pop(key, _Entry())  # Put back, it counts as the latest.
        self._entries[key] = self._current
        if len(self._entries) > _MOST_KEPT:
            del self._entries[next(iter(self._entries))]

    def clear(self) -> None:
        self._entries.clear()
        self._current = _Entry()

    def graph_for(self, slot: Slot, launch: Callable[[Slot], None]) -> cupy.cuda.Graph | None:
        """Return a graph of `launch(slot)`, or None if this frame should do without."""
        entry = self._current
        if entry.frames < FRAMES_WITHOUT_GRAPH:
            entry.frames += 1
            return None
        if slot not in entry.graphs:
            entry.graphs[slot] = _capture(functools.partial(launch, slot))
        return entry.graphs[slot]


def _capture(launch: Callable[[], None]) -> cupy.cuda.Graph:
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        try:
            launch()
        finally:
            graph = stream.end_capture()
    return graph
