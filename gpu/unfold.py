"""The Richardson–Lucy iteration. See `echolume.contract.unfold`."""

import math
from collections.abc import Sequence

import cupy
import numpy as np

from echolume.array_types import FloatArray
from echolume.contract.unfold import BandMatrix
from echolume.gpu.device import is_hopper_or_later
from echolume.gpu.launch import load_kernel

_WARP = 32
_BLOCK_THREADS, _TEAM_THREADS = 1024, 256
_SPECTRA_PER_BLOCK = (1, 4, 8)
_SMALLEST_TEAM = 4  # Fewer blocks gain less than they lose by communicating through L2.
_STATIC_SHARED = 2048  # Bytes: more than iterate_in_blocks declares.
_CLUSTER, _CLUSTER_THREADS = 8, 1024  # As in unfold_cluster.cu.
_CLUSTER_STATIC_SHARED = 8192  # What iterate_in_cluster declares beyond _STATIC_SHARED.

_deviance = cupy.ReductionKernel(
    "float32 seen, float32 folded, float32 offset",
    "float64 deviance",
    "shortfall(seen, fmax(double(folded) + offset, 1e-25))",
    "a + b",
    "deviance = 2 * a",
    "0",
    "deviance",
    preamble="""__device__ double shortfall(double seen, double expected) {
        return expected - seen + seen * log(fmax(seen / expected, 1e-300));
    }""",
)


class Iteration:
    def __init__(
        self,
        band: BandMatrix,
        counts: FloatArray,
        offset: FloatArray,
        start: FloatArray,
        gains: FloatArray,
        *,
        accelerate: bool,
    ) -> None:
        self._shape = band.shape
        self._accelerate = np.int32(accelerate)
        self._rows, self._columns = (-(-size // _WARP) * _WARP for size in band.shape)
        (self._folding, self._projecting), groups = _tiled(band, self._rows, self._columns)
        self._cluster_bytes = _cluster_bytes(groups) if is_hopper_or_later() else math.inf
        self._counts, self._offset = (_uploaded(plane, self._rows) for plane in (counts, offset))
        self._gains, self._amounts = (_uploaded(plane, self._columns) for plane in (gains, start))
        self._ahead = self._amounts.copy()
        self._ages = cupy.zeros(len(counts), np.int32)
        attributes = cupy.cuda.Device().attributes
        self._processors = attributes["MultiProcessorCount"]
        self._shared_limit = attributes["MaxSharedMemoryPerBlockOptin"] - _STATIC_SHARED

    def amounts(self) -> np.ndarray:
        return self._amounts.get()[:, : self._shape[1]]

    def folded(self) -> np.ndarray:
        return self._fold().get()[:, : self._shape[0]]

    def deviance(self) -> np.ndarray:
        return _deviance(self._counts, self._fold(), self._offset, axis=1).get()

    def run(self, iterations: int, spectra: np.ndarray) -> None:
        state = self._counts, self._offset, self._gains, self._amounts, self._ahead, self._ages
        arguments = (*self._folding, *self._projecting, *state, self._accelerate, np.int32(iterations))
        chosen = cupy.asarray(spectra.astype(np.int32))
        room = self._shared_limit - _CLUSTER_STATIC_SHARED
        if self._cluster_bytes <= room and _CLUSTER * len(spectra) <= self._processors:
            kernel = _kernel("unfold_cluster", "iterate_in_cluster", _CLUSTER_THREADS)
            kernel.max_dynamic_shared_size_bytes = room
            grid = _CLUSTER, len(spectra)
            kernel(grid, (_CLUSTER_THREADS,), (*arguments, chosen), shared_mem=self._cluster_bytes)
            return
        # The launch bounds of iterate_in_teams leave room for two blocks on each processor.
        team = min(max(self._rows, self._columns) // _WARP, 2 * self._processors // len(spectra))
        each = 4 * (self._rows + self._columns)
        fitting = [count for count in _SPECTRA_PER_BLOCK if count * each <= self._shared_limit]
        if team >= _SMALLEST_TEAM or not fitting:
            self._run_teams(arguments, chosen, max(team, 1))
            return
        count = next((count for count in fitting if count * self._processors >= len(spectra)), fitting[-1])
        kernel = _kernel("unfold_blocks", "iterate_in_blocks", _BLOCK_THREADS, count)
        kernel.max_dynamic_shared_size_bytes = self._shared_limit
        blocks = -(-len(spectra) // count)
        kernel(
            (blocks,),
            (_BLOCK_THREADS,),
            (*arguments, chosen, np.int32(len(spectra))),
            shared_mem=count * each,
        )

    def _run_teams(self, arguments: tuple[object, ...], spectra: cupy.ndarray, team: int) -> None:
        # The function under the RawKernel takes a cooperative launch without the device runtime's library.
        launch = _kernel("unfold_teams", "iterate_in_teams", _TEAM_THREADS).kernel
        at_once = 2 * self._processors // team
        for start in range(0, len(spectra), at_once):
            wave = spectra[start : start + at_once]
            mail = cupy.zeros((len(wave), self._rows + self._columns + 2 * team), np.uint64)
            launch(
                (team, len(wave)), (_TEAM_THREADS,), (*arguments, wave, mail), enable_cooperative_groups=True
            )

    def _fold(self) -> cupy.ndarray:
        folded = cupy.empty(self._counts.shape, np.float32)
        grid = len(folded), -(-self._rows // _TEAM_THREADS)
        arguments = *self._folding, np.int32(self._columns), self._amounts, folded
        _kernel("unfold", "fold", _TEAM_THREADS)(grid, (_TEAM_THREADS,), arguments)
        return folded


def _kernel(file: str, name: str, threads: int, spectra: int = 1) -> cupy.RawKernel:
    return load_kernel(file, name, REAL=np.dtype("f"), THREADS_PER_BLOCK=threads, SPECTRA_PER_BLOCK=spectra)


def _uploaded(plane: np.ndarray, length: int) -> cupy.ndarray:
    padded = np.zeros((len(plane), length), np.float32)
    padded[:, : plane.shape[1]] = plane
    return cupy.asarray(padded)


def _tiled(
    band: BandMatrix, rows: int, columns: int
) -> tuple[Sequence[tuple[object, ...]], list[np.ndarray]]:
    """The band as the kernels' `Matrix`, for folding and for projecting back, and each tile's groups."""
    stored = [cupy.asarray(array) for array in (band.first.astype(np.int32), band.offsets, band.weights)]
    leaders = np.arange(0, band.shape[1], _WARP)
    by_columns = np.minimum.reduceat(band.low, leaders), np.maximum.reduceat(band.high, leaders)
    tops = np.arange(0, rows, _WARP)[:, None]
    touches = (band.low < tops + _WARP) & (band.high > tops)
    ends = np.where(touches.any(axis=1), band.shape[1] - touches[:, ::-1].argmax(axis=1), 0)
    matrices = []
    all_groups = []
    for outputs, are_rows, (low, high) in (
        (rows, 1, (touches.argmax(axis=1), ends)),
        (columns, 0, by_columns),
    ):
        groups = -(-high // 4) - low // 4
        entries = np.column_stack([low // 4 * 4, groups, np.cumsum(groups) - groups, np.zeros_like(groups)])
        tiles = cupy.asarray(np.ascontiguousarray(entries, np.int32))
        weights = cupy.empty(4 * _WARP * int(groups.sum()), np.float32)
        arguments = *stored, np.int32(len(band.first)), np.int32(are_rows), tiles, weights
        _kernel("unfold", "make_tiles", _TEAM_THREADS)((len(groups),), (_TEAM_THREADS,), arguments)
        matrices.append((tiles, weights, np.int32(outputs)))
        all_groups.append(groups)
    return matrices, all_groups


def _cluster_bytes(all_groups: list[np.ndarray]) -> float:
    """The shared memory that the fullest block of a cluster would need for the vectors and its weights."""
    dealt = [np.pad(groups, (0, -len(groups) % _CLUSTER)).reshape(-1, _CLUSTER) for groups in all_groups]
    if max(map(len, dealt)) > _CLUSTER_THREADS // _WARP:  # A tile needs a warp.
        return math.inf
    both = np.concatenate(dealt)
    return 4 * _WARP * (both.size + 4 * int(both.sum(axis=0).max()))
