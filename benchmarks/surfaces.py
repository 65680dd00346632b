"""The accuracy and the time of segments' surfaces and statistics: python benchmarks/surfaces.py"""

import math
import time

import numpy as np
import trimesh

from echolume import Volume
from echolume.formats.segmentation import Segmentation, default_segment
from echolume.segmentation.statistics import segment_statistics
from echolume.segmentation.surface import segment_surface

Spacing = tuple[float, float, float]


def segmented(mask: np.ndarray, spacing: Spacing) -> Segmentation:
    volume = Volume.from_array(mask.astype(np.uint8), spacing=spacing)
    return Segmentation(volume.data, (default_segment(1),), volume.header)


def ball(radius: float, spacing: Spacing) -> Segmentation:
    axes = [np.arange(-radius - 1.27 * step, radius + step, step) for step in spacing]
    squares = sum(axis**2 for axis in np.meshgrid(*axes, indexing="ij", sparse=True))
    return segmented(np.asarray(squares) <= radius**2, spacing)


def print_errors(name: str, segmentation: Segmentation, volume: float, area: float) -> None:
    mesh = segment_surface(segmentation)
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces)
    size = " × ".join(f"{step:g}" for step in segmentation.header.spacing[::-1])
    print(f"| {name} | {size} | {solid.volume / volume - 1:+.1%} | {solid.area / area - 1:+.1%} |")


def main() -> None:
    for spacing in ((1, 1, 1), (1, 0.5, 0.4), (2, 0.5, 0.5)):
        print_errors("ball, 24 mm wide", ball(12, spacing), 4 / 3 * math.pi * 12**3, 4 * math.pi * 12**2)
    print_errors("cube, 20 mm wide", segmented(np.ones((20, 20, 20)), (1, 1, 1)), 8000, 2400)
    print_errors("sheet, 40 × 40 × 1 mm", segmented(np.ones((1, 40, 40)), (1, 1, 1)), 1600, 3360)
    for radius in (30, 120):
        segmentation = ball(radius, (1, 1, 1))
        start = time.perf_counter()
        triangles = len(segment_surface(segmentation).faces)
        middle = time.perf_counter()
        segment_statistics(segmentation, segmentation.labels)
        seconds = f"surface {middle - start:.2f} s, all statistics {time.perf_counter() - middle:.2f} s"
        print(f"A ball {2 * radius} voxels wide, {triangles:,} triangles: {seconds}")


if __name__ == "__main__":
    main()
