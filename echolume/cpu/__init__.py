"""Numba kernels. They implement `echolume.contract`, as their twins in `echolume.gpu` do."""
