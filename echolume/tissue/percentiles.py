"""Percentiles of values that often repeat, as levels do.

They equal `np.percentile`'s. Among equal values there is no interpolating, which is most of its time.
"""

import numpy as np

from echolume.array_types import IntArray

_LEVELS = np.arange(256)


def _ranks_around(count: int, percent: float) -> tuple[int, int]:
    at = int((count - 1) * percent / 100)
    return max(at - 1, 0), min(at + 2, count - 1)


def percentile(values: np.ndarray, percent: float) -> float:
    ordered = np.sort(values, axis=None)
    lower, upper = ordered.take(_ranks_around(len(ordered), percent)).tolist()
    return float(lower if lower == upper else np.percentile(ordered, percent))


def histogram_percentile(counts: IntArray, percent: float, values: np.ndarray = _LEVELS) -> float:
    """For so many of each of the rising `values`. Without any, it is 0."""
    totals = counts.cumsum()
    if not totals[-1]:
        return 0.0
    lower, upper = values.take(totals.searchsorted(_ranks_around(int(totals[-1]), percent), "right")).tolist()
    return float(lower if lower == upper else np.percentile(values.repeat(counts), percent))
