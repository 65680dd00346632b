"""Runs every kernel on awkward sizes, for compute-sanitizer to watch."""

import cupy
import numpy as np

from echolume import SpeckleSettings, bmode, omp, segment, separate_echoes, smooth_volume, sweep, unfold
from echolume.backends import CUDA
from echolume.contract.volume import Update
from echolume.gpu import graphs
from echolume.gpu.speckle import new_layers
from echolume.sparse.engine import Engine as Pursuits
from echolume.speckle.engine import Engine
from echolume.volume.spline import Spline

cupy.cuda.set_allocator(None)  # In a pool, an overrun would land in a neighbour and go unseen.
graphs.FRAMES_WITHOUT_GRAPH = 1  # Of two frames, the second has a graph.
for shape in [
    (1, 1, 1),
    (7, 9, 3),
    (33, 70, 1),
    (32, 49, 3),
    (530, 9, 1),
    (2, 3640, 1),
    (8192, 2, 1),
    (1, 8192, 4),
]:
    for dtype, changes in [
        (np.uint8, {}),
        (np.float32, {"method": "steered", "mask": "auto", "sharpen": 1, "persistence": 0.5}),
        (np.uint16, {"window": 7, "fill": 1, "mask": "auto", "conductance": "per-axis"}),
        (
            np.float64,
            {"window": 31, "step": 1e5, "mask": "auto", "conductance": "per-axis", "persistence": 0.5},
        ),
    ]:
        frame = np.random.default_rng(0).uniform(0, 255, shape).astype(dtype)
        engine = Engine(CUDA)
        settings = SpeckleSettings(iterations=2, **changes)
        job, value_range = engine.submit(frame, settings)
        layers = new_layers(
            (2 + bool(changes), *shape[:2], 1 if shape[2] == 1 else 4),
            np.dtype("B" if dtype is np.uint8 else "f"),
        )
        job.pack_layers(value_range, layers)
        job.wait()
        engine.submit(cupy.asarray(frame), settings)[0].wait()
for shape, fwhm in [((5,), 1), ((333,), 20), ((3, 1000), 300), ((301, 70), 4), ((1001, 33), 2)]:
    unfold(np.ones(shape), fwhm=fwhm, iterations=3, continuum=False, backend="cuda")
for spectra, shape in [(1, (200, 45)), (40, (45, 300)), (70, (130, 1)), (70, (33, 1100))]:
    response = np.random.default_rng(0).random(shape)
    unfold(np.ones((spectra, shape[0])), response=response, iterations=2, continuum=False, backend="cuda")
for shape in [(1, 1, 2), (3, 33, 65), (70, 2, 3), (9, 17, 32)]:
    for precision in ("float64", "float32"):
        volume = np.random.default_rng(0).random(shape)
        volume[0, 0, 0] = np.nan
        smooth_volume(np.dstack([volume, volume + 1]), time=0.1, precision=precision, backend="cuda")
        block = Spline(shape, np.dtype(precision), CUDA, start=(5, 5, 5), whole=(99, 99, 99))
        values = cupy.ones(shape, precision)
        block.fit(values)
        block.add_curvature(np.ones(8, precision), [Update(values, values, 0.1)])
for way in ("direct", "gram", "single"):
    Pursuits._quickest = lambda _, shape, way=way: ("direct" if shape.masked else way, 1e-3)
    for m, n, batch, dtype in [
        (1, 1, 1, "f"),
        (37, 70, 2, "d"),
        (131, 33, 2 if way == "single" else 530, "f"),
    ]:
        dictionary, signals = (
            np.random.default_rng(0).random((m, size)).astype(dtype) for size in (n, batch)
        )
        omp(dictionary, signals, sparsity=3, mask=signals > 0.3 if way == "direct" else None, backend="cuda")
Pursuits._quickest = lambda *_: ("gram", 1e-3)
omp(
    np.eye(120), np.random.default_rng(0).random((120, 2)), sparsity=120, backend="cuda"
)  # Past shared memory.
for m, n, batch, dtype in [(1, 1, 1, "f"), (37, 70, 2, "d"), (20, 9, 300, "f"), (300, 230, 1, "f")]:
    dictionary, signals = (np.random.default_rng(0).random((m, size)).astype(dtype) for size in (n, batch))
    for mask in (None, signals > 0.3):
        omp(dictionary, signals, sparsity=3, mask=mask, nonnegative=True, backend="cuda")
for m, n, batch in [(1, 1, 1), (37, 70, 2), (20, 9, 300)]:
    dictionary, signals = (np.random.default_rng(0).random((m, size)) * (1 + 1j) for size in (n, batch))
    omp(dictionary, signals, sparsity=3, backend="cuda")
for shape, geometry in [
    ((2, 17), {"width": 5}),
    ((33, 1301), {"angle": 80}),
    ((130, 515), {"radius": 9, "angle": 140}),
]:
    rf = np.random.default_rng(0).normal(size=shape) * np.cos(np.arange(shape[1]))
    for lines, kind in ((rf, "rf"), (rf + 1j, "iq")):
        bmode(lines, kind=kind, axes="lines,samples", geometry={"depth": 30, **geometry}, backend="cuda")[0]
times = np.arange(301)
pulses = sum(np.exp(-(((times - at) / 6) ** 2)) * np.cos(times + at) for at in (3, 90, 97, 298))
separate_echoes(np.tile(pulses, (5, 1)).T, sampling_rate=40, backend="cuda")
for shape in [(2, 13, 17), (7, 61, 45)]:
    frames = np.random.default_rng(0).integers(50, 200, shape, np.uint8)
    poses = np.tile([[0.2, 0, 0, 0], [0, 0.17, 0, 0], [0.03, 0.1, 1, 0], [0, 0, 0, 1]], (len(frames), 1, 1))
    poses[:, 2, 3] = np.arange(len(frames)) * 1.7
    sweep(frames, poses=poses, backend="cuda")
for shape in [(3, 20, 21), (19, 33, 41)]:
    volume = np.random.default_rng(0).normal(100, 10, shape)
    volume[: shape[0] // 2 + 1, :14, 9:] += 80  # It reaches three sides.
    segment(volume, (15, 5, 0), backend="cuda")
print("workload finished")
