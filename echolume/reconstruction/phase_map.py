"""How often OMP recovers a generated signal, over m/n and k/m."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from echolume.reconstruction.problems import make_dictionary, measure
from echolume.reconstruction.settings import ProblemSettings
from echolume.sparse.coder import SparseCoder
from echolume.sparse.planning import Shape, choose_backend

CELLS, TRIALS, LENGTH = 20, 32, 256
SHARES = (np.arange(CELLS) + 0.5) / CELLS  # The middles of the cells, along both axes.


def map_settings(settings: ProblemSettings) -> ProblemSettings:
    """Just what the map depends on."""
    return dataclasses.replace(settings, m=1, n=LENGTH, k=1)


def draw_map(settings: ProblemSettings, backend: str = "auto") -> Iterator[np.ndarray]:
    """Yields the share of successes, as [k/m, m/n], after each column. The rest is NaN until then.

    OMP takes k steps. It succeeds if the coefficients' error is at most 0.1% plus twice the noise.
    """
    success = np.full((CELLS, CELLS), np.nan)
    backend = choose_backend(
        backend, Shape(LENGTH // 2, LENGTH, TRIALS, LENGTH // 4, False), on_device=False
    ).name
    for column, m in enumerate(np.round(SHARES * LENGTH).astype(int).tolist()):
        own = dataclasses.replace(map_settings(settings), m=m, seed=(CELLS * settings.seed + column) % 2**31)
        dictionary = make_dictionary(own)
        coder = SparseCoder(dictionary, backend=backend)
        for row, share in enumerate(SHARES):
            k = max(round(share * m), 1)
            signals, truth = measure(dictionary, dataclasses.replace(own, k=k), TRIALS)
            errors = np.linalg.norm(coder(signals, sparsity=k) - truth, axis=0) / np.linalg.norm(
                truth, axis=0
            )
            success[row, column] = np.mean(errors <= 1e-3 + 2 * settings.noise)
        yield success.copy()
