"""Smoothing a file into a file, on one rank or many."""

import dataclasses
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from echolume.backends import on_host
from echolume.cluster.block import Block
from echolume.cluster.checkpoint import Checkpoint
from echolume.cluster.communication import receive_slabs, send_slabs
from echolume.cluster.settings import ClusterSettings
from echolume.cluster.split import Split, choose_split
from echolume.errors import Cancelled
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.staging import remove_abandoned_staging
from echolume.formats.volume import VolumeSource
from echolume.formats.volumes.writing import check_output, write_slabs
from echolume.ranks import Ranks
from echolume.volume.settings import FlowSettings, plan_steps
from echolume.volume.spline import Triple

_CONTINUE, _SAVE, _STOP, _SAVE_AND_STOP = range(4)  # All ranks take the greatest action that any proposes.
_SECONDS_WORTH_KEEPING = 10


@dataclass(frozen=True, kw_only=True)
class SmoothingJob:
    """A job that every rank runs. `dtype` is the output's, and `parts` the blocks along (k, j, i)."""

    output: Path
    settings: FlowSettings
    cluster: ClusterSettings
    backend: str = "auto"
    dtype: str | None = None
    parts: Triple | None = None
    resume: bool = False

    def run(
        self,
        source: VolumeSource,
        ranks: Ranks,
        stop: threading.Event,
        progress: Callable[[int, int], object],
        notify: Callable[[str], object],
    ) -> None:
        """Smooth and write. If any rank's `stop` is set, all raise `Cancelled`, after any due checkpoint."""
        header = source.header
        count, dt = ranks.agree(lambda: plan_steps(self.settings, header.spacing))

        def prepare() -> Split:
            check_output(self.output, header, self.dtype)
            with errors_prefixed(header.name):
                return choose_split(header.shape, ranks.size, self.cluster.width, self.parts)

        split = ranks.agree(prepare)
        checkpoint = Checkpoint(self.output, ranks, split)
        resuming = checkpoint.exists()
        if resuming and not self.resume:
            ranks.agree(checkpoint.refuse_unfinished)
        if ranks.size > 1 and not self.cluster.width:
            notify("with --width 0 each block is smoothed on its own, which leaves seams")

        block = Block(source, ranks, split, self.settings, self.cluster, self.backend)
        record = dataclasses.asdict(self.settings) | {"dt": dt}
        job = record | {"steps": count, "voxels": block.digest, "spacing": list(header.spacing)}
        done = 0
        if resuming:
            done, values = checkpoint.load(job)
            block.flow.restore(values)
            del values
            notify(f"resuming after step {done} of {count}")

        saved_at = time.monotonic()
        for step in range(done + 1, count + 1):
            block.flow.step(dt)
            block.flow.wait()
            progress(step, count)
            action = ranks.most(self._next_action(time.monotonic() - saved_at, stop.is_set()))
            if action in (_SAVE, _SAVE_AND_STOP):
                checkpoint.save(job, step, on_host(block.flow.values))
                saved_at = time.monotonic()
            if action in (_STOP, _SAVE_AND_STOP):
                advice = "; run it again with --resume to go on" if checkpoint.exists() else ""
                raise Cancelled(f"stopped after step {step} of {count}{advice}")

        values = block.result()
        if ranks.rank:
            send_slabs(ranks, split, values)
            return
        remove_abandoned_staging(self.output.parent)
        slabs = receive_slabs(ranks, split, values)
        for notice in write_slabs(self.output, header, slabs, dtype=self.dtype, record=record):
            notify(notice)
        checkpoint.remove()

    def _next_action(self, unsaved_seconds: float, stopping: bool) -> int:
        interval = self.cluster.checkpoint_every
        if stopping:
            return _SAVE_AND_STOP if unsaved_seconds >= min(interval, _SECONDS_WORTH_KEEPING) else _STOP
        return _SAVE if unsaved_seconds >= interval else _CONTINUE
