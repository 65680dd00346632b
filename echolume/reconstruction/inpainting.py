"""Filling in a picture's missing pixels, by OMP on overlapping patches. Arrays may be on the GPU."""

import math

import numpy as np
from numpy.typing import ArrayLike

from echolume.array_types import Array
from echolume.backends import backend_of, is_device_array, on_host
from echolume.errors import InputError
from echolume.formats.clip import check_frame_size
from echolume.formats.missing_values import masked_entries
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.reconstruction.patches import PatchAtoms, dct_atoms, patch_view, reweight, textured_patches
from echolume.reconstruction.progress import no_progress, stage_progress
from echolume.reconstruction.settings import ImageSettings
from echolume.sparse.coder import SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.inputs import known_entries, real_array
from echolume.sparse.planning import Shape, choose_backend

_LEVELS = 4  # Patches with about as many known pixels are encoded together, to the same sparsity.
_VALUES_PER_BATCH = {"cpu": 1 << 20, "cuda": 1 << 23}
_SMOOTHING_SWEEPS = 30


@explains_full_gpu
def inpaint(
    image: ArrayLike,
    known: ArrayLike,
    *,
    patch: int = ImageSettings.patch,
    detail: float = ImageSettings.detail,
    dictionary: PatchAtoms | None = None,
    backend: str = "auto",
    progress: Progress = no_progress,
) -> Array:
    """Fill in a grey picture where `known` is false, or where it is masked. Its values there are ignored.

    Returns float32, in the image's kind of array, within the range of the known pixels. With the DCT, a
    first, coarse pass finds which atoms to favour. `ImageSettings` describes `patch` and `detail`.

    Examples
    --------
    >>> waves = np.cos(np.add.outer(np.arange(40) / 5, np.arange(40) / 3))
    >>> known = np.random.default_rng(0).random(waves.shape) < 0.5
    >>> bool(np.abs(inpaint(waves * known, known) - waves).mean() < 0.01)
    True
    """
    ImageSettings(patch=patch, detail=detail)  # Checks both.
    given = real_array(image, "image")
    mask = known_entries(known)
    if given.ndim != 2 or mask.shape != given.shape:
        raise InputError(
            f"the image must be grey, with a mask of its shape, not {given.shape} and {mask.shape}"
        )
    check_frame_size(*given.shape)
    atoms = dictionary or dct_atoms(patch)
    side = atoms.side
    shape = inpainting_shape(given.size, atoms, detail)
    device = choose_backend(backend, shape, on_device=is_device_array(given))
    picture = device.asarray(given)
    mask = device.asarray(mask).astype(bool)
    if (hidden := masked_entries(image)) is not None:
        mask &= device.xp.asarray(~hidden)
    values = picture[mask].astype(np.float32)
    if not values.size:
        raise InputError("no pixel is known")
    limits = float(values.min()), float(values.max())
    if not np.isfinite(limits).all():
        raise InputError("a known pixel is NaN or infinite")
    picture, mask = _fill_wide_gaps(device.xp.where(mask, picture, 0).astype(np.float32), mask, side // 3)
    coder = SparseCoder(atoms.atoms, backend=device.name)
    if dictionary is None and min(picture.shape) >= side:
        report = stage_progress(progress, 0, 0.2)
        rough = _fill_by_patches(picture, mask, coder, atoms, detail, side // 2, report)
        atoms = reweight(atoms, textured_patches([rough.clip(*limits)], side, 4000))
        progress = stage_progress(progress, 0.2, 0.8)
    filled = _fill_by_patches(picture, mask, coder, atoms, detail, max(side // 4, 1), progress)
    return backend_of(given).asarray(filled.clip(*limits))


def inpainting_shape(pixels: int, dictionary: PatchAtoms, detail: float) -> Shape:
    """Estimate the size of the work, for choosing a back end."""
    m, n = dictionary.atoms.shape
    return Shape(m // 2, n, 20 * pixels // m, round(detail * m / 2), masked=True)


def _fill_by_patches(
    picture: Array,
    known: Array,
    coder: SparseCoder,
    dictionary: PatchAtoms,
    detail: float,
    stride: int,
    progress: Progress,
) -> Array:
    """Give each gap the mean of the patches over it. Those with more known pixels, or nearer, count more."""
    xp = backend_of(picture).xp
    side = dictionary.side
    m = side * side
    margin = side // 2
    padding = ((margin, margin + side),) * 2
    values, is_known, is_gap = (xp.pad(plane, padding) for plane in (picture, known, ~known))
    sums, total_weights = xp.zeros((2, *values.shape), np.float32)
    bell = np.exp(-0.5 * ((np.arange(side) - (side - 1) / 2) / (0.3 * side)) ** 2)
    taper = xp.asarray(np.outer(bell, bell), np.float32)
    atoms = xp.asarray(dictionary.atoms)
    down, across = (math.ceil(length / stride) + 1 for length in picture.shape)
    rows = max(_VALUES_PER_BATCH[coder.backend] // (across * m), 1)
    for top in range(0, down, rows):
        progress(top, down)
        batch = slice(top, min(top + rows, down)), slice(across)
        masks = patch_view(is_known, side, stride)[batch].reshape(-1, m)
        counts = masks.sum(axis=1, dtype=np.float32)
        has_gap = patch_view(is_gap, side, stride)[batch].any(axis=(2, 3)).ravel()
        groups = _group_patches(on_host(counts * has_gap), m, detail)
        if not groups:
            continue
        patches = patch_view(values, side, stride)[batch].reshape(-1, m)
        means = (patches.sum(axis=1) / xp.maximum(counts, 1))[:, None]
        fitted = xp.zeros(patches.shape, np.float32)
        patches = patches - means
        for members, sparsity in groups:
            group = xp.asarray(members)
            code = coder(patches[group].T, sparsity=sparsity, mask=masks[group].T, weights=dictionary.weights)
            fitted[group] = code.T.dot(atoms.T)
        weights = (has_gap * counts**2).reshape(-1, across, 1, 1) * taper
        _add_patches(sums[top * stride :], (fitted + means).reshape(weights.shape) * weights, stride)
        _add_patches(total_weights[top * stride :], weights, stride)
    inner = tuple(slice(margin, margin + length) for length in picture.shape)
    return xp.where(known, picture, sums[inner] / xp.maximum(total_weights[inner], 1e-30))


def _group_patches(counts: np.ndarray, m: int, detail: float) -> list[tuple[np.ndarray, int]]:
    """Return each level's patches and sparsity. The largest is last, to overlap the GPU's and host's work."""
    levels = np.where(counts > 0, np.rint(counts * (_LEVELS / m)), -1)
    groups = sorted((np.flatnonzero(levels == level) for level in range(_LEVELS + 1)), key=len)
    return [(group, max(round(detail * float(counts[group].mean())), 1)) for group in groups if len(group)]


def _add_patches(picture: Array, patches: Array, stride: int) -> None:
    """Add overlapping patches to a picture from its top left, in squares of `stride` that do not overlap."""
    down, across, side, _ = patches.shape
    for top in range(0, side, stride):
        for left in range(0, side, stride):
            part = patches[:, :, top : top + stride, left : left + stride]
            targets = patch_view(picture[top:, left:], stride, stride)
            targets[:down, :across, : part.shape[2], : part.shape[3]] += part


def _fill_wide_gaps(picture: Array, known: Array, reach: int) -> tuple[Array, Array]:
    """Give the pixels that have no known one within `reach` a smooth value, and count them as known."""
    xp = backend_of(picture).xp
    side = 2 * reach + 1
    sums = xp.pad(known, ((reach + 1, reach),) * 2).cumsum(0, np.int32).cumsum(1, np.int32)
    far = sums[side:, side:] + sums[:-side, :-side] == sums[side:, :-side] + sums[:-side, side:]
    if not far.any():
        return picture, known
    return xp.where(far, _harmonic_fill(picture, known), picture), known | far


def _harmonic_fill(picture: Array, known: Array) -> Array:
    """Approximate the harmonic function through the known pixels, coarse to fine. The others must be 0."""
    if known.all():
        return picture
    xp = backend_of(picture).xp
    rows, columns = picture.shape
    padded = (xp.pad(plane, ((0, rows % 2), (0, columns % 2))) for plane in (picture, known))
    sums, counts = (plane.reshape(len(plane) // 2, 2, -1, 2).sum((1, 3), np.float32) for plane in padded)
    coarse = _harmonic_fill(sums / xp.maximum(counts, 1), counts > 0)
    filled = xp.where(known, picture, coarse.repeat(2, 0).repeat(2, 1)[:rows, :columns])
    for _ in range(_SMOOTHING_SWEEPS):
        wide = xp.pad(filled, 1, mode="edge")
        mean = (filled + wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]) / 5
        filled = xp.where(known, picture, mean)
    return filled
