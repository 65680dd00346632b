"""The state of a long run, in a folder beside its output. Any number of ranks can resume from it."""

import contextlib
import functools
import json
import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from echolume.cluster.split import Split, overlap, shape_of, within
from echolume.errors import InputError
from echolume.formats.file_errors import errors_prefixed
from echolume.formats.json_files import load_document, parse_document, save_document
from echolume.formats.parsers.npy import read_header
from echolume.formats.staging import open_output, remove_abandoned_staging, staged
from echolume.ranks import Ranks
from echolume.volume.spline import Triple

FORMAT = "echolume-smoothing-checkpoint"
VERSION = 1


class Checkpoint:
    """A file for each rank's block, and an index. That is written last, so a kill leaves the old state."""

    def __init__(self, output: Path, ranks: Ranks, split: Split) -> None:
        self.folder = output.with_name(f"{output.name}.checkpoint")
        self._index = self.folder / "checkpoint.json"
        self._ranks = ranks
        self._split = split

    def exists(self) -> bool:
        return self._ranks.agree(lambda: os.path.lexists(self._index))

    def refuse_unfinished(self) -> None:
        raise InputError(f"{self.folder}: it holds an unfinished run; add --resume, or delete the folder")

    def save(self, job: dict[str, Any], step: int, values: np.ndarray) -> None:
        """Save this rank's values after a step. `job` describes all that the result depends on."""

        def write_block() -> None:
            with staged([self._block(step, self._ranks.rank)]) as (path,), open_output(path) as file:
                np.save(file, values)

        def commit() -> None:
            parts = self._split.parts
            index = {"format": FORMAT, "version": VERSION, "job": job, "step": step, "parts": parts}
            save_document(json.dumps(index, indent=2), self._index)
            self._remove_blocks(keep={self._block(step, rank) for rank in range(self._ranks.size)})

        self._ranks.together(write_block)
        self._ranks.agree(commit)

    def load(self, job: dict[str, Any]) -> tuple[int, np.ndarray]:
        """Return the number of completed steps, and this rank's block after them."""
        parse = functools.partial(_parse, job=job, shape=self._split.shape)
        step, earlier = self._ranks.agree(lambda: load_document(self._index, parse))
        return step, self._ranks.together(lambda: self._assemble(step, earlier, np.dtype(job["precision"])))

    def remove(self) -> None:
        """Delete the checkpoint, but no other file in its folder. Call it on the first rank only."""
        with contextlib.suppress(OSError):
            self._index.unlink(missing_ok=True)
            self._remove_blocks(keep=set())
            self.folder.rmdir()

    def _block(self, step: int, rank: int) -> Path:
        return self.folder / f"step-{step}-block-{rank}.npy"

    def _remove_blocks(self, keep: set[Path]) -> None:
        remove_abandoned_staging(self.folder)
        for path in set(self.folder.glob("step-*-block-*.npy")) - keep:
            if re.fullmatch(r"step-\d+-block-\d+", path.stem):
                path.unlink()

    def _assemble(self, step: int, earlier: Split, dtype: np.dtype) -> np.ndarray:
        box = self._split.box(self._ranks.rank)
        values = np.empty(shape_of(box), dtype)
        for rank in range(math.prod(earlier.parts)):
            stored_box = earlier.box(rank)
            if shared := overlap(box, stored_box):
                path = self._block(step, rank)
                with errors_prefixed(str(path)):
                    _check_block(path, shape_of(stored_box), dtype)
                    values[within(shared, box)] = np.load(path, mmap_mode="r")[within(shared, stored_box)]
        return values


def _check_block(path: Path, shape: Triple, dtype: np.dtype) -> None:
    with path.open("rb") as file:
        stored_shape, _, stored = read_header(file)
        if stored_shape != shape or stored.name != dtype.name:
            raise InputError("it is not the block that the checkpoint names")
        # Mapping a short file would fail on Windows with a misleading error about memory.
        if file.tell() + math.prod(shape) * stored.itemsize > file.seek(0, os.SEEK_END):
            raise InputError("it is damaged or cut short")


def _parse(text: bytes, job: dict[str, Any], shape: Triple) -> tuple[int, Split]:
    index = parse_document(text, FORMAT, VERSION, "checkpoint", ("job", "step", "parts"))
    earlier = index.get("job")
    step = index.get("step")
    parts = index.get("parts")
    if not isinstance(earlier, dict) or job.keys() - earlier.keys():
        raise _damaged("job")
    for name, value in job.items():
        if earlier[name] != value:
            cause = "another volume" if name == "voxels" else f"{name} {earlier[name]}, not {value}"
            advice = "repeat that run's arguments, or delete its folder"
            raise InputError(f"it is of a run with {cause}; {advice}")
    if not (isinstance(step, int) and 0 <= step <= job["steps"]):
        raise _damaged("step")
    match parts:
        case [int(k), int(j), int(i)] if min(parts) > 0 and Split(shape, (k, j, i)).fits(0):
            return int(step), Split(shape, (int(k), int(j), int(i)))  # JSON's true counts as an int.
    raise _damaged("parts")


def _damaged(entry: str) -> InputError:
    return InputError(f'its "{entry}" is missing or damaged; delete its folder to start again')
