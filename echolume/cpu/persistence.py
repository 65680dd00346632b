"""Averaging a frame with the three before it, where nothing has moved.

Motion is the largest change in the filtered picture at a pixel and at four around it, `reach` away. A frame
of age n weighs `weight`ⁿ (1 − (motion / `limit`)²)², and nothing beyond the limit.
"""

import numpy as np

from echolume.array_types import FloatArray, Size
from echolume.contract.speckle import PersistencePlan
from echolume.cpu.compile import kernel

_AGES = 4  # The present frame included.


@kernel(allocates=False)
def _persist(
    u: FloatArray,
    guides: FloatArray,
    pictures: FloatArray,
    now: int,
    numbers: FloatArray,
    reach: Size,
    sums: FloatArray,
) -> None:
    real = u.dtype.type
    blend, weight, inverse_limit = numbers[0], numbers[1], numbers[2]
    height, width = pictures.shape[1:]
    down, across = reach
    for y in range(height):
        row, picture, guide = u[y], pictures[now, y], guides[now, y]
        for x in range(width):
            guide[x] = row[x]
            picture[x] = row[x] + blend * (picture[x] - row[x])
    total, share, change = sums[0, :width], sums[1, :width], sums[2]
    middle, right = change[across:], change[2 * across :]
    for y in range(height):
        picture, row, fading = pictures[now, y], u[y], real(1)
        for x in range(width):
            total[x], share[x] = 0, 1
        for age in range(1, _AGES):
            then, fading = (now - age) % _AGES, fading * weight
            new, old, earlier = guides[now, y], guides[then, y], pictures[then, y]
            for x in range(width):
                middle[x] = abs(new[x] - old[x])
            for x in range(across):
                change[x], middle[width + x] = middle[0], middle[width - 1]
            top, bottom = max(y - down, 0), min(y + down, height - 1)
            new_top, old_top = guides[now, top], guides[then, top]
            new_bottom, old_bottom = guides[now, bottom], guides[then, bottom]
            for x in range(width):
                vertical = max(abs(new_top[x] - old_top[x]), abs(new_bottom[x] - old_bottom[x]))
                motion = min(max(change[x], middle[x], right[x], vertical) * inverse_limit, real(1))
                stillness = real(1) - motion * motion
                part = fading * stillness * stillness
                total[x] += part * (earlier[x] - picture[x])
                share[x] += part
        for x in range(width):
            row[x] = picture[x] + total[x] / share[x]


class Persistence:
    def __init__(self, height: int, width: int, real: np.dtype) -> None:
        self._guides = np.zeros((_AGES, height, width), real)
        self._pictures = np.zeros_like(self._guides)
        self._now = 0
        self.forget()

    def configure(self, plan: PersistencePlan, blend: float) -> None:
        real, width = self._guides.dtype, self._guides.shape[2]
        self._numbers = np.array([blend, plan.weight, 1 / plan.limit], real)
        self._reach = plan.reach
        self._sums = np.zeros((3, width + 2 * plan.reach[1]), real)

    def forget(self) -> None:
        self._guides.fill(np.inf)

    def save_original(self, u: np.ndarray) -> None:
        """Call this before `u` is filtered."""
        self._now = (self._now + 1) % _AGES
        _, height, width = self._pictures.shape
        self._pictures[self._now] = u[:height, :width]

    def apply(self, u: np.ndarray) -> None:
        """Replace the filtered `u` by the blended and averaged picture."""
        _persist(u, self._guides, self._pictures, self._now, self._numbers, self._reach, self._sums)
