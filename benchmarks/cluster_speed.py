"""One volume on many MPI ranks of this host, and what its messages predict for a cluster."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from common import backends, median_ms, report

from echolume.cluster.block import Block
from echolume.cluster.settings import ClusterSettings
from echolume.cluster.split import choose_split, shape_of
from echolume.formats.volume import VolumeHeader, VolumeSource
from echolume.ranks import Ranks
from echolume.volume.settings import FlowSettings

SHAPE, STEPS = (320, 320, 320), 9
MODEL_SIDE, LATENCY, BANDWIDTH = 1024, 2e-6, 1e9  # Seconds a message, and bytes a second, for each rank.


def time_steps(backend: str, in_a_row: bool, answer: Path) -> None:
    """What each rank runs."""
    ranks = Ranks()
    header = VolumeHeader(name="noise", shape=SHAPE, dtype=np.dtype(float))
    source = VolumeSource(header, lambda box: np.random.default_rng(ranks.rank).random(shape_of(box)))
    split = choose_split(SHAPE, ranks.size, ClusterSettings.width, (ranks.size, 1, 1) if in_a_row else None)
    figures: dict[str, object] = {"split": " × ".join(map(str, split.parts[::-1]))}
    for messaging in ("two-round", "naive")[: ranks.size]:
        cluster = ClusterSettings(messaging=messaging)
        block = Block(source, ranks, split, FlowSettings(integrator="euler"), cluster, backend)
        times = []
        for _ in range(STEPS + 1):
            block.flow.step(1e-3)
            block.flow.wait()
            ranks.most(0)
            times.append(perf_counter())
        figures[messaging] = 1000 * float(np.median(np.diff(times)))
        figures["messages"] = ranks.most(block.halo.messages // (STEPS + 1))
        figures["bytes"] = ranks.most(block.halo.bytes // (STEPS + 1))
    if ranks.rank == 0:
        answer.write_text(json.dumps(figures))  # MPI itself writes to the output.


def launch(ranks: int, backend: str, layout: str = "best") -> dict:
    mpiexec = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    settings = {
        "NUMBA_NUM_THREADS": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
    }
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "figures.json")
        command = [mpiexec, "-n", str(ranks), sys.executable, __file__, backend, layout, answer]
        subprocess.run(command, env=os.environ | settings, stdout=subprocess.DEVNULL, check=True)
        return json.loads(answer.read_text())


def measure(backend: str, layouts: list[tuple[int, str]]) -> float:
    alone = launch(1, backend)["two-round"]
    report("1 rank", f"{alone:.1f} ms")
    for ranks, layout in layouts:
        got = launch(ranks, backend, layout)
        report(
            f"{ranks} ranks as {got['split']}; ≤ {got['messages']} messages, {got['bytes'] / 1e6:.1f} MB",
            f"{got['two-round']:.1f} ms: {alone / got['two-round']:.1f} times; naive {got['naive']:.1f} ms",
        )
    return alone


def model(seconds_a_voxel: float) -> None:
    """An inner block sends 12 messages an evaluation, and 6 planes along each axis."""
    print(f"A model, not a measurement: an Euler step of {MODEL_SIDE}³ on ranks as fast as this host's one")
    planes = np.ones((256, 256, 256))[:, :, : ClusterSettings.width]
    seconds_to_weigh = median_ms(lambda: planes @ planes[0, 0], 0.2) / 1000 / planes.size
    for parts in (4, 8, 16, 32):
        side = MODEL_SIDE // parts
        sent, weighed = 18 * side**2 * 8, 6 * ClusterSettings.width * side**2
        seconds = seconds_a_voxel * side**3 + seconds_to_weigh * weighed + 12 * LATENCY + sent / BANDWIDTH
        gain = seconds_a_voxel * MODEL_SIDE**3 / seconds
        report(
            f"{parts**3} ranks; 12 messages, {sent / 1e6:.2f} MB",
            f"{1000 * seconds:.2f} ms: {gain:.0f} times",
        )


if __name__ == "__main__" and len(sys.argv) > 1:
    time_steps(sys.argv[1], sys.argv[2] == "row", Path(sys.argv[3]))
elif __name__ == "__main__":
    counts = [count for count in (2, 4, 8, 16) if count <= max(os.cpu_count() or 1, 2)]
    print(f"An Euler step of {SHAPE[0]}³, float64, on ranks of one thread")
    one = measure("cpu", [(count, "best") for count in counts] + [(counts[-1], "row")] * (counts[-1] > 2))
    if "cuda" in backends():
        print("The same on ranks that share the GPU")
        measure("cuda", [(4, "best")])
    model(one / 1000 / np.prod(SHAPE))
