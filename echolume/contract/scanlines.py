"""The kernels that turn lines into a B-mode picture."""

from typing import Protocol


class ScanlineKernels(Protocol):
    pass  # SKELETON
