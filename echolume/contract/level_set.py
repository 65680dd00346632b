"""The kernels that move a surface to a structure's edge."""

from typing import Protocol


class LevelSetKernels(Protocol):
    pass  # SKELETON
