"""Percentiles of values that often repeat, as levels do."""

import numpy as np


def percentile(values: np.ndarray, percent: float) -> float:
    """What `np.percentile` gives. Among equal values there is no interpolating, which is most of its time."""
    wide = values if values.dtype.kind == "f" else values.astype(np.int32)  # Narrower ones sort slowly.
    ordered = np.sort(wide, axis=None)
    at = int((len(ordered) - 1) * percent / 100)
    lower, upper = ordered[max(at - 1, 0)], ordered[min(at + 2, len(ordered) - 1)]
    return float(lower if lower == upper else np.percentile(ordered, percent))
