"""One rank's block of a volume that is smoothed as a whole."""

from typing import cast

import numpy as np

from echolume.backends import CPU, get_backend, on_host
from echolume.cluster.communication import HaloExchange
from echolume.cluster.settings import ClusterSettings
from echolume.cluster.shared_spline import SharedSpline
from echolume.cluster.split import Split, shape_of, within
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.memory import check_fits
from echolume.formats.volume import Box, VolumeSource
from echolume.ranks import Ranks
from echolume.volume.flow import Flow, check_extremes, check_room
from echolume.volume.gaps import REACH, Gaps, fill_gaps, finite_extremes
from echolume.volume.settings import FlowSettings
from echolume.volume.spline import Spline

_WORD = 1 << 64


class Block:
    """A rank's part of the source, and its flow. All ranks must create theirs together.

    `digest` is a checksum of the whole volume, whatever the split.
    """

    def __init__(
        self,
        source: VolumeSource,
        ranks: Ranks,
        split: Split,
        settings: FlowSettings,
        cluster: ClusterSettings,
        backend: str,
    ) -> None:
        self.box = split.box(ranks.rank)
        self.halo = HaloExchange(ranks, split, cluster.messaging)
        self._source = source
        self._settings = settings
        self._backend = ranks.together(lambda: get_backend(backend))
        self._gaps: Gaps | None = None
        ranks.together(lambda: self._check_room(ranks))
        data = ranks.together(lambda: source.read(self.box))
        per_rank = ranks.gather((*finite_extremes(data), _digest(data, self.box)))
        lows, highs, gaps, digests = zip(*per_rank, strict=True)
        self._extremes = (min(lows), max(highs))
        self.digest = f"{sum(digests) % _WORD:016x}"
        self.flow = ranks.together(lambda: self._start(data, any(gaps), cluster.width))

    def result(self) -> np.ndarray:
        """Return the block's voxels on the host, with their gaps. The flow cannot continue afterwards."""
        values = on_host(self.flow.finish())
        if self._gaps is not None:
            self._gaps.put_back(values)
        return values

    def _check_room(self, ranks: Ranks) -> None:
        shape = shape_of(self.box)
        sharers = ranks.on_gpu if self._backend.is_gpu else ranks.on_host
        with errors_prefixed(self._source.header.name):
            check_room(shape, self._settings, self._backend, sharers=sharers)
            if self._backend.is_gpu:
                size = np.prod(shape) * np.dtype(self._settings.precision).itemsize
                check_fits(int(size) * ranks.on_host, "the result")

    def _start(self, data: np.ndarray, has_gaps: bool, width: int) -> Flow:
        header = self._source.header
        dtype = np.dtype(self._settings.precision)
        with errors_prefixed(header.name):
            check_extremes(*self._extremes, self._settings)
        if has_gaps:
            self._gaps = Gaps(data)
            data = self._filled(data, dtype)
        backend = self._backend
        if width:
            spline: Spline = SharedSpline(self.box, header.shape, dtype, backend, self.halo, width)
        else:
            spline = Spline(shape_of(self.box), dtype, backend)
        return Flow(data, header.spacing, self._settings, backend, extremes=self._extremes, spline=spline)

    def _filled(self, data: np.ndarray, dtype: np.dtype) -> np.ndarray:
        spans = zip(self.box, self._source.header.shape, strict=True)
        wider = cast(Box, tuple(slice(max(s.start - REACH, 0), min(s.stop + REACH, n)) for s, n in spans))
        values = (data if wider == self.box else self._source.read(wider)).astype(dtype, copy=False)
        fill_gaps(values, sum(self._extremes) / 2, CPU)
        return values[within(self.box, wider)]


def _digest(data: np.ndarray, box: Box) -> int:
    """Sum each voxel's bits times an odd number for each index. Sums wrap, so their order does not matter."""
    k, j, i = (
        (np.arange(span.start, span.stop, dtype=np.uint64) + np.uint64(salt)) ** 3 * 2 + 1
        for span, salt in zip(box, (1_000_003, 2_000_003, 3_000_017), strict=True)
    )
    sums = np.array([j @ (plane.view(f"u{data.itemsize}") @ i) for plane in data], np.uint64)
    return int(k @ sums)
