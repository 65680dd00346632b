"""Sampling a picture, and putting it together again by OMP and by cubic interpolation."""

import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echolume.measure.quality import psnr, ssim
from echolume.reconstruction.inpainting import inpaint, work_of
from echolume.reconstruction.interpolation import interpolate
from echolume.reconstruction.patches import (
    PatchAtoms,
    dct_atoms,
    learn_atoms,
    textured_patches,
    weighted_for,
)
from echolume.reconstruction.progress import silent, stage
from echolume.reconstruction.settings import ImageSettings
from echolume.reconstruction.source_image import SourceImage
from echolume.sparse.coder import SparseCoder
from echolume.sparse.engine import Progress
from echolume.sparse.planning import choose_backend


class SensedBlocks:
    """Each block's mean, and its products with random rows that are orthonormal to it and to each other."""

    def __init__(self, picture: np.ndarray, side: int, keep: float, seed: int) -> None:
        self._shape, self._side = picture.shape, side
        rows = np.random.default_rng(seed).standard_normal((side * side, max(round(keep * side * side), 2)))
        rows[:, 0] = 1
        self._matrix = np.linalg.qr(rows)[0].T.astype(np.float32)
        padded = np.pad(picture, [(0, -length % side) for length in picture.shape], mode="symmetric")
        self._grid = len(padded) // side, padded.shape[1] // side
        blocks = padded.reshape(self._grid[0], side, -1, side).swapaxes(1, 2).reshape(-1, side * side)
        self._measured = self._matrix @ blocks.T

    def back_projection(self) -> np.ndarray:
        """The picture of least energy that has these measurements."""
        return self._picture(self._matrix.T @ self._measured)

    def recover(self, dictionary: PatchAtoms, detail: float, backend: str, progress: Progress) -> np.ndarray:
        """What the atoms leave of the measurements is projected back, so the result agrees with them."""
        atoms, matrix = dictionary.atoms[:, 1:], self._matrix[1:]
        coder, sparsity = SparseCoder(matrix @ atoms, backend=backend), max(round(detail * len(matrix)), 1)
        code = coder.encode(
            self._measured[1:], sparsity=sparsity, weights=dictionary.weights[1:], progress=progress
        )
        blocks = atoms @ code.dense()
        return self._picture(blocks + self._matrix.T @ (self._measured - self._matrix @ blocks))

    def _picture(self, blocks: np.ndarray) -> np.ndarray:
        whole = blocks.T.reshape(*self._grid, self._side, self._side).swapaxes(1, 2)
        return whole.reshape(self._grid[0] * self._side, -1)[: self._shape[0], : self._shape[1]].copy()


class Score(NamedTuple):
    psnr: float
    ssim: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Restoration:
    """With `missing`, those pixels really are lost: no others are dropped, and there is no truth to score by.

    `known` is None for sensed blocks, and `cubic` until it is done. `seconds` is OMP's time. `learnt` is a
    dictionary from other frames.
    """

    original: SourceImage
    settings: ImageSettings
    missing: np.ndarray | None
    known: np.ndarray | None
    sampled: np.ndarray
    omp: np.ndarray
    cubic: np.ndarray | None
    scores: dict[str, Score]
    backend: str
    seconds: float
    learnt: PatchAtoms | None


def restore(
    original: SourceImage,
    settings: ImageSettings,
    missing: np.ndarray | None = None,
    *,
    backend: str = "auto",
    progress: Progress = silent,
    earlier: Restoration | None = None,
    preview: Callable[[Restoration], object] = lambda _: None,
    compare: bool = True,
) -> Restoration:
    """`preview` gets OMP's result before the interpolation starts. Of `earlier` work, what holds is kept."""
    picture, earlier = original.picture, earlier if earlier and earlier.original is original else None
    known = known_pixels(picture.shape, settings) if missing is None else ~missing
    start, learnt = dct_atoms(settings.patch), None
    backend = choose_backend(backend, work_of(picture.size, start, settings.detail), on_device=False).name
    blocks = None
    if settings.sampling == "blocks" and missing is None:
        blocks = SensedBlocks(picture, settings.patch, settings.keep, settings.seed)
    sampled = (
        blocks.back_projection() if blocks else np.where(known, picture, np.float32(original.value_range[0]))
    )

    def pursue(dictionary: PatchAtoms | None, report: Progress) -> np.ndarray:
        if blocks is None:
            options = {"patch": settings.patch, "detail": settings.detail, "dictionary": dictionary}
            return inpaint(sampled, known, **options, backend=backend, progress=report)  # type: ignore[arg-type]
        if dictionary is None:
            rough = blocks.recover(start, settings.detail, backend, stage(report, 0, 0.5))
            dictionary, report = (
                weighted_for(start, textured_patches([rough], start.side)),
                stage(report, 0.5, 0.5),
            )
        return np.clip(blocks.recover(dictionary, settings.detail, backend, report), *original.value_range)

    if settings.atoms == "learnt":
        learnt = earlier.learnt if earlier and earlier.settings.patch == settings.patch else None
        if learnt is None:  # A still has only its own samples to learn from.
            lessons = list(original.others) or [pursue(None, stage(progress, 0, 0.15))]
            learnt = learn_atoms(
                textured_patches(lessons, start.side), start, backend, stage(progress, 0.15, 0.35)
            )
            progress = stage(progress, 0.5, 0.5)
    began = time.perf_counter()
    found = pursue(learnt, stage(progress, 0, 0.5))
    result = Restoration(
        original=original,
        settings=settings,
        missing=missing,
        known=None if blocks else known,
        sampled=sampled,
        omp=found,
        cubic=None,
        seconds=time.perf_counter() - began,
        scores={} if missing is not None else {"omp": score(found, original)},
        backend=backend,
        learnt=learnt if original.others else None,
    )
    if not compare:
        return result
    if (
        earlier
        and earlier.missing is missing
        and _samples_alike(earlier.settings, settings)
        and earlier.cubic is not None
    ):
        cubic = earlier.cubic
    else:
        preview(result)
        cubic = interpolate(picture, known, stage(progress, 0.5, 0.5))
    return dataclasses.replace(
        result, cubic=cubic, scores=result.scores and result.scores | {"cubic": score(cubic, original)}
    )


def known_pixels(shape: tuple[int, ...], settings: ImageSettings) -> np.ndarray:
    """For sensed blocks, it is the even grid of as many samples that interpolation gets."""
    random = np.random.default_rng(settings.seed)
    if settings.sampling == "blocks":
        rows, columns = (
            np.diff(np.floor(np.arange(-1, length) * settings.keep**0.5)) > 0 for length in shape
        )
        return np.outer(rows, columns)
    draws = random.random(shape if settings.sampling == "pixels" else shape[1], np.float32)
    return np.broadcast_to(draws <= max(settings.keep, float(draws.min())), shape)


def score(picture: np.ndarray, original: SourceImage) -> Score:
    options = {"data_range": original.value_range[1] - original.value_range[0], "mask": original.scan}
    return Score(psnr(picture, original.picture, **options), ssim(picture, original.picture, **options))  # type: ignore[arg-type]


def _samples_alike(one: ImageSettings, other: ImageSettings) -> bool:
    return (one.sampling, one.keep, one.seed) == (other.sampling, other.keep, other.seed)
