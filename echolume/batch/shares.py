"""Sharing a batch among the ranks of `mpiexec`."""

import heapq
from pathlib import Path

from echolume.batch.plan import Job, files_of


def shares(jobs: list[Job], count: int) -> list[list[Job]]:
    """Split the jobs into `count` lists of about as many bytes each, keeping their order."""
    sizes = [_bytes_in(job.source) for job in jobs]
    owners = {}
    loads = [(0, rank) for rank in range(count)]
    for index in sorted(range(len(jobs)), key=lambda index: -sizes[index]):
        load, owners[index] = loads[0]
        heapq.heapreplace(loads, (load + sizes[index] + 1, owners[index]))
    return [[job for index, job in enumerate(jobs) if owners[index] == rank] for rank in range(count)]


def _bytes_in(source: Path) -> int:
    try:
        return sum(path.stat().st_size for path in files_of(source))
    except OSError:
        return 0
