"""The first run after installing, which compiles, against the second. Each case has an empty cache.

Arguments choose the cases whose names contain them.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import report
from PIL import Image

from echolume.live.simulator import simulated_clip

_DESPECKLE = "import echolume, numpy; echolume.despeckle(numpy.load('frame.npy'), backend='cpu')"
_OMP = "import echolume, numpy; echolume.omp(**numpy.load('batch.npz'), sparsity=16, backend='cpu')"
_COMMANDS = {
    "despeckle, a grey picture": "despeckle grey.png -o {}.png",
    "despeckle, RGB": "despeckle rgb.png -o {}.png",
    "despeckle, 16 bits": "despeckle deep.png -o {}.png",
    "despeckle, a clip": "despeckle clip.npy -o {}.npy",
    "despeckle, classic": "despeckle grey.png -o {}.png --preset classic",
    "despeckle, flat": "despeckle grey.png -o {}.png --preset flat",
    "despeckle, natural": "despeckle grey.png -o {}.png --preset natural",
    "reconstruct, one signal": "reconstruct -o {}.csv",
    "reconstruct, a batch": "reconstruct signals.npy --dictionary dictionary.npy --sparsity 16 -o {}.npy",
    "reconstruct, an image": "reconstruct small.png -o {}.png",
    "reconstruct, RF lines": "reconstruct --job rf -o {}.csv",
}
_CASES = {
    **{name: ["-m", "echolume", *line.split(), "--backend", "cpu"] for name, line in _COMMANDS.items()},
    "Python, despeckle": ["-c", _DESPECKLE],
    "Python, omp": ["-c", _OMP],
}


def _write_inputs(folder: Path) -> None:
    clip = simulated_clip()
    frame = clip[0]
    np.save(folder / "frame.npy", frame)
    np.save(folder / "clip.npy", [clip[index] for index in range(10)])
    Image.fromarray(frame).save(folder / "grey.png")
    Image.fromarray(frame.astype(np.uint16) * 257).save(folder / "deep.png")
    Image.fromarray(frame[200:328, 272:400]).save(folder / "small.png")
    colour = np.dstack([frame] * 3)
    colour[300:320, 380:420] = 255, 0, 0
    Image.fromarray(colour).save(folder / "rgb.png")
    random = np.random.default_rng(0)
    dictionary = random.standard_normal((128, 512))
    signals = dictionary @ (random.standard_normal((512, 200)) * (random.random((512, 200)) < 0.02))
    np.save(folder / "dictionary.npy", dictionary)
    np.save(folder / "signals.npy", signals)
    np.savez(folder / "batch.npz", dictionary=dictionary, signals=signals)


def _seconds(arguments: list[str], folder: Path, cache: Path) -> np.ndarray:
    """Wall-clock and processor time."""
    output = f"out{time.monotonic_ns()}"
    command = [sys.executable, *(argument.format(output) for argument in arguments)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    before = os.times()
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    wall = time.perf_counter() - started
    return np.array([wall, sum(os.times()[2:4]) - sum(before[2:4])])


def main() -> None:
    print("First use: seconds for the first process and the second, and their ratio")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_inputs(folder)
        for number, (case, arguments) in enumerate(_CASES.items()):
            if sys.argv[1:] and not any(word in case for word in sys.argv[1:]):
                continue
            first, second = (_seconds(arguments, folder, folder / f"cache{number}") for _ in range(2))
            figures = (f"{a:5.1f} {b:5.2f} {a / b:4.1f}×" for a, b in zip(first, second, strict=True) if b)
            report(case, "    on the processors:".join(figures))


if __name__ == "__main__":
    main()
