"""Mending what a greedy choice makes of echoes that overlap.

OMP's first pick falls between two close reflectors, and further atoms only patch up that error. So a second
pursuit chooses each new atom anew together with its neighbour, from all the pairs around them.
"""

import numpy as np

_NEIGHBOUR = 2.0  # Pulse widths.
_LEAST_PIVOT = 0.05
_SPECKLE = 0.75  # A signal with echoes along more than this share of it has no pairs to tell.


def resolve_pairs(
    atoms: np.ndarray,
    gram: np.ndarray,
    signal: np.ndarray,
    plain: tuple[np.ndarray, np.ndarray],
    width: float,
    least: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The better of OMP's `plain` support and coefficients, and the second pursuit's.

    `atoms` are unit rows in order of place, `width` of them to a pulse width. An atom must take `least` from
    the residual's square to be worth its place.
    """
    samples = max(round(width * len(signal) / len(atoms)), 1)
    if np.mean(np.convolve(signal**2, np.ones(samples), "same") > 2 * least) > _SPECKLE:
        return plain
    # A reflector between two atoms leaves this share of its echo, which a second atom could take.
    middle = len(atoms) // 2
    off_grid, start = 0.4 * (1 - gram[middle, middle + 1] ** 2), atoms @ signal
    support, values, open_to = np.zeros(0, int), np.zeros(0), np.ones(len(atoms))
    for _ in range(len(plain[0])):
        products = start - values @ gram[support]
        best = int(np.argmax(np.abs(products) * open_to))
        if (products[best] * open_to[best]) ** 2 < least:
            break
        chosen = np.array([best])
        if (
            len(support)
            and abs(support[other := np.abs(support - best).argmin()] - best) < _NEIGHBOUR * width
        ):
            low, high = sorted((support[other], best))
            near = slice(max(round(low - width), 0), round(high + width) + 1)
            freed = (products + values[other] * gram[support[other]])[near]
            chosen = near.start + _best_pair(freed, gram[near, near], least + off_grid * np.max(freed**2))
            support = np.delete(support, other)
            if len(chosen) == 1:
                open_to[near] = 0
        support = np.union1d(support, chosen)
        values = np.linalg.lstsq(atoms[support].T, signal)[0]
    price = least + off_grid * np.max(start**2)
    return min(
        (support, values),
        plain,
        key=lambda it: np.sum((signal - it[1] @ atoms[it[0]]) ** 2) + price * len(it[0]),
    )


def _best_pair(products: np.ndarray, overlaps: np.ndarray, price: float) -> np.ndarray:
    """Or the best atom alone, unless a second gains its `price`."""
    first = products[:, None]
    gains = first**2 + (products - overlaps * first) ** 2 / np.maximum(1 - overlaps**2, _LEAST_PIVOT)
    if gains.max() - price < np.max(products**2):
        return np.argmax(products**2, keepdims=True)
    return np.array(np.unravel_index(gains.argmax(), gains.shape))
