"""Filling in a picture's missing pixels, by OMP on overlapping patches. Arrays may be on the GPU."""

import math

import numpy as np
from numpy.typing import ArrayLike

from echolume.array_types import Array
from echolume.backends import backend_of, is_device_array, on_host
from echolume.errors import InputError
from echolume.formats.frame_limits import check_frame_size
from echolume.formats.missing_values import masked_entries
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.reconstruction.colours import brightness, fill_colours
from echolume.reconstruction.patches import PatchAtoms, dct_atoms, patch_view, reweight, textured_patches
from echolume.reconstruction.progress import no_progress, stage_progress
from echolume.reconstruction.settings import ImageSettings
from echolume.reconstruction.wide_gaps import fill_wide_gaps
from echolume.sparse.coder import SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.inputs import known_entries, real_array
from echolume.sparse.planning import Shape, choose_backend

_LEVELS = 4  # Patches with about as many known pixels are encoded together, to the same sparsity.
_VALUES_PER_BATCH = {"cpu": 1 << 20, "cuda": 1 << 23}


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
    """Fill in a picture where `known` is false, or where it is masked. Its values there are ignored.

    It is grey, (rows, columns), or RGB, (rows, columns, 3). OMP fills in the brightness, and a gap's colour
    is that of known pixels nearby. A pixel is known only if all its channels are.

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
    if (
        given.ndim < 2
        or given.shape[2:] not in ((), (3,))
        or mask.shape not in (given.shape, given.shape[:2])
    ):
        raise InputError(
            f"the image must be grey or RGB, with a mask of its shape, not {given.shape} and {mask.shape}"
        )
    check_frame_size(*given.shape[:2])
    atoms = dictionary or dct_atoms(patch)
    side = atoms.side
    shape = inpainting_shape(math.prod(given.shape[:2]), atoms, detail)
    device = choose_backend(backend, shape, on_device=is_device_array(given))
    picture = device.asarray(given)
    mask = _whole_pixels(device.asarray(mask).astype(bool))
    if (hidden := masked_entries(image)) is not None:
        mask &= device.xp.asarray(_whole_pixels(~hidden))
    values = picture[mask].astype(np.float32)
    if not values.size:
        raise InputError("no pixel is known")
    limits = float(values.min()), float(values.max())
    if not np.isfinite(limits).all():
        raise InputError("a known pixel is NaN or infinite")
    picture = device.xp.where(mask if picture.ndim == 2 else mask[..., None], picture, 0).astype(np.float32)
    luma, usable = fill_wide_gaps(brightness(picture), mask, side // 3)
    coder = SparseCoder(atoms.atoms, backend=device.name)
    if dictionary is None and min(luma.shape) >= side:
        report = stage_progress(progress, 0, 0.2)
        rough = _fill_by_patches(luma, usable, coder, atoms, detail, side // 2, report)
        atoms = reweight(atoms, textured_patches([rough.clip(*limits)], side, 4000))
        progress = stage_progress(progress, 0.2, 0.8)
    filled = _fill_by_patches(luma, usable, coder, atoms, detail, max(side // 4, 1), progress)
    if picture.ndim == 3:
        filled = fill_colours(picture, mask, filled.clip(*limits), limits[1] - limits[0])
    return backend_of(given).asarray(filled.clip(*limits))


def _whole_pixels(known: Array) -> Array:
    return known[..., 0] & known[..., 1] & known[..., 2] if known.ndim == 3 else known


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
