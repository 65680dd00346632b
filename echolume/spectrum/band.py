"""A response matrix, stored without the zeros above and below each column."""

import itertools
from collections.abc import Callable

import numpy as np

from echolume.formats.memory import check_fits

Entries = Callable[[np.ndarray, np.ndarray], np.ndarray]

# The layout that both back ends read: see cpu/unfold.py.
GROUP = 4
ALIGNMENT = 16
RUN = 32
_CHUNK = 1 << 14


class Band:
    """A matrix whose column j is zero outside rows `low[j]` to `high[j]`, and is scaled to add up to 1.

    `entries(rows, columns)` gives the matrix's values, for index arrays that broadcast.

    Attributes
    ----------
    sums : what each column added up to before it was scaled.
    first, offsets, weights : GROUP columns share a run of rows. Column j is
        `weights[j % GROUP, offsets[g]:offsets[g + 1]]`, from row `first[g]` on, where g is `j // GROUP`.
    """

    def __init__(self, rows: int, low: np.ndarray, high: np.ndarray, entries: Entries) -> None:
        self.shape = rows, len(low)
        self.low = np.clip(low, 0, rows - 1).astype(np.int32)
        self.high = np.clip(high, self.low + 1, rows).astype(np.int32)
        group_starts = np.arange(0, len(low), GROUP)
        self.first = np.minimum.reduceat(self.low, group_starts) // ALIGNMENT * ALIGNMENT
        lengths = -((self.first - np.maximum.reduceat(self.high, group_starts)) // RUN) * RUN
        self.offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        size = GROUP * int(self.offsets[-1])
        check_fits(4 * size, "the response")
        unaligned = np.zeros(size + ALIGNMENT, np.float32)
        self.weights = unaligned[-unaligned.ctypes.data // 4 % ALIGNMENT :][:size].reshape(GROUP, -1)
        sums = np.zeros((len(group_starts), GROUP))
        cuts = np.unique(np.searchsorted(self.offsets, [*range(0, size // GROUP, _CHUNK), size // GROUP]))
        for start, stop in itertools.pairwise(cuts):
            sums[start:stop] = self._fill(start, stop, entries).T
        self.sums = sums.ravel()[: len(low)]

    def _fill(self, start: int, stop: int, entries: Entries) -> np.ndarray:
        offsets = self.offsets[start : stop + 1]
        groups = np.repeat(np.arange(start, stop), np.diff(offsets))
        rows = self.first[groups] + np.arange(offsets[0], offsets[-1]) - self.offsets[groups]
        wanted = groups * GROUP + np.arange(GROUP)[:, None]
        columns = np.minimum(wanted, self.shape[1] - 1)
        inside = (wanted == columns) & (rows >= self.low[columns]) & (rows < self.high[columns])
        values = np.zeros(inside.shape)
        values[inside] = entries(np.broadcast_to(rows, inside.shape)[inside], columns[inside])
        sums = np.add.reduceat(values, offsets[:-1] - offsets[0], axis=1)
        values /= np.where(sums > 0, sums, 1)[:, groups - start]
        # Smaller entries would give subnormal products, which are slow.
        self.weights[:, offsets[0] : offsets[-1]] = np.where(values > 1e-15, values, 0)
        return sums

    def entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the scaled values at these places, which must lie inside the band."""
        groups = columns // GROUP
        return self.weights[columns % GROUP, self.offsets[groups] + rows - self.first[groups]]

    def fold(self, amounts: np.ndarray) -> np.ndarray:
        """Multiply by a vector, or by each row of a batch."""
        from echolume.cpu.unfold import fold

        return fold(self, np.atleast_2d(amounts)).reshape(*np.shape(amounts)[:-1], -1)

    def joined(self, other: "Band") -> tuple["Band", np.ndarray]:
        """Return both bands' columns in order of position, and the new index of each, this band's first."""
        low, high = np.concatenate([self.low, other.low]), np.concatenate([self.high, other.high])
        order = np.argsort(low + high, kind="stable")

        def entries(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            source = order[columns]
            values = np.empty(len(rows))
            own = source < self.shape[1]
            values[own] = self.entries(rows[own], source[own])
            values[~own] = other.entries(rows[~own], source[~own] - self.shape[1])
            return values

        return Band(self.shape[0], low[order], high[order], entries), np.argsort(order)
