"""Finishing sparse codes. Arrays have a row for each signal, and a support of -1 is padding."""

from typing import Any

import numpy as np


def rescale(support: Any, values: Any, signal_lengths: Any, atom_lengths: Any) -> None:
    """From the coefficients of unit atoms for unit signals, to those of the given ones."""
    values *= signal_lengths[:, None] / np.append(atom_lengths, 1)[support]


def scatter(support: Any, values: Any, size: int) -> Any:
    flat = np.zeros(len(support) * size + 1, values.dtype)  # The last one takes the padding.
    flat[np.where(support < 0, -1, support + size * np.arange(len(support))[:, None])] = values
    return flat[:-1].reshape(-1, size)
