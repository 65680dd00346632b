"""Sparse reconstruction of signals, images and RF lines, by orthogonal matching pursuit (OMP)."""
