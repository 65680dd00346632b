"""Other speckle filters, each tuned against the truth of the picture that it is given."""

import functools
import itertools
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from skimage.restoration import denoise_tv_chambolle

Score = Callable[[np.ndarray], float]


def _climbed(run: Callable[..., np.ndarray], score: Score, *ladders: Sequence[float]) -> np.ndarray:
    """Start in the middle of each setting's ladder, and take a rung at a time while the score rises."""

    @functools.cache
    def result(rungs: tuple[int, ...]) -> np.ndarray:
        return run(*(ladder[rung] for ladder, rung in zip(ladders, rungs, strict=True)))

    earlier, best = None, tuple(len(ladder) // 2 for ladder in ladders)
    while best != earlier:
        near = [best] + [
            (*best[:axis], best[axis] + move, *best[axis + 1 :])
            for axis, move in itertools.product(range(len(ladders)), (-1, 1))
            if 0 <= best[axis] + move < len(ladders[axis])
        ]
        earlier, best = best, max(near, key=lambda rungs: score(result(rungs)))
    return result(best)


def non_local_means(noisy: np.ndarray, score: Score) -> np.ndarray:
    run = functools.partial(cv2.fastNlMeansDenoising, noisy, None)
    return _climbed(run, score, range(4, 38, 2), range(3, 31, 4), (21, 41))


def gaussian_blur(noisy: np.ndarray, score: Score) -> np.ndarray:
    run = functools.partial(cv2.GaussianBlur, noisy, (0, 0))
    return _climbed(run, score, np.geomspace(0.5, 16, 41))


def bilateral(noisy: np.ndarray, score: Score) -> np.ndarray:
    run = functools.partial(cv2.bilateralFilter, noisy, 0)
    return _climbed(run, score, np.geomspace(20, 500, 13), np.geomspace(1, 12, 13))


def total_variation(noisy: np.ndarray, score: Score) -> np.ndarray:
    run = functools.partial(denoise_tv_chambolle, noisy.astype(np.float32), eps=5e-5, max_num_iter=400)
    return _climbed(run, score, np.geomspace(12, 400, 15))


def srad(noisy: np.ndarray, score: Score) -> np.ndarray:
    """Speckle-reducing anisotropic diffusion, stopped at its best. Speckle sets the median variation."""
    u, best, best_score = noisy.astype(np.float32) + 50, noisy, score(noisy)
    while True:
        for _ in range(10):
            wide = np.pad(u, 1, mode="edge")
            steps = np.array([wide[:-2, 1:-1], wide[2:, 1:-1], wide[1:-1, :-2], wide[1:-1, 2:]]) - u
            slope, bend = (steps**2).sum(axis=0) / u**2, steps.sum(axis=0) / u
            variation = (slope / 2 - bend**2 / 16) / (1 + bend / 4) ** 2
            usual = 4 * np.median(variation[::4, ::4])
            g = 1 / (1 + (variation - usual).clip(0) / (usual * (1 + usual)))
            g = np.pad(g, (0, 1), mode="edge")
            u += 0.2 * (g[:-1, :-1] * (steps[0] + steps[2]) + g[1:, :-1] * steps[1] + g[:-1, 1:] * steps[3])
        if (now := score(u - 50)) <= best_score:
            return best
        best, best_score = u - 50, now
