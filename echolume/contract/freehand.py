"""The kernels that place frames in a volume and fill its holes."""

from typing import Protocol


class FreehandKernels(Protocol):
    pass  # SKELETON
