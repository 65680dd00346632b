"""A dictionary on one back end, and running the kernels over a batch in chunks."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from echolume.backends import array_module, backend_module, on_host
from echolume.errors import InputError
from echolume.formats.memory import check_fits, free_memory
from echolume.sparse.code import Rows
from echolume.sparse.planning import Shape, seconds

Progress = Callable[[int, int], object]

ATOMS_AT_A_TIME = 32  # The kernels load this many together.
_CHUNK_BYTES, _CHUNK_SECONDS = 1 << 28, 0.1
_UNCHECKED_BYTES = 1 << 26  # Asking for the free memory takes longer than small work does.
# Memory goes by the most atoms that a signal may get. If that is far off, less room is tried first.
_FIRST_ROOM, _MORE_ROOM = 32, 4


class Engine:
    """`atoms` are the dictionary's columns as rows of unit length. `lengths` are those that they had.

    `usable` is one for an atom that has a length, and zero for the others.
    """

    def __init__(self, dictionary: Any, dtype: np.dtype, backend: str) -> None:
        self.backend, self.xp, self.dtype = backend, array_module(backend), dtype
        self.m, self.n = dictionary.shape
        self.check_room(
            dictionary.size * (2 * dtype.itemsize + 1), f"a dictionary of {self.m:,} × {self.n:,}"
        )
        self.atoms, self.lengths = self.unit_rows(dictionary, "the dictionary's column", ATOMS_AT_A_TIME)
        self.usable = self.xp.sign(self.lengths, out=self.xp.ndarray(self.lengths.shape, dtype))
        self._batches = backend_module(backend, "omp_batch").Pursuit(self.atoms)

    def take(self, array: Any, dtype: Any) -> Any:
        """On this back end, and in this type."""
        if type(array) is self.xp.ndarray and array.dtype == dtype:
            return array
        with np.errstate(over="ignore"):
            return self.xp.asarray(array if self.backend == "cuda" else on_host(array), dtype)

    def unit_rows(self, matrix: Any, subject: str, multiple: int = 1) -> tuple[Any, Any]:
        """The columns as rows of unit length, and the lengths they had. An error calls a column `subject`."""
        atoms = backend_module(self.backend, "atoms")
        rows, lengths, finite = atoms.unit_rows(self.take(matrix, self.dtype), multiple)
        if not finite:
            raise InputError(
                f"{subject} {np.isfinite(on_host(lengths)).argmin()} holds NaN or infinite values"
            )
        return rows, lengths

    def check_room(self, needed: int, what: str) -> None:
        if needed > _UNCHECKED_BYTES:
            where = "the GPU's memory" if self.backend == "cuda" else "memory"
            check_fits(needed, what, free=self._free_bytes(), where=where)

    def new_rows(self, batch: int, room: int) -> Rows:
        self._check_code(batch, room)
        return Rows(
            self.xp.ndarray((batch, room), np.int32),
            self.xp.ndarray((batch, room), self.dtype),
            self.xp.ndarray((batch, room + 1), self.dtype),
            self.xp.ndarray((batch,), np.int32),
        )

    def pursue(
        self,
        signals: Any,
        masks: Any,
        weights: Any,
        tolerances: Any,
        limit: int,
        *,
        likely: bool,
        progress: Any,
    ) -> Rows:
        """Signals are rows of unit length. Unless `likely` to reach `limit`, the result may be narrower."""
        room = limit if likely else min(limit, _FIRST_ROOM)
        code = self._pursue(signals, masks, weights, tolerances, room, progress)
        while room < limit:
            (going,) = self.xp.nonzero((code.counts == room) & (code.residuals[:, -1] > tolerances))
            if not len(going):
                break
            more = (0, 0), (0, min(_MORE_ROOM * room, limit) - room)
            room += more[1][1]
            self._check_code(len(signals), room)
            code = Rows(
                self.xp.pad(code.support, more, constant_values=-1),
                self.xp.pad(code.values, more),
                self.xp.pad(code.residuals, more, mode="edge"),
                code.counts,
            )
            their_masks = None if masks is None else masks[going]
            again = self._pursue(signals[going], their_masks, weights, tolerances[going], room, progress)
            for whole, part in zip(code, again, strict=True):
                whole[going] = part
        return code

    def _pursue(
        self, signals: Any, masks: Any, weights: Any, tolerances: Any, room: int, progress: Progress | None
    ) -> Rows:
        batch, code = len(signals), self.new_rows(len(signals), room)
        way, time = self._quickest(Shape(self.m, self.n, batch, room, masks is not None))
        if way == "single":
            for index in range(batch):
                part = slice(index, index + 1)
                report = progress and functools.partial(_report_steps, progress, index * room, batch * room)
                self._single.run(weights, signals[part], tolerances[part], code.part(part), report)
            return code
        least = 4096 if self.backend == "cuda" else 16
        chunk = max(int(batch * _CHUNK_SECONDS / time), least)
        chunk = min(chunk, max(_CHUNK_BYTES // (self.n * self.dtype.itemsize), 1))
        if chunk >= batch and not progress:  # Slicing takes a GPU's host as long as a small batch does.
            self._batches.run(weights, signals, masks, tolerances, code, by_gram=way == "gram")
            return code
        for start in range(0, batch, chunk):
            part = slice(start, start + chunk)
            inputs = signals[part], None if masks is None else masks[part], tolerances[part]
            self._batches.run(weights, *inputs, code.part(part), by_gram=way == "gram")
            if progress:
                int(code.counts[start])  # This waits for a GPU.
                progress(min(start + chunk, batch), batch)
        return code

    def _quickest(self, shape: Shape) -> tuple[str, float]:
        times = seconds(self.backend, shape, has_gram=self._batches.gram is not None)
        gram_bytes = self.n**2 * self.dtype.itemsize
        if (
            self._batches.gram is None
            and gram_bytes > _UNCHECKED_BYTES
            and gram_bytes > self._free_bytes() / 3
        ):
            times.pop("gram", None)
        way = min(times, key=times.__getitem__)
        return way, times[way] + 1e-9

    def _check_code(self, batch: int, room: int) -> None:
        self.check_room(
            24 * batch * room + 8 * room * (room + self.m), f"finding up to {room:,} atoms a signal"
        )

    def _free_bytes(self) -> int:
        return backend_module("cuda", "memory").free_bytes() if self.backend == "cuda" else free_memory()

    @functools.cached_property
    def _single(self) -> Any:
        return backend_module(self.backend, "omp_single").Pursuit(self.atoms)


def _report_steps(progress: Progress, before: int, total: int, steps: int) -> None:
    progress(before + steps, total)
