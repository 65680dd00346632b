"""Running a batch's jobs. While one file is filtered, the next is opened and the last is written."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from echolume.batch.export import BatchPlace, JobControl, Saved, export, identities
from echolume.batch.finding import files_of
from echolume.batch.plan import Job, Plan
from echolume.batch.recipe import Recipe
from echolume.batch.resume import fingerprint, is_done
from echolume.error_messages import explain
from echolume.errors import Cancelled
from echolume.formats import read_clip
from echolume.formats.clips.writing import output_paths
from echolume.formats.staging import remove_abandoned_staging
from echolume.gpu_memory_errors import with_cpu_fallback

_FILES_AT_ONCE = 3
_SIGNAL_SECONDS = 0.1  # On Windows, a wait without an end is deaf to Ctrl+C.

Progress = Callable[[Path, int, int], object]


@dataclass(frozen=True)
class Outcome:
    """What became of one input. "skipped" means that it was done already; `error` names file and cause."""

    source: Path
    state: Literal["written", "skipped", "failed"]
    paths: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    error: str = ""


class _Turn:
    """Files use the filter one after the other, in the batch's order."""

    def __init__(self, before: threading.Event, over: threading.Event) -> None:
        self._before, self._over = before, over

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        self._before.wait()
        try:
            yield
        finally:
            self._over.set()

    def give_up(self) -> None:
        self._before.wait()
        self._over.set()


class Batch:
    """`progress` gets an input, its frames written and their total. It is called on worker threads."""

    def __init__(
        self,
        plan: Plan,
        recipe: Recipe,
        *,
        resume: bool = False,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
    ) -> None:
        self._plan, self._recipe, self._resume = plan, recipe, resume
        self._progress = progress or (lambda *_: None)
        self._cancel = cancel or threading.Event()
        self._inputs = identities(path for job in plan.jobs for path in files_of(job.source))

    def run(self, jobs: Sequence[Job] | None = None) -> Generator[Outcome, None, None]:
        """Do all the plan's jobs, or a share. Those that a cancellation stops have no outcome."""
        jobs = self._plan.jobs if jobs is None else jobs
        for folder in {job.stem.parent for job in jobs}:
            remove_abandoned_staging(folder)
        gates = [threading.Event() for _ in range(len(jobs) + 1)]
        gates[0].set()
        turns = itertools.starmap(_Turn, itertools.pairwise(gates))
        with ThreadPoolExecutor(_FILES_AT_ONCE, "echolume-batch") as pool:
            try:
                for future in [pool.submit(self._attempt, *task) for task in zip(jobs, turns, strict=True)]:
                    while not wait([future], _SIGNAL_SECONDS).done:
                        pass
                    if outcome := future.result():
                        yield outcome
            except BaseException:  # Such as Ctrl+C, or a caller that leaves early.
                self._cancel.set()
                raise

    def _attempt(self, job: Job, turn: _Turn) -> Outcome | None:
        try:
            return self._do(job, turn)
        except Cancelled:
            return None
        except Exception as error:  # Whatever one file does, the rest go on.
            return Outcome(job.source, "failed", error=_blame(job.source, error))
        finally:
            turn.give_up()

    def _do(self, job: Job, turn: _Turn) -> Outcome:
        control = JobControl(functools.partial(self._progress, job.source), self._cancel)
        control.check()
        with read_clip(job.source) as clip:
            target, digest = job.target(clip), fingerprint(clip, self._recipe, control)
            paths = output_paths(target, len(clip))
            if self._resume and is_done(paths, len(clip), digest):
                return Outcome(job.source, "skipped", paths)
            # A resumed batch is the same batch, or it would split a DICOM series in two.
            name = f"{self._plan.folder!a} {self._recipe.to_text()}" if self._plan.folder else ""
            notices = list(job.notices)

            def export_on(backend: str) -> Saved:
                place = BatchPlace(name, digest, self._inputs, turn.taken())
                return export(clip, target, replace(self._recipe, backend=backend), control, place=place)

            saved = with_cpu_fallback(export_on, self._recipe.backend, notices.append)
        return Outcome(job.source, "written", paths, [*notices, *saved.notices])


def _blame(source: Path, error: Exception) -> str:
    """Start with the input's path. A clip knows only its name, which many files of a tree may share."""
    cause = explain(error)
    for subject in (str(source), source.name):
        if cause.startswith((f"{subject}:", f"{subject},")):
            return f"{source}{cause.removeprefix(subject)}"
    return f"{source}: {cause}"
