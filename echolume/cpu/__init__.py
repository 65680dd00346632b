"""Numba twins of `echolume.gpu`: the same module names and signatures."""
