"""Sharing a batch among the ranks of `mpiexec`. Started any other way, the process is the only rank."""

import contextlib
import heapq
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from echolume.batch.finding import files_of
from echolume.batch.plan import Job
from echolume.errors import BackendError, InputError

# What Open MPI, MPICH's family and Slurm tell a rank before MPI starts.
_SIZE = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")
_LOCAL_RANK = ("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID")
_POLL_SECONDS = 0.02

Value = TypeVar("Value")


class Ranks:
    """Make this before CUDA or Numba starts: each reads its share of the machine only once."""

    def __init__(self) -> None:
        self.rank, self.size = 0, _launcher_says(_SIZE) or 1
        self._world: Any = None
        if self.size == 1:
            return
        take_one_gpu(_launcher_says(_LOCAL_RANK))  # First, because some MPI libraries start CUDA.
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise BackendError(
                "under mpiexec, the ranks need mpi4py to share the files; install Echolume's mpi extra "
                f"({' '.join(str(error).split())})"
            ) from error
        self._world = MPI.COMM_WORLD
        if self._world.size != self.size:
            raise BackendError(
                "mpi4py uses another MPI library than this mpiexec; start it with its own mpiexec"
            )
        self.rank = self._world.rank
        if len(set(self.gather(tuple(sys.argv[1:])))) > 1:
            raise InputError("the ranks share one batch, so all must be given the same arguments")
        host, cores = socket.gethostname(), _cores()
        rivals = sum(where == host and bool(theirs & cores) for where, theirs in self.gather((host, cores)))
        os.environ.setdefault("NUMBA_NUM_THREADS", str(max(1, len(cores) // rivals)))

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, once all have come. MPI's own waiting would spin on a core that others need."""
        if self._world is None:
            return [value]
        arrival = self._world.Ibarrier()
        while not arrival.Test():
            time.sleep(_POLL_SECONDS)
        return self._world.allgather(value)

    def agree(self, decide: Callable[[], Value]) -> Value:
        """The first rank decides. All get its answer, or its error."""
        answer: Any = None
        if self.rank == 0:
            try:
                answer = decide()
            except Exception as error:
                answer = error
        answer = self.gather(answer)[0]
        if isinstance(answer, Exception):
            raise answer
        return answer


def shares(jobs: list[Job], count: int) -> list[list[Job]]:
    """Split the jobs so that each share has about as many bytes, keeping their order."""
    sizes, owners = [_bytes_in(job.source) for job in jobs], {}
    loads = [(0, rank) for rank in range(count)]
    for index in sorted(range(len(jobs)), key=lambda index: -sizes[index]):
        load, owners[index] = loads[0]
        heapq.heapreplace(loads, (load + sizes[index] + 1, owners[index]))
    return [[job for index, job in enumerate(jobs) if owners[index] == rank] for rank in range(count)]


def take_one_gpu(local_rank: int) -> None:
    """Hide the other GPUs, so that every thread of this process uses the same one."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        visible = ""
        with contextlib.suppress(OSError, subprocess.CalledProcessError):  # No driver.
            query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
            visible = subprocess.run(query, capture_output=True, text=True, check=True).stdout
    gpus = visible.replace(",", " ").split()
    if len(gpus) > 1:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[local_rank % len(gpus)]


def _launcher_says(names: tuple[str, ...]) -> int:
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdecimal()), 0)


def _cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def _bytes_in(source: Path) -> int:
    try:
        return sum(path.stat().st_size for path in files_of(source))
    except OSError:
        return 0
