"""Sampling a picture, and restoring it by OMP and by cubic interpolation."""

import dataclasses
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from echolume.measure.quality import psnr, ssim
from echolume.reconstruction.colours import brightness, from_differences
from echolume.reconstruction.inpainting import inpaint, inpainting_shape
from echolume.reconstruction.interpolation import interpolate
from echolume.reconstruction.patches import PatchAtoms, dct_atoms, learn_atoms, reweight, textured_patches
from echolume.reconstruction.progress import no_progress, stage_progress
from echolume.reconstruction.settings import ImageSettings
from echolume.reconstruction.source_image import SourceImage
from echolume.sparse.coder import SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.planning import choose_backend


class Score(NamedTuple):
    psnr: float
    ssim: float


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Restoration:
    """A picture's samples, and the pictures that were restored from them."""

    original: SourceImage
    settings: ImageSettings
    missing: np.ndarray | None  # Pixels that really are lost. Then none is dropped, and nothing is scored.
    known: np.ndarray | None  # None for sensed blocks.
    sampled: np.ndarray
    omp: np.ndarray
    cubic: np.ndarray | None = None  # None until it is computed.
    scores: dict[str, Score]  # By "omp" and "cubic".
    backend: str
    seconds: float  # OMP's time.
    learnt: PatchAtoms | None  # The dictionary, if it was learnt from other frames.


def restore(
    original: SourceImage,
    settings: ImageSettings,
    missing: np.ndarray | None = None,
    *,
    backend: str = "auto",
    progress: Progress = no_progress,
    earlier: Restoration | None = None,
    preview: Callable[[Restoration], object] = lambda _: None,
    compare: bool = True,
) -> Restoration:
    """Sample a picture and restore it by OMP, and with `compare` also by interpolation.

    `preview` gets OMP's result before the interpolation starts. What is still valid of `earlier` is reused.
    """
    picture = original.picture
    if earlier and earlier.original is not original:
        earlier = None
    known = known_pixels(original.size, settings) if missing is None else ~missing
    dct = dct_atoms(settings.patch)
    shape = inpainting_shape(known.size, dct, settings.detail)
    backend = choose_backend(backend, shape, on_device=False).name
    if settings.sampling == "blocks" and missing is None:
        blocks = SensedBlocks(picture, settings.patch, settings.keep, settings.seed)
        sampled = blocks.back_projection()
    else:
        blocks = None
        sampled = picture.copy()
        sampled[~known] = original.value_range[0]

    def run_omp(atoms: PatchAtoms | None, progress: Progress) -> np.ndarray:
        detail = settings.detail
        if blocks is None:
            return inpaint(
                sampled,
                known,
                patch=dct.side,
                detail=detail,
                dictionary=atoms,
                backend=backend,
                progress=progress,
            )
        if atoms is None:
            rough = blocks.recover(dct, detail, backend, stage_progress(progress, 0, 0.5))
            atoms = reweight(dct, textured_patches([brightness(rough)], dct.side))
            progress = stage_progress(progress, 0.5, 0.5)
        return np.clip(blocks.recover(atoms, detail, backend, progress), *original.value_range)

    learnt = None
    if settings.atoms == "learnt":
        learnt = earlier.learnt if earlier and earlier.settings.patch == settings.patch else None
        if learnt is None:  # A still has only its own samples to learn from.
            frames = list(original.other_frames) or [
                brightness(run_omp(None, stage_progress(progress, 0, 0.15)))
            ]
            patches = textured_patches(frames, dct.side)
            learnt = learn_atoms(patches, dct, backend, stage_progress(progress, 0.15, 0.35))
            progress = stage_progress(progress, 0.5, 0.5)
    started = time.perf_counter()
    restored = run_omp(learnt, stage_progress(progress, 0, 0.5))
    result = Restoration(
        original=original,
        settings=settings,
        missing=missing,
        known=None if blocks else known,
        sampled=sampled,
        omp=restored,
        seconds=time.perf_counter() - started,
        scores={"omp": _score(restored, original)} if missing is None else {},
        backend=backend,
        learnt=learnt if original.other_frames else None,
    )
    if not compare:
        return result
    cubic = earlier.cubic if earlier and _same_samples(earlier, result) else None
    if cubic is None:
        preview(result)
        cubic = interpolate(picture, known, stage_progress(progress, 0.5, 0.5))
    scores = result.scores | {"cubic": _score(cubic, original)} if missing is None else {}
    return dataclasses.replace(result, cubic=cubic, scores=scores)


def known_pixels(shape: tuple[int, ...], settings: ImageSettings) -> np.ndarray:
    """Return which pixels are kept. For sensed blocks, interpolation gets an even grid of as many samples."""
    if settings.sampling == "blocks":
        rows, columns = (np.diff(np.floor(np.arange(-1, size) * settings.keep**0.5)) > 0 for size in shape)
        return np.outer(rows, columns)
    random = np.random.default_rng(settings.seed)
    draws = random.random(shape if settings.sampling == "pixels" else shape[1], np.float32)
    return np.broadcast_to(draws <= max(settings.keep, float(draws.min())), shape)


def _score(picture: np.ndarray, original: SourceImage) -> Score:
    black, white = original.value_range
    return Score(
        psnr(picture, original.picture, data_range=white - black, mask=original.scan),
        ssim(picture, original.picture, data_range=white - black, mask=original.scan),
    )


def _same_samples(one: Restoration, other: Restoration) -> bool:
    a, b = one.settings, other.settings
    return one.missing is other.missing and (a.sampling, a.keep, a.seed) == (b.sampling, b.keep, b.seed)


class SensedBlocks:
    """Compressed sensing of a picture: each block's mean, and its products with random orthonormal rows.

    Colour is sensed as its brightness, and red's and blue's differences from that: grey blocks stay grey.
    """

    def __init__(self, picture: np.ndarray, side: int, keep: float, seed: int) -> None:
        self._shape = picture.shape
        rows = np.random.default_rng(seed).standard_normal((side * side, max(round(keep * side * side), 2)))
        rows[:, 0] = 1
        self._matrix = np.linalg.qr(rows)[0].T.astype(np.float32)
        luma = brightness(picture)
        planes = [luma] if picture.ndim == 2 else [luma, picture[..., 0] - luma, picture[..., 2] - luma]
        padded = np.pad(planes, [(0, 0), *((0, -length % side) for length in luma.shape)], mode="symmetric")
        blocks = padded.reshape(len(planes), padded.shape[1] // side, side, -1, side).swapaxes(2, 3)
        self._blocks_shape = blocks.shape
        self._measured = self._matrix @ blocks.reshape(-1, side * side).T

    def back_projection(self) -> np.ndarray:
        """Return the picture of least energy that has these measurements."""
        return self._assemble(self._matrix.T @ self._measured)

    def recover(self, dictionary: PatchAtoms, detail: float, backend: str, progress: Progress) -> np.ndarray:
        """Recover the picture by OMP. The residual is projected back, so that the measurements are met."""
        atoms, weights = dictionary.atoms[:, 1:], dictionary.weights[1:]
        coder = SparseCoder(self._matrix[1:] @ atoms, backend=backend)
        sparsity = max(round(detail * coder.shape[0]), 1)
        code = coder.encode(self._measured[1:], sparsity=sparsity, weights=weights, progress=progress)
        blocks = atoms @ code.dense()
        return self._assemble(blocks + self._matrix.T @ (self._measured - self._matrix @ blocks))

    def _assemble(self, blocks: np.ndarray) -> np.ndarray:
        count, down, _, side, _ = self._blocks_shape
        padded = blocks.T.reshape(self._blocks_shape).swapaxes(2, 3).reshape(count, down * side, -1)
        planes = padded[:, : self._shape[0], : self._shape[1]]
        return planes[0].copy() if count == 1 else from_differences(*planes)
