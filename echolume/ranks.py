"""The ranks of `mpiexec`. Started any other way, the process is the only rank."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from echolume.errors import BackendError, InputError

# What Open MPI, MPICH's family and Slurm tell a rank before MPI starts.
_SIZE = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")
_LOCAL_RANK = ("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID")
_SPIN_SECONDS = 0.25  # A long message moves only while both ranks test for it.
_BARRIER_SPIN_SECONDS = 0.005
_POLL_SECONDS = 0.002

Value = TypeVar("Value")


class Ranks:
    """Make this before CUDA or Numba starts: each reads its share of the machine only once.

    Attributes
    ----------
    on_host, on_gpu : how many ranks, this one included, share its host and its GPU.
    failed_together : whether an error has been raised on every rank, so that none waits for another.
    world : the MPI communicator, or None for a lone process.
    """

    def __init__(self) -> None:
        self.rank = 0
        self.size = _from_environment(_SIZE) or 1
        self.on_host = self.on_gpu = 1
        self.failed_together = False
        self.world: Any = None
        if self.size == 1:
            return
        take_one_gpu(_from_environment(_LOCAL_RANK))  # First, because some MPI libraries start CUDA.
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise BackendError(
                "under mpiexec, the ranks need mpi4py to share the work; install Echolume's mpi extra "
                f"({' '.join(str(error).split())})"
            ) from error
        self.world = MPI.COMM_WORLD
        if self.world.size != self.size:
            raise BackendError(
                "mpi4py uses another MPI library than this mpiexec; start it with its own mpiexec"
            )
        self.rank = self.world.rank
        if len(set(self.gather(tuple(sys.argv[1:])))) > 1:
            raise InputError("the ranks share one job, so all must be given the same arguments")
        host = socket.gethostname()
        cores = _cores()
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES")
        near = [(theirs, card) for where, theirs, card in self.gather((host, cores, gpu)) if where == host]
        self.on_host = len(near)
        self.on_gpu = sum(card == gpu for _, card in near)
        sharers = sum(bool(theirs & cores) for theirs, _ in near)
        os.environ.setdefault("NUMBA_NUM_THREADS", str(max(1, len(cores) // sharers)))

    def gather(self, value: Value) -> list[Value]:
        """Every rank's value, once all have come."""
        if self.world is None:
            return [value]
        finish(self.world.Ibarrier(), spin_seconds=_BARRIER_SPIN_SECONDS)
        return self.world.allgather(value)

    def most(self, number: int) -> int:
        """The largest of the ranks' numbers."""
        if self.world is None:
            return number
        from mpi4py import MPI

        largest = np.array([number])
        finish(self.world.Iallreduce(MPI.IN_PLACE, largest, MPI.MAX))
        return int(largest[0])

    def agree(self, decide: Callable[[], Value]) -> Value:
        """The first rank decides. All get its answer, or its error."""
        return cast(Value, self.gather(self.together(decide if self.rank == 0 else lambda: None))[0])

    def together(self, work: Callable[[], Value]) -> Value:
        """Each rank does its own work, which sends no message. If any fails, all get the first error."""
        problem = None
        try:
            answer = work()
        except Exception as error:
            problem = error
        if first := next(filter(None, self.gather(problem)), None):
            self.failed_together = True
            raise first
        return answer


def finish(*requests: Any, spin_seconds: float = _SPIN_SECONDS) -> None:
    """Wait for MPI requests. MPI's own wait would spin on a core that another rank may need."""
    spin_until = time.monotonic() + spin_seconds
    while not all([request.Test() for request in requests]):  # noqa: C419  Each test moves its message on.
        if time.monotonic() > spin_until:
            time.sleep(_POLL_SECONDS)
        elif hasattr(os, "sched_yield"):
            os.sched_yield()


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


def _from_environment(names: tuple[str, ...]) -> int:
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdecimal()), 0)


def _cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
