"""A dictionary on one back end, and running the kernels over a batch in chunks."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from echolume.array_types import Array
from echolume.backends import Backend, is_device_array, on_host
from echolume.contract.omp import Batch, CodeRows, ComplexBatchPursuit, Goal, SinglePursuit
from echolume.errors import InputError
from echolume.sparse.complex_pursuit import ComplexPursuit
from echolume.sparse.planning import Shape, nonnegative_seconds, seconds

Progress = Callable[[int, int], object]

ATOMS_AT_A_TIME = 32  # The kernels load this many together.
_CHUNK_BYTES, _CHUNK_SECONDS = 1 << 28, 0.1
_SMALLEST_CHUNK = {"cpu": 16, "cuda": 4096}
UNCHECKED_BYTES = 1 << 26  # Asking for the free memory takes longer than small work does.
# Memory goes by the most atoms that a signal may get. If that is far off, less room is tried first.
_FIRST_ROOM, _MORE_ROOM = 32, 4
_SPARE_ATOMS = 16
SMALL_LIBRARY = 128  # With no more atoms than this, a non-negative pursuit goes all the way to the optimum.


class Engine:
    """`atoms` are the dictionary's columns as rows of unit length. `lengths` are those that they had.

    `usable` is one for an atom that has a length, and zero for the others.
    """

    def __init__(self, dictionary: Array, dtype: np.dtype, backend: Backend) -> None:
        self.backend = backend
        self.xp = backend.xp
        self.dtype = dtype
        self.real = np.finfo(dtype).dtype
        self.m, self.n = dictionary.shape
        needed = dictionary.size * (2 * dtype.itemsize + 1)
        self.check_room(needed, f"a dictionary of {self.m:,} × {self.n:,}")
        self.kernels = backend.omp()
        self.atoms, self.lengths = self.unit_rows(
            dictionary, dtype, "the dictionary's column", ATOMS_AT_A_TIME
        )
        self.usable = self.xp.sign(self.lengths, out=self.xp.ndarray(self.lengths.shape, self.real))
        self._batches = self.kernels.BatchPursuit(self.atoms)

    def take(self, array: Array, dtype: DTypeLike) -> Array:
        """Return the array on this back end, and in this type."""
        if type(array) is self.xp.ndarray and array.dtype == dtype:
            return array
        with np.errstate(over="ignore"):
            if is_device_array(array):
                return self.backend.asarray(array, dtype)
            return self.kernels.upload(array, dtype)

    def unit_rows(
        self, matrix: Array, dtype: np.dtype, subject: str, multiple: int = 1
    ) -> tuple[Array, Array]:
        """The columns as rows of unit length, and the lengths they had. An error calls a column `subject`."""
        matrix = self.take(matrix, dtype)
        if dtype.kind == "c":  # The real and imaginary parts together have the same length.
            matrix = self.xp.ascontiguousarray(matrix.T).reshape(-1).view(self.real).reshape(-1, 2 * self.m).T
        rows, lengths, finite = self.kernels.unit_rows(matrix, multiple)
        if not finite:
            raise InputError(
                f"{subject} {np.isfinite(on_host(lengths)).argmin()} holds NaN or infinite values"
            )
        return rows.view(dtype) if dtype.kind == "c" else rows, lengths

    def check_room(self, needed: int, what: str) -> None:
        if needed > UNCHECKED_BYTES:
            self.backend.check_fits(needed, what)

    def new_rows(self, batch: int, room: int, dtype: np.dtype) -> CodeRows:
        self._check_code(batch, room)
        return CodeRows(
            self.xp.ndarray((batch, room), np.int32),
            self.xp.ndarray((batch, room), dtype),
            self.xp.ndarray((batch, room + 1), self.real),
            self.xp.ndarray((batch,), np.int32),
        )

    def pursue(
        self, batch: Batch, weights: Array, limit: int, *, likely: bool, progress: Progress | None
    ) -> CodeRows:
        """Find up to `limit` atoms a signal. Unless that many are `likely`, the result may be narrower."""
        pursue = functools.partial(self._pursue, weights, progress)
        return self._with_enough_room(pursue, batch, limit, likely)

    def pursue_nonnegative(
        self, batch: Batch, weights: Array, limit: int, noise_gain: float, progress: Progress | None
    ) -> CodeRows:
        """Find up to `limit` atoms with positive coefficients. Each must gain a χ² of `noise_gain`."""
        spare = self.n + 1 if self.n <= SMALL_LIBRARY else _SPARE_ATOMS

        def pursue(batch: Batch, room: int) -> CodeRows:
            count = len(batch.signals)
            goal = Goal(limit, noise_gain, spare, min(2 * room + spare, self.m, self.n + 1))
            self.check_room(
                16 * goal.capacity * (self.m + self.n), f"trying {goal.capacity:,} atoms a signal"
            )
            code = self.new_rows(count, room, self.dtype)
            time = nonnegative_seconds(self.backend.name, Shape(self.m, self.n, count, room, False))
            run = functools.partial(self.kernels.pursue_nonnegative, self.atoms, weights, goal)
            self._run_in_chunks(run, batch, code, time, progress)
            return code

        return self._with_enough_room(pursue, batch, limit, likely=limit < min(self.m, self.n))

    def _with_enough_room(
        self, pursue: Callable[[Batch, int], CodeRows], batch: Batch, limit: int, likely: bool
    ) -> CodeRows:
        room = limit if likely else min(limit, _FIRST_ROOM)
        code = pursue(batch, room)
        while room < limit:
            (unfinished,) = self.xp.nonzero(
                (code.counts == room) & (code.residuals[:, -1] > batch.tolerances)
            )
            if not len(unfinished):
                break
            added = min(_MORE_ROOM * room, limit) - room
            room += added
            self._check_code(len(batch.signals), room)
            padding = (0, 0), (0, added)
            code = CodeRows(
                self.xp.pad(code.support, padding, constant_values=-1),
                self.xp.pad(code.values, padding),
                self.xp.pad(code.residuals, padding, mode="edge"),
                code.counts,
            )
            again = pursue(batch.part(unfinished), room)
            for whole, part in zip(code, again, strict=True):
                whole[unfinished] = part
        return code

    def _pursue(self, weights: Array, progress: Progress | None, batch: Batch, room: int) -> CodeRows:
        count = len(batch.signals)
        code = self.new_rows(count, room, batch.signals.dtype)
        is_complex = batch.signals.dtype.kind == "c"
        way, time = self._quickest(Shape(self.m, self.n, count, room, batch.masks is not None))
        if way == "single" or (is_complex and way == "direct"):
            stepping = self._complex if is_complex else self._single
            chunk = self._complex.chunk(room) if is_complex else 1
            total = -(-count // chunk) * room
            for index, start in enumerate(range(0, count, chunk)):
                part = slice(start, start + chunk)
                report = progress and functools.partial(_report_steps, progress, index * room, total)
                stepping.run(weights, batch.part(part), code.part(part), report)
            return code
        run: Callable[[Batch, CodeRows], None]
        if is_complex:
            run = functools.partial(self._complex_batches.run, weights)
        else:
            run = functools.partial(self._batches.run, weights, by_gram=way == "gram")
        self._run_in_chunks(run, batch, code, time, progress)
        return code

    def _run_in_chunks(
        self,
        run: Callable[[Batch, CodeRows], None],
        batch: Batch,
        code: CodeRows,
        time: float,
        progress: Progress | None,
    ) -> None:
        """`time` is the estimate for the whole batch."""
        count = len(batch.signals)
        chunk = max(int(count * _CHUNK_SECONDS / time), _SMALLEST_CHUNK[self.backend.name])
        chunk = min(chunk, max(_CHUNK_BYTES // (self.n * batch.signals.itemsize), 1))
        if chunk >= count and not progress:  # Slicing takes a GPU's host as long as a small batch does.
            run(batch, code)
            return
        for start in range(0, count, chunk):
            part = slice(start, start + chunk)
            run(batch.part(part), code.part(part))
            if progress:
                self.backend.synchronize()
                progress(min(start + chunk, count), count)

    def _quickest(self, shape: Shape) -> tuple[str, float]:
        times = seconds(self.backend.name, shape, has_gram=self._batches.gram is not None)
        gram_bytes = self.n**2 * self.dtype.itemsize
        if (
            self._batches.gram is None
            and gram_bytes > UNCHECKED_BYTES
            and gram_bytes > self.backend.free_bytes() / 3
        ):
            times.pop("gram", None)
        way = min(times, key=times.__getitem__)
        return way, times[way] + 1e-9

    def _check_code(self, batch: int, room: int) -> None:
        self.check_room(
            24 * batch * room + 8 * room * (room + self.m), f"finding up to {room:,} atoms a signal"
        )

    @functools.cached_property
    def _single(self) -> SinglePursuit:
        return self.kernels.SinglePursuit(self.atoms)

    @functools.cached_property
    def _complex(self) -> ComplexPursuit:
        if self.dtype.kind != "c":
            self.check_room(2 * self.atoms.nbytes, "a complex copy of the dictionary")
        return ComplexPursuit(self.atoms, self.backend)

    @functools.cached_property
    def _complex_batches(self) -> ComplexBatchPursuit:
        return self.kernels.ComplexBatchPursuit(self._complex.atoms)


def _report_steps(progress: Progress, before: int, total: int, steps: int) -> None:
    progress(before + steps, total)
