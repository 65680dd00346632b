"""Running a batch's jobs. While one file is filtered, the next is opened and the last is written."""

import contextlib
import functools
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from echolume.batch.export import BatchContext, JobControl, Saved, export, identities
from echolume.batch.plan import Job, Plan, contact_sheets_in, files_of
from echolume.batch.recipe import Recipe, fingerprint, is_done
from echolume.compiling import cancelled_when
from echolume.error_messages import explain
from echolume.errors import Cancelled, InputError
from echolume.formats import read_clip
from echolume.formats.clips.writing import output_paths
from echolume.formats.staging import remove_abandoned_staging
from echolume.gpu_memory_errors import with_cpu_fallback

_FILES_AT_ONCE = 3
_SIGNAL_SECONDS = 0.1  # On Windows, Ctrl+C cannot interrupt a wait that has no timeout.

Progress = Callable[[Path, int, int], object]


@dataclass(frozen=True)
class Outcome:
    """The result for one input. "skipped" means that it was done already; `error` names file and cause.

    The sizes of the input and the output are given if it was written.
    """

    source: Path
    state: Literal["written", "skipped", "failed"]
    paths: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    error: str = ""
    bytes_read: int = 0
    bytes_written: int = 0

    @property
    def cause(self) -> str:
        """The error without the input's path."""
        return self.error.removeprefix(str(self.source)).lstrip(":, ")


@contextlib.contextmanager
def _turn(previous_done: threading.Event, done: threading.Event) -> Iterator[None]:
    """Wait for the previous file, so that files use the filter one at a time, in the batch's order."""
    previous_done.wait()
    try:
        yield
    finally:
        done.set()


@dataclass
class Batch:
    """Runs a plan. `progress` gets an input, its frames written and their total, on worker threads."""

    plan: Plan
    recipe: Recipe
    resume: bool = False
    progress: Progress | None = None
    cancel: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        if self.recipe.key and self.plan.folder and not self.plan.is_anonymous:
            raise ValueError("plan_batch needs the recipe's key, or the outputs would have the inputs' names")
        self._inputs = identities(path for job in self.plan.jobs for path in files_of(job.source))

    def run(self, jobs: Sequence[Job] | None = None) -> Generator[Outcome, None, None]:
        """Run all the plan's jobs, or the given ones. Cancelled jobs have no outcome."""
        jobs = self.plan.jobs if jobs is None else jobs
        for folder in {job.stem.parent for job in jobs}:
            remove_abandoned_staging(folder)
        done = [threading.Event() for _ in range(len(jobs) + 1)]
        done[0].set()
        with ThreadPoolExecutor(_FILES_AT_ONCE, "echolume-batch") as pool:
            try:
                futures = [pool.submit(self._attempt, job, *done[i : i + 2]) for i, job in enumerate(jobs)]
                for future in futures:
                    while not wait([future], _SIGNAL_SECONDS).done:
                        pass
                    if outcome := future.result():
                        yield outcome
            except BaseException:  # Such as Ctrl+C, or a caller that leaves early.
                self.cancel.set()
                raise

    def _attempt(self, job: Job, previous_done: threading.Event, done: threading.Event) -> Outcome | None:
        try:
            with cancelled_when(self.cancel.is_set):
                return self._export(job, previous_done, done)
        except Cancelled:
            return None
        except Exception as error:  # One file's failure must not stop the others.
            return Outcome(job.source, "failed", error=_error_text(job.source, error))
        finally:
            previous_done.wait()  # A job that never reached the filter must still pass its turn on.
            done.set()

    def _export(self, job: Job, previous_done: threading.Event, done: threading.Event) -> Outcome:
        progress = self.progress or (lambda *_: None)
        control = JobControl(functools.partial(progress, job.source), self.cancel)
        control.check()
        if job.error:
            raise InputError(job.error)
        with read_clip(job.source) as whole:
            clip = whole[self.recipe.frames] if self.recipe.frames else whole
            target = job.target(clip)
            digest = fingerprint(clip, self.recipe, self.cancel)
            control.check()
            paths = output_paths(target, len(clip))
            if self.resume and is_done(paths, len(clip), digest):
                return Outcome(job.source, "skipped", paths)
            # A resumed batch must have the same name, or it would split a DICOM series in two.
            name = f"{self.plan.folder!a} {self.recipe.to_text()}" if self.plan.folder else ""
            notices = list(job.notices)
            replaces_a_copy = self.plan.is_anonymous and paths[0].exists()

            def export_on(backend: str) -> Saved:
                context = BatchContext(name, digest, self._inputs, _turn(previous_done, done))
                return export(clip, target, replace(self.recipe, backend=backend), control, context=context)

            saved = with_cpu_fallback(export_on, self.recipe.backend, notices.append)
        if replaces_a_copy:  # Earlier pages may show text that is now blanked, in a folder that is shared.
            for page in contact_sheets_in(Path(self.plan.folder)):
                page.unlink(missing_ok=True)
        return Outcome(
            job.source, "written", paths, [*notices, *saved.notices], "", _size(clip.files), _size(paths)
        )


def _size(paths: Sequence[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def _error_text(source: Path, error: Exception) -> str:
    """Explain an error, starting with the input's path, since many files of a tree may share a name."""
    cause = explain(error)
    for subject in (str(source), source.name):
        if cause.startswith((f"{subject}:", f"{subject},")):
            return f"{source}{cause.removeprefix(subject)}"
    return f"{source}: {cause}"
