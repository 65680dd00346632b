"""Named 4 × 4 transforms, such as ProbeToTracker, and the chains that they form."""

import collections
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

# As in PLUS, "To" parts the names only before a capital. The second pattern is for names in one case.
_NAMES = (re.compile(r"(.+?)To([A-Z].*)"), re.compile(r"(.+?)to(.+)", re.IGNORECASE))
_LEAST_VOLUME = 1e-6  # Of the box that the axes span, once each has length 1.
_LARGEST = 1e12


class Link(NamedTuple):
    name: str
    is_inverted: bool


def ends_of(name: str) -> tuple[str, str]:
    """Return the coordinate frames that a transform leads from and to, in lower case; "" if it names none."""
    match = _NAMES[0].fullmatch(name) or _NAMES[1].fullmatch(name)
    return (match[1].lower(), match[2].lower()) if match else ("", "")


def parse_matrix(text: str) -> np.ndarray:
    """Read 16 numbers, row by row, or the first 12. Any other text gives NaN."""
    words = text.replace(";", " ").split()
    if len(words) not in (12, 16):
        words = text.replace(",", " ").split()
    elif "," in text:  # Programs in some countries write a decimal comma.
        words = [word.rstrip(",").replace(",", ".") for word in words]
    try:
        return np.array([*words, 0, 0, 0, 1] if len(words) == 12 else words, float).reshape(4, 4)
    except ValueError:
        return np.full((4, 4), np.nan)


def format_matrix(matrix: np.ndarray) -> str:
    """Return the shortest text that `parse_matrix` reads back exactly."""
    return " ".join(repr(number).removesuffix(".0") for number in matrix.ravel().tolist())


def is_usable(matrices: np.ndarray, *, may_be_flat: bool = False) -> np.ndarray:
    """Return whether each matrix is finite, affine and not singular.

    One that `may_be_flat` starts from a picture, whose third axis is never used.
    """
    usable = (np.abs(matrices) < _LARGEST).all(axis=(-2, -1))
    matrices = np.where(usable[..., None, None], matrices, 0.0)
    usable &= (np.abs(matrices[..., 3, :] - (0, 0, 0, 1)) < 1e-4).all(axis=-1)
    lengths = np.linalg.norm(matrices[..., :3, :3], axis=-2)
    normal = np.cross(matrices[..., :3, 0], matrices[..., :3, 1])
    if may_be_flat:
        return usable & (np.linalg.norm(normal, axis=-1) > _LEAST_VOLUME * lengths[..., :2].prod(axis=-1))
    volume = np.abs((normal * matrices[..., :3, 2]).sum(axis=-1))
    return usable & (volume > _LEAST_VOLUME * lengths.prod(axis=-1))


def find_chain(names: Iterable[str], start: str, end: str) -> list[Link] | None:
    """Return the shortest chain between two coordinate frames. Of equal ones, earlier names win."""
    neighbours = collections.defaultdict(list)
    for name in names:
        source, target = ends_of(name)
        neighbours[source].append((target, Link(name, False)))
        neighbours[target].append((source, Link(name, True)))
    chains: dict[str, list[Link]] = {start.lower(): []}
    waiting = collections.deque(chains)
    while waiting:
        here = waiting.popleft()
        for there, link in neighbours[here]:
            if there not in chains:
                chains[there] = [*chains[here], link]
                waiting.append(there)
    return chains.get(end.lower())


def multiply_chain(chain: list[Link], matrices: Mapping[str, np.ndarray], valid: np.ndarray) -> np.ndarray:
    """Return the product for each frame of a picture, or NaN. A matrix is (4, 4), or (frames, 4, 4)."""
    product = np.eye(4)
    for number, link in enumerate(chain):
        matrix = matrices[link.name]
        usable = is_usable(matrix, may_be_flat=number == 0 and not link.is_inverted)
        matrix = np.where(usable[..., None, None], matrix, np.eye(4))
        product = (np.linalg.inv(matrix) if link.is_inverted else matrix) @ product
        valid = valid & usable
    return np.where(valid[:, None, None], product, np.nan)
