"""Ending each signal at a step that is chosen from its residuals."""

import numpy as np

from echolume.sparse.coder import SparseCode, SparseCoder
from echolume.sparse.engine import Progress

_FIRST_TRY = 32


def cut_at(
    coder: SparseCoder, signals: np.ndarray, code: SparseCode, steps: np.ndarray, progress: Progress | None
) -> SparseCode:
    """The same pursuits again, each stopped after its number of `steps`."""
    columns = np.arange(len(steps))
    reached, before = code.residuals[steps, columns], code.residuals[np.maximum(steps - 1, 0), columns]
    tolerances = np.where(steps > 0, np.sqrt(reached.astype(float) * before), 2)
    return coder.encode(signals, sparsity=max(int(steps.max()), 1), tolerance=tolerances, progress=progress)


def encode_while_telling(coder: SparseCoder, signals: np.ndarray, progress: Progress | None) -> SparseCode:
    """Stop where the atoms so far have gained most over what the best of n would gain on noise."""
    m, n = coder.shape
    most = max(min(2 * m // 3, n), 1)
    limit = min(_FIRST_TRY, most)
    while True:
        code = coder.encode(signals, sparsity=limit, progress=progress)
        logs = 2 * np.log(np.maximum(code.residuals, np.finfo(code.residuals.dtype).eps, dtype=float))
        evidence = -np.diff(logs, axis=0) * (m - np.arange(limit))[:, None] - (2 * np.log(n) + 2)
        steps = np.cumsum(np.insert(evidence, 0, 0, axis=0), axis=0).argmax(axis=0)
        if limit == most or steps.max() < limit / 2:
            return cut_at(coder, signals, code, steps, progress)
        limit = min(4 * limit, most)
