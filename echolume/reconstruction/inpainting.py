"""Filling in a picture's missing pixels, by OMP on overlapping patches."""

from typing import Any

import numpy as np

from echolume.backends import backend_of, is_device_array, on_host
from echolume.errors import InputError
from echolume.formats.array_subclasses import masked_entries
from echolume.formats.clip import check_frame_size
from echolume.gpu_memory_errors import explains_full_gpu
from echolume.reconstruction.patches import (
    PatchAtoms,
    add_patches,
    dct_atoms,
    textured_patches,
    weighted_for,
    windows,
)
from echolume.reconstruction.progress import silent, stage
from echolume.reconstruction.settings import ImageSettings
from echolume.sparse.coder import SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.inputs import known_entries, real_array
from echolume.sparse.planning import Shape, choose_backend

_SWEEPS = 30


def anchor_holes(picture: Any, known: Any, reach: int) -> tuple[Any, Any]:
    """Give the pixels that have no known one within `reach` a smooth value, and count them as known."""
    xp, side = backend_of(picture).xp, 2 * reach + 1
    sums = xp.pad(known, ((reach + 1, reach),) * 2).cumsum(0, np.int32).cumsum(1, np.int32)
    deep = sums[side:, side:] + sums[:-side, :-side] == sums[side:, :-side] + sums[:-side, side:]
    return (
        (xp.where(deep, _membrane(picture, known), picture), known | deep) if deep.any() else (picture, known)
    )


def _membrane(picture: Any, known: Any) -> Any:
    """About the harmonic function through the known pixels, from coarse to fine. The others hold 0."""
    if known.all():
        return picture
    xp, (rows, columns) = backend_of(picture).xp, picture.shape
    sums, counts = (
        xp.pad(plane, ((0, rows % 2), (0, columns % 2)))
        .reshape(-(-rows // 2), 2, -1, 2)
        .sum((1, 3), np.float32)
        for plane in (picture, known)
    )
    coarse = _membrane(sums / xp.maximum(counts, 1), counts > 0)
    filled = xp.where(known, picture, coarse.repeat(2, 0).repeat(2, 1)[:rows, :columns])
    for _ in range(_SWEEPS):
        wide = xp.pad(filled, 1, mode="edge")
        filled = xp.where(
            known, picture, (filled + wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]) / 5
        )
    return filled


_LEVELS = 4  # Patches with about as many known pixels are pursued together, to the same sparsity.
_STRIP_VALUES = {"cpu": 1 << 20, "cuda": 1 << 23}


@explains_full_gpu
def inpaint(
    image: Any,
    known: Any,
    *,
    patch: int = ImageSettings.patch,
    detail: float = ImageSettings.detail,
    dictionary: PatchAtoms | None = None,
    backend: str = "auto",
    progress: Progress = silent,
) -> Any:
    """Fill in a grey picture where `known` is false, or it is masked. What it holds there is never looked at.

    Returns float32, in the image's kind of array, within the range of the known pixels. With the DCT, a
    first, coarse pass shows which atoms the picture favours. `patch` and `detail` are in `ImageSettings`.

    Examples
    --------
    >>> waves = np.cos(np.add.outer(np.arange(40) / 5, np.arange(40) / 3))
    >>> known = np.random.default_rng(0).random(waves.shape) < 0.5
    >>> bool(np.abs(inpaint(waves * known, known) - waves).mean() < 0.01)
    True
    """
    ImageSettings(patch=patch, detail=detail)
    given, known = real_array(image, "image"), known_entries(known)
    if given.ndim != 2 or known.shape != given.shape:
        raise InputError(
            f"the image must be grey, with a mask of its shape, not {given.shape} and {known.shape}"
        )
    check_frame_size(*given.shape)
    first = dictionary or dct_atoms(patch)
    device = choose_backend(backend, work_of(given.size, first, detail), on_device=is_device_array(given))
    xp = device.xp
    picture, known = device.asarray(given), device.asarray(known)
    known = known.astype(bool)
    if (hidden := masked_entries(image)) is not None:
        known &= xp.asarray(~hidden)
    seen = picture[known].astype(np.float32)
    if not seen.size:
        raise InputError("no pixel is known")
    limits = float(seen.min()), float(seen.max())
    if not np.isfinite(limits).all():
        raise InputError("a known pixel is NaN or infinite")
    picture, known = anchor_holes(xp.where(known, picture, 0).astype(np.float32), known, first.side // 3)
    coder, side = SparseCoder(first.atoms, backend=device.name), first.side
    if dictionary is None and min(picture.shape) >= side:
        rough = _fill(picture, known, coder, first, detail, side // 2, stage(progress, 0, 0.2)).clip(*limits)
        first, progress = (
            weighted_for(first, textured_patches([rough], side, 4000)),
            stage(progress, 0.2, 0.8),
        )
    filled = _fill(picture, known, coder, first, detail, max(side // 4, 1), progress).clip(*limits)
    return backend_of(given).asarray(filled)


def work_of(pixels: int, dictionary: PatchAtoms, detail: float) -> Shape:
    m, n = dictionary.atoms.shape
    return Shape(m // 2, n, 20 * pixels // m, round(detail * m / 2), masked=True)


def _groups(counts: np.ndarray, m: int, detail: float) -> list[tuple[np.ndarray, int]]:
    """Each level's patches and sparsity. The largest is last, so that the host goes on while a GPU works."""
    levels = np.where(counts > 0, np.rint(counts * (_LEVELS / m)), -1)
    groups = sorted((np.flatnonzero(levels == level) for level in range(_LEVELS + 1)), key=len)
    return [(own, max(round(detail * float(counts[own].mean())), 1)) for own in groups if len(own)]


def _fill(
    picture: Any,
    known: Any,
    coder: SparseCoder,
    dictionary: PatchAtoms,
    detail: float,
    stride: int,
    progress: Progress,
) -> Any:
    """Each gap gets the mean of the patches over it. Fuller and nearer ones count more."""
    xp, side, m = backend_of(picture).xp, dictionary.side, len(dictionary.atoms)
    margin = side // 2
    pads = ((margin, margin + side),) * 2
    values, is_known, is_gap = (xp.pad(plane, pads) for plane in (picture, known, ~known))
    sums, weights = xp.zeros((2, *values.shape), np.float32)
    bell = np.exp(-0.5 * ((np.arange(side) - (side - 1) / 2) / (0.3 * side)) ** 2)
    taper, atoms = xp.asarray(np.outer(bell, bell), np.float32), xp.asarray(dictionary.atoms)
    down, across = (-(-length // stride) + 1 for length in picture.shape)
    rows = max(_STRIP_VALUES[coder.backend] // (across * m), 1)
    for top in range(0, down, rows):
        progress(top, down)
        strip = slice(top, min(top + rows, down)), slice(across)
        masks = windows(is_known, side, stride)[strip].reshape(-1, m)
        counts = masks.sum(axis=1, dtype=np.float32)
        wanted = windows(is_gap, side, stride)[strip].any(axis=(2, 3)).ravel()
        groups = _groups(on_host(counts * wanted), m, detail)
        if not groups:
            continue
        patches = windows(values, side, stride)[strip].reshape(-1, m)
        means = (patches.sum(axis=1) / xp.maximum(counts, 1))[:, None]
        fitted = xp.zeros(patches.shape, np.float32)
        patches = patches - means
        for members, sparsity in groups:
            own = xp.asarray(members)
            amounts = coder(patches[own].T, sparsity=sparsity, mask=masks[own].T, weights=dictionary.weights)
            fitted[own] = amounts.T.dot(atoms.T)
        trust = (wanted * counts**2).reshape(-1, across, 1, 1) * taper
        add_patches(sums[top * stride :], (fitted + means).reshape(trust.shape) * trust, stride)
        add_patches(weights[top * stride :], trust, stride)
    inner = tuple(slice(margin, margin + length) for length in picture.shape)
    return xp.where(known, picture, sums[inner] / xp.maximum(weights[inner], 1e-30))
