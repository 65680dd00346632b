"""The smooth, closed surface of a mask.

Marching cubes on the bare mask gives the triangles, with a vertex on each line between a voxel inside and one
outside. Smoothing only slides each vertex along its line. So the surface stays closed and manifold, and every
voxel's centre stays on its own side, however thin the part.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from echolume.errors import InputError
from echolume.formats.memory import check_fits
from echolume.formats.meshes import Mesh
from echolume.formats.segmentation import Segmentation, check_segmentation
from echolume.formats.volume import Box, Progress
from echolume.segmentation.boxes import enclosing

# At exactly 0.5 the ambiguous cubes tie, and the result is not manifold. Below it, voxels that share an edge
# are joined, which keeps a slanted sheet in one piece.
_LEVEL = 0.4
_BLUR = 1.4  # In voxels, along the coarsest axis.
_WIDEST_BLUR = 3.0
_AVERAGING_ROUNDS = 24
_LEAST_SLOPE = 0.05  # Of the blurred mask along a line. Below it, the crossing is poorly defined.
_THIN_DAMPING = 0.6
_MARGIN = 0.02  # The least share of its line between a vertex and a voxel's centre.
_WIDEST_MARGIN = 0.25
_VOLUME_ROUNDS = 4
_SLAB_VOXELS = 1 << 21
# Marching cubes and the search for connected parts stop all other threads, so they take small pieces.
_PIECE_VOXELS = 1 << 18
_PIECE_FACES = 1 << 17
_BYTES_PER_VERTEX = 700  # With the copies that saving makes.


@dataclass(frozen=True)
class _Lines:
    """For each vertex: the inside voxel's (i, j, k), the step to the outside one, and the blur at both."""

    inside: np.ndarray
    outward: np.ndarray
    blur_inside: np.ndarray
    blur_outside: np.ndarray

    def points(self, shares: np.ndarray) -> np.ndarray:
        return self.inside + shares[:, None] * self.outward


def segment_surface(
    segmentation: Segmentation, labels: int | Iterable[int] | None = None, *, progress: Progress | None = None
) -> Mesh:
    """Return a watertight surface in RAS millimetres, which encloses the same volume as the voxels.

    Parameters
    ----------
    labels : int or several, optional
        The segments, which together make one solid. All of them by default.
    progress : callable, optional
        Called with (steps done, steps). What it raises stops the work.
    """
    check_segmentation(segmentation)
    if labels is None:
        labels = [segment.label for segment in segmentation.segments]
    chosen = [segmentation.segment(label) for label in (labels if isinstance(labels, Iterable) else [labels])]
    boxes = segmentation.boxes()
    occupied = [boxes[segment.label] for segment in chosen if segment.label in boxes]
    if not occupied:
        subject = "the segment is empty, and has" if len(chosen) == 1 else "the segments are empty, and have"
        raise InputError(f"{subject} no surface")
    box = enclosing(occupied)
    is_chosen = np.zeros(256, bool)
    is_chosen[[segment.label for segment in chosen]] = True
    return mask_surface(is_chosen[segmentation.labels[box]], box, segmentation.header.affine, progress)


def mask_surface(mask: np.ndarray, box: Box, affine: np.ndarray, progress: Progress | None = None) -> Mesh:
    """Return the surface of a boolean mask that is not empty. It is the part `box` of the grid `affine`."""
    report = progress or (lambda *_: None)
    axes = affine[:3, :3]
    spacing = np.linalg.norm(axes, axis=0)[::-1]
    # Thick slices leave wide steps, which need more blur within the slice.
    sigmas = np.minimum(_BLUR * np.sqrt(spacing.max() / spacing), _WIDEST_BLUR)
    lines, faces = _triangulate(np.pad(mask, 1), sigmas, lambda done, total: report(60 * done // total, 100))
    origin = affine[:3, 3] + axes @ [span.start - 1 for span in box[::-1]]
    # Far from the origin, vertices must keep further apart to stay distinct in a file's float32.
    finest = np.linalg.svd(axes, compute_uv=False)[-1]
    farthest = (np.abs(origin) + np.abs(axes) @ np.add(mask.shape[::-1], 2)).max()
    margin = float(np.clip(4 * np.spacing(np.float32(farthest)) / finest, _MARGIN, _WIDEST_MARGIN))
    shares, parts = _smooth(lines, faces)
    report(80, 100)
    shares = _keep_volume(lines, faces, shares, parts, margin)
    report(100, 100)
    if np.linalg.det(axes) < 0:
        faces = faces[:, ::-1]
    return Mesh(lines.points(shares) @ axes.T + origin, faces, margin * finest)


def _march(slab: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and triangles of marching cubes. Those between two pieces are listed twice."""
    from skimage.measure import marching_cubes

    depth = max(_PIECE_VOXELS // slab[0].size, 1)
    points = []
    faces = []
    total = 0
    for first in range(0, len(slab) - 1, depth):
        piece = slab[first : first + depth + 1]
        if piece.any():
            found, triangles, _, _ = marching_cubes(piece, _LEVEL)
            found[:, 0] += first
            points.append(found)
            faces.append(triangles + total)
            total += len(found)
    return np.concatenate(points), np.concatenate(faces)


def _triangulate(mask: np.ndarray, sigmas: np.ndarray, progress: Progress) -> tuple[_Lines, np.ndarray]:
    """Find the triangles and the blur in slabs, to bound their memory."""
    from scipy import ndimage

    count = sum(int(np.count_nonzero(np.diff(mask, axis=axis))) for axis in range(3))
    check_fits(count * _BYTES_PER_VERTEX, f"a surface of {2 * count:,} triangles")
    radii = np.ceil(3 * sigmas).astype(int).tolist()
    depth = max(_SLAB_VOXELS // mask[0].size, 2 * radii[0])
    found = []
    faces = []
    total = 0
    for first in range(0, len(mask) - 1, depth):
        progress(first, len(mask))
        slab = mask[first : first + depth + 1]
        if not slab.any():
            continue
        points, triangles = _march(slab)
        lower = np.floor(points).astype(np.int32)
        step = (points != lower).astype(np.int32)
        upward = slab[tuple(lower.T)][:, None]
        inside = np.where(upward, lower, lower + step) + np.array([first, 0, 0], np.int32)
        outward = np.where(upward, step, -step)
        start = max(first - radii[0], 0)
        near = mask[start : first + depth + 1 + radii[0]]
        blur = ndimage.gaussian_filter(near, sigmas, output=np.float32, mode="constant", radius=radii)
        at = inside - [start, 0, 0]
        found.append((inside, outward, blur[tuple(at.T)], blur[tuple((at + outward).T)]))
        faces.append(triangles + total)
        total += len(points)
    inside, outward, blur_inside, blur_outside = map(np.concatenate, zip(*found, strict=True))
    # Two slabs both have the vertices in the plane between them. A line's midpoint identifies its vertex.
    midpoints = np.ravel_multi_index(tuple((2 * inside + outward).T), np.multiply(mask.shape, 2))
    distinct, kept = np.unique(midpoints, return_index=True)
    renumbered = np.searchsorted(distinct, midpoints)  # `return_inverse` would stop all other threads.
    lines = _Lines(inside[kept, ::-1], outward[kept, ::-1], blur_inside[kept], blur_outside[kept])
    return lines, renumbered.astype(np.int32)[np.concatenate(faces)]


def _smooth(lines: _Lines, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far along its line each vertex lies, and the number of its connected part.

    The surface follows a contour of the blurred mask. The contour at 0.5 would shrink whatever is curved, and
    lose what is thin. So its level is the mean that the blur has nearby on the unsmoothed surface.
    """
    from scipy import sparse

    count = len(lines.inside)
    ends = (faces.ravel(), np.roll(faces, 1, axis=1).ravel())
    neighbours = sparse.csr_array((np.ones(faces.size, np.float32), ends), shape=(count, count))
    degree = neighbours.sum(axis=1)
    middle = (lines.blur_inside + lines.blur_outside) / 2
    level = middle
    for _ in range(_AVERAGING_ROUNDS):
        level = (level + neighbours @ level) / (degree + 1)
    # A level far from 0.5 means a thin part. It is smoothed less, or its rim would draw back and swell.
    least_slope = _LEAST_SLOPE + _THIN_DAMPING * np.abs(level - 0.5)
    slope = np.maximum(lines.blur_inside - lines.blur_outside, least_slope)
    return 0.5 + (middle - level).astype(float) / slope, _connected_parts(faces, count)


def _connected_parts(faces: np.ndarray, count: int) -> np.ndarray:
    """Number the parts of a mesh of `count` vertices. Each piece's are found first, and then joined."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    def components(first: np.ndarray, second: np.ndarray, size: int) -> tuple[int, np.ndarray]:
        links = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(size, size))
        return connected_components(links, directed=False)

    parts = np.full(count, -1)
    joins = []
    total = 0
    for start in range(0, len(faces), _PIECE_FACES):
        vertices, corners = np.unique(faces[start : start + _PIECE_FACES].ravel(), return_inverse=True)
        corners = corners.reshape(-1, 3)
        found, own = components(corners[:, :2].ravel(), corners[:, 1:].ravel(), len(vertices))
        earlier = parts[vertices]
        parts[vertices] = own + total
        joins.append(np.stack([earlier, own + total])[:, earlier >= 0])
        total += found
    first, second = np.concatenate(joins, axis=1)
    return components(first, second, total)[1][parts]


def _keep_volume(
    lines: _Lines, faces: np.ndarray, shares: np.ndarray, parts: np.ndarray, margin: float
) -> np.ndarray:
    """Move each connected part out or in, by Newton's method, until it encloses as much as its voxels."""
    along = lines.outward[:, 0]
    wanted = np.bincount(parts, along * (lines.inside[:, 0] + along / 2))  # Negative for a cavity.
    face_parts = parts[faces[:, 0]]
    shares = shares.clip(margin, 1 - margin)

    def volumes(shares: np.ndarray) -> np.ndarray:
        x, y, z = (coordinate[faces.T] for coordinate in lines.points(shares).T)
        shadow = (y[1] - y[0]) * (z[2] - z[0]) - (y[2] - y[0]) * (z[1] - z[0])
        return np.bincount(face_parts, shadow * x.sum(axis=0)) / 6

    for _ in range(_VOLUME_ROUNDS):
        present = volumes(shares)
        if np.allclose(present, wanted, rtol=1e-3, atol=0):
            break
        slope = (volumes(shares + _MARGIN) - present) / _MARGIN
        shares = (shares + ((wanted - present) / slope)[parts]).clip(margin, 1 - margin)
    return shares
