"""Smoothing a file into a file, on one rank or many."""

import dataclasses
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from echolume.backends import on_host
from echolume.cluster.block import Block
from echolume.cluster.checkpoint import Checkpoint
from echolume.cluster.communication import receive_slabs, send_slabs
from echolume.cluster.settings import ClusterSettings
from echolume.cluster.split import Split, choose_split
from echolume.errors import Cancelled, InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.staging import remove_abandoned_staging
from echolume.formats.volume import VolumeSource
from echolume.formats.volumes.writing import check_output, write_slabs
from echolume.ranks import Ranks
from echolume.volume.settings import FlowSettings, plan_steps
from echolume.volume.spline import Triple

_GO_ON, _SAVE, _STOP, _SAVE_AND_STOP = range(4)
_SECONDS_WORTH_KEEPING = 10


@dataclass(frozen=True, kw_only=True)
class SmoothingJob:
    """Every rank runs it. `dtype` is the output's, and `parts` the blocks along (k, j, i)."""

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
        """Once `stop` is set on any rank, all raise `Cancelled`, and keep what is worth a checkpoint."""
        header = source.header
        count, dt = ranks.agree(lambda: plan_steps(self.settings, header.spacing))

        def prepare() -> Split:
            check_output(self.output, header, self.dtype)
            with errors_prefixed(header.name):
                return choose_split(header.shape, ranks.size, self.cluster.width, self.parts)

        split = ranks.agree(prepare)
        checkpoint = Checkpoint(self.output, ranks, split)
        if (resuming := checkpoint.exists()) and not self.resume:
            ranks.agree(lambda: _refuse(checkpoint))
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

        self._advance(block, range(done + 1, count + 1), job, checkpoint, ranks, stop, progress)

        values = block.result()
        if ranks.rank:
            send_slabs(ranks, split, values)
            return
        remove_abandoned_staging(self.output.parent)
        slabs = receive_slabs(ranks, split, values)
        for notice in write_slabs(self.output, header, slabs, dtype=self.dtype, record=record):
            notify(notice)
        checkpoint.remove()

    def _advance(
        self,
        block: Block,
        steps: range,
        job: dict[str, Any],
        checkpoint: Checkpoint,
        ranks: Ranks,
        stop: threading.Event,
        progress: Callable[[int, int], object],
    ) -> None:
        saved_at, interval = time.monotonic(), self.cluster.checkpoint_every
        for step in steps:
            block.flow.step(job["dt"])
            block.flow.wait()
            progress(step, job["steps"])
            unsaved = time.monotonic() - saved_at
            order = _SAVE if unsaved >= interval else _GO_ON
            if stop.is_set():
                order = _SAVE_AND_STOP if unsaved >= min(interval, _SECONDS_WORTH_KEEPING) else _STOP
            order = ranks.most(order)
            if order in (_SAVE, _SAVE_AND_STOP):
                checkpoint.save(job, step, on_host(block.flow.values))
                saved_at = time.monotonic()
            if order in (_STOP, _SAVE_AND_STOP):
                advice = "; run it again with --resume to go on" * checkpoint.exists()
                raise Cancelled(f"stopped after step {step} of {job['steps']}{advice}")


def _refuse(checkpoint: Checkpoint) -> None:
    raise InputError(f"{checkpoint.folder}: it holds an unfinished run; add --resume, or delete the folder")
